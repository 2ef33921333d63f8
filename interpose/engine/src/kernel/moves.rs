//! What the kernel does with one run of bytes: copy, pack, unpack or fold it.

use std::ops::Range;

use bytemuck::NoUninit;
use onstream_data::Span;
use onstream_data::reduction::Reduction;

use crate::device::DeviceAddress;

/// Device bytes as the kernel sees them.
#[derive(Clone, Debug)]
pub struct View {
    address: DeviceAddress,
    len: usize,
    scatter: Option<Scatter>,
}

#[derive(Clone, Debug)]
struct Scatter {
    /// Where the nodes are among the plan's layouts.
    layout: u32,
    alignment: usize,
    skip: usize,
    bounds: Range<usize>,
}

impl View {
    #[inline]
    pub(crate) fn block(address: DeviceAddress, len: usize) -> Self {
        Self { address, len, scatter: None }
    }

    pub(crate) fn scattered(span: &Span, layout: u32) -> Self {
        let scatter = span.scatter.as_ref().map(|(shape, skip)| Scatter {
            layout,
            alignment: shape.alignment(),
            skip: *skip,
            bounds: span.bounds(),
        });
        Self { address: DeviceAddress(span.address), len: span.len, scatter }
    }

    #[inline]
    pub(crate) fn slice(mut self, offset: usize, len: usize) -> Self {
        match &mut self.scatter {
            Some(scatter) => scatter.skip += offset,
            None => self.address.0 += offset,
        }
        Self { len, ..self }
    }

    #[inline]
    pub(crate) fn bounds(&self) -> Range<usize> {
        self.scatter
            .as_ref()
            .map_or(self.address.0..self.address.0 + self.len, |scatter| scatter.bounds.clone())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(u8)]
enum Kind {
    #[default]
    Copy,
    Pack,
    Unpack,
    Fold,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(C)]
pub struct Move {
    from: DeviceAddress,
    to: DeviceAddress,
    pub bytes: usize,
    skip: usize,
    /// The layout or the reduction.
    detail: u32,
    /// The running total within its stage.
    pub(super) end_tile: u32,
    kind: Kind,
    width: u8,
    /// Of a fold: this move's source, and those of the empty moves after it.
    operands: u8,
    padding: [u8; 5],
}

impl Move {
    /// Fills `to`. At least one of the views is a block.
    #[inline(always)]
    pub(crate) fn between(from: &View, to: &View) -> Self {
        let plain = Self { from: from.address, to: to.address, bytes: to.len, ..Self::default() };
        let (kind, scatter) = match (&from.scatter, &to.scatter) {
            (None, None) => return plain,
            (Some(scatter), None) => (Kind::Pack, scatter),
            (None, Some(scatter)) => (Kind::Unpack, scatter),
            (Some(_), Some(_)) => unreachable!("a move has one layout"),
        };
        let bits = plain.from.0 | plain.to.0 | plain.bytes | scatter.skip | scatter.alignment;
        let width = [16, 8, 4].into_iter().find(|&width| bits.is_multiple_of(width.into())).unwrap_or(1);
        Self { skip: scatter.skip, detail: scatter.layout, kind, width, ..plain }
    }

    pub(super) fn is_copy(&self) -> bool {
        self.kind == Kind::Copy
    }

    /// Its bytes, once for each source after the first of a fold.
    pub(super) fn weight(&self) -> usize {
        self.bytes * usize::from(self.operands.max(2) - 1)
    }

    /// Takes in a copy that goes on where this one ends.
    #[inline(always)]
    pub(crate) fn lengthen(&mut self, next: &Self) -> bool {
        let goes_on = self.from + self.bytes == next.from
            && self.to + self.bytes == next.to
            && (self.kind, next.kind) == (Kind::Copy, Kind::Copy);
        self.bytes += if goes_on { next.bytes } else { 0 };
        goes_on
    }

    /// Whether this move's result is what `next` would be folded into.
    pub(crate) fn leads_to(&self, next: &Self, reduction: Reduction) -> bool {
        (self.to, self.bytes) == (next.to, next.bytes)
            && (self.kind == Kind::Copy || (self.kind, self.detail) == (Kind::Fold, reduction.to_bits()))
    }

    /// The move that leaves this one's target as it is.
    pub(crate) fn standing(&self) -> Self {
        Self { from: self.to, ..*self }
    }

    /// Makes `next`'s source one more operand, and returns the empty move that must follow the others.
    pub(crate) fn add_operand(&mut self, next: &Self, reduction: Reduction) -> Self {
        (self.kind, self.detail, self.operands) = (Kind::Fold, reduction.to_bits(), self.operands.max(1) + 1);
        Self { from: next.from, kind: Kind::Fold, ..Self::default() }
    }
}
