//! Describes an MPI job, and runs it once for each MPI and emulator setting.

use std::fs;
use std::path::PathBuf;

use crate::site::{self, Device};
use crate::spread::Spread;
use crate::{Outcomes, Running};

/// Onstream's place in the list given to [`Job::preload`].
pub const ONSTREAM: &str = "onstream";
/// `--report`, or a job's own variable, takes its place.
pub(crate) const JSON_REPORT: &str = "ONSTREAM_REPORT=report.json";
/// See `one_session.c`.
const IN_ONE_SESSION: &str = concat!("LD_PRELOAD=", env!("OUT_DIR"), "/one_session.so");

#[derive(Clone)]
enum Launch {
    /// `onstream run` with these options.
    Command(Vec<String>),
    /// `LD_PRELOAD` of these tools.
    Preload(Vec<&'static str>),
}

/// Which of a job's runs write a report. One that does takes every call by a longer way than users' runs do.
#[derive(Clone, Copy)]
enum Reporting {
    Every,
    Alternate,
    None,
}

#[derive(Clone)]
pub struct Job {
    /// `{build}` stands for the folder of the MPI's programs.
    command: Vec<String>,
    ranks: usize,
    spread: Option<Spread>,
    mpis: Vec<String>,
    launch: Launch,
    reporting: Reporting,
    /// Words that come before each rank's command.
    wrapper: Vec<String>,
    /// `NAME=value`, for one rank or for all.
    variables: Vec<(Option<usize>, String)>,
    files: Vec<(&'static str, String)>,
    emulator_settings: &'static [&'static str],
    devices: &'static [Device],
    needs_cuda_aware_mpi: bool,
    has_driver: bool,
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn text(path: PathBuf) -> String {
    path.display().to_string()
}

impl Job {
    /// A test program and its cases, separated by spaces: two ranks under `onstream run`.
    pub fn new(program_and_cases: &str) -> Self {
        Self::example(&format!("tests/{program_and_cases}"))
    }

    pub fn example(command_line: &str) -> Self {
        Self::command(&format!("{{build}}/{command_line}"))
    }

    pub fn command(command_line: &str) -> Self {
        Self {
            command: words(command_line),
            ranks: 2,
            spread: site::spread(),
            mpis: site::mpis(),
            launch: Launch::Command(Vec::new()),
            reporting: Reporting::Every,
            wrapper: Vec::new(),
            variables: Vec::new(),
            files: Vec::new(),
            emulator_settings: &["CUEMU_MPS=1"],
            devices: &[Device::Emulator, Device::SharedByMps, Device::TimeSliced],
            needs_cuda_aware_mpi: false,
            has_driver: true,
        }
    }

    pub fn ranks(self, ranks: usize) -> Self {
        Self { ranks, ..self }
    }

    /// Spreads the ranks over named nodes, in the words of `TEST_NODES`. Only Onstream knows of those.
    pub fn nodes(self, spread: &str) -> Self {
        Self { spread: Some(spread.parse().expect(spread)), ..self }.needs_onstream()
    }

    pub fn under(self, mpis: impl IntoIterator<Item = String>) -> Self {
        Self { mpis: mpis.into_iter().collect(), ..self }
    }

    /// Leaves out the other MPIs, under which the job would be slow or meet a fault of theirs.
    pub fn only_under(mut self, mpi: &str) -> Self {
        self.mpis.retain(|name| name == mpi);
        self
    }

    /// For a job that the other MPIs get wrong by themselves, and so run only with Onstream.
    pub fn right_by_itself_under(self, mpi: &str) -> Self {
        if site::with_onstream() { self } else { self.only_under(mpi) }
    }

    /// For a job that counts on more than MPI promises.
    pub fn needs_onstream(self) -> Self {
        if site::with_onstream() { self } else { self.under([]) }
    }

    /// Replaces the options of `onstream run`.
    pub fn options(self, options: &str) -> Self {
        Self { launch: Launch::Command(words(options)), ..self }
    }

