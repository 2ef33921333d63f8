//! What the daemon and its clients say to each other.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::memory::Slot;

/// Both sides must have the same. Raise the protocol with any change to these messages or to the
/// layout of shared memory.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 1)");

/// Written in hexadecimal, since many JSON readers round 64-bit numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct JobId(pub u64);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<JobId> for String {
    fn from(id: JobId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for JobId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

/// What all ranks of one daemon agree on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    #[serde(rename = "job")]
    pub id: JobId,
    pub node: String,
    pub capacity: u32,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    Join { job: Job, rank: u32 },
    CannotGoOn { cause: String },
    Goodbye,
    Status,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// Comes with the descriptor of the node's memory.
    Welcome {
        slot: Slot,
        daemon_pid: u32,
    },
    Refused {
        reason: String,
    },
    JobFailed {
        cause: String,
    },
    Status(DaemonStatus),
}

/// One entry of `onstream status --json`.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DaemonStatus {
    pub pid: u32,
    #[serde(flatten)]
    pub job: Job,
    pub ranks: Vec<Member>,
    /// Why the job has failed, or is about to.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub rank: u32,
    pub pid: i32,
    pub slot: Slot,
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} (pid {})", self.rank, self.pid)
    }
}
