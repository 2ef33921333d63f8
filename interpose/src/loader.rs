//! Look-ups that go past our own [`dlsym`](crate::dlsym).

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

use crate::trampoline::{Address, Symbol};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

pub fn real_dlsym() -> Address {
    static DLSYM: Symbol = symbol!("dlsym");
    let find = |name: &CStr| {
        // SAFETY: both strings are C strings. Every x86-64 glibc has this version of `dlsym`.
        NonNull::new(unsafe { libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), c"GLIBC_2.2.5".as_ptr()) })
    };
    DLSYM.get(find).expect("the C library has no dlsym")
}

/// Sets `dlerror` as a failed `dlsym` does.
pub fn look_up_loudly(handle: *mut c_void, name: &CStr) -> Option<Address> {
    // SAFETY: the address is the C library's `dlsym`, and handles come from it or from its caller.
    NonNull::new(unsafe { std::mem::transmute::<Address, Dlsym>(real_dlsym())(handle, name.as_ptr()) })
}

/// A miss must leave no message for the program's next `dlerror`.
fn quietly(found: Option<Address>) -> Option<Address> {
    if found.is_none() {
        // SAFETY: this only clears the calling thread's message.
        unsafe { libc::dlerror() };
    }
    found
}

pub fn look_up(handle: *mut c_void, name: &CStr) -> Option<Address> {
    quietly(look_up_loudly(handle, name))
}

/// The definition that ours hides.
pub fn next(name: &CStr) -> Option<Address> {
    look_up(libc::RTLD_NEXT, name)
}

/// A handle on a library that is loaded already, which then stays loaded.
pub fn loaded(name: &CStr) -> Option<Address> {
    // SAFETY: the name is a C string, and with RTLD_NOLOAD no new code is loaded or run.
    quietly(NonNull::new(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }))
}

/// The shared object, or the executable, that an address lies in.
pub struct Object {
    pub base: usize,
    pub path: &'static CStr,
}

impl Object {
    pub fn at(address: *const c_void) -> Option<Self> {
        // SAFETY: zero is a value of `Dl_info`, and on success its path is a C string of the loader's.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut info) != 0)
                .then(|| Self { base: info.dli_fbase.addr(), path: CStr::from_ptr(info.dli_fname) })
        }
    }

    pub fn own() -> Self {
        Self::at(real_dlsym as *const c_void).expect("this library is loaded")
    }

    pub fn name_starts_with(&self, prefix: &[u8]) -> bool {
        self.path.to_bytes().rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(prefix))
    }
}

/// Our export of that name.
pub fn own(name: &CStr) -> Option<Address> {
    static HANDLE: Symbol = symbol!("");
    look_up(HANDLE.get(|_| loaded(Object::own().path))?.as_ptr(), name)
}
