//! One point-to-point call on a tagged communicator: checking it, starting it, and its result.

use std::ffi::c_int;

use onstream_abi::{Comm, Datatype, FlattenError, Status};
use onstream_config::Mode;
use onstream_engine::{Buffer, Delivery, Engine, Thread};
use onstream_node::host_bytes::HostBytes;
use onstream_node::matcher::Pattern;
use onstream_node::memory::Slot;
use onstream_node::record::{Label, OpId, Rank, Tag};

use super::Job;
use super::buffers::{Data, Layouts};
use super::export::{Raw, SUCCESS};
use super::tagging::{self, Members};
use crate::inside::{Inside, this_thread};
use crate::state::{State, with_state};
use crate::{node, say};

/// The arguments that describe one side of a message.
#[derive(Clone, Copy)]
pub struct Side {
    pub address: usize,
    pub count: i64,
    pub datatype: Raw,
    pub peer: c_int,
    pub tag: c_int,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SendMode {
    Standard,
    Synchronous,
    /// Copied at once, because the same call receives into the buffer.
    Copied,
    /// Copied at once, and then complete.
    Buffered,
}

#[derive(Clone, Copy)]
pub struct Arguments {
    pub comm: Raw,
    pub send: Option<(Side, SendMode)>,
    pub receive: Option<Side>,
}

/// Why a call cannot start.
pub enum Hitch {
    /// The communicator is untagged, or an argument is wrong and the library will say which.
    Library,
    /// These two take MPI calls to mend, which we cannot make under the lock.
    Layout(Datatype),
    Placeholder,
}

/// Runs `start` under the lock until nothing is lacking. `None` leaves the call to the library.
#[inline(always)]
pub fn attempt<T>(
    job: &Job,
    inside: &Inside,
    mut start: impl FnMut(&mut State) -> Result<T, Hitch>,
) -> Option<T> {
    // Callbacks from MPI hide their CUDA calls from us, as a second thread might.
    let thread = if inside.is_nested {
        Thread(0)
    } else {
        this_thread()
    };
    loop {
        let attempt = with_state(|state| {
            state.tables.requests.caller = thread;
            start(state)
        });
        match attempt {
            Ok(started) => return Some(started),
            Err(Hitch::Library) => return None,
            Err(Hitch::Placeholder) => super::requests::add_placeholder(job),
            Err(Hitch::Layout(datatype)) => match job.mpi.flatten(datatype) {
                Ok(layout) => drop(with_state(|state| {
                    state.tables.layouts.insert(datatype, layout)
                })),
                Err(FlattenError::Null | FlattenError::Mpi(_)) => return None,
                // The library would send it, but not to a receive that we have taken.
                Err(error) => node::die(&format!("cannot reroute a message: {error}")),
            },
        }
    }
}

#[derive(Clone, Copy)]
pub enum Source {
    /// `MPI_PROC_NULL`.
    Nobody,
    Pattern(Pattern),
    Claimed(OpId),
}

impl Source {
    #[inline(always)]
    pub fn new(job: &Job, members: &Members, peer: c_int, tag: c_int) -> Result<Self, Hitch> {
        let constants = &job.mpi.constants;
        let tag = (tag != constants.any_tag)
            .then(|| checked_tag(job, tag))
            .transpose()?;
        if peer == constants.proc_null {
            return Ok(Self::Nobody);
        }
        let source = (peer != constants.any_source)
            .then(|| member(members, peer).map(|_| Rank(peer)))
            .transpose()?;
        Ok(Self::Pattern(Pattern {
            channel: members.channel,
            source,
            tag,
        }))
    }
}

fn checked_tag(job: &Job, tag: c_int) -> Result<Tag, Hitch> {
    (0..=job.largest_tag)
        .contains(&tag)
        .then_some(Tag(tag))
        .ok_or(Hitch::Library)
}

fn member(members: &Members, peer: c_int) -> Result<(Slot, onstream_node::record::Channel), Hitch> {
    usize::try_from(peer)
        .ok()
        .and_then(|peer| members.ranks.get(peer))
        .copied()
        .ok_or(Hitch::Library)
}

/// A checked call, which a persistent request starts many times.
#[derive(Clone)]
pub struct Recipe {
    pub comm: Comm,
    pub skips_syncs: bool,
    pub send: Option<(Slot, Label, Data, SendMode)>,
    pub receive: Option<(Source, Data)>,
}

/// # Safety
/// As for [`Data::new`].
#[inline(always)]
pub unsafe fn data_of(job: &Job, layouts: &Layouts, side: &Side) -> Result<Data, Hitch> {
    let datatype = job.mpi.handle(side.datatype);
    let count = usize::try_from(side.count).map_err(|_| Hitch::Library)?;
    let layout = layouts.get(&datatype).ok_or(Hitch::Layout(datatype))?;
    // Programs pass any buffer, null too, along with `MPI_PROC_NULL`.
    let count = if side.peer == job.mpi.constants.proc_null {
        0
    } else {
        count
    };
    // SAFETY: passed on from the caller.
    unsafe { Data::new(side.address, count, layout) }.ok_or(Hitch::Library)
}

impl Arguments {
    #[inline]
    pub fn may_be_ours(&self, job: &Job) -> bool {
        !tagging::is_known_untagged(job.mpi.handle(self.comm))
    }

