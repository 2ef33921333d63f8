//! Memsets. Counts are in elements, and pitches in bytes.

use crate::{
    error::Result,
    handles::Handle,
    stream::{DEFAULT, Stream},
    transfer::{Fill, Style},
};

fn set(fill: Result<Fill>) -> Result {
    let stream = Stream::find(DEFAULT)?;
    fill?.start(&stream, Style::Synchronous)
}

fn set_async(fill: Result<Fill>, stream: Handle) -> Result {
    let stream = Stream::find(stream)?;
    fill?.start(&stream, Style::Asynchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD8_v2(address: usize, value: u8, count: usize) -> Result {
    cuMemsetD2D8_v2(address, 0, value, count, 1)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD8Async(address: usize, value: u8, count: usize, stream: Handle) -> Result {
    cuMemsetD2D8Async(address, 0, value, count, 1, stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD2D8_v2(
    address: usize,
    pitch: usize,
    value: u8,
    count: usize,
    rows: usize,
) -> Result {
    set(Fill::new(address, pitch, &[value], count, rows))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD2D8Async(
    address: usize,
    pitch: usize,
    value: u8,
    count: usize,
    rows: usize,
    stream: Handle,
) -> Result {
    set_async(Fill::new(address, pitch, &[value], count, rows), stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD16_v2(address: usize, value: u16, count: usize) -> Result {
    cuMemsetD2D16_v2(address, 0, value, count, 1)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD16Async(address: usize, value: u16, count: usize, stream: Handle) -> Result {
    cuMemsetD2D16Async(address, 0, value, count, 1, stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD2D16_v2(
    address: usize,
    pitch: usize,
    value: u16,
    count: usize,
    rows: usize,
) -> Result {
    set(Fill::new(address, pitch, &value.to_ne_bytes(), count, rows))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD2D16Async(
    address: usize,
    pitch: usize,
    value: u16,
    count: usize,
    rows: usize,
    stream: Handle,
) -> Result {
    set_async(Fill::new(address, pitch, &value.to_ne_bytes(), count, rows), stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD32_v2(address: usize, value: u32, count: usize) -> Result {
    cuMemsetD2D32_v2(address, 0, value, count, 1)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD32Async(address: usize, value: u32, count: usize, stream: Handle) -> Result {
    cuMemsetD2D32Async(address, 0, value, count, 1, stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD2D32_v2(
    address: usize,
    pitch: usize,
    value: u32,
    count: usize,
    rows: usize,
) -> Result {
    set(Fill::new(address, pitch, &value.to_ne_bytes(), count, rows))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD2D32Async(
    address: usize,
    pitch: usize,
    value: u32,
    count: usize,
    rows: usize,
    stream: Handle,
) -> Result {
    set_async(Fill::new(address, pitch, &value.to_ne_bytes(), count, rows), stream)
}
