//! Enqueued operations. They are matched in the order of their calls, like any other, but are *held*:
//! their buffers are left alone until a task begins them.

use std::collections::VecDeque;
use std::sync::Arc;

use onstream_node::matcher::Pattern;
use onstream_node::record::{Label, OpId, Record};
use onstream_node::trace::records;

use super::operation::{Delivery, Envelope, Operation, State};
use super::peer::PeerId;
use super::queues::Origin;
use super::{Buffer, Destination, Engine};
use crate::collectives::{Collective, Kind, Members, Serial};
use crate::timeline::QueuePlace;

#[derive(Clone, Copy, PartialEq)]
pub enum SendMode {
    Standard,
    Synchronous,
    /// Copied first, because the same call receives into the buffer.
    Copied,
    /// Copied at once, and then complete.
    Buffered,
}

impl SendMode {
    pub fn copies(self) -> bool {
        matches!(self, Self::Copied | Self::Buffered)
    }
}

type Report = Box<dyn FnOnce(&mut Engine) + Send>;

/// Is told whether the stream has got there, never blocks, and returns whether it is done.
type Step = Box<dyn FnMut(&mut Engine, bool) -> bool + Send>;

enum Task {
    Send(OpId, PeerId, SendMode),
    Receive(OpId),
    /// It takes its scratch memory only when it begins, however far ahead the program is.
    Collective(OpId, Box<(Arc<Members>, Serial, Collective)>),
    /// For the operations that are not issued yet, the next one last.
    Wait(Vec<OpId>, Report),
    Custom {
        step: Step,
        waits: bool,
    },
}

/// What is to happen at one place of a stream, in order.
#[derive(Default)]
pub struct Tasks {
    /// With each, whether it acts on the host, and so cannot run ahead of the stream.
    list: VecDeque<(Task, bool)>,
    /// While a call is making them. What may run ahead then begins at once, and is never listed.
    pub(super) origin: Option<Origin>,
}

impl Tasks {
    pub(super) fn of(origin: Origin) -> Self {
        Self { list: VecDeque::new(), origin: Some(origin) }
    }

    /// `report` runs before the stream goes on, and must finish the operations.
    pub fn wait(&mut self, mut operations: Vec<OpId>, report: impl FnOnce(&mut Engine) + Send + 'static) {
        operations.reverse();
        self.list.push_back((Task::Wait(operations, Box::new(report)), false));
    }

    /// A task that is repeated until `step` says that it is done. It `waits` if that may take a peer.
    pub fn repeat(
        &mut self,
        needs_stream: bool,
        waits: bool,
        step: impl FnMut(&mut Engine, bool) -> bool + Send + 'static,
    ) {
        self.list.push_back((Task::Custom { step: Box::new(step), waits }, needs_stream));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(super) fn ends_with_wait(&self) -> bool {
        matches!(self.list.back(), Some((Task::Wait(..) | Task::Custom { waits: true, .. }, _)))
    }

    pub fn needs_stream(&self) -> bool {
        self.list.iter().any(|&(_, needs_stream)| needs_stream)
    }

    pub(super) fn append(&mut self, later: &mut Self) {
        self.list.append(&mut later.list);
    }
}

impl Engine {
    /// Also uploads the buffer's layout, while the driver can be asked for room.
    #[inline(always)]
    pub(super) fn is_for_kernel(&mut self, buffer: &Buffer) -> bool {
        buffer.is_plain_on(self.timeline.gpu())
            || (!buffer.is_visible() && self.view_of_buffer(buffer).is_some())
    }

    /// Whether a call on this buffer may use [`Self::send_ahead`] or [`Self::receive_ahead`], as it then must.
    #[inline(always)]
    pub fn stay_ahead(&mut self, place: QueuePlace, buffer: &Buffer) -> bool {
        buffer.is_plain_on(self.timeline.gpu()) && self.timeline.stay_ahead(place)
    }

    #[inline(always)]
    pub fn send_ahead(&mut self, to: Destination, label: Label, buffer: Buffer, synchronous: bool) -> OpId {
        self.start_send(to, Operation::new(buffer, State::Queued { synchronous }, label).enqueued(false))
    }

    #[inline(always)]
    pub fn receive_ahead(&mut self, pattern: Pattern, buffer: Buffer) -> OpId {
        self.start_receive(pattern, Operation::new(buffer, State::Posted, Label::default()).enqueued(false))
    }

    #[inline(always)]
    pub fn hold_send(
        &mut self,
        tasks: &mut Tasks,
        to: Destination,
        label: Label,
        buffer: Buffer,
        mode: SendMode,
    ) -> OpId {
        // An empty message is all signal, so it too must wait for the stream.
        let needs_stream = !self.is_for_kernel(&buffer);
        let is_held = needs_stream || mode.copies() || !self.begin_ahead(tasks);
        let state = State::Queued { synchronous: mode == SendMode::Synchronous };
        let (peer, id) = self.add_send(to, Operation::new(buffer, state, label).enqueued(is_held));
        if is_held {
            self.withhold(peer, id);
            tasks.list.push_back((Task::Send(id, peer, mode), needs_stream));
        } else {
            self.dispatch_in_turn(peer, id);
        }
        id
    }

