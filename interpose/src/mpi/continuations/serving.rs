//! Testing the operations that continuations wait for, and running their callbacks.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::ManuallyDrop;

use onstream_abi::{Request, StatusSlot};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::attributes;
use super::pools::{self, Continuation, Fate, ORPHANS, Operation, Polled, Pool, PoolId};
use super::rota::TURN;
use crate::inside::Inside;
use crate::mpi::Job;
use crate::mpi::export::{Opaque, SUCCESS};
use crate::mpi::queues::QUEUE_IMPLICIT;
use crate::mpi::request_array::Few;
use crate::state::with_state;

// Neither is ever dropped, since the program's destructors and exit handlers may still call MPI.
thread_local! {
    /// The pools that this thread is in the middle of. A call from there serves only those that it names.
    static SERVING: RefCell<ManuallyDrop<SmallVec<[PoolId; 8]>>> = RefCell::default();
    /// The next test is one of this file's. It serves nothing, or nested pools would take as much stack.
    static IS_OWN_TEST: Cell<bool> = const { Cell::new(false) };
}

/// The pools whose requests were found incomplete as operations.
type Inner = Vec<PoolId>;

pub fn is_serving(pool: PoolId) -> bool {
    SERVING.with_borrow(|serving| serving.contains(&pool))
}

pub fn is_nested() -> bool {
    SERVING.with_borrow(|serving| !serving.is_empty())
}

fn while_serving(pool: PoolId, action: impl FnOnce()) {
    if !is_serving(pool) {
        SERVING.with_borrow_mut(|serving| serving.push(pool));
        action();
        SERVING.with_borrow_mut(|serving| serving.pop());
    }
}

pub fn any_may_become_due() -> bool {
    !is_nested() && with_state(|state| state.tables.pools.open().next().is_some())
}

/// Serves the pools whose requests a call names, and a turn of those that any call may serve.
#[cold]
pub fn serve_all(job: &Job, named: &[PoolId]) {
    if IS_OWN_TEST.replace(false) || (is_nested() && named.is_empty()) {
        return;
    }
    let others = with_state(|state| {
        pools::wake(state);
        if is_nested() { Few::new() } else { state.tables.pools.turn() }
    });
    let (mut inner, mut seen) = (Inner::new(), FxHashSet::default());
    for &pool in named.iter().chain(others.iter().filter(|pool| !named.contains(pool))) {
        serve(job, pool, &mut inner);
    }
    let mut path = Vec::new();
    while let Some(pool) = inner.pop() {
        let has_own_turns = !is_nested() && with_state(|state| pools::is_open(state, pool));
        if !has_own_turns && seen.insert(pool) {
            serve(job, pool, &mut inner);
            path.push(pool);
        }
    }
    // On the way back out, each sees whether those inside it have completed.
    path.into_iter().rev().skip(1).for_each(|pool| serve(job, pool, &mut inner));
}

fn serve(job: &Job, id: PoolId, inner: &mut Inner) {
    while_serving(id, || {
        while test_turn(job, id, inner) {}
        test_fresh(job, id, inner);
        // What the callbacks add is for the next call, so that each call ends.
        let due =
            with_state(|state| state.tables.pools.get(id).map(|pool| pool.ready.len().min(pool.max_poll)));
        let ready = std::iter::from_fn(|| with_state(|state| pools::take_ready(state, id)));
        ready.take(due.unwrap_or(0)).for_each(|key| invoke(job, id, key));
    });
}

/// Tests every operation of the open pools, and runs all that is due.
pub fn serve_to_the_end(job: &Job) {
    with_state(pools::wake);
    for id in with_state(|state| Vec::from_iter(state.tables.pools.open().chain([ORPHANS]))) {
        let lap = with_state(|state| {
            let pool = state.tables.pools.get(id)?;
            pool.max_poll = usize::MAX;
            Some(pool.polled.lap())
        });
        (0..=lap.unwrap_or(0)).for_each(|_| serve_all(job, &[id]));
    }
}

