//! Pipes: requests that are set up once, and then run in *rounds* of partitions.
//!
//! A partition begins when its flag is raised, by the host or by a kernel, and another flag says when
//! it is done. It travels as an ordinary message, unless a kernel can copy it through a *door*.

mod calls;
mod doors;
mod flags;
mod handles;
mod inlet;
mod matching;
mod outlet;
mod tickets;
mod watch;
mod work;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

pub use calls::Unmarkable;
pub use handles::Starter;
pub use matching::MAX_PARTITIONS;
pub use onstream_node::record::PipeId;
use onstream_node::record::{Label, OpId};
use rustc_hash::FxHashMap;
pub use work::Work;

use super::operation::{Delivery, Operation, State};
use super::{Buffer, Destination, Engine};
use crate::timeline::BatchId;
use flags::{Flags, Row};
use matching::Partner;

/// For so long after a pipe that kernels use has moved, the helper spins for their next flag.
const LIVELY_FOR: Duration = Duration::from_millis(1);
/// At flags or at pieces. It keeps a call's cost apart from the number of partitions.
const LOOKS_PER_TURN: usize = 256;

enum Flow {
    Out(Destination),
    In(inlet::Inlet),
    /// Each partition is an operation that finds its own peers.
    Work(Work),
}

struct Pipe {
    flow: Flow,
    /// Of all partitions. With [`Work`], one that stands for its buffers.
    buffer: Buffer,
    partitions: usize,
    /// What its status shows.
    label: Label,
    partner: Option<Partner>,
    flags: Flags,
    /// The host's starts that have not begun, each with whether its stream has got there.
    starts: VecDeque<(OpId, bool)>,
    /// The last round that has begun. They count from 1.
    round: u64,
    run: Option<Run>,
    /// Partitions that a kernel may yet mark.
    unmarked: VecDeque<usize>,
    /// Partitions that are ready and have not begun.
    marked: Vec<Range<usize>>,
    /// Operations that are not issued yet, with the sender's partitions that they carry.
    pieces: VecDeque<(OpId, Range<usize>)>,
    landing: Landing,
    handle: Option<handles::Handle>,
    is_listed: bool,
    is_closed: bool,
}

/// Partitions that are done for a round once a batch is over.
#[derive(Default)]
struct Landing(VecDeque<(BatchId, Range<usize>, u64)>);

impl Landing {
    fn add(&mut self, batch: BatchId, partitions: Range<usize>, round: u64) {
        match self.0.back_mut() {
            Some((last_batch, last, last_round))
                if (*last_batch, *last_round) == (batch, round)
                    && last.start <= partitions.end
                    && partitions.start <= last.end =>
            {
                *last = last.start.min(partitions.start)..last.end.max(partitions.end)
            }
            _ => self.0.push_back((batch, partitions, round)),
        }
    }
}

/// A round that is under way.
struct Run {
    /// Stands for the whole, unless a kernel has started it.
    operation: Option<OpId>,
    /// The sender's partitions that are not issued yet.
    left: usize,
    batch: BatchId,
    delivery: Delivery,
}

impl Pipe {
    fn bytes_of(&self, partitions: &Range<usize>) -> Range<usize> {
        let each = self.buffer.size().checked_div(self.partitions).unwrap_or(0);
        partitions.start * each..partitions.end * each
    }

    fn begin(&mut self, round: u64, operation: Option<OpId>) {
        self.round = round;
        let (left, batch) = (self.partitions, BatchId::default());
        self.run = Some(Run { operation, left, batch, delivery: Delivery::Done });
        self.watch_marks();
        if let Flow::Work(Work::Nothing) = self.flow {
            self.count_as_issued(0..self.partitions, batch, Delivery::Done);
        }
    }

    fn needs_marks(&self) -> bool {
        !matches!(self.flow, Flow::In(_) | Flow::Work(Work::Nothing))
    }

    fn mark(&mut self, partition: usize) {
        match self.marked.last_mut() {
            Some(last) if last.end == partition => last.end += 1,
            _ => self.marked.push(partition..partition + 1),
        }
    }

