//! What a new communicator takes from the way in which it was made: its id, a mode, or an obstacle.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use onstream_abi::{Comm, Info, MpiError};
use onstream_config::{CommId, Mode, environment};
use onstream_engine::Members;
use onstream_node::record::Channel;

use super::communicator_table::{Communicator, with_known};
use super::{Job, fault_tolerance, proposals, queues, sessions, tagging};
use crate::elf;

const BETWEEN_GROUPS: &str = "it is an intercommunicator";
const OTHER_JOB: &str = "some of its processes belong to another job";
const SESSION: &str = "it may belong to a session, and so outlive MPI_Finalize";
const UNSEEN: &str = "it comes from MPI_Comm_get_parent, from a callback, or from before MPI_Init";

/// Collective. The default mode and the obstacle that the programs' imports call for. One that calls an
/// explicit API gets the default of `onstream run`.
fn by_imports(job: &Job) -> Result<(Option<Mode>, Option<&'static str>), MpiError> {
    let will_enqueue = elf::executable_imports(proposals::shows_intent);
    if will_enqueue {
        queues::expect();
    }
    // A job may be made of several programs.
    let mut votes = [will_enqueue.into(), elf::executable_imports(fault_tolerance::is_shown_by).into()];
    job.mpi.allreduce_max_u64(job.mpi.constants.comm_world, &mut votes)?;
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_default = votes[0] != 0 && !is_set(environment::MODE) && !is_set(environment::CONFIG);
    let obstacle = (votes[0] == 0 && votes[1] != 0).then_some(fault_tolerance::OBSTACLE);
    obstacle.into_iter().filter(|_| job.rank == 0).for_each(super::job::say_if_asked);
    Ok((is_default.then_some(Mode::Auto), obstacle))
}

pub fn add_roots(job: &Job) -> Result<(), MpiError> {
    let (constants, (default, obstacle)) = (&job.mpi.constants, by_imports(job)?);
    [(constants.comm_world, "world"), (constants.comm_self, "self")].into_iter().try_for_each(
        |(comm, name)| {
            let id = CommId::root(name);
            let mode = job.settings.mode_for(&id, None, default);
            tagging::tag_new(job, comm, Communicator::new(id, mode, obstacle), constants.info_null)
        },
    )
}

/// For a communicator that has no parent of which we know.
fn child_of_world(job: &Job, kind: &'static str, obstacle: Option<&'static str>) -> Communicator {
    let mut child = with_known(job.mpi.constants.comm_world, |world| world.next_child(kind))
        .expect("the world is known from MPI_Init on");
    child.obstacle = obstacle;
    child
}

pub fn unseen(job: &Job) -> Communicator {
    child_of_world(job, "other", Some(UNSEEN))
}

fn child_of(job: &Job, parent: Comm, kind: &'static str) -> Communicator {
    with_known(parent, |parent| parent.next_child(kind)).unwrap_or_else(|| unseen(job))
}

/// For a call that all ranks of `parent` make.
pub fn add_child(
    job: &Job,
    parent: Comm,
    kind: &'static str,
    info: Info,
    comm: Comm,
) -> Result<(), MpiError> {
    let child = child_of(job, parent, kind);
    if comm == job.mpi.constants.comm_null { Ok(()) } else { tagging::tag_new(job, comm, child, info) }
}

/// For a call that only the ranks of `comm` make. They may have made different numbers of such calls.
pub fn add_subgroup(
    job: &Job,
    parent: Comm,
    kind: &'static str,
    info: Info,
    comm: Comm,
) -> Result<(), MpiError> {
    if comm == job.mpi.constants.comm_null {
        return Ok(());
    }
    if let Some((number, None)) = with_known(parent, |parent| (*parent.next_number(kind), parent.obstacle)) {
        let mut votes = [number.into()];
        job.mpi.allreduce_max_u64(comm, &mut votes)?;
        with_known(parent, |parent| *parent.next_number(kind) = votes[0].try_into().unwrap_or(number));
    }
    add_child(job, parent, kind, info, comm)
}

pub fn add_intercommunicator(job: &Job, info: Info, comm: Comm) -> Result<(), MpiError> {
    if comm == job.mpi.constants.comm_null {
        return Ok(());
    }
    tagging::tag_new(job, comm, child_of_world(job, "inter", Some(BETWEEN_GROUPS)), info)
}

/// For an intracommunicator that was made from no other. Its ranks all find the same obstacle.
pub fn adopt(job: &Job, kind: &'static str, info: Info, comm: Comm) -> Result<(), MpiError> {
    if comm == job.mpi.constants.comm_null {
        return Ok(());
    }
    // Another job may run without Onstream, and would not answer a vote.
    let obstacle = if is_within_world(job, comm)? {
        let mut has_session = [sessions::any_is_open().into()];
        job.mpi.allreduce_max_u64(comm, &mut has_session)?;
        (has_session[0] != 0).then_some(SESSION)
    } else {
        Some(OTHER_JOB)
    };
    match obstacle {
        None => add_subgroup(job, job.mpi.constants.comm_world, kind, info, comm),
        Some(_) => tagging::tag_new(job, comm, child_of_world(job, kind, obstacle), info),
    }
}

fn is_within_world(job: &Job, comm: Comm) -> Result<bool, MpiError> {
    let (mpi, mut is_within) = (&job.mpi, true);
    let (group, world) = (mpi.comm_group(comm)?, mpi.comm_group(mpi.constants.comm_world)?);
    mpi.translate_ranks(group, world, |rank| is_within &= rank != mpi.constants.undefined)?;
    mpi.group_free(group).and(mpi.group_free(world)).map(|()| is_within)
}

/// `MPI_Comm_idup`. A vote would block, so each rank works it all out from what the parent's ranks agreed on.
pub fn add_copy(job: &Job, parent: Comm, info: Info, comm: Comm) -> Result<(), MpiError> {
    const KIND: &str = "idup";
    let members = with_known(parent, |parent| {
        let number = *parent.next_number(KIND);
        parent.members.as_ref().map(|members| members_of_copy(members, number))
    });
    let mut copy = child_of(job, parent, KIND);
    copy.members = members.flatten().map(Arc::new);
    if copy.obstacle.is_some() {
        copy.agreed = Mode::Off;
    }
    proposals::mpich::inherit(parent, comm);
    tagging::keep_mode(job, comm, copy, info, job.mpi.comm_rank(parent)?);
    Ok(())
}

fn members_of_copy(parent: &Members, number: u32) -> Members {
    // The top bit keeps these apart from counted channels, and 63 bits of hash from each other.
    let derive = |channel: Channel| {
        Channel(BuildHasherDefault::<DefaultHasher>::new().hash_one((channel, number)) | 1 << 63)
    };
    let ranks = parent.ranks.iter().map(|&(place, channel)| (place, derive(channel))).collect();
    Members { rank: parent.rank, channel: derive(parent.channel), ranks, nodes: parent.nodes.clone() }
}
