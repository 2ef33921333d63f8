//! The MPI exports.

#[macro_use]
mod export;

mod buffers;
mod communicators;
mod completion;
mod job;
mod point_to_point;
mod probes;
mod recipe;
mod requests;
mod tagging;
mod transfer;

pub use export::own_symbol;
pub use job::Job;
pub use tagging::Listing;

/// What the MPI front end keeps under the state's lock.
#[derive(Default)]
pub struct Tables {
    communicators: tagging::Communicators,
    layouts: buffers::Layouts,
    requests: requests::Requests,
    claims: probes::Claims,
}
