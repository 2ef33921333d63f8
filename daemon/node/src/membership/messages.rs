//! What the daemon and its clients say to each other.

use std::ffi::OsString;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::awaited::Awaited;
use crate::memory::Slot;
use crate::network::{Card, Options, PoolUse};

/// Both sides must have the same. Raise the protocol with any change to these messages, to the
/// layout of shared memory, or to what daemons send each other.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 6)");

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
    Join {
        job: Job,
        rank: u32,
    },
    /// On a connection of its own, since a thread is always reading the rank's.
    OpenNetwork {
        rank: u32,
        options: Options,
    },
    CannotGoOn {
        cause: String,
    },
    Trace {
        folder: OsString,
        limit: Option<usize>,
    },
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
    /// Comes with the descriptors of the far links' memory and of the daemon's alarm.
    Network {
        card: [u64; Card::WORDS],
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
    pub ranks: Vec<RankStatus>,
    /// Why the job has failed, or is about to.
    pub failure: Option<String>,
    pub network: Option<NetworkStatus>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RankStatus {
    #[serde(flatten)]
    pub member: Member,
    pub waits_for: Option<Awaited>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkStatus {
    pub provider: String,
    /// The nodes that this one has talked to, and the pairs of ranks that have.
    pub nodes: usize,
    pub links: usize,
    pub staging: PoolUse,
    /// `None` unless the settings ask for it.
    pub gpudirect: Option<GpuDirectUse>,
    /// Fabric messages from here, heartbeats too, and large mail aside.
    pub packets: u64,
    /// Messages that did not prove the job's secret.
    pub ignored: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuDirectUse {
    /// The device staging of all ranks, and what has been sent from it.
    pub used_bytes: usize,
    pub sent_bytes: usize,
    /// Why a link last got none, or none will.
    pub refusal: Option<String>,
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
