//! A kernel with its shape, and a copy of its arguments and texture bindings.

use std::{
    slice,
    sync::{Arc, OnceLock},
};

use super::{Image, Kernel, contract::Parameter, grid, image::Bindings};
use crate::{
    device,
    error::{Error, Result, require},
    ffi::In,
    handles::Handle,
    queue::Worker,
};

/// The seven numbers that every form of launch takes, in their order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

impl Shape {
    pub fn threads_per_block(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn blocks(&self) -> usize {
        self.grid.iter().map(|&size| size as usize).product()
    }

    fn is_valid(&self) -> bool {
        let within =
            |sizes: [u32; 3], limits: [u32; 3]| (0..3).all(|axis| (1..=limits[axis]).contains(&sizes[axis]));
        within(self.grid, device::MAX_GRID_SIZE)
            && within(self.block, device::MAX_BLOCK_SIZE)
            && self.threads_per_block() <= device::MAX_THREADS_PER_BLOCK
            && self.shared_bytes <= device::SHARED_MEMORY_PER_BLOCK
    }
}

/// The two ways to pass arguments, of which a launch may use one.
#[repr(C)]
pub struct Arguments {
    /// `kernelParams`: the address of each argument.
    pub each: In<In<u8>>,
    /// Keys and values that name one buffer of packed arguments.
    pub extra: In<In<u8>>,
}

impl Arguments {
    fn pack(&self, parameters: &[Parameter], packed: &mut [u8]) -> Result {
        if !self.extra.is_null() {
            require(self.each.is_null(), Error::INVALID_VALUE)?;
            packed.copy_from_slice(self.packed_by_caller(packed.len())?);
            return Ok(());
        }
        for (parameter, value) in parameters.iter().zip(self.each.slice(parameters.len())?) {
            let slot = &mut packed[parameter.offset..][..parameter.size];
            slot.copy_from_slice(value.slice(parameter.size)?);
        }
        Ok(())
    }

    fn packed_by_caller(&self, needed: usize) -> Result<&[u8]> {
        const END: usize = 0;
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        let entry = |index: usize| self.extra.slice(index + 1).map(|list| &list[index]);
        let (mut buffer, mut size) = (None, 0);
        for key in (0..).step_by(2) {
            match entry(key)?.address() {
                END => break,
                BUFFER_POINTER => buffer = Some(entry(key + 1)?),
                BUFFER_SIZE => size = *entry(key + 1)?.cast::<usize>().get()?,
                _ => return Err(Error::INVALID_VALUE),
            }
        }
        require(size >= needed, Error::INVALID_VALUE)?;
        buffer.ok_or(Error::INVALID_VALUE)?.slice(needed)
    }
}

/// Gives the packed arguments more alignment than any of them needs.
#[derive(Clone)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "kernels read it")] [u8; 64]);

pub struct Launch {
    pub function: Handle,
    pub(super) image: Arc<Image>,
    pub shape: Shape,
    kernel: usize,
    packed: Vec<Line>,
    bindings: Bindings,
    addresses: OnceLock<Vec<usize>>,
}

impl Launch {
    /// `kernel` is the index of `function` into the image's kernels.
    pub fn new(
        function: Handle,
        image: Arc<Image>,
        kernel: usize,
        shape: Shape,
        arguments: &Arguments,
    ) -> Result<Self> {
        require(shape.is_valid(), Error::INVALID_VALUE)?;
        let parameters = &image.kernels[kernel].parameters;
        let size = parameters.last().map_or(0, |last| last.offset + last.size);
        let mut packed = vec![Line([0; 64]); size.div_ceil(size_of::<Line>())];
        // SAFETY: the lines are at least `size` initialised bytes, without padding.
        let bytes = unsafe { slice::from_raw_parts_mut(packed.as_mut_ptr().cast(), size) };
        arguments.pack(parameters, bytes)?;
        let bindings = image.bindings.lock().unwrap().clone();
        Ok(Self { function, image, shape, kernel, packed, bindings, addresses: OnceLock::new() })
    }

    pub(super) fn kernel(&self) -> &Kernel {
        &self.image.kernels[self.kernel]
    }

    pub(super) fn packed_arguments(&self) -> *const u8 {
        self.packed.as_ptr().cast()
    }

    /// The address of each stored argument.
    pub fn argument_addresses(&self) -> &[usize] {
        let address = |parameter: &Parameter| self.packed_arguments() as usize + parameter.offset;
        self.addresses.get_or_init(|| self.kernel().parameters.iter().map(address).collect())
    }

    pub fn run(&self, worker: &mut Worker) -> Result {
        for (&reference, &address) in &self.bindings {
            // SAFETY: `Image::bind` found a pointer there, and the launch holds the image.
            unsafe { (reference as *mut usize).write_volatile(address) };
        }
        grid::run(self, worker)
    }
}
