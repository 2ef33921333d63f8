//! Following what the program's kernels do with a pipe.

use std::time::{Duration, Instant};

use super::flags::Row;
use super::{Flow, LOOKS_PER_TURN, Pipe, PipeId, Starter, Work};
use crate::device::Fault;
use crate::messages::Engine;

const PATIENCE: Duration = Duration::from_millis(100);

impl Pipe {
    pub(super) fn watch_marks(&mut self) {
        let count = if self.handle.is_some() && self.run.is_some() && self.needs_marks() {
            self.partitions
        } else {
            0
        };
        self.unmarked.clear();
        self.unmarked.extend(0..count);
    }

    /// The round that kernels have got to, as far as it concerns the host.
    fn round_of_kernels(&self) -> u64 {
        match self.flow {
            Flow::Out(_) => self.flags.cleared(),
            Flow::In(_) | Flow::Work(Work::Nothing) => self.flags.started(),
            Flow::Work(_) => self.round + u64::from(self.run.is_none() && self.partitions > 0),
        }
    }
}

impl Engine {
    /// Programs start a receive again while a kernel has yet to see the last round arrive. That kernel
    /// would take the new round for its own, and might wait for ever.
    pub(super) fn let_kernels_see_the_end(&mut self, id: PipeId) {
        let pipe = self.pipes.get(id);
        let is_awaited = pipe.handle.as_ref().is_some_and(|handle| handle.is_live && handle.is_awaited);
        if !is_awaited || pipe.round == 0 || pipe.is_active() || matches!(pipe.flow, Flow::Out(_)) {
            return;
        }
        let (start, mut unseen) = (Instant::now(), 0..pipe.partitions);
        while !self.timeline.is_program_idle() {
            let pipe = self.pipes.get(id);
            let Some(first) = unseen.find(|&it| pipe.flags.round_of(Row::Seen, it) < pipe.round) else {
                return;
            };
            unseen.start = first;
            if start.elapsed() > PATIENCE {
                return pipe.handle.iter_mut().for_each(|handle| handle.is_awaited = false);
            }
            self.progress();
            self.timeline.probe_busy_streams();
            std::thread::yield_now();
        }
    }

    /// Returns whether they have done anything new.
    pub(super) fn hear_kernels(&mut self, pipe: &mut Pipe) -> bool {
        if let Some(misuse) = pipe.flags.take_misuse() {
            self.timeline.give_up(Fault(misuse));
        }
        self.open_door(pipe);
        let round = pipe.round_of_kernels();
        let is_kernels = pipe.handle.as_ref().is_some_and(|handle| handle.starter != Starter::Host);
        let mut moved = is_kernels && round > pipe.round && pipe.pieces.is_empty();
        if moved {
            pipe.begin(round, None);
        }
        let mut copied = 0..0;
        for _ in 0..pipe.unmarked.len().min(LOOKS_PER_TURN) {
            let partition = pipe.unmarked.pop_front().expect("the loop is no longer");
            if pipe.flags.round_of(Row::Copied, partition) >= pipe.round {
                if copied.end != partition {
                    self.report_copies(pipe, std::mem::replace(&mut copied, partition..partition));
                }
                copied.end += 1;
            } else if pipe.flags.round_of(Row::Ready, partition) == pipe.round && self.takes_its_turn(pipe) {
                pipe.mark(partition);
            } else {
                pipe.unmarked.push_back(partition);
                continue;
            }
            moved = true;
        }
        self.report_copies(pipe, copied);
        moved
    }

    /// A kernel may be spinning for this pipe, and the program will not launch or test anything for it.
    pub(super) fn hurry_for_kernels(&mut self, pipe: &Pipe) {
        if pipe.is_busy() {
            self.timeline.look_for_faults();
        }
        if !pipe.pieces.is_empty() {
            self.flush();
        }
        if let Some(&(batch, ..)) =
            pipe.landing.0.front().filter(|(batch, ..)| *batch > self.timeline.finished())
        {
            self.publish();
            if !self.timeline.has_finished(batch) && !self.timeline.may_call_driver() {
                self.settle();
            }
        }
    }
}
