//! Executable graphs.

use std::{mem::discriminant, sync::Arc};

use super::{events::cuEventRecord, graphs::KernelNode};
use crate::{
    capture, context,
    error::{Error, Result, require},
    ffi::{In, Out},
    graph::{GRAPHS, Graph, Node},
    handles::{Family, Handle, Table},
    operation::Operation,
    queue::Position,
    stream::Stream,
};

static INSTANCES: Table<Instance> = Table::new(Family::Executable);

#[derive(Clone)]
struct Instance {
    source: Handle,
    graph: Arc<Graph>,
    /// Launches of one instance never overlap, whatever their streams.
    last_launch: Option<Position>,
}

/// The flags concern allocation nodes, priorities and launches by kernels, none of which matter here.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphInstantiateWithFlags(instance: Out<Handle>, source: Handle, _flags: u64) -> Result {
    context::current()?;
    require(!instance.is_null(), Error::INVALID_VALUE)?;
    let graph = GRAPHS.get(source)?;
    graph.order(|_| 0)?;
    instance.set(INSTANCES.insert(Instance { source, graph, last_launch: None }))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphInstantiate_v2(
    instance: Out<Handle>,
    source: Handle,
    _bad_node: usize,
    _log: usize,
    _log_size: usize,
) -> Result {
    cuGraphInstantiateWithFlags(instance, source, 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecDestroy(instance: Handle) -> Result {
    INSTANCES.remove(instance).map(drop)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecKernelNodeSetParams_v2(
    instance: Handle,
    node: Handle,
    kernel: In<KernelNode>,
) -> Result {
    replace(instance, node, kernel.get()?.operation()?)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecEventRecordNodeSetEvent(
    instance: Handle,
    node: Handle,
    event: Handle,
) -> Result {
    replace(instance, node, Operation::Record(event))
}

/// A node keeps its kind.
fn replace(instance: Handle, node: Handle, operation: Operation) -> Result {
    INSTANCES.with(instance, |instance| {
        let index = instance.graph.indices(instance.source, &[node])?[0];
        let node = &mut Arc::make_mut(&mut instance.graph).nodes[index];
        require(discriminant(&*node.operation) == discriminant(&operation), Error::INVALID_VALUE)?;
        node.operation = Arc::new(operation);
        Ok(())
    })
}

/// There is nothing to upload to.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphUpload(instance: Handle, stream: Handle) -> Result {
    Stream::find(stream)?;
    INSTANCES.get(instance).map(drop)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphLaunch(handle: Handle, stream_handle: Handle) -> Result {
    let stream = Stream::find(stream_handle)?;
    let Instance { mut graph, last_launch, .. } = INSTANCES.get(handle)?;
    capture::forbid_on(&stream)?;
    let mut after = Vec::from_iter(last_launch);
    // An event stands for a position on a stream, so such a graph goes there piece by piece.
    if graph.nodes.iter().any(|node| matches!(*node.operation, Operation::Record(_))) {
        stream.submit(std::mem::take(&mut after), Operation::Nothing);
        for index in graph.order(|_| 0)? {
            let node = Node { operation: Arc::clone(&graph.nodes[index].operation), dependents: Vec::new() };
            match *node.operation {
                Operation::Record(event) => cuEventRecord(event, stream_handle)?,
                _ => _ = stream.submit(Vec::new(), Operation::Graph(Arc::new(Graph { nodes: vec![node] }))),
            }
        }
        graph = Arc::default();
    }
    let launch = stream.submit(after, Operation::Graph(graph));
    INSTANCES.with(handle, |instance| {
        instance.last_launch = Some(launch);
        Ok(())
    })
}
