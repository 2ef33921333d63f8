//! The stream work that has been promised and not yet launched.
//!
//! A batch has one or more *phases*, which run as batches of their own would, but share a launch.
//! Each phase has three stages: push, pull and finish.

use std::ops::Range;
use std::time::Instant;

use onstream_data::reduction::Reduction;
use smallvec::SmallVec;

use crate::device::{Device, DeviceAddress, Fault, Keep, Stream};
use crate::kernel::{Flag, MAX_FLAGS, MAX_MOVES, Move, Plan, STAGES, View, Work};

/// Batches finish in the order of their ids, which start at 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct BatchId(pub u64);

/// The most that one operation adds.
const FLAGS_PER_OPERATION: usize = 2;
const MOVES_PER_OPERATION: usize = 2;
const ACCESSES_PER_OPERATION: usize = 2;
const MAX_ACCESSES: usize = 4 * MAX_MOVES;
const STAGES_PER_PHASE: usize = 3;

/// With this much for each spinning block, a stage gains more from the whole GPU than it loses by a launch of its own.
const WIDE_BYTES_PER_BLOCK: usize = 1 << 20;

/// A use of one of the program's buffers.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    start: usize,
    end: usize,
    writes: bool,
}

impl Access {
    #[inline]
    pub fn read(view: &View) -> Self {
        let Range { start, end } = view.bounds();
        Self { start, end, writes: false }
    }

    #[inline]
    pub fn write(view: &View) -> Self {
        Self { writes: true, ..Self::read(view) }
    }

    fn conflicts_with(self, other: Self) -> bool {
        (self.writes || other.writes) && self.start < other.end && other.start < self.end
    }
}

#[derive(Default)]
pub struct Stage {
    awaits: Vec<Flag>,
    moves: Vec<Move>,
    raises: Vec<Flag>,
}

impl Stage {
    #[inline(always)]
    pub fn wait_for(&mut self, flag: Flag) {
        add_flag(&mut self.awaits, flag);
    }

    #[inline(always)]
    pub fn raise(&mut self, flag: Flag) {
        add_flag(&mut self.raises, flag);
    }

    #[inline(always)]
    pub fn copy(&mut self, next: Move) {
        if next.bytes > 0 && !self.moves.last_mut().is_some_and(|last| last.lengthen(&next)) {
            self.moves.push(next);
        }
    }

    /// The last move, if it makes the value that `next` is folded into. One pass then does both.
    fn leader_of(&self, next: &Move, reduction: Reduction) -> Option<usize> {
        let last = self.moves.iter().rposition(|last| last.bytes > 0)?;
        self.moves[last].leads_to(next, reduction).then_some(last)
    }

    /// Combines the source of `next` into its target.
    pub fn fold(&mut self, next: Move, reduction: Reduction) {
        let leader = self.leader_of(&next, reduction).unwrap_or_else(|| {
            self.moves.push(next.standing());
            self.moves.len() - 1
        });
        let operand = self.moves[leader].add_operand(&next, reduction);
        self.moves.push(operand);
    }

    fn is_busy(&self) -> bool {
        !self.moves.is_empty() || self.flag_count() > 0
    }

    fn flag_count(&self) -> usize {
        self.awaits.len() + self.raises.len()
    }
}

#[inline(always)]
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
    /// The most blocks for a kernel that spins, and for one that does not.
    pub spinning_blocks: u32,
    pub blocks: u32,
}

#[derive(Default)]
pub struct Batch {
    stages: [Stage; STAGES],
    /// The first stage of the phase that operations are added to.
    phase: usize,
    earlier_moves: usize,
    earlier_flags: usize,
    /// So many more operations are sure to fit.
    room: usize,
    pub leaves_gpu: bool,
    /// The host can wait for no operation of this batch, or of an earlier one.
    pub is_unwatched: bool,
    /// How many records had arrived when this phase first promised to pull from a loan. The lender
    /// may hold its stream for that pull, so whatever arrived later may depend on it.
    pub borrowed_at: Option<u64>,
    /// Those of this phase.
    accesses: Vec<Access>,
    /// Whatever is added from now on may depend on this many of the accesses.
    sealed: usize,
    opened: Option<Instant>,
}

impl Batch {
    /// Waits for nothing, so that it never holds up a peer.
    #[inline(always)]
    pub fn push(&mut self) -> &mut Stage {
        &mut self.stages[self.phase]
    }

    #[inline(always)]
    pub fn pull(&mut self) -> &mut Stage {
        &mut self.stages[self.phase + 1]
    }

