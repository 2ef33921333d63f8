//! `libonstream.so`: stands between a program and its MPI and CUDA driver.
//!
//! This code is injected into any process, so there are things that it may not do:
//! - link MPI or CUDA, or do more at load than [`cuda::loading`]: a process that uses neither must not notice it;
//! - call MPI while it holds the [`state`] lock, since MPI calls the driver, and so our hooks;
//! - let a panic unwind into the program: the release profile aborts instead.
//!
//! One `MPI_Isend` goes from [`mpi::point_to_point`] through [`mpi::recipe`] and [`mpi::transfer`]
//! to the engine, which reaches the GPU through [`cuda::device`].

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!("Onstream's trampolines are written for x86-64 Linux");

#[macro_use]
mod trampoline;
#[macro_use]
mod trace;

mod call_sites;
mod clocks;
mod cuda;
mod dlsym;
mod elf;
mod helper;
mod inside;
mod loader;
mod mpi;
mod node;
mod nvtx;
mod report;
mod state;

/// Prints one line to standard error in one write, so that the lines of ranks do not mix.
fn say(message: impl std::fmt::Display) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("onstream: {message}\n").as_bytes());
}
