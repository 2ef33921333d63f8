//! What the ranks of a node and their daemon share.

pub mod membership;
pub mod memory;
