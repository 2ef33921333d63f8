//! A program's host buffer, which an operation may use long after the call that named it.

#[derive(Debug)]
pub struct HostBytes {
    address: usize,
    len: usize,
}

impl HostBytes {
    pub const EMPTY: Self = Self { address: 0, len: 0 };

    /// # Safety
    /// For as long as the value is used, the bytes stay mapped and nobody else writes them. If
    /// [`Self::write`] is used, they are writable and nobody else reads them.
    pub unsafe fn new(address: usize, len: usize) -> Self {
        Self { address, len }
    }

    pub fn size(&self) -> usize {
        self.len
    }

    pub fn address(&self) -> usize {
        self.address
    }

    /// An empty buffer may be null, which a slice may not.
    fn start(&self) -> *mut u8 {
        if self.len == 0 { std::ptr::dangling_mut() } else { self.address as *mut u8 }
    }

    pub fn read(&self) -> &[u8] {
        // SAFETY: the caller of `new` promised that the bytes are mapped and unchanging.
        unsafe { std::slice::from_raw_parts(self.start(), self.len) }
    }

    pub fn write(&mut self) -> &mut [u8] {
        // SAFETY: the caller of `new` promised that the bytes are writable and ours alone.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.len) }
    }
}
