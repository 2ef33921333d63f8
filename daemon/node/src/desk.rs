//! What a rank shows the other ranks of its node.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering, fence};
use std::time::Duration;

use crate::memory::{MAX_SLOTS, Slot};
use crate::process::Identity;

const CALLER_WORDS: usize = MAX_SLOTS as usize / 64;

#[repr(C, align(128))]
pub struct Desk {
    /// A futex: 1 while the rank's helper thread sleeps until someone needs it.
    parked: AtomicU32,
    caller_count: AtomicU32,
    /// Identifies the rank's GPU, or 0.
    pub gpu: AtomicU64,
    /// The rank tests its receives, so senders report each push in their flag row.
    pub watches_arrivals: AtomicBool,
    /// The rank has closed every mapping of its peers' memory and reads no more records.
    pub left: AtomicBool,
    pub identity: Identity,
    /// A bit for each rank that has opened a link to this one.
    callers: [AtomicU64; CALLER_WORDS],
}

impl Desk {
    pub fn add_caller(&self, caller: Slot) {
        self.callers[caller.index() / 64].fetch_or(1 << (caller.0 % 64), Ordering::Relaxed);
        // Publishes the bit to whoever sees the new count.
        self.caller_count.fetch_add(1, Ordering::Release);
    }

    pub fn caller_count(&self) -> u32 {
        self.caller_count.load(Ordering::Acquire)
    }

    pub fn has_caller(&self, caller: Slot) -> bool {
        self.callers[caller.index() / 64].load(Ordering::Relaxed) & (1 << (caller.0 % 64)) != 0
    }

    /// Announces a [`Self::sleep`]. The helper looks for work once more in between.
    pub fn prepare_to_sleep(&self) {
        self.parked.store(1, Ordering::Relaxed);
        // Pairs with the fence in `wake`: either we see the waker's record, or it sees us parked.
        fence(Ordering::SeqCst);
    }

    /// Returns at once if someone has called [`Self::wake`] since [`Self::prepare_to_sleep`].
    pub fn sleep(&self, at_most: Duration) {
        let timeout = nix::sys::time::TimeSpec::from_duration(at_most);
        // SAFETY: the word and the timeout outlive the call, which only reads them.
        unsafe {
            libc::syscall(libc::SYS_futex, self.parked.as_ptr(), libc::FUTEX_WAIT, 1, timeout.as_ref())
        };
    }

    pub fn stay_awake(&self) {
        self.parked.store(0, Ordering::Relaxed);
    }

    pub fn is_parked(&self) -> bool {
        self.parked.load(Ordering::Relaxed) != 0
    }

    /// Wakes the rank's helper, which then sees every record published before this call.
    pub fn wake(&self) {
        fence(Ordering::SeqCst);
        if self.is_parked() && self.parked.swap(0, Ordering::Relaxed) != 0 {
            // SAFETY: the word outlives the call, which does not access it.
            unsafe { libc::syscall(libc::SYS_futex, self.parked.as_ptr(), libc::FUTEX_WAKE, 1) };
        }
    }
}
