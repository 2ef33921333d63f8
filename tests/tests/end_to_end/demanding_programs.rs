//! Programs that lean on MPI or on the loader harder than most.

use onstream_tests::counter::{ENQUEUED, MATCHED};
use onstream_tests::{Job, ONSTREAM};

use crate::RING_MESSAGES;

#[test]
fn weak_references_and_a_handler_that_jumps() {
    Job::new("runtime_habits").without_driver().passes().counts_exactly(MATCHED, 2);
}

#[test]
fn tool_that_looks_up_the_next_function() {
    for libraries in [[ONSTREAM, "next_tool"], ["next_tool", ONSTREAM]] {
        let job = Job::new("ring device").preload(&libraries).env("ONSTREAM_MODE=auto");
        job.passes().prints("the tool waits").counts_exactly(ENQUEUED, RING_MESSAGES);
    }
}

#[test]
fn threads_use_every_family_at_once() {
    Job::new("thread_mix").without_driver().passes().counts_exactly(MATCHED, 2 * 4 * 84);
}

/// Open MPI's own matching takes quadratic time here.
#[test]
fn a_hundred_thousand_pending_operations() {
    let job = Job::new("crowds posted_receives freed_receives freed_sends buffered_sends").needs_onstream();
    job.without_driver().passes().counts_exactly(MATCHED, 9 * 100_000 + 2);
}

#[test]
fn long_arrays_and_chains_of_communicators() {
    let job = Job::new("crowds one_at_a_time chain_of_communicators").env("TEST_CROWD=3000");
    job.without_driver().passes().counts_exactly(MATCHED, 3 * 3000).each(|outcome| {
        outcome.require_equal("omitted", outcome.count("communicators_omitted"), 3002 - 1000);
    });
}
