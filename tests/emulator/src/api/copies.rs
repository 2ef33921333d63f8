//! Copies.

use crate::{
    error::{Error, Result},
    ffi::In,
    handles::Handle,
    stream::{DEFAULT, Stream},
    transfer::{
        Extent, Place,
        Style::{self, Asynchronous, Synchronous},
        Transfer,
    },
};

/// One side of a `CUDA_MEMCPY2D`.
#[repr(C)]
struct Side2d {
    x: usize,
    y: usize,
    memory: Memory,
    pitch: usize,
}

/// One side of a `CUDA_MEMCPY3D`.
#[repr(C)]
struct Side3d {
    x: usize,
    y: usize,
    z: usize,
    level_of_detail: usize,
    memory: Memory,
    reserved: usize,
    pitch: usize,
    height: usize,
}

#[repr(C)]
struct Memory {
    kind: u32,
    host: usize,
    device: usize,
    array: usize,
}

impl Memory {
    fn place(&self, [x, y, z]: [usize; 3], row_pitch: usize, rows: usize) -> Result<Place> {
        let start = match self.kind {
            1 => Place::anywhere(self.host),
            2 => Place::on_device(self.device),
            3 => return Err(Error::NOT_SUPPORTED),
            4 => Place::anywhere(self.device),
            _ => return Err(Error::INVALID_VALUE),
        };
        let plane_pitch = row_pitch * rows;
        Ok(Place {
            address: start.address + z * plane_pitch + y * row_pitch + x,
            row_pitch,
            plane_pitch,
            ..start
        })
    }
}

#[repr(C)]
pub struct Copy2d {
    from: Side2d,
    to: Side2d,
    width: usize,
    height: usize,
}

impl Copy2d {
    fn transfer(&self) -> Result<Transfer> {
        let place = |side: &Side2d| side.memory.place([side.x, side.y, 0], side.pitch, 0);
        let extent = Extent::plane(self.width, self.height);
        Transfer::new(place(&self.to)?, place(&self.from)?, extent)
    }
}

#[repr(C)]
pub struct Copy3d {
    from: Side3d,
    to: Side3d,
    extent: Extent,
}

impl Copy3d {
    pub fn transfer(&self) -> Result<Transfer> {
        let place = |side: &Side3d| side.memory.place([side.x, side.y, side.z], side.pitch, side.height);
        Transfer::new(place(&self.to)?, place(&self.from)?, self.extent)
    }
}

fn copy(to: Place, from: Place, size: usize, stream: Handle, style: Style) -> Result {
    let stream = Stream::find(stream)?;
    Transfer::new(to, from, Extent::plane(size, 1))?.start(&stream, style)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpy(to: usize, from: usize, size: usize) -> Result {
    copy(Place::anywhere(to), Place::anywhere(from), size, DEFAULT, Synchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyHtoD_v2(to: usize, from: usize, size: usize) -> Result {
    copy(Place::on_device(to), Place::anywhere(from), size, DEFAULT, Synchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoH_v2(to: usize, from: usize, size: usize) -> Result {
    copy(Place::anywhere(to), Place::on_device(from), size, DEFAULT, Synchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoD_v2(to: usize, from: usize, size: usize) -> Result {
    copy(Place::on_device(to), Place::on_device(from), size, DEFAULT, Synchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyAsync(to: usize, from: usize, size: usize, stream: Handle) -> Result {
    copy(Place::anywhere(to), Place::anywhere(from), size, stream, Asynchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyHtoDAsync_v2(to: usize, from: usize, size: usize, stream: Handle) -> Result {
    copy(Place::on_device(to), Place::anywhere(from), size, stream, Asynchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoHAsync_v2(to: usize, from: usize, size: usize, stream: Handle) -> Result {
    copy(Place::anywhere(to), Place::on_device(from), size, stream, Asynchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoDAsync_v2(to: usize, from: usize, size: usize, stream: Handle) -> Result {
    copy(Place::on_device(to), Place::on_device(from), size, stream, Asynchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpy2D_v2(copy: In<Copy2d>) -> Result {
    copy.get()?.transfer()?.start(&Stream::find(DEFAULT)?, Synchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpy2DUnaligned_v2(copy: In<Copy2d>) -> Result {
    cuMemcpy2D_v2(copy)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpy2DAsync_v2(copy: In<Copy2d>, stream: Handle) -> Result {
    copy.get()?.transfer()?.start(&Stream::find(stream)?, Asynchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpy3D_v2(copy: In<Copy3d>) -> Result {
    copy.get()?.transfer()?.start(&Stream::find(DEFAULT)?, Synchronous)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpy3DAsync_v2(copy: In<Copy3d>, stream: Handle) -> Result {
    copy.get()?.transfer()?.start(&Stream::find(stream)?, Asynchronous)
}
