//! Derived datatypes are packed on the stream, and give what `MPI_Pack` and `MPI_Unpack` do.

use onstream_tests::Job;
use onstream_tests::counter::{BATCHES, ENQUEUED, SKIPPED};

/// Those of one `typed_steps` case, on both ranks together.
const STEPS: u64 = 2 * 20;

fn enqueues(job: Job) {
    job.passes().counts_what_was_printed(ENQUEUED, "device messages");
}

#[test]
fn random_types() {
    enqueues(Job::new("typed_messages small").half_without_report());
    let job = Job::new("typed_messages small").env("TEST_TYPES=60").only_under("mpich");
    enqueues(job.emulating(&["CUEMU_MPS=0", "CUEMU_IPC=0"]));
}

/// Open MPI's `MPI_Pack`, the reference, is wrong for one of these.
#[test]
fn large_and_irregular_types() {
    let job = Job::new("typed_messages large irregular").only_under("mpich");
    enqueues(job.clone());
    enqueues(job.with_smallest_mailbox().emulating(&["CUEMU_MPS=0"]));
}

/// A step's sends go ahead in a batch of their own when the peer is late, which here it often is.
#[test]
fn halo_of_subarrays_shares_a_batch() {
    let outcomes = Job::new("typed_steps faces").passes().counts(ENQUEUED, 6 * STEPS..);
    outcomes.counts(SKIPPED, STEPS..).counts(BATCHES, STEPS..=2 * STEPS + 4);
}

#[test]
fn each_axis_sends_what_the_last_received() {
    Job::new("typed_steps axis_by_axis")
        .on_every_path()
        .half_without_report()
        .passes()
        .counts(ENQUEUED, 6 * STEPS..);
}

#[test]
fn sendrecv_replace_is_enqueued() {
    Job::new("typed_steps replaced").passes().counts(ENQUEUED, 4 * STEPS..);
}

#[test]
fn thousands_of_types() {
    Job::new("typed_steps thousands_of_types").passes().counts(ENQUEUED, 6000..);
}

#[test]
fn absolute_addresses_span_allocations_and_kinds_of_memory() {
    Job::new("typed_steps several_allocations host_and_device_blocks").without_report().passes();
}

#[test]
fn persistent_buffer_is_allocated_again() {
    Job::new("reallocated messages").passes().prints("same address").counts(ENQUEUED, 24..);
}
