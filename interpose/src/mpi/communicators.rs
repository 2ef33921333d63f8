//! The calls that make, change and free communicators.

use std::ffi::{CString, c_int};

use onstream_abi::{Comm, Info, MpiError};
use onstream_config::INFO_KEY;

use super::export::{Call, Opaque, Raw, SUCCESS, code_of};
use super::tagging;
use crate::state::with_state;

/// Runs `then` if the library's call succeeds. What MPI makes for itself, as MPI-IO does, stays untagged.
fn after(call: &Call<impl Fn() -> c_int>, then: impl FnOnce() -> Result<(), MpiError>) -> c_int {
    match call.pass() {
        SUCCESS if !call.inside.is_nested => code_of(then()),
        code => code,
    }
}

/// # Safety
/// If the call succeeds, it writes a communicator to `child`.
unsafe fn construct(
    call: &Call<impl Fn() -> c_int>,
    kind: &'static str,
    parent: Raw,
    info: Option<Raw>,
    child: Opaque,
) -> c_int {
    let mpi = &call.job.mpi;
    let info = info.map_or(mpi.constants.info_null, |info| mpi.handle(info));
    after(call, || {
        // SAFETY: the call has succeeded.
        let child = unsafe { mpi.read(child, 0) };
        tagging::add_child(call.job, mpi.handle(parent), kind, info, child)
    })
}

export! { Comm_dup(comm: Raw, child: Opaque) |call| construct(&call, "dup", comm, None, child) }
export! { Comm_dup_with_info(comm: Raw, info: Raw, child: Opaque) |call| construct(&call, "dup", comm, Some(info), child) }
export! { Comm_split(comm: Raw, color: c_int, key: c_int, child: Opaque) |call| construct(&call, "split", comm, None, child) }
export! {
    Comm_split_type(comm: Raw, kind: c_int, key: c_int, info: Raw, child: Opaque)
    |call| construct(&call, "split_type", comm, Some(info), child)
}
export! { Comm_create(comm: Raw, group: Raw, child: Opaque) |call| construct(&call, "create", comm, None, child) }
export! {
    Comm_create_group(comm: Raw, group: Raw, tag: c_int, child: Opaque)
    |call| construct(&call, "create_group", comm, None, child)
}
export! {
    Cart_create(comm: Raw, count: c_int, sizes: Opaque, periods: Opaque, reorder: c_int, child: Opaque)
    |call| construct(&call, "cart", comm, None, child)
}
export! { Cart_sub(comm: Raw, kept: Opaque, child: Opaque) |call| construct(&call, "cart_sub", comm, None, child) }
export! {
    Graph_create(comm: Raw, count: c_int, index: Opaque, edges: Opaque, reorder: c_int, child: Opaque)
    |call| construct(&call, "graph", comm, None, child)
}
export! {
    Dist_graph_create(
        comm: Raw, count: c_int, sources: Opaque, degrees: Opaque, targets: Opaque, weights: Opaque,
        info: Raw, reorder: c_int, child: Opaque
    ) |call| construct(&call, "dist_graph", comm, Some(info), child)
}
export! {
    Dist_graph_create_adjacent(
        comm: Raw, in_degree: c_int, sources: Opaque, source_weights: Opaque, out_degree: c_int, targets: Opaque,
        target_weights: Opaque, info: Raw, reorder: c_int, child: Opaque
    ) |call| construct(&call, "dist_graph", comm, Some(info), child)
}

export! { Comm_set_info(comm: Raw, info: Raw) |call| {
    after(&call, || tagging::retag(call.job, call.job.mpi.handle(comm), call.job.mpi.handle(info)))
}}

export! { Comm_get_info(comm: Raw, info: Opaque) |call| {
    let mpi = &call.job.mpi;
    after(&call, || {
        let mode = CString::new(tagging::mode_of(mpi.handle(comm)).name()).expect("a mode's name has no NUL");
        mpi.info_set(mpi.read::<Info>(info, 0), INFO_KEY, &mode)
    })
}}

/// The entry outlives the call, because an attribute's delete callback may still send on it.
///
/// # Safety
/// `comm` is null or points to a communicator.
unsafe fn free(call: &Call<impl Fn() -> c_int>, comm: Opaque) -> c_int {
    // SAFETY: by the caller's word.
    let freed: Option<Comm> = (!comm.is_null()).then(|| unsafe { call.job.mpi.read(comm, 0) });
    let serial = freed.and_then(|freed| with_state(|state| state.tables.communicators.serial_of(freed)));
    let code = call.pass();
    if let Some((freed, serial)) = freed.zip(serial).filter(|_| code == SUCCESS) {
        with_state(|state| state.tables.communicators.remove(freed, serial));
    }
    code
}

export! { Comm_free(comm: Opaque) |call| free(&call, comm) }
export! { Comm_disconnect(comm: Opaque) |call| free(&call, comm) }
