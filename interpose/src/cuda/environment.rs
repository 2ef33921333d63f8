//! The driver's settings for a program that enqueues, whose streams may wait for its later calls.

use crate::elf;
use crate::inside::Inside;

const SETTINGS: [(&str, &str); 2] = [
    // A kernel's first launch would wait for every gate, and every kernel that waits for a message.
    ("CUDA_MODULE_LOADING", "EAGER"),
    // The default but for MPS, whose two hardware queues would put streams behind one that waits for them.
    ("CUDA_DEVICE_MAX_CONNECTIONS", "8"),
];

// The runtime and the driver read them when they start, which no hook of ours precedes for sure.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = set_defaults;

extern "C" fn set_defaults() {
    let _inside = Inside::enter();
    if elf::executable_imports(crate::mpi::shows_intent) {
        for (name, value) in SETTINGS.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()) {
            // SAFETY: a library that the executable imports from is loaded before the program has threads.
            unsafe { std::env::set_var(name, value) };
        }
    }
}
