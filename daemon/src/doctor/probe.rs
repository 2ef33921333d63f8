//! Runs a check in a process of its own, since the library that it loads may crash or hang.
//!
//! The child adds each finding to the file that is its standard input, where no library prints.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::finding::{Finding, Subject};
use super::{gpu, mpi, network};

const POLL_PAUSE: Duration = Duration::from_millis(5);
const MAX_QUOTED_CHARS: usize = 200;

#[derive(Clone, Serialize, Deserialize)]
pub enum Probe {
    Mpi {
        program: Option<PathBuf>,
    },
    Gpu {
        driver: PathBuf,
        ranks: Option<NonZeroUsize>,
        timeout: Duration,
    },
    /// Opens the device memory that the probe of the GPU has exported.
    Ipc {
        driver: PathBuf,
        handle: Vec<u8>,
    },
    Fabric,
}

impl Probe {
    /// What it found, and then why it did not finish, if so.
    pub fn run(&self, timeout: Duration) -> Vec<Finding> {
        let mut findings = Vec::new();
        let trouble = self.run_child(timeout, &mut findings).unwrap_or_else(|error| Some(error.to_string()));
        findings.extend(trouble.map(|trouble| self.unfinished(&trouble)));
        findings
    }

    fn run_child(&self, timeout: Duration, findings: &mut Vec<Finding>) -> io::Result<Option<String>> {
        let file = || memfd_create("onstream doctor", MFdFlags::MFD_CLOEXEC).map(File::from);
        let (told, printed) = (file()?, file()?);
        // Under a launcher, an MPI that the child starts must not take itself for a rank.
        let variables = env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"PMI"));
        let mut child = Command::new(env::current_exe()?)
            .env_clear()
            .envs(variables)
            .args(["probe", &serde_json::to_string(self)?])
            .stdin(told.try_clone()?)
            .stdout(printed.try_clone()?)
            .stderr(printed.try_clone()?)
            .spawn()?;
        let status = wait_or_kill(&mut child, timeout)?;
        findings.extend(contents(told)?.lines().filter_map(|line| serde_json::from_str(line).ok()));

        let end = match status {
            Some(status) if status.success() && !findings.is_empty() => return Ok(None),
            Some(status) => format!("it ended with {status}"),
            None => format!("it hung for {} s", timeout.as_secs()),
        };
        let printed = contents(printed)?;
        Ok(Some(match printed.lines().rfind(|line| line.contains(char::is_alphabetic)) {
            Some(line) => {
                format!("{end}, after \"{}\"", String::from_iter(line.chars().take(MAX_QUOTED_CHARS)))
            }
            None => end,
        }))
    }

    fn unfinished(&self, trouble: &str) -> Finding {
        let fact = format!("the check did not finish: {trouble}");
        match self {
            Self::Mpi { .. } => Subject::Mpi.fails(fact, "See that the program runs without Onstream, here."),
            Self::Gpu { .. } => Subject::Driver.fails(
                fact,
                "See that nvidia-smi works, and that no stale MPS server runs. --timeout gives it longer.",
            ),
            Self::Ipc { .. } => gpu::no_ipc(fact),
            Self::Fabric => Subject::Fabric.fails(
                fact,
                "Name one provider in FI_PROVIDER, or put another libfabric on LD_LIBRARY_PATH.",
            ),
        }
    }
}

fn wait_or_kill(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while start.elapsed() < timeout {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(POLL_PAUSE);
    }
    // No wait follows: a process that is stuck in a driver may outlast even this.
    child.kill().map(|()| None)
}

fn contents(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The child's side.
pub fn serve(request: &str) -> io::Result<()> {
    let probe = serde_json::from_str(request)?;
    set_pdeathsig(Signal::SIGKILL)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let parent = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let tell = |finding: Finding| {
        let line = serde_json::to_string(&finding).expect("a finding is plain data");
        // The parent complains of a check that told it nothing.
        let _ = writeln!(&parent, "{line}");
    };
    match probe {
        Probe::Mpi { program } => tell(mpi::check(program.as_deref())),
        Probe::Gpu { driver, ranks, timeout } => gpu::check(&driver, ranks, timeout, &tell),
        Probe::Ipc { driver, handle } => tell(gpu::import(&driver, &handle)),
        Probe::Fabric => tell(network::fabric()),
    }
    // SAFETY: this ends the process. The exit handlers of a library that we have half used could crash.
    unsafe { libc::_exit(0) }
}
