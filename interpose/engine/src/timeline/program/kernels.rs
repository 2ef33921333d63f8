//! The program's kernels, which the device may keep back and launch together, and its small downloads,
//! which a kernel of ours makes in half the time that the driver takes.

use std::time::{Duration, Instant};

use super::Caller;
use crate::device::{DeviceAddress, Keep, Launch, Stream, Taken};
use crate::kernel::{Flag, Move, View, Work};
use crate::timeline::{Reach, Timeline};

/// With batches still in flight the GPU has work, or nobody is waiting for it, so a short delay is free.
pub(crate) const FREE_DELAY: Duration = Duration::from_micros(50);
/// One block makes the copy.
pub const LONGEST_DOWNLOAD: usize = 4096;

impl Timeline {
    /// We launch under the lock, and perhaps late. So the GPU must get on without the host, and unseen by it.
    fn may_launch_for_program(&mut self) -> bool {
        self.habits.skips == Some(true)
            && self.gpu.is_some_and(|gpu| gpu.has_kernel)
            && self.fault.is_none()
            && !(self.is_time_sliced() || self.has_gates() || self.habits.implied.kernels_wait)
            && !self.habits.binds_references
            && self.exposure.reason().is_none()
            && self.streams.opaque().is_none()
    }

    /// In place of `before_work`. `launch` is `None` if only the program's own call can make it.
    #[inline]
    pub(crate) fn before_kernel(&mut self, caller: Caller, stream: Stream, launch: Option<&Launch>) -> Taken {
        self.flush_batch();
        self.habits.awaits_room = true;
        let is_ours = self.before_work(caller, stream, Reach::Device) && self.may_launch_for_program();
        let Some(launch) = launch.filter(|_| is_ours) else {
            self.release_kernels();
            return Taken::No;
        };
        // The helper could not name this thread's stream.
        let keep = match stream {
            Stream::PER_THREAD => Keep::Never,
            _ => Keep::IfItPays { free: if self.in_flight.len() > 1 { FREE_DELAY } else { Duration::ZERO } },
        };
        let taken = self.attempt(|timeline| timeline.device.take_kernel(stream, launch, keep));
        self.kept_since = (taken == Some(Taken::Kept)).then(|| self.kept_since.unwrap_or_else(Instant::now));
        taken.unwrap_or(Taken::No)
    }

    /// For a launch that was [`Taken::Unproven`], and that the driver has accepted.
    pub fn prove(&mut self, stream: Stream, launch: &Launch) {
        self.device.prove(stream, launch);
    }

    /// When the device began to keep kernels back, if it may still be.
    #[inline]
    pub(crate) fn kept_since(&self) -> Option<Instant> {
        self.kept_since
    }

    /// Whether a driver call that we do not see would have to wait for us.
    #[inline]
    pub fn is_behind(&self) -> bool {
        !self.is_settled() || self.kept_since.is_some()
    }

    /// The driver reads a texture or surface reference as it launches, and we do not hear of changes.
    pub fn note_references(&mut self) {
        self.habits.binds_references = true;
    }

    #[inline]
    pub fn release_kernels(&mut self) {
        if self.kept_since.take().is_some() {
            self.attempt(|timeline| timeline.device.release_kernels());
        }
    }

    /// Unlike the driver's copy, ours needs room on the GPU, which other work might never leave.
    pub fn may_download_for(&mut self, caller: Caller, stream: Stream) -> bool {
        self.see(caller, Some(stream))
            && self.may_launch_for_program()
            && !self.habits.orphaned_work
            && (self.sharers == 1 || self.habits.awaits_room || self.has_debts())
            && self.streams.covers_all(stream)
    }

    /// Pinned memory for one download at a time, by its device address.
    pub fn landing(&self) -> Option<DeviceAddress> {
        self.landing.as_ref().map(|landing| landing.address)
    }

    pub fn read_landing(&self, to: &mut [u8]) {
        self.landing.iter().for_each(|landing| landing.host.slice(0..to.len()).pack(to));
    }

    /// Enqueues a copy to pinned memory in the program's place. False after a fault.
    pub(crate) fn download_for(
        &mut self,
        (caller, stream): (Caller, Stream),
        (from, to): (DeviceAddress, DeviceAddress),
        len: usize,
    ) -> bool {
        self.flush_batch();
        self.before_work(caller, stream, Reach::Host);
        let moves = [Move::between(&View::block(from, len), &View::block(to, len))];
        // A flag brings a fence with it, after which a host that polls for a later copy finds this one.
        let fence = self.landing().filter(|&landing| landing != to).map(|address| Flag { address, value: 0 });
        let stamps = self.plan.stamps.take();
        self.plan.leaves_gpu = true;
        self.plan.fill(
            [Work { place: 0, joins: false, awaits: &[], moves: &moves, raises: fence.as_slice() }]
                .into_iter(),
        );
        (self.plan.stamps, self.kept_since) = (stamps, None);
        self.counters.downloads += 1;
        self.attempt(|timeline| timeline.device.launch(stream, &timeline.plan, 1, true, Keep::Never))
            .is_some()
    }
}
