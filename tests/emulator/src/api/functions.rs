//! A module's kernels, and their attributes.

use std::{ffi::c_char, sync::Arc};

use crate::{
    device,
    error::{Error, Result, require},
    ffi::Out,
    handles::{Family, Handle, Table},
    kernel::{Image, Kernel},
};

// `CU_FUNC_ATTRIBUTE_REQUIRED_*`. The height lies between them.
const CLUSTER_WIDTH: u32 = 11;
const CLUSTER_DEPTH: u32 = 13;

pub static FUNCTIONS: Table<Function> = Table::new(Family::Function);

#[derive(Clone)]
pub struct Function {
    pub context_id: u64,
    pub image: Arc<Image>,
    /// An index into the image's kernels.
    pub index: usize,
    /// What a grid must be a multiple of, or 0.
    pub cluster: [u32; 3],
}

impl Function {
    fn kernel(&self) -> &Kernel {
        &self.image.kernels[self.index]
    }
}

/// A function is loaded with its module.
#[unsafe(no_mangle)]
pub extern "C" fn cuFuncLoad(function: Handle) -> Result {
    FUNCTIONS.get(function).map(drop)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetName(name: Out<*const c_char>, function: Handle) -> Result {
    name.set(FUNCTIONS.get(function)?.kernel().name.as_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetParamInfo(
    function: Handle,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Result {
    let function = FUNCTIONS.get(function)?;
    let parameter = function.kernel().parameters.get(index).ok_or(Error::INVALID_VALUE)?;
    size.set_if_wanted(parameter.size);
    offset.set(parameter.offset)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetAttribute(value: Out<u32>, attribute: u32, function: Handle) -> Result {
    let function = FUNCTIONS.get(function)?;
    // The names are those of `CU_FUNC_ATTRIBUTE_*`.
    value.set(match attribute {
        0 => device::MAX_THREADS_PER_BLOCK,
        4 => 32,     // NUM_REGS
        5 | 6 => 80, // PTX_VERSION, BINARY_VERSION
        8 => device::SHARED_MEMORY_PER_BLOCK,
        axis @ CLUSTER_WIDTH..=CLUSTER_DEPTH => function.cluster[(axis - CLUSTER_WIDTH) as usize],
        16.. => return Err(Error::INVALID_VALUE),
        _ => 0,
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncSetAttribute(function: Handle, attribute: u32, value: u32) -> Result {
    require((CLUSTER_WIDTH..=CLUSTER_DEPTH).contains(&attribute), Error::NOT_SUPPORTED)?;
    FUNCTIONS.with(function, |function| {
        function.cluster[(attribute - CLUSTER_WIDTH) as usize] = value;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<u32>,
    function: Handle,
    threads_per_block: i32,
    _shared_bytes: usize,
) -> Result {
    FUNCTIONS.get(function)?;
    require(threads_per_block > 0, Error::INVALID_VALUE)?;
    blocks.set(device::blocks_per_multiprocessor(threads_per_block.cast_unsigned()))
}
