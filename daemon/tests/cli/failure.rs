//! Ranks and daemons that do not end in order.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::rank_process::{self, RANK};
use crate::support::{TestJob, assert_contains, process_status, wait_until};

#[test]
fn a_killed_rank_fails_the_job_although_its_forked_child_lives() {
    let job = TestJob::new();
    let mut victim = rank_process::start(&job);
    let survivors = [job.join(0), job.join(1)];
    let pid = job.daemon_pid();

    victim.kill().unwrap();
    let expected = format!("rank {RANK} (pid {}) died of SIGKILL", victim.id());
    for (membership, memory) in &survivors {
        assert_contains(&membership.watch().unwrap(), &expected);
        assert!(memory.has_failed());
    }
    victim.wait().unwrap();
    // The survivors never leave, and the daemon does not wait for ever.
    job.wait_for_end(pid);
}

#[test]
fn an_interrupt_is_named_even_if_the_launcher_has_reaped_the_rank() {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let release = Vec::from_iter(release.split('.').map_while(|number| number.parse::<u32>().ok()));
    for (signal, is_reaped) in [(Signal::SIGINT, false), (Signal::SIGTERM, false), (Signal::SIGINT, true)] {
        let job = TestJob::new();
        let mut victim = rank_process::start(&job);
        let (survivor, _) = job.join(0);
        let daemon = job.daemon_pid();
        // Waiting would close it, and the rank would leave.
        let _input = victim.stdin.take();

        kill(Pid::from_raw(daemon), Signal::SIGSTOP).unwrap();
        wait_until(|| process_status(daemon, "State").unwrap().starts_with('T'));
        kill(Pid::from_raw(victim.id().cast_signed()), signal).unwrap();
        if is_reaped {
            victim.wait().unwrap();
        }
        kill(Pid::from_raw(daemon), Signal::SIGCONT).unwrap();
        let cause = survivor.watch().unwrap();
        if is_reaped && release < vec![6, 15] {
            assert_contains(&cause, "died, or exited without MPI_Finalize");
        } else {
            assert!(cause.contains(&format!("died of {signal}")) && cause.contains("Ctrl-C"), "{cause}");
        }
        victim.wait().unwrap();
    }
}

#[test]
fn a_killed_daemon_is_noticed_and_can_still_be_left() {
    let job = TestJob::new();
    let (membership, _) = job.join(0);
    let pid = job.daemon_pid();
    kill(Pid::from_raw(pid), Signal::SIGKILL).unwrap();

    let expected = format!("the daemon (pid {pid}) died");
    assert_eq!(membership.watch(), Some(expected));
    membership.report_failure("nobody hears this");
    membership.leave();
    assert_eq!(membership.watch(), None);
    job.wait_for_end(pid);
}

#[test]
fn a_reported_failure_stands_whether_the_rank_stays_leaves_or_dies() {
    for ending in ["stays", "leaves", "dies"] {
        let job = TestJob::new();
        let (other, memory) = job.join(0);
        let (reporter, _) = job.join(3);
        reporter.report_failure("a kernel faulted");
        match ending {
            "leaves" => reporter.leave(),
            "dies" => drop(reporter),
            _ => {}
        }
        let pid = std::process::id();
        let expected = format!("rank 3 (pid {pid}) cannot go on: a kernel faulted");
        assert_eq!(other.watch(), Some(expected), "the rank {ending}");
        assert!(memory.has_failed());
    }
}

#[test]
fn a_job_that_ends_by_itself_after_a_report_is_not_failed() {
    let job = TestJob::new();
    let (membership, memory) = job.join(0);
    let pid = job.daemon_pid();
    // Stopped, the daemon finds both messages together, however slow this test is.
    kill(Pid::from_raw(pid), Signal::SIGSTOP).unwrap();
    membership.report_failure("a kernel faulted");
    membership.leave();
    kill(Pid::from_raw(pid), Signal::SIGCONT).unwrap();
    job.wait_for_end(pid);
    assert!(!memory.has_failed());
}
