//! Pinned and registered host memory, which the device sees at the host's addresses.

use super::allocation::{allocate, free};
use crate::{
    capture, context,
    error::{Error, Result, require},
    ffi::Out,
    memory::regions::{self, Kind, Region},
};

const DEVICE_MAP: u32 = 2;

#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostAlloc(address: Out<usize>, size: usize, flags: u32) -> Result {
    require(flags < 8, Error::INVALID_VALUE)?;
    if size == 0 {
        context::current()?;
        return address.set(0);
    }
    allocate(&address, size, Kind::Pinned { flags })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocHost_v2(address: Out<usize>, size: usize) -> Result {
    cuMemHostAlloc(address, size, 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeHost(address: usize) -> Result {
    free(address, |kind| matches!(kind, Kind::Pinned { .. }))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostRegister_v2(address: usize, size: usize, flags: u32) -> Result {
    let context = context::current()?;
    capture::forbid_unless_relaxed()?;
    require(address != 0 && size != 0 && flags < 16, Error::INVALID_VALUE)?;
    let range = address..address.checked_add(size).ok_or(Error::INVALID_VALUE)?;
    let mut regions = regions::lock();
    match regions.last_overlapping(&range).map(|region| region.kind) {
        Some(Kind::Registered { .. }) => return Err(Error::HOST_MEMORY_ALREADY_REGISTERED),
        Some(_) => return Err(Error::INVALID_VALUE),
        None => {}
    }
    regions.insert(Region::borrowed(range, Kind::Registered { flags }, context.handle));
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostUnregister(address: usize) -> Result {
    let is_registered = |kind| matches!(kind, Kind::Registered { .. });
    let kind = regions::kind_of_range(address, 1)?;
    require(kind.is_some_and(is_registered), Error::HOST_MEMORY_NOT_REGISTERED)?;
    free(address, is_registered)
}

fn pinning_flags(address: usize) -> Result<u32> {
    context::current()?;
    match regions::kind_of_range(address, 1)? {
        Some(Kind::Pinned { flags } | Kind::Registered { flags }) => Ok(flags | DEVICE_MAP),
        _ => Err(Error::INVALID_VALUE),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostGetDevicePointer_v2(
    device_address: Out<usize>,
    address: usize,
    flags: u32,
) -> Result {
    pinning_flags(address)?;
    require(flags == 0, Error::INVALID_VALUE)?;
    device_address.set(address)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemHostGetFlags(flags: Out<u32>, address: usize) -> Result {
    flags.set(pinning_flags(address)?)
}
