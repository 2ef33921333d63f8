//! A command that is running in an MPI's environment, under a watchdog.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::Outcome;
use crate::admission::{Admission, Ticket};
use crate::site::{self, Device};

/// Ranks and the daemon leave mpirun's process group, but they inherit this variable.
const MARKER: &str = "TEST_JOB_FOLDER";
/// How long the daemon may outlive its job.
const GRACE: Duration = Duration::from_secs(10);

static GPU: LazyLock<Admission> = LazyLock::new(|| Admission::new(site::rank_budget()));

/// Polls `condition` until it holds, and says whether it did within `limit`.
pub fn eventually(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep(Duration::from_millis(20));
    }
    true
}

pub struct Running {
    processes: Processes,
    so_far: Outcome,
}

impl Running {
    /// Starts `command` in a new folder that holds `files`. `{build}` stands for the MPI's programs.
    pub fn start(mpi: &str, command: &[impl AsRef<str>], files: &[(&str, String)]) -> Self {
        Self::start_ranks(2, mpi, command, files)
    }

    pub(crate) fn start_ranks(
        ranks: usize,
        mpi: &str,
        command: &[impl AsRef<str>],
        files: &[(&str, String)],
    ) -> Self {
        let ticket = (!site::is_emulated()).then(|| GPU.admit(ranks));
        let folder = tempfile::Builder::new().prefix("end-to-end-").tempdir();
        let folder = folder.expect("a folder for the job");
        for (name, contents) in files {
            fs::write(folder.path().join(name), contents).expect(name);
        }
        let build = site::build_folder(mpi).display().to_string();
        let command = command.iter().map(AsRef::as_ref);
        let command: Vec<_> = command.map(|word| word.replace("{build}", &build)).collect();
        let device = if site::is_emulated() { "emulator" } else { "gpu" };
        let mpi_env = site::root().join("scripts/mpi-env");
        let set_up = format!("export MPI_DEVICE={device}; . '{}' {mpi}", mpi_env.display());
        let log = |name| File::create(folder.path().join(name)).expect(name);
        let inherited = env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("ONSTREAM_"));
        let child = Command::new("bash")
            .args(["-c", &format!("{set_up} && exec \"$@\""), "bash"])
            .args(&command)
            .env_clear()
            .envs(inherited)
            .env(MARKER, folder.path())
            .current_dir(folder.path())
            .stdin(Stdio::null())
            .stdout(log("stdout"))
            .stderr(log("stderr"))
            .process_group(0)
            .spawn()
            .expect("bash starts");
        let marker = format!("{MARKER}={}", folder.path().display());
        Self {
            processes: Processes { child, marker, ticket },
            so_far: Outcome::new(folder, format!("{set_up}; {}", command.join(" "))),
        }
    }

    /// The files and output of the job as they are now.
    pub fn so_far(&self) -> &Outcome {
        &self.so_far
    }

    /// Waits until the program has printed each of `lines`, or what starts with it.
    pub fn wait_for(&mut self, lines: &[&str]) {
        let printed = || lines.iter().all(|line| !self.so_far.printed(line).is_empty());
        eventually(site::timeout(), || printed() || self.processes.exit_success().is_some());
        self.so_far.require(printed(), format!("the job did not print {lines:?}"));
    }

    pub(crate) fn pids(&self) -> Vec<i32> {
        self.processes.alive()
    }

    /// Lets a program that waits for the file `name` go on.
    pub fn create(&self, name: &str) {
        fs::write(self.so_far.path(name), "").expect("the job's folder exists");
    }

    /// Does to `mpirun` what Ctrl-C does.
    pub fn interrupt(&self) {
        let pid = self.processes.child.id().try_into().expect("a pid");
        kill(Pid::from_raw(pid), Signal::SIGINT).expect("the child is ours");
    }

    /// Kills one of the job's own processes.
    pub fn kill(&self, pid: i32) {
        let is_ours = self.pids().contains(&pid);
        self.so_far.require(is_ours, format!("process {pid} is not part of the job"));
        kill(Pid::from_raw(pid), Signal::SIGKILL).expect("the process is ours");
    }

    pub fn succeed(self) -> Outcome {
        self.finish(true)
    }

    pub fn fail(self) -> Outcome {
        self.finish(false)
    }

    fn finish(self, should_succeed: bool) -> Outcome {
        let Self { mut processes, so_far: outcome } = self;
        let ended = eventually(site::timeout(), || processes.exit_success().is_some());
        outcome.require(ended, "the job hung");
        let complaint = if should_succeed { "the job failed" } else { "the job should have failed" };
        outcome.require(processes.exit_success() == Some(should_succeed), complaint);
        let all_gone = eventually(GRACE, || processes.alive().is_empty());
        outcome.require(all_gone, "a process outlived the job");
        outcome
    }
}

/// Everything that a job started. Dropping it kills what is left.
struct Processes {
    child: Child,
    marker: String,
    ticket: Option<Ticket<'static>>,
}

impl Processes {
    fn exit_success(&mut self) -> Option<bool> {
        let status = self.child.try_wait().expect("the child is ours");
        status.map(|status| status.success())
    }

    fn alive(&self) -> Vec<i32> {
        let has_marker = |pid: &i32| {
            let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            variables.split(|&byte| byte == 0).any(|variable| variable == self.marker.as_bytes())
        };
        let entries = fs::read_dir("/proc").expect("/proc is mounted").flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(has_marker).collect()
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        if let Some(ticket) = &self.ticket
            && site::device() == Device::SharedByMps
            && !self.alive().is_empty()
        {
            ticket.wait_until_safe_to_kill();
        }
        // Asking first lets mpirun remove its shared-memory files.
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            for pid in self.alive() {
                // It may have ended meanwhile.
                let _ = kill(Pid::from_raw(pid), signal);
            }
            eventually(GRACE / 2, || self.alive().is_empty());
        }
        let _ = self.child.wait();
    }
}
