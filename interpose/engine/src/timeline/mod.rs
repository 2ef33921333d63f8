//! The order of all GPU work in this process: the program's, and our batches.
//!
//! A *debt* is a point on a stream that later work must follow: a sync that we skipped, or a batch.
//! Each batch follows every debt and then replaces them, so batches run one at a time, in order.

mod batch;
mod bounce;
mod debts;
mod exposure;
mod gates;
mod program;
mod queues;
mod stamps;
mod stream_map;
mod streams;
mod tracing;

use std::collections::VecDeque;
use std::time::Instant;

pub(crate) use batch::{Access, Batch, BatchId};
pub use exposure::Exposure;
pub(crate) use gates::{Lane, PassId};
pub(crate) use program::FREE_DELAY;
pub use program::{Caller, LONGEST_DOWNLOAD, RealSync, SyncTarget, Thread};
pub use queues::QueuePlace;
pub use streams::Reach;
pub use tracing::Tracer;
pub(crate) use tracing::aside;

use onstream_data::reduction::Reduction;
use onstream_node::memory::Region;

use crate::counters::Counters;
use crate::device::{Context, Device, DeviceAddress, Event, Fault, Gpu, Rows, Stream};
use crate::kernel::{GateId, Move, Plan, View};
use crate::notes::Notes;
use batch::Manner;
use bounce::Bounce;
use debts::Debts;
use gates::Gates;
use program::Habits;
use queues::Queueing;
use streams::Streams;

/// The host runs at most this many batches ahead of the GPU.
const MAX_IN_FLIGHT: u64 = 32;

/// How we learn that a batch is over.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Event(Event),
    /// A gate runs it, as the order of this number.
    Order(u64),
}

pub struct Timeline {
    pub exposure: Exposure,
    pub counters: Counters,
    pub notes: Notes,
    pub tracer: Option<Box<Tracer>>,
    pub(crate) device: Box<dyn Device>,
    gpu: Option<Gpu>,
    /// Ranks of this job on our GPU, counting this one.
    sharers: u32,
    streams: Streams,
    habits: Habits,
    debts: Debts,
    /// The stream that the program synced last: a batch there needs no event.
    favourite: Stream,
    batch: Batch,
    plan: Box<Plan>,
    kept_since: Option<Instant>,
    /// Where the program's small downloads land, on their way to pageable memory.
    landing: Option<Bounce>,
    launched: u64,
    /// The ends of the last batches, which may not have finished.
    in_flight: VecDeque<End>,
    /// The last batch was an order that nothing can wait for, so we may hear of its end together with the next one's.
    is_unwatched: bool,
    queueing: Queueing,
    gates: Option<Box<Gates>>,
    last_gate: GateId,
    /// The helper thread is the caller.
    pub(crate) is_assisting: bool,
    fault: Option<Fault>,
    /// A fault has swallowed data that a peer waits for.
    loss: Option<Fault>,
}

impl Timeline {
    pub fn new(device: Box<dyn Device>, exposure: Exposure) -> Self {
        Self {
            exposure,
            counters: Counters::default(),
            notes: Notes::default(),
            tracer: None,
            device,
            gpu: None,
            sharers: 1,
            streams: Streams::default(),
            habits: Habits::default(),
            debts: Debts::default(),
            favourite: Stream::LEGACY,
            batch: Batch::default(),
            plan: Box::default(),
            kept_since: None,
            landing: None,
            launched: 0,
            in_flight: VecDeque::new(),
            is_unwatched: false,
            queueing: Queueing::default(),
            gates: None,
            last_gate: GateId::default(),
            is_assisting: false,
            fault: None,
            loss: None,
        }
    }

    pub fn tally(&self) -> Counters {
        let mut counters = self.counters;
        self.device.count(&mut counters);
        counters
    }

    pub fn gpu(&self) -> Option<&Gpu> {
        self.gpu.as_ref()
    }

    /// Returns the GPU's id. Our kernel gives up spinning when the first word of the page is set.
    pub(crate) fn open(&mut self, context: Context, failure_page: Region) -> Option<u64> {
        let mut gpu = self.attempt(|timeline| timeline.device.open(context))?;
        let flag = gpu.has_kernel.then(|| self.device.pin(failure_page)).flatten();
        self.plan.job_failed = flag.unwrap_or_default();
        gpu.has_kernel = flag.is_some();
        self.gpu = Some(gpu);
        self.landing = flag.and_then(|_| Bounce::new(&mut *self.device, LONGEST_DOWNLOAD));
        self.open_stamps();
        Some(gpu.id)
    }

    pub(crate) fn close(&mut self, failure_page: Region) {
        self.settle();
        self.close_gates();
        self.close_stamps();
        self.landing.take().into_iter().for_each(|landing| landing.close(&mut *self.device));
        if self.gpu.take().is_some_and(|gpu| gpu.has_kernel) {
            self.device.unpin(failure_page);
        }
        self.device.close();
        self.fault = None;
    }

