//! The process's one engine, its tables, and the lock around them.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use onstream_engine::{Engine, Exposure, Timeline};

use crate::cuda::graphs::Executables;
use crate::cuda::{CudaDevice, Locations, Signatures, low_heap};
use crate::inside::{Inside, this_thread};
use crate::node::Node;
use crate::report::{Cause, tally};
use crate::{mpi, node};

pub struct State {
    pub engine: Engine,
    pub locations: Locations,
    pub signatures: Signatures,
    pub executables: Executables,
    pub tables: mpi::Tables,
}

/// Half the atomic operations of a lock that sleeps, and no system call when the helper has held it.
type Mutex<T> = spin::mutex::SpinMutex<T, spin::Yield>;

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    let timeline = Timeline::new(Box::new(CudaDevice::default()), Exposure::new(low_heap()));
    Mutex::new(State {
        engine: Engine::new(timeline),
        locations: Locations::default(),
        signatures: Signatures::default(),
        executables: Executables::default(),
        tables: mpi::Tables::default(),
    })
});

/// These let calls that have nothing to do with us stay clear of the lock.
static UNSETTLED: AtomicBool = AtomicBool::new(false);
static HELD: AtomicBool = AtomicBool::new(false);
static IN_DEBT: AtomicBool = AtomicBool::new(false);
/// The thread that ran into debt. Only a program with one busy thread can.
static DEBTOR: AtomicUsize = AtomicUsize::new(0);

/// For the program's threads, which must be [`Inside`].
#[inline(always)]
pub fn with_state<T>(action: impl FnOnce(&mut State) -> T) -> T {
    let mut state = STATE.lock();
    let result = action(&mut state);
    leave(state);
    result
}

/// As [`with_state`], for an action that changes nothing.
#[inline(always)]
pub fn look_at_state<T>(action: impl FnOnce(&State) -> T) -> T {
    action(&STATE.lock())
}

#[inline(never)]
fn leave(state: spin::mutex::SpinMutexGuard<State>) {
    let (node, timeline) = (node::joined(), &state.engine.timeline);
    let is_as_shown = timeline.is_behind() == UNSETTLED.load(Relaxed)
        && timeline.is_in_debt() == IN_DEBT.load(Relaxed)
        && timeline.is_held() == HELD.load(Relaxed);
    if !is_as_shown
        || tally::is_on()
        || timeline.has_loss()
        || node.is_some_and(|node| node.bell().is_parked())
    {
        return leave_with_news(state);
    }
    drop(state);
    node.into_iter().for_each(|node| node.check(None));
}

#[inline(never)]
fn leave_with_news(mut state: spin::mutex::SpinMutexGuard<State>) {
    if state.engine.timeline.is_in_debt() && !IN_DEBT.load(Relaxed) {
        DEBTOR.store(this_thread().0, Relaxed);
    }
    let node = node::joined();
    if let Some(bell) = node.map(Node::bell).filter(|bell| bell.is_parked() && !state.engine.is_quiet()) {
        bell.ring();
    }
    let notes = tally::is_on().then(|| state.engine.timeline.take_notes());
    unlock(state, node);
    notes.into_iter().flatten().for_each(tally::add);
}

/// For the helper thread, which gives way to the program.
pub fn try_with_engine<T>(action: impl FnOnce(&mut Engine) -> T) -> Option<T> {
    let mut state = STATE.try_lock()?;
    let result = action(&mut state.engine);
    if tally::is_on() {
        // No call of the program's has waited.
        state.engine.timeline.take_notes();
    }
    unlock(state, node::joined());
    Some(result)
}

#[inline(always)]
fn unlock(mut state: spin::mutex::SpinMutexGuard<State>, node: Option<&Node>) {
    let timeline = &mut state.engine.timeline;
    let (is_behind, is_in_debt, is_held) = (timeline.is_behind(), timeline.is_in_debt(), timeline.is_held());
    UNSETTLED.store(is_behind, Relaxed);
    IN_DEBT.store(is_in_debt, Relaxed);
    HELD.store(is_held, Relaxed);
    let loss = timeline.take_loss();
    drop(state);
    if let Some(node) = node {
        node.check(loss);
    }
}

/// The settle rule, for a call that could reveal a debt.
#[inline]
pub fn settle(_: &Inside) {
    if UNSETTLED.load(Relaxed) {
        let _traced = crate::trace::settling();
        tally::blame(Cause::NotRerouted);
        with_state(|State { engine, .. }| match engine.timeline.is_settled() {
            true => engine.timeline.release_kernels(),
            false => engine.settle(),
        });
    }
}

pub fn is_settled() -> bool {
    !UNSETTLED.load(Relaxed)
}

/// Whether some stream waits at a gate, or will.
#[inline]
pub fn is_held() -> bool {
    HELD.load(Relaxed)
}

#[inline]
pub fn is_in_debt() -> bool {
    IN_DEBT.load(Relaxed)
}

#[inline]
pub fn this_thread_is_in_debt() -> bool {
    is_in_debt() && DEBTOR.load(Relaxed) == this_thread().0
}

/// Repeats a step until it yields a value, and calls `meanwhile` now and then, without the lock.
#[inline]
pub fn wait_for<T>(mut step: impl FnMut(&mut State) -> Option<T>, meanwhile: impl Fn()) -> T {
    let mut spins = Spins::default();
    loop {
        if let Some(value) = with_state(&mut step) {
            return value;
        }
        spins.pause(&meanwhile);
    }
}

#[derive(Default)]
pub struct Spins(u64);

impl Spins {
    /// A wait of a few microseconds only spins. A longer one lets other threads have the core.
    pub fn pause(&mut self, meanwhile: impl Fn()) {
        self.0 += 1;
        if self.0 < 256 && !self.0.is_multiple_of(64) {
            return std::hint::spin_loop();
        }
        meanwhile();
        std::thread::yield_now();
    }
}
