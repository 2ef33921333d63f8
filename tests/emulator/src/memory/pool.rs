//! Stream-ordered allocation.

use super::{
    ipc,
    regions::{self, Kind},
};
use crate::{
    error::{Error, Result},
    handles::unique_id,
};

pub const IN_USE: Kind = Kind::Pool { freed_by_stream: None };

fn freed_by(stream: u64) -> Kind {
    Kind::Pool { freed_by_stream: Some(stream) }
}

/// Memory that the stream has been told to free is handed out again at once, as CUDA's pools do,
/// while earlier work on that stream may still be using it.
pub fn allocate(size: usize, stream: u64) -> Result<usize> {
    for region in regions::lock().iter_mut() {
        let fits = |capacity| size <= capacity && size > capacity / 2;
        let capacity = region.mapping.as_ref().map(|mapping| mapping.size());
        if region.kind == freed_by(stream) && capacity.is_some_and(fits) {
            region.kind = IN_USE;
            region.buffer_id = unique_id();
            region.range.end = region.range.end.max(region.range.start + size);
            return Ok(region.range.start);
        }
    }
    regions::allocate(size, IN_USE, 0)
}

/// A free that takes effect when its stream gets there.
pub struct PendingFree {
    address: usize,
    buffer_id: u64,
}

impl PendingFree {
    pub fn new(address: usize, stream: u64) -> Result<Self> {
        let mut regions = regions::lock();
        let region = regions.starting_at(address)?;
        match region.kind {
            IN_USE => region.kind = freed_by(stream),
            Kind::Device => {}
            _ => return Err(Error::INVALID_VALUE),
        }
        let buffer_id = region.buffer_id;
        Ok(Self { address, buffer_id })
    }

    pub fn run(&self) {
        let mut regions = regions::lock();
        let region = regions.containing(self.address);
        if let Some(region) = region.filter(|region| region.buffer_id == self.buffer_id) {
            ipc::abort_if_imported(region);
            regions.remove(self.address);
        }
    }
}
