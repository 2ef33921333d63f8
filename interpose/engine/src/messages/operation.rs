//! A send or a receive, from its call to its outcome.

use std::num::NonZeroUsize;

use onstream_data::reduction::Reduction;
use onstream_node::record::{Label, Loan, Mail, OpId, Rank, Tag};

use super::Buffer;
use super::peer::PeerId;
use super::scratch::Scratch;
use crate::timeline::BatchId;

/// What a probe or a status shows of a message.
#[derive(Clone, Copy, Debug, Default)]
pub struct Envelope {
    pub label: Label,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Done,
    /// The message was longer than the buffer, which got its start.
    Truncated,
    /// The message arrived, and ends inside a value of the buffer's derived datatype.
    Misfit,
    Cancelled,
    /// The GPU had a fault before the data could be copied.
    Failed,
}

#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// Its size is what was transferred.
    pub envelope: Envelope,
    pub delivery: Delivery,
}

/// A message that has arrived, and whose data has not reached a buffer yet.
#[derive(Debug)]
pub struct Message {
    pub peer: PeerId,
    /// How many records had arrived, counting this one.
    pub arrival: u64,
    pub payload: Payload,
}

#[derive(Debug)]
pub enum Payload {
    Bytes(Vec<u8>),
    Mail(Mail),
    Offer {
        send: OpId,
        bytes: usize,
        shortcut: Option<Shortcut>,
    },
    /// An offer whose buffer is not ready. Even if nothing of it is wanted, a piece must say that it is.
    Withheld {
        send: OpId,
        bytes: usize,
    },
}

/// A way to take an offer in one copy.
#[derive(Clone, Copy, Debug)]
pub enum Shortcut {
    Loan(Loan),
    HostAddress(NonZeroUsize),
}

impl Payload {
    pub fn size(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Mail(mail) => mail.extent.len,
            Self::Offer { bytes, .. } | Self::Withheld { bytes, .. } => *bytes,
        }
    }
}

#[derive(Debug)]
pub enum State {
    /// A send whose envelope has not gone out.
    Queued { synchronous: bool },
    /// A send that waits to be matched.
    Offered { was_withheld: bool },
    /// A send that has been asked for in pieces.
    Streaming { receive: OpId, to_device: bool },
    /// A receive that waits to be matched.
    Posted,
    /// A receive with its message, which has not begun to move.
    Matched(Message),
    /// A receive that waits for pieces.
    Collecting,
    /// A collective that has steps left.
    Scheduled,
    /// Needs nothing more from any host but ours.
    Issued,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The report counts only these.
    Program,
    Collective,
    /// It stands for a call that opens or ends an epoch of a window.
    Epoch,
    /// A collective's receive that combines the message into its buffer.
    Fold(Reduction),
}

#[derive(Debug)]
pub struct Operation {
    pub buffer: Buffer,
    /// Holds the buffer, if that is a copy of the program's.
    pub scratch: Option<Box<Scratch>>,
    pub purpose: Purpose,
    /// The rank and the tag that it names.
    pub partner: (Option<Rank>, Option<Tag>),
    pub state: State,
    pub outcome: Outcome,
    /// The bytes that have been issued.
    pub moved: usize,
    /// The last batch that it depends on.
    pub batch: BatchId,
    /// Mail that our host has yet to copy for it.
    pub fetches: usize,
    pub is_enqueued: bool,
    /// Its stream has yet to get there. It may be matched, but nothing moves.
    pub is_held: bool,
    /// A held send that has been dispatched, to keep its place before a later one.
    pub is_overtaken: bool,
    /// It takes this many more calls of `finish` to forget it.
    pub shares: u8,
    /// A bit for each [`Watcher`].
    watchers: u8,
}

/// Who wants to hear of a change to an operation, and so need not look at it until then.
#[derive(Clone, Copy)]
pub enum Watcher {
    Abandoned,
    Continuations,
    Graphs,
}

const WATCHERS: usize = 3;

impl Operation {
    #[inline(always)]
    pub fn new(buffer: Buffer, state: State, label: Label) -> Self {
        let outcome =
            Outcome { envelope: Envelope { label, bytes: buffer.size() }, delivery: Delivery::Done };
        Self {
            buffer,
            scratch: None,
            purpose: Purpose::Program,
            partner: (None, None),
            state,
            outcome,
            moved: 0,
            batch: BatchId::default(),
            fetches: 0,
            is_enqueued: false,
            is_held: false,
            is_overtaken: false,
            shares: 0,
            watchers: 0,
        }
    }

