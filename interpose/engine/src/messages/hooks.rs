//! The driver hooks that must flush our sends before the timeline hears of them.

use super::Engine;
use crate::device::{DeviceAddress, Event, Launch, Stream, Taken};
use crate::timeline::{Caller, Reach, RealSync, SyncTarget};

impl Engine {
    /// The program is about to put work on a stream.
    pub fn before_work(&mut self, caller: Caller, stream: Stream, reach: Reach) {
        self.flush();
        self.timeline.before_work(caller, stream, reach);
    }

    /// The program is about to launch a kernel. `launch` is `None` if only its own call can do that.
    #[inline]
    pub fn before_kernel(&mut self, caller: Caller, stream: Stream, launch: Option<&Launch>) -> Taken {
        self.publish();
        self.timeline.before_kernel(caller, stream, launch)
    }

    /// After `may_download_for`, in place of `before_work` and the program's call. False after a fault.
    pub fn download_for(
        &mut self,
        on: (Caller, Stream),
        ends: (DeviceAddress, DeviceAddress),
        len: usize,
    ) -> bool {
        self.publish();
        self.timeline.download_for(on, ends, len)
    }

    pub fn before_event_wait(&mut self, caller: Caller, event: Event, stream: Stream) {
        self.flush();
        self.timeline.before_event_wait(caller, event, stream);
    }

    pub fn before_event_record(&mut self, caller: Caller, event: Event, stream: Stream) {
        self.flush();
        self.timeline.before_event_record(caller, event, stream);
    }

    pub fn before_opaque_work(&mut self) {
        self.flush();
        self.timeline.before_opaque_work();
    }

    pub fn stream_destroyed(&mut self, stream: Stream) {
        self.flush();
        self.timeline.stream_destroyed(stream);
    }

    pub fn begin_capture(&mut self, stream: Stream) {
        self.flush();
        self.timeline.begin_capture(stream);
    }

    /// Turns a sync into a debt, or returns what the real one will prove.
    pub fn sync(&mut self, caller: Caller, target: SyncTarget) -> Option<RealSync> {
        (!self.timeline.skip(caller, target)).then(|| self.before_real_sync(target))
    }

    /// For a call that may show `target` complete without being a sync: a query, a blocking copy.
    pub fn before_real_sync(&mut self, target: SyncTarget) -> RealSync {
        self.hurry_peers();
        self.flush();
        self.timeline.before_real_sync(target)
    }

    /// Really waits for everything that was skipped or promised.
    pub fn settle(&mut self) {
        self.hurry_peers();
        self.publish();
        self.timeline.settle();
    }
}