    /// Uses a bare `LD_PRELOAD` of these test tools and [`ONSTREAM`], instead of `onstream run`.
    pub fn preload(self, libraries: &[&'static str]) -> Self {
        Self { launch: Launch::Preload(libraries.to_vec()), ..self }
    }

    pub fn without_report(self) -> Self {
        Self { reporting: Reporting::None, ..self }
    }

    /// With two MPIs, each emulator setting runs once with a report, whose counts are checked, and once without.
    pub fn half_without_report(self) -> Self {
        Self { reporting: Reporting::Alternate, ..self }
    }

    pub fn env(mut self, assignment: &str) -> Self {
        self.variables.push((None, assignment.to_owned()));
        self
    }

    pub fn rank_env(mut self, rank: usize, assignment: &str) -> Self {
        self.variables.push((Some(rank), assignment.to_owned()));
        self
    }

    /// Puts a file in the job's working folder.
    pub fn file(mut self, name: &'static str, contents: &str) -> Self {
        self.files.push((name, contents.to_owned()));
        self
    }

    /// Starts each rank through a shell script, whose arguments are the rank's command.
    pub fn through_script(mut self, script: &str) -> Self {
        self.wrapper = words("sh wrapper.sh");
        self.file("wrapper.sh", script)
    }

    /// The file alone says which communicators are tagged.
    pub fn config(self, contents: &str) -> Self {
        self.file("onstream.toml", contents).options("--config onstream.toml")
    }

    /// Lines of a config file, with every communicator tagged.
    pub fn settings(self, lines: &str) -> Self {
        self.config(lines).env("ONSTREAM_MODE=auto")
    }

    /// Leaves so little room that messages of a few hundred KiB go in pieces.
    pub fn with_smallest_mailbox(self) -> Self {
        self.settings("mailbox_mib = 1")
    }

    /// On the emulator, runs once with each of these assignments.
    pub fn emulating(mut self, settings: &'static [&'static str]) -> Self {
        self.emulator_settings = settings;
        self
    }

    /// On the emulator, also takes the paths for a time-sliced GPU and for one without IPC.
    pub fn on_every_path(self) -> Self {
        self.emulating(&["CUEMU_MPS=1", "CUEMU_MPS=0", "CUEMU_IPC=0"])
    }

    pub fn only_on(self, devices: &'static [Device]) -> Self {
        Self { devices, ..self }
    }

    pub fn only_emulated(self) -> Self {
        self.only_on(&[Device::Emulator])
    }

    /// For what Onstream does only where ranks do not take turns on the GPU.
    pub fn never_time_sliced(self) -> Self {
        self.only_on(&[Device::Emulator, Device::SharedByMps])
    }

    /// For a job that faults or is killed, which could end the MPS server's other clients too.
    pub fn never_under_mps(self) -> Self {
        self.only_on(&[Device::Emulator, Device::TimeSliced])
    }

    /// The underlying MPI is handed device memory.
    pub fn needs_cuda_aware_mpi(mut self) -> Self {
        self.needs_cuda_aware_mpi = true;
        self
    }

    /// Leaves the emulator out, for a program that uses no GPU.
    pub fn without_driver(mut self) -> Self {
        self.has_driver = false;
        self
    }

    /// Every rank succeeds, and Onstream prints nothing.
    pub fn passes(&self) -> Outcomes {
        self.succeeds().each(|outcome| {
            outcome.require(outcome.messages().is_empty(), "Onstream printed a message");
        })
    }

    /// Every rank succeeds, whatever Onstream prints.
    pub fn succeeds(&self) -> Outcomes {
        self.start_each().map(Running::succeed).collect()
    }

    pub fn fails(&self) -> Outcomes {
        self.start_with_onstream().map(Running::fail).collect()
    }

    /// Starts each run when it is asked for. There are none when Onstream is left out.
    pub fn start_with_onstream(&self) -> impl Iterator<Item = Running> {
        let mut runs = self.start_each();
        std::iter::from_fn(move || site::with_onstream().then(|| runs.next())?)
    }

