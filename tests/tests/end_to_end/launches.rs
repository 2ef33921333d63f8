//! Kernels that are kept back or replayed in a graph, and small downloads.

use onstream_tests::Job;
use onstream_tests::counter::{DOWNLOADS, REPLAYED};

fn job(cases: &str) -> Job {
    Job::new(&format!("launches {cases}")).only_under("openmpi").never_time_sliced()
}

#[test]
fn runs_keep_the_order_and_the_errors_of_their_calls() {
    let cases = "steps_of_many_kernels other_calls_follow_the_kernels_before_them \
        bad_launch_is_refused_among_good_ones same_kernel_on_two_streams_overlaps \
        kept_kernel_runs_while_the_host_sleeps";
    job(cases).env("CUEMU_SEED=").passes().counts(REPLAYED, 1000..);
}

#[test]
fn runs_keep_their_order_with_no_report() {
    let job =
        job("callback_from_mpi_follows_the_kernels_before_it other_calls_follow_the_kernels_before_them");
    job.without_report().passes();
}

#[test]
fn changes_to_clusters_and_textures_take_effect() {
    let job = job("cluster_size_changes texture_reference_is_bound_again").only_emulated();
    job.passes().counts(REPLAYED, 1..);
}

#[test]
fn full_queue_holds_up_no_other_thread() {
    job("queue_fills_behind_a_kernel_that_waits_for_a_thread").without_report().passes();
}

/// A peer's kernel may fill the GPU until this rank goes on. Each emulated rank has room, so only the count tells.
#[test]
fn download_needs_no_room_that_a_peer_may_hold() {
    let job = job("downloads_with_no_kernel_between");
    job.passes().counts(DOWNLOADS, ..10);
    job.ranks(1).passes().counts(DOWNLOADS, 60..);
}

#[test]
fn small_downloads_are_exact() {
    let cases = "small_downloads download_to_pinned_memory_is_polled download_past_the_end_is_refused";
    job(cases).passes().counts(DOWNLOADS, 2 * (64 + 40)..);
}

#[test]
fn keep_syncs_leaves_the_calls_to_the_driver() {
    job("small_downloads").options("--mode keep-syncs").passes().counts_exactly(DOWNLOADS, 0);
}
