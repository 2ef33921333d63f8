//! The driver's lock: a call that waits for the whole GPU, for room in a queue or for its copy, stops the
//! calls of other threads too.

use std::sync::Mutex;

use crate::device;

static LOCK: Mutex<()> = Mutex::new(());

pub fn hold_during<T>(wait: impl FnOnce() -> T) -> T {
    let is_modelled = device::settings().is_ok_and(|settings| settings.lock);
    let _held = is_modelled.then(|| LOCK.lock().unwrap());
    wait()
}

/// Returns once no thread holds the lock.
pub fn pass() {
    hold_during(|| {});
}
