//! Running graphs of held operations. Each begins once those that it depends on are over.
//!
//! Batches run in order, so for an operation of the kernel's "over" means promised. One that acts on the
//! host waits until their batches have finished.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use onstream_node::record::OpId;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{Engine, Tasks, Watcher};
use crate::timeline::BatchId;

/// What all executions of a graph share.
pub struct Shape {
    /// For each node, those that depend on it.
    successors: Vec<Vec<usize>>,
    turns: Arc<Mutex<Turns>>,
}

/// Executions use the same buffers and labels, so they run one at a time, in the order of their calls.
#[derive(Default)]
struct Turns {
    given: u64,
    over: u64,
    last_batch: BatchId,
}

impl Shape {
    /// The edges must form no cycle. It takes turns with the `earlier` shape of the same graph.
    pub fn new(successors: Vec<Vec<usize>>, earlier: Option<&Self>) -> Self {
        Self { successors, turns: earlier.map(|earlier| Arc::clone(&earlier.turns)).unwrap_or_default() }
    }

    fn turns(&self) -> MutexGuard<'_, Turns> {
        self.turns.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Is given the index of a node whose operations are over, and finishes them.
pub type Report = Box<dyn FnMut(&mut Engine, usize) + Send>;

/// One node, in one execution. A join has nothing in it.
#[derive(Default)]
pub struct Node {
    pub begin: Tasks,
    pub operations: SmallVec<[OpId; 2]>,
    /// How many of those that it depends on are not over.
    missing: usize,
    /// The last batch of those that are.
    batch: BatchId,
}

struct Execution {
    shape: Arc<Shape>,
    turn: u64,
    /// Stands for the whole.
    latch: OpId,
    nodes: Vec<Node>,
    report: Report,
    /// Those that depend on nothing more, and are not over.
    front: Vec<usize>,
    /// Those of the front that have left it until this operation changes.
    asleep: FxHashMap<OpId, usize>,
    acts_on_host: bool,
    batch: BatchId,
}

#[derive(Default)]
pub struct Graphs {
    running: Vec<Execution>,
    /// Those of an execution that is over, for their memory.
    spare_nodes: Vec<Node>,
}

impl Graphs {
    #[inline]
    pub fn any_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// The operations that the graph with this latch has begun and not finished.
    pub fn front_of(&self, latch: OpId) -> impl Iterator<Item = OpId> {
        let executions = self.running.iter().filter(move |execution| execution.latch == latch);
        executions.flat_map(|Execution { front, asleep, nodes, .. }| {
            front.iter().chain(asleep.values()).flat_map(|&index| nodes[index].operations.iter().copied())
        })
    }
}

impl Engine {
    /// Empty nodes for an execution.
    pub fn new_nodes(&mut self, count: usize) -> Vec<Node> {
        let mut nodes = std::mem::take(&mut self.graphs.spare_nodes);
        nodes.resize_with(count, Node::default);
        for node in &mut nodes {
            node.operations.clear();
            node.batch = BatchId::default();
        }
        nodes
    }

    fn add_execution(&mut self, shape: &Arc<Shape>, mut nodes: Vec<Node>, report: Report) -> Execution {
        shape.successors.iter().flatten().for_each(|&successor| nodes[successor].missing += 1);
        let mut front = Vec::with_capacity(nodes.len());
        front.extend((0..nodes.len()).filter(|&index| nodes[index].missing == 0));
        let turn = shape.turns().given;
        shape.turns().given += 1;
        Execution {
            shape: Arc::clone(shape),
            turn,
            latch: self.add_latch(),
            front,
            asleep: FxHashMap::with_capacity_and_hasher(nodes.len(), FxBuildHasher),
            acts_on_host: nodes.iter().any(|node| node.begin.needs_stream()),
            nodes,
            report,
            batch: BatchId::default(),
        }
    }

    /// Runs a graph as a rerouted call would be. Returns the operation that stands for it.
    pub fn start_graph(&mut self, shape: &Arc<Shape>, nodes: Vec<Node>, report: Report) -> OpId {
        let execution = self.add_execution(shape, nodes, report);
        let latch = execution.latch;
        self.timeline.honour_implied_syncs();
        if execution.acts_on_host {
            self.settle();
        }
        self.begin_graph(execution);
        latch
    }

