//! The calls that open and end epochs. Each is a list of steps, which the host takes as soon as it can.

use std::collections::VecDeque;

use onstream_node::record::{Label, OpId, Rank};
use onstream_node::trace::records;
use smallvec::SmallVec;

use super::agent::Manifest;
use super::signals::{Sender, Signal};
use super::{RemoteAccess, Window, WindowId};
use crate::collectives::{distances, multiples};
use crate::messages::operation::{Operation, Purpose, State};
use crate::messages::{Buffer, Delivery, Engine, Place, Tasks};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Post,
    Wait,
    Complete,
    Fence,
    /// Ends some accesses of an epoch that stays open. Its ranks are those that must have posted.
    Flush,
}

pub type Ranks = SmallVec<[Rank; 32]>;

#[derive(Clone, Debug)]
pub struct Call {
    pub window: WindowId,
    pub kind: Kind,
    /// The epoch's group.
    pub ranks: Ranks,
    pub accesses: Vec<RemoteAccess>,
}

#[derive(Clone, Copy)]
enum Step {
    Signal(Rank, Signal),
    Await(Rank, Signal),
    Access,
    /// The messages of our own errands.
    AwaitMessages,
    /// The errands that came before a target's last signal.
    AwaitAgent,
}

pub struct Run {
    kind: Kind,
    /// Its operation stands for the whole.
    sender: Sender,
    is_awaited: bool,
    steps: VecDeque<Step>,
    accesses: Vec<RemoteAccess>,
    messages: VecDeque<OpId>,
}

impl Call {
    fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.accesses.iter().flat_map(RemoteAccess::buffers)
    }

    /// Our part, if the call opens or ends its exposure.
    fn exposed<'a>(&self, window: &'a Window) -> Option<&'a Buffer> {
        Some(&window.memory)
            .filter(|it| it.size() > 0 && matches!(self.kind, Kind::Post | Kind::Wait | Kind::Fence))
    }

    fn add_steps(&self, window: &Window, steps: &mut VecDeque<Step>) {
        let each =
            |step: fn(Rank, Signal) -> Step, signal| self.ranks.iter().map(move |&rank| step(rank, signal));
        match self.kind {
            Kind::Post => steps.extend(each(Step::Signal, Signal::Posted)),
            Kind::Wait => steps.extend(each(Step::Await, Signal::Completed).chain([Step::AwaitAgent])),
            Kind::Complete => {
                steps.extend(each(Step::Await, Signal::Posted).chain([Step::Access]));
                steps.extend(each(Step::Signal, Signal::Completed).chain([Step::AwaitMessages]));
            }
            Kind::Flush => {
                steps.extend(each(Step::Await, Signal::Posted).chain([Step::Access, Step::AwaitMessages]));
            }
            Kind::Fence => {
                steps.extend([Step::Access, Step::AwaitMessages]);
                let (own, ranks) = (window.members.index(), window.members.ranks.len());
                let rank =
                    |index: usize| Rank((index % ranks).try_into().expect("MPI counts ranks in an int"));
                for round in distances(ranks).map(|distance| multiples(distance, ranks)) {
                    steps.extend(round.clone().map(|far| Step::Signal(rank(own + far), Signal::Fenced)));
                    steps.extend(round.map(|far| Step::Await(rank(own + ranks - far), Signal::Fenced)));
                }
            }
        }
    }
}

impl Engine {
    /// Starts a call. `skips_syncs` is its communicator's mode.
    pub fn start_window_call(&mut self, call: &Call, skips_syncs: bool) -> OpId {
        self.start_run(call, skips_syncs, true)
    }

    /// For a call that nobody waits for.
    pub fn release_window_call(&mut self, call: &Call, skips_syncs: bool) {
        self.start_run(call, skips_syncs, false);
    }

    fn start_run(&mut self, call: &Call, skips_syncs: bool, is_awaited: bool) -> OpId {
        self.with_window(call.window, |engine, window| {
            call.buffers()
                .chain([&window.memory])
                .for_each(|buffer| engine.before_use_of(buffer, skips_syncs));
        });
        let operation = self.add_run(call, is_awaited);
        self.trace_call(operation, records::Kind::Epoch, None);
        self.serve_windows();
        self.publish();
        operation
    }

    /// Gives a call its place among the window's, and has one of `tasks` begin it.
    pub fn hold_window_call(&mut self, tasks: &mut Tasks, call: &Call) -> OpId {
        let operation = self.add_run(call, true);
        self.operations.set_held(operation, true);
        self.trace_call(operation, records::Kind::Epoch, None);
        let needs_stream =
            self.with_window(call.window, |engine, window| engine.prepare_for_gate(window, call));
        tasks.repeat(needs_stream == Some(true), false, move |engine, is_reached| {
            engine.operations.set_held(operation, false);
            if !is_reached && engine.timeline.is_held() {
                // The agent's later work must follow the stream too.
                engine.mark_position();
            }
            engine.serve_windows();
            true
        });
        operation
    }

