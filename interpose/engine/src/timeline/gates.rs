//! Gates: kernels that hold a stream of the program until the host releases them.
//!
//! Each launch of a gate is a *pass*. While any pass is unreleased the timeline is *held*, and then
//! batches are not launched: they become *orders*, which a gate runs. A launch could queue behind a
//! gate in the hardware, and the program may be blocked in the driver with the driver's lock.
//!
//! An order goes only to a gate that needs nothing more from anyone: one that has knocked, or the
//! oldest, if it is sure to. So every wait still points back in time. If there is no such gate, a
//! *stand-in* is launched on our own stream.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::bounce::{self, Bounce};
use super::{End, Thread, Timeline};
use crate::device::{Context, Device, DeviceAddress, Fault, GateLaunch, Stream};
use crate::kernel::{Board, GateId, GateParameter, Order};

const BETWEEN_HEALTH_CHECKS: Duration = Duration::from_millis(100);
const UNKNOWN_PASS: Fault = Fault("an enqueued operation that no graph launch had announced");

/// In the order of submission.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PassId(u64);

/// A stream, told apart from those of other threads that have its handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Lane(Stream, Option<Thread>);

impl Lane {
    pub fn of(thread: Thread, stream: Stream) -> Self {
        Self(stream, (stream == Stream::PER_THREAD).then_some(thread))
    }
}

/// Each held stream has a gate resident, and all together must leave room for the program and for each other.
/// So a new gate takes half as much for each other stream that is held, and one more block as its courier.
fn blocks_of_gate(spinning_blocks: u32, held: impl Iterator<Item = Lane>, own: Option<Lane>) -> u32 {
    let others = own.map_or(0, |own| held.filter(|&lane| lane != own).take(16).count());
    (spinning_blocks >> (others + 1)).max(1) + 1
}

struct Pass {
    gate: GateId,
    lane: Lane,
    /// Its stream gets there once all earlier passes have been released.
    is_certain: bool,
}

#[derive(Default)]
struct Gate {
    passes: VecDeque<PassId>,
    /// A knock from before this many orders were over is that of a released pass.
    released_at: u64,
    /// It is a node of a graph, and so outlasts its passes.
    is_lasting: bool,
}

pub struct Gates {
    board: Board,
    address: DeviceAddress,
    kernel: usize,
    pub(super) bounce: Bounce,
    gates: FxHashMap<GateId, Gate>,
    /// Those that are not released.
    passes: BTreeMap<PassId, Pass>,
    last_pass: PassId,
    passes_by_stream: FxHashMap<Lane, usize>,
    reached: Vec<PassId>,
    ahead: Option<PassId>,
    stand_in: Option<PassId>,
    /// Orders that lack a gate, or room on the board.
    backlog: VecDeque<(Option<GateId>, Order)>,
    last_check: Instant,
    has_given_up: bool,
}

impl Gates {
    fn numbered(&self) -> u64 {
        self.board.posted() + self.backlog.len() as u64
    }

    /// The gate that is not there yet comes first: it has been given work that must follow its stream.
    fn runner(&self) -> Option<GateId> {
        self.ahead.or(self.reached.first().copied()).map(|pass| self.passes[&pass].gate)
    }

    fn post_backlog(&mut self) {
        let runner = self.runner();
        self.backlog.iter_mut().rev().take_while(|it| it.0.is_none()).for_each(|it| it.0 = runner);
        while let Some((Some(gate), order)) =
            self.backlog.pop_front_if(|(gate, _)| gate.is_some() && self.board.has_room())
        {
            self.board.post(gate, &order);
        }
    }

    /// Returns whether a pass has been reached.
    fn hear_knocks(&mut self) -> Result<bool, Fault> {
        let before = self.reached.len();
        while let Some((gate, finished)) = self.board.take_knock() {
            if let Some(gate) = self.gates.get(&gate).filter(|gate| finished >= gate.released_at) {
                let &pass = gate.passes.front().ok_or(UNKNOWN_PASS)?;
                self.ahead.take_if(|ahead| *ahead == pass);
                self.reached.push(pass);
            }
        }
        Ok(self.reached.len() > before)
    }
}

impl Timeline {
    pub(super) fn gates(&mut self) -> &mut Gates {
        self.gates.as_mut().expect("gates follow `open_gates`")
    }

    /// False if the GPU will not take them.
    pub(crate) fn open_gates(&mut self) -> bool {
        if self.gates.is_none() && self.gpu.is_some_and(|gpu| gpu.has_kernel) {
            self.gates = self.new_gates();
        }
        self.gates.is_some() && self.fault.is_none()
    }

