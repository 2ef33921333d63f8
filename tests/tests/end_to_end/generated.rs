//! A few seeds of the random programs. `tests/programs/generated.c` says how to run many.

use onstream_tests::Job;
use onstream_tests::counter::{COLLECTIVES, ENQUEUED, KEPT, MATCHED, SKIPPED};

fn skips_and_enqueues(job: Job) {
    job.half_without_report().passes().counts(ENQUEUED, 50..).counts(SKIPPED, 50..).counts(COLLECTIVES, 20..);
}

#[test]
fn two_ranks() {
    skips_and_enqueues(Job::new("generated 1 8").on_every_path());
}

#[test]
fn three_ranks() {
    skips_and_enqueues(Job::new("generated 9 14").ranks(3));
}

#[test]
fn four_ranks() {
    skips_and_enqueues(Job::new("generated 15 20").ranks(4));
}

#[test]
fn kernels_share_memory_with_the_host() {
    let outcomes = Job::new("generated 21 28 shared").only_emulated().half_without_report().passes();
    outcomes.counts(MATCHED, 100..).counts(KEPT, 50..);
}
