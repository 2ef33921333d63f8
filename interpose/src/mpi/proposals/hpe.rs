//! The two-sided queue API of HPE.
//!
//! A message has two requests, because both the queue and the program may wait for it. The program
//! gets its own when the message is recorded, before there is anything to wait for.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use onstream_abi::{MpiError, Request};
use onstream_engine::SendMode;
use spin::mutex::SpinMutex;

use super::Api;
use crate::mpi::communicator_table::is_tagged;
use crate::mpi::export::{Opaque, Raw};
use crate::mpi::point_to_point::side;
use crate::mpi::queues;
use crate::mpi::recipe::{Arguments, Hitch};
use crate::mpi::requests::{self, RequestId};
use crate::state::{State, with_state};

/// An `MPIX_Queue`: a number that is never used again, in the place of a pointer.
type Handle = usize;

struct Message {
    is_send: bool,
    buffer: usize,
    count: c_int,
    datatype: Raw,
    peer: c_int,
    tag: c_int,
    comm: Raw,
}

#[derive(Default)]
struct Queue {
    stream: usize,
    /// With the program's requests, which the queue keeps until it starts them.
    recorded: Vec<(Message, RequestId)>,
    started: Vec<Request>,
}

static QUEUES: SpinMutex<BTreeMap<Handle, Queue>, spin::Yield> = SpinMutex::new(BTreeMap::new());

/// `action` makes no call of MPI.
fn with_queues<T>(
    api: &Api,
    action: impl FnOnce(&mut BTreeMap<Handle, Queue>) -> Option<T>,
) -> Result<T, MpiError> {
    let result = action(&mut QUEUES.lock());
    result.ok_or_else(|| {
        api.bad_argument(None, "got a queue that is null or freed, or does not come from MPIX_Create_queue")
    })
}

fn with_queue<T>(api: &Api, handle: Handle, action: impl FnOnce(&mut Queue) -> T) -> Result<T, MpiError> {
    with_queues(api, |queues| queues.get_mut(&handle).map(action))
}

impl Message {
    /// Checks it now, so that an error comes from the call that has made it.
    ///
    /// # Safety
    /// The arguments are the program's.
    unsafe fn record(self, api: &Api, handle: Handle, request: Opaque) -> Result<(), MpiError> {
        let (job, comm) = (api.job, api.job.mpi.handle(self.comm));
        with_queue(api, handle, |_| ())?;
        api.non_null(request, "request")?;
        if !is_tagged(comm) {
            return Err(api.bad_argument(Some(comm), "needs a tagged communicator"));
        }
        let side = side(self.buffer, self.count, self.datatype, self.peer, self.tag);
        let send = self.is_send.then_some((side, SendMode::Standard));
        let arguments = Arguments { comm: self.comm, send, receive: send.is_none().then_some(side) };
        let open = |state: &mut State| -> Result<_, Hitch> {
            // SAFETY: passed on from the caller.
            let check = |state: &mut State| unsafe {
                arguments
                    .check_usual(job, state)
                    .map_or_else(|| arguments.check(job, state).map(drop), |_| Ok(()))
            };
            let (id, ()) = requests::take_spare(state, check)?;
            let entry = state.tables.requests.entry(id);
            entry.other_owners = 1;
            Ok((id, entry.handle))
        };
        let (id, theirs) = api.retry(comm, open)?;
        // SAFETY: by the caller's word.
        unsafe { job.mpi.write(request, 0, theirs) };
        with_queue(api, handle, |queue| queue.recorded.push((self, id)))
    }

    /// # Safety
    /// The program has kept what it recorded.
    unsafe fn start(&self, api: &Api, stream: usize) -> Result<Request, MpiError> {
        let Self { buffer, count, datatype, peer, tag, comm, .. } = *self;
        let mut request = Request(0);
        let place = (&raw mut request).cast();
        // SAFETY: by the caller's word, and a handle of any ABI fits `request`.
        api.enqueue(Some(stream), |kind, queue| unsafe {
            let start = match self.is_send {
                true => enqueuev!(Isend(usize, c_int, Raw, c_int, c_int, Raw, Opaque)),
                false => enqueuev!(Irecv(usize, c_int, Raw, c_int, c_int, Raw, Opaque)),
            };
            start(buffer, count, datatype, peer, tag, comm, place, kind, queue)
        })?;
        Ok(request)
    }
}

/// Has the program's request stand for the same transfer as `started`, unless it has been freed.
fn hand_over(state: &mut State, theirs: RequestId, started: Option<Request>) {
    let requests = &mut state.tables.requests;
    let ours = started.and_then(|started| requests.find(started));
    if let Some(ours) = ours.filter(|_| requests.entry(theirs).other_owners > 0) {
        let shared = requests.entry(ours).active.as_ref().map(|transfer| transfer.share(&mut state.engine));
        requests.entry(theirs).active = shared;
    }
    requests::disown(state, theirs);
}

extension! { Create_queue(stream: usize, queue: *mut Handle) |api| {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    let (place, handle) = (api.non_null(queue, "queue")?, LAST.fetch_add(1, Relaxed) + 1);
    queues::expect();
    place.write(handle);
    with_queues(api, |queues| {
        queues.insert(handle, Queue { stream, ..Queue::default() });
        Some(())
    })
}}

// What has been started goes on, and what has only been recorded is dropped.
extension! { Free_queue(handle: Handle) |api| {
    let queue = with_queues(api, |queues| queues.remove(&handle))?;
    with_state(|state| {
        let started = Vec::from_iter(queue.started.iter().filter_map(|&ours| state.tables.requests.find(ours)));
        queue.recorded.iter().map(|&(_, theirs)| theirs).chain(started).for_each(|id| requests::disown(state, id));
    });
    Ok(())
}}

macro_rules! recorders {
    ($($name:ident => $is_send:expr;)*) => {$(
        extension! {
            $name(buffer: usize, count: c_int, datatype: Raw, peer: c_int, tag: c_int, comm: Raw, handle: Handle, request: Opaque)
            |api| Message { is_send: $is_send, buffer, count, datatype, peer, tag, comm }.record(api, handle, request)
        }
    )*};
}

recorders! {
    Enqueue_send => true;
    Enqueue_recv => false;
}

extension! { Enqueue_start(handle: Handle) |api| {
    let (stream, recorded) = with_queue(api, handle, |queue| (queue.stream, std::mem::take(&mut queue.recorded)))?;
    // Every message is tried, and the first error is returned.
    let started = Vec::from_iter(recorded.iter().map(|(message, _)| message.start(api, stream)));
    with_state(|state| {
        recorded.iter().zip(&started).for_each(|(&(_, theirs), ours)| hand_over(state, theirs, ours.ok()));
    });
    let kept = with_queue(api, handle, |queue| queue.started.extend(started.iter().flatten()));
    started.into_iter().try_for_each(|ours| ours.map(drop)).and(kept)
}}

extension! { Enqueue_wait(handle: Handle) |api| {
    let (stream, started) = with_queue(api, handle, |queue| (queue.stream, std::mem::take(&mut queue.started)))?;
    let (mpi, mut array) = (&api.job.mpi, started.clone());
    let (array, count) = (array.as_mut_ptr().cast(), started.len().try_into().expect("each is a request of MPI's"));
    // The handles of some ABIs are narrower than ours.
    started.into_iter().enumerate().for_each(|(index, request)| mpi.write(array, index, request));
    if count == 0 {
        return Ok(());
    }
    let wait = enqueuev!(Waitall(c_int, Opaque, Opaque));
    api.enqueue(Some(stream), |kind, queue| wait(count, array, mpi.status_argument(None), kind, queue))
}}
