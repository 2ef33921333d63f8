//! Which addresses are device memory.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use onstream_data::{HostSpan, Span};
use onstream_driver::Driver;
use onstream_driver::types::*;
use onstream_engine::Buffer;
use onstream_engine::device::{Allocation, Context, DeviceAddress, DeviceMemory, Spread};

use super::driver_if_loaded;

const HOST_PAGES: usize = 32;
const PAGE: usize = 4096;
const REMEMBERED: usize = 64;
/// A buffer this long may be lent to a peer, so its allocation's id must be fresh.
const FRESH_FROM: usize = 256 << 10;

static MAPPINGS: AtomicUsize = AtomicUsize::new(0);

/// For any call that may have put device memory at a new address, even one that MPI makes.
pub fn note_mapping() {
    MAPPINGS.fetch_add(1, Relaxed);
}

/// While it stays the same, so does the memory at every address.
#[derive(Clone, Copy, PartialEq)]
pub struct Epoch(usize);

/// The allocations that were asked about since the last free. Asking the driver costs as much as
/// the rest of a send.
#[derive(Default)]
pub struct Locations {
    known: Vec<(Range<usize>, DeviceMemory)>,
    /// Programs go through their buffers in the same order in every step.
    last_hit: usize,
    /// Pages that were host memory, and stay so until the driver next maps something.
    host_pages: [usize; HOST_PAGES],
    mappings_seen: usize,
    frees: usize,
}

impl Locations {
    pub fn forget(&mut self) {
        self.known.clear();
        self.last_hit = 0;
        self.frees += 1;
    }

    /// `None` while we cannot count on hearing of a new mapping.
    pub fn epoch(&self) -> Option<Epoch> {
        Some(MAPPINGS.load(Relaxed))
            .filter(|&mappings| mappings != 0)
            .map(|mappings| Epoch(mappings + self.frees))
    }

    /// # Safety
    /// As for [`HostSpan::new`].
    pub unsafe fn buffer(&mut self, span: Span) -> Buffer {
        let memory = match span.scatter {
            _ if span.len == 0 => None,
            None => self.find(span.address, span.len).map(|(_, memory)| memory),
            Some(_) => self.find_scattered(&span),
        };
        // SAFETY: passed on from the caller.
        unsafe { buffer_in(span, memory) }
    }

    /// As [`Self::buffer`], for a block on the host, or in an allocation that we can remember.
    ///
    /// # Safety
    /// As for [`HostSpan::new`].
    #[inline(always)]
    pub unsafe fn known_block(&mut self, address: usize, len: usize) -> Option<Buffer> {
        let is_on_device = len > 0 && self.recall(address, len).or_else(|| self.learn(address, len))?;
        let memory = is_on_device.then(|| DeviceMemory { allocation: None, ..self.known[self.last_hit].1 });
        // SAFETY: passed on from the caller.
        Some(unsafe { buffer_in(Span::block(address, len), memory) })
    }

    fn find_scattered(&mut self, span: &Span) -> Option<DeviceMemory> {
        let bounds = span.bounds();
        match self.find(bounds.start, 1) {
            Some((allocation, memory)) if bounds.end <= allocation.end => return Some(memory),
            // Only a type of absolute addresses can have device memory between two host blocks.
            None if span.address != 0 && self.find(bounds.end - 1, 1).is_none() => return None,
            _ => {}
        }
        let (mut whole, mut has_host_blocks) = (None::<DeviceMemory>, false);
        span.all_runs(|start, run, _| {
            let mut allocation = 0..0;
            for address in
                (0..run.count.cast_signed()).map(|block| start.wrapping_add_signed(block * run.stride))
            {
                if allocation.contains(&address) {
                    continue;
                }
                let Some((bytes, memory)) = self.find(address, 1) else {
                    has_host_blocks = true;
                    continue;
                };
                let whole = whole.get_or_insert(DeviceMemory { spread: Spread::OneContext, ..memory });
                whole.managed |= memory.managed;
                whole.spread = if memory.context == whole.context { whole.spread } else { Spread::Mixed };
                allocation = bytes;
            }
            true
        });
        whole.map(
            |whole| if has_host_blocks { DeviceMemory { spread: Spread::Mixed, ..whole } } else { whole },
        )
    }

    /// The allocation at an address. `None` for host memory, pinned or not.
    pub fn find(&mut self, address: usize, len: usize) -> Option<(Range<usize>, DeviceMemory)> {
        match self.recall(address, len) {
            Some(false) => None,
            Some(true) => Some(self.known[self.last_hit].clone()),
            None if len < FRESH_FROM && self.search(address) => Some(self.known[self.last_hit].clone()),
            None => self.find_anew(address, len),
        }
    }

