//! The stream API of MPICH: streams, and the communicators that are made with them.

mod enqueue;
mod streams;
mod twins;

use std::ffi::c_int;

use onstream_abi::{Comm, Info, MpiError};
use streams::{Handle, Stream, streams};

use super::{Api, hex};
use crate::mpi::export::{Opaque, Raw, result_of};
use crate::mpi::{lineage, queues, tagging};
use crate::state;

const NO_STREAM: &str = "got a stream that is null or freed, or does not come from MPIX_Stream_create";

impl Api {
    /// `None` for `MPIX_STREAM_NULL`.
    fn stream(&self, comm: Option<Comm>, handle: Handle) -> Result<Option<Stream>, MpiError> {
        let stream = streams().get(handle).copied();
        if stream.is_none() && handle != Handle::NULL {
            return Err(self.bad_argument(comm, NO_STREAM));
        }
        Ok(stream)
    }
}

pub fn has_gpu_stream(comm: Comm) -> bool {
    streams::cuda_stream_of(comm).is_some()
}

/// A duplicate has its parent's stream.
pub fn inherit(parent: Comm, child: Comm) {
    let mut streams = streams();
    streams.of(parent).into_iter().for_each(|handle| streams.attach(child, handle));
}

/// Frees a communicator with `free`. Its handle may be another thread's as soon as that returns.
pub fn free_communicator(comm: Comm, free: impl FnOnce() -> Result<(), MpiError>) -> Result<(), MpiError> {
    let Some(handle) = streams().detach(comm) else { return free() };
    let freed = free().inspect_err(|_| streams().attach(comm, handle));
    release(handle).and(freed)
}

fn release(handle: Handle) -> Result<(), MpiError> {
    let twin = streams().release(handle);
    twin.map_or(Ok(()), twins::free)
}

fn cuda_stream_in(api: &Api, info: Info) -> Result<Option<usize>, MpiError> {
    let mpi = &api.job.mpi;
    if mpi.info_get(info, c"type").is_none_or(|kind| kind != "cudaStream_t") {
        return Ok(None);
    }
    let stream = mpi.info_get(info, c"value").and_then(|value| hex::decode_stream(&value));
    let cause = "needs the info key \"value\": a cudaStream_t that MPIX_Info_set_hex has set";
    stream.map(Some).ok_or_else(|| api.bad_argument(None, cause))
}

extension! { Stream_create(info: Raw, stream: *mut Handle) |api| {
    let (place, cuda) = (api.non_null(stream, "stream")?, cuda_stream_in(api, api.job.mpi.handle(info))?);
    cuda.inspect(|_| queues::expect());
    place.write(streams().add(cuda));
    Ok(())
}}

// Work that is enqueued needs neither the stream nor its communicators.
extension! { Stream_free(stream: *mut Handle) |api| {
    let place = api.non_null(stream, "stream")?;
    if !streams().disown(place.read()) {
        return Err(api.bad_argument(None, NO_STREAM));
    }
    release(place.replace(Handle::NULL))
}}

extension! { Stream_comm_create(comm: Raw, stream: Handle, child: Opaque) |api| {
    let (job, parent) = (api.job, api.job.mpi.handle(comm));
    let is_on_gpu = api.stream(Some(parent), stream)?.is_some_and(|stream| stream.cuda.is_some());
    state::settle(&api.inside);
    let _blocking = crate::mpi::Blocking::begin();
    result_of(real!(Comm_dup(Raw, Opaque))(comm, child))?;
    let made = job.mpi.read(child, 0);
    lineage::add_child(job, parent, "dup", job.mpi.constants.info_null, made)?;
    streams().attach(made, stream);
    tagging::insist_if_any(job, made, is_on_gpu)
}}

extension! { Comm_get_stream(comm: Raw, index: c_int, stream: *mut Handle) |api| {
    let (place, comm) = (api.non_null(stream, "stream")?, api.job.mpi.handle(comm));
    let ours = streams().of(comm);
    place.write(match ours {
        Some(handle) if index == 0 => handle,
        _ => twins::stream_of(comm, index)?,
    });
    Ok(())
}}
