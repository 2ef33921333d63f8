//! Running collectives. Each is a list of steps, which are ordinary sends, receives and copies.

use onstream_data::reduction::Reduction;
use onstream_node::matcher::Pattern;
use onstream_node::record::{Label, OpId};
use onstream_node::trace::records::Kind;

use super::operation::{Delivery, Operation, Purpose, State};
use super::scratch::Scratch;
use super::{Buffer, Destination, Engine, Place};
use crate::device::DeviceMemory;
use crate::timeline::BatchId;

#[derive(Debug)]
pub enum Step {
    /// With a second buffer, later steps overwrite the first, and a send that might wait takes this copy.
    Send(Destination, Label, Buffer, Option<Buffer>),
    /// With a reduction, a receive or a copy combines its data into what the step before has left.
    Receive(Pattern, Buffer, Option<Reduction>),
    Copy(Buffer, Buffer, Option<Reduction>),
    /// Waits until a message has come, so that the receives that follow can share a phase, or one pass.
    Expect(Pattern),
    /// Later steps may depend on earlier ones.
    Fence,
}

#[derive(Default)]
pub struct Schedule {
    pub steps: Vec<Step>,
    pub scratch: Vec<Scratch>,
    /// One of the program's buffers: one that the host can see, if there is one, or else one on a GPU.
    pub sample: Option<Buffer>,
    /// It will not be started again.
    is_discarded: bool,
    run: Option<Run>,
    pending: Vec<OpId>,
}

#[derive(Clone, Copy)]
struct Run {
    /// Stands for the whole.
    operation: OpId,
    next: usize,
    batch: BatchId,
    delivery: Delivery,
}

impl Run {
    fn note(&mut self, batch: BatchId, delivery: Delivery) {
        self.batch = self.batch.max(batch);
        if delivery != Delivery::Done {
            self.delivery = delivery;
        }
    }
}

/// A collective has its receive ready, so beyond a small size one copy beats two.
fn is_read_by_peer(to: &Destination, buffer: &Buffer) -> bool {
    matches!(to.place, Place::Near(_)) && buffer.host_block().is_some_and(|bytes| bytes.len() > 16 << 10)
}

#[derive(Clone, Copy, Debug)]
pub struct ScheduleId(usize);

/// Their memory is kept, so that a collective allocates nothing.
#[derive(Default)]
pub struct Schedules {
    /// One is taken out while the engine works on it.
    all: Vec<Option<Box<Schedule>>>,
    spare: Vec<ScheduleId>,
    running: Vec<ScheduleId>,
}

impl Schedules {
    fn get(&mut self, id: ScheduleId) -> &mut Schedule {
        self.all[id.0].as_mut().expect("work on a schedule does not nest")
    }

    pub fn any_running(&self) -> bool {
        !self.running.is_empty()
    }
}

impl Engine {
    pub(crate) fn add_schedule(&mut self, fill: impl FnOnce(&mut Self, &mut Schedule)) -> ScheduleId {
        let id = self.schedules.spare.pop().unwrap_or_else(|| {
            self.schedules.all.push(Some(Box::default()));
            ScheduleId(self.schedules.all.len() - 1)
        });
        self.with_schedule(id, fill);
        id
    }

    fn with_schedule<T>(&mut self, id: ScheduleId, action: impl FnOnce(&mut Self, &mut Schedule) -> T) -> T {
        let mut schedule = self.schedules.all[id.0].take().expect("work on a schedule does not nest");
        let result = action(self, &mut schedule);
        self.schedules.all[id.0] = Some(schedule);
        result
    }

    /// Starts a schedule that is not running. `skips_syncs` is its communicator's mode.
    pub fn start_schedule(&mut self, id: ScheduleId, skips_syncs: bool) -> OpId {
        let sample = self.schedules.get(id).sample.clone().unwrap_or(Buffer::EMPTY);
        self.before_message(&sample, skips_syncs);
        let operation = self.operations.insert(Operation::new(sample, State::Scheduled, Label::default()));
        self.trace_call(operation, Kind::Collective, None);
        self.attended = true;
        self.run_schedule(id, operation);
        operation
    }

    /// `operation` stands for the whole.
    pub(super) fn run_schedule(&mut self, id: ScheduleId, operation: OpId) {
        if let Some(&DeviceMemory { context, .. }) =
            self.schedules.get(id).sample.as_ref().and_then(Buffer::device_memory)
        {
            self.timeline.counters.collectives += u64::from(self.kernel_reaches(context));
        }
        self.schedules.running.push(id);
        self.with_schedule(id, |engine, schedule| {
            schedule.run =
                Some(Run { operation, next: 0, batch: BatchId::default(), delivery: Delivery::Done });
            engine.take_steps(schedule, true)
        });
    }

