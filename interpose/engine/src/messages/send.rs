//! A send's way out: choosing its path, and answering the receiver.

use std::num::NonZeroUsize;

use onstream_data::reduction::COMMON_MULTIPLE_BYTES;
use onstream_node::record::{Label, Loan, OpId, Record};
use onstream_node::ring::MAX_PAYLOAD;
use onstream_node::trace::records::Kind;

use super::mailbox::Zone;
use super::operation::{Delivery, Envelope, Operation, State};
use super::peer::{Peer, PeerId};
use super::scratch::Scratch;
use super::{Buffer, Destination, Engine, Place};
use crate::timeline::BatchId;

/// From this size on, a second copy costs more than the handshake of a loan.
pub const LOAN_BYTES: usize = 1 << 20;

/// Pieces end between elements, whatever their receiver may combine them as.
fn piece_of(room: usize) -> usize {
    room - room % COMMON_MULTIPLE_BYTES
}

impl Engine {
    /// The short way for a small host message that has nothing to queue behind. True if it has gone.
    #[inline(always)]
    pub fn send_at_once(&mut self, to: Destination, label: Label, buffer: &Buffer) -> bool {
        let is_sent = self.post_at_once(to, label, buffer);
        self.timeline.counters.off_node += u64::from(is_sent && matches!(to.place, Place::Far(_)));
        is_sent
    }

    #[inline(always)]
    pub(super) fn post_at_once(&mut self, to: Destination, label: Label, buffer: &Buffer) -> bool {
        buffer.host_block().is_some_and(|bytes| self.post_bytes(to, label, bytes))
    }

    fn post_bytes(&mut self, to: Destination, label: Label, bytes: &[u8]) -> bool {
        self.attended = true;
        self.trace_before_short_send();
        let id = self.peer_id(to.place);
        let peer = self.peer(id);
        let is_sent = peer.queued.is_empty() && peer.withheld.is_empty() && peer.post_whole(label, bytes);
        if is_sent {
            peer.publish();
            self.trace_short_send(id, to, label, bytes.len());
        }
        is_sent
    }

    /// Starts a send. A `synchronous` one is not over before it has been matched.
    #[inline(always)]
    pub fn send(&mut self, to: Destination, label: Label, buffer: Buffer, synchronous: bool) -> OpId {
        self.start_send(to, Operation::new(buffer, State::Queued { synchronous }, label))
    }

    /// Sends a copy of the buffer: one that is made before this returns, or else in order on the stream.
    pub fn send_copy(&mut self, to: Destination, label: Label, buffer: Buffer, is_at_once: bool) -> OpId {
        let mut operation = Operation::new(buffer, State::Queued { synchronous: false }, label);
        (operation.buffer, operation.scratch, operation.batch) =
            match self.copy_of(&operation.buffer, is_at_once) {
                Some(copy) => copy,
                None => {
                    (operation.state, operation.outcome.delivery) = (State::Issued, Delivery::Failed);
                    return self.operations.insert(operation);
                }
            };
        self.start_send(to, operation)
    }

    /// A copy, what holds it, and the batch that makes it. `None` after a fault.
    pub(super) fn copy_of(
        &mut self,
        buffer: &Buffer,
        is_at_once: bool,
    ) -> Option<(Buffer, Option<Box<Scratch>>, BatchId)> {
        let context = buffer.device_memory().filter(|_| !is_at_once).map(|memory| memory.context);
        let scratch = self.take_scratch(context, buffer.size());
        let copy = scratch.bytes(buffer.size());
        let batch = self.copy(buffer, &copy, None)?;
        self.timeline.seal();
        Some((copy, Some(Box::new(scratch)), batch))
    }

    #[inline(always)]
    pub(super) fn start_send(&mut self, to: Destination, operation: Operation) -> OpId {
        let (peer, id) = self.add_send(to, operation);
        self.dispatch_in_turn(peer, id);
        id
    }

