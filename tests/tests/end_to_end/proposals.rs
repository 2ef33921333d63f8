//! The APIs of MPICH, HPE and MPI-GDS, and tools that wrap `_enqueuev`.

use onstream_tests::counter::{COLLECTIVES, MATCHED};
use onstream_tests::{Job, ONSTREAM, site};

/// MPICH makes a stream of its own only if it has been told to keep a channel for it.
const SPARE_CHANNEL: &str = "MPIR_CVAR_CH4_RESERVE_VCIS=1";

#[test]
fn mpich_streams() {
    let job = Job::new("proposals_mpich").under(site::every_mpi()).env(SPARE_CHANNEL).preload(&[ONSTREAM]);
    job.succeeds()
        .counts(MATCHED, 600..)
        .counts_exactly(COLLECTIVES, 4)
        .says(&["MPIX_Stream_create", "the info key \"value\""])
        .says(&["MPIX_Stream_create", "null pointer"])
        .says(&["MPIX_Info_set_hex", "null value"])
        .says(&["MPIX_Stream_free", "null or freed"])
        .says(&["MPIX_Stream_comm_create", "does not come from MPIX_Stream_create"])
        .says(&["MPIX_Send_enqueue ", "cudaStream_t"])
        .says(&["MPIX_Send_enqueuev", "uncommitted"])
        .says(&["MPIX_Waitall_enqueue", "different streams"])
        .says(&["MPIX_Wait_enqueue", "another API"]);
}

#[test]
fn hpe_queues_and_bound_communicators() {
    Job::new("proposals")
        .succeeds()
        .counts(MATCHED, 50..)
        .says(&["MPIX_Create_queue", "null pointer"])
        .says(&["MPIX_Enqueue_start", "null or freed"])
        .says(&["MPIX_Enqueue_wait", "null or freed"])
        .says(&["MPIX_Enqueue_send", "uncommitted"])
        .says(&["MPIX_Enqueue_send", "invalid rank"])
        .says(&["MPIX_Enqueue_recv", "tagged communicator"])
        .says(&["MPIX_Wait_enqueue", "another API"])
        .says(&["onstream_stream", "cannot be tagged"])
        .says(&["onstream_stream", "MPIX_Info_set_hex"])
        .says(&["MPIX_Barrier_enqueuev", "queue type 99"])
        .says(&["MPIX_Barrier_enqueuev", "null queue"]);
}

#[test]
fn a_stream_tags_its_communicator_though_settings_leave_the_rest() {
    for cases in ["proposals_mpich against_plain_calls", "proposals bound_on_one_rank_and_then_unbound"] {
        Job::new(cases).only_under("openmpi").options("--mode off").passes().each(|outcome| {
            outcome.require_equal("world", outcome.communicator("world")["mode"].as_str(), Some("off"));
            let mode = outcome.communicator("world/dup:0")["mode"].clone();
            outcome.require_equal("its copy", mode.as_str(), Some("keep-syncs"));
        });
    }
}

fn tool_sees_each_operation_once(preloaded: &[&'static str]) {
    Job::new("proposals each_api_once").preload(preloaded).passes().each(|outcome| {
        let mut expected = vec![
            // Ours, and MPICH's.
            "Issend_enqueuev stream 1",
            "Bcast_enqueuev graph 1",
            "Barrier_enqueuev implicit 1",
            "Recv_enqueuev stream 2",
            "Wait_enqueuev stream 2",
            "Isend_c_enqueuev stream 1",
            "Allreduce_enqueuev stream 1",
            // HPE's.
            "Irecv_enqueuev stream 1",
            "Isend_enqueuev stream 1",
            "Waitall_enqueuev stream 1",
            // MPI-GDS's.
            "Sendrecv_enqueuev stream 1",
            // Rerouted.
            "Start_enqueuev implicit 1",
            "Recv_enqueuev implicit 1",
            "Iallreduce_enqueuev implicit 1",
            "Waitall_enqueuev implicit 1",
        ];
        expected.extend(outcome.printed("has large counts").first().map(|_| "Bcast_c_enqueuev implicit 1"));
        outcome.both_ranks_print("MPIX_", &expected);
    });
}

#[test]
fn tool_loaded_first() {
    tool_sees_each_operation_once(&["enqueue_tool", ONSTREAM]);
}

#[test]
fn tool_loaded_second() {
    tool_sees_each_operation_once(&[ONSTREAM, "enqueue_tool"]);
}
