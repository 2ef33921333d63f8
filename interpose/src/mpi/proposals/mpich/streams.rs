//! The `MPIX_Stream` objects, and the communicators that refer to them.

use std::cell::Cell;
use std::collections::hash_map::Entry;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use onstream_abi::Comm;
use rustc_hash::FxHashMap;

/// An `MPIX_Stream`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub c_int);

impl Handle {
    pub const NULL: Self = Self(0x3c00_0000);
    /// Ours follow the null one. To MPICH they are all invalid, so it cannot take one for its own.
    const COUNT: c_int = (1 << 26) - 1;
}

#[derive(Clone, Copy)]
pub struct Stream {
    /// `None` for a CPU stream.
    pub cuda: Option<usize>,
    /// A stream of the library's, made when one of its own functions first needs one.
    pub twin: Option<Handle>,
    is_freed: bool,
    /// The program's, and one for each communicator.
    references: usize,
}

#[derive(Default)]
pub struct Streams {
    streams: FxHashMap<Handle, Stream>,
    communicators: FxHashMap<Comm, Handle>,
    last_number: c_int,
}

/// Not to be held during a call of MPI.
pub fn streams() -> MutexGuard<'static, Streams> {
    static STREAMS: LazyLock<Mutex<Streams>> = LazyLock::new(Mutex::default);
    STREAMS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How often a communicator has been given a stream, or has lost it.
static CHANGES: AtomicU64 = AtomicU64::new(0);

/// Takes no lock if the thread asked the same the last time.
#[inline(always)]
pub fn cuda_stream_of(comm: Comm) -> Option<usize> {
    thread_local!(static LAST: Cell<((Comm, u64), Option<usize>)> = const { Cell::new(((Comm(0), 0), None)) });
    let question = (comm, CHANGES.load(Relaxed));
    if LAST.get().0 != question {
        LAST.set((question, look_up(comm)));
    }
    LAST.get().1
}

#[inline(never)]
fn look_up(comm: Comm) -> Option<usize> {
    let streams = streams();
    streams.streams.get(&streams.of(comm)?)?.cuda
}

impl Streams {
    pub fn add(&mut self, cuda: Option<usize>) -> Handle {
        loop {
            self.last_number = self.last_number % Handle::COUNT + 1;
            let handle = Handle(Handle::NULL.0 + self.last_number);
            if let Entry::Vacant(free) = self.streams.entry(handle) {
                free.insert(Stream { cuda, twin: None, is_freed: false, references: 1 });
                return handle;
            }
        }
    }

    pub fn get(&mut self, handle: Handle) -> Option<&mut Stream> {
        self.streams.get_mut(&handle)
    }

    pub fn with_twin(&self, twin: Handle) -> Option<Handle> {
        self.streams.iter().find(|(_, stream)| stream.twin == Some(twin)).map(|(&handle, _)| handle)
    }

    pub fn of(&self, comm: Comm) -> Option<Handle> {
        self.communicators.get(&comm).copied()
    }

    pub fn attach(&mut self, comm: Comm, handle: Handle) {
        if let Some(stream) = self.get(handle) {
            stream.references += 1;
            self.communicators.insert(comm, handle);
            CHANGES.fetch_add(1, Relaxed);
        }
    }

    /// The communicator's reference passes to the caller.
    pub fn detach(&mut self, comm: Comm) -> Option<Handle> {
        self.communicators.remove(&comm).inspect(|_| _ = CHANGES.fetch_add(1, Relaxed))
    }

    /// Whether the program had a reference, which then passes to the caller.
    pub fn disown(&mut self, handle: Handle) -> bool {
        self.get(handle).is_some_and(|stream| !std::mem::replace(&mut stream.is_freed, true))
    }

    /// Returns the twin of a stream that is now gone.
    pub fn release(&mut self, handle: Handle) -> Option<Handle> {
        let stream = self.get(handle)?;
        stream.references -= 1;
        (stream.references == 0).then(|| self.streams.remove(&handle)?.twin)?
    }
}
