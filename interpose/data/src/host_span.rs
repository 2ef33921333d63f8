//! Host memory that an operation may use long after the call that named it.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::Arc;

use crate::Span;
use crate::layout::{Layout, Run};

/// Operations that share bytes take turns, as a schedule or the MPI standard has them do.
#[derive(Clone, Debug)]
pub struct HostSpan {
    span: Span,
    /// Keeps the bytes alive, if they are ours.
    owner: Option<Arc<Owned>>,
}

#[derive(Debug)]
struct Owned(UnsafeCell<Vec<u128>>);

// SAFETY: the bytes are reached only through spans, under the rule of `HostSpan`.
unsafe impl Sync for Owned {}

impl HostSpan {
    pub const EMPTY: Self = Self { span: Span::block(0, 0), owner: None };

    /// # Safety
    /// For as long as the value or a part of it is used, the bytes stay mapped and nobody else writes
    /// them. If they are written through it, they are writable and nobody else reads them.
    #[inline]
    pub unsafe fn new(span: Span) -> Self {
        Self { span, owner: None }
    }

    pub fn zeroed(len: usize) -> Self {
        let mut owned = Owned(vec![0; len.div_ceil(size_of::<u128>())].into());
        Self { span: Span::block(owned.0.get_mut().as_mut_ptr().addr(), len), owner: Some(Arc::new(owned)) }
    }

    #[inline]
    pub fn span(&self) -> &Span {
        &self.span
    }

    #[inline]
    pub fn is_owned(&self) -> bool {
        self.owner.is_some()
    }

    #[inline]
    pub fn slice(&self, bytes: Range<usize>) -> Self {
        Self { span: self.span.slice(bytes), owner: self.owner.clone() }
    }

    pub fn laid_out(&self, layout: &Layout, len: usize) -> Self {
        Self { span: self.span.laid_out(layout, len), owner: self.owner.clone() }
    }

    pub fn part(&self, part: &Span) -> Self {
        Self { span: self.span.part(part), owner: self.owner.clone() }
    }

    /// An empty buffer may be null, which a slice may not.
    #[inline]
    fn start(&self) -> Option<*mut u8> {
        let start = if self.span.len == 0 { std::ptr::dangling_mut() } else { self.span.address as *mut u8 };
        self.span.scatter.is_none().then_some(start)
    }

    /// The bytes, if they are one block.
    #[inline]
    pub fn block(&self) -> Option<&[u8]> {
        // SAFETY: the caller of `new` promised that the bytes are mapped and unchanging.
        self.start().map(|start| unsafe { std::slice::from_raw_parts(start, self.span.len) })
    }

    #[inline]
    pub fn block_mut(&mut self) -> Option<&mut [u8]> {
        // SAFETY: the caller of `new` promised that the bytes are writable and ours alone.
        self.start().map(|start| unsafe { std::slice::from_raw_parts_mut(start, self.span.len) })
    }

    pub fn pack(&self, packed: &mut [u8]) {
        self.span.all_runs(|address, run, bytes| {
            let to = packed[bytes].as_mut_ptr();
            // SAFETY: the run is part of the span, and `to` has room for it.
            unsafe { copy_blocks(run, (address as *const u8, run.stride), (to, run.len.cast_signed())) };
            true
        });
    }

    pub fn unpack(&mut self, packed: &[u8]) {
        self.span.all_runs(|address, run, bytes| {
            let from = packed[bytes].as_ptr();
            // SAFETY: the run is part of the span, and `from` holds as much.
            unsafe { copy_blocks(run, (from, run.len.cast_signed()), (address as *mut u8, run.stride)) };
            true
        });
    }
}

/// # Safety
/// Each side is a start and a stride, by which it has the run's blocks. The sides do not overlap.
#[inline]
unsafe fn copy_blocks(run: Run, from: (*const u8, isize), to: (*mut u8, isize)) {
    let copy = |len: usize| {
        for block in 0..run.count.cast_signed() {
            // SAFETY: by the caller's word.
            unsafe {
                to.0.wrapping_offset(block * to.1)
                    .copy_from_nonoverlapping(from.0.wrapping_offset(block * from.1), len)
            };
        }
    };
    // With the length known, a block is one load and one store.
    match run.len {
        1 => copy(1),
        2 => copy(2),
        4 => copy(4),
        8 => copy(8),
        16 => copy(16),
        len => copy(len),
    }
}
