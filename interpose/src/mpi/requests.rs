//! Our requests. Each has a real, inactive request of the library as its handle.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use onstream_abi::Request;
use onstream_engine::Tasks;

use super::export::{Call, Opaque, SUCCESS};
use super::forms::Task;
use super::handle_map::HandleMap;
use super::recipe::{Hitch, attempt, caller_thread, retry};
use super::transfer::Transfer;
use super::{Job, abandoned, continuations};
use crate::cuda::Epoch;
use crate::node;
use crate::state::{State, with_state};

/// False if no request can be ours.
pub static ANY_MADE: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The [`Entry::stream`] of the requests that this thread makes.
    pub static STREAM: Cell<Option<usize>> = const { Cell::new(None) };
}

/// An index into [`Requests`].
#[derive(Clone, Copy)]
pub struct RequestId(usize);

/// A call that has been resolved once, to be started many times.
pub trait Persistent: Any + Send {
    fn can_start(&self) -> bool {
        true
    }
    fn start_again(&mut self, state: &mut State) -> Transfer;
    /// Makes the call so that it is matched now, and begun by one of `tasks`.
    fn hold(&mut self, state: &mut State, tasks: &mut Tasks) -> Transfer;
    /// Memory has been allocated or freed since its buffers were looked up.
    fn locate_again(&mut self, state: &mut State);
    fn release(&mut self, _: &mut State) {}
    /// Whether it can be started and waited for on a stream or in a graph.
    fn takes_queues(&self) -> bool {
        true
    }
}

pub struct Entry {
    pub handle: Request,
    /// With the epoch of the locations that it has.
    persistent: Option<(Box<dyn Persistent>, Option<Epoch>)>,
    pub active: Option<Transfer>,
    /// A graph starts it, so it is persistent until a graph waits for it.
    pub is_recorded: bool,
    /// How many nodes of graphs keep it, beside the program or in its place.
    pub other_owners: usize,
    /// Where MPICH's API has enqueued it, since that API's waits name no stream.
    pub stream: Option<usize>,
}

impl Entry {
    pub fn is_persistent(&self) -> bool {
        self.persistent.is_some()
    }

    pub fn takes_queues(&self) -> bool {
        self.persistent.as_ref().is_none_or(|(task, _)| task.takes_queues())
    }

    pub fn can_start(&self) -> bool {
        self.persistent.as_ref().is_some_and(|(task, _)| task.can_start()) && self.active.is_none()
    }

    pub fn persistent_as<T: Persistent>(&mut self) -> Option<&mut T> {
        self.persistent.as_mut().and_then(|(task, _)| (&mut **task as &mut dyn Any).downcast_mut())
    }
}

#[derive(Default)]
pub struct Requests {
    entries: Vec<Entry>,
    ids: HandleMap<Request, RequestId>,
    spare: Vec<RequestId>,
}

impl Requests {
    #[inline(always)]
    pub fn find(&self, handle: Request) -> Option<RequestId> {
        self.ids.get(handle).copied()
    }

    #[inline(always)]
    pub fn entry(&mut self, id: RequestId) -> &mut Entry {
        &mut self.entries[id.0]
    }

    #[inline(always)]
    pub fn need_spare(&self) -> Result<(), Hitch> {
        if self.spare.is_empty() { Err(Hitch::Placeholder) } else { Ok(()) }
    }

    /// After [`Self::need_spare`].
    #[inline(always)]
    fn take_spare(&mut self) -> (RequestId, &mut Entry) {
        let id = self.spare.pop().expect("the call has made sure of one");
        let entry = self.entry(id);
        entry.stream = STREAM.get();
        (id, entry)
    }

    /// After [`Self::need_spare`]: a request for a call that has started.
    #[inline(always)]
    pub fn open(&mut self, transfer: Transfer) -> Request {
        let (_, entry) = self.take_spare();
        entry.active = Some(transfer);
        entry.handle
    }
}

/// A request with nothing in it, for a call that `check` has passed.
#[inline(always)]
pub fn take_spare<T>(
    state: &mut State,
    check: impl FnOnce(&mut State) -> Result<T, Hitch>,
) -> Result<(RequestId, T), Hitch> {
    state.tables.requests.need_spare()?;
    let task = check(state)?;
    Ok((state.tables.requests.take_spare().0, task))
}

