//! Whether this thread is inside Onstream, MPI or the driver, whose own calls we leave alone.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use onstream_engine::Thread;

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
    static NUMBER: Cell<usize> = const { Cell::new(0) };
}

#[must_use]
pub struct Inside {
    /// The thread was inside already.
    pub is_nested: bool,
}

impl Inside {
    #[inline]
    pub fn enter() -> Self {
        Self { is_nested: INSIDE.replace(true) }
    }

    /// For a callback that runs as the program's own code, until the result is dropped.
    pub fn leave() -> Self {
        Self { is_nested: INSIDE.replace(false) }
    }

    /// For threads of ours, and for a forked child, which must not touch its parent's engine.
    pub fn enter_for_good() {
        INSIDE.set(true);
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        INSIDE.set(self.is_nested);
    }
}

/// Never zero, and never reused.
#[inline]
pub fn this_thread() -> Thread {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    if NUMBER.get() == 0 {
        NUMBER.set(NEXT.fetch_add(1, Ordering::Relaxed));
    }
    Thread(NUMBER.get())
}
