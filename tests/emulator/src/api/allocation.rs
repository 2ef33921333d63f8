//! Allocating, freeing and sharing device memory.

use crate::{
    capture, context, device,
    error::{Error, Result, require},
    ffi::Out,
    handles::Handle,
    memory::{
        ipc::{self, MemoryHandle},
        pages, pool,
        regions::{self, Kind},
    },
    operation::Operation,
    stream::Stream,
};

pub fn allocate(address: &Out<usize>, size: usize, kind: Kind) -> Result {
    let context = context::current()?;
    capture::forbid_unless_relaxed()?;
    require(!address.is_null(), Error::INVALID_VALUE)?;
    address.set(regions::allocate(size, kind, context.handle)?)
}

/// Waits for the device, and then frees the region at `address` if its kind is `expected`.
pub fn free(address: usize, expected: fn(Kind) -> bool) -> Result {
    let context = context::find(0)?;
    if address == 0 {
        return context.fault.check();
    }
    capture::forbid_unless_relaxed()?;
    let kind = regions::lock().starting_at(address)?.kind;
    require(expected(kind), Error::INVALID_VALUE)?;
    context::wait_for_device();
    context.fault.check()?;
    let region = regions::lock().remove(address);
    ipc::abort_if_imported(&region.ok_or(Error::INVALID_VALUE)?);
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Result {
    context::current()?;
    free.set_if_wanted(pages::free_bytes());
    total.set_if_wanted(device::TOTAL_MEMORY);
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAlloc_v2(address: Out<usize>, size: usize) -> Result {
    allocate(&address, size, Kind::Device)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocPitch_v2(
    address: Out<usize>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element_size: u32,
) -> Result {
    require(matches!(element_size, 4 | 8 | 16), Error::INVALID_VALUE)?;
    let row = width.checked_next_multiple_of(512).ok_or(Error::OUT_OF_MEMORY)?;
    pitch.set(row)?;
    allocate(&address, row.saturating_mul(height), Kind::Device)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocManaged(address: Out<usize>, size: usize, attachment: u32) -> Result {
    require(matches!(attachment, 1 | 2), Error::INVALID_VALUE)?;
    allocate(&address, size, Kind::Managed)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFree_v2(address: usize) -> Result {
    free(address, |kind| matches!(kind, Kind::Device | Kind::Managed | pool::IN_USE))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocAsync(address: Out<usize>, size: usize, stream: Handle) -> Result {
    let stream = Stream::find(stream)?;
    capture::forbid_on(&stream)?;
    if size == 0 || address.is_null() {
        return address.set(0);
    }
    address.set(pool::allocate(size, stream.queue.id)?)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeAsync(address: usize, stream: Handle) -> Result {
    let stream = Stream::find(stream)?;
    capture::forbid_on(&stream)?;
    if address == 0 {
        return Ok(());
    }
    let free = pool::PendingFree::new(address, stream.queue.id)?;
    stream.enqueue(Operation::Free(free))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuIpcGetMemHandle(handle: Out<MemoryHandle>, address: usize) -> Result {
    context::current()?;
    handle.set(ipc::export(address)?)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuIpcOpenMemHandle_v2(address: Out<usize>, handle: MemoryHandle, flags: u32) -> Result {
    let context = context::current()?;
    capture::forbid_unless_relaxed()?;
    require(flags <= 1 && !address.is_null(), Error::INVALID_VALUE)?;
    require(device::settings()?.ipc, Error::MAP_FAILED)?;
    address.set(ipc::open(handle, context.handle)?)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuIpcOpenMemHandle(address: Out<usize>, handle: MemoryHandle, flags: u32) -> Result {
    cuIpcOpenMemHandle_v2(address, handle, flags)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuIpcCloseMemHandle(address: usize) -> Result {
    let context = context::find(0)?;
    capture::forbid_unless_relaxed()?;
    context::wait_for_device();
    ipc::close(address)?;
    context.fault.check()
}