/// A request that `fill` gives its content.
pub fn make(job: &Job, fill: impl FnOnce(&mut State, RequestId)) -> Request {
    let (id, ()) =
        retry(job, |state| take_spare(state, |_| Ok(()))).expect("it has no arguments to be wrong");
    with_state(|state| {
        fill(state, id);
        state.tables.requests.entry(id).handle
    })
}

pub fn make_persistent(state: &mut State, id: RequestId, task: Box<dyn Persistent>) {
    state.tables.requests.entry(id).persistent = Some((task, state.locations.epoch()));
}

/// Gives a checked call a persistent request.
pub fn open_persistent<T: Task>(
    state: &mut State,
    check: impl FnOnce(&mut State) -> Result<T, Hitch>,
) -> Result<Request, Hitch> {
    let (id, task) = take_spare(state, check)?;
    let task = task.persist(state);
    make_persistent(state, id, task);
    Ok(state.tables.requests.entry(id).handle)
}

/// Takes a request's transfer, if it is active. Also returns whether its handle is now void.
#[inline(always)]
pub fn take_active(state: &mut State, id: RequestId) -> (Option<Transfer>, bool) {
    let Requests { entries, spare, .. } = &mut state.tables.requests;
    let entry = &mut entries[id.0];
    let is_void = entry.active.is_some() && entry.persistent.is_none();
    if is_void {
        spare.push(id);
    }
    (entry.active.take(), is_void)
}

/// Looks up buffers again if they may have changed since the epoch `located`. Returns the new one.
#[inline]
pub fn locate(state: &mut State, task: &mut dyn Persistent, located: Option<Epoch>) -> Option<Epoch> {
    let epoch = state.locations.epoch();
    if epoch.is_none() || epoch != located {
        task.locate_again(state);
    }
    epoch
}

/// Starts a persistent request, in the way that `start` has.
#[inline(always)]
pub fn restart(
    state: &mut State,
    id: RequestId,
    start: impl FnOnce(&mut dyn Persistent, &mut State) -> Transfer,
) {
    // A graph may start it again although nobody has waited.
    abandon(state, id);
    let (mut task, located) = state.tables.requests.entry(id).persistent.take().expect("it is persistent");
    let epoch = locate(state, &mut *task, located);
    let transfer = start(&mut *task, state);
    let entry = state.tables.requests.entry(id);
    (entry.active, entry.persistent) = (Some(transfer), Some((task, epoch)));
}

#[inline]
fn abandon(state: &mut State, id: RequestId) {
    if let Some(transfer) = state.tables.requests.entry(id).active.take() {
        transfer.operations().for_each(|operation| abandoned::add(state, operation));
    }
}

/// The program, or a node of a graph, has no more use for the request.
pub fn disown(state: &mut State, id: RequestId) {
    let entry = state.tables.requests.entry(id);
    if let Some(others) = entry.other_owners.checked_sub(1) {
        entry.other_owners = others;
        return;
    }
    entry.is_recorded = false;
    let handle = entry.handle;
    if continuations::adopt(state, handle) {
        return;
    }
    let entry = state.tables.requests.entry(id);
    entry.persistent.take().into_iter().for_each(|(mut task, _)| task.release(state));
    abandon(state, id);
    state.tables.requests.spare.push(id);
}

pub fn add_placeholder(job: &Job) {
    let handle = job
        .mpi
        .placeholder_request()
        .unwrap_or_else(|error| node::die(&format!("cannot make a request: {error}")));
    ANY_MADE.store(true, Relaxed);
    with_state(|state| {
        let requests = &mut state.tables.requests;
        let id = RequestId(requests.entries.len());
        requests.entries.push(Entry {
            handle,
            persistent: None,
            active: None,
            is_recorded: false,
            other_owners: 0,
            stream: None,
        });
        requests.ids.insert(handle, id);
        requests.spare.push(id);
    });
}

