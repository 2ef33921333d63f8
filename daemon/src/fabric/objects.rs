//! The libfabric objects behind one endpoint.

use std::ffi::c_int;
use std::os::fd::BorrowedFd;
use std::{mem, ptr};

use memmap2::MmapRaw;

use super::ffi::*;
use super::library::{Candidate, Library, Sources};
use super::{Error, Memory};

pub struct Objects {
    pub library: Library,
    pub info: &'static Info,
    fabric: *mut Fabric,
    domain: *mut Domain,
    pub av: *mut Av,
    pub cq: *mut Cq,
    pub ep: *mut Ep,
    regions: Vec<*mut Fid>,
    /// Readable when the completion queue needs a look. Not every provider has one.
    pub wait_fd: Option<BorrowedFd<'static>>,
}

impl Objects {
    pub fn open(library: Library, &Candidate { info, sources, .. }: &Candidate) -> Result<Self, Error> {
        Self::open_as(library, info, sources)
    }

    pub fn open_another(&self) -> Result<Self, Error> {
        Self::open_as(self.library, ptr::from_ref(self.info).cast_mut(), Sources::Host)
    }

    fn open_as(library: Library, info: *mut Info, sources: Sources) -> Result<Self, Error> {
        let none = ptr::null_mut();
        // SAFETY: each object is used only after the call that opens it has succeeded, and zero is
        // libfabric's default for every attribute.
        unsafe {
            let mut this = Self {
                library,
                info: &*info,
                fabric: ptr::null_mut(),
                domain: ptr::null_mut(),
                av: ptr::null_mut(),
                cq: ptr::null_mut(),
                ep: ptr::null_mut(),
                regions: Vec::new(),
                wait_fd: None,
            };
            library.check("fi_fabric", (library.fabric)((*info).fabric_attr, &mut this.fabric, none))?;
            let fabric = this.fabric;
            library.check("fi_domain", ((*(*fabric).ops).domain)(fabric, info, &mut this.domain, none))?;
            let (domain, open) = (this.domain, &*(*this.domain).ops);

            let mut av: AvAttr = mem::zeroed();
            av.r#type = (*(*info).domain_attr).av_type;
            library.check("fi_av_open", (open.av_open)(domain, &mut av, &mut this.av, none))?;
            let mut open_cq = |wait_obj| {
                let mut cq: CqAttr = mem::zeroed();
                (cq.format, cq.wait_obj) = (FI_CQ_FORMAT_MSG, wait_obj);
                library.check("fi_cq_open", (open.cq_open)(domain, &mut cq, &mut this.cq, none))
            };
            let can_wait = open_cq(FI_WAIT_FD).is_ok();
            if !can_wait {
                open_cq(FI_WAIT_NONE)?;
            }

            library.check("fi_endpoint", (open.endpoint)(domain, info, &mut this.ep, none))?;
            library.check("fi_ep_bind", bind(this.ep.cast(), this.av.cast(), 0))?;
            library.check("fi_ep_bind", bind(this.ep.cast(), this.cq.cast(), FI_SEND | FI_RECV))?;
            if sources == Sources::HostAndDevice {
                this.ask_for_peer_to_peer()?;
            }
            library.check("fi_enable", control(this.ep.cast(), FI_ENABLE, none))?;

            let mut fd: c_int = -1;
            if can_wait && control(this.cq.cast(), FI_GETWAIT, (&raw mut fd).cast()) == 0 && fd >= 0 {
                this.wait_fd = Some(BorrowedFd::borrow_raw(fd));
            }
            Ok(this)
        }
    }

    /// Must come before the endpoint is enabled. A provider need not know either option.
    fn ask_for_peer_to_peer(&self) -> Result<(), Error> {
        // A provider that copied through the host would do it more slowly than the rank's kernel.
        self.library
            .check("FI_OPT_FI_HMEM_P2P", self.set_option(FI_OPT_FI_HMEM_P2P, FI_HMEM_P2P_REQUIRED))?;
        match self.set_option(FI_OPT_CUDA_API_PERMITTED, false) {
            // As with verbs. Its copies cannot wait for a kernel, since the daemon's contexts run none.
            result if result == -FI_EOPNOTSUPP => Ok(()),
            result => self.library.check("FI_OPT_CUDA_API_PERMITTED (libfabric finds no CUDA)", result),
        }
    }

    fn set_option<T>(&self, name: c_int, value: T) -> c_int {
        let value = (&raw const value).cast();
        // SAFETY: the endpoint is open, and reads no more than the value.
        let result =
            unsafe { ((*(*self.ep).ops).setopt)(self.ep, FI_OPT_ENDPOINT, name, value, size_of::<T>()) };
        if result == -FI_ENOPROTOOPT { 0 } else { result }
    }

