//! Launching kernels that keep coming in the same order as one graph.
//!
//! Once the host runs ahead, launches are all that a step costs, and a graph of any length costs the host
//! less than one plain launch. So a kernel is *kept back* while that has paid before, and those that
//! follow it on its stream join its *run*. Runs are learnt in a tree, with a node for each beginning.

use std::sync::Arc;
use std::time::{Duration, Instant};

use onstream_driver::Status;
use onstream_engine::device::{Keep, Launch, Shape, Stream, Taken};
use rustc_hash::FxHashMap;

use super::chain::{Chain, Launches, Proven};

/// A graph takes as long to make as this many launches save.
const REPEATS_BEFORE_A_GRAPH: u32 = 16;
/// The first kernel waits for the rest.
const LONGEST_RUN: usize = 16;
const MAX_NODES: usize = 2048;
const MAX_GRAPHS: usize = 256;
/// A full tree starts afresh after this many launches that it had no room for.
const MISSES_BEFORE_FORGETTING: u32 = 1 << 18;

/// What keeping a kernel back has saved, less what it has delayed the GPU by, in nanoseconds.
#[derive(Clone, Copy)]
struct Balance(i64);

impl Balance {
    const SAVING: i64 = 2000;
    /// Lets a loser try again, at a cost of this much for each of its launches.
    const ALLOWANCE: i64 = 50;
    /// Outlasts the thread's being descheduled.
    const MOST: i64 = 2_000_000;
    const NEW: Self = Self(-2 * Self::ALLOWANCE);

    fn allows_keeping(&mut self) -> bool {
        self.0 += if self.0 < 0 { Self::ALLOWANCE } else { 0 };
        self.0 >= 0
    }

    fn book(&mut self, was_joined: bool, delay: Duration) {
        let delay = i64::try_from(delay.as_nanos()).map_or(Self::MOST, |delay| delay.min(Self::MOST));
        self.0 = (self.0 + i64::from(was_joined) * Self::SAVING - delay).min(Self::MOST);
    }
}

enum Replay {
    /// So many runs have ended here.
    Counting(u32),
    Graph(Chain),
    /// The driver would not make a graph of them.
    Unfit,
}