    /// Waits until peers have finished reading our buffers.
    pub fn finish(&mut self) -> &mut Stage {
        &mut self.stages[self.phase + 2]
    }

    /// Whether this phase has work after its push stage.
    pub fn has_more_than_pushes(&self) -> bool {
        self.used_stages()[self.phase + 1..].iter().any(Stage::is_busy)
    }

    pub(super) fn first_busy_stage(&mut self) -> &mut Stage {
        let first = self.used_stages().iter().position(Stage::is_busy);
        &mut self.stages[first.unwrap_or(0)]
    }

    /// The place of the current phase's first stage.
    pub fn phase(&self) -> u8 {
        self.phase.try_into().expect("a batch has few stages")
    }

    pub(super) fn used_stages(&self) -> &[Stage] {
        &self.stages[..self.phase + STAGES_PER_PHASE]
    }

    /// When the first operation was added, if any was.
    pub fn opened(&self) -> Option<Instant> {
        self.opened
    }

    /// The moves of one phase run in no order, so a new one must not depend on an earlier one.
    #[inline(always)]
    pub fn conflicts_with(&self, access: Access) -> bool {
        self.sealed > 0
            && self.accesses[..self.sealed].iter().any(move |earlier| earlier.conflicts_with(access))
    }

    /// Whether a fold would become part of the last move, and so not depend on it.
    pub fn absorbs(&self, next: &Move, reduction: Reduction) -> bool {
        self.stages[self.phase + 1].leader_of(next, reduction).is_some()
    }

    #[inline]
    fn totals(&self) -> (usize, usize) {
        let add = |(moves, flags), stage: &Stage| (moves + stage.moves.len(), flags + stage.flag_count());
        self.stages[self.phase..][..STAGES_PER_PHASE]
            .iter()
            .fold((self.earlier_moves, self.earlier_flags), add)
    }

    /// Must be asked once for each operation.
    #[inline(always)]
    pub fn has_room(&mut self) -> bool {
        if self.room == 0 && !self.measure_room() {
            return false;
        }
        self.room -= 1;
        true
    }

    #[inline(never)]
    fn measure_room(&mut self) -> bool {
        let (moves, flags) = self.totals();
        self.room = ((MAX_MOVES - moves) / MOVES_PER_OPERATION)
            .min((MAX_FLAGS - flags) / FLAGS_PER_OPERATION)
            .min(MAX_ACCESSES.saturating_sub(self.accesses.len()) / ACCESSES_PER_OPERATION);
        self.room > 0
    }

    /// False if the batch has no phase left.
    pub fn begin_phase(&mut self) -> bool {
        let has_room = self.phase + 2 * STAGES_PER_PHASE <= STAGES;
        if has_room {
            (self.earlier_moves, self.earlier_flags) = self.totals();
            self.phase += STAGES_PER_PHASE;
            self.forget_accesses();
        }
        has_room
    }

    fn forget_accesses(&mut self) {
        self.accesses.clear();
        (self.borrowed_at, self.sealed) = (None, 0);
    }

    #[inline(always)]
    pub fn admit(&mut self, access: Access) {
        self.accesses.push(access);
        self.is_unwatched = false;
        self.opened.get_or_insert_with(Instant::now);
    }

    pub fn seal(&mut self) {
        self.sealed = self.accesses.len();
    }

    /// Whether the program has been told that all of it is over.
    pub fn is_sealed(&self) -> bool {
        self.sealed == self.accesses.len()
    }

    /// Whether a stage raises this flag to just this value.
    pub fn raises(&self, address: DeviceAddress, value: u64) -> bool {
        self.used_stages().iter().any(|stage| stage.raises.contains(&Flag { address, value }))
    }

