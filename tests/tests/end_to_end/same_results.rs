//! Skipping a sync, or returning early from a wait, changes nothing that a program can see.

use onstream_tests::Outcomes;
use onstream_tests::counter::{ENQUEUED, KEPT, SKIPPED};

use crate::{each_alone, hazard};

/// The cases prove something only if syncs were skipped in them: at least `each` for each case.
fn passes_while_skipping(program: &str, cases: &[&str], each: u64) -> Outcomes {
    let job = hazard(&format!("{program} {}", cases.join(" "))).on_every_path();
    job.passes().counts(SKIPPED, each * cases.len() as u64..)
}

#[test]
fn later_work_follows_a_skipped_sync() {
    let cases = [
        "sync_orders_two_streams",
        "context_sync_covers_every_stream",
        "stream_created_later",
        "receive_read_on_other_streams",
        "receive_read_by_copies",
        "queries_say_done",
        "send_buffer_refilled",
    ];
    passes_while_skipping("ordering", &cases, 24).counts(ENQUEUED, 72..);
}

#[test]
fn messages_follow_earlier_work() {
    let cases = [
        "query_loop_instead_of_a_sync",
        "message_waits_while_a_kernel_reads",
        "host_message_waits_while_a_kernel_reads",
        "receive_forwarded_without_a_sync",
        "send_after_a_blocking_copy",
        "send_after_a_legacy_copy",
        "work_launched_between_sync_and_send",
        "second_sync_with_requests_open",
    ];
    passes_while_skipping("ordering", &cases, 20).counts(ENQUEUED, 100..);
}

#[test]
fn underlying_mpi_reads_device_memory() {
    let cases = "collective_reads_a_receive pack_reads_a_receive untagged_send_reads_a_receive \
        untagged_persistent_send_follows_a_sync";
    let job = hazard(&format!("ordering {cases}")).needs_cuda_aware_mpi();
    job.passes().counts(SKIPPED, 48..);
}

#[test]
fn second_context_reads_a_receive() {
    let job = hazard("ordering receive_read_in_another_context");
    job.passes().counts(ENQUEUED, 2..).counts(KEPT, 12..).counts(SKIPPED, ..=12);
}

#[test]
fn second_thread_reads_a_receive_and_ends_the_skipping() {
    let outcomes = hazard("ordering receive_read_by_another_thread").passes();
    outcomes.counts(SKIPPED, 1..16).counts(KEPT, 30..);
}

#[test]
fn timers_stay_honest() {
    hazard("timers").passes().counts(SKIPPED, 400..);
}

#[test]
fn syncs_behind_copies_to_and_from_the_host_are_kept() {
    hazard("host_memory").passes().counts(KEPT, 90..).counts(SKIPPED, 60..);
}

#[test]
fn pinned_memory_that_is_only_copied_costs_no_other_sync() {
    let job = hazard("host_memory host_overwrites_an_upload syncs_after_the_copies");
    job.emulating(&["CUEMU_MPS=1", "CUEMU_PAGEABLE=1"]).passes().counts(SKIPPED, 200..);
}

/// Each case makes at least six syncs while its memory is exposed; start-up makes as many more.
fn keeps_syncs(command: &str) {
    hazard(command).passes().counts(ENQUEUED, 2..).counts(KEPT, 12..);
}

each_alone!(keeps_syncs, "exposed_memory":
    pinned_parameter,
    registered_parameter,
    managed_parameter,
    pinned_interior_in_a_struct,
    pinned_in_an_uploaded_table,
    pinned_at_the_end_of_a_large_upload,
    pinned_saved_by_an_earlier_kernel,
    pinned_sent_in_a_message,
    pinned_written_by_the_stream,
    pinned_in_a_parameter_buffer,
    pinned_staged_by_a_host_function,
    pinned_uploaded_by_a_graph,
    registered_after_its_address_was_uploaded,
    pinned_uploaded_before_mpi_init,
    host_overwrites_a_kernel_input,
    host_reads_a_managed_receive,
    managed_variable,
    ipc_then_barrier,
    ipc_then_message,
);

fn keeps_syncs_with_pageable_access(command: &str) {
    let job = hazard(command).only_emulated().emulating(&["CUEMU_PAGEABLE=1"]);
    job.passes().counts(KEPT, 12..);
}

each_alone!(keeps_syncs_with_pageable_access, "exposed_memory":
    pageable_parameter,
    pageable_in_an_uploaded_table,
);

#[test]
fn things_are_freed_with_work_deferred() {
    let cases = [
        "send_buffer_freed",
        "send_buffer_returned_to_a_pool",
        "send_buffer_unmapped",
        "pool_buffer_freed_on_another_stream",
        "buffer_freed_while_the_peer_is_in_a_barrier",
        "datatype_and_communicator_freed",
        "stream_and_event_destroyed",
        "sender_finalizes_at_once",
    ];
    passes_while_skipping("lifetimes", &cases, 12);
}

#[test]
fn addresses_are_reused() {
    let job = hazard("lifetimes device_address_reused pool_address_reused mapped_address_reused");
    job.passes().counts(ENQUEUED, 500..).counts(SKIPPED, 600..);
}

#[test]
fn context_ends_with_work_deferred() {
    let job = hazard("lifetimes device_reset context_destroyed").on_every_path();
    job.passes().counts(ENQUEUED, 3..);
}

#[test]
fn kernel_fault_reaches_the_program() {
    let job = hazard("kernel_faults before_a_download").never_under_mps();
    job.succeeds().prints("passed").counts(SKIPPED, 2..);
}

#[test]
fn kernel_fault_before_a_send_ends_the_job() {
    let job = hazard("kernel_faults before_a_send").never_under_mps();
    job.on_every_path().fails().prints("case").never_prints("survived");
}

#[test]
fn blocking_copy_counts_as_a_sync() {
    // The emulator's MPI would read the buffer too soon.
    hazard("ordering send_straight_after_a_legacy_copy").needs_onstream().passes().counts(ENQUEUED, 12..);
}
