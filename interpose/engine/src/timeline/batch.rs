//! The stream work that has been promised and not yet launched.

use std::ops::Range;
use std::time::Instant;

use crate::device::{Device, DeviceAddress, Fault, Stream};
use crate::kernel::{Flag, MAX_FLAGS, MAX_MOVES, Move, Plan, STAGES};

/// Batches finish in the order of their ids, which start at 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct BatchId(pub u64);

/// The most flags that one operation adds.
const FLAGS_PER_OPERATION: usize = 2;

/// A use of one of the program's buffers.
#[derive(Clone, Debug)]
pub struct Access {
    bytes: Range<usize>,
    writes: bool,
}

impl Access {
    pub fn read(address: DeviceAddress, len: usize) -> Self {
        Self { bytes: address.0..address.0 + len, writes: false }
    }

    pub fn write(address: DeviceAddress, len: usize) -> Self {
        Self { writes: true, ..Self::read(address, len) }
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        (self.writes || other.writes)
            && self.bytes.start < other.bytes.end
            && other.bytes.start < self.bytes.end
    }
}

#[derive(Default)]
pub struct Stage {
    awaits: Vec<Flag>,
    moves: Vec<Move>,
    raises: Vec<Flag>,
}

impl Stage {
    pub fn wait_for(&mut self, flag: Flag) {
        add_flag(&mut self.awaits, flag);
    }

    pub fn raise(&mut self, flag: Flag) {
        add_flag(&mut self.raises, flag);
    }

    pub fn copy(&mut self, next: Move) {
        match self.moves.last_mut() {
            _ if next.bytes == 0 => {}
            Some(last) if last.from + last.bytes == next.from && last.to + last.bytes == next.to => {
                last.bytes += next.bytes;
            }
            _ => self.moves.push(next),
        }
    }
}

fn add_flag(flags: &mut Vec<Flag>, flag: Flag) {
    match flags.iter_mut().find(|known| known.address == flag.address) {
        Some(known) => known.value = known.value.max(flag.value),
        None => flags.push(flag),
    }
}

/// How a batch waits, and how much of the GPU it takes.
#[derive(Clone, Copy)]
pub struct Manner {
    /// False where ranks time-slice the GPU: a spinning kernel would hold its whole slice.
    pub spins: bool,
    pub max_blocks: u32,
}

#[derive(Default)]
pub struct Batch {
    /// Waits for nothing, so that it never holds up a peer.
    pub push: Stage,
    pub pull: Stage,
    /// Waits until peers have finished reading our buffers.
    pub finish: Stage,
    pub leaves_gpu: bool,
    /// How many records had arrived when this batch first promised to pull from a loan. The lender
    /// may hold its stream for that pull, so whatever arrived later may depend on it.
    pub borrowed_at: Option<u64>,
    accesses: Vec<Access>,
    /// The program believes that this many of the accesses are over.
    sealed: usize,
    opened: Option<Instant>,
}

impl Batch {
    fn stages(&self) -> [&Stage; STAGES] {
        [&self.push, &self.pull, &self.finish]
    }

    /// When the first operation was added, if any was.
    pub fn opened(&self) -> Option<Instant> {
        self.opened
    }

    /// The moves of one batch run in no order, so a new one must not depend on an earlier one.
    pub fn admits(&self, access: &Access) -> bool {
        self.has_room() && !self.accesses[..self.sealed].iter().any(|earlier| earlier.conflicts_with(access))
    }

    #[inline]
    fn has_room(&self) -> bool {
        let Self { push, pull, finish, .. } = self;
        let flags = push.raises.len() + pull.awaits.len() + pull.raises.len() + finish.awaits.len();
        push.moves.len() + pull.moves.len() < MAX_MOVES
            && flags + FLAGS_PER_OPERATION <= MAX_FLAGS
            && self.accesses.len() < 4 * MAX_MOVES
    }

    pub fn admit(&mut self, access: Access) {
        self.accesses.push(access);
        self.opened.get_or_insert_with(Instant::now);
    }

    pub fn seal(&mut self) {
        self.sealed = self.accesses.len();
    }

    pub fn bytes(&self) -> usize {
        self.push.moves.iter().chain(&self.pull.moves).map(|next| next.bytes).sum()
    }

    /// Plans one kernel that spins, and returns its blocks.
    pub fn plan_whole(&self, plan: &mut Plan, manner: Manner) -> u32 {
        plan.leaves_gpu = self.leaves_gpu;
        plan.fill(self.stages().map(|stage| (&*stage.awaits, &*stage.moves, &*stage.raises)))
            .min(manner.max_blocks)
    }

    pub fn enqueue(
        &self,
        device: &mut dyn Device,
        plan: &mut Plan,
        stream: Stream,
        manner: Manner,
    ) -> Result<(), Fault> {
        if manner.spins {
            let blocks = self.plan_whole(plan, manner);
            return device.launch(stream, plan, blocks, true);
        }
        plan.leaves_gpu = self.leaves_gpu;
        for stage in self.stages() {
            if !stage.awaits.is_empty() {
                device.wait_flags(stream, &stage.awaits)?;
            }
            if !(stage.moves.is_empty() && stage.raises.is_empty()) {
                let blocks = plan.fill([(&[][..], &*stage.moves, &*stage.raises)]);
                device.launch(stream, plan, blocks.min(manner.max_blocks), false)?;
            }
        }
        Ok(())
    }

    /// Empties the batch, and keeps its memory.
    pub fn clear(&mut self) {
        for stage in [&mut self.push, &mut self.pull, &mut self.finish] {
            stage.awaits.clear();
            stage.moves.clear();
            stage.raises.clear();
        }
        self.accesses.clear();
        (self.leaves_gpu, self.borrowed_at, self.sealed, self.opened) = (false, None, 0, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dependence_on_a_finished_operation_needs_a_new_batch() {
        let mut batch = Batch::default();
        batch.admit(Access::write(DeviceAddress(100), 10));
        batch.admit(Access::read(DeviceAddress(200), 10));
        batch.seal();
        assert!(!batch.admits(&Access::read(DeviceAddress(109), 1)));
        assert!(!batch.admits(&Access::write(DeviceAddress(90), 11)));
        assert!(!batch.admits(&Access::write(DeviceAddress(205), 1)));
        assert!(batch.admits(&Access::read(DeviceAddress(200), 10)));
        assert!(batch.admits(&Access::write(DeviceAddress(110), 90)));
    }

    #[test]
    fn neighbouring_moves_become_one() {
        let piece = |from, to, bytes| Move { from: DeviceAddress(from), to: DeviceAddress(to), bytes };
        let mut stage = Stage::default();
        for next in [piece(0, 100, 8), piece(8, 108, 8), piece(16, 200, 8), piece(50, 50, 0)] {
            stage.copy(next);
        }
        assert_eq!(stage.moves, [piece(0, 100, 16), piece(16, 200, 8)]);
    }
}
