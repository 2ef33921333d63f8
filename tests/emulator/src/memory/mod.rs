//! Device memory.
//!
//! ```text
//! regions         what lies at each address that the driver knows
//!   mapping       pages of a file, mapped at a reservation
//!     addresses   one inaccessible stretch of address space, handed out lowest first
//!     pages       one sparse memfd for the process, which IPC peers map too
//! ```

pub mod addresses;
pub mod ipc;
pub mod mapping;
pub mod pages;
pub mod pool;
pub mod regions;

/// Allocations start at multiples of this, which every page size divides.
pub const ALIGNMENT: usize = 64 << 10;
