//! Who runs a collective: we or the library. All ranks must come to the same answer.
//!
//! The library keeps what it does well and we could change: collectives in which every rank has host
//! buffers, whose sums would have other last bits in our order. Finding that out takes a vote, which
//! makes the ranks wait for each other. So there is none where they need not wait, or where only a
//! little is copied.

pub mod aliasing;
pub mod arguments;
mod exports;

use std::ffi::c_int;
use std::sync::Arc;

use arguments::Arguments;
use onstream_abi::{Comm, MpiError};
use onstream_config::Mode;
use onstream_data::reduction::Reduction;
use onstream_engine::pipes::Work;
use onstream_engine::{Buffer, Collective, Kind, Members, Note, ScheduleId, Serial, Tasks};

use super::communicator_table::{Serials, has_untagged_collectives, is_tagged};
use super::deferred::Definition;
use super::export::Call;
use super::forms::{Form, NO_STATUS, Task};
use super::queues::{self, Queue};
use super::recipe::{Hitch, caller_thread, retry};
use super::requests::Persistent;
use super::transfer::Transfer;
use super::{Job, buffers, continuations};
use crate::report::{Cause, tally};
use crate::state::{State, wait_for};

/// Blocks up to this size move about as fast as a vote, and a broadcast's root does not wait for them.
const SMALL_BYTES: usize = 16 << 10;

/// A checked call, which a persistent request starts many times.
pub struct Recipe {
    comm: Comm,
    pub skips_syncs: bool,
    members: Arc<Members>,
    serial: Serial,
    collective: Collective,
    schedule: Option<ScheduleId>,
    /// For a call in a graph, which is a new collective at each launch. With whether it votes.
    recorded: Option<(Arc<Serials>, bool)>,
}

impl Task for Recipe {
    fn start_once(mut self, state: &mut State) -> Transfer {
        let transfer = self.start_again(state);
        self.release(state);
        transfer
    }

    fn persist(mut self, state: &mut State) -> Box<dyn Persistent> {
        self.prepare(state);
        // No envelope follows our ballot yet.
        state.engine.flush();
        Box::new(self)
    }
}

impl Persistent for Recipe {
    fn start_again(&mut self, state: &mut State) -> Transfer {
        self.renew(state);
        state.engine.timeline.notes.add(|| self.note());
        if self.is_on_host() {
            tally::blame(Cause::HostCollective);
            // It may come from any thread, or from inside MPI, which need not cost later syncs their skip.
            state.engine.settle();
        }
        let schedule = self.prepare(state);
        Transfer::of_collective(self.comm, state.engine.start_schedule(schedule, self.skips_syncs))
    }

    fn hold(&mut self, state: &mut State, tasks: &mut Tasks) -> Transfer {
        self.renew(state);
        if self.collective.has_device_memory() {
            state.engine.timeline.note_mode(self.skips_syncs);
        }
        state.engine.timeline.notes.add(|| self.note());
        let operation = state.engine.hold_collective(tasks, &self.members, self.serial, &self.collective);
        Transfer::of_collective(self.comm, operation)
    }

    fn locate_again(&mut self, state: &mut State) {
        self.release(state);
        let Collective { inputs, outputs, .. } = &mut self.collective;
        inputs
            .iter_mut()
            .chain(outputs)
            .for_each(|buffer| buffers::locate_again(&mut state.locations, buffer));
    }

    fn release(&mut self, state: &mut State) {
        if let Some(schedule) = self.schedule.take() {
            state.engine.discard_schedule(schedule);
        }
    }
}

impl Recipe {
    /// It takes this many `serials`.
    ///
    /// # Safety
    /// The arguments are the program's.
    pub unsafe fn new(
        job: &Job,
        state: &mut State,
        arguments: &Arguments,
        reduction: Option<Reduction>,
        serials: usize,
    ) -> Result<Self, Hitch> {
        let comm = job.mpi.handle(arguments.comm);
        let (members, mode) = state.tables.communicators.route_collective(comm).ok_or(Hitch::Library)?;
        // SAFETY: passed on from the caller.
        let collective = unsafe { arguments.check(job, state, &members, reduction) }?;
        let serial = state.tables.communicators.serials(comm).take(serials);
        Ok(Self {
            comm,
            skips_syncs: mode == Mode::Auto,
            members,
            serial,
            collective,
            schedule: None,
            recorded: None,
        })
    }

    #[inline]
    fn renew(&mut self, state: &mut State) {
        if let Some((serials, votes)) = self.recorded.clone() {
            self.release(state);
            self.serial = serials.take(1);
            self.vote_yes_if(votes, state);
        }
    }

    /// For the ranks that make the plain call. A yes waits for nobody.
    fn vote_yes_if(&self, votes: bool, state: &mut State) {
        if votes {
            state.engine.vote_step(&self.members, self.serial, true);
        }
    }

    pub fn work(&self) -> Work {
        Work::Collective(Arc::clone(&self.members), self.serial, Box::new(self.collective.clone()))
    }

