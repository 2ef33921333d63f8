//! A rerouted point-to-point call, from its start to its status.

use std::ffi::c_int;

use onstream_abi::{Comm, Status};
use onstream_engine::{Buffer, Delivery, Engine};
use onstream_node::host_bytes::HostBytes;
use onstream_node::record::{Label, OpId};

use super::Job;
use super::buffers::Data;
use super::export::SUCCESS;
use super::recipe::{Recipe, SendMode, Source};
use crate::say;
use crate::state::{State, with_state};

/// One operation of the engine.
pub struct Part {
    pub operation: OpId,
    staging: Option<Box<Staging>>,
}

/// Packed bytes that the engine uses in place of the program's buffer.
struct Staging {
    bytes: Vec<u8>,
    /// Where a receive has yet to unpack them, and whether its communicator skips syncs.
    target: Option<(Data, bool)>,
}

impl Part {
    #[inline(always)]
    fn start(
        mut staging: Option<Box<Staging>>,
        buffer: Option<Buffer>,
        start: impl FnOnce(Buffer) -> OpId,
    ) -> Self {
        let buffer = buffer.unwrap_or_else(|| {
            let bytes = &mut staging.as_mut().expect("a part has a buffer or staging").bytes;
            // SAFETY: the part owns the bytes, and neither moves nor reads them until the operation is over.
            Buffer::Host(unsafe { HostBytes::new(bytes.as_mut_ptr() as usize, bytes.len()) })
        });
        Self { operation: start(buffer), staging }
    }

    /// For an operation that is over. Returns how it went.
    #[inline(always)]
    pub fn conclude(&mut self, state: &mut State) -> onstream_engine::Outcome {
        let mut outcome = state.engine.outcome(self.operation);
        if let Some(staging) = &mut self.staging
            && let Some((data, skips_syncs)) = staging.target.take()
            && !data.unpack(state, &staging.bytes[..outcome.envelope.bytes], skips_syncs)
        {
            outcome.delivery = Delivery::Failed;
        }
        outcome
    }

    #[inline(always)]
    pub fn release(self, engine: &mut Engine) {
        engine.finish(self.operation);
    }
}

/// A call that has started.
pub struct Transfer {
    comm: Comm,
    send: Option<Part>,
    receive: Option<Part>,
    /// The status's source if there is no message.
    is_from_nobody: bool,
    has_failed: bool,
}

#[derive(Clone, Copy)]
pub struct Completion {
    pub comm: Comm,
    pub status: Status,
    pub code: c_int,
}

impl Recipe {
    #[inline(always)]
    pub fn start(&self, state: &mut State) -> Transfer {
        let is_from_nobody = matches!(self.receive, Some((Source::Nobody, _)));
        let mut transfer =
            Transfer { comm: self.comm, send: None, receive: None, is_from_nobody, has_failed: false };
        if let Some((slot, label, data, mode)) = &self.send {
            let buffer = matches!(mode, SendMode::Standard | SendMode::Synchronous)
                .then(|| self.buffer(state, data))
                .flatten();
            let packed = buffer.is_none().then(|| data.pack(state, self.skips_syncs));
            transfer.has_failed = matches!(packed, Some(None));
            if !transfer.has_failed {
                let staging = packed.flatten().map(|bytes| Box::new(Staging { bytes, target: None }));
                let part = Part::start(staging, buffer, |buffer| {
                    state.engine.send(*slot, *label, buffer, *mode == SendMode::Synchronous)
                });
                match mode {
                    SendMode::Buffered => super::abandoned::add(state, part),
                    _ => transfer.send = Some(part),
                }
            }
        }
        if let Some((source, data)) = self.receive.as_ref().filter(|_| !is_from_nobody) {
            let buffer = self.buffer(state, data);
            let staging = buffer.is_none().then(|| {
                Box::new(Staging {
                    bytes: vec![0; data.size],
                    target: Some((data.clone(), self.skips_syncs)),
                })
            });
            transfer.receive = Some(Part::start(staging, buffer, |buffer| match *source {
                Source::Pattern(pattern) => state.engine.receive(pattern, buffer),
                Source::Claimed(operation) => state.engine.receive_claimed(operation, buffer),
                Source::Nobody => unreachable!("filtered out above"),
            }));
        }
        transfer
    }

    #[inline(always)]
    fn buffer(&self, state: &mut State, data: &Data) -> Option<Buffer> {
        let buffer = data.as_buffer(state)?;
        if let Buffer::Device { memory, .. } = &buffer {
            state.engine.before_device_message(memory.context, self.skips_syncs);
        }
        Some(buffer)
    }
}

impl Transfer {
    #[inline]
    pub fn operations(&self) -> impl Iterator<Item = OpId> {
        self.send.iter().chain(&self.receive).map(|part| part.operation)
    }

    pub fn is_complete(&self, engine: &Engine) -> bool {
        self.operations().all(|operation| engine.is_complete(operation))
    }

    pub fn into_parts(self) -> impl Iterator<Item = Part> {
        self.send.into_iter().chain(self.receive)
    }

    /// A call that also sends cannot be taken back.
    pub fn cancel(&self, engine: &mut Engine) {
        if let (None, Some(receive)) = (&self.send, &self.receive) {
            engine.cancel(receive.operation);
        }
    }

    /// For a transfer whose operations are over.
    #[inline(always)]
    pub fn conclude(&mut self, job: &Job, state: &mut State) -> Completion {
        let constants = &job.mpi.constants;
        let source = if self.is_from_nobody { constants.proc_null } else { constants.any_source };
        let mut status = Status { source, tag: constants.any_tag, bytes: 0, cancelled: false };
        let mut code = SUCCESS;
        self.has_failed |=
            self.send.as_mut().is_some_and(|send| send.conclude(state).delivery == Delivery::Failed);
        if let Some(receive) = &mut self.receive {
            let outcome = receive.conclude(state);
            let Label { source, tag, .. } = outcome.envelope.label;
            match outcome.delivery {
                Delivery::Cancelled => status.cancelled = true,
                _ => {
                    status = Status {
                        source: source.0,
                        tag: tag.0,
                        bytes: outcome.envelope.bytes,
                        cancelled: false,
                    }
                }
            }
            if outcome.delivery == Delivery::Truncated {
                code = constants.errors.truncate;
            }
            self.has_failed |= outcome.delivery == Delivery::Failed;
        }
        if self.has_failed {
            say("a message could not be copied, because the GPU has had a fault");
            code = constants.errors.other;
        }
        Completion { comm: self.comm, status, code }
    }

    #[inline(always)]
    pub fn finish(mut self, job: &Job, state: &mut State) -> Completion {
        let completion = self.conclude(job, state);
        self.into_parts().for_each(|part| part.release(&mut state.engine));
        completion
    }
}

impl Completion {
    /// Runs the error handler if there is an error, and returns `code`. Not under the lock.
    pub fn raise(&self, job: &Job, code: c_int) -> c_int {
        if code == SUCCESS {
            return code;
        }
        let is_alive = with_state(|state| state.tables.communicators.serial_of(self.comm).is_some());
        job.mpi.call_errhandler(if is_alive { self.comm } else { job.mpi.constants.comm_world }, code)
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
        self.raise(job, self.code)
    }
}