    fn withhold(&mut self, peer: PeerId, id: OpId) {
        let channel = self.operations[id].outcome.envelope.label.channel;
        if self.operations[id].buffer.device_memory().is_some() {
            self.awaits_outbox(peer);
        }
        let withheld = &mut self.peer(peer).withheld;
        match withheld.iter_mut().find(|(listed, _)| *listed == channel) {
            Some((_, sends)) => sends.push_back(id),
            None => withheld.push((channel, VecDeque::from([id]))),
        }
    }

    #[inline(always)]
    pub fn hold_receive(&mut self, tasks: &mut Tasks, pattern: Pattern, buffer: Buffer) -> OpId {
        let needs_stream = buffer.size() > 0 && !self.is_for_kernel(&buffer);
        let is_held = needs_stream || !self.begin_ahead(tasks);
        let operation = Operation::new(buffer, State::Posted, Label::default());
        let id = self.start_receive(pattern, operation.enqueued(is_held));
        if is_held {
            tasks.list.push_back((Task::Receive(id), needs_stream));
        }
        id
    }

    pub fn hold_collective(
        &mut self,
        tasks: &mut Tasks,
        members: &Arc<Members>,
        serial: Serial,
        collective: &Collective,
    ) -> OpId {
        let needs_stream = matches!(collective.kind, Kind::Barrier)
            || collective.buffers().any(|buffer| buffer.size() > 0 && !self.is_for_kernel(buffer));
        if needs_stream || self.timeline.is_held() || !self.queues.has_run_ahead {
            // Leaves its scratch memory in the pool, for a helper that cannot allocate.
            let trial = self.prepare(members, serial, collective);
            self.discard_schedule(trial);
        }
        let sample = collective.sample().cloned().unwrap_or(Buffer::EMPTY);
        let id =
            self.operations.insert(Operation::new(sample, State::Scheduled, Label::default()).enqueued(true));
        self.trace_call(id, records::Kind::Collective, None);
        let task = Task::Collective(id, Box::new((Arc::clone(members), serial, collective.clone())));
        tasks.list.push_back((task, needs_stream));
        id
    }

    /// Posts the envelopes of the held sends that `send` must not overtake. It is then not listed itself.
    pub(super) fn announce_withheld(&mut self, peer: PeerId, send: OpId) {
        let channel = self.operations[send].outcome.envelope.label.channel;
        let Some(index) = self.peer(peer).withheld.iter().position(|(listed, _)| *listed == channel) else {
            return;
        };
        while let Some(id) = self.peer(peer).withheld[index].1.pop_front().filter(|&id| id != send) {
            self.operations[id].is_overtaken = true;
            self.dispatch(peer, id);
        }
        self.peer(peer).withheld.retain(|(_, sends)| !sends.is_empty());
    }

    #[cold]
    pub(super) fn announce_held(&mut self, peer: PeerId, id: OpId) {
        let Envelope { label, bytes } = self.operations[id].outcome.envelope;
        self.operations[id].state = State::Offered { was_withheld: true };
        self.peer(peer).post(Record::Withheld { label, send: id, bytes }, &[]);
    }

    /// Goes as far as it can without waiting. Returns whether any task was done.
    pub fn run_tasks(&mut self, tasks: &mut Tasks, is_reached: bool) -> bool {
        let before = tasks.list.len();
        while let Some((task, _)) = tasks.list.pop_front_if(|(task, needs_stream)| match task {
            Task::Wait(operations, _) => self.issue_in_turn(operations),
            _ if *needs_stream && !is_reached => false,
            Task::Custom { step, .. } => step(self, is_reached),
            _ => true,
        }) {
            self.run_task(task);
        }
        tasks.list.len() < before
    }

    fn issue_in_turn(&mut self, operations: &mut Vec<OpId>) -> bool {
        while operations.pop_if(|id| self.issue_all(&[*id])).is_some() {}
        if !operations.is_empty() {
            self.flush_when_impatient();
        }
        operations.is_empty()
    }

    fn run_task(&mut self, task: Task) {
        match task {
            Task::Send(id, peer, mode) => self.begin_send(id, peer, mode),
            Task::Receive(id) => {
                self.operations.set_held(id, false);
                self.take_message(id).into_iter().for_each(|message| self.take_up(id, message));
            }
            Task::Collective(id, call) => {
                self.operations.set_held(id, false);
                let schedule = self.prepare(&call.0, call.1, &call.2);
                self.run_schedule(schedule, id);
                self.discard_schedule(schedule);
            }
            Task::Custom { .. } => {}
            Task::Wait(_, report) => {
                self.timeline.seal();
                report(self);
                if self.operations.are_all_held() {
                    self.timeline.note_unwatched();
                }
            }
        }
    }

    fn begin_send(&mut self, id: OpId, peer: PeerId, mode: SendMode) {
        if mode.copies() {
            let copy = self.copy_of(&self.operations[id].buffer.clone(), false);
            let operation = &mut self.operations[id];
            match copy {
                Some(copy) => (operation.buffer, operation.scratch, operation.batch) = copy,
                None => operation.outcome.delivery = Delivery::Failed,
            }
        }
        self.operations.set_held(id, false);
        if !self.operations[id].is_overtaken {
            self.dispatch_in_turn(peer, id);
        }
    }
}
