//! The wait and test families.

use std::cell::Cell;
use std::ffi::c_int;

use super::Job;
use super::continuations::{Awaited, around_test, around_wait, meanwhile};
use super::export::{Call, Opaque, Raw, SUCCESS, put};
use super::request_array::Array;
use crate::state::{self, Spins, State, with_state};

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
    unsafe { Array::new(job, handles).has_ours(count) }
}

export! { Wait(request: Opaque, status: Opaque) enqueued if |job| has_ours(job, 1, request),
    queued |queue| queue.wait(1, request, status), |call| around_wait(call.job, 1, request, Awaited::One(status), || {
    let mut array = Array::new(call.job, request);
    if !array.survey(1) {
        return array.pass(&call);
    }
    array.wait(|state| array.complete_one(state, array.ours[0])).report(call.job, status)
})}

export! { Waitall(count: c_int, handles: Opaque, statuses: Opaque) enqueued if |job| has_ours(job, count, handles),
    queued |queue| queue.wait(count, handles, statuses), |call| around_wait(call.job, count, handles, Awaited::All(statuses), || {
    let mut array = Array::new(call.job, handles).setting_errors();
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
})}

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
            None => spins.pause(|| meanwhile(job)),
        }
    }
}

export! { Waitany(count: c_int, handles: Opaque, index: *mut c_int, status: Opaque) enqueued if |job| has_ours(job, count, handles),
    |call| around_wait(call.job, count, handles, Awaited::Any(index, status), || {
    let mut array = Array::new(call.job, handles);
    if index.is_null() || !array.survey_for_any(count) {
        return array.pass(&call);
    }
    let theirs = || real!(Testany(c_int, Opaque, *mut c_int, &mut c_int, Opaque))(count, handles, index, &mut 0, status);
    until_some(call.job, || test_any(&call, &array, index, status, theirs))
})}

export! {
    Waitsome(count: c_int, handles: Opaque, done: *mut c_int, indices: *mut c_int, statuses: Opaque)
    enqueued if |job| has_ours(job, count, handles),
    |call| around_wait(call.job, count, handles, Awaited::Some(done, indices, statuses), || {
        let mut array = Array::new(call.job, handles);
        if done.is_null() || indices.is_null() || !array.survey(count) {
            return array.pass(&call);
        }
        let theirs = || real!(Testsome(c_int, Opaque, *mut c_int, *mut c_int, Opaque))(count, handles, done, indices, statuses);
        until_some(call.job, || test_some(&call, &array, done, indices, statuses, theirs))
    })
}

/// A test, and its twin that leaves the requests as they are.
macro_rules! tests {
    ($consumes:literal $(, $enqueued:ident)?: $all:ident $any:ident $some:ident) => {
        export! { $all(count: c_int, handles: Opaque, flag: *mut c_int, statuses: Opaque) $($enqueued if |job| has_ours(job, count, handles),)? |call| {
            around_test(call.job, count, handles, || {
                test_all(&call, Array::new(call.job, handles).consuming($consumes), count, flag, statuses)
            })
        }}

        export! {
            $any(count: c_int, handles: Opaque, index: *mut c_int, flag: *mut c_int, status: Opaque)
            $($enqueued if |job| has_ours(job, count, handles),)? |call| around_test(call.job, count, handles, || {
                let mut array = Array::new(call.job, handles).consuming($consumes);
                if index.is_null() || flag.is_null() || !array.survey_for_any(count) {
                    return array.pass(&call);
                }
                let code = test_any(&call, &array, index, status, &call.real);
                put(flag, code.is_some().into());
                code.unwrap_or_else(|| fruitless(call.job))
            })
        }

        export! {
            $some(count: c_int, handles: Opaque, done: *mut c_int, indices: *mut c_int, statuses: Opaque)
            $($enqueued if |job| has_ours(job, count, handles),)? |call| around_test(call.job, count, handles, || {
                let mut array = Array::new(call.job, handles).consuming($consumes);
                if done.is_null() || indices.is_null() || !array.survey(count) {
                    return array.pass(&call);
                }
                test_some(&call, &array, done, indices, statuses, &call.real).unwrap_or_else(|| fruitless(call.job))
            })
        }
    };
}

tests!(true, enqueued: Testall Testany Testsome);
tests!(false: Request_get_status_all Request_get_status_any Request_get_status_some);

export! { Test(request: Opaque, flag: *mut c_int, status: Opaque) enqueued if |job| has_ours(job, 1, request), |call| {
    around_test(call.job, 1, request, || test_one(&call, Array::new(call.job, request), flag, status))
}}

export! { Request_get_status(request: Raw, flag: *mut c_int, status: Opaque) |call| {
    let mut handle = request;
    let place = (&raw mut handle).cast();
    around_test(call.job, 1, place, || test_one(&call, Array::new(call.job, place).consuming(false), flag, status))
}}