    #[cold]
    fn new_gates(&mut self) -> Option<Box<Gates>> {
        // The answer is kept, for when the helper may not ask.
        self.device.reaches_pageable_memory();
        let (kernel, board) = (self.device.open_gates()?, Board::new());
        let address = self.device.pin(board.region())?;
        let Some(bounce) = Bounce::new(&mut *self.device, bounce::BYTES) else {
            self.device.unpin(board.region());
            return None;
        };
        Some(Box::new(Gates {
            board,
            address,
            kernel,
            bounce,
            gates: FxHashMap::default(),
            passes: BTreeMap::new(),
            last_pass: PassId::default(),
            passes_by_stream: FxHashMap::default(),
            reached: Vec::new(),
            ahead: None,
            stand_in: None,
            backlog: VecDeque::new(),
            last_check: Instant::now(),
            has_given_up: false,
        }))
    }

    pub(super) fn close_gates(&mut self) {
        if let Some(orders) = self.gates.as_ref().map(|gates| gates.numbered()) {
            self.finish_orders(orders);
        }
        if let Some(gates) = self.gates.take() {
            self.device.unpin(gates.board.region());
            gates.bounce.close(&mut *self.device);
        }
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        let holds = |gates: &Gates| !(gates.passes.is_empty() && gates.backlog.is_empty());
        self.gates.as_deref().is_some_and(holds) && self.fault.is_none()
    }

    /// Whether a gate may yet knock, as one in a graph may at any time.
    #[inline]
    pub(crate) fn has_gates(&self) -> bool {
        self.gates.as_ref().is_some_and(|gates| !(gates.gates.is_empty() && gates.backlog.is_empty()))
    }

    /// The helper must go on serving the gates while the program is blocked in the driver behind one.
    #[inline]
    pub(crate) fn may_call_driver(&self) -> bool {
        !(self.is_assisting && self.is_held())
    }

    pub(crate) fn driver(&mut self) -> Option<&mut dyn Device> {
        self.may_call_driver().then_some(&mut *self.device as _)
    }

    /// `lane` is `None` for a node of a graph.
    pub(crate) fn add_gate(&mut self, lane: Option<Lane>) -> GateLaunch {
        let (context, blocks) = (self.gpu.expect("gates need a GPU").context, self.manner().spinning_blocks);
        let gates = self.gates.as_mut().expect("gates follow `open_gates`");
        let mut ids = (self.last_gate.0..=u32::MAX).skip(1).chain(1..).map(GateId);
        let id = ids.find(|id| !gates.gates.contains_key(id)).expect("memory runs out before the ids do");
        self.last_gate = id;
        gates.gates.insert(id, Gate { is_lasting: lane.is_none(), ..Gate::default() });
        let blocks = blocks_of_gate(blocks, gates.passes_by_stream.keys().copied(), lane);
        let parameter =
            GateParameter { board: gates.address, job_failed: self.plan.job_failed, id, padding: 0 };
        GateLaunch { context, kernel: gates.kernel, blocks, parameter }
    }

    /// Whether all its passes have been released.
    pub fn is_idle(&self, gate: GateId) -> bool {
        self.gates.iter().filter_map(|gates| gates.gates.get(&gate)).all(|gate| gate.passes.is_empty())
    }

    /// For a node of a graph that is gone, with all its launches.
    pub fn remove_gate(&mut self, gate: GateId) {
        self.gates.iter_mut().for_each(|gates| _ = gates.gates.remove(&gate));
    }

    /// Must come before the launch.
    pub(crate) fn add_pass(&mut self, gate: GateId, lane: Lane, is_certain: bool) -> PassId {
        let gates = self.gates();
        gates.last_pass.0 += 1;
        gates.passes.insert(gates.last_pass, Pass { gate, lane, is_certain });
        *gates.passes_by_stream.entry(lane).or_default() += 1;
        gates.gates.get_mut(&gate).expect("the gate was added").passes.push_back(gates.last_pass);
        gates.last_pass
    }

    fn check_health(&mut self) -> Result<(), Fault> {
        if self.gates().last_check.elapsed() < BETWEEN_HEALTH_CHECKS {
            return Ok(());
        }
        self.gates().last_check = Instant::now();
        self.device.check_health()
    }

    /// For a caller that waits for a kernel of the program. After a fault, that will never come.
    pub(crate) fn look_for_faults(&mut self) {
        if self.attempt(Self::check_health).is_none()
            && !std::mem::replace(&mut self.gates().has_given_up, true)
        {
            self.loss = self.fault;
        }
    }

    /// Hears from the gates, and gives them what is waiting.
    pub(crate) fn poll_gates(&mut self) {
        let heard =
            self.attempt(|timeline| timeline.check_health().and_then(|()| timeline.gates().hear_knocks()));
        if heard == Some(true) {
            // A gate follows every debt, and none is made while it is unreleased.
            self.clear_debts();
        }
        self.post_orders();
    }

    fn post_orders(&mut self) {
        let gates = self.gates();
        gates.post_backlog();
        if gates.stand_in.is_none() && gates.backlog.back().is_some_and(|(gate, _)| gate.is_none()) {
            let stream = self.gpu.expect("gates need a GPU").stream;
            let lane = Lane(stream, None);
            let launch = self.add_gate(Some(lane));
            self.gates().stand_in = Some(self.add_pass(launch.parameter.id, lane, false));
            self.device.summon(stream, launch);
        }
    }