    /// # Safety
    /// As for [`Data::new`].
    #[inline(always)]
    pub unsafe fn check(&self, job: &Job, state: &mut State) -> Result<Recipe, Hitch> {
        let comm = job.mpi.handle(self.comm);
        let (members, mode) = state
            .tables
            .communicators
            .route(comm)
            .ok_or(Hitch::Library)?;
        let mut recipe = Recipe {
            comm,
            skips_syncs: mode == Mode::Auto,
            send: None,
            receive: None,
        };
        let layouts = &state.tables.layouts;
        if let Some(side) = &self.receive {
            // SAFETY: passed on from the caller.
            let data = unsafe { data_of(job, layouts, side) }?;
            recipe.receive = Some((Source::new(job, members, side.peer, side.tag)?, data));
        }
        if let Some((side, mode)) = &self.send {
            // SAFETY: passed on from the caller.
            let (data, tag) = (
                unsafe { data_of(job, layouts, side) }?,
                checked_tag(job, side.tag)?,
            );
            if side.peer != job.mpi.constants.proc_null {
                let (slot, channel) = member(members, side.peer)?;
                recipe.send = Some((
                    slot,
                    Label {
                        channel,
                        source: members.rank,
                        tag,
                    },
                    data,
                    *mode,
                ));
            }
        }
        Ok(recipe)
    }
}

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
            let bytes = &mut staging
                .as_mut()
                .expect("a part has a buffer or staging")
                .bytes;
            // SAFETY: the part owns the bytes, and neither moves nor reads them until the operation is over.
            Buffer::Host(unsafe { HostBytes::new(bytes.as_mut_ptr() as usize, bytes.len()) })
        });
        Self {
            operation: start(buffer),
            staging,
        }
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
        state
            .engine
            .timeline
            .see_thread(state.tables.requests.caller);
        let is_from_nobody = matches!(self.receive, Some((Source::Nobody, _)));
        let mut transfer = Transfer {
            comm: self.comm,
            send: None,
            receive: None,
            is_from_nobody,
            has_failed: false,
        };
        if let Some((slot, label, data, mode)) = &self.send {
            let buffer = matches!(mode, SendMode::Standard | SendMode::Synchronous)
                .then(|| self.buffer(state, data))
                .flatten();
            let packed = buffer.is_none().then(|| data.pack(state, self.skips_syncs));
            transfer.has_failed = matches!(packed, Some(None));
            if !transfer.has_failed {
                let staging = packed.flatten().map(|bytes| {
                    Box::new(Staging {
                        bytes,
                        target: None,
                    })
                });
                let part = Part::start(staging, buffer, |buffer| {
                    state
                        .engine
                        .send(*slot, *label, buffer, *mode == SendMode::Synchronous)
                });
                match mode {
                    SendMode::Buffered => super::requests::abandon(state, part),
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
            state
                .engine
                .before_device_message(memory.context, self.skips_syncs);
        }
        Some(buffer)
    }
}

impl Transfer {
    #[inline]
    pub fn operations(&self) -> impl Iterator<Item = OpId> {
        self.send
            .iter()
            .chain(&self.receive)
            .map(|part| part.operation)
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
        let source = if self.is_from_nobody {
            constants.proc_null
        } else {
            constants.any_source
        };
        let mut status = Status {
            source,
            tag: constants.any_tag,
            bytes: 0,
            cancelled: false,
        };
        let mut code = SUCCESS;
        self.has_failed |= self
            .send
            .as_mut()
            .is_some_and(|send| send.conclude(state).delivery == Delivery::Failed);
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
        Completion {
            comm: self.comm,
            status,
            code,
        }
    }

    #[inline(always)]
    pub fn finish(mut self, job: &Job, state: &mut State) -> Completion {
        let completion = self.conclude(job, state);
        self.into_parts()
            .for_each(|part| part.release(&mut state.engine));
        completion
    }
}

impl Completion {
    /// Runs the error handler if there is an error, and returns `code`. Not under the lock.
    pub fn raise(&self, job: &Job, code: c_int) -> c_int {
        if code == SUCCESS {
            return code;
        }
        let is_alive =
            with_state(|state| state.tables.communicators.serial_of(self.comm).is_some());
        job.mpi.call_errhandler(
            if is_alive {
                self.comm
            } else {
                job.mpi.constants.comm_world
            },
            code,
        )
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
