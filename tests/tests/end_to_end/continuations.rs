//! Continuations, and attributes on requests.

use onstream_tests::counter::{MATCHED, SKIPPED};
use onstream_tests::{Job, ONSTREAM, site};

#[test]
fn callbacks_and_their_misuse() {
    Job::new("continuations")
        .succeeds()
        .counts(MATCHED, 40_000..)
        .says(&["MPIX_Continue_init", "flags 0x40"])
        .says(&["MPIX_Continue_init", "negative max_poll"])
        .says(&["MPIX_Continue ", "null pointer for its callback"])
        .says(&["MPIX_Continueall", "negative count"])
        .says(&["does not come from MPIX_Continue_init"])
        .says(&["wait for itself"])
        .says(&["wait for its own continuation request"])
        .says(&["MPIX_Wait_enqueuev", "only the host"])
        .says(&["1 of its continuations not run"]);
}

#[test]
fn many_pending_take_linear_time() {
    Job::new("continuations long_chains").env("TEST_LINKS=100000").ranks(1).only_under("openmpi").passes();
}

#[test]
fn callbacks_run_while_the_library_blocks() {
    Job::new("continuations_blocked").without_report().passes();
    Job::new("continuations_blocked").under(site::other_mpis()).passes();
}

#[test]
fn attributes_and_their_misuse() {
    Job::new("continuations_attributes")
        .succeeds()
        .counts(SKIPPED, 1..)
        .says(&["MPIX_Request_set_attr", "null request"])
        .says(&["does not come from MPIX_Request_create_keyval"])
        .says(&["delete callback", "has returned error"]);
}

/// Each ABI marks the handles that it shares in its own way.
#[test]
fn attributes_under_other_mpis() {
    let cases = "requests_that_are_born_complete persistent_requests_keep_theirs";
    Job::new(&format!("continuations_attributes {cases}")).under(site::other_mpis()).passes();
}

#[test]
fn detached_tasks_example() {
    let job = Job::example("enqueue/detached_tasks").preload(&[ONSTREAM]);
    job.passes().counts_exactly(MATCHED, 400).prints("result:");
}
