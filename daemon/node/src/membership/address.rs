//! Where a daemon listens: an abstract Unix socket, which vanishes with its last holder.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::{fmt, fs, io};

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::geteuid;
use rustc_hash::FxBuildHasher;

use super::messages::JobId;
use super::wire::Error;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(String);

impl Address {
    pub fn new(job: JobId, node: &str) -> Self {
        // A node's name may not fit in an address. The daemon compares it in full.
        let node = FxBuildHasher.hash_one(node);
        Self(format!("{}{job}/{node:016x}", user_prefix()))
    }

    /// The addresses of this user's daemons.
    pub fn in_use() -> io::Result<BTreeSet<Self>> {
        let table = fs::read("/proc/net/unix")?;
        let prefix = user_prefix();
        Ok(String::from_utf8_lossy(&table)
            .split_whitespace()
            .filter_map(|field| field.strip_prefix('@'))
            .filter(|name| name.starts_with(&prefix))
            .map(|name| Self(name.to_owned()))
            .collect())
    }

    /// Listens here, unless somebody already does. The kernel picks one winner.
    pub fn claim(&self) -> io::Result<Option<UnixListener>> {
        match UnixListener::bind_addr(&self.socket_address()?) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub fn connect(&self) -> Result<UnixStream, Error> {
        let socket = UnixStream::connect_addr(&self.socket_address()?)?;
        trusted_peer_pid(&socket)?;
        Ok(socket)
    }

    fn socket_address(&self) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(&self.0)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", self.0)
    }
}

/// The process at the other end, if it is this user's. Abstract sockets have no permissions, so
/// this check is all that keeps other users out.
pub fn trusted_peer_pid(socket: &UnixStream) -> Result<i32, Error> {
    let peer = getsockopt(socket, PeerCredentials)?;
    if peer.uid() == geteuid().as_raw() { Ok(peer.pid()) } else { Err(Error::OtherUser(peer.uid())) }
}

fn user_prefix() -> String {
    format!("onstream/{}/", geteuid())
}
