//! What is registered with each continuation request.
//!
//! Such a request is a persistent one of ours. Its operation is a latch, which is over while the pool is empty.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::c_int;

use onstream_abi::{Comm, Request};
use onstream_engine::{Tasks, Watcher};
use onstream_node::record::OpId;
use rustc_hash::FxHashMap;
use slab::Slab;

use super::rota::Rota;
use crate::mpi::export::SUCCESS;
use crate::mpi::queues::StatusPlace;
use crate::mpi::request_array::Few;
use crate::mpi::requests::{self, Persistent, RequestId};
use crate::mpi::transfer::Transfer;
use crate::state::State;

pub type Callback = unsafe extern "C" fn(c_int, usize) -> c_int;

/// Never used again, so it can be kept without the lock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PoolId(u64);

/// Has the freed requests whose attributes wait for their operations.
pub const ORPHANS: PoolId = PoolId(0);

/// What becomes of a request once it is complete.
#[derive(Clone, Copy)]
pub enum Fate {
    /// Its handle is updated, at this address.
    HandedBack(usize),
    Freed,
    /// Its attributes are deleted first.
    Orphaned,
}

#[derive(Clone, Copy)]
pub struct Operation {
    pub handle: Request,
    pub fate: Fate,
    pub status: StatusPlace,
    /// Its key in the pool. An orphan has none.
    pub continuation: Option<usize>,
}

pub struct Polled {
    pub operation: Operation,
    /// Its request is Onstream's, so a test that finds it incomplete is followed by [`keep`].
    pub is_ours: bool,
}

#[derive(Clone, Copy)]
pub struct Continuation {
    pub callback: Callback,
    pub data: usize,
    pub runs_if_failed: bool,
    pub incomplete: usize,
    /// Of the first operation that failed.
    pub code: c_int,
}

#[derive(Default)]
pub struct Pool {
    /// `None` once the program has freed it.
    request: Option<RequestId>,
    is_poll_only: bool,
    /// How many callbacks one test runs.
    pub max_poll: usize,
    /// Not tested yet. Only a test of a single request tells that it is inactive.
    pub fresh: Vec<Operation>,
    /// A thread takes them all out to test some.
    pub polled: Rota<Polled>,
    /// Until their callbacks have returned.
    pub continuations: Slab<Continuation>,
    pub ready: VecDeque<usize>,
    /// The data of the continuations that have failed.
    pub failed: VecDeque<usize>,
    /// The first, until the request completes with it.
    failure: Option<(Comm, c_int)>,
}

#[derive(Default)]
pub struct Pools {
    all: BTreeMap<PoolId, Pool>,
    ids: FxHashMap<Request, PoolId>,
    /// Those that have continuations, and that any call may serve.
    open: BTreeSet<PoolId>,
    /// Those that any call may serve, and that have something to test or to run.
    busy: Rota<()>,
    /// Operations of ours, which need no test until the engine says that they have changed.
    asleep: FxHashMap<OpId, (PoolId, Operation)>,
    /// Of pools, and of the operations that they poll.
    last_key: u64,
}

impl Pools {
    pub fn find(&self, handle: Request) -> Option<PoolId> {
        self.ids.get(&handle).copied()
    }

    pub fn get(&mut self, id: PoolId) -> Option<&mut Pool> {
        self.all.get_mut(&id)
    }

    pub fn open(&self) -> impl Iterator<Item = PoolId> {
        self.open.iter().copied()
    }

    /// The busy pools whose turn it is.
    pub fn turn(&mut self) -> Few<PoolId> {
        let mut pools = Few::new();
        self.busy.turn(|id, ()| pools.push(PoolId(id)));
        pools
    }

    fn new_key(&mut self) -> u64 {
        self.last_key += 1;
        self.last_key
    }

    fn poll(&mut self, id: PoolId, key: Option<u64>, polled: Polled) {
        let key = key.unwrap_or_else(|| self.new_key());
        self.get(id).expect("it lasts as long as its operations").polled.all.insert(key, polled);
    }

    pub fn unfinished(&self) -> usize {
        self.all.values().map(|pool| pool.continuations.len()).sum()
    }
}

impl Pool {
    /// Returns whether it was the continuation's last operation.
    pub fn note_complete(&mut self, key: usize, code: c_int) -> bool {
        let continuation = &mut self.continuations[key];
        continuation.incomplete -= 1;
        if continuation.code == SUCCESS {
            continuation.code = code;
        }
        continuation.incomplete == 0
    }
}

/// What the table of requests knows of a pool.
struct Owner {
    pool: PoolId,
    world: Comm,
}

impl Persistent for Owner {
    fn start_again(&mut self, state: &mut State) -> Transfer {
        let mut transfer = Transfer::of_collective(self.world, state.engine.add_latch());
        show(state, self.pool, Some(&mut transfer));
        transfer
    }

    fn hold(&mut self, state: &mut State, _: &mut Tasks) -> Transfer {
        self.start_again(state)
    }

    fn locate_again(&mut self, _: &mut State) {}

    /// Nobody can start it or test it any more, so what is left runs in any call.
    fn release(&mut self, state: &mut State) {
        let pool = state.tables.pools.get(self.pool).expect("it lasts as long as its request");
        let entry = state.tables.requests.entry(pool.request.take().expect("it is released once"));
        (pool.is_poll_only, pool.max_poll) = (false, usize::MAX);
        state.tables.pools.ids.remove(&entry.handle);
        entry
            .active
            .take()
            .iter()
            .flat_map(Transfer::operations)
            .for_each(|latch| state.engine.finish(latch));
        update(state, self.pool);
    }

