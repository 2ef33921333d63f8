//! Executing a graph. It is one blocking call, which goes wherever any other can.

use std::ffi::c_int;
use std::sync::Arc;

use onstream_abi::MpiError;
use onstream_engine::graphs::{Node, Report, Shape};
use onstream_engine::{Engine, Tasks};
use spin::mutex::SpinMutex;

use super::graphs::{Handle, plan_of};
use super::order::Order;
use super::tokens::Operation;
use crate::inside::Inside;
use crate::mpi::Job;
use crate::mpi::export::code_of;
use crate::mpi::forms::{NO_STATUS, Task};
use crate::mpi::proposals::Api;
use crate::mpi::queues::{self, Ending, Queue};
use crate::mpi::recipe::caller_thread;
use crate::mpi::requests::{self, Persistent};
use crate::mpi::transfer::Transfer;
use crate::state::State;

/// Its lock is only ever taken under the state's.
pub type SharedOperation = Arc<SpinMutex<Operation>>;

/// A graph as it was at one time, and known to have no cycle.
pub struct Plan {
    job: &'static Job,
    operations: Vec<Option<SharedOperation>>,
    order: Vec<usize>,
    shape: Arc<Shape>,
}

impl Plan {
    pub fn new(
        job: &'static Job,
        operations: Vec<Option<SharedOperation>>,
        order: Order,
        earlier: Option<&Self>,
    ) -> Self {
        let shape = Arc::new(Shape::new(order.successors, earlier.map(|earlier| &*earlier.shape)));
        Self { job, operations, order: order.ids, shape }
    }

    /// A graph only grows.
    pub fn size(&self) -> usize {
        self.operations.len()
    }

    /// Makes every call, so that it is matched now and begun later.
    fn hold_all(&self, state: &mut State) -> (Vec<Node>, Report) {
        let (job, mut nodes) = (self.job, state.engine.new_nodes(self.size()));
        let mut transfers = Vec::from_iter(nodes.iter().map(|_| None));
        for (id, operation) in self.order.iter().filter_map(|&id| Some((id, self.operations[id].as_ref()?))) {
            let Operation { task, located, status } = &mut *operation.lock();
            *located = requests::locate(state, &mut **task, *located);
            let transfer = task.hold(state, &mut nodes[id].begin);
            transfer.operations().for_each(|operation| nodes[id].operations.push(operation));
            transfers[id] = Some((transfer, *status));
        }
        let report = move |engine: &mut Engine, id: usize| {
            if let Some((transfer, status)) = &transfers[id] {
                queues::report(job, engine, Some(transfer), *status);
            }
        };
        (nodes, Box::new(report))
    }
}

impl Persistent for Arc<Plan> {
    fn start_again(&mut self, state: &mut State) -> Transfer {
        let (nodes, report) = self.hold_all(state);
        Transfer::of_collective(
            self.job.mpi.constants.comm_world,
            state.engine.start_graph(&self.shape, nodes, report),
        )
    }

    fn hold(&mut self, state: &mut State, tasks: &mut Tasks) -> Transfer {
        let (nodes, report) = self.hold_all(state);
        let latch = state.engine.hold_graph(tasks, &self.shape, nodes, report);
        Transfer::of_collective(self.job.mpi.constants.comm_world, latch)
    }

    /// Each operation sees to that for itself, since other plans have it too.
    fn locate_again(&mut self, _: &mut State) {}
}

impl Task for Arc<Plan> {
    fn start_once(mut self, state: &mut State) -> Transfer {
        self.start_again(state)
    }

    fn persist(self, _: &mut State) -> Box<dyn Persistent> {
        Box::new(self)
    }
}

fn api(job: &'static Job) -> Api {
    Api { job, name: "Graph_execute", inside: Inside::enter() }
}

fn on_host(api: &Api, graph: Handle) -> Result<(), MpiError> {
    let (plan, thread) = (plan_of(api, graph)?, caller_thread(&api.inside));
    let check = |state: &mut State| {
        state.engine.timeline.see_thread(thread);
        Ok(Arc::clone(&plan))
    };
    // SAFETY: the form has no status to write.
    unsafe { NO_STATUS.run(api.job, check) }.expect("it has no arguments left to be wrong");
    queues::raise_deferred(api.job).map(MpiError).map_or(Ok(()), Err)
}

fn enqueue(queue: &Queue, graph: Handle) -> Ending {
    let plan = plan_of(&api(queue.job), graph).map_err(|MpiError(code)| Some(code))?;
    // SAFETY: the form has no status to write.
    unsafe { queue.start(NO_STATUS, |_| Ok(Arc::clone(&plan))) }
}

const _: () = {
    unsafe fn run(graph: Handle) -> c_int {
        let Some(job) = Job::active() else { return queues::without_job("Graph_execute") };
        code_of(on_host(&api(job), graph))
    }
    export!(@enqueuev Graph_execute(graph: Handle) None, |queue| enqueue(queue, graph));
};

extension! { Graph_execute(graph: Handle) |api| {
    api.enqueue(None, |kind, queue| enqueuev!(Graph_execute(Handle))(graph, kind, queue))
}}
