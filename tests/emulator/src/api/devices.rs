//! Initialisation, error texts and device queries.

use std::ffi::{CStr, c_char};

use crate::{
    device,
    error::{Error, Result, describe, require},
    ffi::Out,
};

#[unsafe(no_mangle)]
pub extern "C" fn cuInit(flags: u32) -> Result {
    require(flags == 0, Error::INVALID_VALUE)?;
    device::initialise()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDriverGetVersion(version: Out<i32>) -> Result {
    version.set(device::DRIVER_VERSION)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorName(code: u32, name: Out<*const c_char>) -> Result {
    set_error_text(&name, describe(code).map(|(name, _)| name))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorString(code: u32, text: Out<*const c_char>) -> Result {
    set_error_text(&text, describe(code).map(|(_, text)| text))
}

fn set_error_text(out: &Out<*const c_char>, text: Option<&'static CStr>) -> Result {
    out.set(text.map_or(std::ptr::null(), CStr::as_ptr))?;
    require(text.is_some(), Error::INVALID_VALUE)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Result {
    device::settings()?;
    count.set(1)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Result {
    device::check_ordinal(ordinal)?;
    device.set(ordinal)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetName(name: Out<u8>, capacity: i32, ordinal: i32) -> Result {
    set_device_text(&name, capacity, ordinal, "Onstream emulator")
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetPCIBusId(id: Out<u8>, capacity: i32, ordinal: i32) -> Result {
    set_device_text(&id, capacity, ordinal, "0000:00:00.0")
}

fn set_device_text(out: &Out<u8>, capacity: i32, ordinal: i32, text: &str) -> Result {
    device::check_ordinal(ordinal)?;
    let room = usize::try_from(capacity.saturating_sub(1)).or(Err(Error::INVALID_VALUE))?;
    out.set_all(text.bytes().take(room).chain([0]))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, ordinal: i32) -> Result {
    device::check_ordinal(ordinal)?;
    uuid.set(*b"emulated-gpu-000")
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, ordinal: i32) -> Result {
    cuDeviceGetUuid_v2(uuid, ordinal)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, ordinal: i32) -> Result {
    device::check_ordinal(ordinal)?;
    bytes.set(device::TOTAL_MEMORY)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceCanAccessPeer(can: Out<i32>, ordinal: i32, peer: i32) -> Result {
    device::check_ordinal(ordinal)?;
    device::check_ordinal(peer)?;
    // A device is not its own peer.
    can.set(0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, ordinal: i32) -> Result {
    device::check_ordinal(ordinal)?;
    let settings = device::settings()?;
    // The names are those of `CU_DEVICE_ATTRIBUTE_*`.
    value.set(match attribute as usize {
        1 | 39 => device::MAX_THREADS_PER_BLOCK, // MAX_THREADS_PER_BLOCK, _PER_MULTIPROCESSOR
        axis @ 2..=4 => device::MAX_BLOCK_SIZE[axis - 2],
        axis @ 5..=7 => device::MAX_GRID_SIZE[axis - 5],
        8 | 81 | 97 => device::SHARED_MEMORY_PER_BLOCK, // MAX_SHARED_MEMORY_PER_*
        9 | 12 | 82 => 64 << 10,                        // TOTAL_CONSTANT_MEMORY, MAX_REGISTERS_PER_*
        10 => 32,                                       // WARP_SIZE
        11 => i32::MAX as u32,                          // MAX_PITCH
        13 => 1_000_000,                                // CLOCK_RATE, in kHz
        16 => device::MULTIPROCESSORS,
        75 => 8, // COMPUTE_CAPABILITY_MAJOR
        88 => settings.pageable_access.into(),
        106 => device::MAX_BLOCKS_PER_MULTIPROCESSOR,
        133 => settings.mps.into(),
        15 | 31 | 40 => 1,      // GPU_OVERLAP, CONCURRENT_KERNELS, ASYNC_ENGINE_COUNT
        19 | 41 | 91 | 99 => 1, // mapping and registering host memory, UNIFIED_ADDRESSING
        78 => 1,                // STREAM_PRIORITIES_SUPPORTED
        83 | 89 => 1,           // MANAGED_MEMORY, CONCURRENT_MANAGED_ACCESS
        102 | 115 | 141 => 1,   // virtual memory management, MEMORY_POOLS_SUPPORTED
        122 | 123 => 1,         // CAN_USE_64_BIT_STREAM_MEM_OPS, CAN_USE_STREAM_WAIT_VALUE_NOR
        0 | 148.. => return Err(Error::INVALID_VALUE),
        _ => 0,
    })
}
