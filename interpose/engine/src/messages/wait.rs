//! Waiting and testing. Each call does one step and never blocks, so the caller can drop its lock.

use std::sync::atomic::Ordering;

use onstream_node::record::{Label, OpId};
use onstream_node::ring::Reader;

use super::operation::{Delivery, Operation, Outcome, State, Watcher};
use super::{Buffer, Engine};
use crate::timeline::BatchId;

/// About a quarter of a microsecond's worth.
const LOOKS_PER_STEP: usize = 256;

/// How far one wait for several operations has got.
#[derive(Default)]
pub struct Waiting {
    has_looked: bool,
    issued: usize,
    last_batch: BatchId,
    /// Some buffer is one that the host could look at.
    is_visible: bool,
    returns_early: Option<bool>,
    /// When the trace saw it begin.
    pub(super) entered: Option<u64>,
}

impl Engine {
    /// True once a wait for `operations` may return. Their stream work may then be a debt.
    #[inline]
    pub fn wait_step(&mut self, operations: &[OpId], waiting: &mut Waiting) -> bool {
        if self.timeline.tracer.is_some() {
            return self.traced_wait_step(operations, waiting);
        }
        self.plain_wait_step(operations, waiting)
    }

    pub(super) fn plain_wait_step(&mut self, operations: &[OpId], waiting: &mut Waiting) -> bool {
        if let &[only] = operations
            && self.is_complete(only)
        {
            self.in_wait = false;
            self.note_wait(false, |engine| engine.awaited(None));
            return true;
        }
        self.in_wait = true;
        if std::mem::replace(&mut waiting.has_looked, true) {
            self.look_for_records()
        } else {
            self.progress()
        }
        let is_over =
            matches!(*operations, [only] if self.is_complete(only)) || self.may_end_wait(operations, waiting);
        self.in_wait = !is_over;
        self.note_wait(self.in_wait, |engine| engine.awaited(operations.get(waiting.issued).copied()));
        !self.in_wait
    }

    /// With nothing else to look after, a tight loop sees a record sooner than whole steps would.
    pub(super) fn look_for_records(&mut self) {
        if self.is_only_listening() {
            std::hint::black_box(
                self.readers.iter().flatten().cycle().take(LOOKS_PER_STEP).any(Reader::has_entry),
            );
        }
        self.progress();
    }

    fn may_end_wait(&mut self, operations: &[OpId], waiting: &mut Waiting) -> bool {
        while let Some(&id) = operations.get(waiting.issued) {
            if !self.issue(id) {
                self.flush_when_impatient();
                return false;
            }
            let operation = &self.operations[id];
            waiting.issued += 1;
            waiting.last_batch = waiting.last_batch.max(operation.batch);
            waiting.is_visible |= operation.buffer.is_visible();
        }
        if waiting.last_batch <= self.timeline.finished() {
            return true;
        }
        let may_return_early = !waiting.is_visible
            && *waiting.returns_early.get_or_insert_with(|| self.timeline.may_return_early());
        if !may_return_early || !self.timeline.is_following() {
            self.hurry_peers();
            return self.timeline.has_finished(waiting.last_batch);
        }
        self.return_early();
        !self.is_too_far_ahead()
    }

    pub(super) fn is_too_far_ahead(&mut self) -> bool {
        let mut too_far = self.timeline.is_too_far_ahead();
        for peer in self.all_peers() {
            while let Some(batch) = self.peer(peer).inbox.overdue() {
                if !self.timeline.has_finished(batch) {
                    too_far = true;
                    break;
                }
                self.release_space(peer);
            }
        }
        if too_far {
            self.flush();
        }
        too_far
    }

    /// Moves `operations` towards being really complete, which [`Self::is_complete`] then shows.
    pub fn test_step(&mut self, operations: &[OpId]) {
        self.progress();
        let Some(seat) = self.seat else { return };
        for &id in operations {
            if let State::Matched(message) = &self.operations[id].state {
                let watches = &seat.memory.desk(seat.slot).watches_arrivals;
                if !watches.load(Ordering::Relaxed) {
                    watches.store(true, Ordering::Relaxed);
                }
                self.start_arrived_mail_from(message.peer);
            }
        }
        self.hurry_peers();
        self.flush();
        self.timeline.poll();
    }

    /// Completes an operation whose request was freed, if no peer's host is in the way. The program
    /// may infer from any reply that it is over, and we would not hear of that.
    pub fn complete_abandoned(&mut self, id: OpId) -> bool {
        self.start_mail_of(id);
        if self.operations[id].batch > self.timeline.finished() {
            self.settle();
            self.finish_fetches();
        }
        self.is_complete(id)
    }

    /// Has [`Self::take_changed`] name an unfinished operation once, when it may have got further.
    pub fn watch(&mut self, id: OpId, watcher: Watcher) {
        self.operations.watch(id, watcher);
    }

    /// Watches one of a call's operations, if the call needs no test until that one has changed. Its
    /// receive must come last, since only a receive that has been matched is moved by a test.
    pub fn sleep_on(&mut self, call: impl Iterator<Item = OpId>, watcher: Watcher) -> Option<OpId> {
        let last = call.filter(|&id| !self.operations[id].is_issued()).last();
        last.filter(|&id| !matches!(self.operations[id].state, State::Matched(_)))
            .inspect(|&id| self.watch(id, watcher))
    }

    pub fn take_changed(&mut self, watcher: Watcher) -> Vec<OpId> {
        self.operations.take_changed(watcher)
    }

    /// Returns whether it is issued, once any mail that it has met has been started.
    #[inline(always)]
    pub(super) fn issue(&mut self, id: OpId) -> bool {
        self.operations[id].is_issued() || {
            self.start_mail_of(id);
            self.operations[id].is_issued()
        }
    }

    #[inline]
    pub(super) fn start_mail_of(&mut self, id: OpId) {
        if let State::Matched(message) = &self.operations[id].state {
            self.start_mail_from(message.peer);
        }
    }

    pub fn is_moved_by_gpu(&self, id: OpId) -> bool {
        self.operations[id].batch != BatchId::default()
    }

    pub fn is_complete(&self, id: OpId) -> bool {
        self.operations[id].is_issued() && self.operations[id].batch <= self.timeline.finished()
    }

    #[inline]
    pub fn outcome(&self, id: OpId) -> Outcome {
        self.operations[id].outcome
    }

    #[inline(always)]
    pub fn has_succeeded(&self, id: OpId) -> bool {
        self.operations[id].outcome.delivery == Delivery::Done
    }

    /// An operation that moves nothing, and is complete while [`Self::set_over`] says so.
    pub fn add_latch(&mut self) -> OpId {
        self.operations.insert(Operation::new(Buffer::EMPTY, State::Scheduled, Label::default()))
    }

    pub fn set_over(&mut self, latch: OpId, is_over: bool) {
        self.operations[latch].state = if is_over { State::Issued } else { State::Scheduled };
    }

    pub fn retain(&mut self, id: OpId) {
        self.operations[id].shares += 1;
    }

    /// Forgets an operation that has been waited for.
    #[inline(always)]
    pub fn finish(&mut self, id: OpId) {
        self.trace_completion(id);
        if self.operations[id].shares > 0 {
            self.operations[id].shares -= 1;
        } else if let Some(scratch) = self.operations.remove(id) {
            self.give_back(*scratch);
        }
    }
}
