//! Runs a grid: as many blocks at once as the emulated device has room for.

use std::{collections::VecDeque, time::Duration};

use super::{
    Launch,
    block::{Block, Progress},
    fiber::Stacks,
};
use crate::{device, error::Result, pacing::Backoff, queue::Worker};

pub fn run(launch: &Launch, worker: &mut Worker) -> Result {
    let blocks = launch.shape.blocks();
    let per_multiprocessor = device::blocks_per_multiprocessor(launch.shape.threads_per_block());
    let room = (device::MULTIPROCESSORS * per_multiprocessor) as usize;
    // Blocks that are all resident start in no particular order. The others start by index.
    let first = worker.chaos.pick(if blocks <= room { blocks } else { 1 });
    let mut unstarted = (first..blocks).chain(0..first);

    let mut stacks = Stacks::borrow();
    let mut resident = VecDeque::new();
    let mut backoff = Backoff::default();
    loop {
        let mut shortest_sleep = Duration::MAX;
        let mut asleep = 0;
        while asleep < room {
            let waiting = (asleep < resident.len()).then(|| resident.pop_front());
            let start_next = || unstarted.next().map(|index| Block::new(launch, index));
            let Some(mut block) = waiting.flatten().or_else(start_next) else {
                break;
            };
            match block.advance(&mut stacks)? {
                Progress::Finished => backoff = Backoff::default(),
                Progress::Asleep(sleep) => {
                    shortest_sleep = shortest_sleep.min(sleep);
                    resident.push_back(block);
                    asleep += 1;
                }
            }
        }
        if resident.is_empty() {
            return Ok(());
        }
        worker.fault.check()?;
        backoff.wait(shortest_sleep);
    }
}
