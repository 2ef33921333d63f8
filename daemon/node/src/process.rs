//! Reading another rank's host memory in one copy, where the kernel allows it.

use std::hash::{BuildHasher, RandomState};
use std::io::IoSliceMut;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

/// Shows peers which process a rank is. In another PID namespace its id may name a different one,
/// so it also says what a word of the rank's private memory holds.
#[repr(C)]
pub struct Identity {
    pid: AtomicI32,
    token: AtomicU64,
    token_address: AtomicUsize,
}

impl Identity {
    /// Peers look only after a record from this rank, which publishes these stores.
    pub fn claim(&self) {
        static TOKEN: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));
        self.pid.store(Pid::this().as_raw(), Relaxed);
        self.token.store(*TOKEN, Relaxed);
        self.token_address.store(std::ptr::from_ref(&*TOKEN) as usize, Relaxed);
    }

    /// `None` if we cannot read the rank's memory.
    pub fn verify(&self) -> Option<Process> {
        let (process, mut token) = (Process(Pid::from_raw(self.pid.load(Relaxed))), [0; 8]);
        let is_read = process.read(self.token_address.load(Relaxed), &mut token);
        (is_read && token == self.token.load(Relaxed).to_ne_bytes()).then_some(process)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Process(Pid);

impl Process {
    /// False if any byte could not be read, as in memory that a driver has mapped.
    pub fn read(self, mut address: usize, mut to: &mut [u8]) -> bool {
        // One call moves less than 2 GiB.
        while !to.is_empty() {
            let from = RemoteIoVec { base: address, len: to.len() };
            let Ok(len @ 1..) = process_vm_readv(self.0, &mut [IoSliceMut::new(to)], &[from]) else {
                return false;
            };
            (address, to) = (address + len, &mut to[len..]);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::{NodeMemory, Slot};

    #[test]
    fn only_the_process_that_holds_the_token_is_read() {
        let memory = NodeMemory::create(1).unwrap();
        let identity = &memory.desk(Slot(0)).identity;
        identity.claim();
        let (source, mut copy) = (*b"payload", [0; 7]);
        assert!(identity.verify().unwrap().read(source.as_ptr() as usize, &mut copy));
        assert_eq!(copy, source);
        assert!(!identity.verify().unwrap().read(8, &mut copy));

        identity.token.fetch_xor(1, Relaxed);
        assert!(identity.verify().is_none());
    }
}
