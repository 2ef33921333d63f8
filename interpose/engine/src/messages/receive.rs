//! A receive's way in: matching, and getting the data into its buffer.

use std::sync::atomic::Ordering;

use onstream_data::reduction::COMMON_MULTIPLE_BYTES;
use onstream_node::matcher::Pattern;
use onstream_node::record::{Extent, Label, Mail, OpId, Record};
use onstream_node::trace::records::Kind;

use super::operation::{Delivery, Envelope, Message, Operation, Payload, Shortcut, State};
use super::peer::{Peer, PeerId};
use super::{Buffer, Engine};
use crate::timeline::BatchId;

/// A part of a sender's memory that stays in our cache until it is unpacked or combined.
const READ_AT_ONCE: usize = 128 * COMMON_MULTIPLE_BYTES;

/// Mail for a buffer that our kernel cannot reach. The host copies it once `batch` has seen it arrive.
pub struct Fetch {
    receive: OpId,
    peer: PeerId,
    extent: Extent,
    offset: usize,
    len: usize,
    batch: BatchId,
}

impl Engine {
    #[inline(always)]
    pub fn receive(&mut self, pattern: Pattern, buffer: Buffer) -> OpId {
        self.start_receive(pattern, Operation::new(buffer, State::Posted, Label::default()))
    }

    #[inline(always)]
    pub(super) fn start_receive(&mut self, pattern: Pattern, mut operation: Operation) -> OpId {
        operation.partner = (pattern.source, pattern.tag);
        let id = self.operations.insert(operation);
        self.trace_call(id, Kind::Receive, Some(pattern.channel));
        if self.matcher.has_messages() {
            self.look_for_message((id, pattern));
        } else {
            self.matcher.keep_receive(pattern, id);
        }
        id
    }

    #[inline(never)]
    fn look_for_message(&mut self, (id, pattern): (OpId, Pattern)) {
        match self.matcher.take_message(&pattern) {
            Some((label, message)) => self.pair(id, label, message),
            None => self.matcher.keep_receive(pattern, id),
        }
    }

    /// Looks among the messages that [`Self::progress`] has brought in.
    pub fn probe(&mut self, pattern: Pattern) -> Option<Envelope> {
        self.matcher
            .peek_message(&pattern)
            .map(|(label, message)| Envelope { label: *label, bytes: message.payload.size() })
    }

    /// Sets a message aside for [`Self::receive_claimed`].
    pub fn claim(&mut self, pattern: Pattern) -> Option<(OpId, Envelope)> {
        let (label, message) = self.matcher.take_message(&pattern)?;
        let envelope = Envelope { label, bytes: message.payload.size() };
        Some((
            self.operations.insert(Operation::new(Buffer::EMPTY, State::Matched(message), label)),
            envelope,
        ))
    }

    pub fn receive_claimed(&mut self, id: OpId, buffer: Buffer) -> OpId {
        let message = self.take_message(id).expect("a claimed message is received once");
        self.operations[id].buffer = buffer;
        self.trace_call(id, Kind::Receive, None);
        self.pair(id, self.operations[id].outcome.envelope.label, message);
        id
    }

    /// Cancels a receive that has not been matched. Anything else runs its course.
    pub fn cancel(&mut self, id: OpId) {
        if self.matcher.withdraw_receive(id) {
            let operation = &mut self.operations[id];
            operation.state = State::Issued;
            operation.outcome.envelope.bytes = 0;
            operation.outcome.delivery = Delivery::Cancelled;
        }
    }

    #[inline(always)]
    pub(super) fn on_message(&mut self, peer: PeerId, label: Label, payload: Payload) {
        let message = Message { peer, arrival: self.arrivals, payload };
        match self.matcher.take_receive(&label) {
            Some(id) => self.pair(id, label, message),
            None => self.matcher.keep_message(label, message),
        }
    }

