//! Stream capture.

use crate::{
    capture::{self, Mode, THREAD_MODE},
    error::{Error, Result, require},
    ffi::{In, Out},
    graph::GRAPHS,
    handles::Handle,
    stream::Stream,
};

// `CUstreamCaptureStatus`.
const NOT_CAPTURING: u32 = 0;
const ACTIVE: u32 = 1;
const INVALIDATED: u32 = 2;

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> Result {
    capture::begin(Stream::find(stream)?, Mode::from_code(mode)?)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Result {
    graph.set_if_wanted(0);
    graph.set(capture::end(&Stream::find(stream)?)?)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Result {
    let previous = THREAD_MODE.replace(Mode::from_code(mode.get()?)?);
    mode.set(previous as u32)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) -> Result {
    cuStreamGetCaptureInfo(stream, status, Out::declined())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCaptureInfo(stream: Handle, status: Out<u32>, id: Out<u64>) -> Result {
    cuStreamGetCaptureInfo_v2(stream, status, id, Out::declined(), Out::declined(), Out::declined())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCaptureInfo_v2(
    stream: Handle,
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<Handle>,
    nodes: Out<*const Handle>,
    count: Out<usize>,
) -> Result {
    let capturing = capture::inspect(&Stream::find(stream)?, |capture, frontier| {
        id.set_if_wanted(capture.id);
        graph.set_if_wanted(capture.graph);
        nodes.set_if_wanted(frontier.as_ptr());
        count.set_if_wanted(frontier.len());
        Ok(if capture.invalidated { INVALIDATED } else { ACTIVE })
    });
    status.set(capturing?.unwrap_or(NOT_CAPTURING))
}

/// Every edge here is a plain one, which `edges` says with null.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCaptureInfo_v3(
    stream: Handle,
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<Handle>,
    nodes: Out<*const Handle>,
    edges: Out<usize>,
    count: Out<usize>,
) -> Result {
    edges.set_if_wanted(0);
    cuStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamUpdateCaptureDependencies(
    stream: Handle,
    nodes: In<Handle>,
    count: usize,
    flags: u32,
) -> Result {
    const REPLACE: u32 = 1;
    require(flags <= REPLACE, Error::INVALID_VALUE)?;
    // A copy, because the caller may pass the frontier that it was shown.
    let nodes = nodes.slice(count)?.to_vec();
    let updated = capture::inspect(&Stream::find(stream)?, |capture, frontier| {
        GRAPHS.get(capture.graph)?.indices(capture.graph, &nodes)?;
        frontier.retain(|node| flags != REPLACE && !nodes.contains(node));
        frontier.extend(&nodes);
        Ok(())
    });
    updated?.ok_or(Error::ILLEGAL_STATE)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamUpdateCaptureDependencies_v2(
    stream: Handle,
    nodes: In<Handle>,
    _edges: usize,
    count: usize,
    flags: u32,
) -> Result {
    cuStreamUpdateCaptureDependencies(stream, nodes, count, flags)
}
