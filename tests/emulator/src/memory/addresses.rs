//! Device addresses. The lowest free ones go first, so a freed address is soon reused.

use std::{collections::BTreeMap, ops::Range, ptr, sync::Mutex};

use super::ALIGNMENT;
use crate::{
    device::TOTAL_MEMORY,
    error::{Error, Result, require},
};

/// Room for this process's memory, its peers' and reservations.
const SPACE: usize = 16 * TOTAL_MEMORY;

struct Space {
    start: Option<usize>,
    /// The end of each reservation, by its start.
    taken: BTreeMap<usize, usize>,
}

static ADDRESSES: Mutex<Space> = Mutex::new(Space { start: None, taken: BTreeMap::new() });

/// Addresses that fault until something is mapped there.
pub struct Reservation(Range<usize>);

impl Reservation {
    pub fn new(size: usize, alignment: usize) -> Result<Self> {
        require(size <= SPACE && alignment <= SPACE, Error::OUT_OF_MEMORY)?;
        let mut space = ADDRESSES.lock().unwrap();
        // SAFETY: without a fixed address, no existing mapping is replaced.
        let first = (space.start).map_or_else(|| unsafe { map_nothing(None, SPACE) }, Ok)?;
        space.start = Some(first);

        // A gap after each reservation turns an overrun into a fault.
        let mut start = first.next_multiple_of(alignment);
        for (&next, &end) in &space.taken {
            if start + size + ALIGNMENT <= next {
                break;
            }
            start = (end + ALIGNMENT).next_multiple_of(alignment);
        }
        require(start + size <= first + SPACE, Error::OUT_OF_MEMORY)?;
        space.taken.insert(start, start + size);
        Ok(Self(start..start + size))
    }

    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        ADDRESSES.lock().unwrap().taken.remove(&self.0.start);
    }
}

/// Makes addresses inaccessible, while keeping other mappings out of them.
///
/// # Safety
/// Whatever is mapped at a given `address` is lost.
pub unsafe fn map_nothing(address: Option<usize>, size: usize) -> Result<usize> {
    let fixed = address.map_or(0, |_| libc::MAP_FIXED);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | fixed;
    let address = address.map_or(ptr::null_mut(), |address| address as _);
    // SAFETY: the caller gives up what was there.
    let mapped = unsafe { libc::mmap(address, size, libc::PROT_NONE, flags, -1, 0) };
    require(mapped != libc::MAP_FAILED, Error::OUT_OF_MEMORY).map(|()| mapped as usize)
}
