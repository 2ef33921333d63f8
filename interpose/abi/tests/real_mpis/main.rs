//! The crate against real MPIs: those that `make setup` installs, or the prefixes that
//! `ABI_TEST_MPIS` lists, separated by colons.

mod calls;
mod entry_points;
mod finding;
mod generated_types;
mod harness;
mod layout;
mod tables;
