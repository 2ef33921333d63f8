//! What the algorithms write their steps with.

use onstream_data::reduction::{COMMON_MULTIPLE_BYTES, Reduction};
use onstream_node::matcher::Pattern;
use onstream_node::record::{Channel, Label, Rank, Tag};

use super::{Buffers, Group, Members, Serial};
use crate::device::Context;
use crate::messages::{Buffer, Destination, Engine, Schedule, Step};

/// A buffer is shared out among ranks in chunks of at least this size.
const SMALLEST_CHUNK: usize = 64 << 10;

fn rank(index: usize) -> Rank {
    Rank(i32::try_from(index).expect("MPI counts ranks in an int"))
}

pub struct Builder<'a> {
    engine: &'a mut Engine,
    schedule: &'a mut Schedule,
    members: &'a Members,
    serial: Serial,
    /// Where scratch memory should be.
    context: Option<Context>,
}

/// A buffer's length, cut between elements into `count` chunks.
#[derive(Clone, Copy)]
pub struct Chunks {
    pub count: usize,
    each: usize,
}

impl Chunks {
    pub fn new(len: usize, at_most: usize) -> Self {
        let count = (len / SMALLEST_CHUNK).clamp(1, at_most);
        Self { count, each: len.div_ceil(count).next_multiple_of(COMMON_MULTIPLE_BYTES) }
    }

    /// Empty for an index past the last chunk.
    pub fn of(self, whole: &Buffer, index: usize) -> Buffer {
        whole.slice(whole.size().min(index * self.each)..whole.size().min((index + 1) * self.each))
    }
}

impl<'a> Builder<'a> {
    pub fn new(
        engine: &'a mut Engine,
        schedule: &'a mut Schedule,
        members: &'a Members,
        serial: Serial,
        context: Option<Context>,
    ) -> Self {
        Self { engine, schedule, members, serial, context }
    }