    /// The schedule goes once it is not running.
    pub fn discard_schedule(&mut self, id: ScheduleId) {
        self.with_schedule(id, |engine, schedule| {
            schedule.is_discarded = schedule.run.is_some();
            if schedule.run.is_none() {
                schedule.steps.clear();
                schedule.sample = None;
                schedule.scratch.drain(..).for_each(|scratch| engine.give_back(scratch));
                engine.schedules.spare.push(id);
            }
        });
    }

    /// Returns whether any of them got further.
    pub(super) fn advance_schedules(&mut self) -> bool {
        let mut running = std::mem::take(&mut self.schedules.running);
        let mut moved = false;
        running.retain(|&id| {
            moved |= self.with_schedule(id, |engine, schedule| engine.take_steps(schedule, false));
            let schedule = self.schedules.get(id);
            let Some(run) = schedule.run.take_if(|run| run.next == schedule.steps.len()) else { return true };
            let operation = &mut self.operations[run.operation];
            (operation.state, operation.batch) = (State::Issued, run.batch);
            operation.outcome.delivery = run.delivery;
            if schedule.is_discarded {
                self.discard_schedule(id);
            }
            false
        });
        self.schedules.running = running;
        moved
    }

    /// The call that starts a collective promises no wait, so that what the program launches next overlaps.
    fn take_steps(&mut self, schedule: &mut Schedule, is_starting: bool) -> bool {
        let Schedule { steps, pending, run: Some(run), .. } = schedule else { return false };
        let first = run.next;
        self.trace_whole(Some(run.operation));
        while let Some(step) = steps.get(run.next) {
            let awaited = match step {
                Step::Fence => &pending[..],
                Step::Receive(.., Some(_)) | Step::Copy(.., Some(_)) => match steps[..run.next].last() {
                    Some(Step::Receive(..)) => &pending[pending.len() - 1..],
                    _ => &[],
                },
                _ => &[],
            };
            let may_go_on = match step {
                Step::Expect(pattern) => self.probe(*pattern).is_some(),
                _ => awaited.is_empty() || (!is_starting && self.issue_all(awaited)),
            };
            if !may_go_on {
                break;
            }
            self.take_step(step, run, pending);
            run.next += 1;
        }
        self.trace_whole(None);
        run.next > first
    }

    #[inline]
    pub(super) fn issue_all(&mut self, operations: &[OpId]) -> bool {
        if !self.unanswered.is_empty() {
            self.answer_offers();
        }
        operations.iter().fold(true, |all, &id| self.issue(id) & all)
    }

    fn take_step(&mut self, step: &Step, run: &mut Run, pending: &mut Vec<OpId>) {
        if let Step::Fence | Step::Receive(.., Some(_)) | Step::Copy(.., Some(_)) = step {
            self.timeline.seal();
        }
        match step {
            Step::Send(to, label, buffer, _)
                if !is_read_by_peer(to, buffer) && self.post_at_once(*to, *label, buffer) => {}
            Step::Send(to, label, buffer, copy) => {
                let late = copy.as_ref().filter(|_| !self.would_mail(*to, buffer));
                if late.is_some() {
                    self.timeline.seal();
                }
                let queued = State::Queued { synchronous: is_read_by_peer(to, buffer) };
                let operation = Operation::new(late.unwrap_or(buffer).clone(), queued, *label);
                pending.push(self.start_send(*to, operation.serving(Purpose::Collective)));
                if copy.is_some() {
                    self.timeline.seal();
                }
            }
            Step::Receive(pattern, buffer, fold) => {
                let purpose = fold.map_or(Purpose::Collective, Purpose::Fold);
                let operation =
                    Operation::new(buffer.clone(), State::Posted, Label::default()).serving(purpose);
                pending.push(self.start_receive(*pattern, operation));
            }
            Step::Copy(from, to, fold) if from.size() > to.size() => {
                run.note(BatchId::default(), Delivery::Truncated);
                self.take_step(&Step::Copy(from.slice(0..to.size()), to.clone(), *fold), run, pending);
            }
            Step::Copy(from, to, fold) => match self.copy(from, &to.slice(0..from.size()), *fold) {
                Some(batch) => run.note(batch, Delivery::Done),
                None => run.note(BatchId::default(), Delivery::Failed),
            },
            Step::Expect(_) => {}
            Step::Fence => {
                for id in pending.drain(..) {
                    run.note(self.operations[id].batch, self.outcome(id).delivery);
                    self.finish(id);
                }
            }
        }
    }
}
