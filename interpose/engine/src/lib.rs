//! Matches messages on the host and moves them on the GPU stream.
//!
//! [`Timeline`] follows the program's GPU work, keeps the debts, and launches batches.
//! [`Engine`] adds the messages, and fills those batches. Collectives are schedules of messages.
//!
//! Nothing hangs, because stream work waits only for a *promise*: something that a peer has put in
//! its open batch before telling us of it. Each rank launches its promises in the order in which it
//! made them, whatever its program does, so every wait points back in time.

#![forbid(unsafe_code)]

mod collectives;
mod counters;
pub mod device;
pub mod kernel;
mod messages;
mod notes;
mod timeline;

pub use collectives::{Buffers, Collective, Kind, Members, Neighbours, Nodes, Serial};
pub use counters::{Counters, Kept};
pub use messages::{
    Assist, Buffer, Delivery, Destination, Engine, Envelope, Outcome, Place, ScheduleId, SendMode,
    Submission, Submitted, Tasks, Waiting, Watcher,
};
pub use messages::{graphs, pipes, windows};
pub use notes::Note;
pub use timeline::{
    Caller, Exposure, LONGEST_DOWNLOAD, QueuePlace, Reach, RealSync, SyncTarget, Thread, Timeline, Tracer,
};
