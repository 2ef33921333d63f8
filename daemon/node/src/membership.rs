//! Joining the daemon.
