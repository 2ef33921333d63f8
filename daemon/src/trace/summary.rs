//! Who talks to whom, in what sizes, and who keeps whom waiting.

mod late_senders;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use onstream_node::trace::records::{Kind, Pause};
use serde::Serialize;

use super::Time;
use super::job::{Job, Process};
use late_senders::LateSender;

/// Beyond this many ranks, neighbours share a row and a column.
const MATRIX_SIDE: u32 = 32;
const MOST_LATE_SENDERS: usize = 12;

#[derive(Default, Serialize)]
pub struct Summary<'a> {
    messages: Traffic,
    collectives: u64,
    skipped_syncs: u64,
    kept_syncs: u64,
    ranks: u32,
    ranks_per_cell: u32,
    /// From, to, and how much.
    matrix: Vec<(u32, u32, Traffic)>,
    /// By the bits that a size takes.
    sizes: BTreeMap<u32, Traffic>,
    late_senders: Vec<LateSender<'a>>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Traffic {
    count: u64,
    bytes: u64,
}

impl Traffic {
    fn add(&mut self, bytes: u64) {
        (self.count, self.bytes) = (self.count + 1, self.bytes.saturating_add(bytes));
    }
}

impl<'a> Summary<'a> {
    pub fn new(job: &'a Job, window: &RangeInclusive<Time>) -> Self {
        let ranks =
            job.processes.iter().filter_map(Process::rank).max().map_or(0, |last| last.saturating_add(1));
        let ranks_per_cell = ranks.div_ceil(MATRIX_SIDE).max(1);
        let (mut summary, mut matrix) = (Self { ranks, ranks_per_cell, ..Self::default() }, BTreeMap::new());
        for process in &job.processes {
            let operations = process.operations.iter().filter(|operation| window.contains(&operation.called));
            summary.collectives += operations.clone().filter(|it| it.kind == Kind::Collective).count() as u64;
            for message in operations.filter(|it| matches!(it.kind, Kind::Send | Kind::Put | Kind::Get)) {
                summary.messages.add(message.bytes);
                summary
                    .sizes
                    .entry(u64::BITS - message.bytes.leading_zeros())
                    .or_default()
                    .add(message.bytes);
                let peer = message.ordinal.and_then(|(link, _)| job.far_rank(process, link));
                if let Some((own, peer)) = process.rank().zip(peer) {
                    let [from, to] = if message.kind == Kind::Get { [peer, own] } else { [own, peer] };
                    let cell = (from / ranks_per_cell, to / ranks_per_cell);
                    matrix.entry(cell).or_insert_with(Traffic::default).add(message.bytes);
                }
            }
            for pause in process.pauses.iter().filter(|pause| window.contains(&pause.entered)) {
                summary.skipped_syncs += u64::from(pause.kind == Pause::SkippedSync);
                summary.kept_syncs += u64::from(pause.kind == Pause::KeptSync);
            }
            summary.late_senders.extend(late_senders::of(job, process, window));
        }
        summary.matrix = matrix.into_iter().map(|((from, to), traffic)| (from, to, traffic)).collect();
        summary.late_senders.sort_by(|a, b| b.lost().total_cmp(&a.lost()));
        summary.late_senders.truncate(MOST_LATE_SENDERS);
        summary
    }
}
