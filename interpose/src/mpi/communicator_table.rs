//! What this rank knows of its communicators.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use onstream_abi::Comm;
use onstream_config::{CommId, Mode};
use onstream_engine::{Members, Neighbours, Serial};
use onstream_node::record::Channel;

use super::Job;
use super::handle_map::HandleMap;
use crate::state::{look_at_state, with_state};

/// A program may make communicators in a loop.
const MAX_LISTED: usize = 1000;

/// Numbers a communicator's collectives. A graph may go on making them after it has been freed.
#[derive(Default)]
pub struct Serials(AtomicU64);

impl Serials {
    /// The first of `count` new ones. Only under the state's lock, which spares the atomic addition.
    pub fn take(&self, count: usize) -> Serial {
        let first = self.0.load(Relaxed);
        self.0.store(first + count as u64, Relaxed);
        Serial(first)
    }
}

#[derive(Clone)]
pub struct Communicator {
    pub id: CommId,
    /// What its ranks agreed on. Communicators made from it inherit this, even if it spans nodes.
    pub agreed: Mode,
    pub members: Option<Arc<Members>>,
    /// Asked for at the first neighbourhood collective.
    pub neighbours: Option<Arc<Neighbours>>,
    /// Its plain calls are enqueued there.
    pub stream: Option<usize>,
    serials: Arc<Serials>,
    /// Why neither it nor any made from it can be tagged. Such ranks never vote.
    pub obstacle: Option<&'static str>,
    pub has_traffic: bool,
    /// Counts from 1, in the order of making. 0 until it is in the table.
    serial: usize,
    children: Vec<(&'static str, u32)>,
}

impl Communicator {
    pub fn new(id: CommId, agreed: Mode, obstacle: Option<&'static str>) -> Self {
        Self {
            id,
            agreed,
            members: None,
            neighbours: None,
            stream: None,
            serials: Arc::default(),
            obstacle,
            has_traffic: false,
            serial: 0,
            children: Vec::new(),
        }
    }

    pub fn is_tagged(&self) -> bool {
        self.mode() != Mode::Off
    }

    pub fn mode(&self) -> Mode {
        if self.members.is_some() { self.agreed } else { Mode::Off }
    }

    /// The number in the id of its next child of this kind.
    pub fn next_number(&mut self, kind: &'static str) -> &mut u32 {
        let index = self.children.iter().position(|&(known, _)| known == kind).unwrap_or_else(|| {
            self.children.push((kind, 0));
            self.children.len() - 1
        });
        &mut self.children[index].1
    }

    /// Counts a constructor call, whether or not this rank gets a communicator from it.
    pub fn next_child(&mut self, kind: &'static str) -> Self {
        let next = self.next_number(kind);
        let number = std::mem::replace(next, next.wrapping_add(1));
        Self::new(self.id.child(kind, number), self.agreed, self.obstacle)
    }
}

/// The communicators that this rank has had, for the report.
#[derive(Clone, Default)]
pub struct Listing {
    pub entries: Vec<(CommId, Mode, Option<String>)>,
    pub omitted: usize,
}

#[derive(Default)]
pub struct Communicators {
    /// Not those that we did not see made: they pass through.
    known: HandleMap<Comm, Communicator>,
    last_channel: u64,
    last_serial: usize,
    pub listing: Listing,
}

/// Handles that are known to pass through, so that their calls need no lock.
struct Untagged([AtomicUsize; 64]);

impl Untagged {
    const fn new() -> Self {
        Self([const { AtomicUsize::new(0) }; 64])
    }

    #[inline]
    fn slot(&self, comm: Comm) -> &AtomicUsize {
        // Handles are small integers in one ABI, and aligned addresses in another.
        &self.0[(comm.0 ^ comm.0 >> 8) % self.0.len()]
    }
}

/// Apart, because the first point-to-point call must reach the table, to be counted as traffic.
static FOR_MESSAGES: Untagged = Untagged::new();
static FOR_COLLECTIVES: Untagged = Untagged::new();

#[inline]
pub fn is_known_untagged(comm: Comm) -> bool {
    FOR_MESSAGES.slot(comm).load(Relaxed) == comm.0
}

#[inline]
pub fn has_untagged_collectives(comm: Comm) -> bool {
    FOR_COLLECTIVES.slot(comm).load(Relaxed) == comm.0
}

pub fn is_tagged(comm: Comm) -> bool {
    !is_known_untagged(comm) && mode_of(comm) != Mode::Off
}

pub fn mode_of(comm: Comm) -> Mode {
    look_at_state(|state| state.tables.communicators.get(comm).map_or(Mode::Off, Communicator::mode))
}

/// Whose error handler hears of a request's error: the world's, once its communicator has been freed.
pub fn alive_or_world(job: &Job, comm: Comm) -> Comm {
    with_known(comm, |_| comm).unwrap_or(job.mpi.constants.comm_world)
}

pub fn with_known<T>(comm: Comm, action: impl FnOnce(&mut Communicator) -> T) -> Option<T> {
    with_state(|state| state.tables.communicators.known.get_mut(comm).map(action))
}

impl Communicators {
    #[inline]
    pub fn get(&self, comm: Comm) -> Option<&Communicator> {
        self.known.get(comm)
    }

    /// For a point-to-point call: the members and the mode, if it is rerouted.
    #[inline(always)]
    pub fn route(&mut self, comm: Comm) -> Option<(&Members, Mode)> {
        let route = self.known.get_mut(comm).and_then(|known| {
            known.has_traffic = true;
            Some((known.members.as_deref()?, known.agreed))
        });
        if route.is_none() {
            FOR_MESSAGES.slot(comm).store(comm.0, Relaxed);
        }
        route
    }

    pub fn route_collective(&self, comm: Comm) -> Option<(Arc<Members>, Mode)> {
        let route = self.known.get(comm).and_then(|known| Some((known.members.clone()?, known.agreed)));
        if route.is_none() {
            FOR_COLLECTIVES.slot(comm).store(comm.0, Relaxed);
        }
        route
    }

    /// For a collective that has been routed.
    pub fn serials(&self, comm: Comm) -> &Arc<Serials> {
        &self.known.get(comm).expect("it has just been routed").serials
    }

    pub fn neighbours(&self, comm: Comm) -> Option<&Arc<Neighbours>> {
        self.known.get(comm)?.neighbours.as_ref()
    }

    /// Tells a communicator from a later one that another thread has made with the same handle.
    pub fn serial_of(&self, comm: Comm) -> Option<usize> {
        self.known.get(comm).map(|known| known.serial)
    }

    pub fn remove(&mut self, comm: Comm, serial: usize) {
        if self.serial_of(comm) == Some(serial) {
            self.known.remove(comm);
        }
    }

    pub fn new_channel(&mut self) -> Channel {
        self.last_channel += 1;
        Channel(self.last_channel)
    }

    /// Adds a new communicator, or updates one.
    pub fn insert(&mut self, comm: Comm, mut communicator: Communicator, note: Option<String>) {
        let entry = (communicator.id.clone(), communicator.mode(), note);
        if communicator.serial == 0 {
            self.last_serial += 1;
            communicator.serial = self.last_serial;
            self.listing.entries.extend((self.last_serial <= MAX_LISTED).then_some(entry));
            self.listing.omitted = self.last_serial - self.listing.entries.len();
        } else if let Some(listed) = self.listing.entries.get_mut(communicator.serial - 1) {
            *listed = entry;
        }
        FOR_MESSAGES.slot(comm).store(0, Relaxed);
        FOR_COLLECTIVES.slot(comm).store(0, Relaxed);
        self.known.insert(comm, communicator);
    }
}
