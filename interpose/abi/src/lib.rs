//! The MPI ABIs, and finding the loaded MPI.
//!
//! This crate links no MPI. [`Library::find`] locates the one that the program loaded, and
//! [`Mpi::bind`] pairs it with the table that describes its ABI. From there on the ABI is data, so
//! callers are written and compiled once.

mod calls;
mod entry_points;
mod functions;
mod handle;
mod layout;
mod library;
mod mpi;
mod reduction;
mod status;
mod tables;

pub use calls::{MessageSource, Neighbours};
pub use functions::MpiError;
pub use handle::{Comm, Datatype, Errhandler, Group, Handle, Info, Message, Op, Request, Win};
pub use layout::FlattenError;
pub use library::Library;
pub use mpi::{Mpi, NotFound};
pub use status::{Status, StatusSlot};
pub use tables::{Constants, ErrorClasses, Family};
