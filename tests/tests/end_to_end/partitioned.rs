//! Partitioned communication, and requests that kernels use.

use onstream_tests::counter::{COLLECTIVES, DOORS, ENQUEUED, MATCHED, OFF_NODE, SKIPPED};
use onstream_tests::{Job, ONSTREAM, site};

const BY_KERNELS: &str = "enqueue_triggers kernels_mark_and_test kernels_start_and_wait ends_of_either_kind_meet \
    host_and_kernel_share_the_marking prepare_waits_for_the_receiver persistent_requests \
    next_start_comes_before_the_kernel persistent_collective partitioned_allreduce \
    sends_follow_without_a_sync starts_keep_their_order driver_blocks_behind_a_waiting_kernel";

#[test]
fn standard_calls() {
    let job = Job::new("partitioned").right_by_itself_under("mpich");
    job.passes().counts(ENQUEUED, 100..).counts(SKIPPED, 50..);
}

#[test]
fn standard_calls_across_nodes() {
    Job::new("partitioned").ranks(3).nodes("1+2").only_under("openmpi").passes().counts(OFF_NODE, 100..);
}

#[test]
fn standard_calls_under_the_other_mpis_of_which_one_lacks_them() {
    let job = Job::new("partitioned partitions_need_not_agree derived_types_on_one_side");
    job.under(site::other_mpis()).passes().counts(ENQUEUED, 20..);
}

#[test]
fn kernels_use_requests() {
    Job::new(BY_KERNELS).only_under("openmpi").passes().counts(DOORS, 24..).counts(COLLECTIVES, 50..);
}

#[test]
fn kernels_use_requests_with_no_ipc() {
    let job = Job::new(BY_KERNELS).only_emulated().emulating(&["CUEMU_IPC=0"]);
    job.only_under("mpich").passes().counts_exactly(DOORS, 0);
}

#[test]
fn kernels_use_requests_across_nodes_on_a_time_sliced_gpu() {
    let job = Job::new(BY_KERNELS).ranks(3).nodes("1+2").emulating(&["CUEMU_MPS=0"]);
    job.only_under("openmpi").passes().counts(OFF_NODE, 100..).counts(DOORS, 12..);
}

#[test]
fn whole_rounds_on_a_stream() {
    Job::new("enqueue_triggers whole_rounds_on_a_stream")
        .only_under("openmpi")
        .passes()
        .counts(MATCHED, 560..);
}

#[test]
fn misuse_is_named() {
    Job::new("enqueue_triggers misuse")
        .succeeds()
        .says(&["MPI_Psend_init got -1 partitions"])
        .says(&["MPI_Precv_init takes no wildcards"])
        .says(&["MPI_Pready got a request that is inactive, or a receive"])
        .says(&["MPIX_Pbuf_prepare got a request that is not started"])
        .says(&["MPI_Pready_range got partition 4 of a request that has 4"])
        .says(&["partition 2, which has been marked already"])
        .says(&["has an MPIX_Prequest already"])
        .says(&["MPIX_Prequest_create got a request that is not partitioned"])
        .says(&["longer than its buffer"]);
}

#[test]
fn kernel_that_will_never_mark_ends_the_job() {
    for (case, cause) in [("kernel_names_no_partition", "out of range"), ("kernel_faults", "CUDA_ERROR_")] {
        let job = Job::new(&format!("enqueue_triggers {case}")).never_under_mps();
        job.only_under("openmpi").fails().says(&["rank 0 had", cause]);
    }
}

#[test]
fn examples() {
    let passes = |example| Job::example(example).only_under("openmpi").preload(&[ONSTREAM]).passes();
    passes("enqueue/acx_partitioned 20 256").counts(DOORS, 2..);
    passes("enqueue/ping_pong_kernel 200 16").counts(DOORS, 2..);
    passes("enqueue/partitioned_allreduce").counts(COLLECTIVES, 2 * 8 * 10..);
}
