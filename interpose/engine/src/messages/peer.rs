//! All that this rank keeps for one rank that it talks to, which may be itself.

use std::collections::VecDeque;

use onstream_data::reduction::COMMON_MULTIPLE_BYTES;
use onstream_node::record::{Channel, ExportId, Label, OpId, Record, TINY_BYTES};
use onstream_node::ring::{MAX_PAYLOAD, Writer};
use rustc_hash::FxHashMap;

use super::inline::Assembly;
use super::link::Link;
use super::mailbox::{Inbox, Mapping, Outbox};

/// Inline messages may weigh this much before they are received. After that they become offers,
/// which keeps a sender that runs far ahead from filling the receiver's memory.
const INLINE_WINDOW: usize = 16 << 20;

const SEQUEL_BYTES: usize = 4 * COMMON_MULTIPLE_BYTES;

pub fn inline_weight(bytes: usize) -> usize {
    bytes + 256
}

/// An index into the engine's list of peers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PeerId(pub usize);

pub struct Peer {
    pub link: Link,
    writer: Writer,
    /// Records for which the ring had no room.
    backlog: VecDeque<(Record, Vec<u8>)>,
    must_wake: bool,
    inline_spent: usize,
    inline_credit: usize,
    /// The weight of its inline messages that we have received.
    pub inline_earned: usize,
    pub assembly: Assembly,

    pub outbox: Outbox,
    /// Sends that wait, in order, for the answer to a request for a mailbox.
    pub queued: VecDeque<OpId>,
    /// Held sends whose envelopes have not gone out, in order, for each channel that has any.
    pub withheld: Vec<(Channel, VecDeque<OpId>)>,
    /// The value of its `pushed` flag once all that we promised is done.
    pub pushed: u64,

    pub inbox: Inbox,
    /// Receives that have met its mail, and that nobody has waited for yet.
    pub matched: VecDeque<OpId>,
    /// The value of our `pulled` flag once all that we promised is done.
    pub pulled: u64,
    /// The value of our `pushed` flag that batches wait for, unless it has been told of that.
    pub awaited: u64,

    /// Its allocations, which it lends us buffers from.
    pub imports: FxHashMap<ExportId, Mapping>,
    /// How often we have asked it to unmap our memory, and how often it has answered.
    pub revoked: u64,
    pub unmapped: u64,
}

impl Peer {
    pub fn new(link: Link, writer: Writer) -> Self {
        Self {
            link,
            writer,
            backlog: VecDeque::new(),
            must_wake: false,
            inline_spent: 0,
            inline_credit: 0,
            inline_earned: 0,
            assembly: Assembly::default(),
            outbox: Outbox::Unasked,
            queued: VecDeque::new(),
            withheld: Vec::new(),
            pushed: 0,
            inbox: Inbox::default(),
            matched: VecDeque::new(),
            pulled: 0,
            awaited: 0,
            imports: FxHashMap::default(),
            revoked: 0,
            unmapped: 0,
        }
    }

    /// Adds a record for the next [`Self::publish`].
    #[inline(always)]
    pub fn post(&mut self, record: Record, payload: &[u8]) {
        self.must_wake |= record.is_urgent() || self.link.is_far();
        if !self.backlog.is_empty() || !self.writer.push(record, payload) {
            self.postpone((record, payload));
        }
    }

    #[cold]
    fn postpone(&mut self, (record, payload): (Record, &[u8])) {
        self.backlog.push_back((record, payload.to_vec()));
    }

    /// Posts a message with its bytes, if it is small and we have the credit.
    #[inline]
    pub fn post_whole(&mut self, label: Label, message: &[u8]) -> bool {
        if !self.spend_inline_credit(message.len()) {
            return false;
        }
        let mut bytes = [0; TINY_BYTES];
        match bytes.get_mut(..message.len()).zip(u8::try_from(message.len()).ok()) {
            Some((start, len)) => {
                start.copy_from_slice(message);
                self.post(Record::Tiny { len, label, bytes }, &[]);
            }
            None if message.len() <= 2 * SEQUEL_BYTES || self.link.is_far() => {
                self.post(Record::Inline { label }, message)
            }
            None => self.post_in_parts(label, message),
        }
        true
    }

    fn post_in_parts(&mut self, label: Label, message: &[u8]) {
        let mut record = Record::Opening { label, bytes: message.len() };
        for part in message.chunks(SEQUEL_BYTES) {
            self.post(std::mem::replace(&mut record, Record::Sequel), part);
            self.writer.publish();
        }
    }

    pub fn has_room(&mut self, payload: usize) -> bool {
        self.backlog.is_empty() && self.writer.has_room(payload)
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Returns whether any of the backlog went out.
    #[inline]
    pub fn publish(&mut self) -> bool {
        self.writer.publish();
        (self.must_wake || self.has_backlog()) && self.publish_and_wake()
    }

    fn publish_and_wake(&mut self) -> bool {
        let waiting = self.backlog.len();
        while self.backlog.front().is_some_and(|(record, payload)| self.writer.push(*record, payload)) {
            self.backlog.pop_front();
        }
        self.writer.publish();
        self.must_wake = false;
        self.link.wake();
        self.backlog.len() < waiting
    }

    /// False if a message of this size cannot go inline now.
    #[inline]
    pub fn spend_inline_credit(&mut self, bytes: usize) -> bool {
        if bytes > MAX_PAYLOAD {
            return false;
        }
        let spent = self.inline_spent + inline_weight(bytes);
        if spent > self.inline_credit + INLINE_WINDOW {
            self.inline_credit = self.writer.credit();
        }
        let fits = spent <= self.inline_credit + INLINE_WINDOW;
        if fits {
            self.inline_spent = spent;
        }
        fits
    }
}
