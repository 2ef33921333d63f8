//! Which communicators are rerouted. Their ranks decide that together.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use onstream_abi::{Comm, Info, MpiError};
use onstream_config::{CommId, INFO_KEY, Mode};
use onstream_node::memory::Slot;
use onstream_node::record::{Channel, Rank};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Job;
use crate::state::with_state;
use crate::{node, say};

/// A program may make communicators in a loop.
const MAX_LISTED: usize = 1000;

/// How to reach the ranks of a tagged communicator.
#[derive(Clone)]
pub struct Members {
    pub rank: Rank,
    pub channel: Channel,
    /// Each rank's place on the node, and the channel that it listens on.
    pub ranks: Vec<(Slot, Channel)>,
}

#[derive(Clone)]
pub struct Communicator {
    id: CommId,
    serial: u64,
    /// What its ranks agreed on. Communicators made from it inherit this, even if it spans nodes.
    agreed: Mode,
    pub members: Option<Members>,
    has_traffic: bool,
    children: Vec<(&'static str, u32)>,
}

impl Communicator {
    pub fn mode(&self) -> Mode {
        if self.members.is_some() { self.agreed } else { Mode::Off }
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
    /// Not those that we did not see made, nor intercommunicators: they all pass through.
    known: FxHashMap<Comm, Communicator>,
    last_channel: u32,
    last_serial: u64,
    pub listing: Listing,
}

/// Handles that are known to pass through, so that their calls need no lock.
static UNTAGGED: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];

fn untagged_slot(comm: Comm) -> &'static AtomicUsize {
    // Handles are small integers in one ABI, and aligned addresses in another.
    &UNTAGGED[(comm.0 ^ comm.0 >> 8) % UNTAGGED.len()]
}

#[inline]
pub fn is_known_untagged(comm: Comm) -> bool {
    untagged_slot(comm).load(Relaxed) == comm.0
}

pub fn is_tagged(comm: Comm) -> bool {
    !is_known_untagged(comm) && mode_of(comm) != Mode::Off
}

pub fn mode_of(comm: Comm) -> Mode {
    with_state(|state| state.tables.communicators.known.get(&comm).map_or(Mode::Off, Communicator::mode))
}

impl Communicators {
    /// For a point-to-point call: the members and the mode, if it is rerouted.
    #[inline]
    pub fn route(&mut self, comm: Comm) -> Option<(&Members, Mode)> {
        let route = self.known.get_mut(&comm).and_then(|known| {
            known.has_traffic = true;
            Some((known.members.as_ref()?, known.agreed))
        });
        if route.is_none() {
            untagged_slot(comm).store(comm.0, Relaxed);
        }
        route
    }

    /// Tells a communicator from a later one that another thread has made with the same handle.
    pub fn serial_of(&self, comm: Comm) -> Option<u64> {
        self.known.get(&comm).map(|known| known.serial)
    }

    pub fn remove(&mut self, comm: Comm, serial: u64) {
        if self.serial_of(comm) == Some(serial) {
            self.known.remove(&comm);
        }
    }

    fn insert(&mut self, comm: Comm, communicator: Communicator, note: Option<String>) {
        let entry = (communicator.id.clone(), communicator.mode(), note);
        let entries = &mut self.listing.entries;
        match entries.iter().position(|(id, ..)| *id == entry.0) {
            Some(index) => entries[index] = entry,
            None if entries.len() < MAX_LISTED => entries.push(entry),
            None => self.listing.omitted += 1,
        }
        untagged_slot(comm).store(0, Relaxed);
        self.last_serial += 1;
        self.known.insert(comm, Communicator { serial: self.last_serial, ..communicator });
    }

    /// Counts a constructor call, whether or not this rank gets a communicator from it.
    fn next_child(&mut self, parent: Comm, kind: &'static str) -> Option<(CommId, Mode)> {
        let parent = self.known.get_mut(&parent)?;
        let index = parent.children.iter().position(|&(known, _)| known == kind).unwrap_or_else(|| {
            parent.children.push((kind, 0));
            parent.children.len() - 1
        });
        let count = &mut parent.children[index].1;
        *count = count.wrapping_add(1);
        Some((parent.id.child(kind, count.wrapping_sub(1)), parent.agreed))
    }
}

pub fn add_roots(job: &Job) -> Result<(), MpiError> {
    let constants = &job.mpi.constants;
    [(constants.comm_world, "world"), (constants.comm_self, "self")]
        .into_iter()
        .try_for_each(|(comm, name)| add(job, comm, CommId::root(name), constants.info_null, None))
}

