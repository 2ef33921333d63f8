//! Programs that use NVIDIA's runtime library, which runs only on a GPU.

use onstream_tests::Job;
use onstream_tests::counter::{ENQUEUED, SKIPPED};
use onstream_tests::site::Device;

fn on_gpu(command: &str) -> Job {
    Job::new(command).only_on(&[Device::SharedByMps, Device::TimeSliced])
}

#[test]
fn default_streams_lazy_loading_and_downloads() {
    let cases = "default_stream per_thread_default_stream first_launch_while_a_stream_waits download_to_pinned_memory";
    let job = on_gpu(&format!("runtime_cases {cases}")).env("CUDA_MODULE_LOADING=LAZY");
    job.passes().counts_exactly(ENQUEUED, 36).counts(SKIPPED, 44..);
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
