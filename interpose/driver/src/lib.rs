//! The entry points of the real CUDA driver: those that we call, and the classes of all of them.
//!
//! This crate links no driver. Handles and device addresses are plain `usize` values.

pub mod entry_points;
mod functions;
pub mod types;

pub use functions::Driver;
pub use types::Status;