    /// The stages that have something to do.
    fn work(&self) -> impl Iterator<Item = Work<'_>> + Clone {
        let phases = self.used_stages().chunks(STAGES_PER_PHASE).zip((0..).step_by(STAGES_PER_PHASE));
        phases.flat_map(|(stages, phase)| {
            let busy = stages.iter().zip(phase..).filter(|(it, _)| it.is_busy());
            busy.enumerate().map(move |(nth, (Stage { awaits, moves, raises }, place))| Work {
                place,
                joins: phase > 0 && nth == 0,
                awaits,
                moves,
                raises,
            })
        })
    }

    /// Plans one kernel that spins.
    pub fn plan_whole(&self, plan: &mut Plan) {
        plan.leaves_gpu = self.leaves_gpu;
        plan.fill(self.work());
    }

    pub fn enqueue(
        &self,
        device: &mut dyn Device,
        plan: &mut Plan,
        stream: Stream,
        manner: Manner,
    ) -> Result<(), Fault> {
        plan.leaves_gpu = self.leaves_gpu;
        let mut launch = |device: &mut dyn Device, work: &[Work], most: u32| {
            let blocks = plan.fill(work.iter().copied().filter(Work::is_busy)).min(most);
            if plan.is_empty() {
                Ok(())
            } else {
                device.launch(stream, plan, blocks, manner.spins, Keep::UntilMarked)
            }
        };
        let mut spinning = SmallVec::<[Work; STAGES]>::new();
        for work in self.work() {
            if manner.spins && work.bytes() < WIDE_BYTES_PER_BLOCK * manner.spinning_blocks as usize {
                spinning.push(work);
                continue;
            }
            if manner.spins {
                spinning.push(Work { joins: false, moves: &[], raises: &[], ..work });
                launch(device, &std::mem::take(&mut spinning), manner.spinning_blocks)?;
            } else if !work.awaits.is_empty() {
                device.wait_flags(stream, work.awaits)?;
            }
            launch(device, &[Work { joins: false, awaits: &[], ..work }], manner.blocks)?;
        }
        launch(device, &spinning, manner.spinning_blocks)
    }

    /// Empties the batch, and keeps its memory.
    pub fn clear(&mut self) {
        for stage in &mut self.stages[..self.phase + STAGES_PER_PHASE] {
            stage.awaits.clear();
            stage.moves.clear();
            stage.raises.clear();
        }
        self.forget_accesses();
        (self.phase, self.earlier_moves, self.earlier_flags, self.room) = (0, 0, 0, 0);
        (self.leaves_gpu, self.opened) = (false, None);
    }
}

#[cfg(test)]
mod tests {
    use onstream_data::reduction::{Element, Operator};

    use super::*;

    fn block(address: usize, len: usize) -> View {
        View::block(DeviceAddress(address), len)
    }

    fn piece(from: usize, to: usize, bytes: usize) -> Move {
        Move::between(&block(from, bytes), &block(to, bytes))
    }

    #[test]
    fn only_a_dependence_on_a_finished_operation_needs_a_new_phase() {
        let mut batch = Batch::default();
        batch.admit(Access::write(&block(100, 10)));
        batch.admit(Access::read(&block(200, 10)));
        assert!(!batch.conflicts_with(Access::read(&block(109, 1))));
        batch.seal();
        assert!(batch.conflicts_with(Access::read(&block(109, 1))));
        assert!(batch.conflicts_with(Access::write(&block(90, 11))));
        assert!(batch.conflicts_with(Access::write(&block(205, 1))));
        assert!(!batch.conflicts_with(Access::read(&block(200, 10))));
        assert!(!batch.conflicts_with(Access::write(&block(110, 90))));
    }

    #[test]
    fn a_batch_takes_operations_until_its_plan_is_full() {
        let mut batch = Batch::default();
        for _ in 0..2 {
            let mut moves = 0;
            while batch.has_room() {
                batch.push().copy(piece(16 * moves, 16 * moves + 8, 8));
                moves += 1;
            }
            assert_eq!(moves, MAX_MOVES - 1);
            batch.clear();
        }
    }

    #[test]
    fn the_first_stage_of_a_later_phase_joins() {
        let mut batch = Batch::default();
        batch.push().copy(piece(0, 100, 8));
        batch.pull().copy(piece(200, 300, 8));
        assert!(batch.begin_phase());
        batch.pull().copy(piece(300, 400, 8));
        batch.finish().wait_for(Flag::default());
        assert_eq!(Vec::from_iter(batch.work().map(|work| work.joins)), [false, false, true, false]);
    }

    #[test]
    fn neighbouring_moves_become_one() {
        let mut stage = Stage::default();
        for next in [piece(0, 100, 8), piece(8, 108, 8), piece(16, 200, 8), piece(50, 50, 0)] {
            stage.copy(next);
        }
        assert_eq!(stage.moves, [piece(0, 100, 16), piece(16, 200, 8)]);
    }

    #[test]
    fn folds_into_one_target_take_one_pass() {
        let reduction = Reduction::new(Operator::BitOr, Element::Byte).unwrap();
        let mut stage = Stage::default();
        stage.copy(piece(0, 100, 8));
        for next in [piece(10, 100, 8), piece(20, 100, 8), piece(30, 200, 8)] {
            stage.fold(next, reduction);
        }
        assert_eq!(Vec::from_iter(stage.moves.iter().map(|next| next.bytes)), [8, 0, 0, 8, 0]);
    }
}
