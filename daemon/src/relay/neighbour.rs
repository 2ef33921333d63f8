//! Another node that this one talks to.

use std::time::{Duration, Instant};

use onstream_node::memory::{MAX_SLOTS, Slot};
use onstream_node::network::{Card, FarRank, NodeId};
use rustc_hash::FxHashMap;

use super::courier::{Courier, Haste};
use super::link::{Line, Link};
use super::packet::{Item, take_item};
use super::port::{Port, Route};
use super::pulse::Pulse;
use super::sorter::Sorter;
use super::{Fault, Home};

/// With no rank left here, a node that has never answered has probably finished too.
const TIME_TO_ANSWER_AT_THE_END: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Talking,
    /// We say our last, and wait to be dismissed.
    Leaving,
    /// It has said its last, and its mail is landing.
    Parting,
    /// Our last packet gets this many more beats to leave.
    Over {
        beats: u8,
    },
}

pub struct Neighbour {
    index: usize,
    node: NodeId,
    /// For messages.
    pub name: String,
    pub courier: Courier,
    pub links: Vec<Link>,
    /// By the slots here and there.
    link_indices: FxHashMap<(Slot, Slot), usize>,
    /// Moves on, so that no link always has the first go at the courier's room.
    first_link: usize,
    sorter: Sorter,
    pulse: Pulse,
    phase: Phase,
}

impl Neighbour {
    pub fn new(port: &mut Port, index: usize, node: NodeId, hello: &[u8]) -> Result<Self, Fault> {
        Ok(Self {
            index,
            node,
            name: node.to_string(),
            courier: Courier::new(port, index, node, hello)?,
            links: Vec::new(),
            link_indices: FxHashMap::default(),
            first_link: 0,
            sorter: Sorter::default(),
            pulse: Pulse::default(),
            phase: Phase::Talking,
        })
    }

    /// A node that calls first brings its own.
    pub fn needs_card(&self) -> bool {
        !self.courier.is_located() && !self.sorter.has_early()
    }

    pub fn locate(&mut self, home: Home, port: &mut Port, card: &Card) -> Result<(), Fault> {
        home.card.check_partner(card)?;
        self.courier.locate(port, *card)
    }

    /// Returns the link's index.
    pub fn link(&mut self, home: Home, slot: Slot, far_slot: Slot) -> Result<usize, Fault> {
        if let Some(&index) = self.link_indices.get(&(slot, far_slot)) {
            return Ok(index);
        }
        if slot.index() >= home.has_left.len() || far_slot.0 >= MAX_SLOTS {
            return Err(Fault::NoSuchRank);
        }
        let id = home.far.find_or_add_link(slot, FarRank { node: self.node, slot: far_slot })?;
        self.links.push(Link::new(home.far, id, far_slot)?);
        self.link_indices.insert((slot, far_slot), self.links.len() - 1);
        Ok(self.links.len() - 1)
    }

