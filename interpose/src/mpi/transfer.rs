//! A rerouted call, from its start to its status.

use std::ffi::c_int;

use onstream_abi::{Comm, Family, Status};
use onstream_engine::{Buffer, Delivery, Engine, Envelope, Note, QueuePlace, SendMode, Tasks};
use onstream_node::record::OpId;

use super::Job;
use super::communicator_table::alive_or_world;
use super::export::SUCCESS;
use super::recipe::{Recipe, Source};
use crate::say;
use crate::state::State;

/// A call that has started.
pub struct Transfer {
    comm: Comm,
    /// A send that is not over yet, or a collective.
    send: Option<OpId>,
    receive: Option<OpId>,
    sends: bool,
    /// The status's source if there is no message.
    is_from_nobody: bool,
    has_failed: bool,
    /// What it ends with if its operations succeed.
    code: c_int,
}

#[derive(Clone, Copy)]
pub struct Completion {
    pub comm: Comm,
    pub status: Status,
    pub code: c_int,
}

#[inline(always)]
fn give(buffer: &mut Buffer, is_last_use: bool) -> Buffer {
    if is_last_use { std::mem::replace(buffer, Buffer::EMPTY) } else { buffer.clone() }
}

impl Recipe {
    /// Counts the call, and returns a transfer that has no operations yet.
    #[inline(always)]
    fn begin(&self, engine: &mut Engine) -> Transfer {
        engine.timeline.notes.add(
            #[inline(always)]
            || {
                let (bytes, is_on_device) = self.size_and_place();
                Note::Rerouted { is_on_device, bytes }
            },
        );
        engine.follow_kernels_starts();
        Transfer {
            comm: self.comm,
            send: None,
            receive: None,
            sends: self.send.is_some(),
            is_from_nobody: matches!(self.receive, Some((Source::Nobody, _))),
            has_failed: false,
            code: SUCCESS,
        }
    }

    /// A call that both sends and receives has the size of its send. A choice between references to the
    /// buffers would keep the whole recipe out of registers.
    #[inline(always)]
    fn size_and_place(&self) -> (usize, bool) {
        let of = |buffer: &Buffer| (buffer.size(), buffer.device_memory().is_some());
        let sent = self.send.as_ref().map(|(_, _, buffer, _)| of(buffer));
        let received = self.receive.as_ref().map_or((0, false), |(_, buffer)| of(buffer));
        sent.map_or(received, |(bytes, is_on_device)| (bytes, is_on_device | received.1))
    }

    /// Whether it is a call on one buffer that may go on running ahead of its stream, as it then must.
    #[inline(always)]
    pub fn stay_ahead(&self, engine: &mut Engine, place: QueuePlace) -> bool {
        match (&self.send, &self.receive) {
            (Some((_, _, buffer, mode)), None) => !mode.copies() && engine.stay_ahead(place, buffer),
            (None, Some((Source::Pattern(_), buffer))) => engine.stay_ahead(place, buffer),
            _ => false,
        }
    }

    /// After [`Self::stay_ahead`].
    #[inline(always)]
    pub fn run_ahead(&self, engine: &mut Engine) -> Transfer {
        engine.timeline.note_mode(self.skips_syncs);
        let mut transfer = self.begin(engine);
        if let Some((to, label, ref buffer, mode)) = self.send {
            transfer.send = Some(engine.send_ahead(to, label, buffer.clone(), mode == SendMode::Synchronous));
        }
        if let Some((Source::Pattern(pattern), ref buffer)) = self.receive {
            transfer.receive = Some(engine.receive_ahead(pattern, buffer.clone()));
        }
        transfer
    }

    #[inline(always)]
    pub fn enqueue(&self, state: &mut State, tasks: &mut Tasks) -> Transfer {
        if self.size_and_place().1 {
            state.engine.timeline.note_mode(self.skips_syncs);
        }
        let mut transfer = self.begin(&mut state.engine);
        if let Some((to, label, ref buffer, mode)) = self.send {
            match state.engine.hold_send(tasks, to, label, buffer.clone(), mode) {
                send if mode == SendMode::Buffered => super::abandoned::add(state, send),
                send => transfer.send = Some(send),
            }
        }
        if let Some((Source::Pattern(pattern), ref buffer)) = self.receive {
            transfer.receive = Some(state.engine.hold_receive(tasks, pattern, buffer.clone()));
        }
        transfer
    }

    /// On its last use, a recipe gives its buffers away.
    #[inline(always)]
    pub fn start(&mut self, state: &mut State, is_last_use: bool) -> Transfer {
        let mut transfer = self.begin(&mut state.engine);
        if let Some((to, label, ref mut buffer, mode)) = self.send {
            let engine = &mut state.engine;
            engine.before_message(buffer, self.skips_syncs);
            match mode {
                _ if mode != SendMode::Synchronous && engine.send_at_once(to, label, buffer) => {}
                SendMode::Standard | SendMode::Synchronous => {
                    transfer.send =
                        Some(engine.send(to, label, give(buffer, is_last_use), mode == SendMode::Synchronous))
                }
                SendMode::Copied => {
                    transfer.send = Some(engine.send_copy(to, label, give(buffer, is_last_use), false))
                }
                SendMode::Buffered => {
                    let send = engine.send_copy(to, label, give(buffer, is_last_use), true);
                    transfer.has_failed = engine.outcome(send).delivery == Delivery::Failed;
                    super::abandoned::add(state, send);
                }
            }
        }
        if let Some((source, ref mut buffer)) = self.receive {
            state.engine.before_message(buffer, self.skips_syncs);
            transfer.receive = match source {
                Source::Pattern(pattern) => Some(state.engine.receive(pattern, give(buffer, is_last_use))),
                Source::Claimed(operation) => {
                    Some(state.engine.receive_claimed(operation, give(buffer, is_last_use)))
                }
                Source::Nobody => None,
            };
        }
        transfer
    }
}

