//! Records each operation's way, while a trace is being written.

use onstream_node::matcher::Pattern;
use onstream_node::record::{Channel, Label, OpId, Rank, Record};
use onstream_node::trace::records::{
    ANY, Arrived, Awaited, Called, Completed, Dispatched, Kind, Link, Matched, NO_OP, Path, Pause, Promised,
    Routed,
};

use super::operation::{Operation, Purpose};
use super::peer::{Peer, PeerId};
use super::{Buffer, Destination, Engine, Waiting, link};
use crate::timeline::{Tracer, aside};

/// The stages of a phase.
#[derive(Clone, Copy)]
pub enum Stage {
    Push,
    Pull,
    Finish,
}

const SENT: usize = 0;
const ARRIVED: usize = 1;

/// Enough to tell apart the records of one trace.
#[expect(clippy::cast_possible_truncation)]
fn short(arrival: u64) -> u32 {
    arrival as u32
}

fn flag(is_set: bool, flag: u8) -> u8 {
    if is_set { flag } else { 0 }
}

fn entry<T: Clone + Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize(index + 1, T::default());
    }
    &mut list[index]
}

fn link_of(peer: &Peer) -> Link {
    match peer.link {
        link::Link::Near { slot, .. } => Link { node: Link::NEAR, slot: slot.0 },
        link::Link::Far { id, network, .. } => {
            let rank = network.peer(id.index).expect("a link has a far end");
            Link { node: rank.node.0, slot: rank.slot.0 }
        }
    }
}

impl Tracer {
    /// Counts `more` messages, and returns the number of the last.
    fn count(&mut self, peer: PeerId, direction: usize, more: u32) -> u32 {
        let count = &mut entry(&mut self.counts, peer.0)[direction];
        *count = count.wrapping_add(more);
        *count
    }

    fn call(&mut self, ticks: u64, (op, kind): (OpId, Kind), to: Pattern, bytes: usize, flags: u8) {
        self.log.write(Called {
            ticks,
            op,
            kind: kind as u8,
            flags,
            whole: self.whole,
            caller: (self.caller)(),
            peer: to.source.map_or(ANY, |rank| rank.0),
            tag: to.tag.map_or(ANY, |tag| tag.0),
            bytes: bytes as u64,
            channel: to.channel,
        });
    }

    fn dispatch(&mut self, op: OpId, id: PeerId, peer: &Peer) {
        let number = self.count(id, SENT, 1);
        self.log.write(Dispatched { op, to: link_of(peer), number });
    }
}

/// Runs `$body` with the tracer, if there is one, beside the engine's other fields.
macro_rules! traced {
    ($engine:ident, |$tracer:ident| $body:expr) => {
        if let Some($tracer) = $engine.timeline.tracer.as_deref_mut() {
            aside(|| $body)
        }
    };
}

impl Engine {
    /// For an operation that has just been added. Without a `channel`, its label has it.
    #[inline(always)]
    pub(super) fn trace_call(&mut self, id: OpId, kind: Kind, channel: Option<Channel>) {
        traced!(self, |tracer| {
            let Operation { partner: (source, tag), ref buffer, is_enqueued, purpose, outcome, .. } =
                self.operations[id];
            let (ticks, channel) = (tracer.log.now(), channel.unwrap_or(outcome.envelope.label.channel));
            let flags = flag(is_enqueued, Called::ENQUEUED)
                | flag(buffer.device_memory().is_some(), Called::ON_DEVICE)
                | flag(!matches!(purpose, Purpose::Program | Purpose::Epoch), Called::INTERNAL);
            tracer.call(ticks, (id, kind), Pattern { channel, source, tag }, buffer.size(), flags);
        });
    }

    /// Before a send that may be over at once, since the peer may have it before we know that.
    #[inline]
    pub(super) fn trace_before_short_send(&mut self) {
        traced!(self, |tracer| tracer.short_send = tracer.log.now());
    }

    #[inline]
    pub(super) fn trace_short_send(&mut self, peer: PeerId, to: Destination, label: Label, bytes: usize) {
        traced!(self, |tracer| {
            let to = Pattern { channel: label.channel, source: Some(to.rank), tag: Some(label.tag) };
            tracer.call(tracer.short_send, (NO_OP, Kind::Send), to, bytes, 0);
            tracer.dispatch(NO_OP, peer, &self.peers[peer.0]);
            let ticks = tracer.log.now();
            tracer.log.write(Completed { ticks, op: NO_OP, batch: 0 });
        });
    }

    /// Envelopes go to a peer in the order of these calls.
    #[inline(always)]
    pub(super) fn trace_dispatch(&mut self, peer: PeerId, id: OpId) {
        traced!(self, |tracer| tracer.dispatch(id, peer, &self.peers[peer.0]));
    }

