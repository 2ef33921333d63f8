//! What the `_enqueuev` entry points do with a stream or a graph.

mod errors;
mod graphs;
mod streams;

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use errors::{misuse, raise_deferred};
pub use graphs::{Sites, release_requests, replay};
use onstream_abi::{Comm, Request};
use onstream_engine::device::{Context, Stream};
use onstream_engine::{Caller, QueuePlace, Submission};
pub use streams::{StatusPlace, report};

use super::Job;
use super::communicator_table::{Communicator, is_known_untagged, is_tagged, with_known};
use super::export::{Opaque, Raw, array_len};
use super::forms::{Form, Task};
use super::recipe::{Hitch, retry};
use super::requests::RequestId;
use crate::cuda::{self, gates};
use crate::inside::{Inside, this_thread};
use crate::say;
use crate::state::{State, look_at_state, wait_for, with_state};

pub const QUEUE_CUDA_STREAM: c_int = 0;
pub const QUEUE_CUDA_GRAPH: c_int = 1;
pub const QUEUE_IMPLICIT: c_int = 2;

static IS_EXPECTED: AtomicBool = AtomicBool::new(false);
static ANY_IS_BOUND: AtomicBool = AtomicBool::new(false);

/// An error is the code that the call ends with, or `None` to make it as a plain call.
pub type Ending = Result<c_int, Option<c_int>>;

/// The program will enqueue. Loading the gate kernel waits for the GPU, so it is best done early.
pub fn expect() {
    IS_EXPECTED.store(true, Relaxed);
    with_state(|state| state.engine.timeline.expect_gates());
}

pub fn is_expected() -> bool {
    IS_EXPECTED.load(Relaxed)
}

/// Has a communicator's plain calls enqueued on a stream, or no longer.
pub fn bind(comm: Comm, stream: Option<usize>) {
    ANY_IS_BOUND.fetch_or(stream.is_some(), Relaxed);
    with_known(comm, |known| known.stream = stream);
}

#[inline]
pub fn any_is_bound() -> bool {
    ANY_IS_BOUND.load(Relaxed)
}

