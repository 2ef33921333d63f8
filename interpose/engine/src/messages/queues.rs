//! Putting tasks on a stream: ahead of it where that is safe and quick, and otherwise at a gate.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::progress::BATCH_PATIENCE;
use super::{Engine, Tasks};
use crate::device::{Context, GateLaunch, Stream};
use crate::kernel::GateId;
use crate::timeline::{Caller, Lane, PassId, Reach};

/// A peer that is no later than this is waited for, since that keeps both ranks off the gates.
const PATIENCE: Duration = Duration::from_micros(500);
/// A gate that spins there holds a whole time slice.
const PATIENCE_WHEN_TIME_SLICED: Duration = Duration::from_millis(5);
const MOST_HALVINGS: u32 = 5;
/// For so long after a gate has moved, the helper spins for the next.
const LIVELY_FOR: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Queues {
    passes: FxHashMap<PassId, Tasks>,
    /// The last pass on a stream, which later calls may join, and when one last did.
    open: Option<(PassId, Instant)>,
    last_moved: Option<Instant>,
    /// The last call did.
    pub has_run_ahead: bool,
    /// Of the patience, which shrinks while it runs out, and grows while it does not.
    halvings: u32,
    /// It has run out, and nothing has moved since.
    is_stalled: bool,
}

impl Queues {
    pub fn is_lively(&self) -> bool {
        self.last_moved.is_some_and(|moved| moved.elapsed() < LIVELY_FOR)
    }
}

/// A call that enqueues.
#[derive(Clone, Copy)]
pub struct Origin {
    caller: Caller,
    stream: Stream,
    /// Whether the stream is sure to get to the call, once that has been asked.
    is_certain: Option<bool>,
    has_run_ahead: bool,
}

/// One call's tasks, on their way to its stream.
pub struct Submission {
    pub tasks: Tasks,
    /// `None` before the first step.
    waits: Option<bool>,
    is_gated: bool,
    waiting_since: Option<Instant>,
}

impl Submission {
    #[inline]
    pub fn new(caller: Caller, stream: Stream) -> Self {
        let origin = Origin { caller, stream, is_certain: None, has_run_ahead: false };
        Self { tasks: Tasks::of(origin), waits: None, is_gated: false, waiting_since: None }
    }

    pub fn stream(&mut self) -> Stream {
        self.origin().stream
    }

    fn origin(&mut self) -> &mut Origin {
        self.tasks.origin.as_mut().expect("its tasks are a call's")
    }
}

pub enum Submitted {
    Done,
    NotYet,
    /// The caller launches this on the stream, without the lock, and goes on.
    Gate(GateLaunch),
}

impl Engine {
    /// Must come before anything is held. False if operations cannot be enqueued in this context.
    pub fn open_queues(&mut self, context: Context) -> bool {
        self.kernel_reaches(context) && self.timeline.open_gates()
    }

    #[inline(always)]
    fn is_certain(&mut self, origin: &mut Origin) -> bool {
        *origin.is_certain.get_or_insert_with(|| {
            self.timeline.counters.queued += 1;
            self.timeline.see_queue(origin.caller, origin.stream)
        })
    }

    /// Whether an operation of the kernel's may begin now, and not as one more of `tasks`.
    pub(super) fn begin_ahead(&mut self, tasks: &mut Tasks) -> bool {
        let is_next = tasks.is_empty();
        let Some(origin) = tasks.origin.as_mut().filter(|_| is_next) else { return false };
        (self.is_certain(origin) && !self.timeline.is_held()).then(|| self.get_ahead(origin)).is_some()
    }

    #[inline(always)]
    fn get_ahead(&mut self, origin: &mut Origin) {
        self.timeline.run_ahead(origin.caller, origin.stream);
        (origin.has_run_ahead, self.queues.has_run_ahead, self.queues.is_stalled) = (true, true, false);
    }

    /// Never blocks, and must be repeated until it is done.
    #[inline]
    pub fn submit_step(&mut self, submission: &mut Submission) -> Submitted {
        if submission.waits.is_none() && submission.tasks.is_empty() && submission.origin().has_run_ahead {
            self.timeline.counters.ahead += 1;
            return Submitted::Done;
        }
        self.submit_tasks(submission)
    }

    fn submit_tasks(&mut self, submission: &mut Submission) -> Submitted {
        let waits = *submission.waits.get_or_insert_with(|| submission.tasks.ends_with_wait());
        let is_certain = self.is_certain(submission.origin());
        let Origin { caller, stream, .. } = *submission.origin();
        let may_run_ahead = is_certain && !submission.is_gated && !submission.tasks.needs_stream();
        let is_done = if may_run_ahead && !self.timeline.is_held() {
            self.run_ahead(submission, waits)
        } else if !submission.is_gated {
            (submission.is_gated, submission.waits) = (true, Some(waits && may_run_ahead));
            return self.put_at_gate(caller, stream, &mut submission.tasks, is_certain);
        } else {
            // Once the host has caught up with the gates, the next call can run ahead again.
            self.progress();
            !waits || !self.timeline.is_held()
        };
        self.in_wait = !is_done && self.is_patient(submission);
        if is_done {
            self.timeline.counters.ahead += u64::from(!submission.is_gated);
            self.queues.halvings = self.queues.halvings.saturating_sub(waits.into());
        } else if self.in_wait {
            return Submitted::NotYet;
        } else if !std::mem::replace(&mut submission.is_gated, true) {
            submission.waits = Some(false);
            return self.put_at_gate(caller, stream, &mut submission.tasks, is_certain);
        }
        Submitted::Done
    }

