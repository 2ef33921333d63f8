//! One-sided communication: unmodified, and on streams.

use onstream_tests::counter::{BY_AGENT, KEPT, MAPPED, SKIPPED};
use onstream_tests::{Job, ONSTREAM};

/// The cases that both programs have, less the longest.
const SHARED_CASES: &str = "contiguous every_kind_of_memory relay derived_types accumulates";

/// The library is handed device memory under the locks.
fn unmodified(cases: &str) -> Job {
    Job::new(&format!("windows {cases}")).needs_cuda_aware_mpi()
}

fn enqueued(cases: &str) -> Job {
    Job::new(&format!("enqueue_windows {cases}"))
}

#[test]
fn unmodified_epochs() {
    unmodified("")
        .ranks(3)
        .half_without_report()
        .passes()
        .counts(MAPPED, 400..)
        .counts(BY_AGENT, 300..)
        .counts(SKIPPED, 600..);
}

/// Each by itself, since a rank that has taken a lock skips no more syncs.
#[test]
fn skipped_syncs_stay_hidden_from_origins() {
    for case in ["message_inside_an_epoch", "lock_after_an_empty_epoch"] {
        unmodified(case).only_under("openmpi").passes().counts(SKIPPED, 1..);
    }
}

/// Here, an MPI makes a put under a lock only if its target has a progress thread.
#[test]
fn kernel_polls_for_a_put_across_a_skipped_sync() {
    let job = Job::new("gated_streams kernel_polls_across_a_sync").env("MPIR_CVAR_ASYNC_PROGRESS=1");
    job.only_emulated().only_under("mpich").passes().counts(SKIPPED, 1..);
}

#[test]
fn contiguous_steps_need_no_agent_and_no_sync() {
    let outcomes = unmodified("steady_steps").only_under("openmpi").passes();
    let outcomes = outcomes.counts_exactly(MAPPED, 200).counts_exactly(BY_AGENT, 0);
    outcomes.counts(SKIPPED, 198..).counts(KEPT, ..20);
}

#[test]
fn time_sliced_or_without_mappings() {
    let job = unmodified("contiguous relay between_messages").only_under("openmpi");
    job.emulating(&["CUEMU_MPS=0", "CUEMU_IPC=0"]).passes().counts(BY_AGENT, 1..);
}

#[test]
fn a_fence_of_two_rounds() {
    unmodified("relay").ranks(9).only_under("openmpi").passes().counts(MAPPED, 40..);
}

#[test]
fn on_streams() {
    let outcomes = enqueued("").only_under("mpich").succeeds().counts(MAPPED, 300..).counts(BY_AGENT, 200..);
    outcomes
        .says(&["MPIX_Win_post_enqueuev", "MPI_Win_create"])
        .says(&["MPI_Win_start", "tagged communicator"])
        .says(&["MPIX_Win_complete_enqueuev", "no MPI_Win_start"])
        .says(&["MPIX_Win_flush_all_enqueuev", "MPIX_MODE_STREAM"])
        .says(&["MPI_Rget", "cannot wait for a stream"])
        .says(&["MPIX_Win_fence_enqueuev", "after MPI_Win_free"])
        .says(&["MPI_Put", "outside the target's part"])
        .says(&["MPI_Win_free", "epoch was open"]);
}

#[test]
fn across_nodes() {
    let plain = unmodified(&format!("{SHARED_CASES} target_is_elsewhere lock_after_a_skipped_sync"));
    for job in [plain, enqueued("relay accumulates calls_return_before_the_stream in_graphs flushes")] {
        job.ranks(3).nodes("1+1").only_under("openmpi").passes().counts(MAPPED, 10..).counts(BY_AGENT, 100..);
    }
}

#[test]
fn ping_pong() {
    let outcomes = Job::example("enqueue/ping_pong_windows").preload(&[ONSTREAM]).passes();
    outcomes.counts_exactly(MAPPED, 100).counts_exactly(BY_AGENT, 0).prints("result:");
}
