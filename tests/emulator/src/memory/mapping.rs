//! Pages mapped at device addresses.

use std::{fs::File, ops::Range, os::fd::AsRawFd, ptr, sync::Arc};

use super::{
    ALIGNMENT,
    addresses::{Reservation, map_nothing},
    pages::Pages,
};
use crate::error::{Error, Result, require};

/// Fresh memory is full of this byte, which makes huge numbers of every type.
const POISON: u8 = 0xfb;
/// The rest of a larger allocation is left alone, so that memory which goes unused costs nothing.
const POISONED_BYTES: usize = 64 << 20;

pub struct Mapping {
    range: Range<usize>,
    pub reservation: Arc<Reservation>,
    /// Another process owns the pages of imported memory.
    pub pages: Option<Arc<Pages>>,
}

impl Mapping {
    /// New memory at a new address.
    pub fn allocate(size: usize) -> Result<Self> {
        let pages = Arc::new(Pages::new(size)?);
        let mut mapping = Self::anywhere(&pages.file, pages.offset, size)?;
        mapping.pages = Some(pages);
        mapping.poison();
        Ok(mapping)
    }

    pub fn anywhere(file: &File, offset: i64, size: usize) -> Result<Self> {
        let reservation = Arc::new(Reservation::new(size, ALIGNMENT)?);
        Self::at(reservation.range(), reservation, file, offset)
    }

    /// Maps a file over part of a reservation.
    pub fn at(range: Range<usize>, reservation: Arc<Reservation>, file: &File, offset: i64) -> Result<Self> {
        let reserved = reservation.range();
        let fits = reserved.start <= range.start && range.end <= reserved.end;
        require(fits, Error::INVALID_VALUE)?;
        // SAFETY: the addresses are reserved for device memory, where no Rust object lives.
        let mapped = unsafe {
            libc::mmap(
                range.start as _,
                range.len(),
                libc::PROT_READ | libc::PROT_WRITE,
                libc::MAP_SHARED | libc::MAP_FIXED,
                file.as_raw_fd(),
                offset,
            )
        };
        require(mapped != libc::MAP_FAILED, Error::OUT_OF_MEMORY)?;
        Ok(Self { range, reservation, pages: None })
    }

    pub fn start(&self) -> usize {
        self.range.start
    }

    pub fn size(&self) -> usize {
        self.range.len()
    }

    /// Must come before any `protect`.
    pub fn poison(&self) {
        let bytes = self.size().min(POISONED_BYTES);
        // SAFETY: the bytes are ours, and still writable as `at` mapped them.
        unsafe { ptr::write_bytes(self.start() as *mut u8, POISON, bytes) };
    }

    pub fn protect(&self, protection: i32) -> Result {
        // SAFETY: the range is ours, and only the program's own accesses can fault on it.
        let status = unsafe { libc::mprotect(self.start() as _, self.size(), protection) };
        require(status == 0, Error::OPERATING_SYSTEM)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours. Work that still uses it is a bug, which now faults.
        unsafe { map_nothing(Some(self.start()), self.size()) }.expect("cannot unmap memory");
    }
}