    fn line<'a>(&'a mut self, home: Home<'a>, port: &'a mut Port, index: usize) -> (&'a mut Link, Line<'a>) {
        let (link, route) = (&mut self.links[index], Route { neighbour: self.index, link: index });
        let line =
            Line { home, port, courier: &mut self.courier, route, id: link.id, far_slot: link.far_slot };
        (link, line)
    }

    pub fn on_packet(&mut self, home: Home, port: &mut Port, number: u64, body: &[u8]) -> Result<(), Fault> {
        if self.sorter.admit(number, body)? {
            self.pulse.hear();
            if number == 0 { self.read_hello(home, port, body) } else { self.read_items(home, port, body) }?;
            while let Some(body) = self.sorter.take_due() {
                self.read_items(home, port, &body)?;
            }
        }
        Ok(())
    }

    fn read_hello(&mut self, home: Home, port: &mut Port, body: &[u8]) -> Result<(), Fault> {
        let (card, name) = body.split_at_checked(size_of::<Card>()).ok_or(Fault::Garbled)?;
        self.name = format!("node {:?}", String::from_utf8_lossy(name));
        self.locate(home, port, &bytemuck::pod_read_unaligned(card))
    }

    fn read_items(&mut self, home: Home, port: &mut Port, mut body: &[u8]) -> Result<(), Fault> {
        while !body.is_empty() {
            match (take_item(&mut body)?, self.phase) {
                ((Item::Link { from, to, news }, payload), Phase::Talking) => {
                    let index = self.link(home, to, from)?;
                    let (link, mut line) = self.line(home, port, index);
                    link.on_news(&mut line, news, payload)?;
                }
                ((Item::Failed, cause), _) => {
                    self.dismiss(port)?;
                    return Err(Fault::Elsewhere(String::from_utf8_lossy(cause).into_owned()));
                }
                ((Item::Farewell, _), Phase::Talking) => self.phase = Phase::Parting,
                ((Item::Farewell, _), Phase::Leaving) => self.dismiss(port)?,
                ((Item::Dismissed, _), Phase::Leaving) => self.give_up(),
                ((Item::Dismissed, _), Phase::Talking) => return Err(Fault::OutOfTurn),
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns whether anything moved.
    pub fn advance(&mut self, home: Home, port: &mut Port, now: Instant) -> Result<bool, Fault> {
        let (mut moved, count, phase) = (false, self.links.len(), self.phase);
        for index in (self.first_link..count).chain(0..self.first_link) {
            let (link, mut line) = self.line(home, port, index);
            moved |= match phase {
                Phase::Talking => link.advance(&mut line)?,
                Phase::Parting | Phase::Over { .. } => link.run_out(&line)?,
                Phase::Leaving => false,
            };
        }
        if moved {
            self.first_link = (self.first_link + 1) % count;
        }
        if phase == Phase::Parting && self.links.iter().all(|link| link.inbound.has_landed()) {
            self.dismiss(port)?;
        } else if phase == Phase::Talking
            && home.is_deserted
            && self.courier.bulk_in_flight == 0
            && self.links.iter().all(Link::has_said_all)
        {
            self.say_last(port, Item::Farewell, &[])?;
        }
        if !self.is_gone() {
            self.courier.flush(port, now)?;
        }
        Ok(moved)
    }

    pub fn say_last(&mut self, port: &mut Port, item: Item, payload: &[u8]) -> Result<(), Fault> {
        self.halt();
        if self.is_over() { Ok(()) } else { self.courier.post(port, item, payload, Haste::Now) }
    }

    /// Stops the links for good.
    pub fn halt(&mut self) {
        if !self.is_over() {
            self.phase = Phase::Leaving;
        }
    }

    fn dismiss(&mut self, port: &mut Port) -> Result<(), Fault> {
        self.phase = Phase::Over { beats: 2 };
        self.courier.post(port, Item::Dismissed, &[], Haste::Now)
    }

    pub fn give_up(&mut self) {
        self.phase = Phase::Over { beats: 0 };
    }

    pub fn beat(&mut self, home: Home, port: &mut Port, timeout: Option<Duration>) -> Result<(), Fault> {
        if let Phase::Over { beats } = &mut self.phase {
            *beats = beats.saturating_sub(1);
            self.courier.abandon_hauls(port);
            return Ok(());
        }
        let is_hopeless = home.is_deserted && !self.pulse.has_spoken();
        let timeout = if is_hopeless { Some(TIME_TO_ANSWER_AT_THE_END) } else { timeout };
        self.pulse.beat(self.courier.finds_nobody(), timeout)?;
        self.courier.beat(port)
    }

    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Over { .. })
    }

    /// Whether we may exit, as far as this node is concerned.
    pub fn is_gone(&self) -> bool {
        matches!(self.phase, Phase::Over { beats } if beats == 0 || self.courier.is_idle())
    }

    /// Whether something is under way that will not wake the daemon when it can go on.
    pub fn is_busy(&self) -> bool {
        let has_links = self.phase != Phase::Leaving;
        !(self.is_gone() || self.courier.is_idle()) || (has_links && !self.links.iter().all(Link::is_idle))
    }
}