pub fn free_placeholders(job: &Job) {
    let handles: Vec<_> = with_state(|state| {
        let Requests { entries, ids, spare, .. } = &mut state.tables.requests;
        spare.drain(..).map(|id| entries[id.0].handle).inspect(|&handle| ids.remove(handle)).collect()
    });
    // The job is ending, so a failure here loses nothing.
    handles.into_iter().for_each(|handle| _ = job.mpi.request_free(handle));
}

/// Runs `action` if `handle` points to one of our requests.
///
/// # Safety
/// `handle` is null, or holds a request.
unsafe fn if_ours<F>(
    call: &Call<F>,
    handle: Opaque,
    action: impl Fn(&mut State, RequestId),
) -> Option<c_int> {
    // SAFETY: by the caller's word.
    let handle =
        (ANY_MADE.load(Relaxed) && !handle.is_null()).then(|| unsafe { call.job.mpi.read(handle, 0) })?;
    attempt(call.job, call.inside, |state| {
        state.tables.requests.find(handle).map(|id| action(state, id)).ok_or(Hitch::Library)
    })
    .map(|()| SUCCESS)
    .ok()
}

/// Starts requests in order, until one fails. `theirs` starts the library's at an index.
///
/// # Safety
/// `handles` holds `count` requests.
unsafe fn start_all<F>(
    call: &Call<F>,
    count: usize,
    handles: Opaque,
    theirs: impl Fn(usize) -> c_int,
) -> c_int {
    let (mpi, thread, mut next) = (&call.job.mpi, caller_thread(call.inside), 0);
    loop {
        let is_refused = with_state(|state| {
            while next < count {
                // SAFETY: by the caller's word.
                let Some(id) = state.tables.requests.find(unsafe { mpi.read(handles, next) }) else { break };
                state.engine.timeline.see_thread(thread);
                if !state.tables.requests.entry(id).can_start() {
                    return true;
                }
                restart(state, id, |task, state| task.start_again(state));
                next += 1;
            }
            false
        });
        if is_refused {
            return mpi.call_errhandler(mpi.constants.comm_world, mpi.constants.errors.request);
        }
        let code = if next < count { theirs(next) } else { SUCCESS };
        next += 1;
        if code != SUCCESS || next >= count {
            return code;
        }
    }
}

/// # Safety
/// `handles` is null, or holds `count` requests.
unsafe fn has_ours(job: &Job, count: c_int, handles: Opaque) -> bool {
    let count = usize::try_from(count).ok().filter(|_| !handles.is_null()).unwrap_or(0);
    // SAFETY: by the caller's word.
    let mut handles = (0..count).map(|index| unsafe { job.mpi.read(handles, index) });
    with_state(|state| handles.any(|handle| state.tables.requests.find(handle).is_some()))
}

export! { Start(request: Opaque) enqueued if |job| has_ours(job, 1, request), queued |queue| queue.restart(1, request),
    |call| {
    if request.is_null() || !ANY_MADE.load(Relaxed) {
        return call.pass();
    }
    start_all(&call, 1, request, |_| call.pass())
}}

export! { Startall(count: c_int, requests: Opaque) enqueued if |job| has_ours(job, count, requests),
    queued |queue| queue.restart(count, requests), |call| {
    if count <= 0 || requests.is_null() || !ANY_MADE.load(Relaxed) {
        return call.pass();
    }
    let start_theirs = |index: usize| {
        crate::state::settle(call.inside);
        real!(Start(Opaque))(requests.byte_add(index * call.job.mpi.handle_size()))
    };
    start_all(&call, count.unsigned_abs() as usize, requests, start_theirs)
}}

export! { Cancel(request: Opaque) |call| {
    let cancel = |state: &mut State, id| {
        state.tables.requests.entry(id).active.iter().for_each(|transfer| transfer.cancel(&mut state.engine));
    };
    if_ours(&call, request, cancel).unwrap_or_else(|| call.pass())
}}

export! { Request_free(request: Opaque) |call| {
    let free = |state: &mut State, id| {
        disown(state, id);
        call.job.mpi.write(request, 0, call.job.mpi.constants.request_null);
    };
    continuations::around_free(call.job, request, || if_ours(&call, request, free).unwrap_or_else(&call.real))
}}
