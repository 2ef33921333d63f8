//! The pages behind device memory. They are in a memfd, so a killed process leaves nothing behind.

use std::{
    fs::File,
    sync::{Arc, Mutex},
};

use nix::{
    fcntl::{FallocateFlags, fallocate},
    sys::memfd::{MFdFlags, memfd_create},
};

use super::{ALIGNMENT, ipc};
use crate::{
    device::TOTAL_MEMORY,
    error::{Error, Result, require},
};

struct Store {
    file: Option<Arc<File>>,
    /// Offsets are never reused, so one names an allocation for good.
    length: usize,
    in_use: usize,
}

static STORE: Mutex<Store> = Mutex::new(Store { file: None, length: 0, in_use: 0 });

pub fn anonymous_file(name: &str) -> Result<File> {
    let descriptor = memfd_create(name, MFdFlags::MFD_CLOEXEC);
    descriptor.map(File::from).or(Err(Error::OPERATING_SYSTEM))
}

pub fn free_bytes() -> usize {
    TOTAL_MEMORY - STORE.lock().unwrap().in_use
}

pub struct Pages {
    pub file: Arc<File>,
    pub offset: i64,
    pub size: usize,
}

impl Pages {
    pub fn new(size: usize) -> Result<Self> {
        let mut store = STORE.lock().unwrap();
        require(size != 0, Error::INVALID_VALUE)?;
        require(size <= TOTAL_MEMORY - store.in_use, Error::OUT_OF_MEMORY)?;
        let file = match &store.file {
            Some(file) => Arc::clone(file),
            None => Arc::new(anonymous_file("cuda device memory")?),
        };
        let offset = store.length as i64;
        let length = store.length + size.next_multiple_of(ALIGNMENT);
        file.set_len(length as u64).or(Err(Error::OUT_OF_MEMORY))?;
        *store = Store { file: Some(Arc::clone(&file)), length, in_use: store.in_use + size };
        Ok(Self { file, offset, size })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        STORE.lock().unwrap().in_use -= self.size;
        // A destroyed context's memory lives on for its importers, as it does when a process ends.
        if !ipc::withdraw(self) {
            let punch = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            let length = self.size.next_multiple_of(ALIGNMENT) as i64;
            fallocate(&*self.file, punch, self.offset, length).expect("a memfd can have holes");
        }
    }
}
