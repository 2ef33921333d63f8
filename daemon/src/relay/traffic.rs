//! All the nodes that this one talks to, and one turn of work for them.

use std::time::{Duration, Instant};

use onstream_node::memory::Slot;
use onstream_node::network::{Card, LinkId, NodeId};
use rustc_hash::FxHashMap;

use super::hauler::{Failure, Hauler};
use super::neighbour::Neighbour;
use super::packet::Item;
use super::port::{Port, Work};
use super::{Fault, Home};
use crate::fabric::Completion;

/// Names and causes are cut to this on the wire.
const MAX_TEXT_BYTES: usize = 1024;

#[derive(Default)]
pub struct Traffic {
    pub neighbours: Vec<Neighbour>,
    indices: FxHashMap<NodeId, usize>,
    /// How many of each rank's links we know of.
    links_seen: Vec<usize>,
    completions: Vec<Completion<Work>>,
    /// Our first packet to each node.
    hello: Vec<u8>,
    own_name: String,
    /// Why the job cannot go on, until the daemon takes it.
    pub trouble: Option<String>,
    /// What we tell every node, once the job has failed.
    failure: Option<Vec<u8>>,
    pub ignored: u64,
}

fn shortened(text: &str) -> &[u8] {
    &text.as_bytes()[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

impl Traffic {
    pub fn new(card: &Card, name: &str) -> Self {
        let hello = [bytemuck::bytes_of(card), shortened(name)].concat();
        Self { hello, own_name: format!("node {name:?}"), ..Self::default() }
    }

    /// Returns whether anything moved. Heartbeats do not count.
    pub fn turn(&mut self, home: Home, port: &mut Port, now: Instant) -> bool {
        let mut completions = std::mem::take(&mut self.completions);
        let polled = port.endpoint.poll(&mut completions).map_err(Fault::from);
        self.note(home, None, polled);
        let mut moved = false;
        for completion in completions.drain(..) {
            moved |= self.complete(home, port, completion);
        }
        self.completions = completions;
        if let Some(Failure { neighbour, error }) = port.hauler.as_ref().and_then(Hauler::take_failure) {
            self.note_fault(home, neighbour, Fault::Transfer(error));
        }

        if let Some((route, staging)) = port.gpudirect.advance(&mut port.endpoint) {
            self.neighbours[route.neighbour].links[route.link].add_device_staging(staging);
        }
        let found = self.find_new_links(home, port);
        self.note(home, None, found);
        for index in 0..self.neighbours.len() {
            let advanced = self.neighbours[index].advance(home, port, now);
            moved |= self.note(home, Some(index), advanced) == Some(true);
        }
        self.note(home, None, port.post_receives());
        moved
    }

    pub fn beat(&mut self, home: Home, port: &mut Port, timeout: Option<Duration>) {
        for index in 0..self.neighbours.len() {
            let outcome = self.neighbours[index].beat(home, port, timeout);
            self.note(home, Some(index), outcome);
        }
    }

    /// Stops relaying, and tells every node why. They tell their own neighbours.
    pub fn fail(&mut self, port: &mut Port, cause: &str) {
        let cause = self.failure.insert(shortened(cause).to_vec());
        for neighbour in &mut self.neighbours {
            if neighbour.say_last(port, Item::Failed, cause).is_err() {
                neighbour.give_up();
            }
        }
    }

    fn complete(
        &mut self,
        home: Home,
        port: &mut Port,
        Completion { token, result }: Completion<Work>,
    ) -> bool {
        let result = result.map_err(Fault::Transfer);
        match token {
            Work::PacketIn { buffer } => {
                // Too long a message, or one that broke off, says nothing of who sent it.
                let moved =
                    self.on_packet(home, port, &buffer.read()[..result.unwrap_or(0).min(buffer.size())]);
                port.read_buffers.push(buffer);
                moved
            }
            Work::PacketOut { neighbour, buffer } => {
                port.spare_buffers.push(buffer);
                self.neighbours[neighbour].courier.on_sent();
                self.note(home, Some(neighbour), result);
                false
            }
            Work::BulkOut { neighbour } => {
                self.neighbours[neighbour].courier.bulk_in_flight -= 1;
                self.note(home, Some(neighbour), result).is_some()
            }
            Work::BulkIn { route, number } => {
                let inbound = &mut self.neighbours[route.neighbour].links[route.link].inbound;
                let landed = result.and_then(|len| inbound.on_landed(number, len));
                self.note(home, Some(route.neighbour), landed).is_some()
            }
        }
    }

    fn on_packet(&mut self, home: Home, port: &mut Port, packet: &[u8]) -> bool {
        let Some((header, body)) = port.key.open(port.own, packet) else {
            self.ignored += 1;
            return false;
        };
        let met = self.meet(port, header.from);
        if let Some(index) = self.note(home, None, met) {
            let read = self.neighbours[index].on_packet(home, port, header.number, body);
            self.note(home, Some(index), read);
        }
        !body.is_empty()
    }

    fn meet(&mut self, port: &mut Port, node: NodeId) -> Result<usize, Fault> {
        if let Some(&index) = self.indices.get(&node) {
            return Ok(index);
        }
        let index = self.neighbours.len();
        let mut neighbour = Neighbour::new(port, index, node, &self.hello)?;
        if let Some(cause) = &self.failure {
            neighbour.say_last(port, Item::Failed, cause)?;
        }
        self.neighbours.push(neighbour);
        self.indices.insert(node, index);
        Ok(index)
    }

    fn find_new_links(&mut self, home: Home, port: &mut Port) -> Result<(), Fault> {
        self.links_seen.resize(home.has_left.len(), 0);
        for slot in (0..).take(home.has_left.len()).map(Slot) {
            while let Some(peer) = home.far.peer(LinkId { slot, index: self.links_seen[slot.index()] }) {
                self.links_seen[slot.index()] += 1;
                let index = self.meet(port, peer.node)?;
                let neighbour = &mut self.neighbours[index];
                if neighbour.needs_card() {
                    neighbour.locate(home, port, &home.far.card(peer.node)?)?;
                }
                neighbour.link(home, slot, peer.slot)?;
            }
        }
        Ok(())
    }

    fn note<T>(&mut self, home: Home, neighbour: Option<usize>, outcome: Result<T, Fault>) -> Option<T> {
        outcome.map_err(|fault| self.note_fault(home, neighbour, fault)).ok()
    }

    /// Nothing that follows a fault is relayed, since it might show mail that is not there.
    #[cold]
    fn note_fault(&mut self, home: Home, neighbour: Option<usize>, fault: Fault) {
        let own = &self.own_name;
        let cause = match (neighbour.map(|index| &mut self.neighbours[index]), fault) {
            (_, Fault::Elsewhere(cause)) => cause,
            (None, fault) => format!("{own} cannot use the network: {fault}"),
            // Neither side needs the other any more, and the rest of the job may be ending well.
            (Some(neighbour), fault) if neighbour.is_over() || (home.is_deserted && fault.is_loss()) => {
                return neighbour.give_up();
            }
            (Some(neighbour), fault) if fault.is_loss() => {
                neighbour.give_up();
                format!("{own} lost {}: {fault}", neighbour.name)
            }
            (Some(neighbour), fault) => format!("{own} cannot go on with {}: {fault}", neighbour.name),
        };
        home.memory.raise_failure();
        self.neighbours.iter_mut().for_each(Neighbour::halt);
        self.trouble.get_or_insert(cause);
    }
}
