//! The wait and test families, over arrays that may mix our requests with the library's.
//!
//! To the library, our handles are inactive requests. So it is given the whole array for its own,
//! and we then fill in ours.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use onstream_abi::Request;
use onstream_engine::Waiting;
use onstream_node::record::OpId;
use smallvec::SmallVec;

use super::Job;
use super::export::{Call, Opaque, Raw, SUCCESS, put};
use super::requests::{self, ANY_MADE, RequestId};
use super::transfer::Completion;
use crate::state::{self, Spins, State, wait_for, with_state};

/// Enough for a 26-neighbour exchange without allocating.
type Few<T> = SmallVec<[T; 64]>;

/// One call's array of requests.
struct Array {
    job: &'static Job,
    handles: Opaque,
    /// False for `MPI_Request_get_status`, which leaves requests as they are.
    consumes: bool,
    /// Our active requests, with their indices.
    ours: Few<(usize, RequestId)>,
    operations: Few<OpId>,
    has_theirs: bool,
}

impl Array {
    #[inline]
    fn new(job: &'static Job, handles: Opaque) -> Self {
        Self { job, handles, consumes: true, ours: Few::new(), operations: Few::new(), has_theirs: true }
    }

    /// Returns whether any request is an active one of ours.
    ///
    /// # Safety
    /// The array is null, or holds `count` requests.
    #[inline]
    unsafe fn survey(&mut self, count: c_int) -> bool {
        if self.handles.is_null() || (!ANY_MADE.load(Relaxed) && state::is_settled()) {
            return false;
        }
        self.has_theirs = false;
        with_state(|state| {
            for index in 0..usize::try_from(count).unwrap_or(0) {
                // SAFETY: by the caller's word.
                let handle: Request = unsafe { self.job.mpi.read(self.handles, index) };
                let Some(id) = state.tables.requests.find(handle) else {
                    self.has_theirs |= handle != self.job.mpi.constants.request_null;
                    continue;
                };
                if let Some(transfer) = &state.tables.requests.entry(id).active {
                    self.ours.push((index, id));
                    transfer.operations().for_each(|operation| self.operations.push(operation));
                }
            }
        });
        !self.ours.is_empty()
    }

    /// Null and inactive requests reveal nothing.
    fn pass(&self, call: &Call<impl Fn() -> c_int>) -> c_int {
        if self.has_theirs { call.pass() } else { (call.real)() }
    }

    /// Waits until all of ours may be reported, and then runs `then` under the lock.
    #[inline]
    fn wait<T>(&self, mut then: impl FnMut(&mut State) -> T) -> T {
        let mut waiting = Waiting::default();
        wait_for(
            |state| state.engine.wait_step(&self.operations, &mut waiting).then(|| then(state)),
            || self.job.mpi.poke_progress(),
        )
    }

    /// Those of ours that are really complete.
    fn test(&self) -> Few<(usize, RequestId)> {
        with_state(|state| {
            state.engine.test_step(&self.operations);
            let is_complete = |&(_, id): &(usize, RequestId)| {
                let transfer = state.tables.requests.entry(id).active.as_ref();
                transfer.is_some_and(|transfer| {
                    transfer.operations().all(|operation| state.engine.is_complete(operation))
                })
            };
            self.ours.iter().copied().filter(is_complete).collect()
        })
    }

    #[inline]
    fn complete(&self, state: &mut State, (index, id): (usize, RequestId)) -> Completion {
        if !self.consumes {
            let mut transfer =
                state.tables.requests.entry(id).active.take().expect("the survey found it active");
            let completion = transfer.conclude(self.job, state);
            state.tables.requests.entry(id).active = Some(transfer);
            return completion;
        }
        let (completion, is_void) = requests::close(self.job, state, id);
        if is_void {
            // SAFETY: the survey read this element, and the calls that consume requests may write it.
            unsafe { self.job.mpi.write(self.handles, index, self.job.mpi.constants.request_null) };
        }
        completion
    }

    fn complete_one(&self, state: &mut State, request: (usize, RequestId)) -> Completion {
        requests::sweep_abandoned(state);
        self.complete(state, request)
    }

