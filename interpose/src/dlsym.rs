//! Our `dlsym`, which gives hooks to those who look up the driver's functions or MPI's.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{self, NonNull};

use crate::inside::Inside;
use crate::loader::{Object, loaded, look_up, look_up_loudly, next, own, real_dlsym};
use crate::trampoline::Address;
use crate::{cuda, mpi};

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
    let wants_real =
        is_driver && Object::at(caller).is_some_and(|caller| needs_the_drivers_own(&caller, name));
    if Some(found) == own(name) {
        let hidden = || hooked.or_else(|| look_up_loudly(libc::RTLD_NEXT, name));
        return (hooked.is_none() || wants_real).then(hidden);
    }
    if Some(found) != hooked || wants_real {
        return None;
    }
    if is_driver { Some(cuda::hook_for_export(name, found)) } else { own(name) }.map(Some)
}

/// UCX patches the code of the allocation functions that it finds, and gives up on ours. A wrapper
/// behind us, as in MPICH, is looking for what to call next, and our hook has called the wrapper.
fn needs_the_drivers_own(caller: &Object, name: &CStr) -> bool {
    let wrapper = next(name).and_then(|wrapper| Object::at(wrapper.as_ptr()));
    caller.name_starts_with(b"libucm") || wrapper.is_some_and(|wrapper| wrapper.base == caller.base)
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
