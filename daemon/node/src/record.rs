//! What one rank tells another: envelopes, and the replies that move a message along.

use std::num::NonZeroUsize;

use bytemuck::{CheckedBitPattern, Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// Tells the messages of one communicator from another's. The receiving rank chose it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize,
)]
#[repr(C, packed(4))]
pub struct Channel(pub u64);

impl Channel {
    /// Keeps a communicator's collectives from its receives. For their first four billion calls, only this does.
    pub const COLLECTIVE_BIT: u64 = 1 << 62;
}

/// A rank in a communicator.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize,
)]
#[repr(transparent)]
pub struct Rank(pub i32);

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize,
)]
#[repr(transparent)]
pub struct Tag(pub i32);

/// The part of an envelope that decides which receive it matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Label {
    pub channel: Channel,
    pub source: Rank,
    pub tag: Tag,
}

/// A send or a receive, as numbered by the rank that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub struct OpId(pub u32);

/// A device allocation that its owner has shared, by the driver's never-reused buffer id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub struct ExportId(pub u64);

/// A run of bytes in a mailbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Extent {
    pub offset: usize,
    pub len: usize,
}

/// Data that a GPU will have put in place once the mailbox's `pushed` flag reaches `sequence`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, CheckedBitPattern, Serialize, Deserialize)]
#[repr(C)]
pub struct Mail {
    pub extent: Extent,
    pub sequence: u64,
    /// The sender's flag row will show it too.
    pub reported: bool,
    /// On the sender's node, it lies in the link's device staging.
    pub is_on_device: bool,
}

/// The sender's own device buffer, readable once the mailbox's `pushed` flag reaches `sequence`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Loan {
    pub sequence: u64,
    /// Not used between a rank and itself, where the offset is the address.
    pub export: ExportId,
    pub offset: usize,
}

/// One end of a partitioned request, as numbered by its rank. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub struct PipeId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, CheckedBitPattern, Serialize, Deserialize)]
#[repr(u8)]
pub enum PipeNote {
    /// From a sender that has no partner yet, so the record names its own pipe.
    Offer {
        label: Label,
        partitions: u32,
        bytes: usize,
    },
    Answer {
        partitions: u32,
        receiver: PipeId,
        bytes: usize,
    },
    /// The receiver has started this round.
    Cleared {
        round: u64,
    },
    /// The sender's kernels have copied these partitions themselves.
    Copied {
        first: u32,
        count: u32,
        round: u64,
    },
    /// The places of its handle and its buffer follow.
    Door,
    Closed,
}

pub const TINY_BYTES: usize = 32;

/// Replies travel on the link that runs the other way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, CheckedBitPattern, Serialize, Deserialize)]
#[repr(u32)]
pub enum Record {
    /// A whole message, so short that it shares the record's cache line.
    Tiny {
        label: Label,
        len: u8,
        bytes: [u8; TINY_BYTES],
    },
    /// A whole message; its bytes follow.
    Inline {
        label: Label,
    },
    /// As `Inline`, but only the first of its `bytes` follow. The next records are its sequels, so the
    /// reader copies out while the writer copies in.
    Opening {
        label: Label,
        bytes: usize,
    },
    Sequel,
    /// What the sender has heard so far, in one round of a communicator's vote.
    Ballot {
        is_yes: bool,
        round: u8,
        channel: Channel,
        serial: u64,
    },
    /// A whole message, in the mailbox.
    Mailed {
        label: Label,
        mail: Mail,
    },
    /// A message that stays with its sender until it is matched. Its address, if that is on the host.
    Offer {
        label: Label,
        send: OpId,
        bytes: usize,
        host_address: Option<NonZeroUsize>,
    },
    /// An offer that the receiver's GPU may copy for itself.
    Lent {
        label: Label,
        send: OpId,
        bytes: usize,
        loan: Loan,
    },
    /// The receiver copies from the loan, and then raises the `pulled` flag to `sequence`.
    Pulling {
        send: OpId,
        sequence: u64,
    },
    /// The receiver wants the first `bytes` of an offer in pieces: none, if it has read them itself.
    Clear {
        to_device: bool,
        send: OpId,
        receive: OpId,
        bytes: usize,
    },
    /// The next piece; its bytes follow.
    InlinePiece {
        receive: OpId,
    },
    MailedPiece {
        receive: OpId,
        mail: Mail,
    },
    /// The receiver has emptied this part of the mailbox.
    Release {
        extent: Extent,
    },
    /// `staged` if the sender cannot map the receiver's device memory.
    WantMailbox {
        staged: bool,
    },
    /// A mailbox in device memory; its IPC handle follows.
    DeviceMailbox {
        bytes: usize,
    },
    /// The link's staging memory is the mailbox.
    StagedMailbox,
    /// There is no mailbox for now. One may follow unasked.
    NoMailbox,
    /// The mailbox is about to be freed.
    RevokeMailbox,
    /// The sender's GPU has finished with it.
    MailboxUnused,
    /// Later loans may name this allocation; its IPC handle follows.
    Export {
        export: ExportId,
    },
    /// The allocation is about to be freed.
    Revoke {
        export: ExportId,
    },
    /// Answers the earliest revocation, of either kind, that has had no such answer.
    Unmapped,
    /// An offer whose buffer is not ready, made because a later message must not overtake it. It comes in
    /// pieces, of which there is at least one.
    Withheld {
        label: Label,
        send: OpId,
        bytes: usize,
    },
    /// A step of a window's synchronisation, which the tag names. It holds once the mailbox's `pushed`
    /// flag reaches `sequence`, or at once if that is 0.
    Signal {
        label: Label,
        sequence: u64,
    },
    /// The next message with this label lists accesses for a window's agent.
    Errand {
        label: Label,
        bytes: usize,
    },
    /// Where the sender's part of a window may be mapped.
    WindowPart {
        label: Label,
        export: ExportId,
        offset: usize,
    },
    Pipe {
        pipe: PipeId,
        note: PipeNote,
    },
    /// The receiver's host is waiting until the mailbox's `pushed` flag has reached `sequence`.
    Hurry {
        sequence: u64,
    },
}

impl Record {
    /// Whether the writer may be waiting for an answer, so that a sleeping reader must wake.
    pub fn is_urgent(&self) -> bool {
        !matches!(
            self,
            Self::Tiny { .. }
                | Self::Inline { .. }
                | Self::Opening { .. }
                | Self::Sequel
                | Self::Ballot { .. }
                | Self::Mailed { .. }
                | Self::Release { .. }
                | Self::Signal { .. }
                | Self::Hurry { .. }
        )
    }
}