    #[inline(always)]
    pub(super) fn add_send(&mut self, to: Destination, mut operation: Operation) -> (PeerId, OpId) {
        operation.partner = (Some(to.rank), Some(operation.outcome.envelope.label.tag));
        self.timeline.counters.off_node += if let Place::Far(_) = to.place { operation.weight() } else { 0 };
        self.attended = true;
        let id = self.operations.insert(operation);
        self.trace_call(id, Kind::Send, None);
        (self.peer_id(to.place), id)
    }

    /// After the held sends that it must not overtake.
    #[inline(always)]
    pub(super) fn dispatch_in_turn(&mut self, peer: PeerId, id: OpId) {
        if !self.peer(peer).withheld.is_empty() {
            self.announce_withheld(peer, id);
        }
        self.dispatch(peer, id);
    }

    #[inline(always)]
    pub(super) fn dispatch(&mut self, peer: PeerId, id: OpId) {
        if self.mail_whole::<false>(peer, id).or_else(|| self.mail_whole::<true>(peer, id)).is_none() {
            self.dispatch_any(peer, id);
        }
    }

    #[inline(never)]
    fn dispatch_any(&mut self, peer: PeerId, id: OpId) {
        self.trace_dispatch(peer, id);
        let from_host = matches!(self.operations[id].buffer, Buffer::Host(_));
        if !(self.peer(peer).queued.is_empty() && self.announce(peer, id)) {
            self.peer(peer).queued.push_back(id);
        }
        // Envelopes of device messages go out together, as their batch does.
        if from_host || self.timeline.batch().opened().is_none() {
            self.peer(peer).publish();
        }
    }

    pub(super) fn announce_queued(&mut self, peer: PeerId) {
        while self.peer(peer).queued.front().copied().is_some_and(|id| self.announce(peer, id)) {
            self.peer(peer).queued.pop_front();
        }
    }

    /// Posts a send's envelope. False if it must first wait to hear of a mailbox.
    fn announce(&mut self, peer: PeerId, id: OpId) -> bool {
        let Operation { is_held, ref state, outcome, .. } = self.operations[id];
        let is_eager = matches!(state, State::Queued { synchronous: false });
        let Envelope { label, bytes } = outcome.envelope;
        if is_held {
            self.announce_held(peer, id);
            return true;
        }
        let Some(source) = self.view_of(id) else {
            self.announce_from_host(peer, id, is_eager);
            return true;
        };
        let Some(largest) = self.largest_mail(peer, Zone::Messages) else {
            let can_go = !self.awaits_outbox(peer);
            can_go.then(|| self.announce_from_host(peer, id, is_eager));
            return can_go;
        };
        if (self.is_worth_lending(peer, bytes) || bytes > largest)
            && let Some(loan) = self.lend(peer, id, &source)
        {
            self.offer(peer, id, Some(loan));
        } else if is_eager
            && bytes <= largest
            && let Some(mail) = self.mail(peer, id, source, Zone::Messages, bytes)
        {
            self.peer(peer).post(Record::Mailed { label, mail }, &[]);
        } else {
            self.offer(peer, id, None);
        }
        true
    }

    /// For a send that our kernel has no way to move.
    fn announce_from_host(&mut self, peer: PeerId, id: OpId, is_eager: bool) {
        let Envelope { label, bytes } = self.operations[id].outcome.envelope;
        if is_eager && self.peer(peer).spend_inline_credit(bytes) {
            self.post_inline(peer, id, Record::Inline { label }, MAX_PAYLOAD);
        } else {
            self.offer(peer, id, None);
        }
    }

    /// Where ranks take turns on a GPU, the handshake costs a time slice.
    fn is_worth_lending(&self, peer: PeerId, bytes: usize) -> bool {
        bytes >= LOAN_BYTES
            && !self.peers[peer.0].link.is_far()
            && (self.is_self(peer) || !self.timeline.is_time_sliced())
    }

