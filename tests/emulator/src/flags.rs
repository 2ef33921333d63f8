//! Stream memory operations: a stream waits for a word of memory, or writes one.

use std::{
    sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst},
    time::Duration,
};

use crate::{
    error::{Error, Result, require},
    memory::regions,
    pacing::Backoff,
    queue::Worker,
};

#[derive(Clone, Copy)]
pub enum Width {
    Bits32 = 4,
    Bits64 = 8,
}

enum Action {
    Write,
    /// Counters may wrap: the difference is what must not be negative.
    WaitUntilAtLeast,
    WaitUntilEqual,
    WaitForSetBit,
    WaitForClearBit,
}

pub struct FlagOperation {
    action: Action,
    address: usize,
    width: Width,
    value: u64,
}

impl FlagOperation {
    /// `flags` is a `CUstreamWaitValue_flags`.
    pub fn wait(address: usize, width: Width, value: u64, flags: u32) -> Result<Self> {
        const FLUSH: u32 = 1 << 30;
        require(flags & FLUSH == 0, Error::NOT_SUPPORTED)?;
        let action = match flags {
            0 => Action::WaitUntilAtLeast,
            1 => Action::WaitUntilEqual,
            2 => Action::WaitForSetBit,
            3 => Action::WaitForClearBit,
            _ => return Err(Error::INVALID_VALUE),
        };
        Self::new(action, address, width, value)
    }

    /// `flags` can only waive the barrier before the write, which costs nothing here.
    pub fn write(address: usize, width: Width, value: u64, flags: u32) -> Result<Self> {
        require(flags <= 1, Error::INVALID_VALUE)?;
        Self::new(Action::Write, address, width, value)
    }

    fn new(action: Action, address: usize, width: Width, value: u64) -> Result<Self> {
        let bytes = width as usize;
        require(address.is_multiple_of(bytes), Error::INVALID_VALUE)?;
        regions::kind_of_range(address, bytes)?.ok_or(Error::INVALID_VALUE)?;
        Ok(Self { action, address, width, value })
    }

    pub fn run(&self, worker: &Worker) -> Result {
        let mut backoff = Backoff::default();
        while !self.attempt() {
            worker.fault.check()?;
            backoff.wait(Duration::ZERO);
        }
        Ok(())
    }

    fn attempt(&self) -> bool {
        // With a 32-bit word in the upper half, the same comparisons serve both widths.
        let spare_bits = 64 - 8 * self.width as u32;
        let value = self.value << spare_bits;
        let word = || self.load() << spare_bits;
        match self.action {
            Action::Write => {
                self.store();
                true
            }
            Action::WaitUntilAtLeast => word().wrapping_sub(value).cast_signed() >= 0,
            Action::WaitUntilEqual => word() == value,
            Action::WaitForSetBit => word() & value != 0,
            Action::WaitForClearBit => !(word() | value) >> spare_bits != 0,
        }
    }

    fn load(&self) -> u64 {
        // SAFETY: `new` found the word aligned and mapped, and the program must keep it so.
        unsafe {
            match self.width {
                Width::Bits32 => AtomicU32::from_ptr(self.address as _).load(SeqCst).into(),
                Width::Bits64 => AtomicU64::from_ptr(self.address as _).load(SeqCst),
            }
        }
    }

    #[expect(clippy::cast_possible_truncation, reason = "the word is that narrow")]
    fn store(&self) {
        let (address, value) = (self.address, self.value);
        // SAFETY: `new` found the word aligned and mapped, and the program must keep it so.
        unsafe {
            match self.width {
                Width::Bits32 => AtomicU32::from_ptr(address as _).store(value as u32, SeqCst),
                Width::Bits64 => AtomicU64::from_ptr(address as _).store(value, SeqCst),
            }
        }
    }
}