    /// For the sender's partitions.
    fn count_as_issued(&mut self, partitions: Range<usize>, batch: BatchId, delivery: Delivery) {
        let Some(run) = &mut self.run else { return };
        run.left = run.left.saturating_sub(partitions.len());
        run.batch = run.batch.max(batch);
        if delivery != Delivery::Done {
            run.delivery = delivery;
            self.flags.fail();
        }
        let land = |partitions| self.landing.add(run.batch, partitions, self.round);
        match &mut self.flow {
            Flow::In(inlet) => inlet.fill(partitions).map(|full| full..full + 1).for_each(land),
            _ => [partitions].into_iter().for_each(land),
        }
    }

    fn is_busy(&self) -> bool {
        // Of rounds that kernels start, only a sender is sure to see the end.
        let will_end = |run: &Run| run.operation.is_some() || matches!(self.flow, Flow::Out(_));
        self.run.as_ref().is_some_and(will_end)
            || !(self.pieces.is_empty() && self.starts.is_empty())
            // The host looks for itself when it wants to know what has landed.
            || (self.handle.is_some() && !self.landing.0.is_empty())
            || self.follows_kernels()
    }

    fn last_started(&self) -> u64 {
        self.round + self.starts.len() as u64
    }
}

#[derive(Default)]
pub struct Pipes {
    /// A pipe is out of its place while it is being changed.
    all: FxHashMap<PipeId, Option<Box<Pipe>>>,
    last_id: u64,
    /// Those that need a look in every turn.
    listed: Vec<PipeId>,
    unmatched: matching::Unmatched,
    /// Pinned flags of closed pipes. Unpinning would wait for the GPU.
    spare_flags: Vec<Flags>,
    tickets: tickets::Tickets,
    last_moved: Option<Instant>,
}

impl Pipes {
    #[inline]
    pub(super) fn any_listed(&self) -> bool {
        !self.listed.is_empty()
    }

    pub(super) fn is_lively(&self) -> bool {
        self.any_listed() && self.last_moved.is_some_and(|moved| moved.elapsed() < LIVELY_FOR)
    }

    fn get(&mut self, id: PipeId) -> &mut Pipe {
        self.find(id).expect("only open pipes are named")
    }

    fn find(&mut self, id: PipeId) -> Option<&mut Pipe> {
        self.all.get_mut(&id)?.as_deref_mut()
    }

    fn add(&mut self, flow: Flow, buffer: Buffer, partitions: usize, label: Label) -> PipeId {
        self.last_id += 1;
        let pipe = Pipe {
            flow,
            buffer,
            partitions,
            label,
            partner: None,
            flags: Flags::new(partitions),
            starts: VecDeque::new(),
            round: 0,
            run: None,
            unmarked: VecDeque::new(),
            marked: Vec::new(),
            pieces: VecDeque::new(),
            landing: Landing::default(),
            handle: None,
            is_listed: false,
            is_closed: false,
        };
        self.all.insert(PipeId(self.last_id), Some(Box::new(pipe)));
        PipeId(self.last_id)
    }
}

impl Engine {
    /// Lets `action` change a pipe, and then moves it along. Returns whether it has moved.
    fn with_pipe(&mut self, id: PipeId, action: impl FnOnce(&mut Self, &mut Pipe)) -> bool {
        let Some(mut pipe) = self.pipes.all.get_mut(&id).and_then(Option::take) else { return false };
        action(self, &mut pipe);
        let moved = self.advance_pipe(id, &mut pipe);
        if moved && pipe.handle.is_some() {
            self.pipes.last_moved = Some(Instant::now());
        }
        if pipe.is_busy() && !std::mem::replace(&mut pipe.is_listed, true) {
            self.pipes.listed.push(id);
        }
        let is_unused = pipe.is_closed && !pipe.handle.as_ref().is_some_and(|handle| handle.is_live);
        if is_unused && !pipe.is_busy() && self.part(&mut pipe) {
            self.pipes.all.remove(&id);
            self.take_back_handle(*pipe);
        } else {
            *self.pipes.all.get_mut(&id).expect("its place was kept") = Some(pipe);
        }
        moved
    }

