//! One call's array of requests, which may mix ours with the library's.
//!
//! To the library, our handles are inactive requests. So it is given the whole array for its own,
//! and we then fill in ours.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use onstream_abi::{Family, Request};
use onstream_engine::{Engine, Note, Waiting};
use onstream_node::record::OpId;
use smallvec::SmallVec;

use super::export::{Call, Opaque, SUCCESS};
use super::requests::{self, ANY_MADE, RequestId};
use super::transfer::{Completion, Transfer};
use super::{Job, abandoned};
use crate::report::{Cause, tally};
use crate::state::{self, State, wait_for, with_state};

/// Enough for a 26-neighbour exchange without allocating.
pub type Few<T> = SmallVec<[T; 64]>;

pub struct Array {
    job: &'static Job,
    handles: Opaque,
    /// False for `MPI_Request_get_status`, which leaves requests as they are.
    consumes: bool,
    /// The standard leaves `MPI_ERROR` alone on success, but programs read it where their MPI sets it.
    sets_errors: bool,
    /// Our active requests, with their indices.
    pub ours: Few<(usize, RequestId)>,
    operations: Few<OpId>,
    pub has_theirs: bool,
    has_tested: Cell<bool>,
}

impl Array {
    #[inline]
    pub fn new(job: &'static Job, handles: Opaque) -> Self {
        Self {
            job,
            handles,
            consumes: true,
            sets_errors: job.mpi.family == Family::OpenMpi,
            ours: Few::new(),
            operations: Few::new(),
            has_theirs: true,
            has_tested: Cell::new(false),
        }
    }

    pub fn consuming(self, consumes: bool) -> Self {
        Self { consumes, ..self }
    }

    /// For `MPI_Waitall`, in which every MPI does.
    pub fn setting_errors(self) -> Self {
        Self { sets_errors: true, ..self }
    }

    /// Returns whether any request is an active one of ours.
    ///
    /// # Safety
    /// The array is null, or holds `count` requests.
    #[inline]
    pub unsafe fn survey(&mut self, count: c_int) -> bool {
        // SAFETY: passed on from the caller.
        unsafe { self.survey_until(count, |_, _| false) }
    }

    /// For a call that reports one request, which is then often made once for each. Looks no further
    /// than the first of ours that is complete.
    ///
    /// # Safety
    /// As for [`Self::survey`].
    pub unsafe fn survey_for_any(&mut self, count: c_int) -> bool {
        // SAFETY: passed on from the caller.
        unsafe { self.survey_until(count, |engine, transfer| transfer.is_complete(engine)) }
    }

    /// # Safety
    /// As for [`Self::survey`].
    pub unsafe fn has_ours(mut self, count: c_int) -> bool {
        // SAFETY: passed on from the caller.
        unsafe { self.survey_until(count, |_, _| true) }
    }

    #[inline]
    unsafe fn survey_until(&mut self, count: c_int, is_enough: impl Fn(&Engine, &Transfer) -> bool) -> bool {
        if self.handles.is_null() || (!ANY_MADE.load(Relaxed) && state::is_settled()) {
            return false;
        }
        self.has_theirs = false;
        with_state(|state| {
            for index in 0..usize::try_from(count).unwrap_or(0) {
                // SAFETY: by the caller's word.
                let handle: Request = unsafe { self.job.mpi.read(self.handles, index) };
                if handle == self.job.mpi.constants.request_null {
                    continue;
                }
                let Some(id) = state.tables.requests.find(handle) else {
                    self.has_theirs = true;
                    continue;
                };
                if let Some(transfer) = &state.tables.requests.entry(id).active {
                    self.ours.push((index, id));
                    for operation in transfer.halves().into_iter().flatten() {
                        self.operations.push(operation);
                    }
                    if is_enough(&state.engine, transfer) {
                        break;
                    }
                }
            }
        });
        !self.ours.is_empty()
    }

    /// Null and inactive requests reveal nothing.
    pub fn pass(&self, call: &Call<impl Fn() -> c_int>) -> c_int {
        if self.has_theirs { call.pass() } else { (call.real)() }
    }

    /// Waits until all of ours may be reported, and then runs `then` under the lock.
    #[inline]
    pub fn wait<T>(&self, mut then: impl FnMut(&mut State) -> T) -> T {
        let mut waiting = Waiting::default();
        wait_for(
            |state| state.engine.wait_step(&self.operations, &mut waiting).then(|| then(state)),
            || super::continuations::meanwhile(self.job),
        )
    }

    /// Those of ours that are really complete.
    pub fn test(&self) -> Few<(usize, RequestId)> {
        self.has_tested.set(true);
        with_state(|state| {
            state.engine.test_step(&self.operations);
            let is_complete = |&(_, id): &(usize, RequestId)| {
                let transfer = state.tables.requests.entry(id).active.as_ref();
                transfer.is_some_and(|transfer| transfer.is_complete(&state.engine))
            };
            self.ours.iter().copied().filter(is_complete).collect()
        })
    }