    pub(crate) fn set_sharers(&mut self, sharers: u32) {
        self.sharers = sharers.max(1);
    }

    pub(crate) fn is_time_sliced(&self) -> bool {
        self.sharers > 1 && self.gpu.is_some_and(|gpu| !gpu.side_by_side)
    }

    pub fn has_loss(&self) -> bool {
        self.loss.is_some()
    }

    /// The cause, once, if peers will never get something that we promised them.
    pub fn take_loss(&mut self) -> Option<Fault> {
        self.loss.take()
    }

    pub(crate) fn give_up(&mut self, cause: Fault) {
        self.loss = Some(cause);
    }

    pub(crate) fn failure_flag(&self) -> DeviceAddress {
        self.plan.job_failed
    }

    /// Runs device calls. After a fault, all our GPU work counts as over, and no more is tried.
    fn attempt<T>(&mut self, calls: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Option<T> {
        let fault = match self.fault.map_or_else(|| calls(self), Err) {
            Ok(value) => return Some(value),
            Err(fault) => fault,
        };
        if !self.in_flight.is_empty() || self.batch.opened().is_some() || self.is_held() {
            self.loss = Some(fault);
        }
        self.fault = Some(fault);
        self.launched += u64::from(self.batch.opened().is_some());
        self.batch.clear();
        self.retire_batches(self.in_flight.len());
        self.clear_debts();
        None
    }

    /// Copies device memory that no unfinished work writes.
    pub(crate) fn download(&mut self, from: impl Into<Rows>, to: &mut [u8]) -> bool {
        match from.into() {
            from if self.is_held() && !from.is_foreign => self.download_by_gate(from, to),
            from => self.copy(|device| device.download(from, to)),
        }
    }

    /// Copies to device memory that no unfinished work uses.
    pub(crate) fn upload(&mut self, from: &[u8], to: impl Into<Rows>) -> bool {
        match to.into() {
            to if self.is_held() && !to.is_foreign => self.upload_by_gate(from, to),
            to => self.copy(|device| device.upload(from, to)),
        }
    }

    fn copy(&mut self, call: impl FnOnce(&mut dyn Device) -> Result<(), Fault>) -> bool {
        let copied = self.attempt(|timeline| call(&mut *timeline.device)).is_some();
        if !copied {
            self.loss = self.fault;
        }
        copied
    }

    /// The batch to add one operation to, and its id.
    #[inline(always)]
    pub(crate) fn batch_for(&mut self, access: Access) -> (&mut Batch, BatchId) {
        if !self.batch.has_room() {
            self.flush();
        } else if self.batch.conflicts_with(access) {
            self.end_phase();
        }
        self.batch.admit(access);
        (&mut self.batch, BatchId(self.launched + 1))
    }

    /// Adds a move to the pull stage. `source` is its read, unless that is of a peer's data.
    #[inline]
    pub(crate) fn pull(
        &mut self,
        (from, to): (&View, &View),
        source: Option<Access>,
        fold: Option<Reduction>,
    ) -> (&mut Batch, BatchId) {
        let (next, target) = (Move::between(from, to), Access::write(to));
        let is_absorbed = fold.is_some_and(|reduction| self.batch.absorbs(&next, reduction));
        self.make_way(source.iter().chain((!is_absorbed).then_some(&target)));
        source.into_iter().chain([target]).for_each(|access| self.batch.admit(access));
        match fold {
            Some(reduction) if next.bytes > 0 => self.batch.pull().fold(next, reduction),
            _ => self.batch.pull().copy(next),
        }
        (&mut self.batch, BatchId(self.launched + 1))
    }

    /// Adds a move to the push stage.
    pub(crate) fn push(&mut self, from: &View, to: &View) -> &mut Batch {
        let accesses = [Access::read(from), Access::write(to)];
        self.make_way(&accesses);
        accesses.into_iter().for_each(|access| self.batch.admit(access));
        self.batch.push().copy(Move::between(from, to));
        &mut self.batch
    }

    /// What is pushed from now on runs after every pull and wait that has been promised.
    pub(crate) fn order_after_pulls(&mut self) {
        if self.batch.has_more_than_pushes() {
            self.end_phase();
        }
    }

    /// The batch that is over once all that has been promised is.
    pub(crate) fn last_batch(&self) -> BatchId {
        BatchId(self.launched + u64::from(self.batch.opened().is_some()))
    }

    #[inline]
    fn make_way<'a>(&mut self, accesses: impl IntoIterator<Item = &'a Access>) {
        if !self.batch.has_room() {
            self.flush();
        } else if accesses.into_iter().any(|access| self.batch.conflicts_with(*access)) {
            self.end_phase();
        }
    }

    /// Whatever is promised from now on runs after all that has been.
    pub(crate) fn end_phase(&mut self) {
        if !self.batch.begin_phase() {
            self.flush();
        }
    }