    /// Returns whether all tasks are done.
    fn run_ahead(&mut self, submission: &mut Submission, waits: bool) -> bool {
        self.get_ahead(submission.origin());
        self.run_tasks(&mut submission.tasks, false);
        if !submission.tasks.is_empty() {
            self.progress();
            self.run_tasks(&mut submission.tasks, false);
        }
        if !(waits && submission.tasks.is_empty()) {
            return submission.tasks.is_empty();
        }
        // Only now, since this launches the batch.
        if self.is_too_far_ahead() {
            // A GPU that gets on is worth waiting for.
            submission.waiting_since.take_if(|_| self.timeline.poll_oldest());
            return false;
        }
        self.publish();
        self.timeline.wait_ahead(submission.origin().stream);
        true
    }

    fn is_patient(&mut self, submission: &mut Submission) -> bool {
        let patience = if self.timeline.is_time_sliced() { PATIENCE_WHEN_TIME_SLICED } else { PATIENCE };
        let Queues { halvings, is_stalled, .. } = &mut self.queues;
        if !*is_stalled
            && submission.waiting_since.get_or_insert_with(Instant::now).elapsed()
                > patience / (1 << *halvings)
        {
            (*halvings, *is_stalled) = ((*halvings + 1).min(MOST_HALVINGS), true);
        }
        !*is_stalled
    }

    fn put_at_gate(
        &mut self,
        caller: Caller,
        stream: Stream,
        tasks: &mut Tasks,
        is_certain: bool,
    ) -> Submitted {
        let (now, ends_with_wait) = (Instant::now(), tasks.ends_with_wait());
        let open = self.queues.open.take().filter(|_| self.timeline.ends_with_gate());
        let (pass, submitted) = match open {
            Some((pass, _)) => (pass, Submitted::NotYet),
            None => {
                self.publish();
                self.timeline.before_gates(caller, stream, Reach::Host, true);
                self.timeline.counters.gates += 1;
                let lane = Lane::of(caller.thread, stream);
                let gate = self.timeline.add_gate(Some(lane));
                (self.timeline.add_pass(gate.parameter.id, lane, is_certain), Submitted::Gate(gate))
            }
        };
        self.queues.passes.entry(pass).or_default().append(tasks);
        self.queues.open = (!ends_with_wait).then_some((pass, now));
        (self.queues.last_moved, self.queues.has_run_ahead) = (Some(now), false);
        submitted
    }

    /// A gate to be made a node of a graph.
    pub fn add_lasting_gate(&mut self) -> GateLaunch {
        self.timeline.add_gate(None)
    }

    /// A graph with these gates is about to be launched. `is_chain` says that each follows the one before.
    /// What it returns is for [`Self::submit_step`] after the launch, and needs no gate.
    pub fn before_graph(
        &mut self,
        caller: Caller,
        stream: Stream,
        reach: Reach,
        is_chain: bool,
        gates: Vec<(GateId, Tasks)>,
    ) -> Submission {
        let is_certain = self.timeline.see_queue(caller, stream) && is_chain && reach < Reach::Anything;
        self.publish();
        self.timeline.before_gates(caller, stream, reach, false);
        self.timeline.counters.gates += gates.len() as u64;
        for (gate, tasks) in gates {
            let pass = self.timeline.add_pass(gate, Lane::of(caller.thread, stream), is_certain);
            self.queues.passes.insert(pass, tasks);
        }
        (self.queues.last_moved, self.queues.has_run_ahead) = (Some(Instant::now()), false);
        let origin = Origin { caller, stream, is_certain: Some(is_certain), has_run_ahead: false };
        Submission { tasks: Tasks::of(origin), waits: Some(is_certain), is_gated: true, waiting_since: None }
    }

    /// Returns whether any pass got further.
    pub(super) fn advance_passes(&mut self) -> bool {
        self.timeline.poll_gates();
        let (mut index, mut moved) = (0, false);
        while let Some(pass) = self.timeline.reached_pass(index) {
            index += usize::from(!self.advance_pass(pass, true, &mut moved));
        }
        loop {
            let may_begin = self.timeline.is_held() && !self.is_too_far_ahead();
            if !self
                .timeline
                .pass_ahead(may_begin)
                .is_some_and(|pass| self.advance_pass(pass, false, &mut moved))
            {
                break;
            }
        }
        if moved {
            (self.queues.last_moved, self.queues.is_stalled) = (Some(Instant::now()), false);
        }
        moved
    }

    /// Returns whether it was released. A stand-in has no tasks.
    fn advance_pass(&mut self, pass: PassId, is_reached: bool, moved: &mut bool) -> bool {
        let mut tasks = self.queues.passes.remove(&pass).unwrap_or_default();
        *moved |= self.run_tasks(&mut tasks, is_reached);
        let may_grow =
            |&(open, joined): &(PassId, Instant)| open == pass && joined.elapsed() < BATCH_PATIENCE;
        if !tasks.is_empty()
            || (self.queues.open.as_ref().is_some_and(may_grow) && self.timeline.ends_with_gate())
        {
            self.queues.passes.insert(pass, tasks);
            return false;
        }
        self.queues.open.take_if(|(open, _)| *open == pass);
        self.timeline.release(pass);
        *moved = true;
        true
    }
}
