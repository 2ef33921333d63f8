//! The program's small copies to the host, such as a sum on its way to `MPI_Allreduce`.
//!
//! The driver hands each to a copy engine, and that takes as long as the rest of the round trip. Our kernel
//! makes it in the same launch as the kernels before it.

use onstream_driver::Status;
use onstream_engine::device::{DeviceAddress, Stream};
use onstream_engine::{Caller, LONGEST_DOWNLOAD, Note, RealSync, SyncTarget};

use crate::state::{State, with_state};

enum Begun {
    /// It goes straight to the program's pinned memory, in its stream's time.
    Enqueued,
    Landing(RealSync),
}

fn begin(
    state: &mut State,
    on: (Caller, Stream),
    (from, to): (usize, usize),
    len: usize,
    is_async: bool,
) -> Option<Begun> {
    let (allocation, source) = state.locations.find(from, 1)?;
    let timeline = &mut state.engine.timeline;
    if !(from + len <= allocation.end
        && !source.managed
        && source.context == on.0.context
        && state.locations.find(to, 1).is_none()
        && timeline.may_download_for(on.0, on.1))
    {
        return None;
    }
    // The driver, too, waits for a copy to pageable memory.
    let (mut mapped, is_direct) = (0, is_async && timeline.exposure.is_pinned(&(to..to + len)));
    if is_async && is_direct != cuda!(cuMemHostGetDevicePointer_v2(&mut mapped, to, 0)).is_success() {
        return None;
    }
    if !is_direct && timeline.is_in_debt() {
        timeline.notes.add(|| Note::Settled);
    }
    let target = if is_direct { DeviceAddress(mapped) } else { timeline.landing()? };
    state.engine.download_for(on, (DeviceAddress(from), target), len).then(|| match is_direct {
        true => Begun::Enqueued,
        false => Begun::Landing(state.engine.before_real_sync(SyncTarget::Stream(on.1))),
    })
}

/// `None` if the driver is to make the copy.
///
/// # Safety
/// The program is asking the driver for this copy.
pub unsafe fn by_kernel(
    on: (Caller, Stream),
    ends: (usize, usize),
    len: usize,
    is_async: bool,
) -> Option<Status> {
    let ((caller, stream), (_, to)) = (on, ends);
    if !(1..=LONGEST_DOWNLOAD).contains(&len) || to == 0 {
        return None;
    }
    let Begun::Landing(sync) = with_state(|state| begin(state, on, ends, len, is_async))? else {
        return Some(Status::SUCCESS);
    };
    let status = cuda!(cuStreamSynchronize(stream.0));
    if status.is_success() {
        with_state(|state| {
            state.engine.timeline.after_real_sync(caller, sync);
            // SAFETY: it is host memory, which the program has given to the call.
            state.engine.timeline.read_landing(unsafe { std::slice::from_raw_parts_mut(to as *mut u8, len) });
        });
    }
    Some(status)
}