/// The queue type and the stream with which a plain call goes to `_enqueuev`, if it does. `is_ours` is
/// for a call that has no communicator.
#[inline(never)]
pub fn queue_of_plain_call(
    comm: Option<Raw>,
    is_ours: impl FnOnce(&'static Job) -> bool,
) -> Option<(c_int, Option<usize>)> {
    let (_inside, job) = (Inside::enter(), Job::active()?);
    let stream = match comm.map(|comm| job.mpi.handle(comm)) {
        Some(comm) if is_known_untagged(comm) => return None,
        Some(comm) => look_at_state(|state| {
            state.tables.communicators.get(comm).filter(|known| known.is_tagged()).map(|known| known.stream)
        })?,
        None => is_ours(job).then_some(None)?,
    };
    Some((if stream.is_some() { QUEUE_CUDA_STREAM } else { QUEUE_IMPLICIT }, stream))
}

/// Before `MPI_Finalize`: peers may be waiting for what is still enqueued.
pub fn drain(job: &Job) {
    let is_drained = |state: &mut State| {
        state.engine.progress();
        (!state.engine.timeline.is_held()).then_some(())
    };
    if crate::state::is_held() {
        wait_for(is_drained, || super::continuations::meanwhile(job));
    }
    errors::raise_deferred(job);
}

#[cold]
pub fn without_job(name: &str) -> c_int {
    say(format_args!(
        "MPIX_{name}_enqueuev needs an MPI that Onstream knows, between MPI_Init and MPI_Finalize"
    ));
    1
}

#[derive(Clone, Copy)]
enum Target {
    Stream(Caller, Stream),
    Graph(graphs::Target),
}

/// A call of an `_enqueuev` function whose queue is not the implicit one, and has not been checked.
#[derive(Clone, Copy)]
pub struct QueueCall {
    pub job: &'static Job,
    name: &'static str,
    comm: Option<Comm>,
    queue_type: c_int,
    /// Null, or as `onstream.h` says for its type.
    queue: *mut c_void,
}

/// Such a call, with a stream or a graph that can be used.
pub struct Queue {
    pub job: &'static Job,
    name: &'static str,
    /// Whose error handler hears of misuse.
    comm: Comm,
    target: Target,
}

impl QueueCall {
    /// Returns the call's code, or `None` if it is to be made as a plain call.
    ///
    /// # Safety
    /// `queue` is null, or as `onstream.h` says for its type.
    #[inline(always)]
    pub unsafe fn run(
        (name, function): (&'static str, &crate::trace::Function),
        comm: Option<Raw>,
        queue_type: c_int,
        queue: *mut c_void,
        action: impl FnOnce(&Self) -> Ending,
    ) -> Option<c_int> {
        if queue_type == QUEUE_IMPLICIT {
            return None;
        }
        let inside = Inside::enter();
        let _traced = function.enter(inside.is_nested);
        let Some(job) = Job::active() else { return Some(without_job(name)) };
        let ending =
            action(&Self { job, name, comm: comm.map(|comm| job.mpi.handle(comm)), queue_type, queue });
        ending.map_or_else(|code| code, |code| Some(errors::raise_deferred(job).unwrap_or(code)))
    }

    #[inline(always)]
    fn stream(&self) -> Option<Stream> {
        let is_given = self.queue_type == QUEUE_CUDA_STREAM && !self.queue.is_null();
        // SAFETY: by the word of the caller of `run`.
        is_given.then(|| Stream(unsafe { *self.queue.cast::<usize>() }.max(Stream::LEGACY.0)))
    }

    #[inline(always)]
    pub fn place(&self) -> Option<QueuePlace> {
        let stream = self.stream()?;
        let context = match stream {
            Stream::LEGACY | Stream::PER_THREAD => Some(Context(cuda::driver_if_loaded()?.current_context())),
            _ => None,
        };
        Some(QueuePlace { thread: this_thread(), stream, context })
    }

    #[inline(never)]
    pub fn open(&self) -> Result<Queue, Option<c_int>> {
        let Self { job, name, comm, queue_type, queue } = *self;
        let (constants, stream) = (&job.mpi.constants, self.stream());
        let handler = comm.filter(|&comm| comm != constants.comm_null).unwrap_or(constants.comm_world);
        let mut this =
            Queue { job, name, comm: handler, target: Target::Graph(graphs::Target::New(queue.cast())) };
        if let Some(target) = self.known_target() {
            return Ok(Queue { target, ..this });
        }
        let bad_argument = |cause: &dyn std::fmt::Display| this.refuse(constants.errors.arg, cause);
        let kind = match queue_type {
            QUEUE_CUDA_STREAM => "stream",
            QUEUE_CUDA_GRAPH => "graph",
            _ => {
                return Err(bad_argument(&format_args!(
                    "got queue type {queue_type}, which is no MPIX_QUEUE_ constant"
                )));
            }
        };
        if queue.is_null() {
            return Err(bad_argument(&format_args!("got a null queue, and not the address of a {kind}")));
        }
        if comm.is_some_and(|comm| !is_tagged(comm)) {
            return Err(bad_argument(
                &"needs a tagged communicator: use `onstream run`, or the info key onstream_mode",
            ));
        }
        let unusable =
            |cause| bad_argument(&format_args!("got a stream or a context that it cannot use: {cause}"));
        let context = gates::context_of(stream.unwrap_or(Stream::LEGACY)).map_err(unusable)?;
        if !with_state(|state| state.engine.open_queues(context)) {
            let cause = "cannot run its kernel in this context: it is not the first that this rank has used, or the GPU has failed";
            return Err(this.refuse(constants.errors.other, &cause));
        }
        if let Some(stream) = stream {
            let capture = gates::capture_of(stream).map_err(|status| unusable(gates::error_name(status)))?;
            this.target = capture.map_or(Target::Stream(cuda::caller(), stream), |capture| {
                Target::Graph(graphs::Target::Captured(stream, capture))
            });
        }
        Ok(this)
    }

    /// The stream of the call before, about which the driver need not be asked.
    fn known_target(&self) -> Option<Target> {
        let (stream, caller) = (self.stream()?, cuda::driver_if_loaded().map(|_| cuda::caller())?);
        let is_fit = look_at_state(|state| {
            let is_tagged = |comm| state.tables.communicators.get(comm).is_some_and(Communicator::is_tagged);
            state.engine.timeline.knows_queue(caller, stream) && self.comm.is_none_or(is_tagged)
        });
        is_fit.then_some(Target::Stream(caller, stream))
    }
}

impl Queue {
    #[cold]
    fn refuse(&self, class: c_int, cause: &dyn std::fmt::Display) -> Option<c_int> {
        Some(misuse(self.job, self.comm, class, format_args!("MPIX_{}_enqueuev {cause}", self.name)))
    }

    pub fn is_graph(&self) -> bool {
        matches!(self.target, Target::Graph(_))
    }

    /// For a call that tells the host something, as a test does.
    pub fn refuse_all(&self) -> Ending {
        Err(self.refuse(self.job.mpi.constants.errors.arg, &"takes no queue type but MPIX_QUEUE_IMPLICIT"))
    }

    /// For a reduction that only the library can make.
    pub fn make_plain(&self, form: Form) -> Ending {
        let (Form::Blocking(_), Target::Stream(_, stream)) = (form, self.target) else {
            let cause = "got an operation or a datatype that is not predefined, which only a blocking call on a stream takes";
            return Err(self.refuse(self.job.mpi.constants.errors.arg, &cause));
        };
        Err(gates::finish(stream)
            .into_result()
            .err()
            .and_then(|status| self.refuse_status("wait for its stream", status)))
    }

    fn refuse_status(&self, what: &str, status: onstream_driver::Status) -> Option<c_int> {
        self.refuse(
            self.job.mpi.constants.errors.other,
            &format_args!("cannot {what}: {}", gates::error_name(status)),
        )
    }

    /// As [`retry`]. The library names a bad argument, as it does for a plain call, and we name the call.
    #[inline(always)]
    fn retry<T>(&self, mut start: impl FnMut(&mut State) -> Result<T, Hitch>) -> Result<T, Option<c_int>> {
        let mut is_about_type = false;
        let started = retry(self.job, |state| {
            start(state).inspect_err(|hitch| is_about_type = matches!(hitch, Hitch::Layout(..)))
        });
        started.inspect_err(|_| self.name_flaw(is_about_type))
    }

    #[cold]
    fn name_flaw(&self, is_about_type: bool) {
        let flaw = if is_about_type {
            "a datatype that is null or uncommitted"
        } else {
            "an invalid rank, tag, count or buffer"
        };
        say(format_args!("MPIX_{}_enqueuev got {flaw}", self.name));
    }

    /// Enqueues the call that `check` yields.
    ///
    /// # Safety
    /// The form's pointer is as MPI calls take it, and a status stays until the stream has passed.
    pub unsafe fn start<T: Task>(
        &self,
        form: Form,
        check: impl FnMut(&mut State) -> Result<T, Hitch>,
    ) -> Ending {
        if !form.is_valid() {
            return Err(self.refuse(self.job.mpi.constants.errors.arg, &"got a null pointer for its request"));
        }
        // SAFETY: passed on from the caller.
        unsafe {
            match self.target {
                Target::Stream(caller, stream) => self.start_on(Submission::new(caller, stream), form, check),
                Target::Graph(graph) => self.start_in(graph, form, check),
            }
        }
    }

    /// Our requests, and `None` for the null ones. `flaw` says what is wrong with one, if anything.
    ///
    /// # Safety
    /// `handles` is null, or holds `count` requests.
    unsafe fn requests(
        &self,
        count: c_int,
        handles: Opaque,
        flaw: impl Fn(Option<&super::requests::Entry>) -> Option<&'static str>,
    ) -> Result<Vec<Option<RequestId>>, Option<c_int>> {
        let constants = &self.job.mpi.constants;
        let count = array_len(count, handles);
        let count = count.ok_or_else(|| {
            self.refuse(constants.errors.arg, &"got a negative count, or a null pointer for its requests")
        })?;
        let found = with_state(|state| {
            let (requests, mut found) = (&mut state.tables.requests, vec![None; count]);
            for (index, id) in found.iter_mut().enumerate() {
                // SAFETY: by the caller's word.
                let handle: Request = unsafe { self.job.mpi.read(handles, index) };
                *id = requests.find(handle);
                match id.map(|id| &*requests.entry(id)) {
                    None if handle != constants.request_null => {
                        return Err("a request of another API, or of a call that Onstream has left to MPI");
                    }
                    Some(entry) if !entry.takes_queues() => {
                        return Err("a request that only the host can start or wait for");
                    }
                    entry => flaw(entry).map_or(Ok(()), Err)?,
                }
            }
            Ok(found)
        });
        found.map_err(|flaw| self.refuse(constants.errors.request, &format_args!("got {flaw}")))
    }

    /// `MPI_Startall`.
    ///
    /// # Safety
    /// `handles` is null, or holds `count` requests.
    pub unsafe fn restart(&self, count: c_int, handles: Opaque) -> Ending {
        let flaw = |entry: Option<&super::requests::Entry>| {
            (!entry.is_some_and(|entry| entry.can_start()))
                .then_some("a request that is null, active or not persistent")
        };
        // SAFETY: passed on from the caller.
        let requests = unsafe { self.requests(count, handles, flaw) }?.into_iter().flatten();
        match self.target {
            Target::Stream(caller, stream) => self.restart_on(Submission::new(caller, stream), requests),
            Target::Graph(graph) => self.restart_in(graph, requests),
        }
    }

    /// `MPI_Waitall`.
    ///
    /// # Safety
    /// The arguments are as that takes them, and the statuses stay until the stream has passed.
    pub unsafe fn wait(&self, count: c_int, handles: Opaque, statuses: Opaque) -> Ending {
        let flaw = |entry: Option<&super::requests::Entry>| {
            let is_once = entry.is_some_and(|entry| !entry.is_persistent());
            (is_once && self.is_graph())
                .then_some("a request that was started outside a graph, and so cannot be repeated")
        };
        // SAFETY: passed on from the caller.
        unsafe {
            let requests = self.requests(count, handles, flaw)?;
            let statuses = |index| streams::StatusPlace(self.job.mpi.status_at(statuses, index));
            let awaited = requests.iter().enumerate().map(|(index, &request)| (request, statuses(index)));
            let void = |index| self.job.mpi.write(handles, index, self.job.mpi.constants.request_null);
            match self.target {
                Target::Stream(caller, stream) => {
                    self.wait_on(Submission::new(caller, stream), awaited, void)
                }
                Target::Graph(graph) => self.wait_in(graph, awaited.collect(), void),
            }
        }
    }
}
