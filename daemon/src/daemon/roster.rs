//! The job as this node sees it: its memory, its ranks, its health and its relay.

use std::os::fd::BorrowedFd;
use std::time::Instant;
use std::{io, process};

use onstream_node::membership::messages::{DaemonStatus, Job, Member, RankStatus};
use onstream_node::memory::{MAX_SLOTS, NodeMemory};
use onstream_node::network::{NodeId, Options};

use super::health::{Health, Verdict};
use crate::relay::{Ranks, Relay};

/// Why a rank may not join, or open the network.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("a node takes from 1 to {MAX_SLOTS} ranks of a job, not {0}")]
    Capacity(u32),
    #[error("cannot create the node's shared memory: {0}")]
    Memory(#[from] io::Error),
    #[error("it serves up to {} ranks of job {} on node {:?}", .0.capacity, .0.id, .0.node)]
    OtherJob(Job),
    #[error("all {0} places on this node have been taken")]
    Full(u32),
    #[error("the job has failed: {0}")]
    Failed(String),
    #[error("{0}")]
    Network(String),
}

pub struct Roster {
    pub job: Job,
    memory: NodeMemory,
    members: Vec<Member>,
    /// For each slot that has been given out, whether its rank has said goodbye. Slots are never
    /// reused: a rank that has left may still have messages in its links.
    has_left: Vec<bool>,
    health: Health,
    /// Every rank gets the outcome of the first attempt to open it.
    relay: Option<Result<Relay, String>>,
}

impl Roster {
    pub fn new(job: Job) -> Result<Self, Refusal> {
        if !(1..=MAX_SLOTS).contains(&job.capacity) {
            return Err(Refusal::Capacity(job.capacity));
        }
        Ok(Self {
            memory: NodeMemory::create(job.capacity)?,
            job,
            members: Vec::new(),
            has_left: Vec::new(),
            health: Health::Well,
            relay: None,
        })
    }

    pub fn memory(&self) -> BorrowedFd<'_> {
        self.memory.fd()
    }

    pub fn admit(&mut self, job: &Job, rank: u32, pid: i32) -> Result<Member, Refusal> {
        if *job != self.job {
            return Err(Refusal::OtherJob(self.job.clone()));
        }
        if let Health::Failed { cause, .. } = &self.health {
            return Err(Refusal::Failed(cause.clone()));
        }
        let slot = self.memory.slots().nth(self.has_left.len()).ok_or(Refusal::Full(job.capacity))?;
        self.has_left.push(false);
        let member = Member { rank, pid, slot };
        self.members.push(member);
        Ok(member)
    }

    pub fn open_network(&mut self, rank: u32, options: Options) -> Result<&Relay, Refusal> {
        let open = || Relay::open(&self.job, NodeId(rank), options).map_err(|fault| fault.to_string());
        match self.relay.get_or_insert_with(open) {
            Ok(relay) if relay.options.secret == options.secret => Ok(relay),
            Ok(_) => Err(Refusal::Network("it was opened with another secret".to_owned())),
            Err(reason) => Err(Refusal::Network(reason.clone())),
        }
    }

    fn relay(&self) -> Option<&Relay> {
        self.relay.as_ref()?.as_ref().ok()
    }

    /// Returns when the relay needs its next run, if there is one.
    pub fn run_relay(&mut self) -> Option<Instant> {
        let relay = self.relay.as_mut()?.as_mut().ok()?;
        let deadline = relay.run(Ranks { memory: &self.memory, has_left: &self.has_left });
        if let Some(cause) = relay.take_trouble() {
            self.health.doom(cause, Instant::now());
        }
        Some(deadline)
    }

    pub fn wake_fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.relay().into_iter().flat_map(Relay::wake_fds)
    }

    /// Whether other nodes have all that they need from this one.
    pub fn owes_nothing(&self) -> bool {
        self.relay().is_none_or(Relay::is_done)
    }

    pub fn note_goodbye(&mut self, member: Member) {
        self.has_left[member.slot.index()] = true;
        self.dismiss(member);
    }

    /// A cause may travel to other nodes, where a pid alone says little.
    fn name(&self, member: Member) -> String {
        match self.relay() {
            Some(_) => format!("{member} on node {:?}", self.job.node),
            None => member.to_string(),
        }
    }

    fn dismiss(&mut self, member: Member) {
        self.members.retain(|other| *other != member);
    }

    pub fn note_cannot_go_on(&mut self, member: Member, cause: &str) {
        let cause = format!("{} cannot go on: {cause}", self.name(member));
        self.health.fail_soon(cause, Instant::now());
    }

    /// `how` completes a sentence that begins with the rank's name.
    pub fn note_lost(&mut self, member: Member, how: &str) {
        self.dismiss(member);
        self.health.doom(format!("{} {how}", self.name(member)), Instant::now());
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.health.deadline()
    }

    /// Releases every waiting kernel if the job has failed, before any rank is told.
    pub fn judge(&mut self) -> Option<Verdict> {
        let verdict = self.health.advance(Instant::now())?;
        self.memory.raise_failure();
        if let (Verdict::Fail { cause }, Some(Ok(relay))) = (&verdict, &mut self.relay) {
            relay.fail(cause);
        }
        Some(verdict)
    }

    pub fn status(&self) -> DaemonStatus {
        let status = |&member: &Member| RankStatus {
            member,
            waits_for: self.memory.desk(member.slot).waits_for.read(),
        };
        let mut ranks: Vec<_> = self.members.iter().map(status).collect();
        ranks.sort_by_key(|rank| rank.member.rank);
        DaemonStatus {
            pid: process::id(),
            job: self.job.clone(),
            ranks,
            failure: self.health.cause().cloned(),
            network: self.relay().map(Relay::status),
        }
    }
}