    /// Makes the driver calls that a gate's helper could not. Returns whether the host has work to do there.
    fn prepare_for_gate(&mut self, window: &mut Window, call: &Call) -> bool {
        call.accesses.iter().for_each(|access| _ = self.direct_move(window, access));
        let buffers = call.buffers().chain(call.exposed(window));
        buffers.fold(false, |needs_stream, buffer| needs_stream | !self.is_for_kernel(buffer))
    }

    fn add_run(&mut self, call: &Call, is_awaited: bool) -> OpId {
        self.attended = true;
        let operation = self.operations.insert(
            Operation::new(Buffer::EMPTY, State::Scheduled, Label::default()).serving(Purpose::Epoch),
        );
        let add = |engine: &mut Self, window: &mut Window| {
            engine.share_part(window);
            if let Some(visible) = call.buffers().chain(call.exposed(window)).find(|it| it.is_visible()) {
                engine.operations[operation].buffer = visible.clone();
            }
            let (mut steps, mut accesses, messages) = match engine.windows.spare_runs.pop() {
                Some(Run { steps, accesses, messages, .. }) => (steps, accesses, messages),
                None => Default::default(),
            };
            call.add_steps(window, &mut steps);
            accesses.extend_from_slice(&call.accesses);
            let sender = Sender { operation, last_batch: None };
            let side = usize::from(matches!(call.kind, Kind::Post | Kind::Wait));
            window.sides[side].push_back(Run {
                kind: call.kind,
                sender,
                is_awaited,
                steps,
                accesses,
                messages,
            });
        };
        if self.with_window(call.window, add).is_some() {
            self.windows.note_work(call.window);
        } else {
            // A graph has outlived the window.
            self.operations[operation].state = State::Issued;
        }
        operation
    }

    /// Returns whether any got further.
    pub(super) fn advance_calls(&mut self, window: &mut Window) -> bool {
        let mut moved = false;
        for side in 0..window.sides.len() {
            while let Some(mut run) =
                window.sides[side].pop_front_if(|run| !self.operations[run.sender.operation].is_held)
            {
                self.trace_whole(Some(run.sender.operation));
                while let Some(step) = run.steps.pop_front() {
                    if !self.take_window_step(window, &mut run, step) {
                        run.steps.push_front(step);
                        break;
                    }
                    moved = true;
                }
                self.trace_whole(None);
                if !run.steps.is_empty() {
                    window.sides[side].push_front(run);
                    break;
                }
                self.end_run(window, run);
                moved = true;
            }
        }
        moved
    }

    /// False if it must be tried again.
    fn take_window_step(&mut self, window: &mut Window, run: &mut Run, step: Step) -> bool {
        if !matches!(step, Step::Signal(..)) {
            run.sender.last_batch = None;
        }
        match step {
            Step::Signal(rank, signal) => {
                // An agent orders its own work. But a peer may go on to a mapped part, or to a lock.
                let is_near = matches!(window.place_of(rank), Place::Near(_));
                let follows_work = self.timeline.is_in_debt()
                    || match signal {
                        Signal::Posted => window.may_be_mapped && is_near,
                        Signal::Completed => window.partner(rank).part.is_some(),
                        Signal::Receipt | Signal::Fenced => true,
                    };
                return self.signal(window, rank, signal, follows_work, &mut run.sender);
            }
            Step::Await(rank, signal) => {
                self.operations[run.sender.operation].partner.0 = Some(rank);
                let is_kept = signal == Signal::Posted && run.kind != Kind::Complete;
                return self.await_signal(window, rank, signal, is_kept, run.sender.operation);
            }
            Step::Access => self.make_accesses(window, run),
            Step::AwaitMessages => {
                if self.collect_messages(&mut run.messages) {
                    self.operations[run.sender.operation].outcome.delivery = Delivery::Failed;
                }
                return run.messages.is_empty();
            }
            Step::AwaitAgent => return window.errands.is_empty(),
        }
        true
    }

    fn make_accesses(&mut self, window: &mut Window, run: &mut Run) {
        if !run.accesses.is_empty() {
            self.timeline.order_after_pulls();
        }
        run.accesses.retain(|access| !self.access_directly(window, access));
        run.accesses.sort_by_key(|access| access.target);
        // A target's wait covers its agent's work, and no other call of the target does.
        let wants_receipt = run.kind != Kind::Complete;
        for accesses in run.accesses.chunk_by(|one, next| one.target == next.target) {
            let manifest = Manifest { fences: window.fences, wants_receipt, items: VecDeque::new() };
            self.send_errand(window, accesses, manifest, &mut run.messages);
            if wants_receipt {
                run.steps.push_front(Step::Await(accesses[0].target, Signal::Receipt));
            }
        }
        run.accesses.clear();
    }

    fn end_run(&mut self, window: &mut Window, run: Run) {
        if run.kind != Kind::Post {
            // What follows may depend on a peer's moves, which no access of ours stands for.
            self.timeline.order_after_pulls();
            self.timeline.seal();
        }
        window.fences += u64::from(run.kind == Kind::Fence);
        let operation = &mut self.operations[run.sender.operation];
        (operation.state, operation.batch) = (State::Issued, self.timeline.last_batch());
        if !run.is_awaited {
            self.finish(run.sender.operation);
        }
        self.windows.spare_runs.push(run);
    }
}
