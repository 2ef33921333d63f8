//! Runs one block's threads in turn, from barrier to barrier.

use std::{cell::Cell, mem, rc::Rc, time::Duration};

use super::{
    Launch,
    contract::{BlockRecord, Pause},
    fiber::{Fiber, Stacks},
};
use crate::error::{Error, Result};

/// A block that only ever meets at barriers may be polling, so the others get a turn after this many.
const BARRIERS_PER_TURN: u32 = 256;

pub enum Progress {
    Finished,
    /// Each thread sleeps, for at least this long, or waits for one that does.
    Asleep(Duration),
}

pub struct Block<'a> {
    launch: &'a Launch,
    record: Rc<BlockRecord>,
    runnable: Vec<Fiber<'a>>,
    at_barrier: Vec<Fiber<'a>>,
    votes: u32,
    last_barrier_votes: u32,
    /// The `__shared__` variables, while other blocks have their turn.
    saved_storage: Vec<u8>,
}

impl<'a> Block<'a> {
    #[expect(clippy::cast_possible_truncation, reason = "each is below a u32 size")]
    pub fn new(launch: &'a Launch, index: usize) -> Self {
        let [columns, rows, _] = launch.shape.grid.map(|size| size as usize);
        let index = [index % columns, index / columns % rows, index / columns / rows];
        let record = Rc::new(BlockRecord {
            index: index.map(|coordinate| coordinate as u32),
            size: launch.shape.block,
            grid_size: launch.shape.grid,
            next_thread: Cell::default(),
            unstarted_threads: Cell::new(launch.shape.threads_per_block()),
        });
        Self {
            launch,
            record,
            runnable: Vec::new(),
            at_barrier: Vec::new(),
            votes: 0,
            last_barrier_votes: 0,
            saved_storage: Vec::new(),
        }
    }

    /// Runs the block until it ends or has to wait.
    pub fn advance(&mut self, stacks: &mut Stacks) -> Result<Progress> {
        let image = &self.launch.image;
        if !self.saved_storage.is_empty() {
            // SAFETY: the storage is this thread's own, and no fiber is running.
            unsafe { &mut *image.block_storage() }.copy_from_slice(&self.saved_storage);
        }
        let progress = self.take_turn(stacks)?;
        if let Progress::Asleep(_) = progress {
            // SAFETY: the storage is this thread's own, and no fiber is running.
            unsafe { &*image.block_storage() }.clone_into(&mut self.saved_storage);
        }
        Ok(progress)
    }

    fn take_turn(&mut self, stacks: &mut Stacks) -> Result<Progress> {
        for _ in 0..BARRIERS_PER_TURN {
            if let Some(nanoseconds) = self.run_each_thread(stacks)? {
                return Ok(Progress::Asleep(Duration::from_nanos(nanoseconds.into())));
            }
            if self.at_barrier.is_empty() {
                return Ok(Progress::Finished);
            }
            // Threads that have ended count as having arrived.
            self.last_barrier_votes = mem::take(&mut self.votes);
            mem::swap(&mut self.runnable, &mut self.at_barrier);
        }
        Ok(Progress::Asleep(Duration::ZERO))
    }

    /// Runs each thread up to its next pause. Returns the shortest sleep, if any thread sleeps.
    fn run_each_thread(&mut self, stacks: &mut Stacks) -> Result<Option<u32>> {
        let mut shortest_sleep = None;
        let mut sleepers = Vec::new();
        let mut runnable = self.runnable.drain(..);
        loop {
            let mut fiber = match runnable.next() {
                Some(fiber) => fiber,
                None if self.record.unstarted_threads.get() == 0 => break,
                None => Fiber::new(self.launch, Rc::clone(&self.record), stacks),
            };
            match fiber.resume(self.last_barrier_votes) {
                None => fiber.finish(stacks),
                Some((Pause::Barrier, vote)) => {
                    self.votes += vote;
                    self.at_barrier.push(fiber);
                }
                Some((Pause::Sleep, sleep)) => {
                    shortest_sleep = Some(shortest_sleep.unwrap_or(u32::MAX).min(sleep));
                    sleepers.push(fiber);
                }
                Some((Pause::Trap, _)) => return Err(Error::LAUNCH_FAILED),
            }
        }
        drop(runnable);
        self.runnable.append(&mut sleepers);
        Ok(shortest_sleep)
    }
}
