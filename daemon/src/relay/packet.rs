//! What daemons send each other, apart from large mail.
//!
//! ```text
//! | from | to | number | length | proof | item | its payload | item | ...
//! ```
//!
//! The proof is a keyed hash of the header, so only a holder of the job's secret can make a packet,
//! and none counts twice. Packet 0 of a pair of nodes holds a card and a node's name instead of
//! items, and its proof covers those too. That much never changes between versions.

use bytemuck::{Pod, Zeroable};
use onstream_node::memory::{MAIL_GRANULE, MAILBOX_FLAG_BYTES, STAGING_BYTES, Slot};
use onstream_node::network::{NodeId, Secret};
use onstream_node::record::{Extent, PipeNote, Record, TINY_BYTES};
use onstream_node::ring::MAX_PAYLOAD;
use serde::{Deserialize, Serialize};

use super::Fault;

pub const HEADER_BYTES: usize = size_of::<Header>() + blake3::OUT_LEN;
/// More than any item takes without its payload.
const ITEM_BYTES: usize = 128;
/// A packet with less than this takes any further item.
pub const FULL_BYTES: usize = 64 << 10;
pub const PACKET_BYTES: usize = FULL_BYTES + ITEM_BYTES + MAX_PAYLOAD;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub from: NodeId,
    pub to: NodeId,
    pub number: u64,
    pub len: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Item {
    Link {
        from: Slot,
        to: Slot,
        news: News,
    },
    /// The sender's ranks have left, and it has sent all that they did.
    Farewell,
    /// The job has failed. The payload is the cause.
    Failed,
    /// Answers either of those: the daemon that sent it may exit.
    Dismissed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum News {
    Record(Record),
    /// The payload belongs at this offset of the staging.
    Mail {
        offset: usize,
    },
    /// This part of the staging is to come in a message of its own.
    Bulk(Extent),
    /// All mail up to this sequence number has been sent or announced.
    Pushed(u64),
    Left,
    /// Answers the earliest `Bulk` that has had no answer: a receive with this tag is posted.
    Ready {
        tag: u64,
    },
    /// Totals of the records that have reached the rank's ring, and of that ring's own credit.
    Credit {
        delivered: usize,
        inline: usize,
    },
}

pub struct Key([u8; blake3::KEY_LEN]);

impl Key {
    pub fn new(secret: Secret) -> Self {
        Self(bytemuck::cast(secret.0))
    }

    fn proof(&self, header: &Header, body: &[u8]) -> blake3::Hash {
        match (header.number, bytemuck::bytes_of(header)) {
            (0, header) => blake3::Hasher::new_keyed(&self.0).update(header).update(body).finalize(),
            (_, header) => blake3::keyed_hash(&self.0, header),
        }
    }

    /// Fills in the start of a packet whose body is in place.
    pub fn seal(&self, header: Header, packet: &mut [u8]) {
        let (start, body) = packet.split_at_mut(HEADER_BYTES);
        let (fields, proof) = start.split_at_mut(size_of::<Header>());
        fields.copy_from_slice(bytemuck::bytes_of(&header));
        proof.copy_from_slice(self.proof(&header, body).as_bytes());
    }

    /// `None` for a stranger's packet.
    pub fn open<'a>(&self, own: NodeId, packet: &'a [u8]) -> Option<(Header, &'a [u8])> {
        let (fields, rest) = packet.split_at_checked(size_of::<Header>())?;
        let (proof, body) = rest.split_first_chunk()?;
        let header: Header = bytemuck::pod_read_unaligned(fields);
        // A hash compares in constant time.
        (header.to == own && header.len == packet.len() && self.proof(&header, body) == *proof)
            .then_some((header, body))
    }

    /// Bits that a stranger cannot guess.
    pub fn draw(&self, own: NodeId, count: u64) -> u64 {
        let hash = blake3::keyed_hash(&self.0, bytemuck::bytes_of(&[own.0.into(), count]));
        bytemuck::pod_read_unaligned(&hash.as_bytes()[..size_of::<u64>()])
    }
}

/// Returns the number of bytes written.
pub fn put_item(item: Item, payload: &[u8], space: &mut [u8]) -> usize {
    let len = postcard::to_slice(&(item, payload.len()), space).expect("the packet was not full").len();
    space[len..][..payload.len()].copy_from_slice(payload);
    len + payload.len()
}

/// Takes the next item and its payload off a packet's body, and checks all that needs no state.
pub fn take_item<'a>(body: &mut &'a [u8]) -> Result<(Item, &'a [u8]), Fault> {
    let ((item, len), rest): ((Item, usize), _) =
        postcard::take_from_bytes(body).map_err(|_| Fault::Garbled)?;
    let (payload, rest) = rest.split_at_checked(len).filter(|_| len <= MAX_PAYLOAD).ok_or(Fault::Garbled)?;
    *body = rest;
    match item {
        Item::Link { news: News::Record(record), .. } => check_record(record, payload)?,
        Item::Link { news: News::Mail { offset }, .. } => check_extent(Extent { offset, len })?,
        Item::Failed => {}
        _ if len > 0 => return Err(Fault::Garbled),
        Item::Link { news: News::Bulk(extent), .. } => check_extent(extent)?,
        _ => {}
    }
    Ok((item, payload))
}

/// Both daemons check a record, since neither trusts where it came from.
pub fn check_record(record: Record, payload: &[u8]) -> Result<(), Fault> {
    use Record::*;
    match record {
        Inline { .. } | InlinePiece { .. } => Ok(()),
        Offer { host_address: Some(_), .. }
        | Opening { .. }
        | Sequel
        | Lent { .. }
        | Pulling { .. }
        | Hurry { .. }
        | DeviceMailbox { .. }
        | Export { .. }
        | Signal { sequence: 1.., .. }
        | WindowPart { .. }
        | Pipe { note: PipeNote::Door, .. }
        | Revoke { .. } => Err(Fault::LocalRecord(record)),
        _ if !payload.is_empty() => Err(Fault::Garbled),
        Tiny { len, .. } if usize::from(len) > TINY_BYTES => Err(Fault::Garbled),
        Mailed { mail, .. } | MailedPiece { mail, .. } => check_extent(mail.extent),
        Release { extent } => check_extent(extent),
        Tiny { .. }
        | Ballot { .. }
        | Offer { .. }
        | Withheld { .. }
        | Signal { .. }
        | Errand { .. }
        | Pipe { .. }
        | Clear { .. }
        | WantMailbox { .. }
        | StagedMailbox
        | NoMailbox
        | RevokeMailbox
        | MailboxUnused
        | Unmapped => Ok(()),
    }
}

fn check_extent(extent: Extent) -> Result<(), Fault> {
    let fits = extent.offset.checked_add(extent.len).is_some_and(|end| end <= STAGING_BYTES);
    let starts_well = extent.offset >= MAILBOX_FLAG_BYTES && extent.offset.is_multiple_of(MAIL_GRANULE);
    if fits && starts_well { Ok(()) } else { Err(Fault::Extent(extent)) }
}

#[cfg(test)]
mod tests;
