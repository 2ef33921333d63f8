//! Memory that the fabric may use.

use std::ops::Range;
use std::ptr;

use super::ffi::Opaque;

/// Registered bytes that stay mapped for good. The relay's protocol gives each byte one user at a
/// time: this process, the fabric or a GPU.
#[derive(Clone, Copy)]
pub struct Memory {
    pub(super) start: *mut u8,
    pub(super) len: usize,
    pub(super) descriptor: Opaque,
    pub(super) is_on_device: bool,
}

// SAFETY: the bytes belong to no thread, and only the provider looks into the descriptor.
unsafe impl Send for Memory {}

impl Memory {
    /// For another endpoint than the one that registered it.
    pub fn unregistered(self) -> Self {
        Self { descriptor: ptr::null_mut(), ..self }
    }

    pub fn part(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        Self { start: self.start.wrapping_add(range.start), len: range.len(), ..self }
    }

    pub fn size(&self) -> usize {
        self.len
    }

    pub fn is_on_device(&self) -> bool {
        self.is_on_device
    }

    pub fn read(&self) -> &[u8] {
        assert!(!self.is_on_device);
        // SAFETY: the bytes lie in a mapping that is never undone, and it is our turn to use them.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    pub fn write(&mut self) -> &mut [u8] {
        assert!(!self.is_on_device);
        // SAFETY: as in `read`.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}
