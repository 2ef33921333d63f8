//! Keeping the driver free for the helper, while the program's kernels may be waiting for messages.
//!
//! A call that blocks behind such a kernel may hold the driver's lock, which the helper needs to move
//! those messages. So the program waits here instead, in a sync, which holds no lock.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use onstream_driver::types::*;
use onstream_engine::device::{Context, Event, Stream};
use onstream_engine::{SyncTarget, Thread};
use rustc_hash::FxHashMap;

use super::device::Current;
use super::gates;
use crate::inside::this_thread;
use crate::state::with_state;

/// A stream's queue holds 1,024 operations. Together these let it have 768 at least, and 896 at most.
const CALLS_PER_MARK: u32 = 128;
const MARKS: usize = 6;

static IS_KEPT: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Backlog {
    calls: u32,
    marks: VecDeque<usize>,
}

type Backlogs = FxHashMap<(Stream, Option<Thread>), Backlog>;

fn backlogs() -> MutexGuard<'static, Backlogs> {
    static BACKLOGS: LazyLock<Mutex<Backlogs>> = LazyLock::new(Mutex::default);
    BACKLOGS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn keep() {
    IS_KEPT.store(true, Relaxed);
}

/// Before the program puts work on a stream.
#[inline]
pub fn on(stream: Stream) {
    if IS_KEPT.load(Relaxed) {
        count_call(stream);
    }
}

// Whatever fails here fails the program's own call too.
#[cold]
fn count_call(stream: Stream) {
    let mut backlogs = backlogs();
    let backlog = backlogs.entry((stream, (stream == Stream::PER_THREAD).then(this_thread))).or_default();
    backlog.calls += 1;
    if backlog.calls < CALLS_PER_MARK || !gates::capture_of(stream).is_ok_and(|capture| capture.is_none()) {
        return;
    }
    // Another stream may be under capture.
    let (_current, mut mark) = (Current::make(Context::NONE), 0);
    backlog.calls = 0;
    if cuda!(cuEventCreate(&mut mark, EVENT_DISABLE_TIMING)).is_success() {
        let _ = cuda!(cuEventRecord(mark, stream.0));
        backlog.marks.push_back(mark);
    }
    let oldest = (backlog.marks.len() > MARKS).then(|| backlog.marks.pop_front()).flatten();
    drop(backlogs);
    if let Some(oldest) = oldest {
        gates::serve_until(Context::NONE, SyncTarget::Event(Event(oldest)));
        let _ = cuda!(cuEventSynchronize(oldest));
        let _ = cuda!(cuEventDestroy_v2(oldest));
    }
}

#[inline]
fn must_wait_first(waits: impl FnOnce() -> bool) -> bool {
    IS_KEPT.load(Relaxed) && waits() && !with_state(|state| state.engine.timeline.is_capturing())
}

/// Before a call that may wait for the whole GPU.
pub fn everywhere(waits: impl FnOnce() -> bool) {
    if must_wait_first(waits) {
        let _ = cuda!(cuCtxSynchronize());
    }
}

/// Before a call that may wait for this stream.
#[inline]
pub fn before_blocking(stream: Stream, waits: impl FnOnce() -> bool) {
    if must_wait_first(waits) {
        let _ = gates::finish(stream);
    }
}

/// Before a copy or memset between these addresses. One that blocks waits for its stream with the driver's lock.
#[inline]
pub fn before_transfer(stream: Stream, is_async: bool, to: usize, from: Option<usize>) {
    before_blocking(stream, || blocks(is_async, to, from));
}

#[cold]
fn blocks(is_async: bool, to: usize, from: Option<usize>) -> bool {
    let attribute = |attribute, address| {
        let mut value = 0u32;
        let _ = cuda!(cuPointerGetAttributes(1, &attribute, &(&raw mut value).cast(), address));
        value
    };
    if is_async {
        // Pageable memory is of no type.
        return attribute(POINTER_ATTRIBUTE_MEMORY_TYPE, to) == 0;
    }
    // UCX sets one of these flags.
    let mut flags = 0;
    let _ = cuda!(cuCtxGetFlags(&mut flags));
    flags & CTX_SYNC_MEMOPS != 0
        || from.into_iter().chain([to]).any(|end| {
            attribute(POINTER_ATTRIBUTE_MEMORY_TYPE, end) != MEMORYTYPE_DEVICE
                || attribute(POINTER_ATTRIBUTE_SYNC_MEMOPS, end) != 0
        })
}

/// The stream is going, or with `None` its context.
pub fn forget(gone: Option<Stream>) {
    if IS_KEPT.load(Relaxed) {
        let is_gone = |&(stream, _): &_, _: &mut _| gone.is_none_or(|gone| gone == stream);
        let marks = Vec::from_iter(backlogs().extract_if(is_gone).flat_map(|(_, backlog)| backlog.marks));
        marks.into_iter().for_each(|mark| _ = cuda!(cuEventDestroy_v2(mark)));
    }
}