    pub fn needs_registration(&self) -> bool {
        self.has_mode(FI_MR_LOCAL)
    }

    fn has_mode(&self, mode: c_int) -> bool {
        // SAFETY: an entry of `fi_getinfo` has all its parts.
        unsafe { (*self.info.domain_attr).mr_mode & mode != 0 }
    }

    /// Providers that do not demand this are still spared registering on the fly.
    pub fn register(&mut self, mapping: &'static MmapRaw) -> Result<Memory, Error> {
        let (start, len, key) = (mapping.as_mut_ptr(), mapping.len(), self.regions.len() as u64);
        let (mut region, none) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the domain and the endpoint are open, and the mapping outlives them.
        let descriptor = unsafe {
            let register = (*(*self.domain).mr).reg;
            let result = register(self.domain, start, len, FI_SEND | FI_RECV, 0, key, 0, &mut region, none);
            match self.library.check("fi_mr_reg (see ulimit -l)", result) {
                Err(_) if !self.has_mode(FI_MR_LOCAL) => none,
                result => result.and_then(|()| self.adopt(region))?,
            }
        };
        Ok(Memory { start, len, descriptor, is_on_device: false })
    }

    pub fn register_on_device(&mut self, device: c_int, start: *mut u8, len: usize) -> Result<Memory, Error> {
        let (range, mut region) = (libc::iovec { iov_base: start.cast(), iov_len: len }, ptr::null_mut());
        // SAFETY: the domain and the endpoint are open, and zero is the default for every attribute.
        let descriptor = unsafe {
            let mut attributes: MrAttr = mem::zeroed();
            (attributes.mr_iov, attributes.iov_count, attributes.access) = (&range, 1, FI_SEND);
            attributes.requested_key = self.regions.len() as u64;
            (attributes.iface, attributes.device) = (FI_HMEM_CUDA, device.unsigned_abs().into());
            let result = ((*(*self.domain).mr).regattr)(self.domain, &attributes, 0, &mut region);
            self.library.check("fi_mr_regattr", result).and_then(|()| self.adopt(region))?
        };
        Ok(Memory { start, len, descriptor, is_on_device: true })
    }

    /// Makes a new region usable and returns its descriptor, or else closes it.
    unsafe fn adopt(&mut self, region: *mut Mr) -> Result<Opaque, Error> {
        let (object, library) = (region.cast(), self.library);
        // SAFETY: the caller passes an open region.
        unsafe {
            if self.has_mode(FI_MR_ENDPOINT) {
                library
                    .check("fi_mr_bind", bind(object, self.ep.cast(), 0))
                    .and_then(|()| library.check("fi_mr_enable", control(object, FI_ENABLE, ptr::null_mut())))
                    .inspect_err(|_| close(object))?;
            }
            self.regions.push(object);
            Ok((*region).mem_desc)
        }
    }

    /// Must come before each sleep on `wait_fd`.
    pub fn may_sleep(&self) -> bool {
        // SAFETY: the fabric and the queue are open, and the queue has a wait object.
        self.wait_fd.is_none()
            || unsafe { ((*(*self.fabric).ops).trywait)(self.fabric, &mut self.cq.cast(), 1) } == 0
    }
}

unsafe fn bind(object: *mut Fid, other: *mut Fid, flags: u64) -> c_int {
    // SAFETY: the caller passes open objects.
    unsafe { ((*(*object).ops).bind)(object, other, flags) }
}

unsafe fn control(object: *mut Fid, command: c_int, argument: Opaque) -> c_int {
    // SAFETY: the caller passes an open object, and the argument that the command takes.
    unsafe { ((*(*object).ops).control)(object, command, argument) }
}

unsafe fn close(object: *mut Fid) {
    // SAFETY: the caller passes an open object on which nothing depends.
    unsafe { ((*(*object).ops).close)(object) };
}

impl Drop for Objects {
    /// Some providers keep files in `/dev/shm` until then.
    fn drop(&mut self) {
        let parents = [self.cq.cast(), self.av.cast(), self.domain.cast(), self.fabric.cast()];
        let (ep, regions) = (&[self.ep.cast()][..], self.regions.as_slice());
        // An endpoint's operations use the regions, but it does not close while any is bound to it.
        let (first, second) = if self.has_mode(FI_MR_ENDPOINT) { (regions, ep) } else { (ep, regions) };
        for object in [first, second, &parents].concat() {
            if !object.is_null() {
                // SAFETY: it is open, and all that depends on it has been closed.
                unsafe { close(object) };
            }
        }
    }
}
