//! Sends and receives, in every mode and form.

use std::ffi::c_int;

use onstream_engine::{SendMode, Tasks, Thread};

use super::export::{Call, Opaque, Raw, SUCCESS};
use super::forms::{Form, NO_STATUS, Task};
use super::queues::{Ending, QueueCall};
use super::recipe::{Arguments, Hitch, Recipe, Side, caller_thread};
use super::requests::Persistent;
use super::transfer::Transfer;
use super::{Job, abandoned, buffers};
use crate::report::{Cause, tally};
use crate::state::{State, with_state};

impl Task for Recipe {
    #[inline(never)]
    fn start_once(mut self, state: &mut State) -> Transfer {
        self.start(state, true)
    }

    fn persist(self, _: &mut State) -> Box<dyn Persistent> {
        Box::new(self)
    }
}

impl Persistent for Recipe {
    fn start_again(&mut self, state: &mut State) -> Transfer {
        self.start(state, false)
    }

    fn hold(&mut self, state: &mut State, tasks: &mut Tasks) -> Transfer {
        self.enqueue(state, tasks)
    }

    fn locate_again(&mut self, state: &mut State) {
        let sent = self.send.iter_mut().map(|(_, _, buffer, _)| buffer);
        for buffer in sent.chain(self.receive.iter_mut().map(|(_, buffer)| buffer)) {
            buffers::locate_again(&mut state.locations, buffer);
        }
    }
}

/// # Safety
/// As for [`Form::run`].
pub unsafe fn reroute(
    job: &Job,
    thread: Thread,
    form: Form,
    mut check: impl FnMut(&mut State) -> Result<Recipe, Hitch>,
) -> Ending {
    // SAFETY: passed on from the caller.
    unsafe { form.run(job, |state| check(state).inspect(|_| state.engine.timeline.see_thread(thread))) }
}

/// # Safety
/// The arguments are the program's.
#[inline(always)]
unsafe fn transfer(call: &Call<impl Fn() -> c_int>, form: Form, arguments: Arguments) -> c_int {
    if !arguments.may_be_ours(call.job) {
        tally::leave_to_mpi(call.inside, Cause::Untagged);
        return call.pass();
    }
    let (job, thread) = (call.job, caller_thread(call.inside));
    // SAFETY: passed on from the caller.
    let rerouted = unsafe {
        form.try_start(
            job,
            #[inline(always)]
            |state| {
                let mut recipe = arguments.check_usual(job, state).ok_or(Unusual)?;
                state.engine.timeline.see_thread(thread);
                Ok(recipe.start(state, false))
            },
        )
        .or_else(|Unusual| transfer_any((job, thread, form, arguments)))
    };
    call.end(rerouted.inspect_err(|_| tally::leave_to_mpi(call.inside, Cause::Untagged)))
}

/// The call must go the long way, which finds out why.
struct Unusual;

impl From<Hitch> for Unusual {
    fn from(_: Hitch) -> Self {
        Self
    }
}

/// The tuple is a copy that only this way pays for, which lets the short way keep its fields in registers.
///
/// # Safety
/// The arguments are the program's.
#[inline(never)]
unsafe fn transfer_any((job, thread, form, arguments): (&Job, Thread, Form, Arguments)) -> Ending {
    // SAFETY: passed on from the caller.
    unsafe { reroute(job, thread, form, |state| arguments.check(job, state)) }
}

/// Most calls follow one that has run ahead of the same stream, and need neither checks of it nor tasks.
///
/// # Safety
/// The arguments are the program's.
#[inline(always)]
unsafe fn enqueue(call: &QueueCall, form: Form, arguments: Arguments) -> Ending {
    // SAFETY: passed on from the caller.
    unsafe {
        if let Form::Immediate(request) = form
            && form.is_valid()
            && let Some(place) = call.place()
            && let Some(handle) = with_state(
                #[inline(always)]
                |state| {
                    state.tables.requests.need_spare().ok()?;
                    let recipe = arguments.check_usual(call.job, state)?;
                    if !recipe.stay_ahead(&mut state.engine, place) {
                        return None;
                    }
                    let handle = state.tables.requests.open(recipe.run_ahead(&mut state.engine));
                    abandoned::sweep(state);
                    Some(handle)
                },
            )
        {
            call.job.mpi.write(request, 0, handle);
            return Ok(SUCCESS);
        }
        enqueue_any((*call, form, arguments))
    }
}

/// # Safety
/// The arguments are the program's.
#[inline(never)]
unsafe fn enqueue_any((call, form, arguments): (QueueCall, Form, Arguments)) -> Ending {
    // SAFETY: passed on from the caller.
    unsafe { call.open()?.start(form, |state| arguments.check(call.job, state)) }
}

#[inline]
pub fn side(address: usize, count: impl Into<i64>, datatype: Raw, peer: c_int, tag: c_int) -> Side {
    Side { address, count: count.into(), datatype, peer, tag }
}

