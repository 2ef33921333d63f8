//! Collectives that name one buffer twice, where `MPI_IN_PLACE` is meant, or have that in the wrong place.
//!
//! MPI forbids them, and each library refuses some and runs the rest. A rank cannot pass such a call on
//! to find out, since its peers may have begun ours. So it tries a small one of the same kind by itself.

use std::ffi::c_int;

use onstream_abi::{Comm, Datatype, Errhandler, Op};
use onstream_engine::Collective;

use super::arguments::{Arguments, Blocks, Numbers, Pattern, Types};
use crate::mpi::Job;
use crate::mpi::buffers::Layouts;
use crate::mpi::export::{SUCCESS, result_of};
use crate::state::with_state;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aliased {
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Reduce,
    /// Open MPI refuses only more than one element.
    Allreduce {
        is_single: bool,
    },
    ReduceScatter,
    Scan,
    Exscan,
    /// On the first rank, which has no result.
    ExscanIntoInPlace,
}

impl Arguments {
    /// Finds only what libraries look for: the rank's own block, named in the same way on both sides.
    pub(super) fn aliasing(
        &self,
        job: &Job,
        layouts: &Layouts,
        collective: &Collective,
        me: usize,
    ) -> Option<Aliased> {
        let (Self { send, receive, .. }, Collective { inputs, outputs, .. }) = (self, collective);
        let coincide = |input: usize, output: usize| {
            let both = inputs.get(input).zip(outputs.get(output));
            both.is_some_and(|(input, output)| input.size() > 0 && input.span().starts_as(output.span()))
        };
        let types = |blocks: &Blocks| match blocks.types {
            Types::Same(datatype) => Types::Same(job.mpi.handle::<Datatype>(datatype).0),
            each => each,
        };
        // MPICH finds a block by the size of its type, and not by the extent.
        let is_dense = || {
            let Types::Same(datatype) = types(send) else { return false };
            layouts.0.get(Datatype(datatype)).is_some_and(|it| it.extent() == it.size().cast_signed())
        };
        if receive.address == job.mpi.constants.in_place {
            let is_misplaced = matches!(self.pattern, Pattern::Scan { .. }) && inputs[0].size() > 0;
            return is_misplaced.then_some(Aliased::ExscanIntoInPlace);
        }
        if send.address == job.mpi.constants.in_place || types(send) != types(receive) {
            return None;
        }
        let is_one_buffer = send.address == receive.address && inputs.iter().any(|input| input.size() > 0);
        match self.pattern {
            Pattern::Gather { .. } if coincide(0, me) && is_dense() => Some(Aliased::Gather),
            Pattern::Scatter { .. } if coincide(me, 0) && is_dense() => Some(Aliased::Scatter),
            Pattern::Allgather if coincide(0, me) && is_dense() => Some(Aliased::Allgather),
            _ if !is_one_buffer => None,
            Pattern::Alltoall if send.counts == receive.counts && coincide(me, me) => Some(Aliased::Alltoall),
            Pattern::Reduce { .. } if !outputs.is_empty() => Some(Aliased::Reduce),
            Pattern::Allreduce { .. } => {
                Some(Aliased::Allreduce { is_single: send.counts == Numbers::Same(1) })
            }
            Pattern::ReduceScatter { .. } => Some(Aliased::ReduceScatter),
            Pattern::Scan { is_exclusive: false, .. } => Some(Aliased::Scan),
            Pattern::Scan { is_exclusive: true, .. } => Some(Aliased::Exscan),
            _ => None,
        }
    }
}

/// Notes that the library tolerates it, or raises the library's error on `comm`.
#[cold]
pub fn ask_library(job: &Job, comm: Comm, aliased: Aliased) -> Result<(), Option<c_int>> {
    let (constants, mut alone) = (&job.mpi.constants, job.mpi.constants.comm_null);
    // SAFETY: the standard fixes the signatures, and a handle of any ABI fits ours.
    let code = unsafe {
        // Unlike a duplicate, a split runs none of the program's attribute callbacks.
        result_of(real!(Comm_split(Comm, c_int, c_int, &mut Comm))(constants.comm_self, 0, 0, &mut alone))
            .map_err(|error| Some(error.0))?;
        real!(Comm_set_errhandler(Comm, Errhandler))(alone, constants.errors_return);
        let code = rehearse(job, alone, aliased);
        real!(Comm_free(&mut Comm))(&mut alone);
        code
    };
    if code != SUCCESS {
        return Err(Some(job.mpi.call_errhandler(comm, code)));
    }
    with_state(|state| state.tables.tolerated.push(aliased));
    Ok(())
}

/// # Safety
/// `alone` has one rank.
unsafe fn rehearse(job: &Job, alone: Comm, aliased: Aliased) -> c_int {
    let mut values = [0_i64; 2];
    let (at, int64, sum) = (values.as_mut_ptr(), job.mpi.constants.int64_t, job.mpi.constants.sum);
    let count = if aliased == (Aliased::Allreduce { is_single: true }) { 1 } else { 2 };
    let result =
        if aliased == Aliased::ExscanIntoInPlace { job.mpi.constants.in_place as *mut i64 } else { at };
    macro_rules! copying {
        ($name:ident $(, $root:literal: $type:ty)?) => {
            real!($name(*mut i64, c_int, Datatype, *mut i64, c_int, Datatype, $($type,)? Comm))(at, count, int64, at, count, int64, $($root,)? alone)
        };
    }
    macro_rules! reducing {
        ($name:ident $(, $root:literal: $type:ty)?) => {
            real!($name(*mut i64, *mut i64, c_int, Datatype, Op, $($type,)? Comm))(at, result, count, int64, sum, $($root,)? alone)
        };
    }
    // SAFETY: the standard fixes the signatures, and `values` has room for one rank's block.
    unsafe {
        match aliased {
            Aliased::Gather => copying!(Gather, 0: c_int),
            Aliased::Scatter => copying!(Scatter, 0: c_int),
            Aliased::Allgather => copying!(Allgather),
            Aliased::Alltoall => copying!(Alltoall),
            Aliased::Reduce => reducing!(Reduce, 0: c_int),
            Aliased::Allreduce { .. } => reducing!(Allreduce),
            Aliased::ReduceScatter => reducing!(Reduce_scatter_block),
            Aliased::Scan => reducing!(Scan),
            Aliased::Exscan | Aliased::ExscanIntoInPlace => reducing!(Exscan),
        }
    }
}
