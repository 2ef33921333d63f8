//! What can be set, and which mode a communicator ends up with.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::choice::choose;
use crate::keys::SETTINGS;
use crate::pattern::IdPattern;
use crate::{CommId, UnknownChoice};

/// How much Onstream does for a communicator. Each mode does all that the one before it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    Off,
    /// Reroutes messages.
    KeepSyncs,
    /// Also skips the syncs that nothing can observe.
    Auto,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Off, Self::KeepSyncs, Self::Auto];

    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::KeepSyncs => "keep-syncs",
            Self::Auto => "auto",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Mode {
    type Err = UnknownChoice;

    fn from_str(typed: &str) -> Result<Self, UnknownChoice> {
        choose("mode", typed, &Self::ALL.map(|mode| (mode.name(), mode)))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timers {
    #[default]
    Honest,
    Loose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HostMemory {
    #[default]
    Detect,
    Untouched,
}

/// A `[[communicator]]` table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rule {
    pub pattern: IdPattern,
    pub mode: Mode,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub timers: Timers,
    pub host_memory: HostMemory,
    /// The device memory that a rank may take for mailboxes.
    pub mailbox_bytes: usize,
    /// The pinned memory that a node may take for links to other nodes.
    pub staging_bytes: usize,
    /// The device memory that the daemon may take for one rank's links to other nodes.
    pub gpudirect_bytes: usize,
    /// How long another node may be silent, or `None` for no limit.
    pub link_timeout: Option<Duration>,
    /// How long a rank waits for one thing before it says so, or `None` for ever.
    pub stall_warning: Option<Duration>,
    /// Where the report goes. The path is absolute, since programs change directory.
    pub report: Option<PathBuf>,
    /// The folder for the trace, which is absolute too.
    pub trace: Option<PathBuf>,
    /// How much of its trace a process keeps, or `None` for all.
    pub trace_bytes: Option<usize>,
    /// Ranks with the same node name share a daemon.
    pub node: String,
    pub(crate) environment_mode: Option<Mode>,
    pub(crate) rules: Vec<Rule>,
}

impl Settings {
    /// The defaults, which tag no communicator.
    pub fn new(node: String) -> Self {
        let mut settings = Self {
            timers: Timers::default(),
            host_memory: HostMemory::default(),
            mailbox_bytes: 0,
            staging_bytes: 0,
            gpudirect_bytes: 0,
            link_timeout: None,
            stall_warning: None,
            report: None,
            trace: None,
            trace_bytes: None,
            node,
            environment_mode: None,
            rules: Vec::new(),
        };
        for setting in SETTINGS {
            (setting.apply)(&mut settings, setting.default).expect("defaults are valid");
        }
        settings
    }

    pub fn has_table_that_tags(&self) -> bool {
        self.rules.iter().any(|rule| rule.mode != Mode::Off)
    }

    /// The mode of communicator `id`, given its info key and the mode of the one it was made from.
    pub fn mode_for(&self, id: &CommId, info: Option<Mode>, parent: Option<Mode>) -> Mode {
        if self.environment_mode == Some(Mode::Off) {
            return Mode::Off;
        }
        let last_rule = self.rules.iter().rfind(|rule| rule.pattern.fits(id));
        info.or(last_rule.map(|rule| rule.mode)).or(parent).or(self.environment_mode).unwrap_or(Mode::Off)
    }
}
