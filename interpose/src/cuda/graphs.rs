//! The program's graphs. Each launch of one that has gates makes their calls again, on the host.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ptr;
use std::sync::Arc;

use onstream_driver::Status;
use onstream_driver::entry_points::Class;
use onstream_driver::types::*;
use onstream_engine::kernel::{GateId, GateParameter};
use onstream_engine::{Reach, Submitted};
use rustc_hash::FxHashMap;

use super::ties::{self, Claim};
use super::{Call, gates, routes};
use crate::mpi::queues;
use crate::state::{self, State, with_state};
use crate::{helper, node};

/// The gates of a graph.
struct Survey {
    /// In an order that the graph allows, and else in that of their calls.
    gates: Vec<GateId>,
    /// Those of them that are not in a child graph.
    own_gates: Vec<GateId>,
    /// Each follows the one before.
    is_chain: bool,
    reach: Reach,
}

/// Those that have gates.
#[derive(Default)]
pub struct Executables(FxHashMap<usize, (Arc<Survey>, Vec<Claim>)>);

impl Survey {
    const EMPTY: Self = Self { gates: Vec::new(), own_gates: Vec::new(), is_chain: true, reach: Reach::Host };

    fn of_node(node: usize, gate_kernel: usize) -> Result<Self, Status> {
        let (mut kind, mut survey) = (0, Self::EMPTY);
        cuda!(cuGraphNodeGetType(node, &mut kind)).into_result()?;
        match kind {
            GRAPH_NODE_TYPE_KERNEL => {
                // The driver will not describe some kernels, but ours it will.
                let mut kernel = KernelNode::default();
                if cuda!(cuGraphKernelNodeGetParams_v2(node, &mut kernel)).is_success()
                    && kernel.function == gate_kernel
                {
                    // SAFETY: the node keeps a list of its parameters, and a gate has this one.
                    survey.gates.push(
                        unsafe { (*(kernel.parameters as *const *const GateParameter)).read_unaligned() }.id,
                    );
                    survey.own_gates.clone_from(&survey.gates);
                }
            }
            GRAPH_NODE_TYPE_GRAPH => {
                let mut child = 0;
                cuda!(cuGraphChildGraphNodeGetGraph(node, &mut child)).into_result()?;
                survey = Self { own_gates: Vec::new(), ..Self::of(child, gate_kernel)? };
            }
            GRAPH_NODE_TYPE_MEMCPY | GRAPH_NODE_TYPE_MEMSET | GRAPH_NODE_TYPE_EMPTY => {}
            _ => survey.reach = Reach::Anything,
        }
        Ok(survey)
    }

    fn of(graph: usize, gate_kernel: usize) -> Result<Self, Status> {
        let (nodes, edges) = nodes_and_edges(graph)?;
        let parts: Vec<_> =
            nodes.iter().map(|&node| Self::of_node(node, gate_kernel)).collect::<Result<_, _>>()?;
        let (mut followers, mut awaited) = (vec![Vec::new(); nodes.len()], vec![0; nodes.len()]);
        for (from, to) in edges {
            followers[from].push(to);
            awaited[to] += 1;
        }
        let ranked = |node: usize| Reverse((parts[node].gates.first().copied(), node));
        let mut ready: BinaryHeap<_> =
            (0..nodes.len()).filter(|&node| awaited[node] == 0).map(ranked).collect();
        // For each node, how far into the list the last gate before it is.
        let mut gates_before = vec![0; nodes.len()];
        let mut whole = Self::EMPTY;
        while let Some(Reverse((_, node))) = ready.pop() {
            let part = &parts[node];
            whole.reach = whole.reach.max(part.reach);
            if !part.gates.is_empty() {
                whole.is_chain &= part.is_chain && gates_before[node] == whole.gates.len();
                whole.gates.extend(&part.gates);
                whole.own_gates.extend(&part.own_gates);
                gates_before[node] = whole.gates.len();
            }
            for &follower in &followers[node] {
                gates_before[follower] = gates_before[follower].max(gates_before[node]);
                awaited[follower] -= 1;
                ready.extend((awaited[follower] == 0).then(|| ranked(follower)));
            }
        }
        Ok(whole)
    }
}

type Edges = Vec<(usize, usize)>;

