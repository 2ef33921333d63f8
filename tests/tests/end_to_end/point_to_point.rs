//! MPI's point-to-point semantics on a tagged communicator.

use onstream_tests::Job;
use onstream_tests::counter::{ENQUEUED, MATCHED};

/// At least `messages` were rerouted, and a fair share of them by stream work.
fn reroutes(job: Job, messages: u64) {
    job.half_without_report().passes().counts(MATCHED, messages..).counts(ENQUEUED, messages / 10..);
}

#[test]
fn wait_and_test_families() {
    reroutes(Job::new("completion").on_every_path(), 200);
}

#[test]
fn send_modes() {
    // Open MPI 4 has no MPI_Isendrecv, and so sends the fewest.
    reroutes(Job::new("send_modes").on_every_path(), 372);
}

#[test]
fn wildcards_order_and_probes() {
    reroutes(Job::new("matching").ranks(3), 300);
}

#[test]
fn cancelled_freed_and_persistent_requests() {
    reroutes(Job::new("requests").on_every_path(), 300);
}

#[test]
fn derived_datatypes() {
    Job::new("datatypes").passes().counts(MATCHED, 150..);
}

#[test]
fn errors_go_through_the_handler() {
    let job = Job::new("errors truncated_receive truncated_wait truncated_among_several bad_arguments");
    reroutes(job.on_every_path(), 124);
}

#[test]
fn uncommitted_datatype_is_refused() {
    Job::new("errors uncommitted_datatype").passes().counts_exactly(MATCHED, 2);
}

#[test]
fn message_that_ends_inside_a_value_is_judged_as_the_library_would() {
    Job::new("errors message_ends_inside_a_value").passes().counts_exactly(MATCHED, 4);
}

#[test]
fn default_handler_ends_the_job() {
    let job = Job::new("errors fatal_truncation").never_under_mps();
    job.fails().prints("case").never_prints("survived");
}

#[test]
fn threads() {
    Job::new("threads").on_every_path().half_without_report().passes().counts(MATCHED, 300..);
}

#[test]
fn habits_of_libraries() {
    let cases = "message_inside_comm_free attribute_copied_once collective_file_access child_process";
    reroutes(Job::new(&format!("library_habits {cases}")), 12);
}

#[test]
fn messages_inside_finalize() {
    Job::new("library_habits messages_inside_finalize").passes().counts_exactly(MATCHED, 5);
}
