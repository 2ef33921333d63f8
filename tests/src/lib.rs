//! End-to-end tests and their runner.