struct Node {
    kernel: Arc<Proven>,
    balance: Balance,
    replay: Replay,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Parent {
    /// Launches of one graph never overlap, so each stream has its own.
    Start(Stream),
    Node(usize),
}

/// The run that is being kept back.
struct Run {
    stream: Stream,
    last: usize,
    /// When its last kernel was kept back on its own account, and how much delay is free.
    wager: Option<(Instant, Duration)>,
    has_program_kernel: bool,
    has_batch: bool,
}

/// The context must be current for every method that can launch.
#[derive(Default)]
pub struct Runs {
    nodes: Vec<Node>,
    edges: FxHashMap<(Parent, Shape), usize>,
    graphs: usize,
    misses: u32,
    run: Option<Run>,
    launches: Launches,
    /// Kernels that were launched in graphs, and the batches among them that shared one with the program.
    pub replayed: u64,
    pub paired: u64,
}

impl Runs {
    pub fn is_keeping(&self) -> bool {
        self.run.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The driver has accepted this launch.
    pub fn prove(&mut self, stream: Stream, launch: &Launch) {
        let kernel = Proven { shape: launch.shape, parameter_sizes: launch.parameter_sizes.into() };
        self.add(Parent::Start(stream), Arc::new(kernel));
    }

    fn add(&mut self, parent: Parent, kernel: Arc<Proven>) -> Option<usize> {
        (self.nodes.len() < MAX_NODES).then(|| {
            self.edges.insert((parent, kernel.shape), self.nodes.len());
            self.nodes.push(Node { kernel, balance: Balance::NEW, replay: Replay::Counting(0) });
            self.nodes.len() - 1
        })
    }

    /// The node that a kernel makes of the run, if it can join.
    fn extend(&mut self, stream: Stream, shape: Shape) -> Option<usize> {
        let parent = Parent::Node(self.run.as_ref().filter(|run| run.stream == stream)?.last);
        self.edges.get(&(parent, shape)).copied().or_else(|| {
            let alone = *self.edges.get(&(Parent::Start(stream), shape))?;
            self.add(parent, Arc::clone(&self.nodes[alone].kernel))
        })
    }

    /// Unless it is taken, all earlier kernels have been launched.
    ///
    /// # Safety
    /// The launch's parameters are as its kernel takes them.
    pub unsafe fn take(&mut self, stream: Stream, launch: &Launch, keep: Keep) -> Result<Taken, Status> {
        let joined = self.extend(stream, launch.shape);
        self.settle_wager(joined.is_some());
        if joined.is_none() {
            self.release()?;
        }
        let Some(last) = joined.or_else(|| self.edges.get(&(Parent::Start(stream), launch.shape)).copied())
        else {
            return Ok(self.miss());
        };
        let node = &mut self.nodes[last];
        // SAFETY: by the caller's word.
        unsafe { self.launches.push(&node.kernel, launch.parameters as _) };
        let run = self.run.get_or_insert(Run {
            stream,
            last,
            wager: None,
            has_program_kernel: false,
            has_batch: false,
        });
        run.last = last;
        run.has_batch |= keep == Keep::UntilMarked;
        run.has_program_kernel |= matches!(keep, Keep::IfItPays { .. });
        // The limit of dynamic shared memory can change without our hearing of it.
        let has_room = self.launches.len() < LONGEST_RUN && launch.shape.shared_bytes == 0;
        match keep {
            Keep::UntilMarked if has_room => {}
            Keep::IfItPays { free } if has_room && node.balance.allows_keeping() => {
                run.wager = Some((Instant::now(), free));
            }
            _ => return self.release().map(|()| Taken::Launched),
        }
        Ok(Taken::Kept)
    }

    fn settle_wager(&mut self, was_joined: bool) {
        if let Some(run) = &mut self.run
            && let Some((since, free)) = run.wager.take()
        {
            self.nodes[run.last].balance.book(was_joined, since.elapsed().saturating_sub(free));
        }
    }

    #[cold]
    fn miss(&mut self) -> Taken {
        if self.nodes.len() < MAX_NODES {
            return Taken::Unproven;
        }
        self.count_miss();
        Taken::No
    }

    fn count_miss(&mut self) {
        self.misses += 1;
        if self.misses == MISSES_BEFORE_FORGETTING {
            self.forget();
        }
    }

    /// Launches what has been kept back.
    pub fn release(&mut self) -> Result<(), Status> {
        self.settle_wager(false);
        let Some(Run { stream, last, has_program_kernel, has_batch, .. }) = self.run.take() else {
            return Ok(());
        };
        let (replay, launches) = (&mut self.nodes[last].replay, &mut self.launches);
        let is_due = matches!(replay, Replay::Counting(REPEATS_BEFORE_A_GRAPH));
        let is_miss = is_due && self.graphs == MAX_GRAPHS;
        match replay {
            Replay::Counting(count) if !is_due => *count += 1,
            Replay::Counting(_) if !is_miss => {
                *replay = Chain::new(launches).map_or(Replay::Unfit, Replay::Graph);
                self.graphs += 1;
            }
            _ => {}
        }
        if let Replay::Graph(chain) = replay
            && chain.launch(stream, launches).is_err()
        {
            *replay = Replay::Unfit;
        }
        let launched = if let Replay::Graph(_) = replay {
            self.replayed += launches.len() as u64;
            self.paired += u64::from(has_program_kernel && has_batch);
            Ok(())
        } else {
            launches.launch_each(stream)
        };
        launches.clear();
        if is_miss {
            self.count_miss();
        }
        launched
    }

    /// Its handle may come back for another.
    pub fn forget_stream(&mut self, stream: Stream) {
        self.edges.retain(|(parent, _), _| *parent != Parent::Start(stream));
    }

    /// Nothing may be kept back.
    pub fn forget(&mut self) {
        *self = Self { replayed: self.replayed, paired: self.paired, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of these launches are kept back, given what follows each and how soon.
    fn kept(launches: u32, next: impl Fn(u32) -> (bool, Duration)) -> u32 {
        let (mut balance, mut kept) = (Balance::NEW, 0);
        for (was_joined, delay) in (0..launches).map(next) {
            if balance.allows_keeping() {
                balance.book(was_joined, delay);
                kept += 1;
            }
        }
        kept
    }

    #[test]
    fn a_kernel_that_the_host_works_after_is_hardly_ever_kept_back() {
        assert_eq!(kept(10_000, |_| (true, Duration::from_millis(1))), 1);
    }

    #[test]
    fn a_rare_delay_does_not_end_a_habit_that_pays() {
        let delay = |launch| Duration::from_micros(if launch % 1000 == 999 { 500 } else { 1 });
        assert_eq!(kept(10_000, |launch| (true, delay(launch))), 9999);
    }
}
