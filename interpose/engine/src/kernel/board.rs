//! The pinned memory through which the host and the gates talk. `kernels/gate.cu` mirrors it.
//!
//! ```text
//! | ends, knocks | order 0 | order 1 | ... | order 63 |      a page each
//! ```

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};

use onstream_node::memory::Region;

use super::Flag;
use crate::device::DeviceAddress;

pub const GATE_ENTRY: &CStr = c"onstream_gate";

pub(crate) const PAGE_WORDS: usize = 512;
const ORDERS: usize = 64;
/// More than the orders in the ring, and the kernels that a GPU runs at once, together.
const KNOCKS: usize = 256;
const STAMP_BITS: u32 = 21;
const LENGTH_BITS: u32 = 9;

/// Never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct GateId(pub u32);

/// The gate kernel's parameter.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct GateParameter {
    pub(crate) board: DeviceAddress,
    pub(crate) job_failed: DeviceAddress,
    pub id: GateId,
    pub(crate) padding: u32,
}

/// Whole pages are pinned, since the program may pin what lies beside them.
#[repr(C, align(4096))]
pub(crate) struct Page(pub [AtomicU64; PAGE_WORDS]);

impl Page {
    pub fn zeroed(count: usize) -> Vec<Self> {
        (0..count).map(|_| Self([const { AtomicU64::new(0) }; PAGE_WORDS])).collect()
    }

    pub fn region_of(pages: &[Self]) -> Region {
        Region { address: pages.as_ptr() as usize, len: size_of_val(pages) }
    }
}

pub(crate) struct Order {
    /// It ends its gate's pass.
    pub is_last: bool,
    /// Nobody needs to hear of the end of the order before until this one begins.
    pub relieves: bool,
    pub plan: Vec<u64>,
}

fn place_of(number: u64) -> usize {
    usize::try_from(number % ORDERS as u64).expect("it is below the count")
}

pub(crate) struct Board {
    pages: Vec<Page>,
    posted: u64,
    finished: Cell<u64>,
    next_knock: usize,
}

impl Board {
    pub fn new() -> Self {
        Self { pages: Page::zeroed(1 + ORDERS), posted: 0, finished: Cell::new(0), next_knock: 0 }
    }

    pub fn region(&self) -> Region {
        Page::region_of(&self.pages)
    }

    pub fn posted(&self) -> u64 {
        self.posted
    }

    /// How many orders are over. What they wrote to the host is then visible.
    pub fn finished(&self) -> u64 {
        let mut count = self.finished.get();
        while self.pages[0].0[place_of(count)].load(Ordering::Acquire) > count {
            count += 1;
        }
        self.finished.set(count);
        count
    }

    /// What says that `count` orders are over, on a board at this address.
    pub fn end_flag(address: DeviceAddress, count: u64) -> Flag {
        Flag { address: address + place_of(count - 1) * size_of::<u64>(), value: count }
    }

    pub fn has_room(&self) -> bool {
        self.posted - self.finished() < ORDERS as u64
    }

    pub fn post(&mut self, gate: GateId, Order { is_last, relieves, plan }: &Order) {
        let [header, words @ ..] = &self.pages[1 + place_of(self.posted)].0;
        words.iter().zip(plan).for_each(|(word, &value)| word.store(value, Ordering::Relaxed));
        self.posted += 1;
        let above_length = u64::from(gate.0) << 2 | u64::from(*is_last) << 1 | u64::from(*relieves);
        let above_stamp = above_length << LENGTH_BITS | plan.len() as u64;
        // Publishes the plan, and whatever the host has put in the program's buffers and statuses.
        header.store((above_stamp << STAMP_BITS) | (self.posted % (1 << STAMP_BITS)), Ordering::Release);
    }

    /// A gate that its stream has reached, and how many orders were over then.
    pub fn take_knock(&mut self) -> Option<(GateId, u64)> {
        let place = &self.pages[0].0[PAGE_WORDS - KNOCKS + self.next_knock];
        let knock = Some(place.load(Ordering::Acquire)).filter(|&knock| knock != 0)?;
        place.store(0, Ordering::Relaxed);
        self.next_knock = (self.next_knock + 1) % KNOCKS;
        let ([finished, gate], [posted, _]): ([u32; 2], [u32; 2]) =
            (bytemuck::cast(knock), bytemuck::cast(self.posted));
        Some((GateId(gate), self.posted - u64::from(posted.wrapping_sub(finished))))
    }
}