    /// The pipe goes once its rounds are over.
    pub fn close_pipe(&mut self, id: PipeId) {
        self.with_pipe(id, |_, pipe| pipe.is_closed = true);
        self.publish();
    }

    /// For a request whose memory may have been freed and allocated again.
    pub fn pipe_buffers(&mut self, id: PipeId) -> impl Iterator<Item = &mut Buffer> {
        let Pipe { flow, buffer, .. } = self.pipes.get(id);
        let work = if let Flow::Work(work) = flow { Some(work) } else { None };
        std::iter::once(buffer).chain(work.into_iter().flat_map(Work::buffers))
    }

    /// Returns whether any got further.
    pub(super) fn serve_pipes(&mut self) -> bool {
        let mut listed = std::mem::take(&mut self.pipes.listed);
        let mut moved = false;
        listed.retain(|&id| {
            moved |= self.with_pipe(id, |_, _| ());
            self.pipes.find(id).is_some_and(|pipe| {
                pipe.is_listed = pipe.is_busy();
                pipe.is_listed
            })
        });
        self.pipes.listed = listed;
        moved
    }

    fn advance_pipe(&mut self, id: PipeId, pipe: &mut Pipe) -> bool {
        let mut moved = false;
        if let Some((operation, _)) =
            pipe.starts.pop_front_if(|(_, is_reached)| *is_reached && pipe.run.is_none())
        {
            pipe.begin(pipe.round + 1, Some(operation));
            pipe.flags.show_start(pipe.round);
            moved = true;
        }
        moved |= pipe.handle.is_some() && self.hear_kernels(pipe);
        self.trace_whole(pipe.run.as_ref().and_then(|run| run.operation));
        moved |= match pipe.flow {
            Flow::Out(_) => self.send_marked(pipe),
            Flow::In(_) => self.receive_pieces(id, pipe),
            Flow::Work(_) => self.begin_marked(pipe),
        };
        self.trace_whole(None);
        for _ in 0..pipe.pieces.len().min(LOOKS_PER_TURN) {
            let (operation, partitions) = pipe.pieces.pop_front().expect("the loop is no longer");
            if self.issue_all(&[operation]) {
                let Operation { batch, outcome, .. } = self.operations[operation];
                self.finish(operation);
                pipe.count_as_issued(partitions, batch, outcome.delivery);
                moved = true;
            } else {
                pipe.pieces.push_back((operation, partitions));
            }
        }
        moved |= self.end_round(pipe);
        if pipe.handle.is_some() {
            self.hurry_for_kernels(pipe);
        }
        let finished = self.timeline.finished();
        while let Some((_, partitions, round)) = pipe.landing.0.pop_front_if(|(batch, ..)| *batch <= finished)
        {
            partitions.for_each(|partition| _ = pipe.flags.raise(Row::Done, partition, round));
            moved |= pipe.handle.is_some();
        }
        moved
    }

    fn end_round(&mut self, pipe: &mut Pipe) -> bool {
        let is_known = !matches!(&pipe.flow, Flow::In(inlet) if inlet.cleared < pipe.round);
        let Some(run) = pipe.run.take_if(|run| run.left == 0 && is_known) else { return false };
        // A shorter message leaves some of the receiver's partitions without a piece.
        pipe.landing.add(run.batch, 0..pipe.partitions, pipe.round);
        if let Some(id) = run.operation {
            let operation = &mut self.operations[id];
            (operation.state, operation.batch) = (State::Issued, run.batch);
            operation.outcome.delivery = run.delivery;
            let bytes = &mut operation.outcome.envelope.bytes;
            *bytes = pipe.partner.map_or(*bytes, |partner| partner.bytes.min(*bytes));
        }
        true
    }
}
