//! The host's starts, marks and tests.

use onstream_node::record::OpId;
use onstream_node::trace::records::Kind;

use super::flags::Row;
use super::{Flow, Pipe, PipeId};
use crate::messages::operation::{Operation, State};
use crate::messages::{Engine, Tasks};

/// Why the host cannot mark a partition.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Unmarkable {
    #[error("a request whose start is still behind something on a stream")]
    NotBegun,
    #[error("partition {0}, which has been marked already")]
    Twice(usize),
}

impl Engine {
    fn add_start(&mut self, id: PipeId, is_reached: bool) -> OpId {
        let pipe = self.pipes.get(id);
        // For `onstream status` alone: the queues that act on these states never hear of it.
        let (state, partner) = match &pipe.flow {
            Flow::Out(to) => (State::Queued { synchronous: false }, Some(to.rank)),
            Flow::In(_) => (State::Collecting, Some(pipe.label.source)),
            Flow::Work(_) => (State::Scheduled, None),
        };
        let mut operation = Operation::new(pipe.buffer.clone(), state, pipe.label);
        operation.partner = (partner, partner.map(|_| pipe.label.tag));
        let operation = self.operations.insert(operation);
        self.trace_call(operation, Kind::Round, None);
        self.with_pipe(id, |_, pipe| pipe.starts.push_back((operation, is_reached)));
        self.publish();
        operation
    }

    /// `skips_syncs` is its communicator's mode.
    pub fn start_pipe(&mut self, id: PipeId, skips_syncs: bool) -> OpId {
        let buffer = self.pipes.get(id).buffer.clone();
        self.before_message(&buffer, skips_syncs);
        self.let_kernels_see_the_end(id);
        self.add_start(id, true)
    }

    /// Has one of `tasks` begin the next round.
    pub fn hold_pipe(&mut self, tasks: &mut Tasks, id: PipeId) -> OpId {
        let (operation, round) = (self.add_start(id, false), self.pipes.get(id).last_started());
        tasks.repeat(true, false, move |engine, _| {
            engine.with_pipe(id, |_, pipe| {
                let place = round.checked_sub(pipe.round + 1).and_then(|place| usize::try_from(place).ok());
                place.into_iter().for_each(|place| pipe.starts[place].1 = true);
            });
            engine.pipes.find(id).is_none_or(|pipe| pipe.round >= round)
        });
        operation
    }

    /// `MPI_Pready`, for partitions that the pipe has.
    pub fn mark_ready(
        &mut self,
        id: PipeId,
        mut partitions: impl Iterator<Item = usize>,
        skips_syncs: bool,
    ) -> Result<(), Unmarkable> {
        let mut result = Err(Unmarkable::NotBegun);
        self.with_pipe(id, |engine, pipe| {
            engine.before_message(&pipe.buffer, skips_syncs);
            if pipe.starts.is_empty() {
                result = partitions.try_for_each(|partition| {
                    let is_new = pipe.flags.raise(Row::Ready, partition, pipe.round);
                    if is_new && pipe.handle.is_none() && pipe.needs_marks() {
                        pipe.mark(partition);
                    }
                    is_new.then_some(()).ok_or(Unmarkable::Twice(partition))
                });
            }
        });
        // The receiver's start may be waiting in a ring.
        if !self.pipes.get(id).marked.is_empty() {
            self.progress();
        }
        result
    }

    /// Whether a partition has really arrived, or left, in the last round that was started.
    pub fn is_partition_done(&mut self, id: PipeId, partition: usize) -> bool {
        let is_done = |pipe: &mut Pipe| pipe.flags.round_of(Row::Done, partition) >= pipe.last_started();
        is_done(self.pipes.get(id)) || {
            self.test_step(&[]);
            self.with_pipe(id, |_, _| ());
            is_done(self.pipes.get(id))
        }
    }
}
