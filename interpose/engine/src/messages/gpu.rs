//! Taking up a GPU at the first device message, and giving it back before its context goes.

use std::sync::atomic::Ordering;

use onstream_node::record::OpId;

use super::mailbox::Phase;
use super::peer::PeerId;
use super::queues::Queues;
use super::{Buffer, Engine};
use crate::device::{Context, DeviceAddress};
use crate::kernel::View;

#[derive(Default)]
pub struct Attachment {
    /// Our row of the daemon's pinned flags.
    pub flag_row: Option<DeviceAddress>,
    /// The node's GPU epoch when we last counted the ranks on our GPU.
    epoch: u32,
    /// We are giving the GPU back, and offer no more mailboxes.
    leaving: bool,
    /// The helper has met a mailbox that it could not offer or map without the driver.
    pub is_setup_due: bool,
}

impl Engine {
    /// Must come before each send or receive. `skips_syncs` is the communicator's mode.
    #[inline(always)]
    pub fn before_message(&mut self, buffer: &Buffer, skips_syncs: bool) {
        // Its peer may take it as word that our part of a window is ready, and go there by itself.
        if self.windows.any() && self.timeline.is_in_debt() {
            self.settle();
        }
        self.before_use_of(buffer, skips_syncs);
    }

    #[inline(always)]
    pub(super) fn before_use_of(&mut self, buffer: &Buffer, skips_syncs: bool) {
        if let Some(memory) = buffer.device_memory() {
            self.attach(memory.context);
            self.timeline.note_mode(skips_syncs);
            self.timeline.honour_implied_syncs();
        }
    }

    /// The first context that needs it gets our kernel. Memory of any other is only copied.
    #[inline]
    pub(super) fn attach(&mut self, context: Context) {
        if self.timeline.gpu().is_none() {
            self.open_gpu(context);
        }
    }

    #[cold]
    fn open_gpu(&mut self, context: Context) {
        let seat = self.seat();
        let Some(id) = self.timeline.open(context, seat.memory.failure_page()) else {
            return;
        };
        self.gpu.flag_row = self.timeline.device.pin(seat.memory.flag_row(seat.slot));
        seat.memory.desk(seat.slot).gpu.store(id, Ordering::Relaxed);
        // Publishes the id to whoever sees the new epoch.
        seat.memory.gpu_epoch().fetch_add(1, Ordering::Release);
        self.count_sharers();
        for peer in self.all_peers() {
            self.offer_mailbox(peer);
        }
    }

    /// A rank names its GPU before it asks for a mailbox or offers one.
    pub(super) fn count_sharers(&mut self) {
        let memory = self.seat().memory;
        let epoch = memory.gpu_epoch().load(Ordering::Acquire);
        if std::mem::replace(&mut self.gpu.epoch, epoch) != epoch
            && let Some(id) = self.timeline.gpu().map(|gpu| gpu.id)
        {
            let sharers = memory
                .slots()
                .map(|slot| u32::from(memory.desk(slot).gpu.load(Ordering::Relaxed) == id))
                .sum();
            self.timeline.set_sharers(sharers);
        }
    }

    #[inline]
    pub(super) fn is_on_another_gpu(&self, peer: PeerId) -> bool {
        let both = self.timeline.gpu().zip(self.peers[peer.0].link.near());
        both.is_none_or(|(gpu, (_, desk))| gpu.id != desk.gpu.load(Ordering::Relaxed))
    }

    pub(super) fn has_kernel(&self) -> bool {
        !self.gpu.leaving && self.timeline.gpu().is_some_and(|gpu| gpu.has_kernel)
    }

    #[inline]
    pub(super) fn kernel_reaches(&mut self, context: Context) -> bool {
        self.attach(context);
        self.timeline.gpu().is_some_and(|gpu| gpu.has_kernel && gpu.context == context)
    }

    /// An operation's buffer, if our kernel can use it.
    pub(super) fn view_of(&mut self, id: OpId) -> Option<View> {
        self.view_of_buffer(&self.operations[id].buffer.clone())
    }

    /// Asks peers to unmap all our memory. [`Self::detach`] may follow once [`Self::may_detach`].
    pub fn begin_detach(&mut self) {
        self.gpu.leaving = true;
        self.clear_pool();
        for base in self.exports.keys().copied().collect::<Vec<_>>() {
            self.revoke_export(base);
        }
        for peer in self.all_peers() {
            self.revoke_inbox(peer);
        }
    }

    /// Whether no peer's GPU will write our mailboxes any more.
    pub fn may_detach(&self) -> bool {
        self.peers.iter().all(|peer| peer.inbox.phase != Phase::Revoked || peer.link.has_left())
    }

    /// Frees all that we hold in the context. A later device message takes up a GPU again.
    pub fn detach(&mut self) {
        self.pull_all_pieces();
        self.timeline.settle();
        self.finish_fetches();
        for id in self.all_peers() {
            self.close_inbox(id);
            let peer = &mut self.peers[id.0];
            peer.outbox.close(&mut *self.timeline.device);
            peer.imports.values_mut().for_each(|mapping| mapping.close(&mut *self.timeline.device));
        }
        self.free_layouts();
        self.drop_handles();
        self.tidy(true);
        self.unmapping.abandon_frees();
        self.publish();
        if let Some(seat) = self.seat {
            if self.gpu.flag_row.is_some() {
                self.timeline.device.unpin(seat.memory.flag_row(seat.slot));
            }
            self.timeline.close(seat.memory.failure_page());
        }
        self.gpu = Attachment::default();
        self.queues = Queues::default();
        self.timeline.forget_context();
    }

    /// After [`Self::detach`], at the end of the job: nobody need wait for our answers any more.
    pub fn leave(&mut self) {
        if let Some(seat) = self.seat.take() {
            // Publishes that our mappings are closed.
            seat.memory.desk(seat.slot).left.store(true, Ordering::Release);
        }
    }
}
