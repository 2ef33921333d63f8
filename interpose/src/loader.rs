//! Our `dlsym`, and look-ups that go past it.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, NonNull};

use crate::inside::Inside;
use crate::trampoline::{Address, Symbol};
use crate::{cuda, mpi};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

fn real_dlsym() -> Address {
    static DLSYM: Symbol = symbol!("dlsym");
    let find = |name: &CStr| {
        // SAFETY: both strings are C strings. Every x86-64 glibc has this version of `dlsym`.
        NonNull::new(unsafe { libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), c"GLIBC_2.2.5".as_ptr()) })
    };
    DLSYM.get(find).expect("the C library has no dlsym")
}

/// Sets `dlerror` as a failed `dlsym` does.
fn look_up_loudly(handle: *mut c_void, name: &CStr) -> Option<Address> {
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
        Self::at(answer as *const c_void).expect("this library is loaded")
    }

    /// UCX patches the code of the allocation functions that it finds, and gives up on ours. A wrapper
    /// behind us, as in MPICH, is looking for what to call next, and our hook has called the wrapper.
    fn needs_the_drivers_own(&self, name: &CStr) -> bool {
        let wrapper = next(name).and_then(|wrapper| Self::at(wrapper.as_ptr()));
        self.name_starts_with(b"libucm") || wrapper.is_some_and(|wrapper| wrapper.base == self.base)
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

/// `RTLD_NEXT` depends on the return address, so anything but our own answer is a tail jump.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    naked_asm!(
        "mov rdx, [rsp]",
        "push rdi",
        "push rsi",
        "push rdx",
        "call {answer}",
        "pop rsi",
        "pop rsi",
        "pop rdi",
        "test rdx, rdx",
        "jnz 2f",
        "ret",
        "2: jmp rdx",
        answer = sym answer,
    )
}

#[repr(C)]
struct Answer {
    address: *mut c_void,
    pass_to: Option<Address>,
}

extern "C" fn answer(handle: *mut c_void, name: *const c_char, caller: *const c_void) -> Answer {
    // SAFETY: `dlsym` takes a C string.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    match name.and_then(|name| redirect(handle, name, caller)) {
        Some(address) => Answer { address: address.map_or(ptr::null_mut(), NonNull::as_ptr), pass_to: None },
        None => Answer { address: ptr::null_mut(), pass_to: Some(real_dlsym()) },
    }
}

/// Gives our hook to whoever would get the hooked function, and hides exports that have nothing
/// behind them. `None` leaves the look-up to the C library.
fn redirect(handle: *mut c_void, name: &CStr, caller: *const c_void) -> Option<Option<Address>> {
    let is_driver = match name.to_bytes() {
        [b'c', b'u', b'A'..=b'Z', ..] => true,
        [b'M', b'P', b'I', b'_', ..] | [b'P', b'M', b'P', b'I', b'_', ..] => false,
        _ => return None,
    };
    if handle == libc::RTLD_NEXT {
        return (!is_driver).then(|| past_a_tool(name, caller)).flatten().map(Some);
    }
    // The driver's hooks must reach a CUDA runtime even if MPI is the first to initialise it.
    let inside = Inside::enter();
    if inside.is_nested && !is_driver {
        return None;
    }
    let hooked = if is_driver { cuda::own_symbol(name) } else { mpi::own_symbol(name) };
    let found = look_up(handle, name)?;
    let wants_real = is_driver && Object::at(caller).is_some_and(|caller| caller.needs_the_drivers_own(name));
    if Some(found) == own(name) {
        let hidden = || hooked.or_else(|| look_up_loudly(libc::RTLD_NEXT, name));
        return (hooked.is_none() || wants_real).then(hidden);
    }
    if Some(found) != hooked || wants_real {
        return None;
    }
    if is_driver { Some(cuda::hook_for_export(name, found)) } else { own(name) }.map(Some)
}

/// The start of the loader's `struct link_map`.
#[repr(C)]
struct Link {
    base: usize,
    path: *const c_char,
    dynamic_section: usize,
    next: *const Link,
}

/// A tool between us and MPI asks for the next `MPI_X` or `PMPI_X`. If that is the library's own,
/// it gets our `PMPI_X`, as it would by linking to that name.
fn past_a_tool(name: &CStr, caller: *const c_void) -> Option<Address> {
    const RTLD_DL_LINKMAP: std::ffi::c_int = 2;
    let _inside = Inside::enter();
    let library = mpi::library()?.path();
    let mut between = Vec::new();
    // SAFETY: the call writes only its two results, and the loader links every object to the next.
    unsafe {
        let mut link = ptr::null_mut();
        libc::dladdr1(caller, &mut std::mem::zeroed(), &mut link, RTLD_DL_LINKMAP);
        let mut link = link.cast::<Link>().as_ref()?.next.as_ref()?;
        while CStr::from_ptr(link.path) != library {
            between.push(CStr::from_ptr(link.path));
            link = link.next.as_ref()?;
        }
    }
    let defines = |path| {
        let found = loaded(path).and_then(|handle| look_up(handle.as_ptr(), name));
        found.and_then(|found| Object::at(found.as_ptr())).is_some_and(|object| object.path == path)
    };
    if between.into_iter().any(defines) {
        return None;
    }
    let plain = name.to_bytes().strip_prefix(b"P").unwrap_or(name.to_bytes());
    own(&std::ffi::CString::new([b"P", plain].concat()).ok()?)
}
