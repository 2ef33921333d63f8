//! Asks the kernel what killed a rank, which needs no signal handler in its program.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{fs, mem};

use nix::sys::signal::Signal;

pub struct Witness {
    pid: i32,
    pidfd: Option<OwnedFd>,
}

impl Witness {
    /// While the process lives.
    pub fn new(pid: i32) -> Self {
        // SAFETY: the call takes no pointer, and what it opens is ours alone.
        let pidfd = unsafe {
            let opened = libc::syscall(libc::SYS_pidfd_open, pid, 0);
            opened.try_into().ok().filter(|&fd| fd >= 0).map(|fd| OwnedFd::from_raw_fd(fd))
        };
        Self { pid, pidfd }
    }

    /// Completes a sentence that begins with the name of a rank whose socket has closed.
    pub fn testify(&self) -> String {
        let status = self.until_reaped().or_else(|| self.once_reaped());
        match status.and_then(|status| Signal::try_from(ExitStatus::from_raw(status).signal()?).ok()) {
            Some(Signal::SIGINT) => "died of SIGINT (Ctrl-C)".to_owned(),
            Some(Signal::SIGTERM) => {
                "died of SIGTERM, which a launcher sends at Ctrl-C or to end a job".to_owned()
            }
            Some(signal) => format!("died of {signal}"),
            None => "died, or exited without MPI_Finalize".to_owned(),
        }
    }

    fn until_reaped(&self) -> Option<i32> {
        const FIELDS_BETWEEN_NAME_AND_STATUS: usize = 49;
        let stat = fs::read(format!("/proc/{}/stat", self.pid)).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let status = stat.rsplit_once(')')?.1.split_whitespace().nth(FIELDS_BETWEEN_NAME_AND_STATUS)?;
        // It shows 0 while the process is being reaped.
        status.parse().ok().filter(|&status| status != 0)
    }

    /// From Linux 6.15 on.
    fn once_reaped(&self) -> Option<i32> {
        let wanted = libc::PIDFD_INFO_EXIT.into();
        // SAFETY: it is all numbers, and the request says how large it is.
        unsafe {
            let mut info: libc::pidfd_info = mem::zeroed();
            info.mask = wanted;
            let result = libc::ioctl(self.pidfd.as_ref()?.as_raw_fd(), libc::PIDFD_GET_INFO, &mut info);
            (result == 0 && info.mask & wanted != 0).then_some(info.exit_code)
        }
    }
}