/// For a program that makes orphans and never tests.
pub fn reap_orphans(job: &Job) {
    with_state(pools::wake);
    serve(job, ORPHANS, &mut Inner::new());
}

/// Takes time only for the operations that are new.
pub fn serve_fresh(job: &Job, id: PoolId) {
    while_serving(id, || test_fresh(job, id, &mut Inner::new()));
}

/// Registers a continuation with one more incomplete operation than it has, which stands for this call.
pub fn register(
    job: &Job,
    id: PoolId,
    continuation: Continuation,
    mut operations: Few<Operation>,
    may_run: bool,
) {
    let key = with_pool(id, |pool| pool.continuations.insert(continuation));
    operations.iter_mut().for_each(|operation| operation.continuation = Some(key));
    if may_run && !is_nested() && with_state(|state| pools::is_open(state, id)) {
        return while_serving(id, || {
            operations.into_iter().for_each(|operation| test_one(job, id, operation, &mut Inner::new()));
            if with_pool(id, |pool| pool.note_complete(key, SUCCESS)) {
                invoke(job, id, key);
            }
        });
    }
    with_pool(id, |pool| pool.fresh.extend(operations));
    count_down(id, key, SUCCESS);
}

/// For a pool that its request, or one of the caller's operations or continuations, keeps.
fn with_pool<T>(id: PoolId, action: impl FnOnce(&mut Pool) -> T) -> T {
    with_state(|state| {
        let result = action(state.tables.pools.get(id).expect("it lasts as long as its continuations"));
        pools::update(state, id);
        result
    })
}

fn count_down(id: PoolId, key: usize, code: c_int) {
    with_pool(id, |pool| pool.note_complete(key, code).then(|| pool.ready.push_back(key)));
}

fn keep(id: PoolId, operations: impl IntoIterator<Item = (Option<u64>, Operation)>, inner: &mut Inner) {
    with_state(|state| {
        inner.extend(
            operations.into_iter().filter_map(|(key, operation)| pools::keep(state, id, key, operation)),
        );
        pools::update(state, id);
    });
}

fn test_fresh(job: &Job, id: PoolId, inner: &mut Inner) {
    let fresh = with_state(|state| state.tables.pools.get(id).map(|pool| std::mem::take(&mut pool.fresh)));
    fresh.into_iter().flatten().for_each(|operation| test_one(job, id, operation, inner));
}

fn test_one(job: &Job, id: PoolId, mut operation: Operation, inner: &mut Inner) {
    let (place, status, mut flag) =
        ((&raw mut operation.handle).cast(), job.mpi.status_argument(operation.status.0), 0);
    IS_OWN_TEST.set(true);
    // SAFETY: a handle of any ABI fits ours, and the program keeps the status until its callback runs.
    let code = unsafe { own!(Test(Opaque, &mut c_int, Opaque))(place, &mut flag, status, QUEUE_IMPLICIT, 0) };
    if flag != 0 || code != SUCCESS {
        complete(job, id, operation, code);
    } else {
        keep(id, [(None, operation)], inner);
    }
}

/// Tests the operations whose turn it is. Returns whether some were complete, and others had no turn.
fn test_turn(job: &Job, id: PoolId, inner: &mut Inner) -> bool {
    let taken = with_state(|state| {
        let polled = &mut state.tables.pools.get(id)?.polled;
        (!polled.all.is_empty()).then(|| std::mem::take(polled))
    });
    let Some(mut rota) = taken else { return false };
    let (mut keys, mut ours, mut handles) = (Few::new(), Few::new(), Few::new());
    rota.turn(|key, polled| {
        keys.push(key);
        handles.push(polled.operation.handle);
        if polled.is_ours {
            ours.push(key);
        }
    });
    let (has_more, mut completed) = (keys.len() < rota.all.len(), Few::new());
    test_some(job, handles, |index, handle, status, code| {
        let Polled { operation, .. } = rota.all.remove(&keys[index]).expect("each is reported once");
        operation.status.0.into_iter().for_each(|theirs| theirs.copy_from(status));
        completed.push((Operation { handle, ..operation }, code));
    });
    let has_found = !completed.is_empty();
    rota.note_turn(has_found);
    let ours: Few<_> =
        ours.iter().filter_map(|key| Some((Some(*key), rota.all.remove(key)?.operation))).collect();
    with_state(|state| {
        let polled = &mut state.tables.pools.get(id).expect("it lasts as long as its operations").polled;
        let added_meanwhile = std::mem::replace(polled, rota).all;
        polled.all.extend(added_meanwhile);
    });
    keep(id, ours, inner);
    completed.into_iter().for_each(|(operation, code)| complete(job, id, operation, code));
    has_found && has_more
}

