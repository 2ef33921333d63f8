//! Checking the arguments of a collective, and resolving them into what the engine takes.

use std::ffi::c_int;
use std::sync::Arc;

use onstream_abi::Comm;
use onstream_data::reduction::Reduction;
use onstream_engine::{Buffer, Buffers, Collective, Kind, Members};
use smallvec::smallvec;

use crate::cuda::Locations;
use crate::mpi::Job;
use crate::mpi::buffers::{Layouts, buffer_at};
use crate::mpi::export::{Opaque, Raw};
use crate::mpi::recipe::Hitch;
use crate::state::State;

/// One number for all ranks, or the program's array of one for each.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    Same(i64),
    Narrow(*const c_int),
    Wide(*const i64),
}

macro_rules! numbers_from {
    ($($type:ty => $variant:ident,)*) => {$(
        impl From<$type> for Numbers {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
numbers_from!(c_int => Same, i64 => Same, *const c_int => Narrow, *const i64 => Wide,);

impl Numbers {
    /// # Safety
    /// An array is null, or holds more than `index` numbers.
    unsafe fn at(self, index: usize) -> Result<i64, Hitch> {
        // SAFETY: by the caller's word.
        unsafe {
            match self {
                Self::Same(number) => Ok(number),
                Self::Narrow(array) if !array.is_null() => Ok(array.add(index).read().into()),
                Self::Wide(array) if !array.is_null() => Ok(array.add(index).read()),
                _ => Err(Hitch::Library),
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Types {
    Same(Raw),
    /// Displacements are then in bytes.
    Each(Opaque),
}

/// The sending or the receiving side of a call.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub(super) address: usize,
    pub(super) counts: Numbers,
    /// Without them, each block follows the one before.
    displacements: Option<Numbers>,
    pub(super) types: Types,
}

impl Blocks {
    pub fn new(address: usize, counts: impl Into<Numbers>, datatype: Raw) -> Self {
        Self { address, counts: counts.into(), displacements: None, types: Types::Same(datatype) }
    }

    pub fn displaced(self, displacements: impl Into<Numbers>) -> Self {
        Self { displacements: Some(displacements.into()), ..self }
    }

    pub fn typed(self, types: Opaque) -> Self {
        Self { types: Types::Each(types), ..self }
    }

    fn is_uniform(&self) -> bool {
        matches!(self.counts, Numbers::Same(_))
    }
}

#[derive(Clone, Copy)]
pub enum Pattern {
    Barrier,
    Bcast { root: c_int },
    Gather { root: c_int },
    Scatter { root: c_int },
    Allgather,
    Alltoall,
    NeighbourAllgather,
    NeighbourAlltoall,
    Reduce { root: c_int, op: Raw },
    Allreduce { op: Raw },
    ReduceScatter { op: Raw },
    Scan { is_exclusive: bool, op: Raw },
}

#[derive(Clone, Copy)]
pub struct Arguments {
    pub comm: Raw,
    pub pattern: Pattern,
    pub send: Blocks,
    pub receive: Blocks,
}

struct Resolver<'a> {
    job: &'a Job,
    comm: Comm,
    layouts: &'a Layouts,
    locations: &'a mut Locations,
}

impl Resolver<'_> {
    /// # Safety
    /// The blocks are the program's, and there are at least `count`.
    unsafe fn first(&mut self, count: usize, blocks: &Blocks) -> Result<Buffers, Hitch> {
        let (mut buffers, mut next) = (Buffers::with_capacity(count), 0);
        for index in 0..count {
            // SAFETY: by the caller's word.
            unsafe {
                let count = blocks.counts.at(index)?;
                // With no data, programs pass any type, null too.
                if count == 0 {
                    buffers.push(Buffer::EMPTY);
                    continue;
                }
                let (datatype, is_in_bytes) = match blocks.types {
                    _ if blocks.address == self.job.mpi.constants.in_place => return Err(Hitch::Library),
                    Types::Same(datatype) => (self.job.mpi.handle(datatype), false),
                    Types::Each(types) if types.is_null() => return Err(Hitch::Library),
                    Types::Each(types) => (self.job.mpi.read(types, index), true),
                };
                let layout = self.layouts.get(self.comm, datatype)?;
                let displacement = blocks.displacements.map_or(Ok(next), |numbers| numbers.at(index))?;
                let offset = isize::try_from(displacement).map_err(|_| Hitch::Library)?;
                let offset = if is_in_bytes { offset } else { offset.wrapping_mul(layout.extent()) };
                buffers.push(buffer_at(
                    self.locations,
                    blocks.address.wrapping_add_signed(offset),
                    count,
                    layout,
                )?);
                next = next.wrapping_add(count);
            }
        }
        Ok(buffers)
    }
}

impl Arguments {
    /// `None` inside for a collective that reduces nothing. Not under the lock, since it may call MPI.
    pub fn reduction(&self, job: &Job) -> Option<Option<Reduction>> {
        let (Pattern::Reduce { op, .. }
        | Pattern::Allreduce { op }
        | Pattern::ReduceScatter { op }
        | Pattern::Scan { op, .. }) = self.pattern
        else {
            return Some(None);
        };
        let Types::Same(datatype) = self.receive.types else { return None };
        job.mpi.reduction(job.mpi.handle(op), job.mpi.handle(datatype)).map(Some)
    }

    /// # Safety
    /// The arguments are the program's.
    pub unsafe fn check(
        &self,
        job: &Job,
        state: &mut State,
        members: &Members,
        reduction: Option<Reduction>,
    ) -> Result<Collective, Hitch> {
        let (comm, ranks, me) = (job.mpi.handle(self.comm), members.ranks.len(), members.index());
        let checked =
            |root: c_int| usize::try_from(root).ok().filter(|&root| root < ranks).ok_or(Hitch::Library);
        let reduction = || reduction.ok_or(Hitch::Library);
        let (Self { send, receive, .. }, in_place) = (self, job.mpi.constants.in_place);
        let mut resolver =
            Resolver { job, comm, layouts: &state.tables.layouts, locations: &mut state.locations };
        // SAFETY: each call below asks for as many blocks as the standard gives that side on this rank.
        let mut first = |count, blocks: &Blocks| unsafe { resolver.first(count, blocks) };
        let input = if send.address == in_place { receive } else { send };
        let (kind, inputs, outputs) = match self.pattern {
            Pattern::Barrier => (Kind::Barrier, Buffers::new(), Buffers::new()),
            Pattern::Bcast { root } => {
                (Kind::Bcast { root: checked(root)? }, Buffers::new(), first(1, receive)?)
            }
            Pattern::Gather { root } => {
                let root = checked(root)?;
                let all = first(if me == root { ranks } else { 0 }, receive)?;
                let own = if me == root && send.address == in_place {
                    smallvec![all[me].clone()]
                } else {
                    first(1, send)?
                };
                (Kind::Gather { root, is_uniform: receive.is_uniform() }, own, all)
            }
            Pattern::Scatter { root } => {
                let root = checked(root)?;
                let all = first(if me == root { ranks } else { 0 }, send)?;
                let own = if me == root && receive.address == in_place {
                    smallvec![all[me].clone()]
                } else {
                    first(1, receive)?
                };
                (Kind::Scatter { root, is_uniform: send.is_uniform() }, all, own)
            }
            Pattern::Allgather => {
                let all = first(ranks, receive)?;
                let own = if send.address == in_place { smallvec![all[me].clone()] } else { first(1, send)? };
                (Kind::Allgather, own, all)
            }
            Pattern::Alltoall => (
                Kind::Alltoall { is_uniform: receive.is_uniform() },
                first(ranks, input)?,
                first(ranks, receive)?,
            ),
            Pattern::NeighbourAllgather | Pattern::NeighbourAlltoall => {
                let neighbours = state.tables.communicators.neighbours(comm).ok_or(Hitch::Topology(comm))?;
                let blocks = match self.pattern {
                    Pattern::NeighbourAllgather => neighbours.destinations.len().min(1),
                    _ => neighbours.destinations.len(),
                };
                (
                    Kind::Neighbours(Arc::clone(neighbours)),
                    first(blocks, send)?,
                    first(neighbours.sources.len(), receive)?,
                )
            }
            Pattern::Reduce { root, .. } => {
                let root = checked(root)?;
                let inputs = first(1, if me == root { input } else { send })?;
                (Kind::Reduce { root, reduction: reduction()? }, inputs, first((me == root).into(), receive)?)
            }
            Pattern::Allreduce { .. } => {
                (Kind::Allreduce(reduction()?), first(1, input)?, first(1, receive)?)
            }
            Pattern::ReduceScatter { .. } => {
                let inputs = first(ranks, input)?;
                // SAFETY: there is a count for each rank.
                let own = Blocks { counts: Numbers::Same(unsafe { receive.counts.at(me) }?), ..*receive };
                (Kind::ReduceScatter(reduction()?), inputs, first(1, &own)?)
            }
            Pattern::Scan { is_exclusive, .. } => {
                let outputs = first((me > 0 || !is_exclusive).into(), receive)?;
                (Kind::Scan { is_exclusive, reduction: reduction()? }, first(1, input)?, outputs)
            }
        };
        let collective = Collective { kind, inputs, outputs };
        match self.aliasing(job, &state.tables.layouts, &collective, me) {
            Some(aliased) if !state.tables.tolerated.contains(&aliased) => {
                Err(Hitch::Aliasing(comm, aliased))
            }
            _ => Ok(collective),
        }
    }
}
