//! Probes, and receives of the messages that they match.

use std::ffi::c_int;
use std::sync::{Mutex, PoisonError};

use onstream_abi::{Comm, Message, MessageSource, Status};
use onstream_config::Mode;
use onstream_node::record::OpId;
use rustc_hash::FxHashMap;

use super::export::{Call, Opaque, Raw, SUCCESS, put};
use super::forms::Form;
use super::point_to_point::{reroute, side};
use super::recipe::{Hitch, Recipe, Source, attempt, buffer_of, caller_thread};
use super::transfer::Completion;
use super::{Job, abandoned, communicator_table};
use crate::node;
use crate::state::{Spins, State, with_state};

#[derive(Clone, Copy)]
pub struct Claim {
    operation: OpId,
    comm: Comm,
    skips_syncs: bool,
}

/// Matched messages, each under a real message of the library as its handle.
pub type Claims = FxHashMap<Message, Claim>;

/// Apart from the state's lock, because it calls MPI.
static PLACEHOLDERS: Mutex<MessageSource> = Mutex::new(MessageSource::new());

fn placeholders() -> std::sync::MutexGuard<'static, MessageSource> {
    PLACEHOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn free_placeholders(job: &Job) {
    // The job is ending, so a failure here loses nothing.
    let _ = placeholders().close(&job.mpi);
}

#[derive(Clone, Copy)]
struct Probe {
    source: c_int,
    tag: c_int,
    comm: Raw,
    /// Null for a probe that blocks.
    flag: *mut c_int,
    /// Null for a probe that leaves the message where it is.
    message: Opaque,
    status: Opaque,
}

impl Probe {
    fn look(&self, job: &Job, state: &mut State) -> Result<Option<(Status, Option<Claim>)>, Hitch> {
        let comm = job.mpi.handle(self.comm);
        let (members, mode) = state.tables.communicators.route(comm).ok_or(Hitch::Library)?;
        // The library knows what to say of `MPI_PROC_NULL`.
        let Source::Pattern(pattern) = Source::new(job, members, self.source, self.tag)? else {
            return Err(Hitch::Library);
        };
        state.engine.progress();
        state.engine.flush();
        let found = if self.message.is_null() {
            state.engine.probe(pattern).map(|envelope| (envelope, None))
        } else {
            state.engine.claim(pattern).map(|(operation, envelope)| {
                (envelope, Some(Claim { operation, comm, skips_syncs: mode == Mode::Auto }))
            })
        };
        state.engine.note_probe(pattern, found.is_none() && self.flag.is_null());
        Ok(found.map(|(envelope, claim)| {
            abandoned::sweep(state);
            (
                Status {
                    source: envelope.label.source.0,
                    tag: envelope.label.tag.0,
                    bytes: envelope.bytes,
                    cancelled: false,
                },
                claim,
            )
        }))
    }

    /// # Safety
    /// The pointers are the program's.
    unsafe fn run(self, call: &Call<impl Fn() -> c_int>) -> c_int {
        let job = call.job;
        let comm = job.mpi.handle(self.comm);
        let mut spins = Spins::default();
        super::continuations::run_due(job);
        let found = loop {
            let look = || attempt(job, call.inside, |state| self.look(job, state)).ok();
            match (!communicator_table::is_known_untagged(comm)).then(look).flatten() {
                None => return call.pass(),
                Some(None) if self.flag.is_null() => spins.pause(|| super::continuations::meanwhile(job)),
                Some(found) => break found,
            }
        };
        // SAFETY: by the caller's word.
        unsafe {
            put(self.flag, found.is_some().into());
            let Some((status, claim)) = found else {
                super::completion::after_fruitless_test(job);
                return SUCCESS;
            };
            if let Some(claim) = claim {
                let handle = placeholders()
                    .take(&job.mpi)
                    .unwrap_or_else(|error| node::die(&format!("cannot make a message: {error}")));
                with_state(|state| state.tables.claims.insert(handle, claim));
                job.mpi.write(self.message, 0, handle);
            }
            Completion { comm, status, code: SUCCESS }.report(job, self.status)
        }
    }
}

const NULL: Opaque = std::ptr::null_mut();

export! { Probe(source: c_int, tag: c_int, comm: Raw, status: Opaque) |call| {
    Probe { source, tag, comm, flag: NULL.cast(), message: NULL, status }.run(&call)
}}

export! { Iprobe(source: c_int, tag: c_int, comm: Raw, flag: *mut c_int, status: Opaque) |call| {
    if flag.is_null() { call.pass() } else { Probe { source, tag, comm, flag, message: NULL, status }.run(&call) }
}}

export! { Mprobe(source: c_int, tag: c_int, comm: Raw, message: Opaque, status: Opaque) |call| {
    if message.is_null() { call.pass() } else { Probe { source, tag, comm, flag: NULL.cast(), message, status }.run(&call) }
}}

export! { Improbe(source: c_int, tag: c_int, comm: Raw, flag: *mut c_int, message: Opaque, status: Opaque) |call| {
    if flag.is_null() || message.is_null() { call.pass() } else { Probe { source, tag, comm, flag, message, status }.run(&call) }
}}

/// # Safety
/// The arguments are the program's.
unsafe fn receive_claimed(
    call: &Call<impl Fn() -> c_int>,
    buffer: usize,
    count: i64,
    datatype: Raw,
    message: Opaque,
    form: Form,
) -> c_int {
    let job = call.job;
    // SAFETY: by the caller's word.
    unsafe {
        let handle: Option<Message> = (!message.is_null()).then(|| job.mpi.read(message, 0));
        let Some((handle, claim)) =
            handle.and_then(|handle| with_state(|state| state.tables.claims.remove_entry(&handle)))
        else {
            return call.pass();
        };
        let check = |state: &mut State| {
            let side = side(buffer, count, datatype, 0, 0);
            let data = buffer_of(job, &state.tables.layouts, &mut state.locations, claim.comm, &side)?;
            Ok(Recipe {
                comm: claim.comm,
                skips_syncs: claim.skips_syncs,
                send: None,
                receive: Some((Source::Claimed(claim.operation), data)),
            })
        };
        let code = match reroute(job, caller_thread(call.inside), form, check) {
            Ok(code) => code,
            Err(code) => {
                // The library must not receive the placeholder.
                with_state(|state| state.tables.claims.insert(handle, claim));
                return code
                    .unwrap_or_else(|| job.mpi.call_errhandler(claim.comm, job.mpi.constants.errors.arg));
            }
        };
        placeholders().give_back(handle);
        job.mpi.write(message, 0, job.mpi.constants.message_null);
        code
    }
}

macro_rules! matched_receive {
    ($($name:ident $count:ty: $form:path;)*) => {$(
        export! {
            $name(buffer: usize, count: $count, datatype: Raw, message: Opaque, result: Opaque)
            |call| receive_claimed(&call, buffer, count.into(), datatype, message, $form(result))
        }
    )*};
}

matched_receive! {
    Mrecv c_int: Form::Blocking;
    Mrecv_c i64: Form::Blocking;
    Imrecv c_int: Form::Immediate;
    Imrecv_c i64: Form::Immediate;
}
