//! Communicators from `MPI_Comm_idup`, from groups and from sessions, and intercommunicators.

use onstream_tests::counter::MATCHED;
use onstream_tests::{Job, Outcome};

/// On a GPU Open MPI uses UCX, with which it makes no communicator from a group alone.
fn constructors(cases: &str) -> Job {
    Job::new(&format!("constructors {cases}")).only_emulated().without_driver()
}

fn is_listed(outcome: &Outcome, id: &str, mode: &str, note: &str) {
    let entry = outcome.communicator(id);
    let fits = entry["mode"] == mode && entry["note"].as_str().unwrap_or_default().contains(note);
    outcome.require(fits, format!("{id} is not listed as {mode} with the note {note:?}"));
}

#[test]
fn are_tagged_or_listed_with_a_reason() {
    let job = constructors("nonblocking_copies merged from_groups from_a_session");
    job.passes().counts_exactly(MATCHED, 9 + 2 + 2).each(|outcome| {
        for id in ["world/idup:1", "world/idup:0/idup:0", "world/merge:0", "world/from_group:1"] {
            is_listed(outcome, id, "auto", "");
        }
        is_listed(outcome, "world/inter:0", "off", "intercommunicator");
        is_listed(outcome, "world/from_group:2", "off", "session");
    });
}

#[test]
fn keys_that_cannot_be_obeyed_draw_warnings() {
    let outcomes = constructors("key_on_an_intercommunicator key_on_a_nonblocking_copy").succeeds();
    let outcomes = outcomes.says(&["world/inter:0/dup:0 is off", "intercommunicator"]);
    outcomes.says(&["world/idup:0 is auto", "MPI_Comm_set_info"]).counts_exactly(MATCHED, 2);
}

/// With UCX, Open MPI has no sessions.
#[test]
fn sessions_alone_draw_a_notice() {
    Job::new("sessions")
        .only_emulated()
        .without_driver()
        .succeeds()
        .says(&["nothing is rerouted", "sessions"])
        .prints("passed");
}

#[test]
fn a_program_that_uses_ulfm_is_left_to_mpi() {
    let job = Job::new("fault_tolerance").only_under("openmpi").only_emulated().without_driver();
    job.succeeds().says(&["nothing is rerouted", "ULFM"]).counts_exactly(MATCHED, 0);
}

#[test]
fn a_revoked_communicator_returns_to_mpi() {
    let job = Job::new("revoked").ranks(1).only_under("openmpi").only_emulated().without_driver();
    job.succeeds().says(&["world/dup:0 is off", "revoked"]);
}
