//! `MPI_Init` and `MPI_Finalize`.

use std::ffi::c_int;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use onstream_abi::{Mpi, MpiError, NotFound};
use onstream_config::{HostMemory, Settings, Timers, environment};
use onstream_node::network::Secret;

use super::continuations::stand_in;
use super::export::{Opaque, SUCCESS, code_of, library, to_tool_or_twin};
use super::{continuations, lineage, probes, queues, requests};
use crate::inside::Inside;
use crate::state::with_state;
use crate::{clocks, cuda, node, report, say, trace};

/// The status with which bad settings end the job.
const BAD_SETTINGS: i32 = 2;

pub struct Job {
    pub mpi: Mpi,
    pub settings: Settings,
    /// Random, and the same on all ranks.
    pub id: u64,
    /// `None` if the system would give rank 0 no random bytes.
    pub secret: Option<Secret>,
    /// Nodes may still be several, by `ONSTREAM_NODE`.
    pub is_on_one_host: bool,
    /// Some rank writes a trace.
    pub is_traced: bool,
    pub rank: u32,
    pub size: u32,
    pub largest_tag: i32,
}

static JOB: OnceLock<Job> = OnceLock::new();
static IS_OVER: AtomicBool = AtomicBool::new(false);

impl Job {
    /// `None` with an unknown MPI too: every call then passes through.
    #[inline]
    pub fn active() -> Option<&'static Self> {
        JOB.get().filter(|_| !IS_OVER.load(Relaxed))
    }

    fn start(mpi: Mpi) -> Result<Self, MpiError> {
        let world = mpi.constants.comm_world;
        let (rank, size) = (mpi.comm_rank(world)?.unsigned_abs(), mpi.comm_size(world)?.unsigned_abs());
        let loaded = Settings::from_env();

        // Of the ranks that have something to say, the first says it.
        let bid = |has_something: bool| {
            if has_something { u64::from(size - rank) } else { 0 }
        };
        let has_warnings = loaded.as_ref().is_ok_and(|(_, warnings)| !warnings.is_empty());
        let host = BuildHasherDefault::<DefaultHasher>::new().hash_one(nix::unistd::gethostname().ok());
        let [a, b, c, d] =
            (rank == 0).then(Secret::random).and_then(Result::ok).map_or([0; 4], |secret| secret.0);
        let id = RandomState::new().hash_one(rank);
        let traces = loaded.as_ref().is_ok_and(|(settings, _)| settings.trace.is_some());
        let mut votes = [bid(loaded.is_err()), bid(has_warnings), bid(traces), id, host, !host, a, b, c, d];
        mpi.allreduce_max_u64(world, &mut votes)?;
        let [first_error, first_warning, first_trace, id, last_host, first_host, secret @ ..] = votes;
        let (secret, is_on_one_host) =
            ((secret != [0; 4]).then_some(Secret(secret)), last_host == !first_host);

        match loaded {
            Ok((settings, warnings)) if first_error == 0 => {
                warnings.iter().filter(|_| first_warning == bid(true)).for_each(say);
                Ok(Self {
                    largest_tag: mpi.tag_upper_bound()?,
                    mpi,
                    settings,
                    id,
                    secret,
                    is_on_one_host,
                    is_traced: first_trace != 0,
                    rank,
                    size,
                })
            }
            loaded => {
                loaded.err().into_iter().filter(|_| first_error == bid(true)).for_each(say);
                // SAFETY: the call takes no arguments, and every rank makes it.
                unsafe { real!(Finalize())() };
                std::process::exit(BAD_SETTINGS)
            }
        }
    }
}

pub fn has_begun() -> bool {
    JOB.get().is_some()
}

/// Tells a user who has asked for rerouting why there is none.
pub fn say_if_asked(cause: impl std::fmt::Display) {
    if [environment::MODE, environment::CONFIG].into_iter().any(|name| std::env::var_os(name).is_some()) {
        say(format_args!("nothing is rerouted: {cause}"));
    }
}

/// `real` is given the thread level that we need, if any.
fn init(real: impl FnOnce(Option<c_int>) -> c_int) -> c_int {
    let inside = Inside::enter();
    let level = stand_in::level_needed();
    let code = real(level);
    // One of the library's two initialisers may call the other.
    if code != SUCCESS || inside.is_nested {
        return code;
    }
    let mpi = match library().ok_or(NotFound::NotLoaded).and_then(Mpi::bind) {
        Ok(mpi) => mpi,
        Err(reason) => {
            say_if_asked(reason);
            cuda::retire();
            return code;
        }
    };
    let started = Job::start(mpi).and_then(|job| {
        clocks::LOOSE.store(job.settings.timers == Timers::Loose, Relaxed);
        with_state(|state| {
            state.engine.timeline.exposure.trusts_kernels = job.settings.host_memory == HostMemory::Untouched
        });
        job.mpi.at_finalize(|| code_of(Job::active().map_or(Ok(()), wind_up)))?;
        report::begin(&job)?;
        trace::begin(&job)?;
        let job = JOB.get_or_init(|| job);
        level.into_iter().for_each(|_| stand_in::start(job));
        lineage::add_roots(job)
    });
    code_of(started)
}

stub!(init_front, "MPI_Init" => to_tool_or_twin);
stub!(init_thread_front, "MPI_Init_thread" => to_tool_or_twin);

#[unsafe(no_mangle)]
unsafe extern "C" fn PMPI_Init(count: Opaque, arguments: Opaque) -> c_int {
    // SAFETY: the same call, or its twin.
    init(|level| unsafe {
        match level {
            Some(level) => {
                real!(Init_thread(Opaque, Opaque, c_int, &mut c_int))(count, arguments, level, &mut 0)
            }
            None => real!(Init(Opaque, Opaque))(count, arguments),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PMPI_Init_thread(
    count: Opaque,
    arguments: Opaque,
    required: c_int,
    provided: Opaque,
) -> c_int {
    // SAFETY: the same call.
    init(|level| unsafe {
        real!(Init_thread(Opaque, Opaque, c_int, Opaque))(
            count,
            arguments,
            level.unwrap_or(required),
            provided,
        )
    })
}

/// Runs inside `MPI_Finalize`, after the program's own callbacks, which may still send.
fn wind_up(job: &Job) -> Result<(), MpiError> {
    let (counters, listing) = with_state(|state| {
        state.engine.settle();
        (state.engine.timeline.tally(), state.tables.communicators.listing.clone())
    });
    // A barrier: after it, no rank waits for a message that our helper has yet to send.
    continuations::wind_up(job)?;
    trace::meet(job)?;
    probes::free_placeholders(job);
    with_state(queues::release_requests);
    requests::free_placeholders(job);
    report::write(job, &counters, &listing)
}

export! { Finalize() |call| {
    queues::drain(call.job);
    continuations::run_due(call.job);
    stand_in::dismiss();
    let code = call.pass();
    IS_OVER.store(true, Relaxed);
    if let Some(node) = node::joined() {
        cuda::detach();
        with_state(|state| state.engine.leave());
        node.leave();
    }
    trace::end();
    cuda::retire();
    code
}}