pub fn add_child(
    job: &Job,
    parent: Comm,
    kind: &'static str,
    info: Info,
    child: Comm,
) -> Result<(), MpiError> {
    match with_state(|state| state.tables.communicators.next_child(parent, kind)) {
        Some((id, inherited)) if child != job.mpi.constants.comm_null => {
            add(job, child, id, info, Some(inherited))
        }
        _ => Ok(()),
    }
}

fn add(job: &Job, comm: Comm, id: CommId, info: Info, inherited: Option<Mode>) -> Result<(), MpiError> {
    let wish = job.settings.mode_for(&id, mode_in(job, comm, &id, info)?, inherited);
    agree(
        job,
        comm,
        Communicator {
            id,
            serial: 0,
            agreed: Mode::Off,
            members: None,
            has_traffic: false,
            children: Vec::new(),
        },
        wish,
    )
}

/// `MPI_Comm_set_info`.
pub fn retag(job: &Job, comm: Comm, info: Info) -> Result<(), MpiError> {
    let Some(known) = with_state(|state| state.tables.communicators.known.get(&comm).cloned()) else {
        return Ok(());
    };
    let wish = mode_in(job, comm, &known.id, info)?
        .map_or(known.agreed, |mode| job.settings.mode_for(&known.id, Some(mode), None));
    agree(job, comm, known, wish)
}

fn mode_in(job: &Job, comm: Comm, id: &CommId, info: Info) -> Result<Option<Mode>, MpiError> {
    match job.mpi.info_get(info, INFO_KEY).map(|value| value.parse()) {
        Some(Err(error)) => {
            say(format_args!(
                "rank {} of {id} ignores its info key {}: {error}",
                job.mpi.comm_rank(comm)?,
                INFO_KEY.to_string_lossy()
            ));
            Ok(None)
        }
        parsed => Ok(parsed.and_then(Result::ok)),
    }
}

/// Collective. The most cautious wish wins.
fn agree(job: &Job, comm: Comm, mut known: Communicator, wish: Mode) -> Result<(), MpiError> {
    let node = FxBuildHasher.hash_one(&job.settings.node);
    let mut votes = [wish as u64, !(wish as u64), node, !node, known.has_traffic.into()];
    job.mpi.allreduce_max_u64(comm, &mut votes)?;
    let [boldest, most_cautious] = [votes[0], !votes[1]]
        .map(|vote| Mode::ALL.into_iter().find(|&mode| mode as u64 == vote).unwrap_or(Mode::Off));
    let (is_on_one_node, has_traffic) = (votes[2] == !votes[3], votes[4] != 0);

    let mut warning = (boldest != most_cautious)
        .then(|| format!("its ranks disagree, asking for modes from {most_cautious} to {boldest}"));
    let mut note = None;
    let switches = (most_cautious == Mode::Off) != (known.agreed == Mode::Off);
    if switches && has_traffic {
        warning =
            Some(format!("the mode {most_cautious} is declined, because point-to-point traffic has begun"));
    } else {
        known.agreed = most_cautious;
        if most_cautious == Mode::Off {
            known.members = None;
        } else if !is_on_one_node {
            note = Some("its ranks are on several nodes".to_owned());
        } else if switches {
            known.members = meet(job, comm)?.inspect_err(|cause| warning = Some(cause.clone())).ok();
        }
    }
    if let Some(warning) = &warning
        && job.mpi.comm_rank(comm)? == 0
    {
        say(format_args!("communicator {} is {}: {warning}", known.id, known.mode()));
    }
    with_state(|state| state.tables.communicators.insert(comm, known, warning.or(note)));
    Ok(())
}

/// Collective. Fails on all ranks or on none.
fn meet(job: &Job, comm: Comm) -> Result<Result<Members, String>, MpiError> {
    const NO_SLOT: u64 = u64::MAX;
    let joined = node::join(job);
    let channel = with_state(|state| {
        let communicators = &mut state.tables.communicators;
        communicators.last_channel = communicators.last_channel.wrapping_add(1);
        Channel(communicators.last_channel)
    });
    let all = job
        .mpi
        .allgather_u64(comm, &[joined.map_or(NO_SLOT, |node| node.slot().0.into()), channel.0.into()])?;
    let member = |pair: &[u64]| Some((Slot(pair[0].try_into().ok()?), Channel(pair[1].try_into().ok()?)));
    let Some(ranks) = all.chunks(2).map(member).collect::<Option<Vec<_>>>() else {
        return Ok(Err(joined.err().unwrap_or("another rank could not join the daemon").to_owned()));
    };
    with_state(|state| state.engine.expect_ranks(ranks.len()));
    Ok(Ok(Members { rank: Rank(job.mpi.comm_rank(comm)?), channel, ranks }))
}
