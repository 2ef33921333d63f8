//! A receive's way in: matching, and getting the data into its buffer.

use std::sync::atomic::Ordering;

use onstream_node::matcher::Pattern;
use onstream_node::record::{Extent, Label, Mail, OpId, Record};

use super::Engine;
use super::operation::{Buffer, Delivery, Envelope, Message, Operation, Payload, Shortcut, State};
use super::peer::{PeerId, inline_weight};
use crate::timeline::BatchId;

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
    pub fn receive(&mut self, pattern: Pattern, buffer: Buffer) -> OpId {
        let id = self.operations.insert(Operation::new(buffer, State::Posted, Label::default()));
        match self.matcher.take_message(&pattern) {
            Some((label, message)) => self.pair(id, label, message),
            None => self.matcher.keep_receive(pattern, id),
        }
        id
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

    pub(super) fn on_inline(&mut self, peer: PeerId, label: Label, bytes: &[u8]) {
        match self.matcher.take_receive(&label) {
            Some(id) => {
                self.note_match(id, label, bytes.len());
                self.deliver_inline(id, peer, bytes);
            }
            None => self.matcher.keep_message(
                label,
                Message { peer, arrival: self.arrivals, payload: Payload::Bytes(bytes.to_vec()) },
            ),
        }
    }

    #[inline]
    pub(super) fn on_message(&mut self, peer: PeerId, label: Label, payload: Payload) {
        let message = Message { peer, arrival: self.arrivals, payload };
        match self.matcher.take_receive(&label) {
            Some(id) => self.pair(id, label, message),
            None => self.matcher.keep_message(label, message),
        }
    }

    #[inline]
    fn note_match(&mut self, id: OpId, label: Label, bytes: usize) {
        self.timeline.counters.matched += 1;
        let operation = &mut self.operations[id];
        operation.outcome.envelope = Envelope { label, bytes: bytes.min(operation.buffer.size()) };
        if bytes > operation.buffer.size() {
            operation.outcome.delivery = Delivery::Truncated;
        }
    }

    /// Stream work is left for the wait, so that what the program launches before it overlaps.
    #[inline]
    fn pair(&mut self, id: OpId, label: Label, message: Message) {
        self.note_match(id, label, message.payload.size());
        match &message.payload {
            Payload::Bytes(bytes) => return self.deliver_inline(id, message.peer, bytes),
            Payload::Mail(_) => self.peer(message.peer).matched.push_back(id),
            Payload::Offer { .. } => self.unanswered.push_back(id),
        }
        self.operations[id].state = State::Matched(message);
    }

    #[inline]
    fn take_message(&mut self, id: OpId) -> Option<Message> {
        match std::mem::replace(&mut self.operations[id].state, State::Collecting) {
            State::Matched(message) => Some(message),
            other => {
                self.operations[id].state = other;
                None
            }
        }
    }

    fn deliver_inline(&mut self, id: OpId, peer: PeerId, bytes: &[u8]) {
        self.peer(peer).inline_earned += inline_weight(bytes.len());
        self.deliver(id, bytes);
    }

    /// Puts the next bytes of a message in place.
    pub(super) fn deliver(&mut self, id: OpId, bytes: &[u8]) {
        let (offset, len) = self.operations[id].advance(bytes.len());
        self.write(id, offset, &bytes[..len]);
    }

    fn write(&mut self, id: OpId, offset: usize, bytes: &[u8]) {
        match &mut self.operations[id].buffer {
            _ if bytes.is_empty() => {}
            Buffer::Host(buffer) => buffer.write()[offset..offset + bytes.len()].copy_from_slice(bytes),
            &mut Buffer::Device { memory, .. } => {
                if !self.write_device(memory.context, bytes, (memory.address + offset).into()) {
                    self.operations[id].outcome.delivery = Delivery::Failed;
                }
            }
        }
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
    pub(super) fn start_mail_from(&mut self, peer: PeerId) {
        while let Some(id) = self.peer(peer).matched.pop_front() {
            self.start(id);
        }
    }

    /// Starts only those whose data has arrived, so that a slow sender holds up no other.
    pub(super) fn start_arrived_mail_from(&mut self, peer: PeerId) {
        let seat = self.seat();
        let arrived = seat.memory.arrival_flag(self.peers[peer.0].slot, seat.slot).load(Ordering::Relaxed);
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

    #[inline]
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
                let to_device = self.kernel_address(id).is_some();
                let bytes = self.operations[id].remaining();
                self.peer(peer).post(Record::Clear { to_device, send, receive: id, bytes }, &[]);
                self.operations[id].advance(0);
            }
        }
    }

    /// Leaves the message to come in pieces if the kernel refuses.
    fn read_from_sender(&mut self, id: OpId, peer: PeerId, address: usize) {
        let (peer, operation) = (&self.peers[peer.0], &mut self.operations[id]);
        let len = operation.remaining();
        if let Buffer::Host(buffer) = &mut operation.buffer
            && let Some(process) = peer.process.get_or_init(|| peer.desk.identity.verify())
            && process.read(address, &mut buffer.write()[..len])
        {
            operation.advance(len);
        }
    }

    /// Promises to take a message, or its next piece, out of the mailbox.
    pub(super) fn collect(&mut self, id: OpId, peer: PeerId, mail: Mail, arrival: u64) {
        let target = self.kernel_address(id);
        let (offset, len) = self.operations[id].advance(mail.extent.len);
        let batch = self.pull_mail(peer, mail, arrival, target.map(|target| (target + offset, len)));
        self.operations[id].batch = batch;
        if target.is_some() {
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
            let copied = if let Buffer::Host(buffer) = &mut self.operations[receive].buffer {
                self.timeline.download(from, &mut buffer.write()[offset..offset + len])
            } else {
                let mut bytes = vec![0; len];
                let copied = self.timeline.download(from, &mut bytes);
                self.write(receive, offset, &bytes);
                copied
            };
            if !copied {
                self.operations[receive].outcome.delivery = Delivery::Failed;
            }
            self.operations[receive].fetches -= 1;
            self.peer(peer).inbox.hold(extent, batch);
        }
        self.fetches.len() < pending
    }
}
