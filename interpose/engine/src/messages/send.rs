//! A send's way out: choosing its path, and answering the receiver.

use std::num::NonZeroUsize;

use onstream_node::memory::Slot;
use onstream_node::record::{Label, Loan, OpId, Record};
use onstream_node::ring::MAX_PAYLOAD;

use super::Engine;
use super::mailbox::Zone;
use super::operation::{Buffer, Delivery, Envelope, Operation, State};
use super::peer::PeerId;

/// From this size on, a second copy costs more than the handshake of a loan.
const LOAN_BYTES: usize = 1 << 20;

impl Engine {
    /// Starts a send. A `synchronous` one is not over before it has been matched.
    pub fn send(&mut self, to: Slot, label: Label, buffer: Buffer, synchronous: bool) -> OpId {
        self.attended = true;
        let peer = self.peer_id(to);
        if let Buffer::Host(bytes) = &buffer
            && !synchronous
            && self.peer(peer).send_at_once(label, bytes.read())
        {
            return self.operations.insert(Operation::new(buffer, State::Issued, label));
        }
        let from_host = matches!(buffer, Buffer::Host(_));
        let id = self.operations.insert(Operation::new(buffer, State::Queued { synchronous }, label));
        if !(self.peer(peer).queued.is_empty() && self.announce(peer, id)) {
            self.peer(peer).queued.push_back(id);
        }
        // Envelopes of device messages go out together, as their batch does.
        if from_host || self.timeline.batch().opened().is_none() {
            self.peer(peer).publish();
        }
        id
    }

    pub(super) fn announce_queued(&mut self, peer: PeerId) {
        while self.peer(peer).queued.front().copied().is_some_and(|id| self.announce(peer, id)) {
            self.peer(peer).queued.pop_front();
        }
    }

    /// Posts a send's envelope. False if it must first wait to hear of a mailbox.
    #[inline]
    fn announce(&mut self, peer: PeerId, id: OpId) -> bool {
        let source = self.kernel_address(id);
        if source.is_some() && self.awaits_outbox(peer) {
            return false;
        }
        let operation = &self.operations[id];
        let is_eager = matches!(operation.state, State::Queued { synchronous: false });
        let Envelope { label, bytes } = operation.outcome.envelope;
        let mailable = source.and_then(|source| Some((source, self.largest_mail(peer, Zone::Messages)?)));

        let loan = mailable
            .filter(|&(_, largest)| bytes >= LOAN_BYTES || bytes > largest)
            .and_then(|_| self.lend(peer, id));
        if let Some((source, largest)) = mailable
            && is_eager
            && loan.is_none()
            && bytes <= largest
            && let Some(mail) = self.mail(peer, id, source, Zone::Messages, bytes)
        {
            self.peer(peer).post(Record::Mailed { label, mail }, &[]);
        } else if mailable.is_none()
            && is_eager
            && bytes <= MAX_PAYLOAD
            && self.peer(peer).spend_inline_credit(bytes)
        {
            self.post_inline(peer, id, Record::Inline { label });
        } else {
            self.offer(peer, id, loan);
        }
        true
    }

    fn offer(&mut self, peer: PeerId, id: OpId, loan: Option<Loan>) {
        let Envelope { label, bytes } = self.operations[id].outcome.envelope;
        self.operations[id].state = State::Offered;
        let host_address = match &self.operations[id].buffer {
            Buffer::Host(buffer) => NonZeroUsize::new(buffer.address()),
            Buffer::Device { .. } => None,
        };
        let offer = Record::Offer { label, send: id, bytes, host_address };
        self.peer(peer).post(loan.map_or(offer, |loan| Record::Lent { label, send: id, bytes, loan }), &[]);
    }

    /// Posts a record with as many of the send's next bytes as one holds.
    fn post_inline(&mut self, peer: PeerId, id: OpId, record: Record) {
        let (offset, len) = self.operations[id].advance(MAX_PAYLOAD);
        match &self.operations[id].buffer {
            Buffer::Host(bytes) => self.peers[peer.0].post(record, &bytes.read()[offset..offset + len]),
            &Buffer::Device { memory, .. } => {
                let mut bounce = std::mem::take(&mut self.bounce);
                bounce.resize(len, 0);
                if self.read_device(memory.context, (memory.address + offset).into(), &mut bounce) {
                    self.peer(peer).post(record, &bounce);
                } else {
                    self.operations[id].outcome.delivery = Delivery::Failed;
                }
                self.bounce = bounce;
            }
        }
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
        if bytes == 0 {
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
        let State::Streaming { receive, to_device } = self.operations[id].state else {
            return false;
        };
        let remaining = self.operations[id].remaining();
        // Mail to a host pays only once it saves many small copies.
        let worth_mailing = to_device || remaining > 4 * MAX_PAYLOAD;
        if let Some(source) = self.kernel_address(id).filter(|_| worth_mailing)
            && let Some(largest) = self.largest_mail(peer, Zone::Pieces)
        {
            let Some(mail) = self.mail(peer, id, source, Zone::Pieces, remaining.min(largest)) else {
                return false;
            };
            self.peer(peer).post(Record::MailedPiece { receive, mail }, &[]);
        } else if self.peer(peer).has_room(remaining.min(MAX_PAYLOAD)) {
            self.post_inline(peer, id, Record::InlinePiece { receive });
        } else {
            return false;
        }
        true
    }
}
