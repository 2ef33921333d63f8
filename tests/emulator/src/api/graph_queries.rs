//! Looking into graphs.

use super::functions::FUNCTIONS;
use crate::{
    context::CONTEXTS,
    error::{Error, Result, require},
    ffi::Out,
    graph::{self, GRAPHS, node_handle},
    handles::Handle,
    kernel::Shape,
    operation::Operation,
};

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
pub struct KernelParameters {
    function: Handle,
    shape: Shape,
    each: *const usize,
    extra: usize,
    library_kernel: Handle,
    context: Handle,
}

/// Reports how many nodes there are or, given an array, as many of them as fit.
fn list_nodes(graph: Handle, indices: Vec<usize>, nodes: &Out<Handle>, count: &Out<usize>) -> Result {
    if nodes.is_null() {
        return count.set(indices.len());
    }
    let capacity = count.get()?;
    count.set(capacity.min(indices.len()))?;
    let handles = indices.into_iter().map(|index| node_handle(graph, index));
    nodes.set_all(handles.chain(std::iter::repeat(0)).take(capacity))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
    let all = (0..GRAPHS.get(graph)?.nodes.len()).collect();
    list_nodes(graph, all, &nodes, &count)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Result {
    list_nodes(graph, GRAPHS.get(graph)?.roots(), &nodes, &count)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphNodeGetType(node: Handle, kind: Out<u32>) -> Result {
    // `CUgraphNodeType`.
    kind.set(match *graph::operation_of(node)? {
        Operation::Kernel(_) => 0,
        Operation::Transfer(_) => 1,
        Operation::Fill(_) => 2,
        Operation::HostFunction(..) | Operation::Callback(..) => 3,
        Operation::Graph(_) => 4,
        Operation::Nothing => 5,
        Operation::Timestamp(_) | Operation::Record(_) => 7,
        Operation::Free(_) => 11,
        Operation::Flags(_) => 12,
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphGetEdges(
    graph: Handle,
    from: Out<Handle>,
    to: Out<Handle>,
    count: Out<usize>,
) -> Result {
    cuGraphGetEdges_v2(graph, from, to, Out::declined(), count)
}

/// Every edge here is a plain one, whose `CUgraphEdgeData` is zero.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphGetEdges_v2(
    graph: Handle,
    from: Out<Handle>,
    to: Out<Handle>,
    data: Out<[u8; 8]>,
    count: Out<usize>,
) -> Result {
    require(from.is_null() == to.is_null() && (data.is_null() || !from.is_null()), Error::INVALID_VALUE)?;
    let (starts, ends) = GRAPHS.get(graph)?.edges().unzip();
    let capacity = if from.is_null() { 0 } else { count.get()? };
    if !data.is_null() {
        data.set_all(std::iter::repeat_n([0; 8], capacity))?;
    }
    list_nodes(graph, starts, &from, &count)?;
    count.set(capacity)?;
    list_nodes(graph, ends, &to, &count)
}

/// The arguments stay the node's own.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphKernelNodeGetParams_v2(node: Handle, parameters: Out<KernelParameters>) -> Result {
    let Operation::Kernel(launch) = &*graph::operation_of(node)? else { return Err(Error::INVALID_VALUE) };
    let context_id = FUNCTIONS.get(launch.function)?.context_id;
    let context = CONTEXTS.all().into_iter().flatten().find(|context| context.id == context_id);
    parameters.set(KernelParameters {
        function: launch.function,
        shape: launch.shape,
        each: launch.argument_addresses().as_ptr(),
        extra: 0,
        library_kernel: 0,
        context: context.ok_or(Error::CONTEXT_IS_DESTROYED)?.handle,
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphChildGraphNodeGetGraph(node: Handle, child: Out<Handle>) -> Result {
    child.set(graph::child_of(node)?)
}
