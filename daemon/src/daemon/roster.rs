//! The job as this node sees it: its memory, its ranks and its health.

use std::os::fd::BorrowedFd;
use std::time::Instant;
use std::{io, process};

use onstream_node::membership::messages::{DaemonStatus, Job, Member};
use onstream_node::memory::{MAX_SLOTS, NodeMemory, Slot};

use super::health::{Health, Verdict};

/// Why a rank may not join.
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
}

pub struct Roster {
    job: Job,
    memory: NodeMemory,
    members: Vec<Member>,
    /// Slots are never reused: a rank that has left may still have messages in its links.
    slots_given: u32,
    health: Health,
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
            slots_given: 0,
            health: Health::Well,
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
        if self.slots_given == job.capacity {
            return Err(Refusal::Full(job.capacity));
        }
        let slot = Slot(self.slots_given);
        self.slots_given += 1;
        let member = Member { rank, pid, slot };
        self.members.push(member);
        Ok(member)
    }

    pub fn dismiss(&mut self, member: Member) {
        self.members.retain(|other| *other != member);
    }

    pub fn note_cannot_go_on(&mut self, member: Member, cause: &str) {
        let cause = format!("{member} cannot go on: {cause}");
        self.health.fail_soon(cause, Instant::now());
    }

    /// `how` completes a sentence that begins with the rank's name.
    pub fn note_lost(&mut self, member: Member, how: &str) {
        self.dismiss(member);
        self.health.doom(format!("{member} {how}"), Instant::now());
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.health.deadline()
    }

    /// Releases every waiting kernel if the job has failed, before any rank is told.
    pub fn judge(&mut self) -> Option<Verdict> {
        self.health.advance(Instant::now()).inspect(|_| self.memory.raise_failure())
    }

    pub fn status(&self) -> DaemonStatus {
        let mut ranks = self.members.clone();
        ranks.sort_by_key(|member| member.rank);
        DaemonStatus {
            pid: process::id(),
            job: self.job.clone(),
            ranks,
            failure: self.health.cause().cloned(),
        }
    }
}
