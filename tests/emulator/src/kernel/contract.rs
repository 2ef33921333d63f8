//! The records that `include/scheduler.h` declares.

use std::cell::Cell;

use corosensei::Yielder;

#[repr(C)]
pub struct BlockRecord {
    pub index: [u32; 3],
    pub size: [u32; 3],
    pub grid_size: [u32; 3],
    pub next_thread: Cell<[u32; 3]>,
    pub unstarted_threads: Cell<u32>,
}

/// Why a thread gives up its turn.
#[derive(Clone, Copy)]
#[repr(u32)]
#[expect(dead_code, reason = "kernels make these")]
pub enum Pause {
    Barrier,
    Sleep,
    Trap,
}

pub type ThreadYielder = Yielder<u32, (Pause, u32)>;

#[repr(C)]
pub struct FiberRecord<'a> {
    pub block: &'a BlockRecord,
    pub pause: extern "C" fn(&ThreadYielder, Pause, u32) -> u32,
    pub yielder: &'a ThreadYielder,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Parameter {
    pub offset: usize,
    pub size: usize,
}

pub type RunThreads = unsafe extern "C" fn(parameters: *const u8, fiber: &FiberRecord);

#[repr(C)]
pub struct KernelRecord {
    pub run_threads: RunThreads,
    pub parameters: *const Parameter,
    pub parameter_count: usize,
}
