//! Programs that use NVIDIA's runtime library, which runs only on a GPU.

use onstream_tests::Job;
use onstream_tests::counter::{ENQUEUED, SKIPPED};
use onstream_tests::site::{self, Device};

use crate::call_sites::{count_at, sites};

const GPU: &[Device] = &[Device::SharedByMps, Device::TimeSliced];

fn on_gpu(command: &str) -> Job {
    Job::new(command).only_on(GPU)
}

#[test]
fn default_streams_lazy_loading_and_downloads() {
    let cases = "default_stream per_thread_default_stream first_launch_while_a_stream_waits download_to_pinned_memory";
    let job = on_gpu(&format!("runtime_cases {cases}")).env("CUDA_MODULE_LOADING=LAZY");
    job.passes().counts_exactly(ENQUEUED, 36).counts(SKIPPED, 44..).each(|outcome| {
        let sites = sites(outcome);
        let is_ours =
            |site: &&serde_json::Value| site["function"].as_str().is_some_and(|name| !name.contains("cuda"));
        outcome.require_equal("sites outside the runtime", sites.iter().filter(is_ours).count(), sites.len());
    });
}

#[test]
fn copies_early_launches_and_pinned_addresses() {
    let cases =
        "every_copy_follows_a_receive early_launch_after_a_sync pinned_address_in_a_parameter_or_a_symbol";
    on_gpu(&format!("runtime_cases {cases}")).env("CUDA_MODULE_LOADING=EAGER").passes().counts(SKIPPED, 20..);
}

#[test]
fn device_reset() {
    on_gpu("runtime_cases device_reset").passes().counts(ENQUEUED, 4..);
}

#[test]
fn managed_variable() {
    on_gpu("runtime_managed managed_variable").passes().counts_exactly(ENQUEUED, 12).counts(SKIPPED, ..=2);
}

#[test]
fn kernel_fault() {
    let job = Job::new("runtime_cases kernel_fault").only_on(&[Device::TimeSliced]);
    job.succeeds().prints("passed").counts(SKIPPED, 2..);
}

#[test]
fn shared_runtime_and_per_thread_default_streams() {
    for program in ["shared_runtime", "per_thread_runtime"] {
        let job =
            on_gpu(&format!("{program} default_stream download_to_pinned_memory")).only_under("openmpi");
        job.passes().counts(ENQUEUED, 12..).counts(SKIPPED, 12..);
    }
}

/// Needs a `python3` with mpi4py for Open MPI, CuPy with NCCL, and PyTorch.
#[test]
fn mpi4py_with_cublas_and_nccl() {
    for (library, least_skipped) in [("cupy", 1000), ("torch", 1000), ("nccl", 0)] {
        let job = Job::command(&format!("python3 {}/tests/python/ring.py {library}", site::root().display()));
        let job = job.only_on(GPU).only_under("openmpi");
        job.passes().prints("passed").counts(ENQUEUED, 1100..).counts(SKIPPED, least_skipped..).each(
            |outcome| {
                // PyTorch may have threads of Python.
                let in_python = count_at(outcome, "rerouted device MPI_Sendrecv main");
                outcome.require(in_python >= 500 || library == "torch", "the sites are not Python's");
            },
        );
    }
}
