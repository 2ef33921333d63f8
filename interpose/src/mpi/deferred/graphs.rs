//! Building graphs.

use std::ffi::c_int;
use std::sync::Arc;

use onstream_abi::MpiError;
use rustc_hash::FxHashMap;
use spin::mutex::SpinMutex;

use super::execution::{Plan, SharedOperation};
use super::order;
use super::tokens::Token;
use crate::mpi::export::put;
use crate::mpi::proposals::Api;
use crate::state::with_state;

/// An `MPIX_Graph`: a number that is never used again, in the place of a pointer.
pub type Handle = usize;

const NO_DEPENDENCY: c_int = -1;
const NO_GRAPH: &str = "got a graph that is null or freed, or does not come from MPIX_Graph_create";

/// Its lists are by id.
#[derive(Default)]
struct Graph {
    /// `None` for a join.
    operations: Vec<Option<SharedOperation>>,
    dependencies: Vec<Vec<usize>>,
    /// That of the last execution.
    plan: Option<Arc<Plan>>,
}

#[derive(Default)]
pub struct Graphs {
    all: FxHashMap<Handle, Graph>,
    last: Handle,
}

pub fn plan_of(api: &Api, handle: Handle) -> Result<Arc<Plan>, MpiError> {
    let plan = with_state(|state| {
        let graph = state.tables.graphs.all.get_mut(&handle).ok_or(NO_GRAPH)?;
        let plan = match &graph.plan {
            Some(plan) if plan.size() == graph.operations.len() => Arc::clone(plan),
            earlier => {
                let order = order::of(&graph.dependencies)?;
                Arc::new(Plan::new(api.job, graph.operations.clone(), order, earlier.as_deref()))
            }
        };
        Ok::<_, String>(Arc::clone(graph.plan.insert(plan)))
    });
    plan.map_err(|cause| api.bad_argument(None, cause))
}

/// A call that is refused leaves the graph and the token as they were.
fn add(api: &Api, handle: Handle, token: Option<Token>, dependencies: &[c_int]) -> Result<c_int, MpiError> {
    let checked = |&id: &c_int| {
        usize::try_from(id).map_err(|_| format!("got dependency {id}, which is no operation's id"))
    };
    let added = with_state(|state| {
        let graph = state.tables.graphs.all.get_mut(&handle).ok_or(NO_GRAPH)?;
        let id = c_int::try_from(graph.operations.len()).map_err(|_| "got a graph that has no ids left")?;
        if dependencies.contains(&id) {
            return Err(format!("would make a cycle: operation {id} would depend on itself"));
        }
        let dependencies =
            dependencies.iter().filter(|&&id| id != NO_DEPENDENCY).map(checked).collect::<Result<_, _>>()?;
        let operation = token.map(|token| state.tables.tokens.take(token)).transpose()?;
        graph.operations.push(operation.map(|operation| Arc::new(SpinMutex::new(operation))));
        graph.dependencies.push(dependencies);
        Ok(id)
    });
    added.map_err(|cause| api.bad_argument(None, cause))
}

extension! { Graph_create(graph: *mut Handle) |api| {
    api.non_null(graph, "graph")?.write(with_state(|state| {
        let Graphs { all, last } = &mut state.tables.graphs;
        *last += 1;
        all.insert(*last, Graph::default());
        *last
    }));
    Ok(())
}}

extension! { Graph_add(graph: Handle, token: Token, id: *mut c_int, dependency: c_int) |api| {
    add(api, graph, Some(token), &[dependency]).map(|added| put(id, added))
}}

extension! { Graph_join(graph: Handle, count: c_int, dependencies: *const c_int, id: *mut c_int) |api| {
    let dependencies = match usize::try_from(count) {
        Ok(0) => &[],
        Ok(count) if !dependencies.is_null() => std::slice::from_raw_parts(dependencies, count),
        _ => return Err(api.bad_argument(None, "got a negative count, or a null pointer for its dependencies")),
    };
    add(api, graph, None, dependencies).map(|added| put(id, added))
}}

// Executions that are under way, or in a CUDA graph, have their plan.
extension! { Graph_free(graph: *mut Handle) |api| {
    let place = api.non_null(graph, "graph")?;
    with_state(|state| state.tables.graphs.all.remove(&place.read())).ok_or_else(|| api.bad_argument(None, NO_GRAPH))?;
    place.write(0);
    Ok(())
}}
