//! A whole job on one clock, with each send joined to its receive.

mod alignment;
mod process;
mod warnings;

use onstream_node::membership::messages::JobId;
use onstream_node::trace::records::{Kind, Link};
pub use process::Process;
use rustc_hash::FxHashMap;

use super::Time;
use super::clocks::GpuClock;
use super::files::{self, Found};
use super::replay::Operation;

/// Times count from its first record.
pub struct Job {
    pub id: JobId,
    pub processes: Vec<Process>,
    pub nodes: usize,
    pub duration: Time,
    /// How far the clocks of two nodes may be out.
    pub uncertainty: Time,
    pub warnings: Vec<String>,
    /// Indices of processes, by their nodes and slots.
    seats: FxHashMap<(usize, u32), usize>,
    /// The node of each rank.
    homes: FxHashMap<u32, usize>,
}

impl Job {
    pub fn new(Found { processes: files, other_jobs }: Found) -> Result<Self, files::Error> {
        let (id, mut nodes, mut processes) = (files[0].header.job, FxHashMap::default(), Vec::new());
        let (mut seats, mut homes) = (FxHashMap::default(), FxHashMap::default());
        for files in files {
            let next = nodes.len();
            let process = Process::new(*nodes.entry(files.header.node.clone()).or_insert(next), files)?;
            seats.extend(process.slot.map(|slot| ((process.node, slot), processes.len())));
            homes.extend(process.rank().map(|rank| (rank, process.node)));
            processes.push(process);
        }
        let (nodes, warnings) = (nodes.len(), Vec::new());
        let mut job = Self { id, processes, nodes, duration: 0.0, uncertainty: 0.0, warnings, seats, homes };
        job.place_gpu_work();
        job.pair_messages();
        job.align_nodes();
        job.warn(other_jobs);
        Ok(job)
    }

    /// The process at the other end of one of `from`'s links.
    fn far_end(&self, from: &Process, link: Link) -> Option<usize> {
        let node = if link.node == Link::NEAR { from.node } else { *self.homes.get(&link.node)? };
        self.seats.get(&(node, link.slot)).copied()
    }

    pub fn far_rank(&self, from: &Process, link: Link) -> Option<u32> {
        self.processes[self.far_end(from, link)?].rank()
    }

    pub fn partner_of(&self, operation: &Operation) -> Option<(&Process, &Operation)> {
        operation
            .partner
            .map(|(process, index)| (&self.processes[process], &self.processes[process].operations[index]))
    }

    /// Ranks that share a GPU share its clock.
    fn place_gpu_work(&mut self) {
        let mut sightings = FxHashMap::<_, Vec<_>>::default();
        for process in &self.processes {
            for &(stamp, seen, batch) in &process.sightings {
                sightings.entry(process.gpu_of(batch)).or_default().push((stamp, seen));
            }
        }
        let clocks: FxHashMap<_, _> =
            sightings.into_iter().filter_map(|(gpu, seen)| Some((gpu, GpuClock::new(seen)?))).collect();
        self.processes.iter_mut().for_each(|process| process.place_stages(&clocks));
    }

    fn pair_messages(&mut self) {
        let (mut sends, mut receives) = (FxHashMap::default(), Vec::new());
        for (own, process) in self.processes.iter().enumerate() {
            for (index, operation) in process.operations.iter().enumerate() {
                let Some((link, number)) = operation.ordinal else { continue };
                match (operation.kind, self.far_end(process, link)) {
                    (Kind::Send, Some(other)) => _ = sends.insert((own, other, number), index),
                    (Kind::Receive, Some(other)) => receives.push(((other, own, number), index)),
                    _ => {}
                }
            }
        }
        for (key @ (from, to, _), receive) in receives {
            let Some(send) = sends.remove(&key) else { continue };
            let path =
                self.processes[from].operations[send].path.max(self.processes[to].operations[receive].path);
            for ((process, index), partner) in [((from, send), (to, receive)), ((to, receive), (from, send))]
            {
                let operation = &mut self.processes[process].operations[index];
                (operation.partner, operation.path) = (Some(partner), path);
            }
        }
    }
}
