//! Enqueuing in a graph. A call becomes a persistent request, which each launch starts and waits for.

use onstream_driver::Status;
use onstream_engine::Tasks;
use onstream_engine::device::Stream;
use onstream_engine::kernel::GateId;
use rustc_hash::FxHashMap;

use super::streams::{StatusPlace, add_wait};
use super::{Ending, Queue};
use crate::cuda::gates::{self, Capture};
use crate::cuda::ties;
use crate::mpi::Job;
use crate::mpi::export::SUCCESS;
use crate::mpi::forms::{Form, Task};
use crate::mpi::recipe::Hitch;
use crate::mpi::requests::{self, RequestId};
use crate::state::{State, with_state};

#[derive(Clone, Copy)]
pub enum Target {
    Captured(Stream, Capture),
    /// With the place for the new graph.
    New(*mut usize),
}

enum Step {
    Start(RequestId),
    Wait(Vec<(Option<RequestId>, StatusPlace)>),
}

impl Step {
    fn requests(&self) -> Vec<RequestId> {
        match self {
            Self::Start(id) => vec![*id],
            Self::Wait(awaited) => awaited.iter().filter_map(|(id, _)| *id).collect(),
        }
    }
}

/// What is to happen at each gate that is in a graph.
#[derive(Default)]
pub struct Sites {
    steps: FxHashMap<GateId, Vec<Step>>,
    /// The gate that was captured last, and the capture just after it. Calls that follow at once join it.
    last: Option<(GateId, Capture)>,
    kernel: usize,
}

impl Sites {
    /// Another stream may now depend on the last gate, which no later call must then hold up.
    pub fn note_event(&mut self) {
        self.last = None;
    }

    /// The gate kernel's handle, if any graph may have a gate.
    pub fn kernel(&self) -> Option<usize> {
        (!self.steps.is_empty()).then_some(self.kernel)
    }
}

fn forget(state: &mut State, gate: GateId) {
    state.engine.timeline.remove_gate(gate);
    let steps = state.tables.sites.steps.remove(&gate).unwrap_or_default();
    disown_requests(state, &steps);
}

fn disown_requests(state: &mut State, steps: &[Step]) {
    steps.iter().flat_map(Step::requests).for_each(|id| requests::disown(state, id));
}

/// In `MPI_Finalize`, where the library would complain of the requests that graphs have kept.
pub fn release_requests(state: &mut State) {
    std::mem::take(&mut state.tables.sites.steps).values().for_each(|steps| disown_requests(state, steps));
}

/// Makes a gate's calls for one launch of its graph.
pub fn replay(state: &mut State, gate: GateId) -> Tasks {
    let job = Job::active().expect("the hooks retire with the job");
    let (steps, mut tasks) = (state.tables.sites.steps.remove(&gate).unwrap_or_default(), Tasks::default());
    for step in &steps {
        match step {
            Step::Start(id) => requests::restart(state, *id, |task, state| task.hold(state, &mut tasks)),
            Step::Wait(awaited) => {
                let mut take = |id: Option<RequestId>| state.tables.requests.entry(id?).active.take();
                add_wait(job, &mut tasks, awaited.iter().map(|&(id, status)| (take(id), status)).collect());
            }
        }
    }
    state.tables.sites.steps.insert(gate, steps);
    crate::mpi::abandoned::sweep(state);
    tasks
}

impl Target {
    fn gate(self) -> Result<GateId, Status> {
        let gate = with_state(|state| {
            ties::take_discarded(|gate| state.engine.timeline.is_idle(gate))
                .into_iter()
                .for_each(|gate| forget(state, gate));
            match (self, state.tables.sites.last) {
                (Self::Captured(_, now), Some((gate, then))) if now == then => Err(gate),
                _ => Ok(state.engine.add_lasting_gate()),
            }
        });
        let gate = match gate {
            Ok(new) => new,
            Err(joined) => return Ok(joined),
        };
        let id = gate.parameter.id;
        let placed = match self {
            Self::Captured(stream, capture) => (gates::launch(stream, &gate).into_result())
                .and_then(|()| ties::tie(capture.graph, id))
                .and_then(|()| gates::capture_of(stream)),
            Self::New(place) => gates::graph_of(&gate).and_then(|graph| {
                // SAFETY: the program has given this place for the graph.
                unsafe { *place = graph };
                ties::tie(graph, id).map(|()| None)
            }),
        };
        with_state(|state| {
            let capture = placed.inspect_err(|_| forget(state, id))?;
            let sites = &mut state.tables.sites;
            (sites.last, sites.kernel) = (capture.map(|capture| (id, capture)), gate.kernel);
            Ok(id)
        })
    }
}

impl Queue {
    fn record(&self, target: Target, steps: Vec<Step>) -> Ending {
        let gate = target.gate().map_err(|status| self.refuse_status("add to its graph", status))?;
        with_state(|state| {
            steps
                .iter()
                .flat_map(Step::requests)
                .for_each(|id| state.tables.requests.entry(id).other_owners += 1);
            state.tables.sites.steps.entry(gate).or_default().extend(steps);
        });
        Ok(SUCCESS)
    }

    /// # Safety
    /// As for [`Self::start`].
    pub(super) unsafe fn start_in<T: Task>(
        &self,
        target: Target,
        form: Form,
        mut check: impl FnMut(&mut State) -> Result<T, Hitch>,
    ) -> Ending {
        let (id, handle) = self.retry(|state| {
            let (id, task) = requests::take_spare(state, &mut check)?;
            requests::make_persistent(state, id, Box::new(task));
            state.tables.requests.entry(id).is_recorded = true;
            Ok((id, state.tables.requests.entry(id).handle))
        })?;
        let mut steps = vec![Step::Start(id)];
        if let Form::Blocking(status) = form {
            // SAFETY: by the caller's word.
            steps.push(Step::Wait(vec![(
                Some(id),
                StatusPlace(unsafe { self.job.mpi.status_at(status, 0) }),
            )]));
        }
        let ending = self.record(target, steps);
        match form {
            // SAFETY: by the caller's word.
            Form::Immediate(request) if ending.is_ok() => unsafe { self.job.mpi.write(request, 0, handle) },
            _ => with_state(|state| requests::disown(state, id)),
        }
        ending
    }

    pub(super) fn restart_in(&self, target: Target, started: impl Iterator<Item = RequestId>) -> Ending {
        self.record(target, started.map(Step::Start).collect())
    }

    /// `void` nulls the handle at an index.
    pub(super) fn wait_in(
        &self,
        target: Target,
        awaited: Vec<(Option<RequestId>, StatusPlace)>,
        void: impl Fn(usize),
    ) -> Ending {
        self.record(target, vec![Step::Wait(awaited.clone())])?;
        with_state(|state| {
            for (index, id) in awaited.iter().enumerate().filter_map(|(index, (id, _))| Some((index, (*id)?)))
            {
                if std::mem::take(&mut state.tables.requests.entry(id).is_recorded) {
                    requests::disown(state, id);
                    void(index);
                }
            }
        });
        Ok(SUCCESS)
    }
}
