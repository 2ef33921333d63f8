//! The keep rule: which syncs become debts, and what a real one proves.

use super::Caller;
use crate::counters::Kept;
use crate::device::{Event, Fault, Stream};
use crate::notes::Note;
use crate::timeline::Timeline;
use crate::timeline::streams::Position;

#[derive(Clone, Copy, Debug)]
pub enum SyncTarget {
    Stream(Stream),
    Event(Event),
    Context,
}

/// What a real wait for a [`SyncTarget`] will have proved once it returns.
#[derive(Clone, Copy, Debug)]
pub struct RealSync {
    target: SyncTarget,
    serial: u64,
    /// When the trace saw it begin.
    entered: Option<u64>,
}

impl Timeline {
    /// Turns a sync into a debt if it can.
    pub(crate) fn skip(&mut self, caller: Caller, target: SyncTarget) -> bool {
        let stream = if let SyncTarget::Stream(stream) = target { Some(stream) } else { None };
        let is_followed = self.see(caller, stream);
        let verdict = self.try_to_skip(is_followed, target);
        match verdict {
            Ok(()) => self.counters.skipped += 1,
            Err(reason) => self.counters.kept[reason as usize] += 1,
        }
        self.notes.add(|| verdict.map_or_else(Note::Kept, |()| Note::Skipped));
        self.trace_sync(verdict);
        self.debts.believed |= verdict.is_ok();
        verdict.is_ok()
    }

    /// The keep rule.
    fn try_to_skip(&mut self, is_followed: bool, target: SyncTarget) -> Result<(), Kept> {
        match self.habits.skips {
            None => return Err(Kept::NoDeviceMessages),
            Some(false) => return Err(Kept::Mode),
            Some(true) if self.fault.is_some() => return Err(Kept::Fault),
            Some(true) if self.habits.implied.kernels_wait => return Err(Kept::Prequests),
            Some(true) if !self.habits.captures.is_empty() => return Err(Kept::Capture),
            Some(true) if self.is_held() => return Err(Kept::HostWorkPending),
            Some(true) if !is_followed => return Err(Kept::Concurrency),
            Some(true) => self.exposure.reason().map_or(Ok(()), Err)?,
        }
        match target {
            SyncTarget::Stream(stream) => self.skip_to(self.streams.end_of(stream), None),
            SyncTarget::Event(event) => {
                self.skip_to(self.streams.position_of(event).ok_or(Kept::UnknownPosition)?, Some(event))
            }
            SyncTarget::Context if self.habits.orphaned_work => Err(Kept::UnknownPosition),
            SyncTarget::Context if self.streams.any_reaches_host() => Err(Kept::HostWorkPending),
            SyncTarget::Context => {
                while let Some(stream) = self.streams.busy() {
                    self.owe_or_keep(|timeline| timeline.owe_end_of(stream))?;
                    self.pass(self.streams.end_of(stream), false);
                }
                Ok(())
            }
        }
    }

    fn skip_to(&mut self, position: Position, event: Option<Event>) -> Result<(), Kept> {
        if self.streams.reaches_host(position) {
            return Err(Kept::HostWorkPending);
        }
        if (event.is_some() && self.streams.is_believed(position)) || self.streams.is_clear(position.stream) {
            // It adds nothing to the debts that there are.
        } else if self.streams.is_end(position) {
            self.owe_or_keep(|timeline| timeline.owe_end_of(position.stream))?;
        } else if let (Some(event), Some(gpu), false) = (event, self.gpu, self.is_time_sliced()) {
            // The program may record its event again, so our own stream takes the position over.
            self.owe_or_keep(|timeline| {
                timeline.device.wait_event(gpu.stream, event).and_then(|()| timeline.owe_end_of(gpu.stream))
            })?;
        } else {
            return Err(Kept::UnknownPosition);
        }
        self.pass(position, false);
        Ok(())
    }

    fn owe_or_keep(&mut self, calls: impl FnOnce(&mut Self) -> Result<(), Fault>) -> Result<(), Kept> {
        self.attempt(calls).ok_or(Kept::Fault)
    }

    fn pass(&mut self, position: Position, really: bool) {
        self.streams.pass(position, really);
        self.favourite = position.stream;
    }

    pub(crate) fn before_real_sync(&mut self, target: SyncTarget) -> RealSync {
        RealSync { target, serial: self.debts.serial(), entered: self.take_traced_sync() }
    }

    /// The driver has said that the target is complete.
    pub fn after_real_sync(&mut self, caller: Caller, sync: RealSync) {
        self.trace_leaving(sync.entered);
        self.habits.awaits_room = false;
        if !self.see(caller, None) {
            return;
        }
        match sync.target {
            SyncTarget::Stream(stream) if self.streams.knows(stream) => {
                self.pass(self.streams.end_of(stream), true);
                self.paid_through(Some(stream), sync.serial);
            }
            SyncTarget::Stream(_) => {}
            SyncTarget::Event(event) => {
                self.streams.position_of(event).map_or((), |position| self.pass(position, true))
            }
            SyncTarget::Context => {
                self.favourite = self.streams.busy().unwrap_or(self.favourite);
                self.streams.finish_all();
                self.habits.orphaned_work = false;
                self.paid_through(None, sync.serial);
            }
        }
    }
}