    pub fn all(&self) -> Group<'a> {
        Group::of(self.members)
    }

    pub fn set_sample(&mut self, buffer: &Buffer) {
        self.schedule.sample = Some(buffer.clone());
    }

    /// The half of the serial number that the tag has no room for goes in the channel.
    fn channel_and_tag(&self, channel: Channel) -> (Channel, Tag) {
        let [low, high] = bytemuck::cast::<u64, [u32; 2]>(self.serial.0);
        (Channel(channel.0 ^ Channel::COLLECTIVE_BIT ^ u64::from(high) << 32), Tag(low.cast_signed()))
    }

    fn pattern(&self, from: usize) -> Pattern {
        let (channel, tag) = self.channel_and_tag(self.members.channel);
        Pattern { channel, source: Some(rank(from)), tag: Some(tag) }
    }

    /// Both sides know when there is nothing to send, so that takes no message.
    pub fn send(&mut self, to: usize, buffer: &Buffer) {
        self.send_or_copy(to, buffer, None);
    }

    fn send_or_copy(&mut self, to: usize, buffer: &Buffer, copy: Option<&Buffer>) {
        let (place, channel) = self.members.ranks[to];
        let (channel, tag) = self.channel_and_tag(channel);
        if buffer.size() > 0 {
            let label = Label { channel, source: self.members.rank, tag };
            self.schedule.steps.push(Step::Send(
                Destination { place, rank: rank(to) },
                label,
                buffer.clone(),
                copy.cloned(),
            ));
        }
    }

    pub fn receive(&mut self, from: usize, buffer: &Buffer) {
        self.receive_as(from, buffer, None);
    }

    /// Receives from each of the group's other ranks, in one phase.
    pub fn receive_from_others(&mut self, group: Group, part: impl Fn(usize) -> Buffer) {
        group.others().for_each(|other| self.expect(group.rank(other), &part(other)));
        group.others().for_each(|other| self.receive(group.rank(other), &part(other)));
    }

    /// On the host, a message that came before its receive would be copied once more.
    fn expect(&mut self, from: usize, buffer: &Buffer) {
        if buffer.device_memory().is_some() {
            self.schedule.steps.push(Step::Expect(self.pattern(from)));
        }
    }

    fn receive_as(&mut self, from: usize, buffer: &Buffer, fold: Option<Reduction>) {
        if buffer.size() > 0 {
            self.schedule.steps.push(Step::Receive(self.pattern(from), buffer.clone(), fold));
        }
    }

    pub fn copy(&mut self, from: &Buffer, to: &Buffer) {
        if from.size() > 0 && !from.span().starts_as(to.span()) {
            self.schedule.steps.push(Step::Copy(from.clone(), to.clone(), None));
        }
    }

    /// Combines the buffers of `ranks` in their order. Ours is `own`, which may be the target if it is first.
    pub fn fold(
        &mut self,
        reduction: Reduction,
        ranks: impl Iterator<Item = usize> + Clone,
        own: &Buffer,
        target: &Buffer,
    ) {
        let me = self.all().me;
        ranks.clone().filter(|&rank| rank != me).for_each(|rank| self.expect(rank, target));
        for (nth, rank) in ranks.enumerate().filter(|_| target.size() > 0) {
            match (rank == me, nth) {
                (true, 0) => self.copy(own, target),
                (true, _) => {
                    self.schedule.steps.push(Step::Copy(own.clone(), target.clone(), Some(reduction)))
                }
                (false, _) => self.receive_as(rank, target, (nth > 0).then_some(reduction)),
            }
        }
    }

    pub fn fence(&mut self) {
        if !matches!(self.schedule.steps.last(), None | Some(Step::Fence)) {
            self.schedule.steps.push(Step::Fence);
        }
    }

    pub fn scratch(&mut self, len: usize) -> Buffer {
        if len == 0 {
            return Buffer::EMPTY;
        }
        let scratch = self.engine.take_scratch(self.context, len);
        let bytes = scratch.bytes(len);
        self.schedule.scratch.push(scratch);
        bytes
    }

    /// Copies of the buffers, one after another in one block. Returns the block too.
    pub fn packed(&mut self, buffers: &[Buffer]) -> (Buffer, Buffers) {
        let whole = self.scratch(buffers.iter().map(Buffer::size).sum());
        let mut end = 0;
        let mut next_copy = |buffer: &Buffer| {
            let copy = whole.slice(end..end + buffer.size());
            end += buffer.size();
            self.copy(buffer, &copy);
            copy
        };
        let copies = buffers.iter().map(&mut next_copy).collect();
        self.fence();
        (whole, copies)
    }

    /// Sends an input that may be the output, which later steps write. Returns the input as they find it.
    pub fn send_to_all(
        &mut self,
        ranks: impl Iterator<Item = usize>,
        input: &Buffer,
        output: &Buffer,
    ) -> Buffer {
        let copy = input.span().starts_as(output.span()).then(|| self.scratch(input.size()));
        copy.iter().for_each(|copy| self.copy(input, copy));
        ranks.for_each(|rank| self.send_or_copy(rank, input, copy.as_ref()));
        copy.unwrap_or_else(|| input.clone())
    }

    /// Reductions work on blocks, and the pair types have gaps. The output is empty if there is none.
    pub fn on_packed(
        &mut self,
        inputs: &[Buffer],
        outputs: &[Buffer],
        reduce: impl FnOnce(&mut Self, &[Buffer], &Buffer),
    ) {
        let output = &outputs.first().cloned().unwrap_or(Buffer::EMPTY);
        if inputs.iter().all(Buffer::is_block) && output.is_block() {
            return reduce(self, inputs, output);
        }
        let (inputs, result) = (self.packed(inputs).1, self.scratch(output.size()));
        reduce(self, &inputs, &result);
        self.fence();
        self.copy(&result, output);
    }
}
