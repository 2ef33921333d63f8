//! A memfd of a fixed size, of which only the pages that are touched exist.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use memmap2::{MmapOptions, MmapRaw};
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::memory::MAX_SLOTS;

pub struct SparseFile(File);

impl SparseFile {
    /// Sealed, so that no process can cut it short under another's mapping.
    pub fn create(name: &CStr, bytes: u64) -> io::Result<OwnedFd> {
        let file = File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
        file.set_len(bytes)?;
        fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW))?;
        Ok(file.into())
    }

    pub fn open(fd: OwnedFd, capacity: u32, bytes_for: fn(u32) -> u64) -> io::Result<Self> {
        let file = File::from(fd);
        if capacity > MAX_SLOTS || file.metadata()?.len() != bytes_for(capacity) {
            return Err(io::Error::other(format!("the shared memory is not laid out for {capacity} ranks")));
        }
        Ok(Self(file))
    }

    pub fn map(&self, offset: usize, len: usize) -> io::Result<MmapRaw> {
        MmapOptions::new().offset(offset as u64).len(len).map_raw(&self.0)
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    #[cfg(test)]
    pub fn touched_bytes(&self) -> u64 {
        512 * std::os::unix::fs::MetadataExt::blocks(&self.0.metadata().unwrap())
    }
}
