//! Checking the arguments of a point-to-point call, and resolving them into what the engine takes.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use onstream_abi::{Comm, Datatype, FlattenError, MpiError};
use onstream_config::Mode;
use onstream_data::layout::Layout;
use onstream_engine::{Buffer, Destination, Members, Neighbours, Place, SendMode, Thread};
use onstream_node::matcher::Pattern;
use onstream_node::record::{Channel, Label, OpId, Rank, Tag};

use super::Job;
use super::buffers::{Layouts, buffer_at, usual_buffer_at};
use super::collectives::aliasing::{self, Aliased};
use super::communicator_table::{is_known_untagged, with_known};
use super::export::Raw;
use crate::cuda::Locations;
use crate::inside::{Inside, this_thread};
use crate::node;
use crate::state::{State, with_state};

/// The arguments that describe one side of a message.
#[derive(Clone, Copy)]
pub struct Side {
    pub address: usize,
    pub count: i64,
    pub datatype: Raw,
    pub peer: c_int,
    pub tag: c_int,
}

#[derive(Clone, Copy)]
pub struct Arguments {
    pub comm: Raw,
    pub send: Option<(Side, SendMode)>,
    pub receive: Option<Side>,
}

/// Why a call cannot start.
pub enum Hitch {
    /// The communicator is untagged, or an argument is wrong and the library will say which.
    Library,
    /// These take MPI calls to mend, which we cannot make under the lock.
    Layout(Comm, Datatype),
    Topology(Comm),
    Aliasing(Comm, Aliased),
    Placeholder,
}

#[inline]
pub fn caller_thread(inside: &Inside) -> Thread {
    // Callbacks from MPI hide their CUDA calls from us, as a second thread might.
    if inside.is_nested { Thread(0) } else { this_thread() }
}

/// As [`retry`], for a call by which its thread communicates.
#[inline(always)]
pub fn attempt<T>(
    job: &Job,
    inside: &Inside,
    mut start: impl FnMut(&mut State) -> Result<T, Hitch>,
) -> Result<T, Option<c_int>> {
    retry(job, |state| start(state).inspect(|_| state.engine.timeline.see_thread(caller_thread(inside))))
}

/// Runs `start` under the lock until nothing is lacking. An error is the code that the call ends
/// with, or `None` to leave the call to the library.
#[inline(always)]
pub fn retry<T>(
    job: &Job,
    mut start: impl FnMut(&mut State) -> Result<T, Hitch>,
) -> Result<T, Option<c_int>> {
    loop {
        match with_state(&mut start) {
            Ok(started) => return Ok(started),
            Err(hitch) => mend(job, hitch)?,
        }
    }
}

#[cold]
#[inline(never)]
pub fn mend(job: &Job, hitch: Hitch) -> Result<(), Option<c_int>> {
    match hitch {
        Hitch::Library => Err(None),
        Hitch::Placeholder => {
            super::requests::add_placeholder(job);
            Ok(())
        }
        Hitch::Layout(comm, datatype) => add_layout(job, comm, datatype),
        Hitch::Topology(comm) => add_neighbours(job, comm),
        Hitch::Aliasing(comm, aliased) => aliasing::ask_library(job, comm, aliased),
    }
}

#[cold]
fn add_layout(job: &Job, comm: Comm, datatype: Datatype) -> Result<(), Option<c_int>> {
    let layout = job.mpi.flatten(datatype).map_err(|error| match error {
        FlattenError::Null => None,
        FlattenError::Mpi(MpiError(code)) => Some(code),
        // The library would send it, but not to a receive that we have taken.
        error => node::die(&format!("cannot reroute a message: {error}")),
    })?;
    job.mpi.check_datatype(comm, datatype).map_err(|MpiError(code)| Some(code))?;
    with_state(|state| state.tables.layouts.0.insert(datatype, layout));
    Ok(())
}

#[cold]
fn add_neighbours(job: &Job, comm: Comm) -> Result<(), Option<c_int>> {
    let found = job.mpi.neighbours(comm).map_err(|MpiError(code)| Some(code))?.ok_or(None)?;
    // `MPI_PROC_NULL` is negative.
    let ranks = |ranks: Vec<i32>| ranks.into_iter().map(|rank| rank.try_into().ok()).collect();
    let (sources, destinations) = (ranks(found.sources), ranks(found.destinations));
    let neighbours = Arc::new(Neighbours { sources, destinations, is_cartesian: found.is_cartesian });
    with_known(comm, |known| known.neighbours = Some(neighbours)).ok_or(None)
}

#[derive(Clone, Copy)]
pub enum Source {
    /// `MPI_PROC_NULL`.
    Nobody,
    Pattern(Pattern),
    Claimed(OpId),
}

impl Source {
    #[inline(always)]
    pub fn new(job: &Job, members: &Members, peer: c_int, tag: c_int) -> Result<Self, Hitch> {
        let constants = &job.mpi.constants;
        let tag = (tag != constants.any_tag).then(|| checked_tag(job, tag)).transpose()?;
        if peer == constants.proc_null {
            return Ok(Self::Nobody);
        }
        let source =
            (peer != constants.any_source).then(|| member(members, peer).map(|_| Rank(peer))).transpose()?;
        Ok(Self::Pattern(Pattern { channel: members.channel, source, tag }))
    }
}

