//! Collectives give MPI's results, and those on device memory are enqueued.

use onstream_tests::counter::{COLLECTIVES, SKIPPED};
use onstream_tests::{Job, Outcomes};

/// The programs count the calls in which a rank moved device data.
pub fn enqueues(job: Job) -> Outcomes {
    job.passes().counts_what_was_printed(COLLECTIVES, "device collectives")
}

/// For large buffers and many ranks. MPICH gives its reference slowly where ranks outnumber cores.
fn long_job(program_and_cases: &str) -> Job {
    Job::new(program_and_cases).only_under("openmpi")
}

#[test]
fn every_form_layout_and_memory() {
    let cases =
        "forms roots little_or_nothing derived_types pairs_and_odd_bytes large_counts host mixed_memory";
    enqueues(Job::new(&format!("collectives {cases} managed")).ranks(3));
}

#[test]
fn two_ranks_on_every_path() {
    enqueues(Job::new("collectives forms little_or_nothing each_once").on_every_path().half_without_report());
}

/// On one rank, Open MPI's persistent `MPI_Alltoallw` gives a wrong result.
#[test]
fn one_rank() {
    Job::new("collectives forms little_or_nothing derived_types mixed_memory")
        .ranks(1)
        .only_under("mpich")
        .passes();
}

#[test]
fn four_and_five_ranks() {
    enqueues(long_job("collectives forms roots each_once medium_in_all").ranks(4));
    enqueues(long_job("collectives roots each_once medium_in_all").ranks(5));
}

#[test]
fn nine_ranks() {
    enqueues(long_job("collectives roots each_once little_or_nothing medium_in_all").ranks(9));
}

#[test]
fn seventeen_ranks() {
    enqueues(long_job("collectives each_once").ranks(17));
}

#[test]
fn sizes_where_algorithms_change() {
    enqueues(long_job("collectives medium large large_derived").ranks(3));
}

#[test]
fn blocks_larger_than_the_mailbox() {
    enqueues(long_job("collectives large").with_smallest_mailbox().emulating(&["CUEMU_MPS=0"]));
    enqueues(long_job("collectives medium").ranks(3).with_smallest_mailbox());
}

#[test]
fn buffers_of_tens_of_megabytes() {
    enqueues(long_job("collectives huge"));
}

#[test]
fn neighbourhoods() {
    enqueues(Job::new("neighbourhoods open_grid ring large").ranks(4));
}

/// MPICH pairs repeated edges in reverse.
#[test]
fn repeated_edges_and_edges_to_oneself() {
    enqueues(Job::new("neighbourhoods graph repeated_edges").ranks(3).right_by_itself_under("openmpi"));
}

/// Open MPI's nonblocking forms swap the two neighbours on an axis, and mismatch calls on the star.
#[test]
fn narrow_torus_and_one_way_edges() {
    enqueues(Job::new("neighbourhoods narrow_torus star").ranks(4).right_by_itself_under("mpich"));
}

#[test]
fn every_operation_on_every_type() {
    enqueues(Job::new("reductions every_operation every_operation_on_the_host locations"));
    enqueues(long_job("reductions every_operation locations misaligned").ranks(3));
}

#[test]
fn user_operation_keeps_the_order_of_ranks() {
    Job::new("reductions blocking_user_operation").ranks(3).needs_cuda_aware_mpi().passes();
    // In its other forms, Open MPI gives the user's function device addresses.
    Job::new("reductions user_operation").ranks(3).only_emulated().passes();
}

#[test]
fn inexact_sums_have_the_same_bits_in_every_run() {
    let job = long_job("reductions same_bits_everywhere").ranks(5);
    enqueues(job.emulating(&["CUEMU_SEED=11", "CUEMU_SEED=12"])).always_prints_the_same("digest");
}

#[test]
fn blocking_host_sums_are_the_underlying_mpis() {
    Job::new("reductions host_sums_keep_their_bits").ranks(3).passes().counts_exactly(COLLECTIVES, 0);
}

#[test]
fn kernels_and_collectives_keep_their_order() {
    let job = Job::new("collective_ordering between_kernels chains root_runs_ahead barrier_on_the_stream");
    let job = job.half_without_report();
    enqueues(job.clone().ranks(3)).counts(SKIPPED, 600..);
    enqueues(job.only_under("mpich").emulating(&["CUEMU_MPS=0", "CUEMU_IPC=0"]));
}

#[test]
fn kernels_and_large_collectives_keep_their_order() {
    enqueues(long_job("collective_ordering large_between_kernels large_chain").ranks(3));
}

#[test]
fn requests_start_and_complete_in_any_order() {
    let job =
        Job::new("collective_requests many_open started_in_any_order rank_blocks_elsewhere datatypes_freed");
    enqueues(job.clone().ranks(3).half_without_report());
    enqueues(job.only_under("mpich").with_smallest_mailbox().emulating(&["CUEMU_MPS=0"]));
}

/// Open MPI crashes.
#[test]
fn communicator_is_freed_under_a_collective() {
    enqueues(Job::new("collective_requests communicator_freed").ranks(3).right_by_itself_under("mpich"));
}

#[test]
fn other_communicators_and_threads() {
    let cases = "split duplicated_without_blocking two_communicators_in_either_order threads";
    enqueues(Job::new(&format!("collective_groups {cases}")).ranks(3));
}

#[test]
fn intercommunicator() {
    Job::new("collective_groups intercommunicator").ranks(3).needs_cuda_aware_mpi().passes();
}

#[test]
fn bad_arguments_go_through_the_handler() {
    Job::new("collective_errors bad_arguments").passes().counts_exactly(COLLECTIVES, 2);
}

#[test]
fn aliased_buffers_are_refused_where_the_mpi_refuses_them() {
    Job::new("collective_errors aliased_buffers").right_by_itself_under("mpich").passes();
}

#[test]
fn syncs_are_still_skipped_after_file_access() {
    let outcomes = Job::new("library_habits collective_file_access fifty_steps").passes();
    outcomes.counts(SKIPPED, 100..).counts(COLLECTIVES, 100..);
}

#[test]
fn persistent_buffer_is_allocated_again() {
    Job::new("reallocated collective").passes().prints("same address").counts(COLLECTIVES, 24..);
}