/// `found` is given the index, the new handle, the status and the code of each that is complete.
fn test_some(job: &Job, mut handles: Few<Request>, mut found: impl FnMut(usize, Request, StatusSlot, c_int)) {
    let (mpi, len, mut done) = (&job.mpi, handles.len(), 0);
    let mut indices: Few<c_int> = smallvec![0; len];
    let mut statuses: SmallVec<[u64; 4 * TURN]> =
        smallvec![0; (len * mpi.status_size()).div_ceil(size_of::<u64>())];
    let (handles, statuses) = (handles.as_mut_ptr(), statuses.as_mut_ptr().cast());
    IS_OWN_TEST.set(true);
    // SAFETY: each array has room for all the operations. A handle of any ABI is no longer than ours, so
    // packing them overwrites only those that have been read.
    unsafe {
        (0..len).for_each(|index| mpi.write(handles.cast(), index, handles.add(index).read()));
        let test = own!(Testsome(c_int, Opaque, &mut c_int, *mut c_int, Opaque));
        let count = len.try_into().expect("a turn is short");
        let code = test(count, handles.cast(), &mut done, indices.as_mut_ptr(), statuses, QUEUE_IMPLICIT, 0);
        // `MPI_UNDEFINED` is negative.
        for (nth, index) in indices[..usize::try_from(done).unwrap_or(0)].iter().enumerate() {
            let (index, status) =
                (index.unsigned_abs() as usize, mpi.status_at(statuses, nth).expect("it has room"));
            found(
                index,
                mpi.read(handles.cast(), index),
                status,
                if code == SUCCESS { code } else { status.error() },
            );
        }
    }
}

/// For an operation whose test has ended it, and has left this handle.
fn complete(
    job: &Job,
    id: PoolId,
    Operation { mut handle, fate, status, continuation }: Operation,
    code: c_int,
) {
    status.0.into_iter().for_each(|status| status.set_error(code));
    match fate {
        // SAFETY: the program keeps its array until the callback runs.
        Fate::HandedBack(address) => unsafe { job.mpi.write(address as Opaque, 0, handle) },
        _ if handle == job.mpi.constants.request_null => {}
        Fate::Freed | Fate::Orphaned => {
            if matches!(fate, Fate::Orphaned) {
                attributes::delete_all(job, handle);
            }
            // SAFETY: a handle of any ABI fits ours. It is inactive, so the call cannot fail.
            unsafe { own!(["PMPI_Request_free"](&mut Request))(&mut handle) };
        }
    }
    continuation.into_iter().for_each(|key| count_down(id, key, code));
}

fn invoke(job: &Job, id: PoolId, key: usize) {
    let Continuation { callback, data, runs_if_failed, code, .. } =
        with_pool(id, |pool| pool.continuations[key]);
    let constants = &job.mpi.constants;
    let failure = if code == SUCCESS || runs_if_failed {
        let _outside = Inside::leave();
        // SAFETY: the program has given this function and its data.
        (constants.comm_world, unsafe { callback(code, data) })
    } else {
        // The operation's own handler has run.
        (constants.comm_null, code)
    };
    with_state(|state| pools::finish(state, id, key, Some(failure).filter(|&(_, code)| code != SUCCESS)));
}
