//! What depends most on the ABI, under the MPIs that the other tests leave out.

use onstream_tests::counter::{ENQUEUED, MATCHED, SKIPPED};
use onstream_tests::{Job, ONSTREAM, site};

use crate::RING_MESSAGES;

fn job(program_and_cases: &str) -> Job {
    Job::new(program_and_cases).under(site::other_mpis())
}

#[test]
fn steps_are_enqueued_and_their_syncs_skipped() {
    job("ring device").passes().counts_exactly(ENQUEUED, RING_MESSAGES).counts(SKIPPED, RING_MESSAGES - 4..);
}

#[test]
fn data_paths() {
    job("paths small_device large_device host_and_device").passes().counts(ENQUEUED, 100..);
}

#[test]
fn completion() {
    job("completion").passes().counts(MATCHED, 200..);
}

#[test]
fn datatypes() {
    job("datatypes").passes().counts(MATCHED, 150..);
}

#[test]
fn info_keys_tag() {
    let outcomes = job("tagging info_keys").preload(&[ONSTREAM]).passes();
    outcomes.prints("mode world/split_type:0 keep-syncs").counts_exactly(MATCHED, 10);
}
