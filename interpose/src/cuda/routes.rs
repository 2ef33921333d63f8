//! The three routes to a hook: an exported name, `dlsym`, and `cuGetProcAddress`.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{self, NonNull};

use onstream_driver::Status;
use onstream_driver::entry_points::{Class, base_name, class_of};
use onstream_driver::types::{GET_PROC_ADDRESS_LEGACY_STREAM, GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM};
use onstream_engine::device::Stream;

use super::{Call, default_stream, driver, is_retired, next_symbol, own_symbol};
use crate::inside::Inside;
use crate::loader;
use crate::state::{self, with_state};
use crate::trampoline::{Address, Entry, Route, Symbol, stub_for};

macro_rules! exports {
    (
        understood: [$($understood:ident)*], harmless: [$($harmless:ident)*], settles: [$($settles:ident)*],
        works: [$($works:ident)*], uploads: [$($uploads:ident)*], shares: [$($shares:ident)*],
    ) => {
        const UNDERSTOOD: &[&str] = &[$(stringify!($understood)),*];

        mod stubs {
            $(stub!($settles, stringify!($settles) => super::settles);)*
            $(stub!($works, stringify!($works) => super::works);)*
            $(stub!($uploads, stringify!($uploads) => super::uploads);)*
            $(stub!($shares, stringify!($shares) => super::shares);)*
        }
    };
}
onstream_driver::with_entry_points!(exports);

fn settles(entry: &Entry) -> Route {
    route(entry, Class::Settles)
}

fn works(entry: &Entry) -> Route {
    route(entry, Class::Works)
}

fn uploads(entry: &Entry) -> Route {
    route(entry, Class::Uploads)
}

fn shares(entry: &Entry) -> Route {
    route(entry, Class::Shares)
}

fn route(entry: &Entry, class: Class) -> Route {
    extern "C" fn not_found() -> Status {
        Status::NOT_FOUND
    }
    let inside = Inside::enter();
    let Some(real) = entry.symbol.get(next_symbol) else {
        return Route(NonNull::new(not_found as *mut c_void).expect("a function has an address"), None);
    };
    super::locations::note_mapping();
    if !inside.is_nested && !is_retired() {
        super::headroom::everywhere(|| loads_or_unmaps(entry.symbol.name()));
        super::headroom::before_blocking(Stream::LEGACY, || is_synchronous_transfer(entry.symbol.text()));
        before(class);
    }
    Route(real, Some(inside))
}

/// Whether it is one of those that wait for the whole GPU.
fn loads_or_unmaps(name: &CStr) -> bool {
    ["cuModuleLoad", "cuIpcCloseMemHandle"].iter().any(|start| name.to_bytes().starts_with(start.as_bytes()))
}

fn is_synchronous_transfer(name: &str) -> bool {
    (name.starts_with("cuMemcpy") || name.starts_with("cuMemset")) && !name.contains("Async")
}

/// For a call that has no hook of its own, or that its hook does not follow.
pub fn before(class: Class) {
    let _traced = (class == Class::Settles && !state::is_settled()).then(crate::trace::settling);
    with_state(|state| {
        if class == Class::Settles {
            state.engine.settle();
            state.locations.forget();
        } else {
            state.engine.before_opaque_work();
        }
        if matches!(class, Class::Uploads | Class::Shares) {
            state.engine.timeline.upload_unseen();
        }
        state.engine.timeline.exposure.shares |= class == Class::Shares;
    });
}

/// A stub for a function that we know by its class at most.
fn hook_by_class(name: &str, real: Address) -> Address {
    let route = match class_of(name) {
        Some(Class::Harmless) => return real,
        Some(Class::Settles) => settles,
        Some(Class::Works) => works,
        Some(Class::Uploads) | None => uploads,
        // A version that is newer than our hook could do anything that the hook was there to see.
        Some(Class::Shares | Class::Understood) => shares,
    };
    stub_for(name, real, route).unwrap_or_else(|| {
        before(Class::Shares);
        real
    })
}

thread_local! {
    static IS_LOOKED_UP: Cell<bool> = const { Cell::new(false) };
}

/// What a hook calls: the next definition of its name, or the driver's own for a caller that looked that up.
#[inline]
pub fn onward([next, own]: &[Symbol; 2]) -> Option<Address> {
    if IS_LOOKED_UP.replace(false) { own.get(own_symbol) } else { next.get(next_symbol) }
}