    /// Whether a send that started now would need nothing from its receiver.
    pub(super) fn would_mail(&mut self, to: Destination, buffer: &Buffer) -> bool {
        let (peer, bytes) = (self.peer_id(to.place), buffer.size());
        self.view_of_buffer(buffer).is_some()
            && self.peer(peer).queued.is_empty()
            && !self.is_worth_lending(peer, bytes)
            && self.largest_mail(peer, Zone::Messages).is_some_and(|largest| bytes <= largest)
            && self.peer(peer).outbox.has_room(bytes)
    }

    fn offer(&mut self, peer: PeerId, id: OpId, loan: Option<Loan>) {
        let Envelope { label, bytes } = self.operations[id].outcome.envelope;
        self.operations[id].state = State::Offered { was_withheld: false };
        let host_block =
            self.operations[id].buffer.host_block().filter(|_| !self.peers[peer.0].link.is_far());
        let host_address = host_block.and_then(|bytes| NonZeroUsize::new(bytes.as_ptr().addr()));
        let offer = Record::Offer { label, send: id, bytes, host_address };
        self.peer(peer).post(loan.map_or(offer, |loan| Record::Lent { label, send: id, bytes, loan }), &[]);
    }

    /// Posts a record with up to `room` of the send's next bytes.
    fn post_inline(&mut self, peer: PeerId, id: OpId, record: Record, room: usize) {
        let (offset, len) = self.operations[id].advance(room);
        if let Some(bytes) = self.operations[id].buffer.host_block() {
            return self.peers[peer.0].post(record, &bytes[offset..offset + len]);
        }
        let part = self.operations[id].buffer.slice(offset..offset + len);
        self.with_bounce(len, |engine, bounce| {
            if engine.load(&part, bounce) {
                engine.peer(peer).post(record, bounce);
            } else {
                engine.operations[id].outcome.delivery = Delivery::Failed;
            }
        });
    }

    pub(super) fn on_clear(
        &mut self,
        peer: PeerId,
        send: OpId,
        receive: OpId,
        bytes: usize,
        to_device: bool,
    ) {
        let operation = &mut self.operations[send];
        operation.outcome.envelope.bytes = bytes.min(operation.buffer.size());
        if bytes == 0 && !matches!(operation.state, State::Offered { was_withheld: true }) {
            operation.state = State::Issued;
        } else {
            operation.state = State::Streaming { receive, to_device };
            self.streaming.push((peer, send));
        }
    }

    /// Sends the pieces for which there is room. Returns whether there were any.
    pub(super) fn stream_pieces(&mut self) -> bool {
        let mut streaming = std::mem::take(&mut self.streaming);
        let mut sent = false;
        streaming.retain(|&(peer, id)| {
            while self.send_piece(peer, id) {
                sent = true;
                // The receiver empties the mailbox or ring while we fill it.
                self.timeline.flush();
                self.peer(peer).publish();
            }
            !self.operations[id].is_issued()
        });
        self.streaming = streaming;
        sent
    }

    fn send_piece(&mut self, peer: PeerId, id: OpId) -> bool {
        let Operation { state: State::Streaming { receive, to_device }, is_held: false, .. } =
            self.operations[id]
        else {
            return false;
        };
        let remaining = self.operations[id].remaining();
        // Mail to a host pays only once it saves many small copies.
        let worth_mailing = (to_device && remaining > 0) || remaining > 4 * MAX_PAYLOAD;
        if let Some(source) = self.view_of(id).filter(|_| worth_mailing)
            && let Some(largest) = self.largest_mail(peer, Zone::Pieces)
        {
            let len = remaining.min(piece_of(largest));
            // A network needs more under way than the zone for pieces holds.
            let Peer { link, outbox, .. } = &self.peers[peer.0];
            let zone = if link.is_far() && outbox.has_room(len) { Zone::Messages } else { Zone::Pieces };
            let Some(mail) = self.mail(peer, id, source, zone, len) else {
                return false;
            };
            self.peer(peer).post(Record::MailedPiece { receive, mail }, &[]);
        } else if self.peer(peer).has_room(remaining.min(MAX_PAYLOAD)) {
            self.post_inline(peer, id, Record::InlinePiece { receive }, piece_of(MAX_PAYLOAD));
        } else {
            return false;
        }
        true
    }
}
