//! Carries the records and mail of this node's ranks to other nodes, and theirs to ours.
//!
//! `traffic` has a `neighbour` for each node that we talk to. That has a `link` for each pair of
//! ranks, with an `outbound` and an `inbound` half, and a `courier` that gathers their `packet`s.
//! Large mail goes beside the packets, over TCP by way of the `hauler`.

mod courier;
mod fault;
mod gpudirect;
mod hauler;
mod inbound;
mod link;
mod neighbour;
mod outbound;
mod pace;
mod packet;
mod port;
mod pulse;
mod sorter;
mod traffic;

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use onstream_node::membership::messages::{Job, NetworkStatus};
use onstream_node::memory::{NodeMemory, Slot};
use onstream_node::network::{Card, FarMemory, NodeId, Options};

use crate::fabric::{Endpoint, Sources};
pub use fault::Fault;
use neighbour::Neighbour;
use pace::Pace;
use port::Port;
use traffic::Traffic;

/// This node's ranks, as the roster has them.
#[derive(Clone, Copy)]
pub struct Ranks<'a> {
    pub memory: &'a NodeMemory,
    /// For each slot that has been given out, whether its rank has said goodbye.
    pub has_left: &'a [bool],
}

/// What the relay only reads of this node.
#[derive(Clone, Copy)]
struct Home<'a> {
    memory: &'a NodeMemory,
    far: &'a FarMemory,
    card: &'a Card,
    has_left: &'a [bool],
    is_deserted: bool,
}

impl Home<'_> {
    fn has_left(&self, slot: Slot) -> bool {
        self.has_left[slot.index()]
    }
}

pub struct Relay {
    pub options: Options,
    pub card: Card,
    far: FarMemory,
    port: Port,
    traffic: Traffic,
    pace: Pace,
    next_beat: Instant,
}

impl Relay {
    pub fn open(job: &Job, node: NodeId, options: Options) -> Result<Self, Fault> {
        let sources = if options.gpudirect_bytes > 0 { Sources::HostAndDevice } else { Sources::Host };
        let endpoint = Endpoint::open(options.on_one_host, sources)?;
        let card = Card::new(node, &endpoint.provider, &endpoint.address()?)
            .filter(|_| endpoint.largest_message() >= packet::PACKET_BYTES)
            .ok_or_else(|| Fault::Provider(endpoint.provider.clone()))?;
        Ok(Self {
            options,
            card,
            far: FarMemory::create(job.capacity, options.staging_bytes)?,
            port: Port::new(endpoint, node, &options)?,
            traffic: Traffic::new(&card, &job.node),
            pace: Pace::new()?,
            next_beat: Instant::now(),
        })
    }

    /// What a rank needs to use the relay.
    pub fn descriptors(&self) -> [BorrowedFd<'_>; 2] {
        [self.far.fd(), self.pace.alarm.as_fd()]
    }

    fn turn(&mut self, Ranks { memory, has_left }: Ranks, now: Instant) -> bool {
        let is_deserted = has_left.iter().all(|&has_left| has_left);
        let home = Home { memory, far: &self.far, card: &self.card, has_left, is_deserted };
        if now >= self.next_beat {
            self.next_beat = now + pulse::BEAT;
            self.traffic.beat(home, &mut self.port, self.options.timeout);
        }
        self.traffic.turn(home, &mut self.port, now)
    }

    /// Why the job cannot go on, if that has just come out.
    pub fn take_trouble(&mut self) -> Option<String> {
        self.traffic.trouble.take()
    }

    pub fn fail(&mut self, cause: &str) {
        self.traffic.fail(&mut self.port, cause);
    }

    fn is_busy(&self) -> bool {
        !self.port.read_buffers.is_empty() || self.traffic.neighbours.iter().any(Neighbour::is_busy)
    }

    /// Whether no other node needs us any more.
    pub fn is_done(&self) -> bool {
        self.traffic.neighbours.iter().all(Neighbour::is_gone)
    }

    pub fn status(&self) -> NetworkStatus {
        let neighbours = &self.traffic.neighbours;
        NetworkStatus {
            provider: self.port.endpoint.provider.clone(),
            nodes: neighbours.len(),
            links: neighbours.iter().map(|neighbour| neighbour.links.len()).sum(),
            staging: self.far.pool_use(),
            gpudirect: self.port.gpudirect.status(),
            packets: neighbours.iter().map(|neighbour| neighbour.courier.packets_sealed).sum(),
            ignored: self.traffic.ignored,
        }
    }
}
