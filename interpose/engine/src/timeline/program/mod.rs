//! What the program tells us through the driver hooks.

mod implied;
mod kernels;
mod syncs;

pub(crate) use kernels::FREE_DELAY;
pub use kernels::LONGEST_DOWNLOAD;
pub use syncs::{RealSync, SyncTarget};

use super::Timeline;
use super::streams::{Reach, Streams};
use crate::device::{Context, Event, Stream};

const PROBES_PER_WAIT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread(pub usize);

#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub thread: Thread,
    pub context: Context,
}

#[derive(Default)]
pub struct Habits {
    thread: Option<Thread>,
    /// Where the program submits work. `None` also if our hooks are not in effect.
    context: Option<Context>,
    expects_messages: bool,
    concurrent: bool,
    captures: Vec<Stream>,
    /// `Some` once there are device messages: whether the last one's mode allows skipping.
    skips: Option<bool>,
    /// A stream was destroyed with work on it.
    orphaned_work: bool,
    /// The program has launched a kernel since it last really waited, so it counts on room on the GPU.
    awaits_room: bool,
    binds_references: bool,
    implied: implied::Implied,
}

impl Timeline {
    /// Whether we know the order of the program's work, which debts depend on.
    pub(crate) fn is_following(&self) -> bool {
        self.habits.context.is_some() && !self.habits.concurrent && self.habits.captures.is_empty()
    }

    pub fn is_capturing(&self) -> bool {
        !self.habits.captures.is_empty()
    }

    /// The context whose end we must prepare for.
    pub fn context(&self) -> Option<Context> {
        self.gpu.map(|gpu| gpu.context).or(self.habits.context)
    }

    /// Whether our driver hooks are known to be in effect.
    pub(crate) fn sees_program(&self) -> bool {
        self.habits.context.is_some()
    }

    /// The one context that the program has submitted work to.
    pub(crate) fn program_context(&self) -> Option<Context> {
        self.habits.context.filter(|_| !self.habits.concurrent)
    }

    pub(crate) fn is_concurrent(&self) -> bool {
        self.habits.concurrent
    }

    fn become_concurrent(&mut self) {
        self.settle();
        self.stop_following_implied_syncs();
        self.habits.concurrent = true;
    }

    #[inline]
    pub fn see_thread(&mut self, thread: Thread) {
        if *self.habits.thread.get_or_insert(thread) != thread && !self.habits.concurrent {
            self.become_concurrent();
        }
    }

    /// Our kernel loads before the program's first work, which could wait for a message.
    pub(crate) fn expect_messages(&mut self) {
        self.habits.expects_messages = true;
        self.habits.context.into_iter().for_each(|context| self.device.prepare(context));
    }

    fn see_context(&mut self, context: Context) {
        if self.habits.context.is_none() && self.habits.expects_messages && self.gpu.is_none() {
            self.device.prepare(context);
        }
        let ours = self.gpu.map_or(context, |gpu| gpu.context);
        if (*self.habits.context.get_or_insert(context) != context || ours != context)
            && !self.habits.concurrent
        {
            self.become_concurrent();
        }
    }

    /// Returns whether we still follow the program, and then the stream is known.
    #[inline]
    pub(super) fn see(&mut self, caller: Caller, stream: Option<Stream>) -> bool {
        let is_usual = self.habits.thread == Some(caller.thread)
            && self.habits.context == Some(caller.context)
            && self.gpu.as_ref().is_none_or(|gpu| gpu.context == caller.context)
            && stream.is_none_or(|stream| self.streams.knows(stream));
        if is_usual { self.is_following() } else { self.see_anew(caller, stream) }
    }

    #[cold]
    fn see_anew(&mut self, caller: Caller, stream: Option<Stream>) -> bool {
        self.see_thread(caller.thread);
        // With no current context, a call can still name a stream or an event of one.
        if caller.context != Context::NONE {
            self.see_context(caller.context);
        }
        if let Some(stream) = stream.filter(|&stream| self.is_following() && !self.streams.knows(stream)) {
            // A handle that the driver does not know either will fail the program's call.
            let Some((context, blocking)) = self.device.describe(stream) else {
                return false;
            };
            self.see_context(context);
            self.streams.add(stream, blocking);
            self.streams.submit(stream, Reach::Anything);
        }
        self.is_following()
    }

    /// Follows a stream from its start, as long as it belongs to the program's one context.
    pub fn stream_created(&mut self, context: Context, stream: Stream, blocking: bool) {
        if self.habits.context.is_none_or(|own| own == context) {
            self.streams.add(stream, blocking);
        }
    }

    pub(crate) fn stream_destroyed(&mut self, stream: Stream) {
        self.queueing.note_submission();
        if stream != Stream::LEGACY && stream != Stream::PER_THREAD && self.streams.knows(stream) {
            self.settle();
            self.device.forget_stream(stream);
            if self.streams.remove(stream) {
                self.habits.orphaned_work = true;
                self.streams.submit(Stream::LEGACY, Reach::Host);
            }
        }
    }