    /// What is promised from now on may depend on what has been.
    pub(crate) fn seal(&mut self) {
        self.batch.seal();
    }

    /// Where the kernel finds layouts. No unfinished batch may need the old place.
    pub(crate) fn set_layouts(&mut self, layouts: DeviceAddress) {
        self.plan.layouts = layouts;
    }

    pub(crate) fn batch(&self) -> &Batch {
        &self.batch
    }

    /// The program now believes that everything promised so far is over.
    pub(crate) fn return_early(&mut self) {
        self.batch.seal();
        self.debts.believed = true;
    }

    /// The program has no operation left that has begun.
    pub(crate) fn note_unwatched(&mut self) {
        self.batch.is_unwatched = true;
    }

    /// Launches the open batch, and the kernels that are kept back.
    #[inline]
    pub(crate) fn flush(&mut self) {
        self.flush_batch();
        self.release_kernels();
    }

    #[inline]
    fn flush_batch(&mut self) {
        if self.batch.opened().is_some() {
            self.attempt(Self::launch_batch);
        }
    }

    /// The stream for the open batch.
    fn lane(&self) -> Stream {
        // On the program's stream a batch is cheapest, but it must not queue behind work that the
        // program has not waited for: that would lose overlap, and might never end.
        let favourite = || self.streams.is_clear(self.favourite).then_some(self.favourite);
        (self.queue_lane().or_else(favourite))
            .filter(|&stream| self.is_following() && stream != Stream::PER_THREAD)
            .unwrap_or_else(|| self.gpu.expect("only an open GPU is given operations").stream)
    }

    fn manner(&self) -> Manner {
        let gpu = self.gpu.expect("only an open GPU is given operations");
        Manner {
            spins: !self.is_time_sliced(),
            // Spinning blocks must all be resident, and leave half the GPU to the kernels they wait for.
            spinning_blocks: (gpu.multiprocessors / (2 * self.sharers)).max(1),
            // A copy that filled a shared GPU would keep the other ranks' flags waiting.
            blocks: 2 * gpu.multiprocessors / if self.is_time_sliced() { 1 } else { self.sharers.min(4) },
        }
    }

    #[inline(never)]
    fn launch_batch(&mut self) -> Result<(), Fault> {
        if self.is_held() {
            self.order(None, false);
            return Ok(());
        }
        let (lane, manner) = (self.lane(), self.manner());
        self.order_after_batches(lane)?;
        self.ask_for_stamps();
        self.batch.enqueue(&mut *self.device, &mut self.plan, lane, manner)?;
        let end = self.device.mark(lane)?;
        self.kept_since = None;
        self.replace_debts_with_batch(lane, end);
        self.note_batch(End::Event(end));
        Ok(())
    }

    fn order_after_batches(&mut self, stream: Stream) -> Result<(), Fault> {
        self.order_after_gates(stream).and_then(|()| self.order_after_debts(stream))
    }

    fn note_batch(&mut self, end: End) {
        self.in_flight.push_back(end);
        self.is_unwatched = self.batch.is_unwatched && matches!(end, End::Order(_));
        self.launched += 1;
        self.counters.batches += 1;
        self.trace_launch(end);
        self.batch.clear();
    }

    pub(crate) fn launched(&self) -> BatchId {
        BatchId(self.launched)
    }

    /// The last batch that is known to be over.
    pub(crate) fn finished(&self) -> BatchId {
        BatchId(self.launched - self.in_flight.len() as u64)
    }

    pub(crate) fn batches_in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// Launches the batch if need be, and asks the GPU whether it is over. Never waits.
    pub(crate) fn has_finished(&mut self, batch: BatchId) -> bool {
        if batch.0 > self.launched {
            self.flush();
        }
        let Some(index) = batch.0.checked_sub(self.finished().0 + 1) else {
            return true;
        };
        let index = usize::try_from(index).expect("the batch is in flight");
        let is_over = match self.in_flight[index] {
            End::Order(number) => self.has_finished_order(number),
            End::Event(event) => {
                self.may_call_driver()
                    && self.attempt(|timeline| timeline.device.has_passed(event)) == Some(true)
            }
        };
        if is_over {
            self.retire_batches(index + 1);
        }
        batch <= self.finished()
    }

    /// Finds out how far the GPU has got.
    pub(crate) fn poll(&mut self) {
        while self.poll_oldest() {}
    }

    /// Returns whether one more batch was found to be over.
    pub(crate) fn poll_oldest(&mut self) -> bool {
        !self.in_flight.is_empty() && self.has_finished(BatchId(self.finished().0 + 1))
    }

    /// Once at the limit, waits for half of the batches, so that most steps cost no query.
    pub(crate) fn is_too_far_ahead(&mut self) -> bool {
        self.launched - self.finished().0 >= MAX_IN_FLIGHT
            && !self.has_finished(BatchId(self.launched - MAX_IN_FLIGHT / 2))
    }
}
