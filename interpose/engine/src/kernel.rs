//! The parameter of the exchange kernel. `kernels/exchange.cu` mirrors these structs.

use crate::device::DeviceAddress;

pub const THREADS: u32 = 512;
pub const STAGES: usize = 3;
pub const MAX_MOVES: usize = 64;
pub const MAX_FLAGS: usize = 32;
const TILE_BYTES: usize = 8192;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Move {
    pub from: DeviceAddress,
    pub to: DeviceAddress,
    pub bytes: usize,
}

/// A 64-bit counter that only grows, and the value to raise it to or to wait for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Flag {
    pub address: DeviceAddress,
    pub value: u64,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Stage {
    first_move: u8,
    end_move: u8,
    first_await: u8,
    first_raise: u8,
    end_raise: u8,
}

#[repr(C)]
pub struct Plan {
    pub(crate) job_failed: DeviceAddress,
    stages: [Stage; STAGES],
    pub(crate) leaves_gpu: bool,
    end_tile: [u32; MAX_MOVES],
    flags: [Flag; MAX_FLAGS],
    moves: [Move; MAX_MOVES],
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            job_failed: DeviceAddress::default(),
            stages: Default::default(),
            leaves_gpu: false,
            end_tile: [0; MAX_MOVES],
            flags: Default::default(),
            moves: [Move::default(); MAX_MOVES],
        }
    }
}

impl Plan {
    /// Takes each stage's awaits, moves and raises. Returns the most blocks that would have work.
    pub(crate) fn fill<'a>(
        &mut self,
        stages: impl IntoIterator<Item = (&'a [Flag], &'a [Move], &'a [Flag])>,
    ) -> u32 {
        let index = |count: usize| u8::try_from(count).expect("a batch is flushed before it outgrows a plan");
        let (mut move_count, mut flag_count, mut most_tiles) = (0, 0, 1);
        self.stages = Default::default();
        for (stage, (awaits, moves, raises)) in self.stages.iter_mut().zip(stages) {
            *stage = Stage {
                first_move: index(move_count),
                end_move: index(move_count + moves.len()),
                first_await: index(flag_count),
                first_raise: index(flag_count + awaits.len()),
                end_raise: index(flag_count + awaits.len() + raises.len()),
            };
            for &flag in awaits.iter().chain(raises) {
                self.flags[flag_count] = flag;
                flag_count += 1;
            }
            let mut tiles = 0;
            for &next in moves {
                tiles += u32::try_from(next.bytes.div_ceil(TILE_BYTES)).expect("no GPU holds 32 TiB");
                self.moves[move_count] = next;
                self.end_tile[move_count] = tiles;
                move_count += 1;
            }
            most_tiles = most_tiles.max(tiles);
        }
        most_tiles
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_takes_a_plan_of_this_size() {
        let parameter = format!("onstream_exchange_param_0[{}]", size_of::<Plan>());
        assert!(include_str!("../../kernels/exchange.sm75.ptx").contains(&parameter));
    }
}