/// Edges are by the nodes' indices.
fn nodes_and_edges(graph: usize) -> Result<(Vec<usize>, Edges), Status> {
    let (mut node_count, mut edge_count) = (0, 0);
    cuda!(cuGraphGetNodes(graph, ptr::null_mut(), &mut node_count)).into_result()?;
    cuda!(cuGraphGetEdges_v2(graph, ptr::null_mut(), ptr::null_mut(), ptr::null_mut(), &mut edge_count))
        .into_result()?;
    let (mut nodes, mut from, mut to, mut data) =
        (vec![0; node_count], vec![0; edge_count], vec![0; edge_count], vec![0; edge_count]);
    if node_count > 0 {
        cuda!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut node_count)).into_result()?;
    }
    if edge_count > 0 {
        cuda!(cuGraphGetEdges_v2(
            graph,
            from.as_mut_ptr(),
            to.as_mut_ptr(),
            data.as_mut_ptr(),
            &mut edge_count
        ))
        .into_result()?;
    }
    let indices: FxHashMap<usize, usize> = nodes.iter().copied().zip(0..).collect();
    Ok((nodes, from.iter().zip(&to).map(|(from, to)| (indices[from], indices[to])).collect()))
}

/// For a call after which `executable` runs `graph`.
fn adopt(
    call: &Call<impl Fn() -> Status>,
    class: Class,
    executable: impl FnOnce() -> usize,
    graph: usize,
) -> Status {
    routes::before(class);
    let survey = with_state(|state| state.tables.sites.kernel()).map(|kernel| Survey::of(graph, kernel));
    let own_gates = survey.iter().flatten().next().map_or(&[][..], |survey| &survey.own_gates);
    let (status, claims) = ties::without(graph, own_gates, || call.run());
    super::locations::note_mapping();
    if let Some(survey) = survey.filter(|_| status.is_success()) {
        let survey = survey.unwrap_or_else(|status| {
            node::die(&format!(
                "cannot look for enqueued operations in a graph: {}",
                gates::error_name(status)
            ))
        });
        with_state(|state| match survey.gates[..] {
            [] => state.executables.0.remove(&executable()),
            _ => state.executables.0.insert(executable(), (Arc::new(survey), claims)),
        });
    }
    status
}

hook! { [cuGraphInstantiate cuGraphInstantiate_v2] (made: *const usize, graph: usize, node: usize, log: usize, len: usize) |call| {
    // SAFETY: a successful call has written its result.
    adopt(&call, Class::Settles, || unsafe { *made }, graph)
}}

hook! { [cuGraphInstantiateWithFlags] (made: *const usize, graph: usize, flags: u64) |call| {
    // SAFETY: a successful call has written its result.
    adopt(&call, Class::Settles, || unsafe { *made }, graph)
}}

hook! { [cuGraphInstantiateWithParams cuGraphInstantiateWithParams_ptsz] (made: *const usize, graph: usize, parameters: usize) |call| {
    // SAFETY: a successful call has written its result.
    adopt(&call, Class::Works, || unsafe { *made }, graph)
}}

hook! { [cuGraphExecUpdate] (executable: usize, graph: usize, node: usize, result: usize) |call| adopt(&call, Class::Settles, || executable, graph) }

hook! { [cuGraphExecUpdate_v2] (executable: usize, graph: usize, result: usize) |call| adopt(&call, Class::Settles, || executable, graph) }

hook! { always [cuGraphExecDestroy] (executable: usize) |call| {
    routes::before(Class::Settles);
    with_state(|state| state.executables.0.remove(&executable));
    call.run()
}}

hook! { [cuGraphLaunch cuGraphLaunch_ptsz] (executable: usize, stream: usize) |call| {
    let _traced = traced_call!("cuGraphLaunch", false);
    let (caller, stream) = call.submitter(stream);
    let submission = with_state(|state| {
        let Some(survey) = state.executables.0.get(&executable).map(|(survey, _)| Arc::clone(survey)) else {
            state.engine.before_work(caller, stream, Reach::Anything);
            return None;
        };
        let gates = survey.gates.iter().map(|&gate| (gate, queues::replay(state, gate))).collect();
        Some(state.engine.before_graph(caller, stream, survey.reach, survey.is_chain, gates))
    });
    let status = call.run();
    let Some(mut submission) = submission else { return status };
    if !status.is_success() {
        // Peers may have been told of its messages.
        node::die(&format!("cannot launch a graph with enqueued operations: {}", gates::error_name(status)));
    }
    // Not before the launch: progress may wait for these gates to copy something.
    let is_done = |state: &mut State| matches!(state.engine.submit_step(&mut submission), Submitted::Done).then_some(());
    state::wait_for(is_done, || ());
    if state::is_held() {
        helper::rouse();
    }
    status
}}
