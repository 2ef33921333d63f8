//! The parameter of the exchange kernel. `kernels/plan.cuh` mirrors these structs.

mod board;
mod moves;

use std::ffi::CStr;

pub(crate) use board::{Board, Order, PAGE_WORDS, Page};
pub use board::{GATE_ENTRY, GateId, GateParameter};
use bytemuck::NoUninit;
pub use moves::{Move, View};

use crate::device::DeviceAddress;

pub const THREADS: u32 = 512;
pub const STAGES: usize = 12;
pub const MAX_MOVES: usize = 64;
pub const MAX_FLAGS: usize = 32;
/// The kernel's entries, with the sizes of their parameters. The first only copies.
pub const ENTRIES: [(&CStr, usize); 2] = [(c"onstream_copy", 1024), (c"onstream_exchange", 3776)];
/// The same, in the module that writes stamps.
pub const STAMPED_ENTRIES: [&CStr; 2] = [c"onstream_copy_stamped", c"onstream_exchange_stamped"];
const TILE_BYTES: usize = 8192;

/// A 64-bit counter that only grows, and the value to raise it to or to wait for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(C)]
pub struct Flag {
    pub address: DeviceAddress,
    pub value: u64,
}

#[derive(Clone, Copy, Default, NoUninit)]
#[repr(C)]
struct Stage {
    first_move: u8,
    end_move: u8,
    first_await: u8,
    first_raise: u8,
    end_raise: u8,
    joins: bool,
}

/// What one stage does, in this order.
#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    /// Its place among the stages of its batch.
    pub place: u8,
    /// Wait for every block to finish the stages before.
    pub joins: bool,
    pub awaits: &'a [Flag],
    pub moves: &'a [Move],
    pub raises: &'a [Flag],
}

impl Work<'_> {
    pub fn is_busy(&self) -> bool {
        !(self.awaits.is_empty() && self.moves.is_empty() && self.raises.is_empty())
    }

    pub fn bytes(&self) -> usize {
        self.moves.iter().map(Move::weight).sum()
    }
}

#[repr(C)]
pub struct Plan {
    pub(crate) job_failed: DeviceAddress,
    pub(crate) layouts: DeviceAddress,
    stages: [Stage; STAGES],
    stage_count: u8,
    flag_count: u8,
    pub(crate) leaves_gpu: bool,
    is_stamped: bool,
    most_blocks: u32,
    /// The flags, and straight after them the moves.
    items: [u64; ITEM_WORDS],
    /// What follows is not for the kernel.
    used_words: usize,
    only_copies: bool,
    /// Where the kernel is to say when it ran. That travels as one more flag.
    pub(crate) stamps: Option<DeviceAddress>,
}

const HEADER_BYTES: usize = 96;
const ITEM_WORDS: usize = (ENTRIES[1].1 - HEADER_BYTES) / size_of::<u64>();
const _: () = assert!(std::mem::offset_of!(Plan, items) == HEADER_BYTES);
// Stamps take one more of each.
const _: () =
    assert!((MAX_FLAGS + 1) * size_of::<Flag>() + (MAX_MOVES + 1) * size_of::<Move>() <= ITEM_WORDS * 8);

impl Default for Plan {
    fn default() -> Self {
        Self {
            job_failed: DeviceAddress::default(),
            layouts: DeviceAddress::default(),
            stages: Default::default(),
            stage_count: 0,
            flag_count: 0,
            leaves_gpu: false,
            is_stamped: false,
            most_blocks: 1,
            items: [0; ITEM_WORDS],
            used_words: 0,
            only_copies: true,
            stamps: None,
        }
    }
}

impl Plan {
    pub(crate) fn is_empty(&self) -> bool {
        self.stage_count == 0
    }

    /// The first of [`ENTRIES`] that takes all of it.
    pub fn entry(&self) -> usize {
        usize::from(!self.only_copies || HEADER_BYTES + self.used_words * size_of::<u64>() > ENTRIES[0].1)
    }

    /// As the kernel reads it.
    pub(crate) fn words(&self) -> Vec<u64> {
        let (addresses, stages) = ([self.job_failed, self.layouts], bytemuck::cast_slice(&self.stages[..]));
        let stages: [u64; 9] = bytemuck::pod_read_unaligned(stages);
        let counts = [self.stage_count, self.flag_count, self.leaves_gpu.into(), self.is_stamped.into()];
        let counts = bytemuck::cast([counts, self.most_blocks.to_ne_bytes()]);
        [bytemuck::cast_slice(&addresses), &stages[..], &[counts], &self.items[..self.used_words]].concat()
    }

    #[inline]
    fn add_item<T: NoUninit>(&mut self, item: T) {
        let words: &[u64] = bytemuck::cast_slice(std::slice::from_ref(&item));
        self.items[self.used_words..][..words.len()].copy_from_slice(words);
        self.used_words += words.len();
    }

    /// Returns the most blocks that would have work.
    pub(crate) fn fill<'a>(&mut self, stages: impl Iterator<Item = Work<'a>> + Clone) -> u32 {
        let index = |count: usize| u8::try_from(count).expect("a batch is flushed before it outgrows a plan");
        let (mut move_count, mut flag_count, mut most_tiles) = (0, 0, 1);
        (self.stage_count, self.used_words, self.only_copies) = (0, 0, true);
        for &flag in stages.clone().flat_map(|work| work.awaits.iter().chain(work.raises)) {
            self.add_item(flag);
        }
        self.is_stamped = self.stamps.is_some();
        if let Some(address) = self.stamps {
            let places = stages.clone().enumerate().map(|(nth, work)| u64::from(work.place) << (4 * nth));
            self.add_item(Flag { address, value: places.sum() });
        }
        for Work { joins, awaits, moves, raises, .. } in stages {
            self.stages[usize::from(self.stage_count)] = Stage {
                first_move: index(move_count),
                end_move: index(move_count + moves.len()),
                first_await: index(flag_count),
                first_raise: index(flag_count + awaits.len()),
                end_raise: index(flag_count + awaits.len() + raises.len()),
                // The launch itself joins the work before.
                joins: joins && self.stage_count > 0,
            };
            self.stage_count += 1;
            flag_count += awaits.len() + raises.len();
            let mut tiles = 0;
            for mut next in moves.iter().copied() {
                tiles += u32::try_from(next.bytes.div_ceil(TILE_BYTES)).expect("no GPU holds 32 TiB");
                next.end_tile = tiles;
                self.add_item(next);
                self.only_copies &= next.is_copy();
                move_count += 1;
            }
            most_tiles = most_tiles.max(tiles);
        }
        self.flag_count = index(flag_count + usize::from(self.is_stamped));
        self.most_blocks = most_tiles;
        most_tiles
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_has_these_entries() {
        for (name, bytes) in ENTRIES {
            let parameter = format!("{}_param_0[{bytes}]", name.to_str().unwrap());
            assert!(include_str!("../../kernels/exchange.sm75.ptx").contains(&parameter));
        }
    }
}
