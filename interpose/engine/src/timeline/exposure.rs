//! Whether device code can touch memory that the host sees, judged by the addresses that reach it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::counters::Kept;
use crate::device::{Device, Location};

/// Where Linux puts position-independent programs, their heaps, mappings and stacks.
const USUAL_ADDRESSES: Range<usize> = 0x5500_0000_0000..0x8000_0000_0000;
/// Uploads are read for addresses up to this many bytes in all.
const SCAN_BUDGET: usize = 256 << 20;
const MAX_SEEN_PAGES: usize = 1 << 16;
/// Arrays with a lower bound above zero are often passed as an address before their start.
const BIAS: usize = 4096;
const PAGE: usize = 4096;
const CHUNK: usize = 1024;
const RECENT_WORDS: usize = 512;

/// A test of the three high bytes of every word, in a form that the compiler vectorises.
fn may_hold_usual_address(bytes: &[u8]) -> bool {
    let [first, end] = [USUAL_ADDRESSES.start, USUAL_ADDRESSES.end].map(|address| address.to_le_bytes()[5]);
    let from = |offset| bytes.get(offset..).unwrap_or_default();
    let high_bytes = from(5).iter().zip(from(6)).zip(from(7));
    high_bytes.fold(false, |any, ((&top, &zero), &other_zero)| {
        any | ((first..end).contains(&top) & (zero | other_zero == 0))
    })
}

struct Pinned {
    end: usize,
    reached: bool,
}

pub struct Exposure {
    /// The user has asserted that kernels leave host memory alone.
    pub trusts_kernels: bool,
    /// Others, or the host, can see device memory or events by means that we do not follow.
    pub shares: bool,
    /// The driver cannot be asked now, so what could be a host address counts as one.
    pub(super) is_blind: bool,
    managed: BTreeSet<usize>,
    pinned: BTreeMap<usize, Pinned>,
    reached_pinned: usize,
    reached_pageable: bool,
    /// Covers the host addresses outside [`USUAL_ADDRESSES`] that matter.
    unusual: Range<usize>,
    /// Pages whose addresses reached the device, in case they are registered later.
    seen_pages: BTreeSet<usize>,
    /// Something reached the device that is not in `seen_pages`.
    missed_some: bool,
    budget: usize,
    /// Words judged since the set of pinned memory last changed.
    recent: Box<[usize; RECENT_WORDS]>,
}

impl Exposure {
    /// `low_heap` is where a program that is not position-independent has its data and heap.
    pub fn new(low_heap: Range<usize>) -> Self {
        Self {
            trusts_kernels: false,
            shares: false,
            is_blind: false,
            managed: BTreeSet::new(),
            pinned: BTreeMap::new(),
            reached_pinned: 0,
            reached_pageable: false,
            unusual: low_heap,
            seen_pages: BTreeSet::new(),
            missed_some: false,
            budget: SCAN_BUDGET,
            recent: Box::new([0; RECENT_WORDS]),
        }
    }

    /// Why any kernel may be touching memory that the host, or another process, can see.
    pub fn reason(&self) -> Option<Kept> {
        if self.shares {
            Some(Kept::SharedMemory)
        } else if self.trusts_kernels {
            None
        } else if !self.managed.is_empty() {
            Some(Kept::ManagedMemory)
        } else {
            (self.reached_pinned > 0 || self.reached_pageable).then_some(Kept::HostMemoryInKernels)
        }
    }

    pub fn add_managed(&mut self, address: usize) {
        self.managed.insert(address);
    }

    /// Memory that the driver has just allocated, so that nobody knew its address before.
    pub fn add_allocated(&mut self, bytes: Range<usize>) {
        self.add_pinned(bytes, false);
    }

    /// Memory that the program had before, and whose address it may have uploaded then.
    pub fn add_registered(&mut self, bytes: Range<usize>) {
        let watched = USUAL_ADDRESSES.contains(&bytes.start) || self.unusual.contains(&bytes.start);
        let seen = self.seen_pages.range(bytes.start / PAGE..bytes.end.div_ceil(PAGE)).next().is_some();
        self.add_pinned(bytes, seen || self.missed_some || !watched);
    }