    /// The last pass that a sync of this context covers.
    pub fn last_pass_in(&self, context: Context) -> PassId {
        let is_ours = self.gpu.is_some_and(|gpu| gpu.context == context);
        self.gates.as_ref().filter(|_| is_ours).map_or(PassId::default(), |gates| gates.last_pass)
    }

    pub fn holds_up_to(&self, last: PassId) -> bool {
        self.is_held()
            && self.gates.as_ref().is_some_and(|gates| gates.passes.range(..=last).next().is_some())
    }

    pub(crate) fn reached_pass(&mut self, index: usize) -> Option<PassId> {
        self.gates().reached.get(index).copied()
    }

    /// The pass that may be given work before it is reached. With `may_begin`, a new one may be.
    pub(crate) fn pass_ahead(&mut self, may_begin: bool) -> Option<PassId> {
        let gates = self.gates();
        if may_begin && gates.ahead.is_none() {
            let oldest = gates.passes.iter().find(|(id, _)| gates.stand_in != Some(**id));
            gates.ahead =
                oldest.filter(|(id, pass)| pass.is_certain && !gates.reached.contains(id)).map(|it| *it.0);
            gates.post_backlog();
        }
        gates.ahead
    }

    /// Lets a stream go on, once all that has been promised so far is over.
    pub(crate) fn release(&mut self, id: PassId) {
        if self.gates().ahead.is_some_and(|ahead| ahead != id) {
            self.flush();
        }
        let gate = self.gates().passes[&id].gate;
        self.order(Some(gate), true);
        let gates = self.gates();
        let (Pass { lane, .. }, released_at) =
            (gates.passes.remove(&id).expect("it was just seen"), gates.numbered());
        gates.reached.retain(|&reached| reached != id);
        gates.ahead.take_if(|ahead| *ahead == id);
        gates.stand_in.take_if(|stand_in| *stand_in == id);
        gates.passes_by_stream.entry(lane).and_modify(|count| *count -= 1);
        gates.passes_by_stream.retain(|_, count| *count > 0);
        match gates.gates.get_mut(&gate).filter(|gate| gate.is_lasting) {
            Some(gate) => (_, gate.released_at) = (gate.passes.pop_front(), released_at),
            None => _ = gates.gates.remove(&gate),
        }
    }

    /// Makes an order of the open batch, or an empty one, and returns its number.
    pub(super) fn order(&mut self, gate: Option<GateId>, is_last: bool) -> u64 {
        self.ask_for_stamps();
        self.batch.plan_whole(&mut self.plan);
        let (plan, has_batch) = (self.plan.words(), self.batch.opened().is_some());
        // A settle waits for the last order that has a batch.
        let relieves = std::mem::take(&mut self.is_unwatched) && has_batch;
        let gates = self.gates();
        gates.backlog.push_back((gate, Order { is_last, relieves, plan }));
        let number = gates.numbered();
        if has_batch {
            self.note_batch(End::Order(number));
        }
        self.post_orders();
        number
    }

    pub(super) fn has_finished_order(&mut self, number: u64) -> bool {
        self.gates().board.finished() >= number
    }

    pub(super) fn finish_orders(&mut self, count: u64) {
        while !self.has_finished_order(count) && self.fault.is_none() {
            self.poll_gates();
            std::thread::yield_now();
        }
    }

    /// The last order that has a batch and may not be over.
    #[inline]
    pub(super) fn order_in_flight(&self) -> Option<u64> {
        let finished = self.gates.as_ref()?.board.finished();
        let number = |end: &End| if let End::Order(number) = *end { Some(number) } else { None };
        self.in_flight.back().and_then(number).filter(|&number| number > finished)
    }

    /// Makes whatever is put on `stream` next follow every order. Their gates have all been released.
    #[inline]
    pub(super) fn order_after_gates(&mut self, stream: Stream) -> Result<(), Fault> {
        let Some(count) = self.order_in_flight() else { return Ok(()) };
        self.is_unwatched = false;
        let end = Board::end_flag(self.gates().address, count);
        self.device.wait_flags(stream, &[end])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gates_on_the_default_streams_of_many_threads_fit_together() {
        let (mut held, mut total) = (Vec::new(), 0);
        for lane in (0..8).map(|thread| Lane::of(Thread(thread), Stream::PER_THREAD)) {
            total += blocks_of_gate(64, held.iter().copied(), Some(lane));
            held.push(lane);
        }
        assert_eq!(total, 32 + 16 + 8 + 4 + 2 + 1 + 1 + 1 + 8);
        assert_eq!(Lane::of(Thread(1), Stream::LEGACY), Lane::of(Thread(2), Stream::LEGACY));
    }
}
