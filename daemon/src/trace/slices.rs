//! What a timeline shows: slices in lanes, and an arrow from each send to its receive.

mod details;

use std::ops::RangeInclusive;

use onstream_node::trace::records::{self, Kind};
use serde::Serialize;

use super::Time;
use super::job::{Job, Process};
use super::replay::{Operation, Pause};
pub use details::Details;

/// An arrow's end needs a moment strictly inside its slice.
const SHORTEST: Time = 2.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    Host,
    /// From each call until the program is told that it is complete.
    Requests,
    Stream,
    Daemon,
}

/// Later ones are drawn over earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Partitioned,
    Epoch,
    Collective,
    Wait,
    Settle,
    KeptSync,
    SkippedSync,
    Launch,
    Copy,
    Send,
    /// Until it is matched, if the host moves its data.
    PostedReceive,
    Receive,
}

#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub lane: Lane,
    pub category: Category,
    pub start: Time,
    pub end: Time,
    subject: Subject<'a>,
    has_arrow: bool,
}

#[derive(Clone, Copy)]
enum Subject<'a> {
    Operation(&'a Operation),
    Pause(&'a Pause),
    Relayed(&'a records::Relayed),
    Named(&'static str),
}

/// Where a message leaves its sender's slice, and enters its receiver's.
pub struct Arrow {
    /// Unique in the job.
    pub id: (usize, usize),
    pub times: [Time; 2],
    pub processes: [usize; 2],
    pub lanes: [Lane; 2],
}

impl<'a> Slice<'a> {
    fn new(lane: Lane, category: Category, [start, end]: [Time; 2], subject: Subject<'a>) -> Self {
        Self { lane, category, start, end: end.max(start + SHORTEST), subject, has_arrow: false }
    }

    fn request(job: &Job, operation: &'a Operation) -> Self {
        let category = match operation.kind {
            Kind::Send | Kind::Put => Category::Send,
            Kind::Receive | Kind::Get => Category::Receive,
            Kind::Collective => Category::Collective,
            Kind::Epoch => Category::Epoch,
            Kind::Round => Category::Partitioned,
        };
        let times = [operation.called, operation.completed.unwrap_or(job.duration)];
        Self::new(Lane::Requests, category, times, Subject::Operation(operation))
    }

    /// The slice in which its data moves. Perfetto turns an arrow round if that of the receive begins first.
    fn moving(job: &Job, operation: &'a Operation) -> Self {
        let request = Self::request(job, operation);
        let other_began =
            job.partner_of(operation).and_then(|(_, other)| other.on_gpu).map(|[began, _]| began);
        let (lane, times) = match (operation.on_gpu, operation.matched) {
            // A GPU's times can only be too late, and those of another GPU may be less so.
            (Some([began, ended]), None) => {
                (Lane::Stream, [other_began.map_or(began, |it| began.min(it - 1.0).max(0.0)), ended])
            }
            (Some(times), Some(_)) => (Lane::Stream, times),
            (None, Some(matched)) => (
                Lane::Requests,
                [other_began.map_or(matched, |it| matched.max(it)).min(request.end), request.end],
            ),
            (None, None) => (Lane::Requests, [request.start, request.end]),
        };
        Self { has_arrow: true, ..Self::new(lane, request.category, times, request.subject) }
    }

    pub fn is_in(&self, window: &RangeInclusive<Time>) -> bool {
        self.start <= *window.end() && self.end >= *window.start()
    }

    pub fn operation(&self) -> Option<&'a Operation> {
        if let Subject::Operation(operation) = self.subject { Some(operation) } else { None }
    }

    /// The arrow that begins or ends here, if both its slices are in the window.
    pub fn arrow(&self, job: &Job, window: &RangeInclusive<Time>) -> Option<Arrow> {
        let own = self.operation().filter(|_| self.has_arrow)?;
        let (_, other) = job.partner_of(own)?;
        let [send, receive] = if own.kind == Kind::Send { [own, other] } else { [other, own] };
        let [from, to] = [send, receive].map(|operation| Slice::moving(job, operation));
        let (id, (receiver, _)) =
            receive.partner.zip(send.partner).filter(|_| from.is_in(window) && to.is_in(window))?;
        let leaves = from.start + 1.0;
        Some(Arrow {
            id,
            times: [leaves, leaves.max(to.start + 1.0).min(to.end - 1.0)],
            processes: [id.0, receiver],
            lanes: [from.lane, to.lane],
        })
    }
}

/// In the order of their starts.
pub fn of<'a>(job: &Job, process: &'a Process, window: &RangeInclusive<Time>) -> Vec<Slice<'a>> {
    let mut slices = Vec::new();
    let mut add = |slice: Slice<'a>| slices.extend(slice.is_in(window).then_some(slice));
    for operation in &process.operations {
        let (request, moving) = (Slice::request(job, operation), Slice::moving(job, operation));
        if moving.lane == Lane::Stream {
            add(request);
        } else if moving.start > request.start {
            add(Slice { end: moving.start, category: Category::PostedReceive, ..request });
        }
        add(moving);
    }
    for pause in &process.pauses {
        let category = match pause.kind {
            records::Pause::Wait => Category::Wait,
            records::Pause::SkippedSync => Category::SkippedSync,
            records::Pause::KeptSync => Category::KeptSync,
            records::Pause::Settle => Category::Settle,
        };
        add(Slice::new(
            Lane::Host,
            category,
            [pause.entered, pause.left.unwrap_or(job.duration)],
            Subject::Pause(pause),
        ));
    }
    for launch in &process.launches {
        let name = if launch.by_gate { "batch for a gate" } else { "batch launched" };
        add(Slice::new(Lane::Host, Category::Launch, [launch.at; 2], Subject::Named(name)));
    }
    for stage in &process.stages {
        if let Some(waiting) = stage.waiting {
            add(Slice::new(
                Lane::Stream,
                Category::Wait,
                [waiting, stage.began],
                Subject::Named("wait for peers"),
            ));
        }
        if stage.operations.is_empty() {
            add(Slice::new(Lane::Stream, Category::Copy, [stage.began, stage.ended], Subject::Named("copy")));
        }
    }
    for (at, relayed) in &process.relayed {
        add(Slice::new(Lane::Daemon, Category::Send, [*at; 2], Subject::Relayed(relayed)));
    }
    slices.sort_by(|a, b| a.start.total_cmp(&b.start));
    slices
}
