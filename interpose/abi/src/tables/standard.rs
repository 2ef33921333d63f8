//! The MPI 5 standard ABI: handles are pointers, the predefined ones small fixed numbers.

use std::ffi::{c_int, c_void};
use std::mem;

use super::{Constants, ErrorClasses, Family, Table};
use crate::handle::HandleType;
use crate::status::{Encoding, HiddenFields, StatusLayout};
use crate::{Comm, Datatype, Errhandler, Group, Info, Library, Message, Op, Request};

/// A later major version need not be compatible.
pub(super) const KNOWN_VERSION: c_int = 1;

const CONSTANTS: Constants = Constants {
    comm_world: Comm(0x101),
    comm_self: Comm(0x102),
    comm_null: Comm(0x100),
    request_null: Request(0x180),
    message_null: Message(0x128),
    info_null: Info(0x130),
    datatype_null: Datatype(0x200),
    group_null: Group(0x108),
    errors_return: Errhandler(0x143),
    byte: Datatype(0x247),
    int64_t: Datatype(0x258),
    max: Op(0x23),
    sum: Op(0x21),
    replace: Op(0x3c),
    no_op: Op(0x3d),
    in_place: 1,
    any_source: -1,
    any_tag: -2,
    proc_null: -3,
    undefined: -32766,
    tag_ub: 501,
    keyval_invalid: 0,
    combiner_named: 101,
    combiner_f90_real: 113,
    cart: 211,
    graph: 212,
    dist_graph: 213,
    order_c: 12,
    distribute_block: 17,
    distribute_cyclic: 18,
    distribute_dflt_darg: 19,
    mode_nosucceed: 16384,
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
        in_status: 19,
        rma_range: 48,
        rma_sync: 50,
    },
};

/// The major version of the standard ABI, if the library says that it has it.
pub(super) fn version(library: &Library) -> Option<c_int> {
    type GetVersion = unsafe extern "C" fn(&mut c_int, &mut c_int) -> c_int;
    let address = library.symbol(c"PMPI_Abi_get_version")?;
    let (mut major, mut minor) = (-1, -1);
    // SAFETY: the standard fixes this signature, and allows the call before MPI_Init.
    unsafe { mem::transmute::<*mut c_void, GetVersion>(address.as_ptr())(&mut major, &mut minor) };
    (major > 0).then_some(major)
}

pub(super) fn table(library: &Library, version: c_int) -> Option<Table> {
    if version != KNOWN_VERSION {
        return None;
    }
    let hidden = HiddenFields::Learnt(Box::new(Encoding::learn(library, CONSTANTS.byte)?));
    let status = StatusLayout { size: 32, ignore: 0, source: 0, tag: 4, error: 8, hidden };
    Some(Table {
        family: Family::Standard,
        handle_type: HandleType::Pointer,
        status: Box::leak(Box::new(status)),
        constants: CONSTANTS,
    })
}
