//! All that the engine needs of a GPU.

use std::time::Duration;

use onstream_node::memory::Region;

use crate::counters::Counters;
use crate::kernel::{Flag, GateParameter, Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream(pub usize);

impl Stream {
    /// Ordered against every blocking stream, in both directions.
    pub const LEGACY: Self = Self(1);
    /// A different stream in each thread, so only the program's thread can name it.
    pub const PER_THREAD: Self = Self(2);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Event(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context(pub usize);

impl Context {
    pub const NONE: Self = Self(0);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, bytemuck::NoUninit)]
#[repr(transparent)]
pub struct DeviceAddress(pub usize);

impl std::ops::Add<usize> for DeviceAddress {
    type Output = Self;

    fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }
}

/// Device bytes that are packed together on the host: one block, or evenly spaced rows.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub start: DeviceAddress,
    /// The length of a row, and the distance to the next, which is no smaller.
    pub spacing: Option<(usize, usize)>,
    /// Our kernel cannot reach them.
    pub is_foreign: bool,
}

impl From<DeviceAddress> for Rows {
    fn from(start: DeviceAddress) -> Self {
        Self { start, spacing: None, is_foreign: false }
    }
}

/// Lets another process map an allocation.
pub type IpcHandle = [u8; 64];

/// A whole allocation that can be shared with other processes.
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    pub base: DeviceAddress,
    /// Never reused, unlike the address.
    pub id: u64,
}

/// Where the blocks of one buffer lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    OneAllocation,
    OneContext,
    /// Some are on the host, or in another context, so only the driver can copy them all.
    Mixed,
}

#[derive(Clone, Copy, Debug)]
pub struct DeviceMemory {
    pub context: Context,
    /// The host can read it too.
    pub managed: bool,
    pub spread: Spread,
    pub allocation: Option<Allocation>,
}

/// The context is beyond repair, as after a kernel's fault. The program's own calls fail too.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub &'static str);

#[derive(Clone, Copy, Debug)]
pub struct Gpu {
    pub context: Context,
    /// Equal for ranks that share the GPU, and never zero.
    pub id: u64,
    pub multiprocessors: u32,
    /// Kernels of several processes run at the same time, instead of in time slices.
    pub side_by_side: bool,
    /// Ours alone, and ordered against no other stream.
    pub stream: Stream,
    /// False if the driver would not load our kernel. Copies still work.
    pub has_kernel: bool,
}

/// All of a launch but its stream and its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub handle: usize,
    /// The handle names the kernel in any context.
    pub is_context_free: bool,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// It may begin while the kernel before it ends.
    pub starts_early: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub shape: Shape,
    /// The address of the list of parameters.
    pub parameters: usize,
    pub parameter_sizes: &'a [usize],
}

/// Whether a kernel may wait for those that follow it, so that they share a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keep {
    Never,
    IfItPays {
        free: Duration,
    },
    /// It is ours, and we are about to mark its stream.
    UntilMarked,
}

/// What the device has done with a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Taken {
    Launched,
    Kept,
    No,
    /// Nothing, but it would take the like once the driver has accepted this one.
    Unproven,
}

/// A launch of the gate kernel, or a graph's node of it. A launch may wait for room behind an earlier
/// gate, so it is never made under the engine's lock.
#[derive(Clone, Copy, Debug)]
pub struct GateLaunch {
    pub context: Context,
    pub kernel: usize,
    pub blocks: u32,
    pub parameter: GateParameter,
}

/// What an address is, as far as a kernel that received it is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Device,
    Host,
    Unmapped,
}

/// The first group of methods works at any time; the rest only between `open` and `close`.
pub trait Device: Send {
    fn locate(&mut self, address: usize) -> Location;
    /// Whether kernels can use any host address, pinned or not.
    fn reaches_pageable_memory(&mut self) -> bool;
    /// A stream's context, and whether it is ordered against the legacy stream.
    fn describe(&mut self, stream: Stream) -> Option<(Context, bool)>;
    /// The program may be unloading some of its kernels.
    fn forget_kernels(&mut self);
    fn forget_stream(&mut self, stream: Stream);
    fn count(&self, counters: &mut Counters);
    /// Does ahead of `open` the part of it that would wait for all work in the context.
    fn prepare(&mut self, context: Context);
    /// The same for `open_gates`, in this context and any later one.
    fn expect_gates(&mut self);

    fn open(&mut self, context: Context) -> Result<Gpu, Fault>;
    /// Undoes `prepare` too.
    fn close(&mut self);

    fn is_idle(&mut self, stream: Stream) -> bool;
    fn finish_stream(&mut self, stream: Stream) -> Result<(), Fault>;
    /// Marks the end of a stream with an event, to be given back to [`Self::recycle`].
    fn mark(&mut self, stream: Stream) -> Result<Event, Fault>;
    fn recycle(&mut self, event: Event);
    fn has_passed(&mut self, event: Event) -> Result<bool, Fault>;
    fn finish_event(&mut self, event: Event) -> Result<(), Fault>;
    fn wait_event(&mut self, stream: Stream, event: Event) -> Result<(), Fault>;
    /// Holds a stream without running a kernel.
    fn wait_flags(&mut self, stream: Stream, flags: &[Flag]) -> Result<(), Fault>;
    /// With `overlap`, it may begin while the kernel before it ends.
    fn launch(
        &mut self,
        stream: Stream,
        plan: &Plan,
        blocks: u32,
        overlap: bool,
        keep: Keep,
    ) -> Result<(), Fault>;

    /// Makes a launch in the program's place. Any other call but `has_passed` releases what is kept back.
    fn take_kernel(&mut self, stream: Stream, launch: &Launch, keep: Keep) -> Result<Taken, Fault>;
    fn prove(&mut self, stream: Stream, launch: &Launch);
    fn release_kernels(&mut self) -> Result<(), Fault>;

    /// The handle of the gate kernel.
    fn open_gates(&mut self) -> Option<usize>;
    /// Has another thread launch a gate. Like `check_health`, it never waits for the driver.
    fn summon(&mut self, stream: Stream, gate: GateLaunch);
    /// Reports what an earlier check has found.
    fn check_health(&mut self) -> Result<(), Fault>;

    /// These two are complete when they return, and ordered against no stream.
    fn download(&mut self, from: Rows, to: &mut [u8]) -> Result<(), Fault>;
    fn upload(&mut self, from: &[u8], to: Rows) -> Result<(), Fault>;

    fn allocate(&mut self, bytes: usize) -> Option<DeviceAddress>;
    fn memory_at(&mut self, base: DeviceAddress) -> Option<DeviceMemory>;
    fn free(&mut self, base: DeviceAddress);
    fn export(&mut self, base: DeviceAddress) -> Option<IpcHandle>;
    fn import(&mut self, handle: &IpcHandle) -> Option<DeviceAddress>;
    fn close_import(&mut self, base: DeviceAddress);
    fn pin(&mut self, region: Region) -> Option<DeviceAddress>;
    fn unpin(&mut self, region: Region);
}
