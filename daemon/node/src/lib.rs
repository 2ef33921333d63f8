//! What the ranks of a node and their daemon share.

pub mod awaited;
pub mod bell;
pub mod desk;
pub mod matcher;
pub mod membership;
pub mod memory;
pub mod network;
pub mod process;
pub mod record;
pub mod ring;
mod sparse_file;
pub mod trace;
