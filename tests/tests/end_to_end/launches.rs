//! Kernels that are kept back or replayed in a graph, and small downloads.

use onstream_tests::Job;
use onstream_tests::counter::{DOWNLOADS, REPLAYED};
use onstream_tests::site::Device;

const SIDE_BY_SIDE: &[Device] = &[Device::Emulator, Device::SharedByMps];

fn job(cases: &str) -> Job {
    Job::new(&format!("launches {cases}")).only_under("openmpi").only_on(SIDE_BY_SIDE)
}

#[test]
fn runs_keep_the_order_and_the_errors_of_their_calls() {
    let cases = "steps_of_many_kernels other_calls_follow_the_kernels_before_them \
        bad_launch_is_refused_among_good_ones same_kernel_on_two_streams_overlaps \
        kept_kernel_runs_while_the_host_sleeps";
    job(cases).env("CUEMU_SEED=").passes().counts(REPLAYED, 1000..);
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