macro_rules! export_transfer {
    ($name:ident $parameters:tt blocking $comm:ident, $form:expr, $arguments:expr) => {
        export_transfer! { $name $parameters on $comm, $form, $arguments }
        deferred! {
            $name $parameters on $comm,
            |definition| definition.keep($form, |state| $arguments.check(definition.api.job, state))
        }
    };
    ($name:ident $parameters:tt on $comm:ident, $form:expr, $arguments:expr) => {
        export! {
            @enqueued $name $parameters Some($comm), |_job| true, |call| enqueue(call, $form, $arguments),
            |call| transfer(&call, $form, $arguments)
        }
    };
    ($name:ident $parameters:tt, $form:expr, $arguments:expr) => {
        export! { $name $parameters |call| transfer(&call, $form, $arguments) }
    };
}

#[inline(always)]
fn one_way(comm: Raw, side: Side, mode: Option<SendMode>) -> Arguments {
    Arguments { comm, send: mode.map(|mode| (side, mode)), receive: mode.is_none().then_some(side) }
}

/// Each of these macros takes a name and the type of its counts. With `on`, it has `_enqueuev` forms,
/// and with `blocking` a `_def` form too.
macro_rules! send_or_receive {
    ($name:ident $count:ty $(, $on:ident)?: $mode:expr, ($($result:ident)?) $form:expr) => {
        export_transfer! {
            $name(buffer: usize, count: $count, datatype: Raw, peer: c_int, tag: c_int, comm: Raw $(, $result: Opaque)?)
            $($on comm)?, $form, one_way(comm, side(buffer, count, datatype, peer, tag), $mode)
        }
    };
}

macro_rules! forms {
    ($mode:expr, $blocking:ident $blocking_c:ident ($($status:ident)?) $ending:expr, $immediate:ident $immediate_c:ident, $persistent:ident $persistent_c:ident) => {
        send_or_receive!($blocking c_int, blocking: $mode, ($($status)?) $ending);
        send_or_receive!($blocking_c i64, blocking: $mode, ($($status)?) $ending);
        send_or_receive!($immediate c_int, on: $mode, (request) Form::Immediate(request));
        send_or_receive!($immediate_c i64, on: $mode, (request) Form::Immediate(request));
        send_or_receive!($persistent c_int: $mode, (request) Form::Persistent(request));
        send_or_receive!($persistent_c i64: $mode, (request) Form::Persistent(request));
    };
}

forms!(Some(SendMode::Standard), Send Send_c () NO_STATUS, Isend Isend_c, Send_init Send_init_c);
forms!(Some(SendMode::Standard), Rsend Rsend_c () NO_STATUS, Irsend Irsend_c, Rsend_init Rsend_init_c);
forms!(Some(SendMode::Synchronous), Ssend Ssend_c () NO_STATUS, Issend Issend_c, Ssend_init Ssend_init_c);
forms!(Some(SendMode::Buffered), Bsend Bsend_c () NO_STATUS, Ibsend Ibsend_c, Bsend_init Bsend_init_c);
forms!(None, Recv Recv_c (status) Form::Blocking(status), Irecv Irecv_c, Recv_init Recv_init_c);

macro_rules! send_and_receive {
    ($name:ident $count:ty, $on:ident: $form:path) => {
        export_transfer! {
            $name(
                send_buffer: usize, send_count: $count, send_type: Raw, target: c_int, send_tag: c_int,
                buffer: usize, count: $count, datatype: Raw, source: c_int, tag: c_int, comm: Raw, result: Opaque
            ) $on comm, $form(result), Arguments {
                comm,
                send: Some((side(send_buffer, send_count, send_type, target, send_tag), SendMode::Standard)),
                receive: Some(side(buffer, count, datatype, source, tag)),
            }
        }
    };
}

send_and_receive!(Sendrecv c_int, blocking: Form::Blocking);
send_and_receive!(Sendrecv_c i64, blocking: Form::Blocking);
send_and_receive!(Isendrecv c_int, on: Form::Immediate);
send_and_receive!(Isendrecv_c i64, on: Form::Immediate);

macro_rules! replacing {
    ($name:ident $count:ty, $on:ident: $form:path) => {
        export_transfer! {
            $name(
                buffer: usize, count: $count, datatype: Raw, target: c_int, send_tag: c_int, source: c_int, tag: c_int,
                comm: Raw, result: Opaque
            ) $on comm, $form(result), Arguments {
                comm,
                send: Some((side(buffer, count, datatype, target, send_tag), SendMode::Copied)),
                receive: Some(side(buffer, count, datatype, source, tag)),
            }
        }
    };
}

replacing!(Sendrecv_replace c_int, blocking: Form::Blocking);
replacing!(Sendrecv_replace_c i64, blocking: Form::Blocking);
replacing!(Isendrecv_replace c_int, on: Form::Immediate);
replacing!(Isendrecv_replace_c i64, on: Form::Immediate);
