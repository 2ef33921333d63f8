//! When the relay spins, and when it sleeps.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::sys::eventfd::{EfdFlags, EventFd};

use super::{Ranks, Relay};

/// The daemon looks at its sockets this often while it spins.
const SLICE: Duration = Duration::from_millis(1);
/// How long it spins after the last move, with nothing under way and with something.
const SPIN_WHEN_IDLE: Duration = Duration::from_millis(1);
const SPIN_WHEN_BUSY: Duration = Duration::from_millis(5);
/// Nothing tells us of a GPU's flag or of room in a ring. Dozing for this share of the time that
/// we have waited adds no more than that share to the wait.
const DOZES_PER_WAIT: u32 = 128;
const LONGEST_DOZE: Duration = Duration::from_millis(20);
/// With this many in a short time, the provider's descriptor is stuck at readable, as that of
/// `net` in libfabric 1.17 is. We doze instead from then on.
const MAX_IDLE_WAKE_UPS: u32 = 2000;
const SHORT_TIME: Duration = Duration::from_millis(50);

/// What a thread does when a turn has moved nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Spin,
    Doze(Duration),
    Sleep,
}

impl Pause {
    pub fn after(waited: Duration, is_busy: bool) -> Self {
        match is_busy {
            true if waited >= SPIN_WHEN_BUSY => Self::Doze(doze_after(waited)),
            false if waited >= SPIN_WHEN_IDLE => Self::Sleep,
            _ => Self::Spin,
        }
    }
}

fn doze_after(waited: Duration) -> Duration {
    LONGEST_DOZE.min(waited / DOZES_PER_WAIT)
}

pub struct Pace {
    /// Ranks write to it if they find the bell parked.
    pub alarm: EventFd,
    last_move: Instant,
    is_parked: bool,
    idle_wake_ups: u32,
    /// When the count began.
    counted_since: Instant,
}

impl Pace {
    pub fn new() -> io::Result<Self> {
        let alarm = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?;
        Ok(Self {
            alarm,
            last_move: Instant::now(),
            is_parked: false,
            idle_wake_ups: 0,
            counted_since: Instant::now(),
        })
    }

    fn wakes_too_often(&mut self, now: Instant) -> bool {
        if now - self.counted_since > SHORT_TIME {
            (self.idle_wake_ups, self.counted_since) = (0, now);
        }
        self.idle_wake_ups += 1;
        self.idle_wake_ups > MAX_IDLE_WAKE_UPS
    }
}

impl Relay {
    /// Works for a short while. Returns until when the daemon may sleep on [`Self::wake_fds`].
    pub fn run(&mut self, ranks: Ranks) -> Instant {
        if std::mem::take(&mut self.pace.is_parked) {
            self.far.bell().unpark();
            // It is empty unless a rank woke us.
            let _ = self.pace.alarm.read();
        }
        let start = Instant::now();
        loop {
            let now = Instant::now();
            if self.turn(ranks, now) {
                self.pace.last_move = now;
            } else if self.keeps_spinning(now - self.pace.last_move) {
                std::thread::yield_now();
            } else {
                return self.prepare_to_sleep(ranks, now);
            }
            if now - start > SLICE || self.traffic.trouble.is_some() {
                return now;
            }
        }
    }

    fn keeps_spinning(&self, waited: Duration) -> bool {
        // Finding out whether anything is under way takes a look at every link.
        waited < SPIN_WHEN_IDLE || Pause::after(waited, self.is_busy()) == Pause::Spin
    }

    fn prepare_to_sleep(&mut self, ranks: Ranks, now: Instant) -> Instant {
        self.far.bell().park();
        self.pace.is_parked = true;
        if self.turn(ranks, now) {
            self.pace.last_move = now;
            return now;
        }
        let is_busy = self.is_busy();
        if !is_busy && self.pace.wakes_too_often(now) {
            self.port.endpoint.forget_wait_fd();
        }
        if !self.port.endpoint.may_sleep() {
            return now;
        }
        if is_busy || self.port.endpoint.wait_fd().is_none() {
            return now + doze_after(now - self.pace.last_move);
        }
        self.next_beat
    }

    pub fn wake_fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.port.endpoint.wait_fd().into_iter().chain([self.pace.alarm.as_fd()])
    }
}
