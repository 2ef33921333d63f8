//! A CUDA driver that runs on the CPU.