    pub fn add_reached(&mut self, bytes: Range<usize>) {
        self.add_pinned(bytes, true);
    }

    fn add_pinned(&mut self, bytes: Range<usize>, reached: bool) {
        self.remove(bytes.start);
        if !USUAL_ADDRESSES.contains(&bytes.start) {
            let start =
                if self.unusual.is_empty() { bytes.start } else { self.unusual.start.min(bytes.start) };
            self.unusual = start.saturating_sub(BIAS)..self.unusual.end.max(bytes.end + 1);
        }
        self.pinned.insert(bytes.start, Pinned { end: bytes.end, reached });
        self.reached_pinned += usize::from(reached);
        self.recent.fill(0);
    }

    pub fn is_pinned(&self, bytes: &Range<usize>) -> bool {
        self.pinned.range(..=bytes.start).next_back().is_some_and(|(_, pinned)| bytes.end <= pinned.end)
    }

    pub fn remove(&mut self, base: usize) {
        self.managed.remove(&base);
        if self.pinned.remove(&base).is_some_and(|pinned| pinned.reached) {
            self.reached_pinned -= 1;
        }
    }

    pub(super) fn scan_upload(&mut self, device: &mut dyn Device, bytes: &[u8]) {
        match self.budget.checked_sub(bytes.len()) {
            Some(left) => {
                self.budget = left;
                for start in (0..bytes.len()).step_by(CHUNK) {
                    let chunk = &bytes[start..bytes.len().min(start + CHUNK + size_of::<usize>() - 1)];
                    if !self.unusual.is_empty() || may_hold_usual_address(chunk) {
                        self.scan(device, chunk);
                    }
                }
            }
            None => self.assume_the_worst(device),
        }
    }

    /// Looks at every offset, because a packed struct can hold an address anywhere.
    #[inline]
    pub(super) fn scan(&mut self, device: &mut dyn Device, bytes: &[u8]) {
        match bytes.try_into() {
            Ok(word) => self.see(device, usize::from_ne_bytes(word)),
            Err(_) => bytes.windows(size_of::<usize>()).for_each(|window| {
                self.see(device, usize::from_ne_bytes(window.try_into().expect("a window is a word")));
            }),
        }
    }

    #[inline]
    fn see(&mut self, device: &mut dyn Device, word: usize) {
        if USUAL_ADDRESSES.contains(&word) || self.unusual.contains(&word) {
            let hash = word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - RECENT_WORDS.ilog2());
            if std::mem::replace(&mut self.recent[hash], word) != word {
                self.judge(device, word);
            }
        }
    }

    #[cold]
    fn judge(&mut self, device: &mut dyn Device, word: usize) {
        if self.seen_pages.len() < MAX_SEEN_PAGES {
            self.seen_pages.insert(word / PAGE);
        } else {
            self.missed_some = true;
        }
        let near = self.pinned.range_mut(..=word + BIAS).rev().take_while(|(_, pinned)| word <= pinned.end);
        for (_, pinned) in near.filter(|(_, pinned)| !pinned.reached) {
            if self.is_blind || device.locate(word) != Location::Device {
                pinned.reached = true;
                self.reached_pinned += 1;
            }
        }
        if !self.reached_pageable && device.reaches_pageable_memory() {
            self.reached_pageable = self.is_blind || device.locate(word) == Location::Host;
        }
    }

    /// Data that we could not read has reached the device.
    pub(super) fn assume_the_worst(&mut self, device: &mut dyn Device) {
        self.missed_some = true;
        self.reached_pageable |= device.reaches_pageable_memory();
        if self.reached_pinned != self.pinned.len() {
            self.pinned.values_mut().for_each(|pinned| pinned.reached = true);
            self.reached_pinned = self.pinned.len();
        }
    }
}
