//! Executable graphs.

use std::sync::Arc;

use super::graphs::KernelNode;
use crate::{
    capture, context,
    error::{Error, Result, require},
    ffi::{In, Out},
    graph::{GRAPHS, Graph},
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
    let operation = kernel.get()?.operation()?;
    INSTANCES.with(instance, |instance| {
        let index = instance.graph.indices(instance.source, &[node])?[0];
        let node = &mut Arc::make_mut(&mut instance.graph).nodes[index];
        require(matches!(*node.operation, Operation::Kernel(_)), Error::INVALID_VALUE)?;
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
pub extern "C" fn cuGraphLaunch(handle: Handle, stream: Handle) -> Result {
    let stream = Stream::find(stream)?;
    let Instance { graph, last_launch, .. } = INSTANCES.get(handle)?;
    capture::forbid_on(&stream)?;
    let launch = stream.submit(last_launch.into_iter().collect(), Operation::Graph(graph));
    INSTANCES.with(handle, |instance| {
        instance.last_launch = Some(launch);
        Ok(())
    })
}
