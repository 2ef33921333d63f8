//! Kernels: CUDA source that `compile-kernels` has compiled for the host.
//!
//! A grid runs on its stream's thread. Its resident blocks take turns, and so do each block's
//! threads, which are fibers.

mod block;
mod contract;
mod fiber;
mod grid;
mod image;
mod launch;

pub use image::{Image, Kernel};
pub use launch::{Arguments, Launch, Shape};