    fn takes_queues(&self) -> bool {
        false
    }
}

/// Makes a continuation request of a spare one.
pub fn add(state: &mut State, request: RequestId, world: Comm, is_poll_only: bool, max_poll: usize) {
    let pools = &mut state.tables.pools;
    let pool = PoolId(pools.new_key());
    pools.all.insert(pool, Pool { request: Some(request), is_poll_only, max_poll, ..Pool::default() });
    pools.ids.insert(state.tables.requests.entry(request).handle, pool);
    requests::make_persistent(state, request, Box::new(Owner { pool, world }));
}

#[cold]
pub fn add_orphan(state: &mut State, handle: Request) {
    let orphan = Operation { handle, fate: Fate::Orphaned, status: StatusPlace(None), continuation: None };
    state.tables.pools.all.entry(ORPHANS).or_default().fresh.push(orphan);
    update(state, ORPHANS);
}

/// Takes an operation that a test has found incomplete, with the key that it had. Returns its own pool,
/// if it is a continuation request, which may get further only by being served.
pub fn keep(state: &mut State, id: PoolId, key: Option<u64>, operation: Operation) -> Option<PoolId> {
    let State { engine, tables, .. } = state;
    let inner = tables.pools.find(operation.handle);
    let ours = tables.requests.find(operation.handle);
    let transfer =
        ours.filter(|_| inner.is_none()).and_then(|request| tables.requests.entry(request).active.as_ref());
    match transfer.and_then(|transfer| engine.sleep_on(transfer.operations(), Watcher::Continuations)) {
        Some(awaited) if !tables.pools.asleep.contains_key(&awaited) => {
            tables.pools.asleep.insert(awaited, (id, operation));
        }
        _ => tables.pools.poll(id, key, Polled { operation, is_ours: ours.is_some() }),
    }
    inner
}

/// Has the operations that have changed in their sleep polled again.
pub fn wake(state: &mut State) {
    if state.tables.pools.asleep.is_empty() {
        return;
    }
    state.engine.test_step(&[]);
    for changed in state.engine.take_changed(Watcher::Continuations) {
        if let Some((id, operation)) = state.tables.pools.asleep.remove(&changed) {
            state.tables.pools.poll(id, None, Polled { operation, is_ours: true });
            update(state, id);
        }
    }
}

/// Whether its callbacks may run: its request has been started, or freed.
fn is_active(state: &mut State, id: PoolId) -> bool {
    let request = state.tables.pools.get(id).map(|pool| pool.request);
    request.is_some_and(|request| request.is_none_or(|id| state.tables.requests.entry(id).active.is_some()))
}

/// Whether a callback may run in a call that does not name its request.
pub fn is_open(state: &mut State, id: PoolId) -> bool {
    is_active(state, id) && state.tables.pools.get(id).is_some_and(|pool| !pool.is_poll_only)
}

pub fn take_ready(state: &mut State, id: PoolId) -> Option<usize> {
    is_active(state, id).then_some(())?;
    state.tables.pools.get(id)?.ready.pop_front()
}

/// Ends a continuation. A failure has its code, and the communicator whose handler is to hear of it.
pub fn finish(state: &mut State, id: PoolId, key: usize, failure: Option<(Comm, c_int)>) {
    let pool = state.tables.pools.get(id).expect("it lasts as long as its continuations");
    let continuation = pool.continuations.remove(key);
    pool.failed.extend(failure.map(|_| continuation.data));
    pool.failure = pool.failure.or(failure);
    update(state, id);
}

/// Must follow each change to what a pool holds.
pub fn update(state: &mut State, id: PoolId) {
    let request = state.tables.pools.get(id).and_then(|pool| pool.request);
    let mut active = request.and_then(|request| state.tables.requests.entry(request).active.take());
    show(state, id, active.as_mut());
    request.into_iter().for_each(|request| state.tables.requests.entry(request).active = active.take());
}

/// Has the request's transfer, and the lists of pools, say what the pool holds.
fn show(state: &mut State, id: PoolId, transfer: Option<&mut Transfer>) {
    let Pools { all, open, busy, .. } = &mut state.tables.pools;
    let pool = all.get_mut(&id).expect("the caller has just used it");
    let (is_empty, is_freed) = (pool.continuations.is_empty(), pool.request.is_none());
    let is_open = !pool.is_poll_only && (is_freed || transfer.is_some());
    if is_open && !is_empty {
        open.insert(id);
    } else {
        open.remove(&id);
    }
    if is_open && !(pool.fresh.is_empty() && pool.polled.all.is_empty() && pool.ready.is_empty()) {
        busy.all.insert(id.0, ());
    } else {
        busy.all.remove(&id.0);
    }
    if let Some(transfer) = transfer {
        transfer.operations().for_each(|latch| state.engine.set_over(latch, is_empty));
        pool.failure.take_if(|_| is_empty).into_iter().for_each(|(comm, code)| transfer.fail(comm, code));
    } else if is_empty && is_freed && id != ORPHANS {
        all.remove(&id);
    }
}
