//! The batch work that fills a peer's mailbox or empties ours.

use std::sync::atomic::Ordering;

use onstream_node::network::{DEVICE_STAGING, PACKED_BYTES};
use onstream_node::record::{Extent, Mail, OpId};

use super::{Mapping, Outbox, Zone};
use crate::device::DeviceAddress;
use crate::kernel::{Flag, Move, View};
use crate::messages::Engine;
use crate::messages::loans::Shared;
use crate::messages::peer::PeerId;
use crate::messages::tracing::Stage;
use crate::timeline::{Access, Batch};

/// Raised by the sender when its pushes have landed and its lent buffers are ready.
pub const PUSHED_FLAG: usize = 0;
/// Raised by the receiver when it has finished with lent buffers.
const PULLED_FLAG: usize = 128;

impl Engine {
    /// `None` if our GPU cannot write to a mailbox of this peer.
    #[inline]
    pub(in crate::messages) fn largest_mail(&mut self, peer: PeerId, zone: Zone) -> Option<usize> {
        let Outbox::Open { mapping, zones } = &mut self.peers[peer.0].outbox else {
            return None;
        };
        if !mapping.is_open() {
            mapping.open(self.timeline.driver()?)?;
        }
        Some(zones[zone as usize].largest_message())
    }

    /// Reserves space for the next `len` bytes of a send, and promises to push them.
    #[inline]
    pub(in crate::messages) fn mail(
        &mut self,
        peer: PeerId,
        id: OpId,
        source: View,
        zone: Zone,
        len: usize,
    ) -> Option<Mail> {
        let Outbox::Open { zones, .. } = &mut self.peer(peer).outbox else {
            return None;
        };
        let extent = zones[zone as usize].reserve(len)?;
        let operation = &mut self.operations[id];
        let (offset, _) = operation.advance(len);
        let weight = if offset == 0 { operation.weight() } else { 0 };
        let on_device = self.in_device_staging(peer, extent);
        self.timeline.counters.enqueued += weight;
        self.timeline.counters.gpudirect += on_device.map_or(0, |_| weight);
        let source = source.slice(offset, len);

        let link = &self.peers[peer.0].link;
        let watcher = link.near().filter(|(_, desk)| desk.watches_arrivals.load(Ordering::Relaxed));
        let row_flag =
            self.gpu.flag_row.zip(watcher).map(|(row, (slot, _))| row + slot.index() * size_of::<u64>());
        let reported = row_flag.is_some() || link.is_far();
        let (batch, mailbox, sequence) = self.promise_push(peer, id, Access::read(&source));
        batch
            .push()
            .copy(Move::between(&source, &View::block(on_device.unwrap_or(mailbox + extent.offset), len)));
        if let Some(address) = row_flag {
            batch.push().raise(Flag { address, value: sequence });
        }
        self.trace_promise(id, Stage::Push);
        Some(Mail { extent, sequence, reported, is_on_device: on_device.is_some() })
    }

    /// Where large mail for another node goes instead, once the daemon has offered such a place.
    #[inline]
    fn in_device_staging(&mut self, peer: PeerId, Extent { offset, len }: Extent) -> Option<DeviceAddress> {
        (len > PACKED_BYTES && self.peers[peer.0].link.is_far())
            .then(|| self.map(peer, Shared { export: DEVICE_STAGING, offset }, true))?
    }

    /// Promises to raise the peer's `pushed` flag. Returns the batch, the mailbox and the flag's value.
    #[inline]
    pub(in crate::messages) fn promise_push(
        &mut self,
        peer: PeerId,
        id: OpId,
        access: Access,
    ) -> (&mut Batch, DeviceAddress, u64) {
        self.peer(peer).pushed += 1;
        let value = self.peer(peer).pushed;
        let (batch, mailbox) = self.outgoing_batch(peer, id, access);
        batch.push().raise(Flag { address: mailbox + PUSHED_FLAG, value });
        (batch, mailbox, value)
    }

    /// Where our GPU raises the peer's `pushed` flag.
    pub(in crate::messages) fn pushed_flag(&self, peer: PeerId) -> Option<DeviceAddress> {
        let Outbox::Open { mapping, .. } = &self.peers[peer.0].outbox else { return None };
        mapping.address.map(|mailbox| mailbox + PUSHED_FLAG)
    }

    /// Holds the stream until the peer has finished with a buffer that we lent it.
    pub(in crate::messages) fn await_pull(&mut self, peer: PeerId, id: OpId, access: Access, sequence: u64) {
        let (batch, mailbox) = self.outgoing_batch(peer, id, access);
        batch.finish().wait_for(Flag { address: mailbox + PULLED_FLAG, value: sequence });
        self.trace_promise(id, Stage::Finish);
    }

    #[inline]
    fn outgoing_batch(&mut self, peer: PeerId, id: OpId, access: Access) -> (&mut Batch, DeviceAddress) {
        let is_far = self.is_on_another_gpu(peer);
        let Outbox::Open { mapping, .. } = &mut self.peers[peer.0].outbox else {
            unreachable!("the caller found it open")
        };
        let mailbox =
            mapping.open(&mut *self.timeline.device).expect("a mailbox that opened once opens again");
        let (batch, batch_id) = self.timeline.batch_for(access);
        batch.leaves_gpu |= is_far || mapping.is_staged();
        self.operations[id].batch = batch_id;
        (batch, mailbox)
    }

    /// Waits for mail, and moves it to `target` if there is one.
    #[inline]
    pub(in crate::messages) fn pull_mail(
        &mut self,
        peer: PeerId,
        id: OpId,
        mail: Mail,
        arrival: u64,
        target: Option<View>,
    ) {
        let from = self.peer(peer).inbox.address() + mail.extent.offset;
        let to = target.unwrap_or(View::block(DeviceAddress::default(), 0));
        self.pull(peer, id, (&View::block(from, mail.extent.len), &to), mail.sequence, arrival);
        self.trace_promise(id, Stage::Pull);
    }

    /// Moves from a lent buffer. Returns the value that our `pulled` flag will reach.
    pub(in crate::messages) fn pull_loan(
        &mut self,
        peer: PeerId,
        id: OpId,
        ends: (&View, &View),
        sequence: u64,
        arrival: u64,
    ) -> u64 {
        self.peer(peer).pulled += 1;
        let flag =
            Flag { address: self.peer(peer).inbox.address() + PULLED_FLAG, value: self.peer(peer).pulled };
        let arrivals = self.arrivals;
        let batch = self.pull(peer, id, ends, sequence, arrival);
        batch.pull().raise(flag);
        batch.borrowed_at.get_or_insert(arrivals);
        self.trace_promise(id, Stage::Pull);
        flag.value
    }

    #[inline]
    fn pull(
        &mut self,
        peer: PeerId,
        id: OpId,
        ends: (&View, &View),
        sequence: u64,
        arrival: u64,
    ) -> &mut Batch {
        if self.timeline.batch().borrowed_at.is_some_and(|borrowed_at| arrival > borrowed_at) {
            self.timeline.end_phase();
        }
        let is_far = self.is_on_another_gpu(peer);
        self.peer(peer).awaited = self.peer(peer).awaited.max(sequence);
        let (inbox, operation) = (&self.peers[peer.0].inbox, &mut self.operations[id]);
        let (batch, batch_id) = self.timeline.pull(ends, None, operation.fold());
        operation.batch = batch_id;
        batch.leaves_gpu |= is_far || inbox.mapping.as_ref().is_some_and(Mapping::is_staged);
        batch.pull().wait_for(Flag { address: inbox.address() + PUSHED_FLAG, value: sequence });
        batch
    }
}
