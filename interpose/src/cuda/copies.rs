//! Copies and memsets.

use std::ffi::c_uint;

use onstream_driver::Status;
use onstream_driver::types::{Copy2d, MEMORYTYPE_ARRAY, MEMORYTYPE_HOST, Plane};
use onstream_engine::{Note, Reach, SyncTarget};

use super::{Call, downloads, gates, headroom, syncs};
use crate::state::{State, with_state};

#[derive(Clone, Copy, PartialEq)]
enum Memory {
    Device,
    Managed,
    Host,
}

fn memory_at(state: &mut State, address: usize) -> Memory {
    state
        .locations
        .find(address, 1)
        .map_or(Memory::Host, |(_, memory)| if memory.managed { Memory::Managed } else { Memory::Device })
}

/// What the driver guarantees when the call returns.
#[derive(Clone, Copy, PartialEq)]
enum Timing {
    /// Nothing. The value is the call's stream.
    Async(usize),
    /// Nothing, though programs take the call for synchronous.
    Unfinished,
    /// The host's end of the copy is over.
    HostDone,
}

/// An upload may carry a host address to the device. Its work must be on the timeline already.
///
/// # Safety
/// The program is about to have the driver read these rows.
unsafe fn scan(
    state: &mut State,
    source: Memory,
    timing: Timing,
    rows: impl Iterator<Item = (usize, usize)>,
) {
    let timeline = &mut state.engine.timeline;
    match source {
        Memory::Device => {}
        Memory::Host if timing == Timing::HostDone || !timeline.may_upload_later() => {
            for (address, len) in rows.filter(|&(address, _)| address != 0) {
                // SAFETY: the caller says that the bytes are there.
                timeline.scan_upload(unsafe { std::slice::from_raw_parts(address as *const u8, len) });
            }
        }
        _ => timeline.upload_unseen(),
    }
}

/// `from` is `None` for a memset.
fn transfer(
    call: &Call<impl Fn() -> Status>,
    to: usize,
    from: Option<usize>,
    len: usize,
    timing: Timing,
) -> Status {
    let (caller, stream) = call.submitter(if let Timing::Async(stream) = timing { stream } else { 0 });
    let is_async = matches!(timing, Timing::Async(_));
    if let Some(from) = from.filter(|_| timing != Timing::Unfinished)
        // SAFETY: these are the ends of the call's copy.
        && let Some(status) = unsafe { downloads::by_kernel((caller, stream), (from, to), len, is_async) }
    {
        return status;
    }
    if len > 0 {
        headroom::before_transfer(stream, is_async, to, from);
    }
    let mut is_unmarked = false;
    let waits_for_stream = with_state(|state| {
        let (target, source) =
            (memory_at(state, to), from.map_or(Memory::Device, |from| memory_at(state, from)));
        let is_host_done = source == Memory::Device || (source == Memory::Host && timing == Timing::HostDone);
        let reach = if target == Memory::Device && is_host_done { Reach::Device } else { Reach::Host };
        // On a time-sliced GPU the next call may pay it.
        let was_in_debt = state.engine.timeline.is_in_debt();
        state.engine.before_work(caller, stream, reach);
        if target != Memory::Host {
            // SAFETY: this is the source of the call's copy.
            unsafe { scan(state, source, timing, from.map(|from| (from, len)).into_iter()) };
        }
        let waits =
            timing == Timing::HostDone && (target, source) == (Memory::Host, Memory::Device) && len > 0;
        if !is_async {
            // A copy between host buffers is made at once, and so must not overtake anything.
            match (target, source) {
                _ if waits && was_in_debt => state.engine.timeline.notes.add(|| Note::Settled),
                _ if waits => {}
                (Memory::Host, _) => state.engine.settle(),
                // No debt can be made now.
                _ if state.engine.timeline.is_held() => is_unmarked = true,
                _ => state.engine.timeline.imply_sync(stream),
            }
        }
        waits
    });
    let status = if waits_for_stream { syncs::observe(call, SyncTarget::Stream(stream)) } else { call.run() };
    if is_unmarked {
        gates::linger(stream);
    }
    status
}

hook! {
    [cuMemcpy cuMemcpy_ptds cuMemcpyHtoD_v2 cuMemcpyHtoD_v2_ptds cuMemcpyDtoH_v2 cuMemcpyDtoH_v2_ptds]
    (to: usize, from: usize, len: usize) |call| transfer(&call, to, Some(from), len, Timing::HostDone)
}

hook! {
    [cuMemcpyDtoD_v2 cuMemcpyDtoD_v2_ptds]
    (to: usize, from: usize, len: usize) |call| transfer(&call, to, Some(from), len, Timing::Unfinished)
}

hook! {
    [cuMemcpyAsync cuMemcpyAsync_ptsz cuMemcpyHtoDAsync_v2 cuMemcpyHtoDAsync_v2_ptsz cuMemcpyDtoHAsync_v2
     cuMemcpyDtoHAsync_v2_ptsz cuMemcpyDtoDAsync_v2 cuMemcpyDtoDAsync_v2_ptsz]
    (to: usize, from: usize, len: usize, stream: usize) |call| transfer(&call, to, Some(from), len, Timing::Async(stream))
}

// The value has its own width in each, and fits one register in all.
hook! {
    [cuMemsetD8_v2 cuMemsetD8_v2_ptds cuMemsetD16_v2 cuMemsetD16_v2_ptds cuMemsetD32_v2 cuMemsetD32_v2_ptds]
    (to: usize, value: c_uint, count: usize) |call| transfer(&call, to, None, count, Timing::Unfinished)
}

hook! {
    [cuMemsetD8Async cuMemsetD8Async_ptsz cuMemsetD16Async cuMemsetD16Async_ptsz cuMemsetD32Async cuMemsetD32Async_ptsz]
    (to: usize, value: c_uint, count: usize, stream: usize) |call| transfer(&call, to, None, count, Timing::Async(stream))
}

/// The kind of memory, and the address of the first byte copied.
fn locate_plane(state: &mut State, plane: &Plane) -> (Memory, usize) {
    let base = if plane.memory_type == MEMORYTYPE_HOST { plane.host } else { plane.device };
    let memory = if plane.memory_type == MEMORYTYPE_ARRAY { Memory::Device } else { memory_at(state, base) };
    (memory, if base == 0 { 0 } else { base + plane.y * plane.pitch + plane.x_bytes })
}

hook! { [cuMemcpy2DAsync_v2 cuMemcpy2DAsync_v2_ptsz] (copy: *const Copy2d, stream: usize) |call| {
    // SAFETY: the driver is about to read the description too.
    if let Some(copy) = unsafe { copy.as_ref() } {
        let (caller, stream) = call.submitter(stream);
        if copy.to.memory_type != MEMORYTYPE_ARRAY {
            let is_host = copy.to.memory_type == MEMORYTYPE_HOST;
            headroom::before_transfer(stream, true, if is_host { copy.to.host } else { copy.to.device }, None);
        }
        with_state(|state| {
            let ((source, start), (target, _)) = (locate_plane(state, &copy.from), locate_plane(state, &copy.to));
            let reach = if (source, target) == (Memory::Device, Memory::Device) { Reach::Device } else { Reach::Host };
            state.engine.before_work(caller, stream, reach);
            if target != Memory::Host && start != 0 {
                let rows = (0..copy.height).map(|row| (start + row * copy.from.pitch, copy.width_bytes));
                // SAFETY: these are the rows that the call copies.
                unsafe { scan(state, source, Timing::Async(stream.0), rows) };
            }
        });
    }
    call.run()
}}
