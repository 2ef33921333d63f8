//! Records batches, syncs and settles, while a trace is being written.

use onstream_node::record::OpId;
use onstream_node::trace::log::Log;
use onstream_node::trace::notes::Note;
use onstream_node::trace::records::{Caller, Entered, Launched, Left, NO_OP, Pause, Seen, Stage};

use super::stamps::Stamps;
use super::{End, Timeline};
use crate::counters::Kept;

pub struct Tracer {
    pub log: Log,
    /// The call that this thread is in.
    pub(crate) caller: fn() -> Caller,
    note: fn(&Note),
    stamps: Option<Stamps>,
    /// When the sync that is about to wait was entered.
    kept_sync: Option<u64>,
    /// The collective, or the like, whose steps are being taken.
    pub(crate) whole: OpId,
    /// When the last send that might be over at once was called.
    pub(crate) short_send: u64,
    /// When the last wait ended, which saves its operations a reading of the clock.
    pub(crate) wait_ended: u64,
    /// For each operation, whether a wait for it has ended.
    pub(crate) is_awaited: Vec<bool>,
    /// For each peer, the messages that have gone to it and come from it.
    pub(crate) counts: Vec<[u32; 2]>,
}

impl Tracer {
    pub fn new(log: Log, caller: fn() -> Caller, note: fn(&Note)) -> Self {
        Self {
            log,
            caller,
            note,
            stamps: None,
            kept_sync: None,
            whole: NO_OP,
            short_send: 0,
            wait_ended: 0,
            is_awaited: Vec::new(),
            counts: Vec::new(),
        }
    }

    /// Returns what [`Self::leave`] takes.
    pub(crate) fn enter(&mut self, pause: Pause, reason: u8) -> u64 {
        let ticks = self.log.now();
        self.log.write(Entered { ticks, pause: pause as u8, reason, caller: (self.caller)() });
        ticks
    }

    /// Returns the ticks.
    pub(crate) fn leave(&mut self, entered: u64) -> u64 {
        let ticks = self.log.now();
        self.log.write(Left { ticks, entered });
        ticks
    }

    fn record_stamps(&mut self, finished: u64, launched: u64) {
        let Some(stamps) = &mut self.stamps else { return };
        let ready = stamps.ready(finished);
        // The newest stamp ties the GPU's clock to ours most closely.
        if let Some(stamp) = (!ready.is_empty()).then(|| stamps.newest(launched)).flatten() {
            let ticks = self.log.now();
            self.log.write(Seen { ticks, stamp });
        }
        for batch in ready {
            stamps.take(batch, |stage, [waiting, began, ended]| {
                self.log.write(Stage { batch, stage, waiting, began, ended })
            });
        }
    }
}

impl Timeline {
    /// All that a hook costs without a trace is this branch.
    #[inline(always)]
    pub(crate) fn trace<T>(&mut self, record: impl FnOnce(&mut Tracer) -> T) -> Option<T> {
        self.tracer.as_deref_mut().map(|tracer| aside(|| record(tracer)))
    }

    pub(super) fn open_stamps(&mut self) {
        let Some((tracer, gpu)) = self.tracer.as_mut().zip(self.gpu.filter(|gpu| gpu.has_kernel)) else {
            return;
        };
        let first_batch = self.launched + 1;
        (tracer.note)(&Note::Gpu { id: format!("{:016x}", gpu.id), first_batch });
        tracer.stamps = Stamps::new(&mut *self.device, self.launched);
    }

    /// No batch may be in flight.
    pub(super) fn close_stamps(&mut self) {
        self.plan.stamps = None;
        let Some(tracer) = &mut self.tracer else { return };
        tracer.stamps.iter_mut().for_each(|stamps| stamps.fetch(&mut *self.device));
        tracer.record_stamps(self.launched, self.launched);
        tracer.stamps.take().into_iter().for_each(|stamps| stamps.close(&mut *self.device));
    }

    /// For the open batch, before it is planned.
    #[inline]
    pub(super) fn ask_for_stamps(&mut self) {
        let Some(stamps) = self.tracer.as_mut().and_then(|tracer| tracer.stamps.as_mut()) else { return };
        aside(|| {
            let assign = |opened| stamps.assign(self.launched + 1, self.batch.used_stages().len(), opened);
            let (place, copy) =
                self.batch.opened().filter(|_| self.fault.is_none()).map(assign).unwrap_or_default();
            self.plan.stamps = place;
            copy.into_iter().for_each(|copy| self.batch.first_busy_stage().copy(copy));
        });
    }

    /// For the open batch, once it counts as launched.
    #[inline]
    pub(super) fn trace_launch(&mut self, end: End) {
        let (batch, by_gate) = (self.launched, matches!(end, End::Order(_)).into());
        self.trace(|Tracer { log, .. }| {
            let ticks = log.now();
            log.write(Launched { ticks, batch, by_gate });
        });
    }

    #[inline]
    pub(super) fn trace_retirement(&mut self) {
        let (finished, launched) = (self.finished().0, self.launched);
        self.trace(|tracer| tracer.record_stamps(finished, launched));
    }

    #[inline]
    pub(super) fn trace_sync(&mut self, verdict: Result<(), Kept>) {
        self.trace(|tracer| match verdict {
            Ok(()) => _ = tracer.enter(Pause::SkippedSync, 0),
            Err(reason) => tracer.kept_sync = Some(tracer.enter(Pause::KeptSync, reason as u8)),
        });
    }

    #[inline]
    pub(super) fn take_traced_sync(&mut self) -> Option<u64> {
        self.trace(|tracer| tracer.kept_sync.take())?
    }

    /// A settle with nothing to wait for is not worth a record.
    #[inline]
    pub(super) fn trace_settle(&mut self) -> Option<u64> {
        let waits = self.tracer.is_some() && (self.has_debts() || !self.in_flight.is_empty());
        waits.then(|| self.trace(|tracer| tracer.enter(Pause::Settle, 0)))?
    }

    #[inline]
    pub(super) fn trace_leaving(&mut self, entered: Option<u64>) {
        if let Some(entered) = entered {
            self.trace(|tracer| tracer.leave(entered));
        }
    }
}

/// Keeps the code that records out of the hot path's.
#[cold]
#[inline(never)]
pub(crate) fn aside<T>(record: impl FnOnce() -> T) -> T {
    record()
}
