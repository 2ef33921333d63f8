//! The MPICH ABI: handles are `int`s with fixed values.

use super::{Constants, ErrorClasses, Family, Table};
use crate::handle::HandleType;
use crate::status::{HiddenFields, StatusLayout};
use crate::{Comm, Datatype, Errhandler, Group, Info, Library, Message, Op, Request};

const STATUS: StatusLayout = StatusLayout {
    size: 20,
    ignore: 1,
    hidden: HiddenFields::Packed { offset: 0 },
    source: 8,
    tag: 12,
    error: 16,
};

const CONSTANTS: Constants = Constants {
    comm_world: Comm(0x4400_0000),
    comm_self: Comm(0x4400_0001),
    comm_null: Comm(0x0400_0000),
    request_null: Request(0x2c00_0000),
    message_null: Message(0x2c00_0000),
    info_null: Info(0x1c00_0000),
    datatype_null: Datatype(0x0c00_0000),
    group_null: Group(0x0800_0000),
    errors_return: Errhandler(0x5400_0001),
    byte: Datatype(0x4c00_010d),
    int64_t: Datatype(0x4c00_083a),
    max: Op(0x5800_0001),
    sum: Op(0x5800_0003),
    replace: Op(0x5800_000d),
    no_op: Op(0x5800_000e),
    in_place: usize::MAX,
    any_source: -2,
    any_tag: -1,
    proc_null: -1,
    undefined: -32766,
    tag_ub: 0x6440_0001,
    keyval_invalid: 0x2400_0000,
    combiner_named: 1,
    combiner_f90_real: 15,
    cart: 2,
    graph: 1,
    dist_graph: 3,
    order_c: 56,
    distribute_block: 121,
    distribute_cyclic: 122,
    distribute_dflt_darg: -49767,
    mode_nosucceed: 16384,
    errors: ErrorClasses {
        buffer: 1,
        count: 2,
        r#type: 3,
        tag: 4,
        rank: 6,
        group: 8,
        op: 9,
        arg: 12,
        truncate: 14,
        other: 15,
        intern: 16,
        keyval: 48,
        in_status: 17,
        request: 19,
        rma_range: 55,
        rma_sync: 50,
    },
};

pub(super) fn table(library: &Library) -> Option<Table> {
    // This ABI's mpi.h defines MPI_COMM_DUP_FN as this function.
    library.symbol(c"MPIR_Dup_fn")?;
    Some(Table { family: Family::Mpich, handle_type: HandleType::Int, status: &STATUS, constants: CONSTANTS })
}
