//! The hooks on the CUDA driver, and our own use of it.

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use onstream_driver::{Driver, Status};
use onstream_engine::Caller;
use onstream_engine::device::{Context, Stream};

use crate::inside::this_thread;
use crate::loader;
use crate::trampoline::{Address, Symbol};

/// Exports one hook under each name. `$body` runs only for the program's own calls, or with
/// `always` for MPI's too, and makes the real call through its [`Call`].
macro_rules! hook {
    ($($when:ident)? [] $($rest:tt)*) => {};
    ($($when:ident)? [$name:ident $($others:ident)*] ($($argument:ident: $type:ty),*) |$call:ident| $body:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> onstream_driver::Status {
            static REAL: [$crate::trampoline::Symbol; 2] = [symbol!(stringify!($name)), symbol!(stringify!($name))];
            $crate::report::tally::name_call(stringify!($name));
            let inside = $crate::inside::Inside::enter();
            let Some(real) = $crate::cuda::routes::onward(&REAL) else { return onstream_driver::Status::NOT_FOUND };
            // SAFETY: the hook has the signature of the function of its name, and passes on what it got.
            let run = || unsafe {
                std::mem::transmute::<$crate::trampoline::Address, unsafe extern "C" fn($($type),*) -> onstream_driver::Status>(real)($($argument),*)
            };
            let is_always = stringify!($($when)?) == "always";
            if (inside.is_nested && !is_always) || $crate::cuda::is_retired() {
                return run();
            }
            let $call = $crate::cuda::Call { run, real, default_stream: const { $crate::cuda::default_stream(stringify!($name)) } };
            $body
        }
        hook! { $($when)? [$($others)*] ($($argument: $type),*) |$call| $body }
    };
}

/// Calls the driver.
macro_rules! cuda {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: we pass only handles and device addresses that the driver or the program
        // gave us, and the host memory of each call outlives the driver's use of it.
        unsafe { ($crate::cuda::driver().$function)($($argument),*) }
    };
}

mod chain;
mod copies;
pub mod device;
mod downloads;
mod environment;
mod frees;
pub mod gates;
pub mod graphs;
pub mod headroom;
mod kernel;
mod launches;
mod locations;
mod memory;
mod routes;
mod runs;
mod sentinel;
mod signatures;
mod streams;
mod syncs;
pub mod ties;

pub use device::CudaDevice;
pub use frees::detach;

pub use locations::{Epoch, Locations, low_heap};
pub use routes::hook_for_export;
pub use signatures::Signatures;

/// A hooked call of the program.
struct Call<F> {
    /// Makes the call as it came.
    run: F,
    real: Address,
    /// What a null stream means to this function.
    default_stream: Stream,
}

impl<F: Fn() -> Status> Call<F> {
    fn run(&self) -> Status {
        (self.run)()
    }

    /// For a call that puts work on the stream. Not under the lock.
    #[inline]
    fn submitter(&self, handle: usize) -> (Caller, Stream) {
        headroom::on(self.stream(handle));
        (caller(), self.stream(handle))
    }

    fn stream(&self, handle: usize) -> Stream {
        if handle == 0 { self.default_stream } else { Stream(handle) }
    }
}

const fn default_stream(export: &str) -> Stream {
    match export.as_bytes() {
        [.., b'_', b'p', b't', _, _] => Stream::PER_THREAD,
        _ => Stream::LEGACY,
    }
}

static RETIRED: AtomicBool = AtomicBool::new(false);

/// No message will be rerouted any more, so the hooks need not look.
pub fn retire() {
    RETIRED.store(true, Relaxed);
}

#[inline]
fn is_retired() -> bool {
    RETIRED.load(Relaxed)
}

/// The driver library's own definition.
pub fn own_symbol(name: &CStr) -> Option<Address> {
    static LIBRARY: Symbol = symbol!("libcuda.so.1");
    loader::look_up(LIBRARY.get(loader::loaded)?.as_ptr(), name)
}

/// What a hook calls: that of an interposer after us, if there is one.
fn next_symbol(name: &CStr) -> Option<Address> {
    loader::next(name).or_else(|| own_symbol(name))
}

static DRIVER: OnceLock<Driver> = OnceLock::new();

/// For a hook, which has found the driver already.
#[inline]
fn driver() -> &'static Driver {
    // Not through a wrapper, which could take MPI's locks while we hold ours.
    // SAFETY: `own_symbol` returns the driver's functions, and the driver stays loaded.
    DRIVER.get_or_init(|| unsafe { Driver::bind(own_symbol) })
}

/// Cheap enough for every host message of a program that has no driver.
#[inline]
pub fn driver_if_loaded() -> Option<&'static Driver> {
    static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
    DRIVER.get().or_else(|| {
        let loads = libraries_ever_loaded();
        let is_news = LOADS_SEEN.load(Relaxed) != loads;
        LOADS_SEEN.store(loads, Relaxed);
        (is_news && own_symbol(c"cuInit").is_some()).then(driver)
    })
}

fn libraries_ever_loaded() -> u64 {
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `count` is the variable below.
        unsafe { *count.cast() = (*info).dlpi_adds };
        1
    }
    let mut count = 0u64;
    // SAFETY: `first` runs only during this call.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut count).cast()) };
    count
}

/// For a thread of ours. If the context is gone, the thread's later calls say so.
pub fn make_current(context: usize) {
    _ = cuda!(cuCtxSetCurrent(context));
}

#[inline]
pub fn caller() -> Caller {
    Caller { thread: this_thread(), context: Context(driver().current_context()) }
}
