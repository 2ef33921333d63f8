//! Putting gates on the program's streams and into its graphs, and waiting behind them.

use std::ffi::CStr;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use onstream_driver::Status;
use onstream_driver::types::*;
use onstream_engine::SyncTarget;
use onstream_engine::device::{Context, GateLaunch, Stream};
use onstream_engine::kernel::THREADS;

use super::device::Current;
use super::streams::HAS_CAPTURED;
use super::{driver, driver_if_loaded, own_symbol};
use crate::loader;
use crate::state::{self, Spins, with_state};

const LAUNCH: &CStr = c"cuLaunchKernel";
const LINGER: Duration = Duration::from_millis(5);

pub fn error_name(status: Status) -> &'static str {
    driver().error_name(status)
}

/// The context of a stream, or the current one. An error says why we cannot use it.
pub fn context_of(stream: Stream) -> Result<Context, &'static str> {
    static IS_BYPASSED: OnceLock<bool> = OnceLock::new();
    driver_if_loaded().ok_or("no CUDA driver is loaded")?;
    // We would miss the work that an operation must follow, and every launch of a graph.
    if *IS_BYPASSED.get_or_init(|| loader::look_up(libc::RTLD_DEFAULT, LAUNCH) == own_symbol(LAUNCH)) {
        return Err("the driver comes before Onstream: link -lonstream before -lcuda, or use `onstream run`");
    }
    let mut context = 0;
    cuda!(cuStreamGetCtx(stream.0, &mut context)).into_result().map_err(error_name)?;
    Ok(Context(context))
}

pub fn launch(stream: Stream, gate: &GateLaunch) -> Status {
    let _current = Current::make(gate.context);
    let (grid, block) = ([gate.blocks, 1, 1], [THREADS, 1, 1]);
    let config = LaunchConfig {
        grid,
        block,
        shared_bytes: 0,
        stream: stream.0,
        attributes: ptr::null(),
        attribute_count: 0,
    };
    let mut parameter = ptr::from_ref(&gate.parameter).cast_mut().cast();
    cuda!(cuLaunchKernelEx(&config, gate.kernel, &mut parameter, ptr::null_mut()))
}

/// How far the capture of a stream has got.
#[derive(Clone, Copy, PartialEq)]
pub struct Capture {
    id: u64,
    pub graph: usize,
    /// The node that the next one would follow, if that is only one.
    last_node: Option<usize>,
}

pub fn capture_of(stream: Stream) -> Result<Option<Capture>, Status> {
    if !HAS_CAPTURED.load(Relaxed) {
        return Ok(None);
    }
    let (mut status, mut id, mut graph, mut nodes, mut count) = (0, 0, 0, ptr::null(), 0);
    cuda!(cuStreamGetCaptureInfo_v2(stream.0, &mut status, &mut id, &mut graph, &mut nodes, &mut count))
        .into_result()?;
    // SAFETY: the driver keeps its list until the next call on the stream.
    let last_node = (count == 1).then(|| unsafe { *nodes });
    Ok((status != STREAM_CAPTURE_STATUS_NONE).then_some(Capture { id, graph, last_node }))
}

/// A new graph whose only node is the gate.
pub fn graph_of(gate: &GateLaunch) -> Result<usize, Status> {
    let (mut graph, parameter) = (0, ptr::from_ref(&gate.parameter));
    let node = KernelNode {
        function: gate.kernel,
        grid: [gate.blocks, 1, 1],
        block: [THREADS, 1, 1],
        parameters: &raw const parameter as usize,
        ..KernelNode::default()
    };
    cuda!(cuGraphCreate(&mut graph, 0)).into_result()?;
    let added = cuda!(cuGraphAddKernelNode_v2(&mut 0, graph, ptr::null(), 0, &node)).into_result();
    added.map(|()| graph).inspect_err(|_| _ = cuda!(cuGraphDestroy(graph)))
}

fn is_pending(stream: Stream) -> bool {
    cuda!(cuStreamQuery(stream.0)) == Status::NOT_READY
}

/// The helper could release the gates too, but not set up the way for their data.
#[inline]
fn serve_while(goes_on: impl Fn() -> bool) {
    let mut spins = Spins::default();
    while goes_on() {
        with_state(|state| state.engine.progress());
        spins.pause(|| ());
    }
}

/// Before a real sync.
#[inline]
pub fn serve_until(context: Context, target: SyncTarget) {
    match target {
        _ if !state::is_held() => {}
        SyncTarget::Stream(stream) => serve_while(|| state::is_held() && is_pending(stream)),
        SyncTarget::Event(event) => {
            serve_while(|| state::is_held() && cuda!(cuEventQuery(event.0)) == Status::NOT_READY)
        }
        SyncTarget::Context => {
            let last = with_state(|state| state.engine.timeline.last_pass_in(context));
            serve_while(|| with_state(|state| state.engine.timeline.holds_up_to(last)));
        }
    }
}

/// Gives a call that the program takes for synchronous more time than MPI would. It may be behind a
/// gate that waits for the program.
pub fn linger(stream: Stream) {
    let start = Instant::now();
    serve_while(|| start.elapsed() < LINGER && is_pending(stream));
}

/// Really waits for a stream.
pub fn finish(stream: Stream) -> Status {
    with_state(|state| state.engine.flush());
    serve_until(Context::NONE, SyncTarget::Stream(stream));
    cuda!(cuStreamSynchronize(stream.0))
}
