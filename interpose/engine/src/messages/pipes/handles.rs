//! What kernels have of a pipe: a *handle* in device memory, and its flags, pinned.

use super::flags::{Flags, Row};
use super::{Flow, Pipe, PipeId, Work};
use crate::device::{Context, DeviceAddress};
use crate::messages::Engine;
use crate::messages::scratch::Scratch;

/// One thread copies this much in about the time that the helper needs to notice a flag.
const MOST_COPIED_BYTES: usize = 4 << 10;

/// Who starts and ends the rounds of a pipe that kernels use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Starter {
    Host,
    /// With `marks`, a start makes the one partition ready too.
    Kernel {
        marks: bool,
    },
}

/// The start of a handle, as `onstream_device.h` has it. A flag for each partition follows.
#[derive(Clone, Copy, Default, bytemuck::NoUninit)]
#[repr(C)]
struct Head {
    flags: DeviceAddress,
    job_failed: DeviceAddress,
    /// Null unless there may be a door.
    buffer: DeviceAddress,
    partition_bytes: usize,
    partitions: usize,
    traits: u64,
    /// Null unless its starts must keep their order.
    tickets: DeviceAddress,
    round: u64,
    /// The kernels' own: the receiver's round, and their copy of the door.
    unused: [u64; 3],
}

pub struct Handle {
    pub memory: Scratch,
    pub starter: Starter,
    /// The program has not freed it.
    pub is_live: bool,
    /// The other end may have a door into it.
    pub is_shown: bool,
    pub may_have_door: bool,
    /// A start waits for kernels to see the last round, until that has once been in vain.
    pub is_awaited: bool,
}

impl Pipe {
    pub(super) fn follows_kernels(&self) -> bool {
        self.handle.as_ref().is_some_and(|it| it.is_live && it.starter != Starter::Host)
    }

    pub(super) fn is_active(&self) -> bool {
        self.run.is_some() || !self.starts.is_empty()
    }

    fn traits(&self, starter: Starter) -> u64 {
        let traits = [
            self.needs_marks() || matches!(self.flow, Flow::Work(_)),
            !self.needs_marks(),
            starter != Starter::Host,
            starter == Starter::Kernel { marks: true },
        ];
        traits.into_iter().enumerate().map(|(bit, is_set)| u64::from(is_set) << bit).sum()
    }
}

impl Engine {
    /// The address of the pipe's handle, which is made at the first call. An error says why there is none.
    pub fn hand_to_kernels(
        &mut self,
        id: PipeId,
        context: Context,
        starter: Starter,
    ) -> Result<DeviceAddress, &'static str> {
        let mut result = Err(
            "cannot have the memory for it in this context, which must be the first that this rank has used",
        );
        self.with_pipe(id, |engine, pipe| {
            if pipe.handle.is_none() && starter != Starter::Host && pipe.is_active() {
                result = Err("got a request that is active");
                return;
            }
            if pipe.handle.is_none() && engine.open_queues(context) {
                engine.add_handle(pipe, context, starter);
            }
            match &mut pipe.handle {
                Some(handle) if handle.starter != starter => {
                    result = Err("got a request that has had the other kind of MPIX_Prequest")
                }
                Some(Handle { is_live: true, .. }) => {
                    result = Err("got a request that has an MPIX_Prequest already")
                }
                Some(handle) => (handle.is_live, result) = (true, Ok(handle.memory.address())),
                None => {}
            }
        });
        self.publish();
        result
    }

    fn add_handle(&mut self, pipe: &mut Pipe, context: Context, starter: Starter) -> Option<()> {
        self.timeline.let_kernels_wait();
        self.pin_flags(&mut pipe.flags)?;
        let partition_bytes = pipe.bytes_of(&(0..1)).len();
        let is_plain = pipe.buffer.is_block() && self.is_for_kernel(&pipe.buffer);
        let may_have_door =
            is_plain && partition_bytes <= MOST_COPIED_BYTES && !matches!(pipe.flow, Flow::Work(_));
        let head = Head {
            flags: pipe.flags.address?,
            job_failed: self.timeline.failure_flag(),
            buffer: DeviceAddress(if may_have_door { pipe.buffer.span().address } else { 0 }),
            partition_bytes,
            partitions: pipe.partitions,
            traits: pipe.traits(starter),
            tickets: if pipe.needs_tickets() { self.ticket_dispenser(context)? } else { DeviceAddress(0) },
            round: pipe.round,
            ..Head::default()
        };
        let mut image = bytemuck::bytes_of(&head).to_vec();
        image.resize(image.len() + pipe.partitions * size_of::<u64>(), 0);
        let memory = self.device_copy_of(context, &image)?;
        pipe.handle = Some(Handle {
            memory,
            starter,
            is_live: false,
            is_shown: false,
            may_have_door,
            is_awaited: true,
        });
        if let (Flow::Out(to) | Flow::Work(Work::Send(to, ..)), Some(_)) =
            (&pipe.flow, pipe.buffer.device_memory())
        {
            // The mailbox is best set up before any kernel waits.
            let peer = self.peer_id(to.place);
            self.awaits_outbox(peer);
        }
        pipe.watch_marks();
        pipe.unmarked.retain(|&partition| pipe.flags.round_of(Row::Ready, partition) < pipe.round);
        Some(())
    }

    pub(super) fn device_copy_of(&mut self, context: Context, bytes: &[u8]) -> Option<Scratch> {
        let memory = self.take_device_scratch(context, bytes.len())?;
        // A batch may still be using it.
        self.settle();
        self.timeline.upload(bytes, memory.address()).then_some(memory)
    }

    fn pin_flags(&mut self, flags: &mut Flags) -> Option<()> {
        if flags.address.is_some() {
            return Some(());
        }
        let spares = &mut self.pipes.spare_flags;
        if let Some(index) = spares.iter().position(|spare| spare.region().len == flags.region().len) {
            let spare = spares.swap_remove(index);
            spare.copy_from(flags);
            *flags = spare;
        } else {
            flags.address = Some(self.timeline.device.pin(flags.region())?);
        }
        Some(())
    }

    /// `MPIX_Prequest_free`. Returns whether a round that kernels started has failed.
    pub fn take_from_kernels(&mut self, id: PipeId) -> bool {
        let mut has_failed = false;
        self.follow_kernels_starts();
        self.with_pipe(id, |_, pipe| {
            has_failed = pipe.follows_kernels() && pipe.flags.has_failed();
            pipe.handle.iter_mut().for_each(|handle| handle.is_live = false);
        });
        has_failed
    }

    pub(super) fn take_back_handle(&mut self, pipe: Pipe) {
        pipe.handle.into_iter().for_each(|handle| self.give_back(handle.memory));
        self.pipes.spare_flags.extend(Some(pipe.flags).filter(|flags| flags.address.is_some()));
    }

    /// Whether kernels or graphs of the program may yet use what we hold in the context.
    pub fn is_in_use_on_gpu(&self) -> bool {
        self.timeline.has_gates()
            || self.pipes.all.values().flatten().flat_map(|pipe| &pipe.handle).any(|it| it.is_live)
    }

    /// The context is going, with every handle.
    pub(in crate::messages) fn drop_handles(&mut self) {
        self.drop_tickets();
        let mut spares = std::mem::take(&mut self.pipes.spare_flags);
        let in_use = self.pipes.all.values_mut().flatten().map(|pipe| {
            pipe.handle = None;
            pipe.unmarked.clear();
            &mut pipe.flags
        });
        for flags in in_use.chain(&mut spares) {
            flags.address.take().into_iter().for_each(|_| self.timeline.device.unpin(flags.region()));
        }
    }
}
