//! From a program's buffer, count and datatype to bytes that the engine can move.

use onstream_abi::{Comm, Datatype};
use onstream_data::Span;
use onstream_data::layout::Layout;
use onstream_engine::Buffer;

use super::export::Opaque;
use super::handle_map::HandleMap;
use super::recipe::Hitch;
use crate::cuda::Locations;
use crate::state::with_state;

#[derive(Default)]
pub struct Layouts(pub HandleMap<Datatype, Layout>);

impl Layouts {
    #[inline(always)]
    pub fn get(&self, comm: Comm, datatype: Datatype) -> Result<&Layout, Hitch> {
        self.0.get(datatype).ok_or(Hitch::Layout(comm, datatype))
    }
}

export! { Type_free(datatype: Opaque) |call| {
    if !datatype.is_null() {
        let freed: Datatype = call.job.mpi.read(datatype, 0);
        with_state(|state| state.tables.layouts.0.remove(freed));
    }
    (call.real)()
}}

/// # Safety
/// The program keeps the memory for the operation, as MPI requires of it.
pub unsafe fn buffer_at(
    locations: &mut Locations,
    address: usize,
    count: i64,
    layout: &Layout,
) -> Result<Buffer, Hitch> {
    let count = usize::try_from(count).map_err(|_| Hitch::Library)?;
    let Some(span) = Span::of(address, count, layout) else { return Err(Hitch::Library) };
    // SAFETY: passed on from the caller.
    Ok(unsafe { locations.buffer(span) })
}

/// As [`buffer_at`], for the usual buffer: one block, in memory that we know. Any other is an error.
///
/// # Safety
/// As for [`buffer_at`].
#[inline(always)]
pub unsafe fn usual_buffer_at(
    locations: &mut Locations,
    address: usize,
    count: i64,
    layout: &Layout,
) -> Result<Buffer, Hitch> {
    let count = usize::try_from(count).map_err(|_| Hitch::Library)?;
    let (offset, len) = layout.block(count).zip(count.checked_mul(layout.size())).ok_or(Hitch::Library)?;
    match address.wrapping_add_signed(offset) {
        0 if len > 0 => Err(Hitch::Library),
        // SAFETY: passed on from the caller.
        address => unsafe { locations.known_block(address, len) }.ok_or(Hitch::Library),
    }
}

/// For a persistent request, whose memory may have been freed and allocated again.
pub fn locate_again(locations: &mut Locations, buffer: &mut Buffer) {
    // SAFETY: the request is being started, so the program has memory there.
    *buffer = unsafe { locations.buffer(buffer.span().clone()) };
}