#[inline(always)]
fn checked_tag(job: &Job, tag: c_int) -> Result<Tag, Hitch> {
    (0..=job.largest_tag).contains(&tag).then_some(Tag(tag)).ok_or(Hitch::Library)
}

#[inline(always)]
fn member(members: &Members, peer: c_int) -> Result<(Place, Channel), Hitch> {
    usize::try_from(peer).ok().and_then(|peer| members.ranks.get(peer)).copied().ok_or(Hitch::Library)
}

type Send = (Destination, Label, Buffer, SendMode);

/// A checked call, which a persistent request starts many times.
#[derive(Clone)]
pub struct Recipe {
    pub comm: Comm,
    pub skips_syncs: bool,
    pub send: Option<Send>,
    pub receive: Option<(Source, Buffer)>,
}

/// # Safety
/// As for [`buffer_at`].
#[inline(always)]
pub unsafe fn buffer_of(
    job: &Job,
    layouts: &Layouts,
    locations: &mut Locations,
    comm: Comm,
    side: &Side,
) -> Result<Buffer, Hitch> {
    let layout = layouts.get(comm, job.mpi.handle(side.datatype))?;
    // SAFETY: passed on from the caller.
    unsafe { side.buffer::<false>(job, layout, locations) }
}

/// The safety of each method is as for [`buffer_at`]. The buffer comes last, so that no error must drop it.
impl Side {
    #[inline(always)]
    unsafe fn buffer<const IS_USUAL: bool>(
        &self,
        job: &Job,
        layout: &Layout,
        locations: &mut Locations,
    ) -> Result<Buffer, Hitch> {
        // Programs pass any buffer, null too, along with `MPI_PROC_NULL`.
        let count = if self.peer == job.mpi.constants.proc_null { self.count.min(0) } else { self.count };
        // SAFETY: passed on from the caller.
        unsafe {
            (if IS_USUAL { usual_buffer_at } else { buffer_at })(locations, self.address, count, layout)
        }
    }

    #[inline(always)]
    unsafe fn check_receive<const IS_USUAL: bool>(
        &self,
        job: &Job,
        (comm, members): (Comm, &Members),
        layouts: &Layouts,
        locations: &mut Locations,
    ) -> Result<(Source, Buffer), Hitch> {
        let layout = layouts.get(comm, job.mpi.handle(self.datatype))?;
        let source = Source::new(job, members, self.peer, self.tag)?;
        // SAFETY: passed on from the caller.
        Ok((source, unsafe { self.buffer::<IS_USUAL>(job, layout, locations) }?))
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    unsafe fn check_send<const IS_USUAL: bool>(
        &self,
        job: &Job,
        (comm, members): (Comm, &Members),
        layouts: &Layouts,
        locations: &mut Locations,
        mode: SendMode,
    ) -> Result<Option<Send>, Hitch> {
        let (layout, tag) = (layouts.get(comm, job.mpi.handle(self.datatype))?, checked_tag(job, self.tag)?);
        if self.peer == job.mpi.constants.proc_null {
            return if self.count < 0 { Err(Hitch::Library) } else { Ok(None) };
        }
        let (place, channel) = member(members, self.peer)?;
        let (to, label) =
            (Destination { place, rank: Rank(self.peer) }, Label { channel, source: members.rank, tag });
        // SAFETY: passed on from the caller.
        Ok(Some((to, label, unsafe { self.buffer::<IS_USUAL>(job, layout, locations) }?, mode)))
    }
}

impl Arguments {
    #[inline(always)]
    pub fn may_be_ours(&self, job: &Job) -> bool {
        !is_known_untagged(job.mpi.handle(self.comm))
    }

    /// # Safety
    /// As for [`buffer_at`].
    #[inline(never)]
    pub unsafe fn check(&self, job: &Job, state: &mut State) -> Result<Recipe, Hitch> {
        // SAFETY: passed on from the caller.
        unsafe { self.check_as::<false>(job, state) }
    }

    /// `None` unless the call is right, and its buffers are [usual](usual_buffer_at). Such a recipe owns
    /// nothing, and with no drop it can stay in registers.
    ///
    /// # Safety
    /// As for [`buffer_at`].
    #[inline(always)]
    pub unsafe fn check_usual(&self, job: &Job, state: &mut State) -> Option<ManuallyDrop<Recipe>> {
        // SAFETY: passed on from the caller.
        unsafe { self.check_as::<true>(job, state) }.ok().map(ManuallyDrop::new)
    }

    #[inline(always)]
    unsafe fn check_as<const IS_USUAL: bool>(&self, job: &Job, state: &mut State) -> Result<Recipe, Hitch> {
        let comm = job.mpi.handle(self.comm);
        let (members, mode) = state.tables.communicators.route(comm).ok_or(Hitch::Library)?;
        let (layouts, locations) = (&state.tables.layouts, &mut state.locations);
        // SAFETY: passed on from the caller.
        let (receive, send) = unsafe {
            let receive = match &self.receive {
                Some(side) => {
                    Some(side.check_receive::<IS_USUAL>(job, (comm, members), layouts, locations)?)
                }
                None => None,
            };
            match &self.send {
                Some((side, mode)) => {
                    (receive, side.check_send::<IS_USUAL>(job, (comm, members), layouts, locations, *mode)?)
                }
                None => (receive, None),
            }
        };
        Ok(Recipe { comm, skips_syncs: mode == Mode::Auto, send, receive })
    }
}