    /// As [`Self::start_graph`], once one of `tasks` begins it.
    pub fn hold_graph(
        &mut self,
        tasks: &mut Tasks,
        shape: &Arc<Shape>,
        nodes: Vec<Node>,
        report: Report,
    ) -> OpId {
        let execution = self.add_execution(shape, nodes, report);
        let (latch, needs_stream, mut execution) = (execution.latch, execution.acts_on_host, Some(execution));
        tasks.repeat(needs_stream, false, move |engine, _| {
            engine.begin_graph(execution.take().expect("a task that is done is not repeated"));
            true
        });
        latch
    }

    fn begin_graph(&mut self, mut execution: Execution) {
        self.attended = true;
        self.advance_graph(&mut execution);
        self.graphs.running.push(execution);
        self.end_graphs();
    }

    /// Returns whether any of them got further.
    pub(super) fn advance_graphs(&mut self) -> bool {
        let mut running = std::mem::take(&mut self.graphs.running);
        let (changed, mut moved) = (self.take_changed(Watcher::Graphs), false);
        for execution in &mut running {
            execution.front.extend(changed.iter().filter_map(|id| execution.asleep.remove(id)));
            moved |= self.advance_graph(execution);
        }
        self.graphs.running = running;
        moved | self.end_graphs()
    }

    fn advance_graph(&mut self, execution: &mut Execution) -> bool {
        let Execution { shape, turn, nodes, report, front, asleep, batch, .. } = execution;
        let Turns { over, last_batch, .. } = *shape.turns();
        if over < *turn {
            return false;
        }
        let (mut moved, mut next, mut kept) = (false, 0, 0);
        while let Some(&index) = front.get(next) {
            next += 1;
            let node = &mut nodes[index];
            node.batch = node.batch.max(last_batch);
            if !self.advance_node(node, &mut moved) {
                let begun = node.operations.iter().copied().filter(|_| node.begin.is_empty());
                match self.sleep_on(begun, Watcher::Graphs) {
                    Some(id) => _ = asleep.insert(id, index),
                    None => (front[kept], kept) = (index, kept + 1),
                }
                continue;
            }
            let ended = node.batch;
            if !shape.successors[index].is_empty() {
                self.timeline.seal();
            }
            report(self, index);
            moved = true;
            *batch = ended.max(*batch);
            for &successor in &shape.successors[index] {
                let node = &mut nodes[successor];
                (node.missing, node.batch) = (node.missing - 1, node.batch.max(ended));
                front.extend((node.missing == 0).then_some(successor));
            }
        }
        front.truncate(kept);
        moved
    }

    /// Returns whether it is over.
    fn advance_node(&mut self, node: &mut Node, moved: &mut bool) -> bool {
        if node.begin.needs_stream() && !self.timeline.has_finished(node.batch) {
            return false;
        }
        let has_begun = !node.begin.is_empty() && self.run_tasks(&mut node.begin, true);
        *moved |= has_begun;
        if has_begun && node.operations.is_empty() {
            // A buffered send, whose copy no operation of the node's knows of.
            node.batch = self.timeline.last_batch();
        }
        if !self.issue_all(&node.operations) {
            return false;
        }
        node.batch = node.operations.iter().map(|&id| self.operations[id].batch).fold(node.batch, Ord::max);
        true
    }

    /// Returns whether any was over.
    fn end_graphs(&mut self) -> bool {
        let (mut running, mut any_ended) = (std::mem::take(&mut self.graphs.running), false);
        running.retain_mut(
            |Execution { shape, turn, latch, nodes, front, asleep, acts_on_host, batch, .. }| {
                let mut turns = shape.turns();
                if turns.over < *turn
                    || !(front.is_empty() && asleep.is_empty())
                    || (*acts_on_host && !self.timeline.has_finished(*batch))
                {
                    return true;
                }
                (turns.over, turns.last_batch, any_ended) = (*turn + 1, *batch, true);
                self.timeline.seal();
                self.graphs.spare_nodes = std::mem::take(nodes);
                self.operations[*latch].batch = *batch;
                self.set_over(*latch, true);
                false
            },
        );
        self.graphs.running = running;
        any_ended
    }
}
