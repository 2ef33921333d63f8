//! Payloads arrive whole by every path, and the report names the path.

use onstream_tests::counter::{DIRECT, ENQUEUED, MATCHED, OFF_NODE};
use onstream_tests::site::{self, Device};
use onstream_tests::{Job, Outcome, Outcomes};

/// How many messages `paths` says that it sent.
pub fn sent(outcome: &Outcome) -> u64 {
    outcome.printed("messages")[0].parse().expect("a count")
}

fn all_rerouted(job: Job) -> Outcomes {
    let outcomes = job.passes().counts_exactly(OFF_NODE, 0);
    outcomes.each(|outcome| outcome.require_equal(MATCHED, outcome.count(MATCHED), sent(outcome)))
}

fn sweep(cases: &str) -> Outcomes {
    all_rerouted(Job::new(&format!("paths {cases}")).on_every_path())
}

#[test]
fn small_device_messages_go_through_the_mailbox() {
    sweep("small_device").counts_exactly(DIRECT, 0).each(|outcome| {
        // Empty messages need no stream work.
        outcome.counts(ENQUEUED, sent(outcome) - 10..=sent(outcome));
    });
}

#[test]
fn large_device_messages_are_copied_once() {
    sweep("large_device").each(|outcome| {
        // Where ranks take turns, each handshake of a single copy would cost a time slice.
        let is_time_sliced = site::device() == Device::TimeSliced || outcome.was_run_with("CUEMU_MPS=0");
        match is_time_sliced || outcome.was_run_with("CUEMU_IPC=0") {
            true => outcome.counts(DIRECT, 0..=0),
            false => outcome.counts(DIRECT, sent(outcome) / 2..=sent(outcome)),
        }
    });
}

#[test]
fn host_messages_need_no_stream() {
    all_rerouted(Job::new("paths host")).counts_exactly(ENQUEUED, 0);
}

#[test]
fn host_and_device_buffers_meet() {
    sweep("host_and_device pinned registered managed");
}

#[test]
fn pool_and_mapped_memory() {
    sweep("pool vmm").counts(ENQUEUED, 400..);
}

#[test]
fn messages_larger_than_the_mailbox() {
    sweep("huge");
    all_rerouted(Job::new("paths huge_with_host"));
}

#[test]
fn smallest_mailbox_shared_by_three_ranks() {
    let job = Job::new("paths small_device large_device pool").ranks(3);
    all_rerouted(job.with_smallest_mailbox().on_every_path()).counts(ENQUEUED, 1..);
}

#[test]
fn one_rank_sends_to_itself() {
    all_rerouted(Job::new("paths small_device large_device host_and_device").ranks(1));
}

#[test]
fn device_that_reaches_pageable_memory() {
    let job = Job::new("paths small_device host_and_device").only_emulated();
    all_rerouted(job.emulating(&["CUEMU_PAGEABLE=1"])).counts(ENQUEUED, 1..);
}

/// Only the emulator counts one process's memory apart from the others'.
#[test]
fn a_rank_takes_at_most_64_mib_of_device_memory() {
    all_rerouted(Job::new("paths memory_budget").ranks(4).only_emulated());
}

#[test]
fn scratch_memory_does_not_pile_up() {
    let job = Job::new("pressure scratch_memory_does_not_pile_up").ranks(1).only_emulated();
    job.only_under("openmpi").passes().counts(MATCHED, 4..);
}
