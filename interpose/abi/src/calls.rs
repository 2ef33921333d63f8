//! The MPI calls that Onstream makes on its own behalf, between `MPI_Init` and `MPI_Finalize`.

mod collectives;
mod communicators;
mod groups;
mod info;
mod messages;
mod requests;
mod topology;

pub use messages::MessageSource;
pub use topology::Neighbours;
