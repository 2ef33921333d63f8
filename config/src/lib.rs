//! Settings, the config file, info keys and communicator matching.

mod choice;
mod comm_id;
pub mod environment;
mod file;
mod keys;
mod pattern;
mod settings;
pub mod writing;

pub use choice::UnknownChoice;
pub use comm_id::CommId;
pub use environment::Error;
pub use settings::{HostMemory, Mode, Settings, Timers};

/// The MPI info key that sets a communicator's [`Mode`].
pub const INFO_KEY: &std::ffi::CStr = c"onstream_mode";
