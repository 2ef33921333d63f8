//! Streams, events and capture.

use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use onstream_driver::Status;
use onstream_driver::types::STREAM_NON_BLOCKING;
use onstream_engine::device::{Event, Stream};

use super::{Call, caller, headroom};
use crate::state::with_state;

/// While a capture is open, some of our own calls would be errors unless we say that we know.
pub static HAS_CAPTURED: AtomicBool = AtomicBool::new(false);

/// # Safety
/// If the call succeeds, it writes a stream to `stream`.
unsafe fn create(call: &Call<impl Fn() -> Status>, stream: *mut usize, flags: c_uint) -> Status {
    let status = call.run();
    if status.is_success() {
        // SAFETY: the call has succeeded.
        let (stream, context) = (Stream(unsafe { *stream }), caller().context);
        with_state(|state| {
            state.engine.timeline.stream_created(context, stream, flags & STREAM_NON_BLOCKING == 0)
        });
    }
    status
}

hook! { [cuStreamCreate] (stream: *mut usize, flags: c_uint) |call| {
    // SAFETY: `stream` is the call's result.
    unsafe { create(&call, stream, flags) }
}}

hook! { [cuStreamCreateWithPriority] (stream: *mut usize, flags: c_uint, priority: c_int) |call| {
    // SAFETY: `stream` is the call's result.
    unsafe { create(&call, stream, flags) }
}}

hook! { always [cuStreamDestroy cuStreamDestroy_v2] (stream: usize) |call| {
    with_state(|state| state.engine.stream_destroyed(Stream(stream)));
    headroom::forget(Some(Stream(stream)));
    call.run()
}}

hook! { [cuEventDestroy cuEventDestroy_v2] (event: usize) |call| {
    with_state(|state| state.engine.timeline.event_destroyed(Event(event)));
    call.run()
}}

fn record(call: &Call<impl Fn() -> Status>, event: usize, stream: usize) -> Status {
    let (caller, stream) = call.submitter(stream);
    with_state(|state| {
        state.tables.sites.note_event();
        state.engine.before_event_record(caller, Event(event), stream);
    });
    call.run()
}

hook! { [cuEventRecord cuEventRecord_ptsz] (event: usize, stream: usize) |call| record(&call, event, stream) }

hook! { [cuEventRecordWithFlags cuEventRecordWithFlags_ptsz] (event: usize, stream: usize, flags: c_uint) |call| record(&call, event, stream) }

hook! { [cuStreamWaitEvent cuStreamWaitEvent_ptsz] (stream: usize, event: usize, flags: c_uint) |call| {
    let (caller, stream) = call.submitter(stream);
    with_state(|state| state.engine.before_event_wait(caller, Event(event), stream));
    call.run()
}}

fn begin_capture(call: &Call<impl Fn() -> Status>, stream: usize) -> Status {
    HAS_CAPTURED.store(true, Relaxed);
    with_state(|state| state.engine.begin_capture(call.stream(stream)));
    let status = call.run();
    if !status.is_success() {
        with_state(|state| state.engine.timeline.end_capture(call.stream(stream)));
    }
    status
}

hook! { [cuStreamBeginCapture_v2 cuStreamBeginCapture_v2_ptsz] (stream: usize, mode: c_uint) |call| begin_capture(&call, stream) }

hook! {
    [cuStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph_ptsz]
    (stream: usize, graph: usize, nodes: usize, edges: usize, count: usize, mode: c_uint) |call| begin_capture(&call, stream)
}

hook! { [cuStreamEndCapture cuStreamEndCapture_ptsz] (stream: usize, graph: usize) |call| {
    let status = call.run();
    with_state(|state| state.engine.timeline.end_capture(call.stream(stream)));
    status
}}
