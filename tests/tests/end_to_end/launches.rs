//! Kernels that are kept back or replayed in a graph, and small downloads.

use onstream_tests::counter::{DOWNLOADS, REPLAYED};
use onstream_tests::site::Device;
use onstream_tests::{Job, ONSTREAM};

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

/// A report would take every call by the longer way.
#[test]
fn runs_keep_their_order_with_no_report() {
    let job =
        job("callback_from_mpi_follows_the_kernels_before_it other_calls_follow_the_kernels_before_them");
    job.preload(&[ONSTREAM]).env("ONSTREAM_MODE=auto").env("ONSTREAM_REPORT=").passes();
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