    fn start_each(&self) -> impl Iterator<Item = Running> {
        let settings = match site::device() {
            device if !self.devices.contains(&device) => &[],
            Device::Emulator => self.emulator_settings,
            _ => &self.emulator_settings[..1],
        };
        let mpis = self.mpis.iter().filter(|mpi| site::with_onstream() || !self.links_onstream(mpi));
        let mpis = mpis.filter(|mpi| !self.needs_cuda_aware_mpi || site::is_cuda_aware(mpi));
        mpis.enumerate().flat_map(move |(first_turn, mpi)| {
            settings.iter().zip(first_turn..).map(move |(setting, turn)| self.start(mpi, setting, turn))
        })
    }

    fn has_report(&self, turn: usize) -> bool {
        match self.reporting {
            Reporting::Every => true,
            Reporting::Alternate => turn.is_multiple_of(2),
            Reporting::None => false,
        }
    }

    /// As a program of an explicit API does.
    fn links_onstream(&self, mpi: &str) -> bool {
        let program = self.command[0].strip_prefix("{build}/").map(|name| site::build_folder(mpi).join(name));
        let bytes = program.and_then(|program| fs::read(program).ok()).unwrap_or_default();
        String::from_utf8_lossy(&bytes).contains("libonstream.so")
    }

    fn start(&self, mpi: &str, emulator_setting: &str, turn: usize) -> Running {
        let mut command = words("mpirun");
        if site::is_emulated() {
            command.splice(..0, ["env", IN_ONE_SESSION].map(str::to_owned));
        }
        let ranks_differ = self.spread.is_some() || self.variables.iter().any(|(rank, _)| rank.is_some());
        let groups = if ranks_differ { self.ranks } else { 1 };
        for rank in 0..groups {
            let separator = if rank > 0 { ":" } else { "" };
            command.extend(words(&format!("{separator} -n {}", self.ranks / groups)));
            command.extend(self.wrapper.iter().cloned());
            command.push("env".to_owned());
            if site::is_emulated() {
                command.push(format!("CUEMU_SEED={}", site::emulator_seed()));
                command.push(emulator_setting.to_owned());
            }
            command.extend(self.has_report(turn).then(|| JSON_REPORT.to_owned()));
            let node = self.spread.as_ref().map(|spread| spread.node_of(rank, self.ranks));
            command.extend(node.map(|node| format!("ONSTREAM_NODE={node}")));
            let variables = self.variables.iter();
            let variables = variables.filter(|(only, _)| only.is_none_or(|only| only == rank));
            command.extend(variables.map(|(_, assignment)| assignment.clone()));
            command.extend(self.launcher());
            command.extend(self.command.iter().cloned());
        }
        Running::start_ranks(self.ranks * self.clients_per_rank(), mpi, &command, &self.files)
    }

    /// A program of an explicit API takes four times the hardware queues, and its gates take room or time slices.
    fn clients_per_rank(&self) -> usize {
        let names = ["acx", "continuations", "deferred", "enqueue", "proposals"];
        let is_explicit = names.iter().any(|name| self.command[0].contains(name));
        // Each named node takes the GPU for its own.
        let nodes = if self.spread.is_some() { 3 } else { 1 };
        if is_explicit { 4 * nodes } else { 1 }
    }

    fn launcher(&self) -> Vec<String> {
        let emulates = site::is_emulated() && self.has_driver;
        let tools = match &self.launch {
            _ if !site::with_onstream() => &[][..],
            Launch::Preload(tools) => tools,
            Launch::Command(options) => {
                let mut launcher = vec![text(site::release_file("onstream"))];
                launcher.extend(words(if emulates { "run --emulate" } else { "run" }));
                launcher.extend(options.iter().cloned());
                launcher.push("--".to_owned());
                return launcher;
            }
        };
        let emulator = emulates.then_some("onstream_emulator");
        vec![preload_assignment(tools.iter().copied().chain(emulator))]
    }
}

/// `LD_PRELOAD=...` for Onstream's own libraries and test tools, by their short names.
pub fn preload_assignment<'a>(libraries: impl IntoIterator<Item = &'a str>) -> String {
    let path = |name: &str| match name.starts_with(ONSTREAM) {
        true => text(site::release_file(&format!("lib{name}.so"))),
        false => format!("{{build}}/tests/lib{name}.so"),
    };
    let paths: Vec<_> = libraries.into_iter().map(path).collect();
    format!("LD_PRELOAD={}", paths.join(":"))
}
