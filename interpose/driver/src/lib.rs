//! The entry points of the real CUDA driver.
