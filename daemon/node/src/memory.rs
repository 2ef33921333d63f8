//! The layout of a job's shared memory on one node: one sparse memfd, which the daemon owns.
//!
//! ```text
//! | failure flag | a flag row per rank | a desk per rank | link 0->0 | link 0->1 | ...
//! |<-- pinned by ranks with a GPU ---->|                 /           \
//!                                              | cursors | ring | staging |
//! ```
//!
//! Only pages that are touched exist, so a rank pays for the peers that it talks to.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use memmap2::MmapRaw;

use crate::desk::Desk;
use crate::ring::{self, Mapped, Reader, Writer};
use crate::sparse_file::SparseFile;

/// The most ranks of one job on one node.
pub const MAX_SLOTS: u32 = 1024;
/// The pinned mailbox of a link whose GPUs cannot map each other's memory.
pub const STAGING_BYTES: usize = 8 << 20;
/// A mailbox begins with its flags, of which the first is `pushed`. Mail lies after them.
pub const MAILBOX_FLAG_BYTES: usize = 256;
/// Mail takes up a multiple of this, which is a GPU's cache line.
pub const MAIL_GRANULE: usize = 128;

pub(crate) const PAGE: usize = 4096;
const ROW_BYTES: usize = MAX_SLOTS as usize * size_of::<AtomicU64>();
pub(crate) const LINK_BYTES: usize = ring::MAPPED_BYTES + STAGING_BYTES;

/// A rank's place on its node, given out by the daemon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Slot(pub u32);

impl Slot {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Whole pages of shared memory, for a GPU to pin.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub address: usize,
    pub len: usize,
}

/// A link's staging memory, mapped into this process.
pub struct Staging(pub(crate) MmapRaw);

impl Staging {
    pub fn region(&self) -> Region {
        Region { address: self.0.as_ptr() as usize, len: self.0.len() }
    }

    /// All mail up to this sequence number is in place.
    #[inline]
    pub fn pushed(&self) -> &AtomicU64 {
        // SAFETY: the flag opens the mapping, which `self` keeps alive, and is only ever written whole.
        unsafe { AtomicU64::from_ptr(self.0.as_mut_ptr().cast()) }
    }

    pub fn mapping(&self) -> &MmapRaw {
        &self.0
    }
}

pub struct NodeMemory {
    file: SparseFile,
    capacity: usize,
    /// Everything before the links.
    head: MmapRaw,
}

fn desks_offset(capacity: usize) -> usize {
    PAGE + capacity * ROW_BYTES
}

fn links_offset(capacity: usize) -> usize {
    (desks_offset(capacity) + capacity * size_of::<Desk>()).next_multiple_of(PAGE)
}

fn total_bytes(capacity: u32) -> u64 {
    let capacity = capacity as usize;
    (links_offset(capacity) + capacity * capacity * LINK_BYTES) as u64
}

impl NodeMemory {
    /// Makes zeroed memory for up to `capacity` ranks.
    pub fn create(capacity: u32) -> io::Result<Self> {
        Self::open(SparseFile::create(c"onstream", total_bytes(capacity))?, capacity)
    }

    /// Maps memory that [`Self::create`] made with the same `capacity`.
    pub fn open(fd: OwnedFd, capacity: u32) -> io::Result<Self> {
        let file = SparseFile::open(fd, capacity, total_bytes)?;
        let capacity = capacity as usize;
        let head = file.map(0, links_offset(capacity))?;
        Ok(Self { file, capacity, head })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.file.fd()
    }

    /// Tells every spinning kernel to give up, and every rank not to trust its GPU's results.
    pub fn raise_failure(&self) {
        self.shared::<AtomicU32>(0).store(1, Ordering::SeqCst);
    }

    pub fn has_failed(&self) -> bool {
        self.shared::<AtomicU32>(0).load(Ordering::Acquire) != 0
    }

    /// The page whose first word is nonzero once the job has failed.
    pub fn failure_page(&self) -> Region {
        Region { address: self.head.as_ptr() as usize, len: PAGE }
    }

    /// Grows whenever a rank names its GPU. It shares the failure page, as both are rarely written.
    pub fn gpu_epoch(&self) -> &AtomicU32 {
        self.shared(size_of::<AtomicU32>())
    }

    /// One 64-bit flag per receiver, through which the GPU of `sender` reports its pushes to hosts.
    pub fn flag_row(&self, sender: Slot) -> Region {
        let address = std::ptr::from_ref(self.arrival_flag(sender, Slot(0))) as usize;
        Region { address, len: ROW_BYTES }
    }

    pub fn arrival_flag(&self, sender: Slot, receiver: Slot) -> &AtomicU64 {
        self.shared(PAGE + self.checked(sender) * ROW_BYTES + self.checked(receiver) * size_of::<AtomicU64>())
    }

    pub fn desk(&self, slot: Slot) -> &Desk {
        self.shared(desks_offset(self.capacity) + self.checked(slot) * size_of::<Desk>())
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        (0..).take(self.capacity).map(Slot)
    }

    /// The sending end of a link. Only rank `from` may ask for it, and only once.
    pub fn writer(&self, from: Slot, to: Slot) -> io::Result<Writer> {
        self.map_link(from, to, 0, ring::MAPPED_BYTES).map(Mapped).map(Writer::new)
    }

    /// The receiving end of a link. Only rank `to` may ask for it, and only once.
    pub fn reader(&self, from: Slot, to: Slot) -> io::Result<Reader> {
        self.map_link(from, to, 0, ring::MAPPED_BYTES).map(Mapped).map(Reader::new)
    }

    pub fn staging(&self, from: Slot, to: Slot) -> io::Result<Staging> {
        self.map_link(from, to, ring::MAPPED_BYTES, STAGING_BYTES).map(Staging)
    }

    fn map_link(&self, from: Slot, to: Slot, offset: usize, len: usize) -> io::Result<MmapRaw> {
        let link = self.checked(from) * self.capacity + self.checked(to);
        let offset = links_offset(self.capacity) + link * LINK_BYTES + offset;
        self.file.map(offset, len)
    }

    fn checked(&self, slot: Slot) -> usize {
        assert!(slot.index() < self.capacity, "no such slot on this node");
        slot.index()
    }

    /// `T` is made of atomics, for which zero is a value.
    fn shared<T: Sync>(&self, offset: usize) -> &T {
        // SAFETY: callers compute aligned offsets inside the head from checked slots, the file
        // cannot shrink, and every process touches these bytes only through atomics.
        unsafe { &*self.head.as_ptr().add(offset).cast() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_mapping_sees_a_failure() {
        let memory = NodeMemory::create(2).unwrap();
        let other = NodeMemory::open(memory.fd().try_clone_to_owned().unwrap(), 2).unwrap();
        assert!(!other.has_failed());
        memory.raise_failure();
        assert!(other.has_failed());
    }

    #[test]
    fn memory_of_another_capacity_is_refused() {
        let memory = NodeMemory::create(2).unwrap();
        assert!(NodeMemory::open(memory.fd().try_clone_to_owned().unwrap(), 3).is_err());
    }

    #[test]
    fn the_largest_node_costs_nothing_until_it_is_used() {
        let memory = NodeMemory::create(MAX_SLOTS).unwrap();
        let last = Slot(MAX_SLOTS - 1);
        assert!(memory.reader(last, last).unwrap().pop().unwrap().is_none());
        assert!(memory.file.touched_bytes() <= 4 << 20);
    }
}
