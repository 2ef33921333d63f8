//! How an MPI call reaches us, and how we pass one on.
//!
//! ```text
//!                                a front end ---\
//! MPI_X -> [a PMPI tool behind us] -> PMPI_X ---> [an _enqueuev tool] -> PMPIX_X_enqueuev -> the engine
//!                                        \------> the library's PMPI_X, if not rerouted
//! ```

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::NonNull;
use std::sync::OnceLock;

use onstream_abi::{Library, MpiError};

use super::{Blocking, Job};
use crate::inside::Inside;
use crate::trampoline::{Address, Entry, Route, Symbol};
use crate::{loader, node, state};

/// A handle as it arrives in a register. [`onstream_abi::Mpi::handle`] makes sense of it.
pub type Raw = usize;
/// A pointer to handles or statuses, whose layout depends on the ABI.
pub type Opaque = *mut c_void;

pub const SUCCESS: c_int = 0;

pub fn code_of(result: Result<(), MpiError>) -> c_int {
    result.map_or_else(|MpiError(code)| code, |()| SUCCESS)
}

pub fn result_of(code: c_int) -> Result<(), MpiError> {
    if code == SUCCESS { Ok(()) } else { Err(MpiError(code)) }
}

pub fn library() -> Option<&'static Library> {
    static LIBRARY: OnceLock<Library> = OnceLock::new();
    if LIBRARY.get().is_none() && LIBRARY.set(Library::find()?).is_ok() {
        super::absent::withdraw_exports(LIBRARY.get()?);
    }
    LIBRARY.get()
}

/// The MPI library's own definition.
pub fn own_symbol(name: &CStr) -> Option<Address> {
    let _inside = Inside::enter();
    library()?.symbol(name)
}

#[inline]
pub fn real_address(symbol: &Symbol) -> Address {
    symbol
        .get(|name| own_symbol(name).or_else(|| in_a_stand_in(name)))
        .unwrap_or_else(|| missing(&symbol.name()[1..]))
}

#[cold]
fn missing(name: &CStr) -> ! {
    node::die(&format!("the program called {}, which its MPI does not have", name.to_string_lossy()))
}

/// A stand-in for MPI may lack the profiling names, and all that we know an MPI by.
#[cold]
fn in_a_stand_in(profiled: &CStr) -> Option<Address> {
    [profiled, &profiled[1..]].into_iter().find_map(|name| Library::defining(name)?.symbol(name))
}

/// The library's function `PMPI_$name`.
macro_rules! real {
    ($name:ident($($type:ty),*) -> $result:ty) => {{
        static REAL: $crate::trampoline::Symbol = symbol!("PMPI_", stringify!($name));
        std::mem::transmute::<$crate::trampoline::Address, unsafe extern "C" fn($($type),*) -> $result>($crate::mpi::export::real_address(&REAL))
    }};
    ($name:ident($($type:ty),*)) => { real!($name($($type),*) -> std::ffi::c_int) };
}

/// `MPI_X` and `MPIX_X` go to a tool that was loaded after us, or else to our profiling name.
pub fn to_tool_or_twin(entry: &Entry) -> Route {
    let _inside = Inside::enter();
    let name = entry.symbol.name();
    let twin = CString::new([b"P", name.to_bytes()].concat()).expect("a name has no NUL");
    let tool = loader::next(name).filter(|&next| library().is_some() && Some(next) != own_symbol(name));
    entry.bypass(tool.or_else(|| loader::own(&twin)).unwrap_or_else(|| missing(name)))
}

/// The tool that wraps an `_enqueuev` function, in front of us or behind.
pub fn enqueuev_tool(name: &CStr) -> Option<Address> {
    loader::look_up(libc::RTLD_DEFAULT, name)
        .filter(|&first| Some(first) != loader::own(name))
        .or_else(|| loader::next(name))
}

/// Whether a tool wraps an `_enqueuev` function.
pub struct Tool {
    function: Symbol,
    exists: OnceLock<bool>,
}

impl Tool {
    pub const fn new(function: Symbol) -> Self {
        Self { function, exists: OnceLock::new() }
    }

    pub fn exists(&self) -> bool {
        *self.exists.get_or_init(|| enqueuev_tool(self.function.name()).is_some())
    }

    #[inline(always)]
    pub fn may_exist(&self) -> bool {
        self.exists.get() != Some(&false)
    }
}

