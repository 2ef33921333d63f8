//! Streams, and the host functions that they run.

use crate::{
    capture, context, device,
    error::{Error, Result, require},
    ffi::Out,
    handles::Handle,
    operation::{HostFunction, Operation, StreamCallback},
    stream::{STREAMS, Stream},
};

const NON_BLOCKING: u32 = 1;

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) -> Result {
    let context = context::current()?;
    require(flags <= NON_BLOCKING && !stream.is_null(), Error::INVALID_VALUE)?;
    let priority = priority.clamp(device::GREATEST_PRIORITY, 0);
    stream.set(STREAMS.insert(Stream::new(context, flags != NON_BLOCKING, priority)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Result {
    cuStreamCreateWithPriority(stream, flags, 0)
}

/// The stream's pending work still runs.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Result {
    let stream = STREAMS.remove(stream)?;
    capture::abandon(|origin| origin.queue.id == stream.queue.id);
    stream.queue.close();
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Result {
    let blocking = Stream::find(stream)?.queue.blocking;
    flags.set(if blocking { 0 } else { NON_BLOCKING })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetPriority(stream: Handle, priority: Out<i32>) -> Result {
    priority.set(Stream::find(stream)?.queue.priority)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetId(stream: Handle, id: Out<u64>) -> Result {
    id.set(Stream::find(stream)?.queue.id)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetDevice(stream: Handle, ordinal: Out<i32>) -> Result {
    Stream::find(stream)?;
    ordinal.set(0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Result {
    context.set(Stream::find(stream)?.context.handle)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCtx_v2(
    stream: Handle,
    context: Out<Handle>,
    green_context: Out<Handle>,
) -> Result {
    green_context.set_if_wanted(0);
    cuStreamGetCtx(stream, context)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamQuery(stream: Handle) -> Result {
    Stream::find(stream)?.query()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSynchronize(stream: Handle) -> Result {
    Stream::find(stream)?.synchronize()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLaunchHostFunc(stream: Handle, function: Option<HostFunction>, data: usize) -> Result {
    let function = function.ok_or(Error::INVALID_VALUE)?;
    Stream::find(stream)?.enqueue(Operation::HostFunction(function, data))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamAddCallback(
    handle: Handle,
    callback: Option<StreamCallback>,
    data: usize,
    flags: u32,
) -> Result {
    let stream = Stream::find(handle)?;
    let callback = callback.filter(|_| flags == 0).ok_or(Error::INVALID_VALUE)?;
    capture::forbid_on(&stream)?;
    stream.enqueue(Operation::Callback(callback, handle, data))
}
