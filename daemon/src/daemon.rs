//! `onstream daemon`: serves the ranks of one job on one node, and ends when they are gone and
//! all that they sent to other nodes has been delivered.

mod connection;
mod death;
mod detach;
mod health;
mod roster;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::time::Instant;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use onstream_node::membership::messages::Reply;

use connection::{Connection, Fate};
use health::Verdict;
use roster::Roster;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the daemon is not for running by hand: a job's first rank starts it, and it ends with \
        the job. To start a job: mpirun -n 4 onstream run ./app"
    )]
    RunByHand,
    #[error("the daemon cannot go on: {0}")]
    Io(#[from] io::Error),
}

pub fn serve() -> Result<(), Error> {
    if !detach::was_handed_listener() {
        return Err(Error::RunByHand);
    }
    let mut daemon = Daemon { listener: detach::from_rank()?, connections: Vec::new(), roster: None };
    let outcome = daemon.run();
    crate::trace::relayed::close();
    Ok(outcome?)
}

struct Daemon {
    listener: UnixListener,
    connections: Vec<Connection>,
    /// The first rank to join says which job this is.
    roster: Option<Roster>,
}

impl Daemon {
    fn run(&mut self) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        loop {
            self.accept_waiting()?;
            let relay_deadline = self.roster.as_mut().and_then(Roster::run_relay);
            // The rank that started us connected before it did, so this is never too early.
            if self.connections.is_empty() && self.roster.as_ref().is_none_or(Roster::owes_nothing) {
                return Ok(());
            }
            let mut readable = self.sleep(relay_deadline)?.into_iter();
            let now = Instant::now();
            self.connections.retain_mut(|connection| {
                if readable.next() == Some(true) {
                    connection.serve(&mut self.roster) == Fate::Keep
                } else {
                    connection.deadline().is_none_or(|deadline| now < deadline)
                }
            });
            match self.roster.as_mut().and_then(Roster::judge) {
                Some(Verdict::Fail { cause }) => self.tell_ranks(&Reply::JobFailed { cause }),
                Some(Verdict::StopWaiting) => return Ok(()),
                None => {}
            }
        }
    }

    fn accept_waiting(&mut self) -> io::Result<()> {
        loop {
            match self.listener.accept() {
                Ok((socket, _)) => self.connections.extend(Connection::new(socket).ok()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }

    /// Waits for a socket or the next deadline, and says which connections are readable.
    fn sleep(&self, relay_deadline: Option<Instant>) -> io::Result<Vec<bool>> {
        let deadlines = self.connections.iter().filter_map(Connection::deadline);
        let deadline = deadlines.chain(self.roster.as_ref().and_then(Roster::deadline));
        let timeout = deadline.chain(relay_deadline).min().map(|deadline| (deadline - Instant::now()).into());
        let sockets = self.connections.iter().map(AsFd::as_fd);
        let mut polled: Vec<_> = sockets
            .chain([self.listener.as_fd()])
            .chain(self.roster.iter().flat_map(Roster::wake_fds))
            .map(|socket| PollFd::new(socket, PollFlags::POLLIN))
            .collect();
        match ppoll(&mut polled, timeout, None) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(errno) => return Err(errno.into()),
        }
        Ok(polled.iter().map(|fd| fd.any() != Some(false)).collect())
    }

    fn tell_ranks(&self, news: &Reply) {
        for connection in &self.connections {
            connection.tell_if_rank(news);
        }
    }
}