    /// Completes `done` into the statuses that `place` picks. Returns those that failed.
    ///
    /// # Safety
    /// `statuses` is as MPI calls take it, and reaches every place.
    #[inline]
    unsafe fn complete_many(
        &self,
        state: &mut State,
        done: &[(usize, RequestId)],
        statuses: Opaque,
        place: impl Fn(usize, usize) -> usize,
    ) -> Vec<(usize, Completion)> {
        requests::sweep_abandoned(state);
        let mut failed = Vec::new();
        for (nth, &request) in done.iter().enumerate() {
            let (completion, place) = (self.complete(state, request), place(nth, request.0));
            // SAFETY: by the caller's word.
            if let Some(slot) = unsafe { self.job.mpi.status_at(statuses, place) } {
                slot.write(completion.status);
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
    unsafe fn report_many(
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
    unsafe fn end_all(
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
    fn needs_library(&self, count: c_int, statuses: Opaque) -> bool {
        // SAFETY: the slot is not used.
        self.has_theirs
            || (self.ours.len() < count.unsigned_abs() as usize
                && unsafe { self.job.mpi.status_at(statuses, 0) }.is_some())
    }
}

/// A program that tests in a loop is waiting, and others may need its core or its MPI's progress.
pub fn after_fruitless_test(job: &Job) {
    thread_local!(static MISSES: Cell<u32> = const { Cell::new(0) });
    job.mpi.poke_progress();
    MISSES.set(MISSES.get().wrapping_add(1));
    if MISSES.get().is_multiple_of(64) {
        std::thread::yield_now();
    }
}

/// # Safety
/// As for [`Array::survey`].
unsafe fn has_ours(job: &'static Job, count: c_int, handles: Opaque) -> bool {
    // SAFETY: passed on from the caller.
    unsafe { Array::new(job, handles).survey(count) }
}

export! { Wait(request: Opaque, status: Opaque) enqueued if |job| has_ours(job, 1, request), |call| {
    let mut array = Array::new(call.job, request);
    if !array.survey(1) {
        return array.pass(&call);
    }
    array.wait(|state| array.complete_one(state, array.ours[0])).report(call.job, status)
}}

export! { Waitall(count: c_int, handles: Opaque, statuses: Opaque) enqueued if |job| has_ours(job, count, handles), |call| {
    let mut array = Array::new(call.job, handles);
    if !array.survey(count) {
        return array.pass(&call);
    }
    let complete = |state: &mut State| array.complete_many(state, &array.ours, statuses, |_, index| index);
    let (their_code, failed) = if array.needs_library(count, statuses) {
        // Ours first: our wait lets the library progress, and its wait leaves ours to the helper.
        array.wait(|_| ());
        (array.pass(&call), with_state(complete))
    } else {
        (SUCCESS, array.wait(complete))
    };
    array.end_all(their_code, &failed, count, statuses)
}}

/// # Safety
/// The arguments are the program's.
unsafe fn test_one(
    call: &Call<impl Fn() -> c_int>,
    mut array: Array,
    flag: *mut c_int,
    status: Opaque,
) -> c_int {
    // SAFETY: by the caller's word.
    unsafe {
        if flag.is_null() || !array.survey(1) {
            return array.pass(call);
        }
        let done =
            array.test().first().map(|&request| with_state(|state| array.complete_one(state, request)));
        put(flag, done.is_some().into());
        done.map_or_else(|| fruitless(call.job), |completion| completion.report(call.job, status))
    }
}

fn fruitless(job: &Job) -> c_int {
    after_fruitless_test(job);
    SUCCESS
}

/// # Safety
/// The arguments are the program's.
unsafe fn test_all(
    call: &Call<impl Fn() -> c_int>,
    mut array: Array,
    count: c_int,
    flag: *mut c_int,
    statuses: Opaque,
) -> c_int {
    // SAFETY: by the caller's word.
    unsafe {
        if flag.is_null() || !array.survey(count) {
            return array.pass(call);
        }
        *flag = (array.test().len() == array.ours.len()).into();
        let their_code =
            if *flag != 0 && array.needs_library(count, statuses) { array.pass(call) } else { SUCCESS };
        if *flag == 0 {
            after_fruitless_test(call.job);
            return their_code;
        }
        let failed = with_state(|state| array.complete_many(state, &array.ours, statuses, |_, index| index));
        array.end_all(their_code, &failed, count, statuses)
    }
}

/// `None` if no request is complete. `theirs` is the library's `MPI_Testany`.
///
/// # Safety
/// The arguments are the program's, and the array has been surveyed.
unsafe fn test_any<F>(
    call: &Call<F>,
    array: &Array,
    index: *mut c_int,
    status: Opaque,
    theirs: impl Fn() -> c_int,
) -> Option<c_int> {
    let undefined = call.job.mpi.constants.undefined;
    // SAFETY: by the caller's word.
    unsafe {
        if let Some(&request) = array.test().first() {
            *index = c_int::try_from(request.0).expect("it is below the count");
            return Some(with_state(|state| array.complete_one(state, request)).report(call.job, status));
        }
        *index = undefined;
        let code = array.has_theirs.then(|| state::settle(call.inside)).map_or(SUCCESS, |()| theirs());
        (code != SUCCESS || *index != undefined).then_some(code)
    }
}

/// `None` if no request is complete. `theirs` is the library's `MPI_Testsome`.
///
/// # Safety
/// The arguments are the program's, and the array has been surveyed.
unsafe fn test_some<F>(
    call: &Call<F>,
    array: &Array,
    count: *mut c_int,
    indices: *mut c_int,
    statuses: Opaque,
    theirs: impl Fn() -> c_int,
) -> Option<c_int> {
    // SAFETY: by the caller's word.
    unsafe {
        *count = 0;
        let their_code = array.has_theirs.then(|| state::settle(call.inside)).map_or(SUCCESS, |()| theirs());
        // `MPI_UNDEFINED` is negative.
        let first = usize::try_from(*count).unwrap_or(0);
        let done = array.test();
        let total = first + done.len();
        let as_int = |value: usize| c_int::try_from(value).expect("it is at most the count");
        *count = as_int(total);
        done.iter().zip(first..).for_each(|(&(index, _), place)| *indices.add(place) = as_int(index));
        if total == 0 && their_code == SUCCESS {
            return None;
        }
        let failed = with_state(|state| array.complete_many(state, &done, statuses, |nth, _| first + nth));
        Some(array.report_many(their_code, &failed, statuses, total, first..total))
    }
}

fn until_some(job: &Job, mut test: impl FnMut() -> Option<c_int>) -> c_int {
    let mut spins = Spins::default();
    loop {
        match test() {
            Some(code) => return code,
            None => spins.pause(|| job.mpi.poke_progress()),
        }
    }
}

export! { Waitany(count: c_int, handles: Opaque, index: *mut c_int, status: Opaque) enqueued if |job| has_ours(job, count, handles), |call| {
    let mut array = Array::new(call.job, handles);
    if index.is_null() || !array.survey(count) {
        return array.pass(&call);
    }
    let theirs = || real!(Testany(c_int, Opaque, *mut c_int, &mut c_int, Opaque))(count, handles, index, &mut 0, status);
    until_some(call.job, || test_any(&call, &array, index, status, theirs))
}}

export! {
    Waitsome(count: c_int, handles: Opaque, done: *mut c_int, indices: *mut c_int, statuses: Opaque)
    enqueued if |job| has_ours(job, count, handles), |call| {
        let mut array = Array::new(call.job, handles);
        if done.is_null() || indices.is_null() || !array.survey(count) {
            return array.pass(&call);
        }
        let theirs = || real!(Testsome(c_int, Opaque, *mut c_int, *mut c_int, Opaque))(count, handles, done, indices, statuses);
        until_some(call.job, || test_some(&call, &array, done, indices, statuses, theirs))
    }
}

/// A test, and its twin that leaves the requests as they are.
macro_rules! tests {
    ($consumes:literal $(, $enqueued:ident)?: $all:ident $any:ident $some:ident) => {
        export! { $all(count: c_int, handles: Opaque, flag: *mut c_int, statuses: Opaque) $($enqueued if |job| has_ours(job, count, handles),)? |call| {
            test_all(&call, Array { consumes: $consumes, ..Array::new(call.job, handles) }, count, flag, statuses)
        }}

        export! {
            $any(count: c_int, handles: Opaque, index: *mut c_int, flag: *mut c_int, status: Opaque)
            $($enqueued if |job| has_ours(job, count, handles),)? |call| {
                let mut array = Array { consumes: $consumes, ..Array::new(call.job, handles) };
                if index.is_null() || flag.is_null() || !array.survey(count) {
                    return array.pass(&call);
                }
                let code = test_any(&call, &array, index, status, &call.real);
                put(flag, code.is_some().into());
                code.unwrap_or_else(|| fruitless(call.job))
            }
        }

        export! {
            $some(count: c_int, handles: Opaque, done: *mut c_int, indices: *mut c_int, statuses: Opaque)
            $($enqueued if |job| has_ours(job, count, handles),)? |call| {
                let mut array = Array { consumes: $consumes, ..Array::new(call.job, handles) };
                if done.is_null() || indices.is_null() || !array.survey(count) {
                    return array.pass(&call);
                }
                test_some(&call, &array, done, indices, statuses, &call.real).unwrap_or_else(|| fruitless(call.job))
            }
        }
    };
}

tests!(true, enqueued: Testall Testany Testsome);
tests!(false: Request_get_status_all Request_get_status_any Request_get_status_some);

export! { Test(request: Opaque, flag: *mut c_int, status: Opaque) enqueued if |job| has_ours(job, 1, request), |call| {
    test_one(&call, Array::new(call.job, request), flag, status)
}}

export! { Request_get_status(request: Raw, flag: *mut c_int, status: Opaque) |call| {
    let mut handle = request;
    test_one(&call, Array { consumes: false, ..Array::new(call.job, (&raw mut handle).cast()) }, flag, status)
}}