/// The caller would have gone past a wrapper that is behind us. It may be inside that wrapper's library, as
/// the runtime is under MPICH's `cudaFree`, and hold the lock that the wrapper takes.
fn hook_past_wrappers(export: &CStr) -> Option<Address> {
    fn looked_up(entry: &Entry) -> Route {
        IS_LOOKED_UP.set(true);
        Route(entry.symbol.get(loader::own).expect("the stub was made for a hook"), None)
    }
    let (hook, name) = (loader::own(export)?, export.to_str().ok()?);
    if next_symbol(export) == own_symbol(export) {
        return Some(hook);
    }
    UNDERSTOOD.contains(&name).then(|| stub_for(name, hook, looked_up))?
}

/// What `dlsym` should give for the driver's export `name`, which is at `real`.
pub fn hook_for_export(name: &CStr, real: Address) -> Address {
    hook_past_wrappers(name).unwrap_or_else(|| hook_by_class(base_name(&name.to_string_lossy()), real))
}

/// A version of CUDA in which the plain name stands for this export.
fn version_of(export: &str) -> c_int {
    match export {
        "cuCtxDestroy" | "cuEventDestroy" | "cuStreamDestroy" => 2000,
        "cuMemHostRegister" => 4000,
        "cuDevicePrimaryCtxRelease" | "cuDevicePrimaryCtxReset" => 7000,
        "cuGraphInstantiate" => 10000,
        "cuGraphExecUpdate" => 10020,
        "cuGraphInstantiate_v2" => 11000,
        "cuGetProcAddress" => 11030,
        "cuStreamBeginCaptureToGraph" | "cuStreamBeginCaptureToGraph_ptsz" => 12030,
        "cuCtxSynchronize_v2" => 13000,
        "cuLaunchHostFunc_v2" | "cuLaunchHostFunc_v2_ptsz" => 13020,
        _ => 12000,
    }
}

/// The driver chose a function by name, version and flags. It has the signature of one of our hooks
/// if the driver chooses the same for that hook's version and flags.
fn hook_for_procedure(name: &CStr, real: Address) -> Address {
    let base = name.to_string_lossy();
    let class = class_of(&base);
    let is_same_function = |export: &&&str| {
        let flags = match default_stream(export) {
            Stream::PER_THREAD => GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
            _ => GET_PROC_ADDRESS_LEGACY_STREAM,
        };
        let mut found = ptr::null_mut();
        // SAFETY: the name is a C string, and the call writes only `found`.
        let _ = unsafe {
            (driver().cuGetProcAddress)(name.as_ptr(), &mut found, version_of(export), flags.into())
        };
        found == real.as_ptr()
    };
    let exports = if class == Some(Class::Understood) { UNDERSTOOD } else { &[] };
    let export = exports.iter().filter(|export| base_name(export) == base).find(is_same_function);
    export
        .and_then(|&export| hook_past_wrappers(&CString::new(export).ok()?))
        .unwrap_or_else(|| hook_by_class(&base, real))
}

/// # Safety
/// `name` and `result` are as `cuGetProcAddress` takes them.
unsafe fn get_procedure(
    call: &Call<impl Fn() -> Status>,
    name: *const c_char,
    result: *mut *mut c_void,
) -> Status {
    let status = call.run();
    // SAFETY: the driver has accepted both pointers.
    unsafe {
        if status.is_success()
            && let Some(real) = NonNull::new(*result)
        {
            *result = hook_for_procedure(CStr::from_ptr(name), real).as_ptr();
        }
    }
    status
}

// MPI may be the first to initialise a runtime that the program then uses.
hook! { always [cuGetProcAddress] (name: *const c_char, result: *mut *mut c_void, version: c_int, flags: u64) |call| {
    // SAFETY: these are the call's own arguments.
    unsafe { get_procedure(&call, name, result) }
}}

hook! { always [cuGetProcAddress_v2] (name: *const c_char, result: *mut *mut c_void, version: c_int, flags: u64, detail: *mut c_int) |call| {
    // SAFETY: these are the call's own arguments.
    unsafe { get_procedure(&call, name, result) }
}}
