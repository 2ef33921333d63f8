//! No correct program hangs. The watchdog is the main assertion here.

use onstream_tests::counter::{ENQUEUED, MATCHED, REPLAYED, SKIPPED};
use onstream_tests::{Job, Outcomes, site};

use crate::{each_alone, hazard};

fn ends(command: &str) -> Outcomes {
    hazard(command).on_every_path().passes()
}

#[test]
fn driver_calls_while_a_stream_waits() {
    ends("hangs module_loaded memory_freed stream_created").counts(ENQUEUED, 24..).counts(SKIPPED, 24..);
}

#[test]
fn launch_queue_fills_behind_a_waiting_stream() {
    let job = hazard("hangs launch_queue_filled").env("CUDA_DEVICE_MAX_CONNECTIONS=1");
    job.emulating(&["CUEMU_MPS=1", "CUEMU_MPS=0"]).passes().counts(SKIPPED, 8..);
}

#[test]
fn peer_is_two_seconds_late() {
    let job = hazard("hangs untagged_progress_in_a_receive peer_stream_is_late");
    job.env("TEST_DELAY_MS=2000").passes().counts(ENQUEUED, 5..);
}

#[test]
fn stream_is_being_captured() {
    ends("hangs stream_captured exchange_during_a_capture").counts(MATCHED, 30..);
}

#[test]
fn message_moves_while_a_rank_is_in_a_collective() {
    ends("hangs send_then_barrier synchronous_send_then_barrier isend_then_collective")
        .counts_exactly(MATCHED, 52);
}

#[test]
fn host_spins_or_sleeps() {
    ends("hangs isend_then_spin_on_shared_memory exchange_then_spin_on_pinned_memory").counts(ENQUEUED, 11..);
}

#[test]
fn untagged_messages_make_progress() {
    let cases =
        "untagged_progress_in_a_receive untagged_progress_in_a_probe untagged_progress_in_a_test_loop";
    // Without a single-copy mechanism a large message needs its sender's MPI.
    let job = hazard(&format!("hangs {cases}")).env("OMPI_MCA_smsc=^cma");
    job.passes().counts_exactly(MATCHED, 5);
}

#[test]
fn underlying_mpi_uses_the_device() {
    let job = hazard("hangs underlying_mpi_copies_on_the_device collective_on_mixed_memory");
    job.needs_cuda_aware_mpi().passes().counts(ENQUEUED, 10..);
}

#[test]
fn device_messages_overflow_the_mailbox() {
    ends("pressure mailbox_overflows_received_in_reverse pool_overflows_received_in_reverse")
        .counts_exactly(MATCHED, 226);
}

#[test]
fn host_messages_overflow_their_queues() {
    let cases = "host_bytes_overflow_received_in_reverse host_envelopes_overflow_received_in_reverse \
        mixed_overflow_received_in_reverse";
    hazard(&format!("pressure {cases}")).passes().counts_exactly(MATCHED, 11_402);
}

#[test]
fn batch_is_larger_than_the_gpu() {
    ends("pressure batch_larger_than_the_gpu").counts_exactly(MATCHED, 10_002).counts(ENQUEUED, 1000..);
}

#[test]
fn run_ahead_is_bounded() {
    let job =
        hazard("pressure long_run_without_a_real_sync sender_runs_far_ahead host_sender_runs_far_ahead");
    job.passes().counts(ENQUEUED, 12_000..).counts(SKIPPED, 12_000..);
}

#[test]
fn pool_message_far_larger_than_the_mailbox() {
    // The emulator would spend most of the suite's time on a gigabyte's page faults.
    let size = if site::is_emulated() { "TEST_POOL_MIB=160" } else { "TEST_POOL_MIB=1024" };
    let job = hazard("pressure pool_message_after_a_barrier pool_message_before_a_barrier");
    job.env(size).passes().counts_exactly(MATCHED, 4);
}

#[test]
fn message_over_two_gigabytes() {
    hazard("pressure over_two_gigabytes").passes().counts_exactly(MATCHED, 3);
}

/// Lazy loading would have a first launch wait for the gated stream, with Onstream or without.
fn gated(command: &str) -> Job {
    hazard(command).env("CUDA_MODULE_LOADING=EAGER")
}

fn passes_the_gate(command: &str) {
    gated(command).on_every_path().passes().counts(MATCHED, 4..=6);
}

/// The emulator's MPI would read the buffer before the upload is over.
#[test]
fn gate_follows_a_synchronous_upload() {
    let job = gated("gated_streams gate_follows_a_synchronous_upload").needs_onstream();
    job.on_every_path().passes().counts(MATCHED, 4..=6);
}

each_alone!(passes_the_gate, "gated_streams":
    stream_waits_for_the_host,
    stream_waits_for_another_stream,
    kernel_waits_for_the_host,
    kernel_waits_for_another_stream,
    host_function_waits_for_the_host,
    gated_work_reads_the_receive,
    first_message_of_all,
    peer_frees_what_it_sent,
);

#[test]
fn small_message_follows_a_single_copy() {
    hazard("hangs small_message_follows_a_single_copy").passes().counts(ENQUEUED, 200..);
}

#[test]
fn gate_closes_after_every_exchange() {
    let job = gated("gated_streams gate_closes_after_every_exchange");
    job.never_time_sliced().passes().counts(REPLAYED, 1..);
}
