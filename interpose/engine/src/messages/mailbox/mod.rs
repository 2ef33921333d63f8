//! Mailboxes: memory of the receiver that one sender's GPU writes.
//!
//! ```text
//! | pushed flag | pulled flag | whole messages (3/4) | pieces (1/4) |
//! ```
//!
//! Messages that nobody receives could fill their zone. Pieces are matched, so theirs always empties.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;

use onstream_node::memory::{MAILBOX_FLAG_BYTES, STAGING_BYTES, Staging};
use onstream_node::record::Extent;

use super::space::{Space, footprint};
use crate::device::{Device, DeviceAddress, IpcHandle};
use crate::timeline::BatchId;

mod promises;
mod setup;
mod whole;

pub use setup::Budget;

pub enum Backing {
    /// Device memory that this process allocated.
    Own(DeviceAddress),
    Imported(IpcHandle),
    Staged(Staging),
}

/// Memory that our GPU reaches, mapped on first use and again after the context has been reset.
pub struct Mapping {
    backing: Backing,
    address: Option<DeviceAddress>,
}

impl Mapping {
    pub fn new(backing: Backing) -> Self {
        Self { backing, address: None }
    }

    #[inline]
    pub fn open(&mut self, device: &mut dyn Device) -> Option<DeviceAddress> {
        if self.address.is_none() {
            self.address = match &self.backing {
                Backing::Own(address) => Some(*address),
                Backing::Imported(handle) => device.import(handle),
                Backing::Staged(staging) => device.pin(staging.region()),
            };
        }
        self.address
    }

    pub fn is_open(&self) -> bool {
        self.address.is_some()
    }

    /// No batch may still be using it.
    pub fn close(&mut self, device: &mut dyn Device) {
        match (self.address.take(), &self.backing) {
            (Some(address), Backing::Imported(_)) => device.close_import(address),
            (Some(_), Backing::Staged(staging)) => device.unpin(staging.region()),
            _ => {}
        }
    }

    fn is_staged(&self) -> bool {
        matches!(self.backing, Backing::Staged(_))
    }
}

#[derive(Clone, Copy)]
pub enum Zone {
    Messages,
    Pieces,
}

/// A peer's mailbox for us.
pub enum Outbox {
    Unasked,
    Asked,
    Absent,
    Open { mapping: Mapping, zones: [Space; 2] },
}

fn piece_zone_start(bytes: usize) -> usize {
    footprint(bytes / 4 * 3)
}

impl Outbox {
    fn open(backing: Backing, bytes: usize) -> Self {
        let split = piece_zone_start(bytes);
        Self::Open {
            mapping: Mapping::new(backing),
            zones: [Space::new(MAILBOX_FLAG_BYTES..split), Space::new(split..bytes)],
        }
    }

    fn staged(staging: Staging) -> Self {
        Self::open(Backing::Staged(staging), STAGING_BYTES)
    }

    pub fn has_room(&self, len: usize) -> bool {
        matches!(self, Self::Open { zones, .. } if zones[Zone::Messages as usize].gap_for(len).is_some())
    }

    pub fn release(&mut self, extent: Extent) {
        if let Self::Open { zones, .. } = self {
            zones.iter_mut().filter(|zone| zone.contains(extent)).for_each(|zone| zone.release(extent));
        }
    }

    pub fn close(&mut self, device: &mut dyn Device) {
        if let Self::Open { mapping, .. } = self {
            mapping.close(device);
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    InUse,
    /// It is about to go, so no new loan may depend on its flags.
    Revoked,
    /// The peer's GPU has finished with it.
    Unused,
}

/// Our mailbox for a peer.
#[derive(Default)]
pub struct Inbox {
    mapping: Option<Mapping>,
    bytes: usize,
    /// The peer has asked for one, and whether it must be staged.
    wanted: Option<bool>,
    pub phase: Phase,
    /// Space that is free once a batch is over.
    held: VecDeque<(BatchId, Extent)>,
    held_bytes: usize,
    held_pieces: usize,
}

impl Inbox {
    #[inline(always)]
    pub fn address(&self) -> DeviceAddress {
        self.mapping.as_ref().and_then(|mapping| mapping.address).expect("mail comes only to an open mailbox")
    }

    pub fn contains(&self, extent: Extent) -> bool {
        extent.offset >= MAILBOX_FLAG_BYTES && extent.offset.saturating_add(extent.len) <= self.bytes
    }

    /// The `pushed` flag, where the host can read it.
    pub fn pushed(&self) -> Option<u64> {
        let Backing::Staged(staging) = &self.mapping.as_ref()?.backing else { return None };
        Some(staging.pushed().load(Ordering::Relaxed))
    }

    pub fn exists(&self) -> bool {
        self.mapping.is_some()
    }

    #[inline(always)]
    pub fn hold(&mut self, extent: Extent, batch: BatchId) {
        let len = footprint(extent.len);
        self.held_bytes += len;
        let is_piece = self.is_piece(extent);
        self.held_pieces += usize::from(is_piece);
        match self.held.back_mut() {
            Some((last_batch, last))
                if !is_piece && *last_batch == batch && last.offset + last.len == extent.offset =>
            {
                last.len += len
            }
            _ => self.held.push_back((batch, Extent { len, ..extent })),
        }
    }

    /// The next run of space that is free.
    #[inline]
    pub fn take_freed(&mut self, finished: BatchId) -> Option<Extent> {
        let (_, mut freed) = self.held.pop_front_if(|(batch, _)| *batch <= finished)?;
        let (is_piece, zone_end) = (self.is_piece(freed), piece_zone_start(self.bytes));
        while let Some((_, next)) = self.held.pop_front_if(|(batch, next)| {
            *batch <= finished && next.offset == freed.offset + freed.len && next.offset < zone_end
        }) {
            freed.len += next.len;
        }
        self.held_bytes -= freed.len;
        self.held_pieces -= usize::from(is_piece);
        Some(freed)
    }

    pub fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    /// The batch to wait for when we hold so much that the sender could run out of space.
    /// Not the oldest, so that the next steps need not ask the GPU again.
    pub fn overdue(&self) -> Option<BatchId> {
        let is_overdue = self.held_bytes > piece_zone_start(self.bytes) / 2;
        is_overdue.then(|| self.held.iter().take(1 + self.held.len() / 4).map(|(batch, _)| *batch).max())?
    }

    /// Their sender cannot go on without the space.
    pub fn holds_pieces(&self) -> bool {
        self.held_pieces > 0
    }

    fn is_piece(&self, extent: Extent) -> bool {
        extent.offset >= piece_zone_start(self.bytes)
    }
}
