//! The report counts what happened, in each mode.

use onstream_tests::Job;
use onstream_tests::counter::{COLLECTIVES, DIRECT, ENQUEUED, KEPT, MATCHED, OFF_NODE, SKIPPED};

use crate::RING_MESSAGES;

#[test]
fn json_is_summed_over_ranks() {
    let messages = 2 * RING_MESSAGES;
    let outcomes = Job::new("ring device").ranks(4).passes();
    outcomes
        .counts_exactly(MATCHED, messages)
        .counts_exactly(ENQUEUED, messages)
        .counts_exactly(DIRECT, 0)
        .counts_exactly(OFF_NODE, 0)
        .counts_exactly(COLLECTIVES, 0)
        // A rank's first step comes before any device message; its last sync comes after the steps.
        .counts(SKIPPED, messages - 4..=messages)
        .counts(KEPT, 4..=24);
}

#[test]
fn text_holds_the_counts_and_communicators() {
    Job::new("ring device").options("--report report.txt").passes().each(|outcome| {
        let text = outcome.read("report.txt");
        outcome.require(!text.starts_with('{'), "the report is JSON");
        for word in ["matched", "enqueued", "skipped", "kept", "world", "auto", &RING_MESSAGES.to_string()] {
            outcome.require(text.contains(word), format!("{word} is not in:\n{text}"));
        }
    });
}

#[test]
fn keep_syncs_only_reroutes() {
    let outcomes = Job::new("ring device").options("--mode keep-syncs").passes();
    outcomes.counts_exactly(ENQUEUED, RING_MESSAGES).counts_exactly(SKIPPED, 0);
}

#[test]
fn off_changes_nothing() {
    let job = Job::new("ring device").options("--mode off").needs_cuda_aware_mpi();
    job.passes().counts_exactly(MATCHED, 0).counts_exactly(SKIPPED, 0);
}

#[test]
fn host_messages_alone_skip_no_sync() {
    let outcomes = Job::new("ring host").passes().counts_exactly(MATCHED, RING_MESSAGES);
    outcomes.counts_exactly(ENQUEUED, 0).counts_exactly(SKIPPED, 0);
}

#[test]
fn user_may_vouch_that_kernels_leave_host_memory_alone() {
    let job = Job::new("ring expose_pinned_memory device");
    job.passes().counts_exactly(SKIPPED, 0);
    let vouched = job.settings("host_memory = 'untouched'");
    vouched.passes().counts(SKIPPED, RING_MESSAGES - 2..);
}
