//! Who talks to whom, in what sizes, and who keeps whom waiting.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use onstream_node::trace::records::{Kind, Pause};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Time;
use super::job::{Job, Process};
use super::replay::Operation;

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

#[derive(Default, Serialize)]
struct LateSender<'a> {
    sender: Option<u32>,
    receiver: Option<u32>,
    call: Option<&'a String>,
    site: Option<&'a String>,
    waits: u64,
    host: Time,
    gpu: Time,
    /// From the start of the longest wait to that of its send.
    worst: [Time; 2],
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
            summary.late_senders.extend(late_senders(job, process, window));
        }
        summary.matrix = matrix.into_iter().map(|((from, to), traffic)| (from, to, traffic)).collect();
        summary.late_senders.sort_by(|a, b| (b.host + b.gpu).total_cmp(&(a.host + a.gpu)));
        summary.late_senders.truncate(MOST_LATE_SENDERS);
        summary
    }
}

/// A wait is blamed on the send that began last, for as long as that had not begun.
fn late_senders<'a>(job: &'a Job, process: &Process, window: &RangeInclusive<Time>) -> Vec<LateSender<'a>> {
    let mut host_waits = BTreeMap::<usize, Vec<usize>>::new();
    for (index, operation) in process.operations.iter().enumerate() {
        let wait = operation.whole.map_or(operation.wait, |whole| process.operations[whole].wait);
        wait.into_iter().for_each(|wait| host_waits.entry(wait).or_default().push(index));
    }
    let on_host = host_waits.iter().map(|(&wait, operations)| {
        let pause = &process.pauses[wait];
        (false, [pause.entered, pause.left.unwrap_or(job.duration)], operations)
    });
    let on_gpu = process
        .stages
        .iter()
        .filter_map(|stage| Some((true, [stage.waiting?, stage.began], &stage.operations)));

    let mut senders = FxHashMap::<_, LateSender>::default();
    for (is_gpu, [since, until], operations) in
        on_host.chain(on_gpu).filter(|(_, [since, _], _)| window.contains(since))
    {
        let send_of = |receive: &Operation| {
            let (from, send) = job.partner_of(receive).filter(|(from, _)| from.rank() != process.rank())?;
            // A host that returns early waits only for the sender's call.
            let needs_data = is_gpu || receive.on_gpu.is_none_or(|[_, ended]| ended <= until);
            let began = send.on_gpu.filter(|_| needs_data).map_or(send.called, |[began, _]| began);
            (receive.kind == Kind::Receive).then_some((began, from, send))
        };
        let sends = operations.iter().filter_map(|&index| send_of(&process.operations[index]));
        let Some((began, from, send)) = sends.max_by(|a, b| a.0.total_cmp(&b.0)) else { continue };
        let lost = began.min(until) - since;
        if lost > 0.0 {
            let late = senders.entry((from.rank(), send.caller)).or_insert_with(|| LateSender {
                sender: from.rank(),
                receiver: process.rank(),
                call: from.calls.get(&{ send.caller.call }),
                site: from.sites.get(&{ send.caller.site }),
                ..LateSender::default()
            });
            late.waits += 1;
            *(if is_gpu { &mut late.gpu } else { &mut late.host }) += lost;
            if lost > late.worst[1] - late.worst[0] {
                late.worst = [since, since + lost];
            }
        }
    }
    senders.into_values().collect()
}
