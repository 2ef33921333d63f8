//! What differs between MPI ABIs.

mod mpich;
mod open_mpi;
mod standard;

use crate::handle::HandleType;
use crate::status::StatusLayout;
use crate::{Comm, Datatype, Errhandler, Group, Info, Library, Message, Op, Request};

pub(crate) struct Table {
    pub family: Family,
    pub handle_type: HandleType,
    pub status: &'static StatusLayout,
    pub constants: Constants,
}

impl Table {
    /// A library that says it has the standard ABI is taken at its word, whatever else it exports.
    /// The others are known by a symbol that programs built for their ABI link against.
    pub fn of(library: &Library) -> Option<Self> {
        match standard::version(library) {
            Some(version) => standard::table(library, version),
            None => open_mpi::table(library).or_else(|| mpich::table(library)),
        }
    }
}

impl Library {
    /// `MPI_THREAD_MULTIPLE`, which unlike the other constants is known before `MPI_Init`.
    pub fn thread_multiple(&self) -> Option<i32> {
        match standard::version(self) {
            Some(version) => (version == standard::KNOWN_VERSION).then_some(4096),
            None => Table::of(self).map(|_| 3),
        }
    }
}

/// The MPIs that share an ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Open MPI 4 and 5.
    OpenMpi,
    /// MPICH, MVAPICH, Intel MPI and Cray MPICH.
    Mpich,
    /// Any MPI built for the MPI 5 standard ABI.
    Standard,
}

/// The constants of `mpi.h`, each under its own name less `MPI_`.
#[derive(Clone, Debug)]
pub struct Constants {
    pub comm_world: Comm,
    pub comm_self: Comm,
    pub comm_null: Comm,
    pub request_null: Request,
    pub message_null: Message,
    pub info_null: Info,
    pub datatype_null: Datatype,
    pub group_null: Group,
    pub errors_return: Errhandler,
    pub byte: Datatype,
    pub int64_t: Datatype,
    pub max: Op,
    pub sum: Op,
    pub replace: Op,
    pub no_op: Op,
    /// The address that stands for a buffer.
    pub in_place: usize,
    pub any_source: i32,
    pub any_tag: i32,
    pub proc_null: i32,
    pub undefined: i32,
    /// The attribute's key; [`Mpi::tag_upper_bound`](crate::Mpi::tag_upper_bound) has its value.
    pub tag_ub: i32,
    pub keyval_invalid: i32,
    /// The other combiners follow this one.
    pub combiner_named: i32,
    /// The complex and the integer one follow this one.
    pub combiner_f90_real: i32,
    pub cart: i32,
    pub graph: i32,
    pub dist_graph: i32,
    pub order_c: i32,
    pub distribute_block: i32,
    pub distribute_cyclic: i32,
    pub distribute_dflt_darg: i32,
    pub mode_nosucceed: i32,
    pub errors: ErrorClasses,
}

/// The `MPI_ERR_` constants.
#[derive(Clone, Debug)]
pub struct ErrorClasses {
    pub arg: i32,
    pub buffer: i32,
    pub count: i32,
    pub group: i32,
    pub in_status: i32,
    pub intern: i32,
    pub keyval: i32,
    pub op: i32,
    pub other: i32,
    pub rank: i32,
    pub request: i32,
    pub rma_range: i32,
    pub rma_sync: i32,
    pub tag: i32,
    pub truncate: i32,
    pub r#type: i32,
}
