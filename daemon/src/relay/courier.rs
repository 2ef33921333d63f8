//! Gathers all that goes to one node into packets, and sends them.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use onstream_node::network::{Card, NodeId};

use super::Fault;
use super::hauler::{HAULED_BYTES, Haul, Order};
use super::packet::{FULL_BYTES, HEADER_BYTES, Header, Item, put_item};
use super::port::{Port, Work};
use crate::fabric::{Destination, Memory};

/// With this many packets waiting or under way, links hold their records back.
const MAX_PACKETS: usize = 4;
/// How long an item that is in no hurry waits for company. Longer than a step of a tight loop.
const PATIENCE: Duration = Duration::from_micros(200);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Haste {
    Now,
    WithTheNext,
}

#[derive(Clone, Copy)]
struct Packet {
    buffer: Memory,
    len: usize,
}

pub struct Courier {
    neighbour: usize,
    pub node: NodeId,
    /// Unknown while the node's later packets have overtaken its first.
    destination: Option<(Destination, Card)>,
    open: Option<Packet>,
    is_due: bool,
    patient_until: Option<Instant>,
    sealed: VecDeque<Packet>,
    pub packets_sealed: u64,
    /// Sends that the fabric has taken and not completed.
    packets_in_flight: usize,
    pub bulk_in_flight: usize,
    has_hauled: bool,
    /// The fabric has turned down every packet that it was offered since the last that it took.
    is_refused: bool,
}

impl Courier {
    pub fn new(port: &mut Port, neighbour: usize, node: NodeId, hello: &[u8]) -> Result<Self, Fault> {
        let mut courier = Self {
            neighbour,
            node,
            destination: None,
            open: None,
            is_due: false,
            patient_until: None,
            sealed: VecDeque::new(),
            packets_sealed: 0,
            packets_in_flight: 0,
            bulk_in_flight: 0,
            has_hauled: false,
            is_refused: false,
        };
        let packet = courier.open_packet(port)?;
        packet.buffer.write()[packet.len..][..hello.len()].copy_from_slice(hello);
        packet.len += hello.len();
        courier.seal(port);
        Ok(courier)
    }

    pub fn is_located(&self) -> bool {
        self.destination.is_some()
    }

    pub fn locate(&mut self, port: &mut Port, card: Card) -> Result<(), Fault> {
        if !self.is_located() {
            self.destination = Some((port.endpoint.destination(card.address())?, card));
        }
        Ok(())
    }

    pub fn has_room(&self) -> bool {
        self.sealed.len() + self.packets_in_flight < MAX_PACKETS
    }

    /// Takes the item even if there is no room, so callers with no other bound ask first.
    pub fn post(&mut self, port: &mut Port, item: Item, payload: &[u8], haste: Haste) -> Result<(), Fault> {
        self.is_due |= haste == Haste::Now;
        let packet = self.open_packet(port)?;
        packet.len += put_item(item, payload, &mut packet.buffer.write()[packet.len..]);
        if packet.len >= FULL_BYTES {
            self.seal(port);
        }
        Ok(())
    }

    /// Shows that we are alive, with an empty packet if no other is waiting.
    pub fn beat(&mut self, port: &mut Port) -> Result<(), Fault> {
        if self.sealed.is_empty() && self.has_room() {
            self.open_packet(port)?;
            self.is_due = true;
        }
        Ok(())
    }

    fn open_packet(&mut self, port: &mut Port) -> Result<&mut Packet, Fault> {
        match &mut self.open {
            Some(packet) => Ok(packet),
            none => Ok(none.insert(Packet { buffer: port.take_buffer()?, len: HEADER_BYTES })),
        }
    }

    fn seal(&mut self, port: &Port) {
        if let Some(mut packet) = self.open.take() {
            let header =
                Header { from: port.own, to: self.node, number: self.packets_sealed, len: packet.len };
            port.key.seal(header, &mut packet.buffer.write()[..packet.len]);
            self.sealed.push_back(packet);
            self.packets_sealed += 1;
            (self.is_due, self.patient_until) = (false, None);
        }
    }

    pub fn flush(&mut self, port: &mut Port, now: Instant) -> Result<(), Fault> {
        // Behind a packet that has to wait anyway, the open one may as well go on filling.
        if self.open.is_some()
            && self.sealed.is_empty()
            && (self.is_due || now >= *self.patient_until.get_or_insert(now + PATIENCE))
        {
            self.seal(port);
        }
        while let Some((&Packet { buffer, len }, (to, _))) = self.sealed.front().zip(self.destination) {
            let work = Work::PacketOut { neighbour: self.neighbour, buffer };
            self.is_refused =
                !port.endpoint.send(to, None, buffer.part(0..len), work).map_err(Fault::Transfer)?;
            if self.is_refused {
                break;
            }
            self.sealed.pop_front();
            self.packets_in_flight += 1;
        }
        Ok(())
    }

    /// False if it must be offered again later.
    pub fn send_bulk(&mut self, port: &mut Port, tag: u64, memory: Memory) -> Result<bool, Fault> {
        let (Some((destination, to)), neighbour) = (self.destination, self.neighbour) else {
            return Ok(false);
        };
        if let Some(hauler) = &port.hauler
            && memory.size() >= HAULED_BYTES
            && !memory.is_on_device()
        {
            hauler.order(Order::Send(Haul { neighbour, to, tag, memory }));
            self.has_hauled = true;
            return Ok(true);
        }
        let work = Work::BulkOut { neighbour };
        let is_taken = port.endpoint.send(destination, Some(tag), memory, work).map_err(Fault::Transfer)?;
        self.bulk_in_flight += usize::from(is_taken);
        Ok(is_taken)
    }

    /// For a node that has ended, to which the hauler would try to connect for ever.
    pub fn abandon_hauls(&mut self, port: &Port) {
        if let Some(hauler) = port.hauler.as_ref().filter(|_| std::mem::take(&mut self.has_hauled)) {
            hauler.order(Order::Abandon { neighbour: self.neighbour });
        }
    }

    pub fn on_sent(&mut self) {
        self.packets_in_flight -= 1;
    }

    /// A full connection refuses too, but then it holds something of ours.
    pub fn finds_nobody(&self) -> bool {
        self.is_refused && self.packets_in_flight + self.bulk_in_flight == 0
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_none() && self.sealed.is_empty() && self.packets_in_flight + self.bulk_in_flight == 0
    }
}