    #[inline(always)]
    pub fn serving(self, purpose: Purpose) -> Self {
        Self { purpose, ..self }
    }

    #[inline(always)]
    pub fn enqueued(self, is_held: bool) -> Self {
        Self { is_enqueued: true, is_held, ..self }
    }

    pub fn fold(&self) -> Option<Reduction> {
        if let Purpose::Fold(reduction) = self.purpose { Some(reduction) } else { None }
    }

    /// What it adds to a count in the report.
    pub fn weight(&self) -> u64 {
        (self.purpose == Purpose::Program).into()
    }

    pub fn remaining(&self) -> usize {
        self.outcome.envelope.bytes - self.moved
    }

    /// Counts up to `bytes` more as issued, and returns their offset and length in the buffer.
    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) -> (usize, usize) {
        let piece = (self.moved, bytes.min(self.remaining()));
        self.moved += piece.1;
        if self.remaining() == 0 {
            self.state = State::Issued;
        }
        piece
    }

    #[inline(always)]
    pub fn is_issued(&self) -> bool {
        matches!(self.state, State::Issued) && self.fetches == 0 && !self.is_held
    }
}

/// Operations by the ids that travel in records.
#[derive(Default)]
pub struct Operations {
    all: Vec<Operation>,
    /// Their places hold nothing that must be dropped.
    vacant: Vec<OpId>,
    held: usize,
    /// Those that were watched, and may have changed since.
    changed: [Vec<OpId>; WATCHERS],
}

impl Operations {
    /// An operation is large, so it is written once, in its place, and never moved.
    #[inline(always)]
    pub fn insert(&mut self, operation: Operation) -> OpId {
        let id = self.vacant.pop().unwrap_or_else(|| self.grow());
        self.held += usize::from(operation.is_held);
        std::mem::forget(std::mem::replace(&mut self.all[id.0 as usize], operation));
        id
    }

    #[cold]
    fn grow(&mut self) -> OpId {
        self.all.push(Operation::new(Buffer::EMPTY, State::Issued, Label::default()));
        OpId(u32::try_from(self.all.len() - 1).expect("memory runs out long before the ids do"))
    }

    /// Returns its scratch memory.
    #[inline(always)]
    pub fn remove(&mut self, id: OpId) -> Option<Box<Scratch>> {
        self.vacant.push(id);
        let operation = &mut self.all[id.0 as usize];
        self.held -= usize::from(operation.is_held);
        if !(matches!(operation.state, State::Issued) && operation.buffer.is_borrowed_block()) {
            (operation.state, operation.buffer) = (State::Issued, Buffer::EMPTY);
        }
        operation.scratch.take()
    }

    pub fn watch(&mut self, id: OpId, watcher: Watcher) {
        // One that is issued waits only for its batch, whose end changes nothing here.
        if self[id].is_issued() {
            self.changed[watcher as usize].push(id);
        } else {
            self.all[id.0 as usize].watchers |= 1 << watcher as u8;
        }
    }

    pub fn take_changed(&mut self, watcher: Watcher) -> Vec<OpId> {
        std::mem::take(&mut self.changed[watcher as usize])
    }

    #[inline]
    pub fn set_held(&mut self, id: OpId, is_held: bool) {
        let was_held = std::mem::replace(&mut self[id].is_held, is_held);
        self.held = self.held + usize::from(is_held) - usize::from(was_held);
    }

    pub fn are_all_held(&self) -> bool {
        self.all.len() - self.vacant.len() == self.held
    }

    pub fn messages_mut(&mut self) -> impl Iterator<Item = &mut Message> {
        self.all.iter_mut().filter_map(|operation| match &mut operation.state {
            State::Matched(message) => Some(message),
            _ => None,
        })
    }
}

impl std::ops::Index<OpId> for Operations {
    type Output = Operation;

    #[inline(always)]
    fn index(&self, id: OpId) -> &Operation {
        &self.all[id.0 as usize]
    }
}

impl std::ops::IndexMut<OpId> for Operations {
    #[inline(always)]
    fn index_mut(&mut self, id: OpId) -> &mut Operation {
        let operation = &mut self.all[id.0 as usize];
        if operation.watchers != 0 {
            tell_watchers(&mut self.changed, operation, id);
        }
        operation
    }
}

#[cold]
fn tell_watchers(changed: &mut [Vec<OpId>; WATCHERS], operation: &mut Operation, id: OpId) {
    let watchers = std::mem::take(&mut operation.watchers);
    for (watcher, changed) in changed.iter_mut().enumerate() {
        changed.extend((watchers & 1 << watcher != 0).then_some(id));
    }
}
