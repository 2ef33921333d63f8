//! A loaded copy of a shared object that `compile-kernels` made.

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString, c_void},
    fs::File,
    io::Write,
    ops::Range,
    os::fd::AsRawFd,
    ptr, slice,
    sync::Mutex,
};

use elf::{ElfBytes, abi, endian::NativeEndian};

use super::contract::{KernelRecord, Parameter, RunThreads};
use crate::{
    error::{Error, Result, require},
    memory::pages::anonymous_file,
};

const KERNEL_PREFIX: &str = "emulated_kernel_";
const MANAGED_SECTION: &str = "emulated_managed";

pub struct Kernel {
    pub name: CString,
    pub parameters: Vec<Parameter>,
    pub(super) run_threads: RunThreads,
}

pub struct Variable {
    pub name: String,
    pub range: Range<usize>,
    pub managed: bool,
}

/// The address that each texture reference is bound to, by the address of the pointer that stands for it.
pub type Bindings = BTreeMap<usize, usize>;

pub struct Image {
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
    pub(super) bindings: Mutex<Bindings>,
    /// The size of its thread-local storage, which holds the `__shared__` variables.
    block_storage_size: usize,
    library: Library,
}

impl Image {
    pub fn load(bytes: &[u8]) -> Result<Self> {
        Self::parse(bytes).ok_or(Error::INVALID_IMAGE)
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let elf = ElfBytes::<NativeEndian>::minimal_parse(bytes).ok()?;
        let (symbols, names) = elf.symbol_table().ok()??;
        // Kernels that neither pause nor ask which thread they are leave none.
        let storage = elf.segments()?.iter().find(|s| s.p_type == abi::PT_TLS);
        let managed = elf.section_header_by_name(MANAGED_SECTION).ok()?;
        let managed = managed.map_or(0..0, |s| s.sh_addr..s.sh_addr + s.sh_size);
        let mut image = Self {
            kernels: Vec::new(),
            variables: Vec::new(),
            bindings: Mutex::default(),
            block_storage_size: storage.map_or(0, |s| s.p_memsz).try_into().ok()?,
            library: Library::open(bytes).ok()?,
        };
        let base = image.library.base();
        for symbol in symbols.iter().filter(|s| s.st_symtype() == abi::STT_OBJECT) {
            let name = names.get(symbol.st_name as usize).ok()?;
            let start = base + usize::try_from(symbol.st_value).ok()?;
            if let Some(name) = name.strip_prefix(KERNEL_PREFIX) {
                // SAFETY: `compile-kernels` gives this prefix to kernel records alone.
                let kernel = unsafe { Kernel::from_record(CString::new(name).ok()?, start) };
                image.kernels.push(kernel);
            } else if symbol.st_size != 0 {
                image.variables.push(Variable {
                    name: name.to_owned(),
                    range: start..start + usize::try_from(symbol.st_size).ok()?,
                    managed: managed.contains(&symbol.st_value),
                });
            }
        }
        (!image.kernels.is_empty()).then_some(image)
    }

    pub fn variable(&self, name: &CStr) -> Result<&Variable> {
        self.variables
            .iter()
            .find(|variable| variable.name.as_bytes() == name.to_bytes())
            .ok_or(Error::NOT_FOUND)
    }

    /// For the launches that are made from now on. False if no pointer of this image lies at `reference`.
    pub fn bind(&self, reference: usize, address: usize) -> bool {
        let pointer = reference..reference.saturating_add(size_of::<usize>());
        let is_ours = self.variables.iter().any(|variable| variable.range == pointer);
        if is_ours {
            self.bindings.lock().unwrap().insert(reference, address);
        }
        is_ours
    }

    /// The calling thread's copy of the `__shared__` variables. It exists once a block has run.
    pub(super) fn block_storage(&self) -> *mut [u8] {
        let start = self.library.information(libc::RTLD_DI_TLS_DATA);
        assert!(!start.is_null(), "no block has run on this thread");
        ptr::slice_from_raw_parts_mut(start.cast(), self.block_storage_size)
    }
}

impl Kernel {
    /// # Safety
    /// A `KernelRecord` must lie at `address`.
    unsafe fn from_record(name: CString, address: usize) -> Self {
        // SAFETY: the caller vouches for the record, which points at its own parameter table.
        let (record, parameters) = unsafe {
            let record = &*(address as *const KernelRecord);
            let table = slice::from_raw_parts(record.parameters, record.parameter_count);
            (record, table.to_vec())
        };
        Self { name, parameters, run_threads: record.run_threads }
    }
}

struct Library {
    handle: usize,
    /// The loader knows the library by this descriptor's path, so the number must stay taken.
    _file: File,
}

impl Library {
    /// Loads from a private copy, so that every module has its own `__device__` variables.
    fn open(bytes: &[u8]) -> Result<Self> {
        let mut file = anonymous_file("cuda module")?;
        file.write_all(bytes).or(Err(Error::OPERATING_SYSTEM))?;
        let path = format!("/proc/self/fd/{}\0", file.as_raw_fd());
        // SAFETY: the path ends in a zero, and the program has asked for this code to be run.
        let handle = unsafe { libc::dlopen(path.as_ptr().cast(), libc::RTLD_NOW) };
        if handle.is_null() {
            // SAFETY: after a failed `dlopen`, `dlerror` returns a string.
            let reason = unsafe { CStr::from_ptr(libc::dlerror()) };
            eprintln!("cuda emulator: cannot load a module: {reason:?}");
        }
        require(!handle.is_null(), Error::INVALID_IMAGE)?;
        Ok(Self { handle: handle as usize, _file: file })
    }

    fn base(&self) -> usize {
        let link_map = self.information(libc::RTLD_DI_LINKMAP);
        // SAFETY: a `link_map` starts with the address that the library was loaded at.
        unsafe { link_map.cast::<usize>().read() }
    }

    fn information(&self, request: i32) -> *mut c_void {
        let mut answer = ptr::null_mut::<c_void>();
        // SAFETY: the library is open, and both requests that we make are answered with a pointer.
        unsafe { libc::dlinfo(self.handle as _, request, (&raw mut answer).cast()) };
        answer
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: every launch holds the image, so none of its code is running.
        unsafe { libc::dlclose(self.handle as _) };
    }
}
