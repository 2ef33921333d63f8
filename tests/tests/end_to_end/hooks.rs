//! Onstream gets in however a program reaches CUDA or MPI, and other tools keep working.

use onstream_tests::counter::{ENQUEUED, SKIPPED};
use onstream_tests::{Job, ONSTREAM, Outcomes};

use crate::{RING_MESSAGES, each_alone};

/// The steps make 48 syncs, a third of them by each call, so no one call may have been missed.
fn skips_syncs(command: &str) {
    Job::new(command).passes().counts(SKIPPED, 48..);
}

each_alone!(skips_syncs, "driver_routes":
    linked_names,
    linked_names_on_the_legacy_stream,
    dlsym_names,
    first_get_proc_address,
    second_get_proc_address,
    per_thread_dlsym_names,
    per_thread_get_proc_address,
);

fn rerouted(job: Job) -> Outcomes {
    let outcomes = job.passes().counts_exactly(ENQUEUED, RING_MESSAGES);
    outcomes.counts(SKIPPED, RING_MESSAGES - 4..)
}

#[test]
fn mpi_loaded_late_and_locally() {
    rerouted(Job::new("plugin_host local {build}/tests/libring_plugin.so device"));
}

/// Each of the two ranks prints one line for each call that the tool saw.
fn tool_sees(preloaded: &[&'static str], calls: &[&str]) {
    let job = Job::new("ring device").preload(preloaded);
    rerouted(job.env("ONSTREAM_MODE=auto")).each(|outcome| outcome.both_ranks_print("MPI", calls));
}

const RING_CALLS: &[&str] =
    &["_Init_thread 1", "_Irecv 20", "_Isend 20", "_Waitall 20", "_Barrier 1", "_Finalize 1"];

#[test]
fn pmpi_tool_loaded_first() {
    tool_sees(&["pmpi_tool", ONSTREAM], RING_CALLS);
}

#[test]
fn pmpi_tool_loaded_second() {
    tool_sees(&[ONSTREAM, "pmpi_tool"], RING_CALLS);
}

#[test]
fn enqueue_tool_sees_each_rerouted_call_once() {
    let calls =
        ["X_Irecv_enqueuev implicit 20", "X_Isend_enqueuev implicit 20", "X_Waitall_enqueuev implicit 20"];
    tool_sees(&["enqueue_tool", ONSTREAM], &calls);
}

#[test]
fn driver_tool_loaded_second_is_not_sent_back_to_us() {
    rerouted(Job::new("ring device").preload(&[ONSTREAM, "driver_tool"]).env("ONSTREAM_MODE=auto"));
}
