//! The bytes that one side of a message names, in host or device memory.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::layout::{Layout, Run};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    /// The first byte, or the origin of the layout.
    pub address: usize,
    /// The packed size.
    pub len: usize,
    /// Unless the bytes are one block: their layout, and how many of its packed bytes come before ours.
    pub scatter: Option<(Layout, usize)>,
}

impl Span {
    pub const fn block(address: usize, len: usize) -> Self {
        Self { address, len, scatter: None }
    }

    /// `None` if no such buffer can exist.
    #[inline(always)]
    pub fn of(address: usize, count: usize, layout: &Layout) -> Option<Self> {
        let span = Self::at_offset(address, count, layout)?;
        if span.address == 0 && span.len > 0 && span.scatter.is_none() { None } else { Some(span) }
    }

    /// As [`Self::of`], for a span whose address counts from the start of some block.
    #[inline(always)]
    pub fn at_offset(address: usize, count: usize, layout: &Layout) -> Option<Self> {
        let len = count.checked_mul(layout.size())?;
        Some(match layout.block(count) {
            Some(offset) => Self::block(address.wrapping_add_signed(offset), len),
            None => Self { address, len, scatter: Some((layout.clone(), 0)) },
        })
    }

    /// Whether a span from [`Self::at_offset`] lies inside a block of this length.
    pub fn fits(&self, len: usize) -> bool {
        let is_inside = |Range { start, end }| start <= end && end <= len;
        match &self.scatter {
            _ if self.len == 0 => true,
            None => self.address.checked_add(self.len).is_some_and(|end| end <= len),
            Some((layout, skip)) => {
                let last = (skip + self.len - 1) / layout.size();
                last.saturating_mul(layout.extent().unsigned_abs()) <= len && is_inside(self.bounds())
            }
        }
    }

    /// The bytes of this block that a span from [`Self::at_offset`] names.
    pub fn part(&self, part: &Self) -> Self {
        assert!(self.scatter.is_none() && part.fits(self.len));
        Self { address: self.address.wrapping_add(part.address), ..part.clone() }
    }

    /// Some of the packed bytes.
    #[inline]
    pub fn slice(&self, bytes: Range<usize>) -> Self {
        assert!(bytes.start <= bytes.end && bytes.end <= self.len);
        match &self.scatter {
            None => Self::block(self.address + bytes.start, bytes.len()),
            Some((layout, skip)) => Self {
                address: self.address,
                len: bytes.len(),
                scatter: Some((layout.clone(), skip + bytes.start)),
            },
        }
    }

    /// The first `len` bytes that a layout picks from this block.
    pub fn laid_out(&self, layout: &Layout, len: usize) -> Self {
        let mut end = 0;
        layout.all_runs(0..len, |run| {
            let last = run.offset + (run.count - 1).cast_signed() * run.stride;
            assert!(run.offset.min(last) >= 0);
            end = end.max(run.offset.max(last).cast_unsigned() + run.len);
            true
        });
        assert!(self.scatter.is_none() && end <= self.len);
        Self { address: self.address, len, scatter: Some((layout.clone(), 0)) }
    }

    /// Addresses that cover all of it.
    #[inline]
    pub fn bounds(&self) -> Range<usize> {
        match &self.scatter {
            Some((layout, skip)) if self.len > 0 => {
                let Range { start, end } = layout.bounds(*skip..skip + self.len);
                self.address.wrapping_add_signed(start)..self.address.wrapping_add_signed(end)
            }
            _ => self.address..self.address + self.len,
        }
    }

    /// Whether both start with the same bytes, in the same order.
    pub fn starts_as(&self, other: &Self) -> bool {
        let way = |span: &Self| span.scatter.as_ref().map(|(layout, skip)| (layout.digest(), *skip));
        self.address == other.address && way(self) == way(other)
    }

    /// Gives `each` every run with its address and its packed bytes, for as long as it returns true.
    pub fn all_runs(&self, mut each: impl FnMut(usize, Run, Range<usize>) -> bool) -> bool {
        let Some((layout, skip)) = &self.scatter else {
            return self.len == 0 || each(self.address, Run::block(0, self.len), 0..self.len);
        };
        let mut done = 0;
        layout.all_runs(*skip..skip + self.len, |run| {
            let packed = done..done + run.len * run.count;
            done = packed.end;
            each(self.address.wrapping_add_signed(run.offset), run, packed)
        })
    }
}
