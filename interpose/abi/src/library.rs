//! Finding the shared object that implements MPI in this process.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;
use std::ptr::NonNull;
use std::slice;

/// Only an MPI defines this. Fortran bindings and profiling tools merely call `PMPI_` functions,
/// and those that wrap some, as we do, have no reason to wrap this one.
const MARKER: &CStr = c"PMPI_Get_version";

/// A loaded MPI of any ABI. It stays loaded for the rest of the process.
#[derive(Clone, Debug)]
pub struct Library {
    handle: NonNull<c_void>,
    object: LoadedObject,
}

// SAFETY: the handle is never closed, and the loader lets any thread look symbols up in it.
unsafe impl Send for Library {}
// SAFETY: as for `Send`; no method changes the value.
unsafe impl Sync for Library {}

impl Library {
    /// The MPI that the loader would bind calls to, or else the first that was opened with
    /// `RTLD_LOCAL`. There can be two, as when `libmpi_abi` wraps a `libmpi`. Makes no MPI call.
    pub fn find() -> Option<Self> {
        let global = global(MARKER).and_then(|marker| {
            loaded_objects().into_iter().find(|object| object.addresses.contains(&marker.addr().get()))
        });
        global.and_then(|object| Self::open_if_it_defines(object, MARKER)).or_else(|| Self::defining(MARKER))
    }

    /// The first library other than this code's that defines `name`. For a stand-in such as a serial
    /// stub, which has only the functions that its program calls.
    pub fn defining(name: &CStr) -> Option<Self> {
        let mut others =
            loaded_objects().into_iter().filter(|object| !object.addresses.contains(&MARKER.as_ptr().addr()));
        others.find_map(|object| Self::open_if_it_defines(object, name))
    }

    fn open_if_it_defines(object: LoadedObject, name: &CStr) -> Option<Self> {
        // SAFETY: the path is a C string, and with RTLD_NOLOAD no new code is loaded or run.
        let handle = unsafe { libc::dlopen(object.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        let handle = found(handle)?;
        let library = Self { handle, object };
        if library.symbol(name).is_some() {
            return Some(library);
        }
        // SAFETY: this returns the reference taken above, and nothing found through it is kept.
        unsafe { libc::dlclose(handle.as_ptr()) };
        None
    }

    /// The path that the library was loaded from.
    pub fn path(&self) -> &CStr {
        &self.object.path
    }

    /// This library's own definition of `name`: never an interposer's, nor a dependency's.
    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open and the name is a C string.
        let address = found(unsafe { libc::dlsym(self.handle.as_ptr(), name.as_ptr()) })?;
        let is_own = self.object.addresses.contains(&address.addr().get());
        is_own.then_some(address)
    }

    /// Where the program and the library both take the library's variable `name` to be. An
    /// executable that names it holds a copy, which replaces the original.
    pub(crate) fn variable(&self, name: &CStr) -> Option<usize> {
        let original = self.symbol(name)?;
        Some(global(name).unwrap_or(original).as_ptr().expose_provenance())
    }
}

fn global(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: RTLD_DEFAULT is always a valid handle, and the name is a C string.
    found(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}

/// Checks a result of the loader, leaving no message behind for the program's next `dlerror`.
fn found(result: *mut c_void) -> Option<NonNull<c_void>> {
    if result.is_null() {
        // SAFETY: this only clears the calling thread's message.
        unsafe { libc::dlerror() };
    }
    NonNull::new(result)
}

#[derive(Clone, Debug)]
struct LoadedObject {
    path: CString,
    addresses: Range<usize>,
}

impl LoadedObject {
    /// `None` for the executable, which has no name: calls to an MPI inside it never reach us.
    fn describe(info: &libc::dl_phdr_info) -> Option<Self> {
        // SAFETY: the loader gives every object a C string and `dlpi_phnum` program headers.
        let (path, headers) = unsafe {
            (CStr::from_ptr(info.dlpi_name), slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()))
        };
        let segments = || headers.iter().filter(|it| it.p_type == libc::PT_LOAD);
        let absolute = |offset: u64| usize::try_from(info.dlpi_addr.wrapping_add(offset)).ok();
        let start = absolute(segments().map(|it| it.p_vaddr).min()?)?;
        let end = absolute(segments().map(|it| it.p_vaddr + it.p_memsz).max()?)?;
        (!path.is_empty()).then(|| Self { path: path.to_owned(), addresses: start..end })
    }
}

/// Lists first and opens later: `dlopen` inside the callback takes the loader's locks out of order.
fn loaded_objects() -> Vec<LoadedObject> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `to` is the vector below.
        let (info, objects) = unsafe { (&*info, &mut *to.cast::<Vec<LoadedObject>>()) };
        objects.extend(LoadedObject::describe(info));
        0
    }

    let mut objects = Vec::<LoadedObject>::new();
    // SAFETY: `visit` runs only during this call, while the vector is not otherwise in use.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut objects).cast()) };
    objects
}