/// The public `MPIX_$name_enqueuev`, which may be a tool's.
macro_rules! enqueuev {
    ($name:ident($($type:ty),*)) => {{
        static PUBLIC: $crate::trampoline::Symbol = symbol!("MPIX_", stringify!($name), "_enqueuev");
        let found = PUBLIC.get(|name| $crate::mpi::export::enqueuev_tool(name).or_else(|| $crate::loader::own(name)));
        std::mem::transmute::<
            $crate::trampoline::Address,
            unsafe extern "C" fn($($type,)* std::ffi::c_int, *mut std::ffi::c_void) -> std::ffi::c_int,
        >(found.expect("we export it"))
    }};
}

/// A call of the program, between `MPI_Init` and the end of `MPI_Finalize`.
pub struct Call<'a, F> {
    pub job: &'static Job,
    pub inside: &'a Inside,
    /// Gives the call to the library as it came.
    pub real: F,
}

impl<F: Fn() -> c_int> Call<'_, F> {
    /// For a call that we do not reroute, and that may communicate or touch a buffer.
    #[inline]
    pub fn pass(&self) -> c_int {
        state::settle(self.inside);
        (self.real)()
    }
}

/// Exports `MPI_$name` and `PMPI_$name`. With `enqueued`, also the two `_enqueuev` forms: `on` a
/// communicator, or `if` the call has a request of ours. They run `$queued` for a stream or a graph.
macro_rules! export {
    ($name:ident $parameters:tt |$call:ident| $body:expr) => {
        const _: () = {
            export!(@run $name $parameters |$call| $body);
            export!(@profiled $name $parameters {});
        };
    };
    ($name:ident $parameters:tt enqueued on $comm:ident, |$queue:ident| $queued:expr, |$call:ident| $body:expr) => {
        export! {
            @enqueued $name $parameters Some($comm), |_job| true,
            |queued| { let $queue = &queued.open()?; $queued }, |$call| $body
        }
    };
    ($name:ident $parameters:tt enqueued if |$job:ident| $is_ours:expr, queued |$queue:ident| $queued:expr, |$call:ident| $body:expr) => {
        export! { @enqueued $name $parameters None, |$job| $is_ours, |queued| { let $queue = &queued.open()?; $queued }, |$call| $body }
    };
    ($name:ident $parameters:tt enqueued if |$job:ident| $is_ours:expr, |$call:ident| $body:expr) => {
        export! { @enqueued $name $parameters None, |$job| $is_ours, |queued| queued.open()?.refuse_all(), |$call| $body }
    };
    (@enqueued $name:ident($($argument:ident: $type:ty),*) $comm:expr, |$job:ident| $is_ours:expr, |$queue:ident| $queued:expr, |$call:ident| $body:expr) => {
        const _: () = {
            export!(@run $name($($argument: $type),*) |$call| $body);
            export!(@profiled $name($($argument: $type),*) {
                static TOOL: $crate::mpi::export::Tool = $crate::mpi::export::Tool::new(symbol!("MPIX_", stringify!($name), "_enqueuev"));
                #[inline(never)]
                #[allow(clippy::too_many_arguments, reason = "the standard fixes them")]
                unsafe extern "C" fn by_enqueuev($($argument: $type),*) -> std::ffi::c_int {
                    // SAFETY: the same call.
                    unsafe {
                        if (TOOL.exists() || $crate::mpi::queues::any_is_bound())
                            && let Some((queue_type, mut stream)) = $crate::mpi::queues::queue_of_plain_call($comm, |$job| $is_ours)
                        {
                            let queue = stream.as_mut().map_or(std::ptr::null_mut(), |stream| std::ptr::from_mut(stream).cast());
                            return enqueuev!($name($($type),*))($($argument,)* queue_type, queue);
                        }
                        run($($argument),*)
                    }
                }
                // With neither a tool nor a stream, `_enqueuev` would only call `run`.
                if TOOL.may_exist() || $crate::mpi::queues::any_is_bound() {
                    return by_enqueuev($($argument),*);
                }
            });
            export!(@unopened $name($($argument: $type),*) $comm, |$queue| $queued);
        };
    };
    (@run $name:ident($($argument:ident: $type:ty),*) |$call:ident| $body:expr) => {
        #[allow(clippy::too_many_arguments, reason = "the standard fixes them")]
        unsafe extern "C" fn run($($argument: $type),*) -> std::ffi::c_int {
            $crate::report::tally::name_call(concat!("MPI_", stringify!($name)));
            let inside = $crate::inside::Inside::enter();
            // SAFETY: this export has the signature of the function of its name, and passes on what it got.
            let real = || unsafe {
                let _blocking = $crate::mpi::Blocking::in_call(stringify!($name));
                real!($name($($type),*))($($argument),*)
            };
            let Some(job) = $crate::mpi::Job::active() else { return real() };
            let _traced = traced_call!(concat!("MPI_", stringify!($name)), inside.is_nested);
            let $call = $crate::mpi::export::Call { job, inside: &inside, real };
            // SAFETY: the arguments are the program's, and the standard says what each points to.
            #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
            unsafe { $body }
        }
    };
    (@profiled $name:ident($($argument:ident: $type:ty),*) $first:block) => {
        stub!(front, "MPI_", stringify!($name) => $crate::mpi::export::to_tool_or_twin);

        #[unsafe(export_name = concat!("PMPI_", stringify!($name)))]
        unsafe extern "C" fn profiled($($argument: $type),*) -> std::ffi::c_int {
            // SAFETY: the same call.
            #[allow(clippy::macro_metavars_in_unsafe)]
            unsafe {
                $first
                run($($argument),*)
            }
        }
    };
    (@enqueuev $name:ident $parameters:tt $comm:expr, |$queue:ident| $queued:expr) => {
        export!(@unopened $name $parameters $comm, |queued| { let $queue = &queued.open()?; $queued });
    };
    (@unopened $name:ident($($argument:ident: $type:ty),*) $comm:expr, |$queue:ident| $queued:expr) => {
        stub!(enqueuev_front, "MPIX_", stringify!($name), "_enqueuev" => $crate::mpi::export::to_tool_or_twin);

        #[unsafe(export_name = concat!("PMPIX_", stringify!($name), "_enqueuev"))]
        unsafe extern "C" fn enqueuev(
            $($argument: $type,)* queue_type: std::ffi::c_int, queue: *mut std::ffi::c_void
        ) -> std::ffi::c_int {
            $crate::report::tally::name_call(concat!("MPIX_", stringify!($name), "_enqueuev"));
            // SAFETY: the arguments are the program's, and our header says what each points to.
            #[allow(clippy::macro_metavars_in_unsafe)]
            unsafe {
                static FUNCTION: $crate::trace::Function = $crate::trace::Function::new(concat!("MPIX_", stringify!($name), "_enqueuev"));
                $crate::mpi::queues::QueueCall::run((stringify!($name), &FUNCTION), $comm, queue_type, queue, #[inline(always)] |$queue| $queued)
                    .unwrap_or_else(|| run($($argument),*))
            }
        }
    };
}

macro_rules! stubs {
    (understood: [$($understood:ident)*], harmless: [$($harmless:ident)*], settles: [$($settles:ident)*], shares: [$($shares:ident)*],) => {
        $(stubs!($settles => settles);)*
        $(stubs!($shares => shares);)*
    };
    ($name:ident => $route:ident) => {
        const _: () = {
            stub!(front, "MPI_", stringify!($name) => to_tool_or_twin);
            stub!(profiled, "PMPI_", stringify!($name) => $route);
        };
    };
}
onstream_abi::with_entry_points!(stubs);

pub fn settles(entry: &Entry) -> Route {
    let inside = Inside::enter();
    state::settle(&inside);
    if !inside.is_nested {
        // The trampoline ends it.
        std::mem::forget(Blocking::in_call(entry.symbol.text().trim_start_matches("PMPI_")));
    }
    Route(real_address(&entry.symbol), Some(inside))
}

fn shares(entry: &Entry) -> Route {
    let route = settles(entry);
    state::with_state(|state| state.engine.timeline.exposure.shares = true);
    route
}

stub!(wtime_front, "MPI_Wtime" => to_tool_or_twin);

#[unsafe(no_mangle)]
extern "C" fn PMPI_Wtime() -> f64 {
    crate::report::tally::name_call("MPI_Wtime");
    let inside = Inside::enter();
    crate::clocks::before_mpi_clock(&inside);
    // SAFETY: the standard fixes the signature.
    unsafe { real!(Wtime() -> f64)() }
}

/// The length of the program's array, unless it is negative, or the array is null and not empty.
pub fn array_len<T>(count: c_int, array: *const T) -> Option<usize> {
    usize::try_from(count).ok().filter(|&count| count == 0 || !array.is_null())
}

/// Stores a result where the program asked for it. The library has been given any null pointer.
///
/// # Safety
/// `place` is null or writable.
pub unsafe fn put<T>(place: *mut T, value: T) {
    if let Some(place) = NonNull::new(place) {
        // SAFETY: by the caller's word.
        unsafe { place.write(value) };
    }
}
