//! Enqueuing on a stream.

use onstream_abi::{Status, StatusSlot};
use onstream_engine::{Engine, Submission, Submitted, Tasks};

use super::{Ending, Queue, errors};
use crate::cuda::{self, gates};
use crate::mpi::export::SUCCESS;
use crate::mpi::forms::{Form, Task};
use crate::mpi::recipe::Hitch;
use crate::mpi::requests::{self, RequestId};
use crate::mpi::transfer::Transfer;
use crate::mpi::{Job, abandoned, continuations};
use crate::state::{Spins, State, with_state};
use crate::{helper, node};

#[derive(Clone, Copy)]
pub struct StatusPlace(pub Option<StatusSlot>);

// SAFETY: the program leaves the status alone until its stream has passed the wait.
unsafe impl Send for StatusPlace {}

/// A transfer is `None` for a null or inactive request.
pub fn add_wait(job: &'static Job, tasks: &mut Tasks, awaited: Vec<(Option<Transfer>, StatusPlace)>) {
    let mut operations = Vec::with_capacity(awaited.len());
    for transfer in awaited.iter().filter_map(|(transfer, _)| transfer.as_ref()) {
        transfer.operations().for_each(|operation| operations.push(operation));
    }
    tasks.wait(operations, move |engine| {
        awaited.iter().for_each(|(transfer, place)| report(job, engine, transfer.as_ref(), *place));
    });
}

/// Finishes an enqueued call whose operations are over.
#[inline(always)]
pub fn report(job: &Job, engine: &mut Engine, transfer: Option<&Transfer>, place: StatusPlace) {
    let completion = match (transfer, place.0) {
        (Some(transfer), None) => transfer.finish_unseen(job, engine),
        _ => transfer.map(|transfer| transfer.finish(job, engine)),
    };
    if let Some(slot) = place.0 {
        let constants = &job.mpi.constants;
        let empty =
            Status { source: constants.any_source, tag: constants.any_tag, bytes: 0, cancelled: false };
        slot.write(completion.map_or(empty, |it| it.status));
        slot.set_error(completion.map_or(SUCCESS, |it| it.code));
    }
    if let Some(failed) = completion.filter(|it| it.code != SUCCESS) {
        errors::defer(job, failed);
    }
}

#[inline(always)]
fn step(state: &mut State, submission: &mut Submission) -> Submitted {
    abandoned::sweep(state);
    state.engine.submit_step(submission)
}

impl Queue {
    /// Has `make` add the tasks, under the same lock as their first step.
    #[inline(always)]
    fn submit(
        &self,
        mut submission: Submission,
        mut make: impl FnMut(&mut State, &mut Tasks) -> Result<(), Hitch>,
    ) -> Ending {
        let first = self.retry(|state| {
            make(state, &mut submission.tasks)?;
            Ok(step(state, &mut submission))
        })?;
        if !matches!(first, Submitted::Done) {
            self.pursue(&mut submission, first);
        }
        Ok(SUCCESS)
    }

    #[inline(never)]
    fn pursue(&self, submission: &mut Submission, mut submitted: Submitted) {
        let mut spins = Spins::default();
        loop {
            match submitted {
                Submitted::Done => return,
                Submitted::NotYet => spins.pause(|| self.job.mpi.poke_progress()),
                Submitted::Gate(gate) => {
                    cuda::headroom::on(submission.stream());
                    if let Err(status) = gates::launch(submission.stream(), &gate).into_result() {
                        // Peers may have been told of its messages.
                        node::die(&format!(
                            "MPIX_{}_enqueuev cannot hold its stream: {}",
                            self.name,
                            gates::error_name(status)
                        ));
                    }
                    helper::rouse();
                }
            }
            submitted = with_state(|state| step(state, submission));
        }
    }

    /// # Safety
    /// As for [`Self::start`].
    pub(super) unsafe fn start_on<T: Task>(
        &self,
        submission: Submission,
        form: Form,
        mut check: impl FnMut(&mut State) -> Result<T, Hitch>,
    ) -> Ending {
        let mpi = &self.job.mpi;
        self.submit(submission, |state, tasks| {
            if !matches!(form, Form::Blocking(_)) {
                state.tables.requests.need_spare()?;
            }
            let transfer = check(state)?.hold(state, tasks);
            match form {
                Form::Blocking(status) => {
                    // SAFETY: by the caller's word.
                    let status = StatusPlace(unsafe { mpi.status_at(status, 0) });
                    add_wait(self.job, tasks, vec![(Some(transfer), status)]);
                }
                Form::Immediate(request) | Form::Persistent(request) => {
                    // SAFETY: by the caller's word.
                    unsafe { mpi.write(request, 0, state.tables.requests.open(transfer)) };
                }
            }
            Ok(())
        })
    }

    pub(super) fn restart_on(
        &self,
        submission: Submission,
        mut started: impl Iterator<Item = RequestId>,
    ) -> Ending {
        self.submit(submission, |state, tasks| {
            started
                .by_ref()
                .for_each(|id| requests::restart(state, id, |task, state| task.hold(state, tasks)));
            Ok(())
        })
    }

    /// `void` nulls the handle at an index.
    pub(super) fn wait_on(
        &self,
        submission: Submission,
        awaited: impl Iterator<Item = (Option<RequestId>, StatusPlace)> + Clone,
        void: impl Fn(usize),
    ) -> Ending {
        self.submit(submission, |state, tasks| {
            let mut taken = Vec::from_iter(awaited.clone().map(|(_, status)| (None, status)));
            for (index, id) in awaited.clone().enumerate().filter_map(|(index, (id, _))| Some((index, id?))) {
                let (transfer, mut is_void) = (&mut taken[index].0, true);
                match continuations::share_and_adopt(state, id) {
                    None => (*transfer, is_void) = requests::take_active(state, id),
                    shared => *transfer = shared,
                }
                if is_void {
                    void(index);
                }
            }
            add_wait(self.job, tasks, taken);
            Ok(())
        })
    }
}