    #[inline(always)]
    fn take(&self, state: &mut State, (index, id): (usize, RequestId)) -> Transfer {
        if self.has_tested.get() && tally::is_on() {
            note_test(state, id);
        }
        let (transfer, is_void) = requests::take_active(state, id);
        if is_void {
            // SAFETY: the survey read this element, and the calls that consume requests may write it.
            unsafe { self.job.mpi.write(self.handles, index, self.job.mpi.constants.request_null) };
        }
        transfer.expect("the survey found it active")
    }

    #[inline(always)]
    fn complete(&self, state: &mut State, request: (usize, RequestId)) -> Completion {
        if self.consumes {
            return self.take(state, request).finish(self.job, &mut state.engine);
        }
        let transfer = state.tables.requests.entry(request.1).active.as_ref();
        transfer.expect("the survey found it active").conclude(self.job, &state.engine)
    }

    pub fn complete_one(&self, state: &mut State, request: (usize, RequestId)) -> Completion {
        abandoned::sweep(state);
        self.complete(state, request)
    }

    /// Completes `done` into the statuses that `place` picks. Returns those that failed.
    ///
    /// # Safety
    /// `statuses` is as MPI calls take it, and reaches every place.
    #[inline]
    pub unsafe fn complete_many(
        &self,
        state: &mut State,
        done: &[(usize, RequestId)],
        statuses: Opaque,
        place: impl Fn(usize, usize) -> usize,
    ) -> Vec<(usize, Completion)> {
        abandoned::sweep(state);
        let mut failed = Vec::new();
        // SAFETY: the slot is not used.
        if self.consumes && unsafe { self.job.mpi.status_at(statuses, 0) }.is_none() {
            for (nth, &request) in done.iter().enumerate() {
                let completion = self.take(state, request).finish_unseen(self.job, &mut state.engine);
                if let Some(completion) = completion.filter(|completion| completion.code != SUCCESS) {
                    failed.push((place(nth, request.0), completion));
                }
            }
            return failed;
        }
        for (nth, &request) in done.iter().enumerate() {
            let (completion, place) = (self.complete(state, request), place(nth, request.0));
            // SAFETY: by the caller's word.
            if let Some(slot) = unsafe { self.job.mpi.status_at(statuses, place) } {
                slot.write(completion.status);
                if self.sets_errors {
                    slot.set_error(completion.code);
                }
            }
            if completion.code != SUCCESS {
                failed.push((place, completion));
            }
        }
        failed
    }

    /// Ends a call with `count` statuses, of which `ours` are the places of ours.
    ///
    /// # Safety
    /// `statuses` is as MPI calls take it, and holds `count`.
    pub unsafe fn report_many(
        &self,
        their_code: c_int,
        failed: &[(usize, Completion)],
        statuses: Opaque,
        count: usize,
        ours: impl Iterator<Item = usize>,
    ) -> c_int {
        if their_code == SUCCESS && failed.is_empty() {
            return SUCCESS;
        }
        let set_error = |place, code| {
            // SAFETY: by the caller's word.
            unsafe { self.job.mpi.status_at(statuses, place) }.map_or((), |slot| slot.set_error(code))
        };
        // The library has set the error fields of its own only if one of them failed.
        (0..count).filter(|_| their_code == SUCCESS).chain(ours).for_each(|place| set_error(place, SUCCESS));
        failed.iter().for_each(|(place, completion)| set_error(*place, completion.code));
        match failed.first() {
            Some((_, completion)) if their_code == SUCCESS => {
                completion.raise(self.job, self.job.mpi.constants.errors.in_status)
            }
            _ => their_code,
        }
    }

    /// The end of `MPI_Waitall` or a successful `MPI_Testall`.
    ///
    /// # Safety
    /// `statuses` is as MPI calls take it, and holds `count`.
    #[inline]
    pub unsafe fn end_all(
        &self,
        their_code: c_int,
        failed: &[(usize, Completion)],
        count: c_int,
        statuses: Opaque,
    ) -> c_int {
        // SAFETY: passed on from the caller.
        unsafe {
            self.report_many(
                their_code,
                failed,
                statuses,
                count.unsigned_abs() as usize,
                self.ours.iter().map(|&(index, _)| index),
            )
        }
    }

    /// Whether the library has statuses to write or requests to complete.
    pub fn needs_library(&self, count: c_int, statuses: Opaque) -> bool {
        // SAFETY: the slot is not used.
        self.has_theirs
            || (self.ours.len() < count.unsigned_abs() as usize
                && unsafe { self.job.mpi.status_at(statuses, 0) }.is_some())
    }
}

/// The program has waited for the GPU to move this request, as it need not have in `MPI_Wait`.
fn note_test(state: &mut State, id: RequestId) {
    let mut operations = state.tables.requests.entry(id).active.iter().flat_map(Transfer::operations);
    if operations.any(|operation| state.engine.is_moved_by_gpu(operation)) {
        tally::blame(Cause::Test);
        state.engine.timeline.notes.add(|| Note::Settled);
    }
}
