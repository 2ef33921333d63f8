//! A rank in a process of its own: this test executable again, running only [`act_as_rank`].

use std::env;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getcpu, sched_setaffinity};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{ForkResult, Pid, fork};

use crate::support::TestJob;

const JOB: &str = "TEST_JOB";
const NODE: &str = "TEST_NODE";
const JOINED: &str = "joined";
pub const RANK: u32 = 7;

/// Returns once the rank has joined. It leaves when its standard input closes.
pub fn start(job: &TestJob) -> Child {
    let mut rank = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", "act_as_rank"])
        .env(JOB, job.id.to_string())
        .env(NODE, &job.node)
        .env("LD_PRELOAD", "libm.so.6")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(rank.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with(JOINED)));
    rank
}

static SAW_SIGCHLD: AtomicBool = AtomicBool::new(false);

extern "C" fn note_sigchld(_: libc::c_int) {
    SAW_SIGCHLD.store(true, Ordering::SeqCst);
}

/// Does what real ranks do: is bound to a core, minds its children, leaks a descriptor, and forks.
#[test]
#[ignore = "other tests run this as their rank"]
fn act_as_rank() {
    let (Ok(id), Ok(node)) = (env::var(JOB), env::var(NODE)) else {
        return;
    };
    let mut one_core = CpuSet::new();
    one_core.set(sched_getcpu().unwrap()).unwrap();
    sched_setaffinity(Pid::from_raw(0), &one_core).unwrap();
    // SAFETY: the handler only stores to an atomic.
    unsafe { signal(Signal::SIGCHLD, SigHandler::Handler(note_sigchld)) }.unwrap();
    // SAFETY: this installs no handler. A shell has what it runs in the background ignore the signal.
    unsafe { signal(Signal::SIGINT, SigHandler::SigDfl) }.unwrap();
    let _inheritable = nix::unistd::dup(io::stdout()).unwrap();

    let job = TestJob::on_node(id.parse().unwrap(), &node);
    let (membership, _memory) = job.join(RANK);
    let any_child = waitpid(None, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL));
    assert_eq!(any_child, Err(Errno::ECHILD));
    assert!(!SAW_SIGCHLD.load(Ordering::SeqCst));

    // SAFETY: the child takes no lock and allocates nothing.
    if let ForkResult::Child = unsafe { fork() }.unwrap() {
        membership.forget_in_child();
        // An exit handler would; it must not speak for the parent.
        membership.leave();
        let _ = nix::unistd::read(io::stdin(), &mut [0]);
        // SAFETY: ends the child without running the parent's exit handlers.
        unsafe { libc::_exit(0) };
    }

    println!("{JOINED}");
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
    membership.leave();
}
