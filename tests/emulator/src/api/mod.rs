//! The exported functions, under the names and with the signatures that `cuda.h` gives them.

mod allocation;
mod captures;
mod contexts;
mod copies;
mod devices;
mod events;
mod functions;
mod graph_queries;
mod graphs;
mod host_memory;
mod instances;
mod launches;
mod lookup;
mod memory_operations;
mod memsets;
mod modules;
mod per_thread;
mod pointers;
mod streams;
mod user_objects;
mod virtual_memory;
