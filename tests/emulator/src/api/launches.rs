//! Kernel launches.

use super::functions::FUNCTIONS;
use crate::{
    error::{Error, Result, require},
    ffi::In,
    handles::Handle,
    kernel::{Arguments, Launch, Shape},
    operation::Operation,
    stream::Stream,
};

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    shape: Shape,
    stream: Handle,
}

pub fn kernel_operation(handle: Handle, shape: Shape, arguments: &Arguments) -> Result<Operation> {
    let function = FUNCTIONS.get(handle)?;
    let has_whole_clusters =
        (0..3).all(|axis| shape.grid[axis].is_multiple_of(function.cluster[axis].max(1)));
    require(has_whole_clusters, Error::INVALID_CLUSTER_SIZE)?;
    Launch::new(handle, function.image, function.index, shape, arguments).map(Operation::Kernel)
}

fn launch(function: Handle, shape: Shape, stream: Handle, arguments: &Arguments) -> Result {
    let stream = Stream::find(stream)?;
    let is_ours = FUNCTIONS.get(function)?.context_id == stream.context.id;
    require(is_ours, Error::INVALID_HANDLE)?;
    stream.enqueue(kernel_operation(function, shape, arguments)?)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Handle,
    each: In<In<u8>>,
    extra: In<In<u8>>,
) -> Result {
    let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes };
    launch(function, shape, stream, &Arguments { each, extra })
}

/// Launch attributes are ignored.
#[unsafe(no_mangle)]
pub extern "C" fn cuLaunchKernelEx(
    config: In<LaunchConfig>,
    function: Handle,
    each: In<In<u8>>,
    extra: In<In<u8>>,
) -> Result {
    let config = config.get()?;
    launch(function, config.shape, config.stream, &Arguments { each, extra })
}
