//! The sends that a rank waited for before they had begun.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use onstream_node::trace::records::Kind;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::trace::Time;
use crate::trace::job::{Job, Process};
use crate::trace::replay::Operation;

#[derive(Default, Serialize)]
pub struct LateSender<'a> {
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

impl LateSender<'_> {
    pub fn lost(&self) -> Time {
        self.host + self.gpu
    }
}

/// A wait is blamed on the send that began last, for as long as that had not begun.
pub fn of<'a>(job: &'a Job, process: &Process, window: &RangeInclusive<Time>) -> Vec<LateSender<'a>> {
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