    #[inline(always)]
    pub(super) fn note_match(&mut self, id: OpId, label: Label, bytes: usize) {
        let operation = &mut self.operations[id];
        self.timeline.counters.matched += operation.weight();
        operation.outcome.envelope = Envelope { label, bytes: bytes.min(operation.buffer.size()) };
        if operation.fold().is_some() && bytes != operation.buffer.size() {
            // The ranks disagree on the count or the type.
            (operation.outcome.envelope.bytes, operation.outcome.delivery) = (0, Delivery::Truncated);
        } else if bytes > operation.buffer.size() {
            operation.outcome.delivery = Delivery::Truncated;
        } else if let Some((layout, _)) = &operation.buffer.span().scatter
            && bytes < operation.buffer.size()
            && layout.splits_a_value(bytes)
        {
            operation.outcome.delivery = Delivery::Misfit;
        }
    }

    /// Stream work is left for the wait, so that what the program launches before it overlaps.
    #[inline(always)]
    fn pair(&mut self, id: OpId, label: Label, message: Message) {
        self.note_match(id, label, message.payload.size());
        self.trace_match(id, message.arrival);
        self.take_up(id, message);
    }

    #[inline(always)]
    pub(super) fn take_up(&mut self, id: OpId, message: Message) {
        let operation = &mut self.operations[id];
        match &message.payload {
            _ if operation.is_held => {}
            Payload::Bytes(bytes) => return self.deliver_inline(id, message.peer, bytes),
            Payload::Mail(_) => self.peers[message.peer.0].matched.push_back(id),
            Payload::Offer { .. } | Payload::Withheld { .. } => self.unanswered.push_back(id),
        }
        operation.state = State::Matched(message);
    }

    #[inline]
    pub(super) fn take_message(&mut self, id: OpId) -> Option<Message> {
        match std::mem::replace(&mut self.operations[id].state, State::Collecting) {
            State::Matched(message) => Some(message),
            other => {
                self.operations[id].state = other;
                None
            }
        }
    }

    /// Puts the next bytes of a message in place.
    #[inline(always)]
    pub(super) fn deliver(&mut self, id: OpId, bytes: &[u8]) {
        let (offset, len) = self.operations[id].advance(bytes.len());
        self.write(id, offset, &bytes[..len]);
    }

    #[inline]
    fn write(&mut self, id: OpId, offset: usize, bytes: &[u8]) {
        let operation = &mut self.operations[id];
        let (part, fold) = (offset..offset + bytes.len(), operation.fold());
        if let Some(block) = operation.buffer.host_block_mut().filter(|_| fold.is_none()) {
            return block[part].copy_from_slice(bytes);
        }
        let mut target = operation.buffer.slice(part);
        if !self.store(bytes, &mut target, fold) {
            self.operations[id].outcome.delivery = Delivery::Failed;
        }
    }

    /// Has `fill` write the next bytes of a message: in place if it can, and else beside it.
    fn write_with(
        &mut self,
        id: OpId,
        offset: usize,
        len: usize,
        fill: impl FnOnce(&mut Self, &mut [u8]) -> bool,
    ) -> bool {
        let mut target = self.operations[id].buffer.slice(offset..offset + len);
        if let Some(block) = target.host_block_mut().filter(|_| self.operations[id].fold().is_none()) {
            return fill(self, block);
        }
        self.with_bounce(len, |engine, bounce| {
            fill(engine, bounce).then(|| engine.write(id, offset, bounce)).is_some()
        })
    }

    /// Returns whether there were any.
    pub(super) fn answer_offers(&mut self) -> bool {
        let any = !self.unanswered.is_empty();
        while let Some(id) = self.unanswered.pop_front() {
            self.start(id);
        }
        any
    }

    /// Starts the receives that have met this peer's mail: they all wait on one flag.
    #[inline(never)]
    pub(super) fn start_mail_from(&mut self, peer: PeerId) {
        while let Some(id) = self.peer(peer).matched.pop_front() {
            self.collect_whole::<false>(peer, id).unwrap_or_else(|| self.collect_any(peer, id));
        }
    }

    #[inline(never)]
    fn collect_any(&mut self, peer: PeerId, id: OpId) {
        self.collect_whole::<true>(peer, id).unwrap_or_else(|| self.start(id));
    }