    fn prepare(&mut self, state: &mut State) -> ScheduleId {
        *self
            .schedule
            .get_or_insert_with(|| state.engine.prepare(&self.members, self.serial, &self.collective))
    }

    fn note(&self) -> Note {
        let size = |buffers: &[Buffer]| buffers.iter().map(Buffer::size).sum::<usize>();
        let bytes = size(&self.collective.inputs).max(size(&self.collective.outputs));
        Note::Rerouted { is_on_device: self.collective.has_device_memory(), bytes }
    }

    fn is_on_host(&self) -> bool {
        !matches!(self.collective.kind, Kind::Barrier) && !self.collective.has_device_memory()
    }

    /// Whether any rank has device memory, or may start the request on a stream, once that is known.
    fn vote(&self, state: &mut State, form: Form) -> Option<bool> {
        let is_yes = !self.is_on_host() || (matches!(form, Form::Persistent(_)) && queues::is_expected());
        state.engine.vote_step(&self.members, self.serial, is_yes)
    }

    fn needs_vote(&self, form: Form) -> bool {
        match self.collective.kind {
            _ if matches!(form, Form::Immediate(_)) => false,
            Kind::Barrier | Kind::Gather { .. } | Kind::Scatter { .. } | Kind::Neighbours(_) => false,
            Kind::Bcast { .. } | Kind::Allgather | Kind::Alltoall { is_uniform: true } => {
                self.collective.outputs.iter().any(|block| block.size() > SMALL_BYTES)
            }
            // Open MPI may refuse an empty one on the root alone, whose vote would then count twice.
            Kind::Reduce { .. } => self.collective.inputs[0].size() > 0,
            _ => true,
        }
    }
}

/// An error is as for [`retry`].
///
/// # Safety
/// The arguments are the program's.
unsafe fn reroute<F>(call: &Call<F>, form: Form, arguments: &Arguments) -> Result<c_int, Option<c_int>> {
    let job = call.job;
    let leave = |cause| {
        let is_untagged = tally::is_on() && !is_tagged(job.mpi.handle(arguments.comm));
        tally::leave_to_mpi(call.inside, if is_untagged { Cause::Untagged } else { cause });
        None
    };
    let reduction =
        arguments.reduction(job).filter(|_| form.is_valid()).ok_or_else(|| leave(Cause::OwnReduction))?;
    let (recipe, is_ours) = retry(job, |state| {
        // SAFETY: passed on from the caller.
        let recipe = unsafe { Recipe::new(job, state, arguments, reduction, 1) }?;
        if !recipe.is_on_host() {
            state.engine.timeline.see_thread(caller_thread(call.inside));
        }
        let is_ours = if recipe.needs_vote(form) { recipe.vote(state, form) } else { Some(true) };
        Ok((recipe, is_ours))
    })
    .map_err(|code| code.or_else(|| leave(Cause::NotRerouted)))?;
    if !is_ours
        .unwrap_or_else(|| wait_for(|state| recipe.vote(state, form), || continuations::meanwhile(job)))
    {
        return Err(leave(Cause::HostCollective));
    }
    let mut recipe = Some(recipe);
    // SAFETY: passed on from the caller.
    unsafe { form.run(job, |_| Ok(recipe.take().expect("nothing is lacking once it has been taken"))) }
}

/// # Safety
/// The arguments are the program's.
#[inline]
unsafe fn collective(call: &Call<impl Fn() -> c_int>, form: Form, arguments: Arguments) -> c_int {
    if has_untagged_collectives(call.job.mpi.handle(arguments.comm)) {
        tally::leave_to_mpi(call.inside, Cause::Untagged);
        return call.pass();
    }
    // SAFETY: passed on from the caller.
    call.end(unsafe { reroute(call, form, &arguments) })
}

/// # Safety
/// The arguments are the program's.
unsafe fn enqueue(queue: &Queue, form: Form, arguments: Arguments) -> Result<c_int, Option<c_int>> {
    let Some(reduction) = arguments.reduction(queue.job) else { return queue.make_plain(form) };
    let check = |state: &mut State| {
        // SAFETY: passed on from the caller.
        let mut recipe =
            unsafe { Recipe::new(queue.job, state, &arguments, reduction, (!queue.is_graph()).into()) }?;
        if queue.is_graph() {
            recipe.recorded =
                Some((Arc::clone(state.tables.communicators.serials(recipe.comm)), recipe.needs_vote(form)));
        } else {
            recipe.vote_yes_if(recipe.needs_vote(form), state);
        }
        Ok(recipe)
    };
    // SAFETY: passed on from the caller.
    unsafe { queue.start(form, check) }
}

/// It takes no vote, so it matches only the same `_def` call.
///
/// # Safety
/// The arguments are the program's.
unsafe fn define(definition: &Definition, arguments: Arguments) -> Result<(), MpiError> {
    let job = definition.api.job;
    let unknown = || definition.refuse("got an operation or a datatype that is not predefined");
    let reduction = arguments.reduction(job).ok_or_else(unknown)?;
    // SAFETY: passed on from the caller.
    unsafe { definition.keep(NO_STATUS, |state| Recipe::new(job, state, &arguments, reduction, 1)) }
}
