//! Graphs of operations.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    error::{Error, Result, require},
    handles::{Family, Handle, Table},
    operation::Operation,
    queue::Worker,
};

/// Instances and child nodes share a graph until it is next changed.
pub static GRAPHS: Table<Arc<Graph>> = Table::new(Family::Graph);

/// A node's handle is its graph's handle, followed by this many bits of index.
const INDEX_BITS: u32 = 24;

#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
}

#[derive(Clone)]
pub struct Node {
    pub operation: Arc<Operation>,
    /// Indices of the nodes that wait for this one.
    pub dependents: Vec<usize>,
}

pub fn node_handle(graph: Handle, index: usize) -> Handle {
    graph << INDEX_BITS | index
}

/// A node's graph and index.
pub fn split_node_handle(node: Handle) -> (Handle, usize) {
    (node >> INDEX_BITS, node % (1 << INDEX_BITS))
}

pub fn add_node(handle: Handle, dependencies: &[Handle], operation: Operation) -> Result<Handle> {
    GRAPHS.with(handle, |graph| {
        let graph = Arc::make_mut(graph);
        let index = graph.nodes.len();
        for dependency in graph.indices(handle, dependencies)? {
            graph.nodes[dependency].dependents.push(index);
        }
        graph.nodes.push(Node { operation: Arc::new(operation), dependents: Vec::new() });
        Ok(node_handle(handle, index))
    })
}

/// `nodes`, and all that they depend on.
pub fn with_ancestors(handle: Handle, nodes: &[Handle]) -> Result<BTreeSet<Handle>> {
    let graph = GRAPHS.get(handle)?;
    let mut found: BTreeSet<_> = nodes.iter().copied().collect();
    for index in graph.order(|_| 0)?.into_iter().rev() {
        let mut dependents = graph.nodes[index].dependents.iter();
        if dependents.any(|&dependent| found.contains(&node_handle(handle, dependent))) {
            found.insert(node_handle(handle, index));
        }
    }
    Ok(found)
}

impl Graph {
    /// The indices of `nodes`, which must be in this graph, whose handle is `handle`.
    pub fn indices(&self, handle: Handle, nodes: &[Handle]) -> Result<Vec<usize>> {
        let index_of = |&node| {
            let (graph, index) = split_node_handle(node);
            let is_ours = graph == handle && index < self.nodes.len();
            require(is_ours, Error::INVALID_VALUE).map(|()| index)
        };
        nodes.iter().map(index_of).collect()
    }

    /// How many nodes each node waits for.
    fn dependency_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.nodes.len()];
        for &dependent in self.nodes.iter().flat_map(|node| &node.dependents) {
            counts[dependent] += 1;
        }
        counts
    }

    /// The nodes that wait for nothing.
    pub fn roots(&self) -> Vec<usize> {
        let counts = self.dependency_counts();
        (0..counts.len()).filter(|&node| counts[node] == 0).collect()
    }

    /// An order that respects the edges, in which `pick` chooses among the nodes that are ready,
    /// oldest first. A cycle has none.
    pub fn order(&self, mut pick: impl FnMut(usize) -> usize) -> Result<Vec<usize>> {
        let mut unmet = self.dependency_counts();
        let mut ready = self.roots();
        let mut order = Vec::with_capacity(unmet.len());
        while !ready.is_empty() {
            ready.sort_unstable();
            let next = ready.remove(pick(ready.len()));
            order.push(next);
            for &dependent in &self.nodes[next].dependents {
                unmet[dependent] -= 1;
                if unmet[dependent] == 0 {
                    ready.push(dependent);
                }
            }
        }
        require(order.len() == unmet.len(), Error::INVALID_VALUE).map(|()| order)
    }

    /// Runs one node at a time: CUDA does not promise that branches overlap.
    pub fn run(&self, worker: &mut Worker) -> Result {
        let order = self.order(|ready| worker.chaos.pick(ready))?;
        let mut nodes = order.into_iter().map(|index| &self.nodes[index]);
        nodes.try_for_each(|node| node.operation.run(worker))
    }
}
