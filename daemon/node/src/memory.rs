//! The layout of a job's shared memory on one node: one sparse memfd, which the daemon owns.
//!
//! ```text
//! | flag page 0: failure | flag page per rank: its ticket | directory | link 0->0 | link 0->1 | ...
//! |<------------ pinned by ranks that use a GPU --------->|           | ring, then staging |
//! ```
//!
//! Only pages that are touched exist, so a rank pays for the peers that it talks to.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

/// The most ranks of one job on one node.
pub const MAX_SLOTS: u32 = 1024;
const PAGE: usize = 4096;

/// A rank's place on its node, given out by the daemon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Slot(pub u32);

pub struct NodeMemory {
    file: File,
    head: MmapRaw,
}

impl NodeMemory {
    /// Makes zeroed memory for up to `capacity` ranks.
    pub fn create(capacity: u32) -> io::Result<Self> {
        let file = File::from(memfd_create(c"onstream", MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
        file.set_len(PAGE as u64 * u64::from(capacity))?;
        fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW))?;
        Self::open(file.into(), capacity)
    }

    /// Maps memory that [`Self::create`] made with the same `capacity`.
    pub fn open(fd: OwnedFd, _capacity: u32) -> io::Result<Self> {
        let file = File::from(fd);
        let head = MmapOptions::new().len(PAGE).map_raw(&file)?;
        Ok(Self { file, head })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// Tells every spinning kernel to give up, and every rank not to trust its GPU's results.
    pub fn raise_failure(&self) {
        // SAFETY: the first page is mapped, aligned, and only ever accessed atomically.
        unsafe { AtomicU32::from_ptr(self.head.as_mut_ptr().cast()) }.store(1, Ordering::SeqCst);
    }

    pub fn has_failed(&self) -> bool {
        // SAFETY: the first page is mapped, aligned, and only ever accessed atomically.
        unsafe { AtomicU64::from_ptr(self.head.as_mut_ptr().cast()) }.load(Ordering::SeqCst) != 0
    }
}
