//! The daemon's side of one socket.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process;
use std::time::{Duration, Instant};

use onstream_node::membership::address::trusted_peer_pid;
use onstream_node::membership::messages::{Job, Member, Reply, Request};
use onstream_node::membership::wire::{self, Inbox};

use super::death::Witness;
use super::roster::{Refusal, Roster};

/// A client that never says what it wants must not keep the daemon alive.
const TIME_TO_SPEAK: Duration = Duration::from_secs(10);
/// Nor may one that stops reading hold it up for long.
const TIME_TO_READ: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Keep,
    Close,
}

#[derive(Clone, Copy)]
enum Peer {
    Newcomer { pid: i32, until: Instant },
    Rank(Member),
}

pub struct Connection {
    socket: UnixStream,
    inbox: Inbox,
    peer: Peer,
    witness: Witness,
}

impl Connection {
    pub fn new(socket: UnixStream) -> Result<Self, wire::Error> {
        let pid = trusted_peer_pid(&socket)?;
        socket.set_write_timeout(Some(TIME_TO_READ))?;
        let until = Instant::now() + TIME_TO_SPEAK;
        Ok(Self {
            socket,
            inbox: Inbox::default(),
            peer: Peer::Newcomer { pid, until },
            witness: Witness::new(pid),
        })
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.peer {
            Peer::Newcomer { until, .. } => Some(until),
            Peer::Rank(_) => None,
        }
    }

    pub fn tell_if_rank(&self, news: &Reply) {
        if let Peer::Rank(_) = self.peer {
            self.tell(news);
        }
    }

    /// Answers whatever has arrived. The socket must be readable.
    pub fn serve(&mut self, roster: &mut Option<Roster>) -> Fate {
        self.answer_all(roster).unwrap_or_else(|error| {
            match (self.peer, roster, error) {
                (Peer::Rank(member), Some(roster), wire::Error::Closed) => {
                    roster.note_lost(member, &self.witness.testify());
                }
                (Peer::Rank(member), Some(roster), error) => {
                    roster.note_lost(member, &format!("was lost: {error}"));
                }
                (.., error) => self.refuse(&error),
            }
            Fate::Close
        })
    }

    fn answer_all(&mut self, roster: &mut Option<Roster>) -> Result<Fate, wire::Error> {
        self.inbox.read_once(&self.socket)?;
        while let Some(request) = self.inbox.take_message()? {
            if self.answer(request, roster)? == Fate::Close {
                return Ok(Fate::Close);
            }
        }
        Ok(Fate::Keep)
    }

    fn answer(&mut self, request: Request, roster: &mut Option<Roster>) -> Result<Fate, wire::Error> {
        match (self.peer, request, roster.as_mut()) {
            (Peer::Newcomer { pid, .. }, Request::Join { job, rank }, _) => {
                match admit(roster, &job, rank, pid) {
                    Ok((member, memory)) => return self.welcome(member, memory),
                    Err(refusal) => self.refuse(&refusal),
                }
            }
            (Peer::Newcomer { .. }, Request::Status, Some(roster)) => {
                self.tell(&Reply::Status(roster.status()));
            }
            (Peer::Newcomer { .. }, Request::OpenNetwork { rank, options }, Some(roster)) => {
                match roster.open_network(rank, options) {
                    Ok(relay) => {
                        let card = relay.card.to_words();
                        wire::send(&self.socket, &Reply::Network { card }, &relay.descriptors())?;
                    }
                    Err(refusal) => self.refuse(&refusal),
                }
            }
            (Peer::Newcomer { .. }, Request::Status, None) => {}
            (Peer::Rank(member), Request::CannotGoOn { cause }, Some(roster)) => {
                roster.note_cannot_go_on(member, &cause);
                return Ok(Fate::Keep);
            }
            (Peer::Rank(_), Request::Trace { folder, limit }, Some(roster)) => {
                crate::trace::relayed::ask(roster.job.clone(), folder.into(), limit);
                return Ok(Fate::Keep);
            }
            (Peer::Rank(member), Request::Goodbye, Some(roster)) => roster.note_goodbye(member),
            _ => return Err(wire::Error::Unexpected),
        }
        Ok(Fate::Close)
    }

    fn welcome(&mut self, member: Member, memory: BorrowedFd) -> Result<Fate, wire::Error> {
        self.peer = Peer::Rank(member);
        let welcome = Reply::Welcome { slot: member.slot, daemon_pid: process::id() };
        wire::send(&self.socket, &welcome, &[memory]).map(|()| Fate::Keep)
    }

    fn refuse(&self, reason: &impl ToString) {
        let reason = reason.to_string();
        self.tell(&Reply::Refused { reason });
    }

    fn tell(&self, reply: &Reply) {
        // A peer that cannot be told is gone, which reading from it reveals.
        let _ = wire::send(&self.socket, reply, &[]);
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn admit<'a>(
    roster: &'a mut Option<Roster>,
    job: &Job,
    rank: u32,
    pid: i32,
) -> Result<(Member, BorrowedFd<'a>), Refusal> {
    let roster = match roster {
        Some(roster) => roster,
        None => roster.insert(Roster::new(job.clone())?),
    };
    Ok((roster.admit(job, rank, pid)?, roster.memory()))
}
