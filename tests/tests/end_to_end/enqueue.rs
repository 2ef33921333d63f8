//! Operations that are enqueued on a stream or in a graph. The emulator holds the driver's lock as it blocks.

use onstream_tests::Job;
use onstream_tests::counter::{AHEAD, COLLECTIVES, GATES, OFF_NODE, PAIRED};

#[test]
fn on_streams() {
    Job::new("enqueue").on_every_path().half_without_report().passes().counts(GATES, 100..);
}

#[test]
fn steady_steps_run_ahead_and_share_launches() {
    let job = || Job::new("enqueue steps_without_a_sync").only_under("openmpi");
    job().passes().counts(AHEAD, 1..);
    // On a busy machine, only a rank that is its own peer is sure to be on time.
    job().ranks(1).passes().counts(AHEAD, 70..).counts(PAIRED, 1..);
}

#[test]
fn one_stream_needs_one_hardware_queue() {
    let cases = "blocking_calls persistent_requests copied_sends calls_return_before_the_peer_begins \
        steps_without_a_sync driver_blocks_behind_a_gate launch_queue_fills_behind_gates";
    let job = Job::new(&format!("enqueue {cases}")).env("CUDA_DEVICE_MAX_CONNECTIONS=1");
    job.only_under("openmpi").passes().counts(GATES, 100..);
}

#[test]
fn in_graphs() {
    Job::new("enqueue_graphs").on_every_path().half_without_report().passes().counts(GATES, 1000..);
}

#[test]
fn across_nodes() {
    for program in ["enqueue", "enqueue_graphs"] {
        Job::new(program).nodes("1+1").only_under("openmpi").passes().counts(OFF_NODE, 1000..);
    }
}

#[test]
fn every_collective() {
    let cases = "forms little_or_nothing derived_types large_counts host mixed_memory";
    let job = Job::new(&format!("enqueue_collectives {cases}")).ranks(3);
    job.passes().counts_what_was_printed(COLLECTIVES, "device collectives").counts(GATES, 100..);
}

#[test]
fn random_programs() {
    Job::new("enqueue_generated 1 8").ranks(3).only_under("openmpi").passes().counts(GATES, 100..);
    Job::new("enqueue_generated 9 16")
        .with_smallest_mailbox()
        .only_under("mpich")
        .passes()
        .counts(GATES, 100..);
}

#[test]
fn misuse_is_named() {
    Job::new("enqueue_errors misuse late_truncation")
        .succeeds()
        .says(&["Send_enqueuev got queue type 7"])
        .says(&["Send_enqueuev got a null queue"])
        .says(&["Send_enqueuev got an invalid rank"])
        .says(&["null or uncommitted"])
        .says(&["Barrier_enqueuev needs a tagged communicator"])
        .says(&["a request of another API"])
        .says(&["Test_enqueuev takes no queue type"])
        .says(&["started outside a graph"])
        .says(&["longer than its buffer"]);
}

#[test]
fn fault_before_a_gate_ends_the_job() {
    let job = Job::new("enqueue_errors kernel_faults_before_a_gate").never_under_mps();
    job.only_under("openmpi").fails().says(&["rank 0 had CUDA_ERROR_", "under way"]);
}

/// With only the emulator preloaded, the program's driver calls go past the library that it links.
#[test]
fn driver_in_front_of_onstream_is_refused() {
    let job = Job::new("enqueue blocking_calls").preload(&[]).only_emulated().only_under("openmpi");
    job.fails().says(&["_enqueuev", "link -lonstream before -lcuda"]);
}