impl Transfer {
    pub fn of_collective(comm: Comm, operation: OpId) -> Self {
        Self {
            comm,
            send: Some(operation),
            receive: None,
            sends: true,
            is_from_nobody: false,
            has_failed: false,
            code: SUCCESS,
        }
    }

    /// For an operation that has a status.
    pub fn of_receive(comm: Comm, operation: OpId) -> Self {
        Self { send: None, receive: Some(operation), ..Self::of_collective(comm, operation) }
    }

    /// For a call that has nothing to do.
    pub fn empty(comm: Comm, is_from_nobody: bool) -> Self {
        Self { send: None, is_from_nobody, ..Self::of_collective(comm, OpId(0)) }
    }

    /// The error goes to the handler of `comm`, or to none if that is null. The first one stays.
    pub fn fail(&mut self, comm: Comm, code: c_int) {
        if self.code == SUCCESS {
            (self.comm, self.code) = (comm, code);
        }
    }

    #[inline(always)]
    pub fn halves(&self) -> [Option<OpId>; 2] {
        [self.send, self.receive]
    }

    #[inline]
    pub fn operations(&self) -> impl Iterator<Item = OpId> + use<> {
        self.send.into_iter().chain(self.receive)
    }

    /// For a second request. Each of the two is finished by itself.
    pub fn share(&self, engine: &mut Engine) -> Self {
        self.operations().for_each(|operation| engine.retain(operation));
        Self { ..*self }
    }

    pub fn is_complete(&self, engine: &Engine) -> bool {
        self.operations().all(|operation| engine.is_complete(operation))
    }

    /// A call that also sends cannot be taken back.
    pub fn cancel(&self, engine: &mut Engine) {
        if let (false, Some(receive)) = (self.sends, self.receive) {
            engine.cancel(receive);
        }
    }

    /// For a transfer whose operations are over.
    #[inline(always)]
    pub fn conclude(&self, job: &Job, engine: &Engine) -> Completion {
        let constants = &job.mpi.constants;
        let source = if self.is_from_nobody { constants.proc_null } else { constants.any_source };
        let mut status = Status { source, tag: constants.any_tag, bytes: 0, cancelled: false };
        let mut delivery = self.send.map_or(Delivery::Done, |send| engine.outcome(send).delivery);
        if let Some(outcome) = self.receive.map(|receive| engine.outcome(receive)) {
            let Envelope { label, bytes } = outcome.envelope;
            match outcome.delivery {
                Delivery::Cancelled => status.cancelled = true,
                _ => status = Status { source: label.source.0, tag: label.tag.0, bytes, cancelled: false },
            }
            delivery = if delivery == Delivery::Done { outcome.delivery } else { delivery };
        }
        let code = match if self.has_failed { Delivery::Failed } else { delivery } {
            // The program is wrong, and each MPI has its own answer.
            Delivery::Misfit if job.mpi.family == Family::Mpich => constants.errors.r#type,
            Delivery::Done | Delivery::Misfit | Delivery::Cancelled => self.code,
            Delivery::Truncated => constants.errors.truncate,
            Delivery::Failed => {
                say("a message could not be copied, because the GPU has had a fault");
                constants.errors.other
            }
        };
        Completion { comm: self.comm, status, code }
    }

    /// The last use of a transfer.
    #[inline(always)]
    pub fn finish(&self, job: &Job, engine: &mut Engine) -> Completion {
        let completion = self.conclude(job, engine);
        self.release(engine);
        completion
    }

    /// As [`Self::finish`], where no status is wanted. Returns only a completion that may have failed.
    #[inline(always)]
    pub fn finish_unseen(&self, job: &Job, engine: &mut Engine) -> Option<Completion> {
        let has_succeeded = self.code == SUCCESS
            && !self.has_failed
            && self.send.is_none_or(|send| engine.has_succeeded(send))
            && self.receive.is_none_or(|receive| engine.has_succeeded(receive));
        let completion = if has_succeeded { None } else { Some(self.conclude(job, engine)) };
        self.release(engine);
        completion
    }

    #[inline(always)]
    fn release(&self, engine: &mut Engine) {
        if let Some(send) = self.send {
            engine.finish(send);
        }
        if let Some(receive) = self.receive {
            engine.finish(receive);
        }
    }
}

impl Completion {
    /// Runs the error handler, and returns `code`. Not under the lock.
    #[cold]
    pub fn raise(&self, job: &Job, code: c_int) -> c_int {
        if self.comm == job.mpi.constants.comm_null {
            return code;
        }
        job.mpi.call_errhandler(alive_or_world(job, self.comm), code)
    }

    /// Ends a call that has one status.
    ///
    /// # Safety
    /// `status` is as MPI calls take it.
    #[inline]
    pub unsafe fn report(&self, job: &Job, status: super::export::Opaque) -> c_int {
        // SAFETY: by the caller's word.
        if let Some(slot) = unsafe { job.mpi.status_at(status, 0) } {
            slot.write(self.status);
        }
        if self.code == SUCCESS { SUCCESS } else { self.raise(job, self.code) }
    }
}
