//! Settings, the config file, info keys and communicator matching.
