//! What a rank counts for the report.

/// Why a sync really waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    NoDeviceMessages,
    Mode,
    HostWorkPending,
    HostMemoryInKernels,
    ManagedMemory,
    SharedMemory,
    Concurrency,
    Capture,
    UnknownPosition,
    Fault,
    Prequests,
}

impl Kept {
    /// Each reason with its key in the JSON report and its words in the text report.
    pub const ALL: [(Self, &str, &str); 11] = [
        (
            Self::NoDeviceMessages,
            "no_device_messages",
            "no tagged communicator had carried a device message yet",
        ),
        (Self::Mode, "mode", "the communicator's mode is keep-syncs"),
        (
            Self::HostWorkPending,
            "host_work_pending",
            "a copy to or from the host, a host function, a graph or an enqueued operation was pending",
        ),
        (Self::HostMemoryInKernels, "host_memory_in_kernels", "a host address may have reached a kernel"),
        (Self::ManagedMemory, "managed_memory", "the program has managed memory"),
        (Self::SharedMemory, "shared_memory", "the program shares device memory or events with others"),
        (Self::Concurrency, "concurrency", "a second thread or context submits GPU work or communicates"),
        (Self::Capture, "capture", "a stream was being captured"),
        (Self::UnknownPosition, "unknown_position", "the work that it covers could not be marked cheaply"),
        (Self::Fault, "fault", "the GPU had reported an error"),
        (Self::Prequests, "prequests", "kernels may be waiting for messages, through an MPIX_Prequest"),
    ];
}

/// Plain words, so that ranks can add theirs up.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Counters {
    /// The program's messages that met a receive here.
    pub matched: u64,
    /// Messages from here that stream work moved.
    pub enqueued: u64,
    /// Those of `enqueued` that took a single copy.
    pub direct: u64,
    /// The program's sends to other nodes.
    pub off_node: u64,
    /// Those of `off_node` that the network read from device memory.
    pub gpudirect: u64,
    /// Collectives in which our kernel moved this rank's data.
    pub collectives: u64,
    pub batches: u64,
    /// Those of `batches` that shared a launch with kernels of the program.
    pub paired: u64,
    /// Kernels, the program's and ours, that were launched as part of a graph of ours.
    pub replayed: u64,
    /// The program's small copies to the host that our kernel made.
    pub downloads: u64,
    /// Calls that were enqueued on a stream.
    pub queued: u64,
    /// Those of `queued` that ran ahead of their stream.
    pub ahead: u64,
    /// Launches of gates, in graphs too.
    pub gates: u64,
    /// One-sided accesses that were one move of the origin's GPU.
    pub mapped_accesses: u64,
    /// Those that went to the target's agent.
    pub agent_accesses: u64,
    /// Ends of partitioned requests whose kernels can reach the other end without a host.
    pub doors: u64,
    pub skipped: u64,
    /// Indexed by [`Kept`].
    pub kept: [u64; Kept::ALL.len()],
}

impl Counters {
    pub fn words(&mut self) -> &mut [u64] {
        bytemuck::cast_slice_mut(std::slice::from_mut(self))
    }
}
