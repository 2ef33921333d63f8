//! Starts the daemon from inside a rank, unnoticed by the rank's program.
//!
//! ```text
//! rank --clone--> go-between --posix_spawn--> daemon
//! ```
//!
//! The go-between exits at once, so the daemon is nobody's child but init's. It has no exit signal,
//! which hides it from the program's `wait` and `SIGCHLD` handler. Neither step copies the address
//! space, which `fork` does slowly and, with pinned memory, not safely.

use std::ffi::CString;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::{env, io};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sched::{CloneFlags, clone};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::stat::Mode;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};

const GO_BETWEEN_STACK_BYTES: usize = 256 << 10;

/// Runs `command daemon` with `listener` as its standard input.
pub(super) fn start_daemon(command: &Path, listener: UnixListener) -> io::Result<()> {
    let program = CString::new(command.as_os_str().as_bytes())?;
    let arguments = [program.as_c_str(), c"daemon"];
    let environment = env::vars_os()
        .filter(|(name, _)| name != "LD_PRELOAD")
        .map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()))
        .collect::<Result<Vec<_>, _>>()?;

    // mpirun waits until nobody holds a rank's output. The daemon closes the other descriptors.
    let mut files = PosixSpawnFileActions::init()?;
    files.add_dup2(listener.as_raw_fd(), libc::STDIN_FILENO)?;
    for output in [libc::STDOUT_FILENO, libc::STDERR_FILENO] {
        files.add_open(output, "/dev/null", OFlag::O_WRONLY, Mode::empty())?;
    }

    let mut attributes = PosixSpawnAttr::init()?;
    attributes.set_sigmask(&SigSet::empty())?;
    attributes.set_sigdefault(&SigSet::all())?;
    attributes.set_flags(
        PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF
            | PosixSpawnFlags::from_bits_retain(libc::POSIX_SPAWN_SETSID as libc::c_int),
    )?;

    in_go_between(|| posix_spawn(command, &files, &attributes, &arguments, &environment).map(drop))
}

fn in_go_between(task: impl Fn() -> nix::Result<()>) -> io::Result<()> {
    let mut stack = vec![0; GO_BETWEEN_STACK_BYTES];
    let exit_status = Box::new(|| task().map_or_else(|errno| errno as isize, |()| 0));
    let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK;

    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    // SAFETY: this thread is suspended until the go-between has exited, so the stack, the closure
    // and this thread's thread-local state are the go-between's alone. With signals blocked, none
    // of the program's handlers runs there, and `posix_spawn` needs a small part of the stack.
    let go_between = unsafe { clone(exit_status, &mut stack, flags, None) };
    let status = go_between.and_then(|pid| waitpid(pid, Some(WaitPidFlag::__WCLONE)));
    mask.thread_set_mask()?;

    match status? {
        WaitStatus::Exited(_, 0) => Ok(()),
        WaitStatus::Exited(_, errno) => Err(Errno::from_raw(errno).into()),
        _ => Err(io::ErrorKind::Interrupted.into()),
    }
}