    /// Starts only those whose data has arrived, so that a slow sender holds up no other.
    pub(super) fn start_arrived_mail_from(&mut self, peer: PeerId) {
        let seat = self.seat();
        let Peer { link, inbox, .. } = &self.peers[peer.0];
        let in_row = |(slot, _)| seat.memory.arrival_flag(slot, seat.slot).load(Ordering::Relaxed);
        let arrived = link.near().map(in_row).or_else(|| inbox.pushed()).unwrap_or(u64::MAX);
        for _ in 0..self.peer(peer).matched.len() {
            let id = self.peer(peer).matched.pop_front().expect("the loop is as long as the queue");
            match self.operations[id].state {
                State::Matched(Message { payload: Payload::Mail(mail), .. })
                    if mail.reported && mail.sequence > arrived =>
                {
                    self.peer(peer).matched.push_back(id);
                }
                _ => self.start(id),
            }
        }
    }

    #[inline(never)]
    fn start(&mut self, id: OpId) {
        let Message { peer, arrival, payload } =
            self.take_message(id).expect("only matched receives are started");
        match payload {
            Payload::Bytes(bytes) => self.deliver_inline(id, peer, &bytes),
            Payload::Mail(mail) => self.collect(id, peer, mail, arrival),
            Payload::Offer { send, shortcut, .. } => {
                match shortcut {
                    Some(Shortcut::Loan(loan)) if self.borrow(id, peer, send, loan, arrival) => {
                        return;
                    }
                    Some(Shortcut::HostAddress(address)) => self.read_from_sender(id, peer, address.get()),
                    _ => {}
                }
                self.ask_for_pieces(id, peer, send);
                self.operations[id].advance(0);
            }
            Payload::Withheld { send, .. } => self.ask_for_pieces(id, peer, send),
        }
    }

    fn ask_for_pieces(&mut self, id: OpId, peer: PeerId, send: OpId) {
        let (to_device, bytes) = (self.view_of(id).is_some(), self.operations[id].remaining());
        self.peer(peer).post(Record::Clear { to_device, send, receive: id, bytes }, &[]);
    }

    /// Leaves the message to come in pieces if the kernel refuses.
    fn read_from_sender(&mut self, id: OpId, peer: PeerId, address: usize) {
        let operation = &self.operations[id];
        if operation.buffer.device_memory().is_some() {
            return;
        }
        let len = operation.remaining();
        let at_once =
            if operation.buffer.is_block() && operation.fold().is_none() { len } else { READ_AT_ONCE };
        for offset in (0..len).step_by(at_once.max(1)) {
            let read = |engine: &mut Self, bytes: &mut [u8]| {
                engine.peers[peer.0]
                    .link
                    .process()
                    .is_some_and(|process| process.read(address + offset, bytes))
            };
            if !self.write_with(id, offset, at_once.min(len - offset), read) {
                // Pieces start from the beginning, which has been combined already.
                if offset == 0 {
                    return;
                }
                self.operations[id].outcome.delivery = Delivery::Failed;
            }
        }
        self.operations[id].advance(len);
    }

    /// Promises to take a message, or its next piece, out of the mailbox.
    pub(super) fn collect(&mut self, id: OpId, peer: PeerId, mail: Mail, arrival: u64) {
        let whole = self.view_of(id);
        let (offset, len) = self.operations[id].advance(mail.extent.len);
        let is_reached = whole.is_some();
        self.pull_mail(peer, id, mail, arrival, whole.map(|whole| whole.slice(offset, len)));
        let batch = self.operations[id].batch;
        if is_reached {
            self.peer(peer).inbox.hold(mail.extent, batch);
        } else {
            self.operations[id].fetches += 1;
            self.fetches.push_back(Fetch { receive: id, peer, extent: mail.extent, offset, len, batch });
        }
    }

    /// Returns whether any mail was copied.
    pub(super) fn finish_fetches(&mut self) -> bool {
        let pending = self.fetches.len();
        while self.fetches.front().is_some_and(|fetch| self.timeline.has_finished(fetch.batch)) {
            let Fetch { receive, peer, extent, offset, len, batch } =
                self.fetches.pop_front().expect("it was just seen");
            let from = self.peer(peer).inbox.address() + extent.offset;
            if !self.write_with(receive, offset, len, |engine, bytes| engine.timeline.download(from, bytes)) {
                self.operations[receive].outcome.delivery = Delivery::Failed;
            }
            self.operations[receive].fetches -= 1;
            self.peer(peer).inbox.hold(extent, batch);
        }
        self.fetches.len() < pending
    }
}