    /// True if the address is in the last hit, and false if it is known to be on the host.
    #[inline(always)]
    fn recall(&self, address: usize, len: usize) -> Option<bool> {
        if self.known.get(self.last_hit).is_some_and(|(bytes, _)| bytes.contains(&address)) {
            return (len < FRESH_FROM).then_some(true);
        }
        let page = address / PAGE;
        (self.host_pages[page % HOST_PAGES] == page && self.mappings_seen == MAPPINGS.load(Relaxed))
            .then_some(false)
    }

    /// As [`Self::recall`], after a search, or a question to the driver whose answer we have room for.
    #[inline(never)]
    fn learn(&mut self, address: usize, len: usize) -> Option<bool> {
        if len >= FRESH_FROM {
            return None;
        }
        if self.search(address) {
            return Some(true);
        }
        (self.known.len() < REMEMBERED).then(|| self.find_anew(address, len).is_some())
    }

    /// Makes the known allocation at an address the last hit, if there is one.
    #[inline]
    fn search(&mut self, address: usize) -> bool {
        let mut order = (self.last_hit + 1..self.known.len()).chain(0..self.last_hit);
        order
            .find(|&index| self.known[index].0.contains(&address))
            .map(|index| self.last_hit = index)
            .is_some()
    }

    #[inline(never)]
    fn find_anew(&mut self, address: usize, len: usize) -> Option<(Range<usize>, DeviceMemory)> {
        let mappings = MAPPINGS.load(Relaxed);
        if std::mem::replace(&mut self.mappings_seen, mappings) != mappings {
            self.host_pages = Default::default();
        }
        let Some((bytes, mut memory)) = ask(driver_if_loaded()?, address) else {
            // Until our hooks have seen one, we cannot count on hearing of a new mapping.
            if self.mappings_seen != 0 {
                self.host_pages[address / PAGE % HOST_PAGES] = address / PAGE;
            }
            return None;
        };
        memory.allocation = memory.allocation.filter(|_| address + len <= bytes.end);
        if len < FRESH_FROM && self.known.len() < REMEMBERED {
            self.last_hit = self.known.len();
            self.known.push((bytes.clone(), DeviceMemory { allocation: None, ..memory }));
        }
        Some((bytes, memory))
    }
}

/// # Safety
/// As for [`HostSpan::new`].
#[inline(always)]
unsafe fn buffer_in(span: Span, memory: Option<DeviceMemory>) -> Buffer {
    match memory {
        Some(memory) => Buffer::Device(span, memory),
        // SAFETY: passed on from the caller.
        None => Buffer::Host(unsafe { HostSpan::new(span) }),
    }
}

pub fn ask(driver: &Driver, address: usize) -> Option<(Range<usize>, DeviceMemory)> {
    let attributes = [
        POINTER_ATTRIBUTE_MEMORY_TYPE,
        POINTER_ATTRIBUTE_IS_MANAGED,
        POINTER_ATTRIBUTE_CONTEXT,
        POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        POINTER_ATTRIBUTE_RANGE_START_ADDR,
        POINTER_ATTRIBUTE_RANGE_SIZE,
        POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        POINTER_ATTRIBUTE_BUFFER_ID,
    ];
    let mut values = [0usize; 8];
    let places = values.each_mut().map(|value| std::ptr::from_mut(value).cast::<c_void>());
    // SAFETY: each of the eight places has room for any attribute, and narrower ones leave it zero-extended.
    let status = unsafe { (driver.cuPointerGetAttributes)(8, attributes.as_ptr(), places.as_ptr(), address) };
    let [memory_type, managed, context, ordinal, base, size, can_share, id] = values;
    if !status.is_success() || (memory_type != MEMORYTYPE_DEVICE as usize && managed == 0) {
        return None;
    }
    let allocation =
        (can_share != 0 && managed == 0).then_some(Allocation { base: DeviceAddress(base), id: id as u64 });
    let context = Context(if context == 0 { context_on(driver, ordinal) } else { context });
    Some((
        base..base + size,
        DeviceMemory { context, managed: managed != 0, spread: Spread::OneAllocation, allocation },
    ))
}

/// Memory from a pool or from `cuMemMap` belongs to a device, and to no context.
fn context_on(driver: &Driver, ordinal: usize) -> usize {
    let mut context = driver.current_context();
    if let Ok(device) = i32::try_from(ordinal)
        && driver.current_device() != Some(device)
    {
        // SAFETY: the call writes only `context`. The reference is kept, as the context must stay.
        let _ = unsafe { (driver.cuDevicePrimaryCtxRetain)(&mut context, device) };
    }
    context
}

/// The data and heap of a program that is not position-independent. Empty for any other.
pub fn low_heap() -> Range<usize> {
    const FIXED_START: usize = 0x40_0000;
    const ROOM_TO_GROW: usize = 1 << 32;
    // SAFETY: with no increment the call only reads the heap's end.
    let end = unsafe { libc::sbrk(0) }.addr();
    if end < 1 << 40 { FIXED_START..end + ROOM_TO_GROW } else { 0..0 }
}
