//! The calls that are enqueued on their communicator's stream.

use std::ffi::c_int;

use onstream_abi::{MpiError, Request};

use super::Api;
use super::streams::cuda_stream_of;
use crate::mpi::export::{Opaque, Raw, array_len};
use crate::mpi::requests;
use crate::state::with_state;

#[inline(always)]
fn stream_of(api: &Api, comm: Raw) -> Result<usize, MpiError> {
    let comm = api.job.mpi.handle(comm);
    let stream = cuda_stream_of(comm);
    let cause = "needs a communicator from MPIX_Stream_comm_create, with a stream of type cudaStream_t";
    stream.ok_or_else(|| api.bad_argument(Some(comm), cause))
}

/// The request keeps the stream, since a wait names no communicator, and its own may have been freed.
#[inline(always)]
fn enqueue(api: &Api, comm: Raw, call: impl FnOnce(c_int, Opaque) -> c_int) -> Result<(), MpiError> {
    let stream = Some(stream_of(api, comm)?);
    let outer = requests::STREAM.replace(stream);
    let result = api.enqueue(stream, call);
    requests::STREAM.set(outer);
    result
}

/// `None` if all requests are null.
///
/// # Safety
/// `handles` is null, or holds `count` requests.
unsafe fn common_stream(api: &Api, count: c_int, handles: Opaque) -> Result<Option<usize>, MpiError> {
    let mpi = &api.job.mpi;
    let count = array_len(count, handles);
    let count = count
        .ok_or_else(|| api.bad_argument(None, "got a negative count, or a null pointer for its requests"))?;
    // SAFETY: by the caller's word.
    let handles = (0..count).map(|index| unsafe { mpi.read::<Request>(handles, index) });
    let common = with_state(|state| {
        let requests = &mut state.tables.requests;
        handles.filter(|&handle| handle != mpi.constants.request_null).try_fold(None, |common, handle| {
            match requests.find(handle).and_then(|id| requests.entry(id).stream) {
                None => Err("a request of another API than MPIX_Isend_enqueue and MPIX_Irecv_enqueue"),
                stream if common.is_some() && stream != common => Err("requests of different streams"),
                stream => Ok(stream),
            }
        })
    });
    common.map_err(|flaw| api.misuse(None, mpi.constants.errors.request, format_args!("got {flaw}")))
}

/// Each entry has the two names and their `_enqueuev` functions, and the parameters around the count.
macro_rules! on_communicator {
    ($([$name:ident $call:ident, $name_c:ident $call_c:ident] $before:tt $after:tt;)*) => {$(
        on_communicator!($name $call c_int, $before $after);
        on_communicator!($name_c $call_c i64, $before $after);
    )*};
    ($name:ident $call:ident $count:ty, ($($buffer:ident)*) ($first:ident: $kind:ty $(, $second:ident)?; $($result:ident)?)) => {
        on_communicator!(@export $name $call comm, (
            $($buffer: usize,)* count: $count, datatype: Raw, $first: $kind, $($second: c_int,)? comm: Raw
            $(, $result: Opaque)?
        ));
    };
    (@export $name:ident $call:ident $comm:ident, ($($argument:ident: $type:ty),*)) => {
        extension! { $name($($argument: $type),*) |api| {
            enqueue(api, $comm, |kind, queue| enqueuev!($call($($type),*))($($argument,)* kind, queue))
        }}
    };
}

on_communicator! {
    [Send_enqueue Send, Send_enqueue_c Send_c] (buffer) (peer: c_int, tag;);
    [Recv_enqueue Recv, Recv_enqueue_c Recv_c] (buffer) (peer: c_int, tag; status);
    [Isend_enqueue Isend, Isend_enqueue_c Isend_c] (buffer) (peer: c_int, tag; request);
    [Irecv_enqueue Irecv, Irecv_enqueue_c Irecv_c] (buffer) (peer: c_int, tag; request);
    [Allreduce_enqueue Allreduce, Allreduce_enqueue_c Allreduce_c] (send receive) (op: Raw;);
}

extension! { Wait_enqueue(request: Opaque, status: Opaque) |api| {
    let wait = enqueuev!(Wait(Opaque, Opaque));
    api.enqueue(common_stream(api, 1, request)?, |kind, queue| wait(request, status, kind, queue))
}}

extension! { Waitall_enqueue(count: c_int, requests: Opaque, statuses: Opaque) |api| {
    let wait = enqueuev!(Waitall(c_int, Opaque, Opaque));
    api.enqueue(common_stream(api, count, requests)?, |kind, queue| wait(count, requests, statuses, kind, queue))
}}