    #[inline(always)]
    pub(super) fn trace_record(&mut self, peer: PeerId, record: &Record) {
        if self.timeline.tracer.is_some() {
            self.trace_arrival((peer, *record));
        }
    }

    #[cold]
    #[inline(never)]
    fn trace_arrival(&mut self, (peer, record): (PeerId, Record)) {
        traced!(self, |tracer| {
            let mut route = |op, path| tracer.log.write(Routed { op, path: path as u8 });
            let (path, more) = match record {
                Record::Tiny { .. } | Record::Inline { .. } | Record::Opening { .. } => (Path::Ring, 1),
                Record::Sequel => (Path::Ring, 0),
                Record::Mailed { .. } => (Path::Mailbox, 1),
                Record::Offer { .. } | Record::Lent { .. } | Record::Withheld { .. } => (Path::Unknown, 1),
                Record::Pulling { send, .. } => return route(send, Path::SingleCopy),
                Record::Clear { send, bytes: 0, .. } => return route(send, Path::ReadByReceiver),
                Record::InlinePiece { receive } => return route(receive, Path::RingPieces),
                Record::MailedPiece { receive, .. } => return route(receive, Path::MailboxPieces),
                _ => return,
            };
            let (from, number) = (link_of(&self.peers[peer.0]), tracer.count(peer, ARRIVED, more));
            tracer.log.write(Arrived { arrival: short(self.arrivals), from, number, path: path as u8 });
        });
    }

    #[inline(always)]
    pub(super) fn trace_match(&mut self, op: OpId, arrival: u64) {
        traced!(self, |tracer| {
            let (ticks, envelope) = (tracer.log.now(), self.operations[op].outcome.envelope);
            let (peer, tag, bytes) = (envelope.label.source.0, envelope.label.tag.0, envelope.bytes as u64);
            tracer.log.write(Matched { ticks, op, arrival: short(arrival), peer, tag, bytes });
        });
    }

    /// For an operation that has just been given work in the open batch.
    #[inline(always)]
    pub(super) fn trace_promise(&mut self, op: OpId, stage: Stage) {
        if self.timeline.tracer.is_some() {
            let (batch, stage) = (self.operations[op].batch.0, self.timeline.batch().phase() + stage as u8);
            self.timeline.trace(|tracer| tracer.log.write(Promised { op, batch, stage }));
        }
    }

    /// For a put or a get that has just been given to the open batch's push stage.
    #[inline]
    pub(super) fn trace_access(&mut self, kind: Kind, peer: PeerId, target: Rank, buffer: &Buffer) {
        let (batch, stage) = (self.timeline.last_batch().0, self.timeline.batch().phase());
        traced!(self, |tracer| {
            let ticks = tracer.log.now();
            let to = Pattern { channel: Channel::default(), source: Some(target), tag: None };
            tracer.call(
                ticks,
                (NO_OP, kind),
                to,
                buffer.size(),
                flag(buffer.device_memory().is_some(), Called::ON_DEVICE),
            );
            tracer.log.write(Dispatched { op: NO_OP, to: link_of(&self.peers[peer.0]), number: 0 });
            tracer.log.write(Promised { op: NO_OP, batch, stage });
            tracer.log.write(Completed { ticks, op: NO_OP, batch });
        });
    }

    /// The operations that are added from now on are part of this one, or of none.
    #[inline]
    pub(super) fn trace_whole(&mut self, whole: Option<OpId>) {
        traced!(self, |tracer| tracer.whole = whole.unwrap_or(NO_OP));
    }

    #[inline(always)]
    pub(super) fn trace_completion(&mut self, op: OpId) {
        traced!(self, |tracer| {
            let is_awaited = std::mem::take(entry(&mut tracer.is_awaited, op.0 as usize));
            let ticks = if is_awaited { tracer.wait_ended } else { tracer.log.now() };
            tracer.log.write(Completed { ticks, op, batch: self.operations[op].batch.0 });
        });
    }

    #[inline(never)]
    pub(super) fn traced_wait_step(&mut self, operations: &[OpId], waiting: &mut Waiting) -> bool {
        if waiting.entered.is_none() {
            waiting.entered = self.timeline.trace(|tracer| {
                let entered = tracer.enter(Pause::Wait, 0);
                operations.iter().for_each(|&op| tracer.log.write(Awaited { op }));
                entered
            });
        }
        let is_over = self.plain_wait_step(operations, waiting);
        if let Some(entered) = waiting.entered.take_if(|_| is_over) {
            self.timeline.trace(|tracer| {
                tracer.wait_ended = tracer.leave(entered);
                operations.iter().for_each(|op| *entry(&mut tracer.is_awaited, op.0 as usize) = true);
            });
        }
        is_over
    }
}
