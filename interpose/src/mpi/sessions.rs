//! MPI sessions. Their communicators may outlive `MPI_Finalize`, where rerouting ends, so they pass through.

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::export::{settles, to_tool_or_twin};
use super::job;
use crate::trampoline::{Entry, Route};

static OPEN: AtomicUsize = AtomicUsize::new(0);

pub fn any_is_open() -> bool {
    OPEN.load(Relaxed) > 0
}

stubs!(Session_init => opens);
stubs!(Session_finalize => closes);

fn opens(entry: &Entry) -> Route {
    OPEN.fetch_add(1, Relaxed);
    settles(entry)
}

fn closes(entry: &Entry) -> Route {
    static NOTICE: Once = Once::new();
    if OPEN.fetch_update(Relaxed, Relaxed, |open| open.checked_sub(1)) == Ok(1) && !job::has_begun() {
        NOTICE.call_once(|| job::say_if_asked("this program has used sessions without MPI_Init"));
    }
    settles(entry)
}
