//! Where an enqueued operation stands on its stream.
//!
//! If the stream is sure to get there, the operation *runs ahead*: it is promised at once, as a
//! rerouted call would be after a skipped sync, and costs no more. Otherwise it waits at a gate.

use super::{Caller, Reach, Thread, Timeline};
use crate::device::{Context, Stream};

/// Batches run in one order, so what runs ahead on one stream holds up the operations of all others.
/// It is therefore kept for a stream that has had this many in a row.
const STREAK: u32 = 8;

/// Where a call enqueues.
#[derive(Clone, Copy)]
pub struct QueuePlace {
    pub thread: Thread,
    pub stream: Stream,
    /// The current context, if the stream is a default one and so depends on that.
    pub context: Option<Context>,
}

#[derive(Default)]
pub struct Queueing {
    /// The stream of the last enqueued operation. A per-thread stream is known only with its thread.
    last: Option<(Stream, Thread)>,
    streak: u32,
    /// What that stream ends with, if the program has submitted nothing since.
    end: Option<Tail>,
}

#[derive(Clone, Copy, PartialEq)]
enum Tail {
    /// Work that batches follow anyway.
    Owed,
    Gate,
}

impl Queueing {
    #[inline]
    pub fn note_submission(&mut self) {
        self.end = None;
    }
}

impl Timeline {
    pub fn expect_gates(&mut self) {
        self.device.expect_gates();
    }

    /// Whether this is the stream of the last enqueued operation, and still as fit for one as it was.
    #[inline]
    pub fn knows_queue(&self, caller: Caller, stream: Stream) -> bool {
        self.queueing.last == Some((stream, caller.thread))
            && self.program_context() == Some(caller.context)
            && self.gpu.as_ref().is_some_and(|gpu| gpu.context == caller.context)
            && self.gates.is_some()
            && self.fault.is_none()
            && !self.is_capturing()
            && self.streams.knows(stream)
    }

    /// Must come first. Returns whether the stream gets to its end once all passes are released.
    #[inline(always)]
    pub(crate) fn see_queue(&mut self, caller: Caller, stream: Stream) -> bool {
        let is_followed = self.see(caller, Some(stream));
        if self.queueing.last == Some((stream, caller.thread)) {
            self.queueing.streak = self.queueing.streak.saturating_add(1);
        } else {
            self.flush();
            self.queueing = Queueing { last: Some((stream, caller.thread)), streak: 0, end: None };
        }
        is_followed && self.queueing.streak >= STREAK && self.is_deaf_to_host()
    }

    /// The stream that the next batch belongs on, if operations have run ahead there.
    #[inline]
    pub(super) fn queue_lane(&self) -> Option<Stream> {
        self.queueing.last.filter(|_| self.queueing.end == Some(Tail::Owed)).map(|(stream, _)| stream)
    }

    /// Whether the last gate is still the end of its stream.
    pub(crate) fn ends_with_gate(&self) -> bool {
        self.queueing.end == Some(Tail::Gate)
    }

    /// Has every later batch follow the stream's end, without the program's believing anything.
    #[inline(always)]
    pub(crate) fn run_ahead(&mut self, caller: Caller, stream: Stream) {
        if self.queueing.end != Some(Tail::Owed) {
            self.owe_queue(caller, stream);
        } else if !self.streams.state(stream).ends_with_host_work() {
            // A real sync has come in between.
            self.streams.submit(stream, Reach::Host);
        }
        self.debts.has_queued_work = true;
    }

    /// Does for [`Self::see_queue`] and [`Self::run_ahead`], if the last call ran ahead at the same place
    /// and nothing has happened since.
    #[inline(always)]
    pub(crate) fn stay_ahead(&mut self, QueuePlace { thread, stream, context }: QueuePlace) -> bool {
        let is_ahead = self.queueing.end == Some(Tail::Owed)
            && self.queueing.last == Some((stream, thread))
            && context.is_none_or(|context| self.program_context() == Some(context))
            && self.fault.is_none()
            && !self.is_held()
            && self.is_deaf_to_host()
            && self.streams.state(stream).ends_with_host_work();
        if is_ahead {
            self.debts.has_queued_work = true;
            self.counters.queued += 1;
            self.counters.ahead += 1;
        }
        is_ahead
    }

    fn owe_queue(&mut self, caller: Caller, stream: Stream) {
        self.flush_batch();
        self.owe_implied_syncs();
        self.debts.believed &= self.has_debts();
        self.before_work(caller, stream, Reach::Host);
        self.attempt(|timeline| timeline.owe_end_of(stream));
        self.queueing.end = Some(Tail::Owed);
    }

    /// After [`Self::run_ahead`]: the stream's next work follows all that has been promised.
    pub(crate) fn wait_ahead(&mut self, stream: Stream) {
        // An open batch stays so until that work, and may share its launch.
        if self.batch.opened().is_none() || self.lane() != stream {
            self.flush();
            self.attempt(|timeline| timeline.order_after_batches(stream));
        }
    }

    /// Gates are about to be launched on the stream. They, and any stand-in, follow every debt.
    pub(crate) fn before_gates(&mut self, caller: Caller, stream: Stream, reach: Reach, is_open: bool) {
        self.flush();
        self.owe_implied_syncs();
        if !self.before_work(caller, stream, reach) {
            self.settle();
        } else if self.has_debts() {
            let own = self.gpu.expect("gates need a GPU").stream;
            self.attempt(|timeline| {
                timeline.order_after_debts(stream).and_then(|()| timeline.order_after_debts(own))
            });
        }
        self.queueing.end = (is_open && self.is_following()).then_some(Tail::Gate);
    }
}
