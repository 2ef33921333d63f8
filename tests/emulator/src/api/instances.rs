//! Executable graphs.

use std::{mem::discriminant, sync::Arc};

use super::{events::cuEventRecord, graphs::KernelNode};
use crate::{
    capture, context,
    error::{Error, Result, require},
    ffi::{In, Out},
    graph::{self, Graph, Node, node_handle},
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
    let graph = graph::snapshot(source)?;
    graph.order()?;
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

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Instantiation {
    flags: u64,
    upload_stream: Handle,
    bad_node: Handle,
    outcome: u32,
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphInstantiateWithParams(
    instance: Out<Handle>,
    source: Handle,
    parameters: Out<Instantiation>,
) -> Result {
    let asked = parameters.get()?;
    let result = cuGraphInstantiateWithFlags(instance, source, asked.flags);
    parameters.set(Instantiation { bad_node: 0, outcome: result.is_err().into(), ..asked })?;
    result
}

/// `CUgraphExecUpdateResultInfo`.
#[derive(Default)]
#[repr(C)]
pub struct UpdateOutcome {
    code: u32,
    node: Handle,
    dependency: Handle,
}

// `CUgraphExecUpdateResult`.
const BAD_ARGUMENT: u32 = 1;
const TOPOLOGY_CHANGED: u32 = 2;
const NODE_TYPE_CHANGED: u32 = 3;

/// Why `new` cannot stand in for `old`, and at which node. Nodes are paired in the order of their making.
fn mismatch(old: &Graph, new: &Graph) -> Option<(u32, Option<usize>)> {
    if old.nodes.len() != new.nodes.len() || !old.edges().eq(new.edges()) {
        return Some((TOPOLOGY_CHANGED, None));
    }
    old.nodes.iter().zip(&new.nodes).enumerate().find_map(|(index, (old, new))| {
        let code = match (&*old.operation, &*new.operation) {
            (Operation::Graph(old), Operation::Graph(new)) => mismatch(old, new)?.0,
            (old, new) => (discriminant(old) != discriminant(new)).then_some(NODE_TYPE_CHANGED)?,
        };
        Some((code, Some(index)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecUpdate_v2(
    instance: Handle,
    source: Handle,
    outcome: Out<UpdateOutcome>,
) -> Result {
    outcome.set(UpdateOutcome { code: BAD_ARGUMENT, ..UpdateOutcome::default() })?;
    let graph = graph::snapshot(source)?;
    INSTANCES.with(instance, |instance| {
        if let Some((code, index)) = mismatch(&instance.graph, &graph) {
            let node = index.map_or(0, |index| node_handle(source, index));
            outcome.set(UpdateOutcome { code, node, dependency: 0 })?;
            return Err(Error::GRAPH_EXEC_UPDATE_FAILURE);
        }
        instance.graph = graph;
        outcome.set(UpdateOutcome::default())
    })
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

fn submit_alone(operation: &Arc<Operation>, stream: Handle) -> Result {
    if let Operation::Record(event) = **operation {
        return cuEventRecord(event, stream);
    }
    let nodes = vec![Node { operation: Arc::clone(operation), dependents: Vec::new() }];
    Stream::find(stream)?.enqueue(Operation::Graph(Arc::new(Graph { nodes, ..Graph::default() })))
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
        for index in graph.order()? {
            submit_alone(&graph.nodes[index].operation, stream_handle)?;
        }
        graph = Arc::new(Graph { nodes: Vec::new(), references: graph.references.clone() });
    }
    let launch = stream.submit(after, Operation::Graph(graph));
    INSTANCES.with(handle, |instance| {
        instance.last_launch = Some(launch);
        Ok(())
    })
}
