//! The daemon keeps nothing of the rank that started it.

use std::fs;

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::{Pid, getsid};

use crate::rank_process;
use crate::support::{TestJob, process_status, wait_until};

#[test]
fn the_daemon_has_its_own_session_cores_and_environment() {
    let job = TestJob::new();
    let mut starter = rank_process::start(&job);
    let pid = job.daemon_pid();
    let daemon = Pid::from_raw(pid);

    assert_eq!(getsid(Some(daemon)), Ok(daemon));
    let ours = sched_getaffinity(Pid::this()).unwrap();
    let its = sched_getaffinity(daemon).unwrap();
    assert!((0..CpuSet::count()).all(|core| its.is_set(core).unwrap() >= ours.is_set(core).unwrap()));
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap();
    let environment = String::from_utf8_lossy(&environment);
    assert!(environment.contains("TEST_JOB=") && !environment.contains("LD_PRELOAD="));
    wait_until(|| process_status(pid, "State").unwrap().starts_with('S'));

    assert!(starter.wait().unwrap().success());
    job.wait_for_end(pid);
}

#[test]
fn the_starter_s_output_closes_while_the_daemon_serves_on() {
    let job = TestJob::new();
    let starter = rank_process::start(&job);
    let (other, memory) = job.join(1);
    let pid = job.daemon_pid();

    // Reads to the end, as mpirun does.
    assert!(starter.wait_with_output().unwrap().status.success());
    assert_eq!(job.daemon_pid(), pid);
    assert!(!memory.has_failed());
    other.leave();
    job.wait_for_end(pid);
}
