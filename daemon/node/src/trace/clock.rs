//! The host's time, as cheaply as it can be had.

use nix::time::ClockId;

const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";

/// `CLOCK_MONOTONIC`, which all processes of a node share.
pub fn nanoseconds() -> u64 {
    let now = ClockId::CLOCK_MONOTONIC.now().expect("Linux has this clock");
    now.tv_sec().unsigned_abs() * 1_000_000_000 + now.tv_nsec().unsigned_abs()
}

#[derive(Clone, Copy)]
pub struct Clock {
    /// Linux keeps time by the processor's counter only where all cores agree on it.
    trusts_counter: bool,
}

impl Clock {
    pub fn new() -> Self {
        Self { trusts_counter: std::fs::read(CLOCK_SOURCE).is_ok_and(|source| source == b"tsc\n") }
    }

    #[inline]
    pub fn ticks(self) -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        if self.trusts_counter { unsafe { std::arch::x86_64::_rdtsc() } } else { nanoseconds() }
    }

    /// Ticks and nanoseconds at one moment: the least disturbed of a few tries.
    pub fn compare(self) -> (u64, u64) {
        let tries = [(); 3].map(|()| (self.ticks(), nanoseconds(), self.ticks()));
        let (before, nanoseconds, after) = tries
            .into_iter()
            .min_by_key(|(before, _, after)| after.abs_diff(*before))
            .expect("there are three");
        (before.midpoint(after), nanoseconds)
    }
}
