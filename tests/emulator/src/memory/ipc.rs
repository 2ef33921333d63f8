//! Sharing device memory between processes.
//!
//! An importer opens the exporter's memfd through `/proc`. Two byte locks at the allocation's
//! offset tell each side about the other, and the kernel drops them when a process dies.

use std::{
    fs::File,
    os::fd::AsRawFd,
    process::{abort, id as own_process},
};

use nix::fcntl::{FcntlArg, fcntl};

use super::{
    mapping::Mapping,
    pages::Pages,
    regions::{self, Kind, Region},
};
use crate::{
    error::{Error, Result, require},
    handles::Handle,
};

const MAGIC: [u8; 8] = *b"emulated";

/// `CUipcMemHandle`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct MemoryHandle {
    magic: [u8; 8],
    process: u32,
    descriptor: i32,
    offset: i64,
    size: usize,
    unused: [u8; 32],
}

const _: () = assert!(size_of::<MemoryHandle>() == 64);

#[derive(Clone, Copy)]
enum Lock {
    /// The exporter holds it until the memory is freed.
    Exported,
    /// Each importer holds it until it closes the memory.
    Imported,
}

impl Lock {
    #[expect(clippy::cast_possible_truncation, reason = "the constants are tiny")]
    fn request(self, offset: i64, kind: i32) -> libc::flock {
        libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: offset + self as i64,
            l_len: 1,
            l_pid: 0,
        }
    }

    fn set(self, file: &File, offset: i64, kind: i32) -> Result {
        let outcome = fcntl(file, FcntlArg::F_OFD_SETLK(&self.request(offset, kind)));
        outcome.map(drop).or(Err(Error::OPERATING_SYSTEM))
    }

    fn is_held_elsewhere(self, file: &File, offset: i64) -> bool {
        let mut request = self.request(offset, libc::F_WRLCK);
        fcntl(file, FcntlArg::F_OFD_GETLK(&mut request)).is_ok() && i32::from(request.l_type) != libc::F_UNLCK
    }
}

fn exportable_pages(region: &Region) -> Option<&Pages> {
    let pages = region.mapping.as_ref()?.pages.as_deref();
    pages.filter(|_| region.kind == Kind::Device)
}

/// The handle of the whole allocation that holds `address`.
pub fn export(address: usize) -> Result<MemoryHandle> {
    let regions = regions::lock();
    let pages = regions.containing(address).and_then(exportable_pages);
    let pages = pages.ok_or(Error::INVALID_VALUE)?;
    Lock::Exported.set(&pages.file, pages.offset, libc::F_RDLCK)?;
    Ok(MemoryHandle {
        magic: MAGIC,
        process: own_process(),
        descriptor: pages.file.as_raw_fd(),
        offset: pages.offset,
        size: pages.size,
        unused: [0; 32],
    })
}

/// Maps a peer's allocation, or counts one more use of it, and returns its address.
pub fn open(handle: MemoryHandle, context: Handle) -> Result<usize> {
    require(handle.magic == MAGIC, Error::INVALID_VALUE)?;
    require(handle.process != own_process(), Error::INVALID_CONTEXT)?;
    let mut regions = regions::lock();
    for region in regions.iter_mut().filter(|open| open.context == context) {
        if let Kind::Imported { from, opens } = &mut region.kind
            && *from == handle
        {
            *opens += 1;
            return Ok(region.range.start);
        }
    }

    let path = format!("/proc/{}/fd/{}", handle.process, handle.descriptor);
    let file = File::options().read(true).write(true).open(path);
    let file = file.or(Err(Error::INVALID_HANDLE))?;
    // Each side changes its own lock before it tests the other's, so one of them sees a race.
    Lock::Imported.set(&file, handle.offset, libc::F_RDLCK)?;
    let is_alive = Lock::Exported.is_held_elsewhere(&file, handle.offset);
    require(is_alive, Error::INVALID_HANDLE)?;
    // The mapping keeps the file open, and with it our lock.
    let mapping = Mapping::anywhere(&file, handle.offset, handle.size)?;
    let kind = Kind::Imported { from: handle, opens: 1 };
    Ok(regions.insert(Region::owning(mapping, kind, context)))
}

pub fn close(address: usize) -> Result {
    let mut regions = regions::lock();
    match &mut regions.starting_at(address)?.kind {
        Kind::Imported { opens: 1, .. } => drop(regions.remove(address)),
        Kind::Imported { opens, .. } => *opens -= 1,
        _ => return Err(Error::INVALID_VALUE),
    }
    Ok(())
}

/// Makes the pages' handle stale, and tells whether another process still has them open.
pub fn withdraw(pages: &Pages) -> bool {
    let released = Lock::Exported.set(&pages.file, pages.offset, libc::F_UNLCK);
    released.expect("a lock can be released");
    Lock::Imported.is_held_elsewhere(&pages.file, pages.offset)
}

/// Freeing memory that a peer has open is undefined on a GPU, where it usually goes unnoticed.
pub fn abort_if_imported(region: &Region) {
    if exportable_pages(region).is_some_and(withdraw) {
        eprintln!(
            "cuda emulator: process {} freed the {} bytes at {:#x} while another process has them open",
            own_process(),
            region.range.len(),
            region.range.start,
        );
        abort();
    }
}
