//! The layout of a node's links to other nodes: a sparse memfd, made only for a job that has some.
//!
//! ```text
//! | bell, pool, directory | a row of far desks per rank | rank 0, link 0 | rank 0, link 1 | ...
//!                                                        /                \
//!                                     | outbound ring | staging | inbound ring | staging |
//! ```
//!
//! A rank and the daemon may make the same link at once. Each takes the first desk of the rank's
//! row that is empty or already names the far rank, so they agree with no lock.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use memmap2::MmapRaw;
use serde::{Deserialize, Serialize};

use super::directory::{Directory, claim};
use super::{Card, Error, FarRank, NodeId, Result};
use crate::bell::Bell;
use crate::memory::{LINK_BYTES, PAGE, STAGING_BYTES, Slot, Staging};
use crate::ring::{self, Mapped, Reader, Writer};
use crate::sparse_file::SparseFile;

/// The most far ranks that one rank talks to.
pub const MAX_FAR_LINKS: usize = 1 << 14;

/// As this node sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Outbound,
    Inbound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkId {
    pub slot: Slot,
    pub index: usize,
}

/// What this node knows of the far end of a link.
#[repr(C)]
pub struct FarDesk {
    /// The far rank's node, and its slot plus one; or zero.
    key: AtomicU64,
    /// It reads no more records, and all that it sent is in the ring or has landed in staging.
    pub left: AtomicBool,
    is_staged: [AtomicBool; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolUse {
    pub used_bytes: usize,
    pub limit_bytes: usize,
    /// How often a link was given no staging.
    pub refusals: usize,
}

#[repr(C)]
struct Head {
    bell: Bell,
    pool_bytes: AtomicUsize,
    /// Each direction has half of the pool, or two nodes could spend it all on halves of links.
    used_bytes: [AtomicUsize; 2],
    refusals: AtomicUsize,
    directory: Directory,
}

pub struct FarMemory {
    file: SparseFile,
    capacity: usize,
    /// Everything before the links.
    head: MmapRaw,
}

fn links_offset(capacity: usize) -> usize {
    (size_of::<Head>() + capacity * MAX_FAR_LINKS * size_of::<FarDesk>()).next_multiple_of(PAGE)
}

fn total_bytes(capacity: u32) -> u64 {
    (links_offset(capacity as usize) + capacity as usize * MAX_FAR_LINKS * 2 * LINK_BYTES) as u64
}

impl FarMemory {
    pub fn create(capacity: u32, pool_bytes: usize) -> io::Result<Self> {
        let memory = Self::open(SparseFile::create(c"onstream-far", total_bytes(capacity))?, capacity)?;
        memory.head().pool_bytes.store(pool_bytes, Ordering::Relaxed);
        Ok(memory)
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

    /// The daemon's.
    #[inline]
    pub fn bell(&self) -> &Bell {
        &self.head().bell
    }

    pub(super) fn directory(&self) -> &Directory {
        &self.head().directory
    }

    pub fn card(&self, node: NodeId) -> Result<Card> {
        self.directory().get(node).ok_or(Error::Unknown(node))
    }

    #[inline]
    pub fn peer(&self, link: LinkId) -> Option<FarRank> {
        let key = self.row(link.slot).get(link.index)?.key.load(Ordering::Acquire);
        let [slot, node]: [u32; 2] = bytemuck::cast(key);
        Some(FarRank { node: NodeId(node), slot: Slot(slot.checked_sub(1)?) })
    }

    pub fn find_or_add_link(&self, slot: Slot, peer: FarRank) -> Result<LinkId> {
        let key = bytemuck::cast([peer.slot.0.saturating_add(1), peer.node.0]);
        let index = self.row(slot).iter().position(|desk| claim(&desk.key, key));
        Ok(LinkId { slot, index: index.ok_or(Error::TooManyLinks)? })
    }

    pub fn desk(&self, link: LinkId) -> &FarDesk {
        &self.row(link.slot)[link.index]
    }

    pub fn writer(&self, link: LinkId, direction: Direction) -> io::Result<Writer> {
        self.map(link, direction, 0, ring::MAPPED_BYTES).map(Mapped).map(Writer::new)
    }

    pub fn reader(&self, link: LinkId, direction: Direction) -> io::Result<Reader> {
        self.map(link, direction, 0, ring::MAPPED_BYTES).map(Mapped).map(Reader::new)
    }

    /// True if the link has staging now. Only the link's rank calls this.
    pub(super) fn take_from_pool(&self, link: LinkId, direction: Direction) -> bool {
        let (head, is_staged) = (self.head(), &self.desk(link).is_staged[direction as usize]);
        let share = head.pool_bytes.load(Ordering::Relaxed) / 2;
        let grow = |used| Some(used + STAGING_BYTES).filter(|&used| used <= share);
        let used = &head.used_bytes[direction as usize];
        let has_some = is_staged.load(Ordering::Relaxed)
            || used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow).is_ok();
        // The daemon looks only after a record that follows, which publishes this.
        is_staged.store(has_some, Ordering::Relaxed);
        head.refusals.fetch_add(usize::from(!has_some), Ordering::Relaxed);
        has_some
    }

    /// Fails unless the link's rank has taken it from the pool.
    pub fn staging(&self, link: LinkId, direction: Direction) -> io::Result<Staging> {
        if !self.desk(link).is_staged[direction as usize].load(Ordering::Relaxed) {
            return Err(io::Error::other("there is mail for a link that has no staging"));
        }
        self.map(link, direction, ring::MAPPED_BYTES, STAGING_BYTES).map(Staging)
    }

    pub fn pool_use(&self) -> PoolUse {
        let (head, read) = (self.head(), |count: &AtomicUsize| count.load(Ordering::Relaxed));
        PoolUse {
            used_bytes: head.used_bytes.iter().map(read).fold(0, usize::saturating_add),
            limit_bytes: read(&head.pool_bytes),
            refusals: read(&head.refusals),
        }
    }

    fn map(&self, link: LinkId, direction: Direction, offset: usize, len: usize) -> io::Result<MmapRaw> {
        assert!(link.slot.index() < self.capacity && link.index < MAX_FAR_LINKS, "no such link");
        let half = (link.slot.index() * MAX_FAR_LINKS + link.index) * 2 + direction as usize;
        let offset = links_offset(self.capacity) + half * LINK_BYTES + offset;
        self.file.map(offset, len)
    }

    #[inline]
    fn head(&self) -> &Head {
        // SAFETY: the mapping starts with room for it, and it is all atomics, for which zero is a value.
        unsafe { &*self.head.as_ptr().cast() }
    }

    #[inline]
    fn row(&self, slot: Slot) -> &[FarDesk; MAX_FAR_LINKS] {
        assert!(slot.index() < self.capacity, "no such slot on this node");
        // SAFETY: as in `head`; `capacity` rows follow it, and its size keeps them aligned.
        unsafe { &*self.head.as_ptr().add(size_of::<Head>()).cast::<[_; MAX_FAR_LINKS]>().add(slot.index()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::MAX_SLOTS;

    #[test]
    fn a_job_of_100_000_ranks_costs_a_few_hundred_bytes_for_each_node() {
        let memory = FarMemory::create(MAX_SLOTS, 0).unwrap();
        let card = |rank: u32| Card::new(NodeId(rank), "tcp", &rank.to_le_bytes()).unwrap();
        let first_ranks = (0..100_000).step_by(8);
        first_ranks.clone().for_each(|rank| memory.directory().insert(&card(rank)).unwrap());
        assert!(first_ranks.clone().all(|rank| memory.card(NodeId(rank)).unwrap() == card(rank)));
        assert!(memory.card(NodeId(1)).is_err());
        assert!(memory.file.touched_bytes() <= 6 << 20);
    }

    #[test]
    fn both_ends_of_a_race_find_the_same_links() {
        let memory = FarMemory::create(1, 0).unwrap();
        let peer = |node| FarRank { node: NodeId(node), slot: Slot(node % 3) };
        let make = |node| memory.find_or_add_link(Slot(0), peer(node)).unwrap();
        let [ours, theirs] = std::thread::scope(|scope| {
            [(); 2]
                .map(|()| scope.spawn(|| (0..500).map(make).collect::<Vec<_>>()))
                .map(|end| end.join().unwrap())
        });
        assert_eq!(ours, theirs);
        assert!(ours.iter().zip(0..).all(|(&link, node)| memory.peer(link) == Some(peer(node))));
        assert_eq!(memory.peer(LinkId { slot: Slot(0), index: 500 }), None);
    }
}
