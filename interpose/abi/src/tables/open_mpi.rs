//! The ABI of Open MPI 4 and 5: handles are pointers, the predefined ones to exported variables.

use super::{Constants, ErrorClasses, Family, Table};
use crate::handle::HandleType;
use crate::status::{HiddenFields, StatusLayout};
use crate::{Comm, Datatype, Errhandler, Group, Info, Library, Message, Op, Request};

const STATUS: StatusLayout = StatusLayout {
    size: 24,
    ignore: 0,
    source: 0,
    tag: 4,
    error: 8,
    hidden: HiddenFields::Separate { cancelled: 12, bytes: 16 },
};

pub(super) fn table(library: &Library) -> Option<Table> {
    let constants = Constants {
        comm_world: Comm(library.variable(c"ompi_mpi_comm_world")?),
        comm_self: Comm(library.variable(c"ompi_mpi_comm_self")?),
        comm_null: Comm(library.variable(c"ompi_mpi_comm_null")?),
        request_null: Request(library.variable(c"ompi_request_null")?),
        message_null: Message(library.variable(c"ompi_message_null")?),
        info_null: Info(library.variable(c"ompi_mpi_info_null")?),
        datatype_null: Datatype(library.variable(c"ompi_mpi_datatype_null")?),
        group_null: Group(library.variable(c"ompi_mpi_group_null")?),
        errors_return: Errhandler(library.variable(c"ompi_mpi_errors_return")?),
        byte: Datatype(library.variable(c"ompi_mpi_byte")?),
        int64_t: Datatype(library.variable(c"ompi_mpi_int64_t")?),
        max: Op(library.variable(c"ompi_mpi_op_max")?),
        sum: Op(library.variable(c"ompi_mpi_op_sum")?),
        replace: Op(library.variable(c"ompi_mpi_op_replace")?),
        no_op: Op(library.variable(c"ompi_mpi_op_no_op")?),
        in_place: 1,
        any_source: -1,
        any_tag: -1,
        proc_null: -2,
        undefined: -32766,
        tag_ub: 0,
        keyval_invalid: -1,
        combiner_named: 0,
        combiner_f90_real: 14,
        cart: 1,
        graph: 2,
        dist_graph: 3,
        order_c: 0,
        distribute_block: 0,
        distribute_cyclic: 1,
        distribute_dflt_darg: -1,
        mode_nosucceed: 16,
        errors: ErrorClasses {
            buffer: 1,
            count: 2,
            r#type: 3,
            tag: 4,
            rank: 6,
            request: 7,
            group: 9,
            op: 10,
            arg: 13,
            truncate: 15,
            other: 16,
            intern: 17,
            keyval: 36,
            in_status: 18,
            rma_range: 68,
            rma_sync: 47,
        },
    };
    Some(Table { family: Family::OpenMpi, handle_type: HandleType::Pointer, status: &STATUS, constants })
}
