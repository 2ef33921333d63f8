//! The memory under a ring. It is a trait so that loom can run the ring's own code.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::MmapRaw;

use super::LINE;

const CURSOR_BYTES: usize = 4096;
pub const MAPPED_BYTES: usize = CURSOR_BYTES + Mapped::BYTES;

/// The atomic words of a ring.
#[derive(Clone, Copy)]
pub enum Word {
    /// The one that opens the line at this position.
    At(usize),
    /// The reader has finished with everything before this position.
    Consumed,
    /// The weight of the inline messages that have met their receives.
    Credit,
}

/// Positions only grow, and wrap around at `BYTES`. No range of bytes does.
pub trait Storage {
    const BYTES: usize;

    fn load(&self, word: Word, order: Ordering) -> usize;
    fn store(&self, word: Word, value: usize, order: Ordering);
    /// Bytes that the caller is about to write, or to read.
    fn bytes(&self, position: usize, len: usize, writes: bool) -> *mut u8;
    fn prefetch(&self, _position: usize, _writes: bool) {}
}

pub struct Mapped(pub(crate) MmapRaw);

impl Mapped {
    #[inline]
    fn at(&self, position: usize) -> *mut u8 {
        self.0.as_mut_ptr().wrapping_add(CURSOR_BYTES + position % Self::BYTES)
    }

    #[inline]
    fn atomic(&self, word: Word) -> &AtomicUsize {
        let address = match word {
            Word::At(position) => self.at(position),
            Word::Consumed => self.0.as_mut_ptr(),
            Word::Credit => self.0.as_mut_ptr().wrapping_add(2 * LINE),
        };
        // SAFETY: the address starts a line inside the mapping, which `self` keeps alive.
        unsafe { AtomicUsize::from_ptr(address.cast()) }
    }
}

impl Storage for Mapped {
    const BYTES: usize = 512 << 10;

    #[inline]
    fn load(&self, word: Word, order: Ordering) -> usize {
        self.atomic(word).load(order)
    }

    #[inline]
    fn store(&self, word: Word, value: usize, order: Ordering) {
        self.atomic(word).store(value, order);
    }

    #[inline]
    fn bytes(&self, position: usize, _len: usize, _writes: bool) -> *mut u8 {
        self.at(position)
    }

    #[inline]
    fn prefetch(&self, position: usize, writes: bool) {
        // SAFETY: a prefetch has no effect that a program can observe.
        unsafe {
            if writes {
                std::arch::asm!("prefetchw [{}]", in(reg) self.at(position), options(nostack, readonly, preserves_flags));
            } else {
                _mm_prefetch(self.at(position).cast(), _MM_HINT_T0);
            }
        }
    }
}
