//! The MPI exports.

#[macro_use]
mod export;
#[macro_use]
mod proposals;
#[macro_use]
mod deferred;

mod abandoned;
mod absent;
mod buffers;
mod collectives;
mod communicator_table;
mod communicators;
mod completion;
mod continuations;
mod error_handlers;
mod fault_tolerance;
mod forms;
mod fortran;
mod handle_map;
mod job;
mod lineage;
mod meeting;
mod partitioned;
mod point_to_point;
mod probes;
pub mod queues;
mod recipe;
mod request_array;
mod requests;
mod sessions;
mod tagging;
mod transfer;
mod windows;

pub use communicator_table::Listing;
pub use continuations::Blocking;
pub use export::{library, own_symbol};
pub use job::Job;
pub use proposals::shows_intent;

/// What the MPI front end keeps under the state's lock.
#[derive(Default)]
pub struct Tables {
    communicators: communicator_table::Communicators,
    layouts: buffers::Layouts,
    /// What the library has been seen to accept.
    tolerated: Vec<collectives::aliasing::Aliased>,
    requests: requests::Requests,
    /// How many operations the engine is watching for us.
    abandoned: usize,
    claims: probes::Claims,
    windows: windows::Windows,
    prequests: partitioned::prequests::Prequests,
    pub sites: queues::Sites,
    pools: continuations::Pools,
    attributes: continuations::Attributes,
    tokens: deferred::Tokens,
    graphs: deferred::Graphs,
}
