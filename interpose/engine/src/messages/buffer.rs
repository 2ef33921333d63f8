//! The memory that an operation reads or writes.

use std::ops::Range;

use onstream_data::layout::Layout;
use onstream_data::{HostSpan, Span};

use crate::device::{DeviceMemory, Gpu, Spread};

#[derive(Debug)]
pub enum Buffer {
    Host(HostSpan),
    /// Never empty.
    Device(Span, DeviceMemory),
}

impl Clone for Buffer {
    /// Inlined, the copy of a block takes no detour through memory.
    #[inline(always)]
    fn clone(&self) -> Self {
        match self {
            Self::Host(host) => Self::Host(host.clone()),
            Self::Device(span, memory) => Self::Device(span.clone(), *memory),
        }
    }
}

impl Buffer {
    pub const EMPTY: Self = Self::Host(HostSpan::EMPTY);

    #[inline(always)]
    pub fn span(&self) -> &Span {
        match self {
            Self::Host(host) => host.span(),
            Self::Device(span, _) => span,
        }
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.span().len
    }

    #[inline(always)]
    pub fn device_memory(&self) -> Option<&DeviceMemory> {
        match self {
            Self::Host(_) => None,
            Self::Device(_, memory) => Some(memory),
        }
    }

    /// The bytes, if they are one block on the host.
    #[inline(always)]
    pub fn host_block(&self) -> Option<&[u8]> {
        if let Self::Host(host) = self { host.block() } else { None }
    }

    #[inline]
    pub(crate) fn host_block_mut(&mut self) -> Option<&mut [u8]> {
        if let Self::Host(host) = self { host.block_mut() } else { None }
    }

    pub(crate) fn is_block(&self) -> bool {
        self.span().scatter.is_none()
    }

    /// Its span, if this GPU's kernel reaches all of it.
    #[inline(always)]
    pub(crate) fn span_on(&self, gpu: Option<&Gpu>) -> Option<&Span> {
        let (Self::Device(span, memory), Some(gpu)) = (self, gpu) else { return None };
        (memory.spread != Spread::Mixed && gpu.has_kernel && gpu.context == memory.context).then_some(span)
    }

    /// Whether it is one block that this GPU's kernel reaches, and that the host cannot look at.
    #[inline(always)]
    pub(crate) fn is_plain_on(&self, gpu: Option<&Gpu>) -> bool {
        !self.is_visible() && self.span_on(gpu).is_some_and(|span| span.scatter.is_none())
    }

    /// Whether it keeps neither a layout nor its bytes alive.
    #[inline(always)]
    pub(crate) fn is_borrowed_block(&self) -> bool {
        self.is_block() && !matches!(self, Self::Host(host) if host.is_owned())
    }

    /// Whether the host could look at it while stream work moves it.
    #[inline(always)]
    pub(crate) fn is_visible(&self) -> bool {
        self.device_memory().is_some_and(|memory| memory.managed || memory.spread == Spread::Mixed)
    }

    /// The first `len` bytes that a layout picks from this block.
    pub(crate) fn laid_out(&self, layout: &Layout, len: usize) -> Self {
        match self {
            Self::Host(host) => Self::Host(host.laid_out(layout, len)),
            Self::Device(span, memory) => Self::Device(span.laid_out(layout, len), *memory),
        }
    }

    /// The bytes of this block that a span of offsets names.
    pub(crate) fn part(&self, part: &Span) -> Self {
        match self {
            _ if part.len == 0 => Self::EMPTY,
            Self::Host(host) => Self::Host(host.part(part)),
            Self::Device(span, memory) => Self::Device(span.part(part), *memory),
        }
    }

    /// Some of the packed bytes.
    pub fn slice(&self, bytes: Range<usize>) -> Self {
        match self {
            _ if bytes.is_empty() => Self::EMPTY,
            Self::Host(host) => Self::Host(host.slice(bytes)),
            Self::Device(span, memory) => Self::Device(span.slice(bytes), *memory),
        }
    }
}