    pub fn event_destroyed(&mut self, event: Event) {
        self.streams.forget(event);
    }

    /// The program's context is going away, with its streams and events.
    pub(crate) fn forget_context(&mut self) {
        self.queueing.note_submission();
        self.streams = Streams::default();
        self.streams.submit_everywhere();
        self.habits.context = None;
        self.habits.skips = None;
    }

    /// The order rule, once the batch has been launched. Returns whether we follow the work.
    #[inline]
    pub(crate) fn before_work(&mut self, caller: Caller, stream: Stream, reach: Reach) -> bool {
        self.queueing.note_submission();
        if !self.see(caller, Some(stream)) {
            return false;
        }
        self.debts.is_just_behind = false;
        self.keep_implied_syncs_apart();
        if self.has_debts() {
            self.attempt(|timeline| {
                timeline.mark_debts()?;
                if timeline.is_settled() { Ok(()) } else { timeline.order_after_debts(stream) }
            });
        }
        self.streams.submit(stream, reach);
        true
    }

    pub fn forget_kernels(&mut self) {
        self.device.forget_kernels();
    }

    /// Work that we do not understand may go to any stream.
    pub(crate) fn before_opaque_work(&mut self) {
        self.keep_implied_syncs_apart();
        self.settle();
        self.queueing.note_submission();
        self.streams.submit_everywhere();
    }

    pub(crate) fn before_event_record(&mut self, caller: Caller, event: Event, stream: Stream) {
        if self.before_work(caller, stream, Reach::Device) {
            self.streams.record(event, stream);
        } else {
            self.streams.forget(event);
        }
    }

    pub(crate) fn before_event_wait(&mut self, caller: Caller, event: Event, stream: Stream) {
        let position = self.streams.position_of(event);
        let is_harmless = position.is_some_and(|position| !self.streams.reaches_host(position));
        if self.before_work(caller, stream, if is_harmless { Reach::Device } else { Reach::Host }) {
            position.into_iter().for_each(|position| self.streams.note_wait(stream, position));
        }
    }

    pub(crate) fn begin_capture(&mut self, stream: Stream) {
        self.settle();
        self.queueing.note_submission();
        self.stop_following_implied_syncs();
        self.habits.captures.push(stream);
    }

    pub fn end_capture(&mut self, stream: Stream) {
        if let Some(index) = self.habits.captures.iter().position(|&capturing| capturing == stream) {
            self.habits.captures.swap_remove(index);
            self.streams.submit_everywhere();
        }
    }

    #[inline]
    pub fn scan_parameter(&mut self, bytes: &[u8]) {
        self.exposure.scan(&mut *self.device, bytes);
    }

    pub fn scan_upload(&mut self, bytes: &[u8]) {
        self.exposure.is_blind = !self.may_call_driver();
        self.exposure.scan_upload(&mut *self.device, bytes);
        self.exposure.is_blind = false;
    }

    /// Whether the host may yet write the source of a copy that is enqueued now, before it is read.
    pub fn may_upload_later(&mut self) -> bool {
        !self.is_following() || self.has_opaque_work()
    }

    pub fn upload_unseen(&mut self) {
        self.exposure.assume_the_worst(&mut *self.device);
    }

    /// A communicator in this mode is about to carry a device message.
    #[inline]
    pub fn note_mode(&mut self, skips_syncs: bool) {
        self.habits.skips = Some(skips_syncs);
    }

    /// Whether a wait for plain device memory may return before its data has moved.
    pub(crate) fn may_return_early(&mut self) -> bool {
        // Work that is already under way must not be able to learn from the host that the wait is over.
        !self.is_held() && self.order_in_flight().is_none() && self.is_deaf_to_host()
    }

    /// Whether the program's work runs its course whatever the host does, gates aside.
    #[inline(always)]
    pub(super) fn is_deaf_to_host(&mut self) -> bool {
        self.is_following()
            && !self.exposure.shares
            && (self.exposure.reason().is_none() || self.streams.busy().is_none())
            && (self.streams.opaque().is_none() || !self.has_opaque_work())
    }

    /// Whether all work on the GPU will end without the program's doing anything more.
    pub(crate) fn is_program_idle(&self) -> bool {
        self.is_following() && !self.habits.orphaned_work && self.streams.busy().is_none()
    }

    /// From the program's own thread, which then cannot be in the middle of submitting work.
    pub(crate) fn probe_busy_streams(&mut self) {
        while let Some(stream) =
            self.streams.busy().filter(|&stream| self.is_following() && self.device.is_idle(stream))
        {
            self.streams.note_idle(stream);
        }
    }

    /// Asks the driver, or streams that the program never syncs would stay under suspicion for good.
    fn has_opaque_work(&mut self) -> bool {
        for _ in 0..PROBES_PER_WAIT {
            match self.streams.opaque() {
                Some(stream) if self.device.is_idle(stream) => self.streams.note_idle(stream),
                found => return found.is_some(),
            }
        }
        true
    }
}
