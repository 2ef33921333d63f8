//! A fiber, which runs a block's threads one after another until one of them pauses.

use std::{marker::PhantomData, mem, rc::Rc, sync::Mutex};

use corosensei::{
    Coroutine,
    stack::{DefaultStack, Stack, StackPointer},
};

use super::{
    Launch,
    contract::{BlockRecord, FiberRecord, Pause, ThreadYielder},
};

const STACK_BYTES: usize = 128 << 10;

pub struct Fiber<'a> {
    /// Taken by `finish`.
    coroutine: Option<Coroutine<u32, (Pause, u32), (), StaggeredStack>>,
    launch: PhantomData<&'a Launch>,
}

extern "C" fn pause(yielder: &ThreadYielder, reason: Pause, value: u32) -> u32 {
    yielder.suspend((reason, value))
}

impl<'a> Fiber<'a> {
    pub fn new(launch: &'a Launch, block: Rc<BlockRecord>, stacks: &mut Stacks) -> Self {
        let (run_threads, arguments) = (launch.kernel().run_threads, launch.packed_arguments());
        let coroutine = Coroutine::with_stack(stacks.take(), move |yielder, _| {
            let record = FiberRecord { block: &block, pause, yielder };
            // SAFETY: the fiber borrows the launch, which holds the code and its packed arguments.
            unsafe { run_threads(arguments, &record) };
        });
        Self { coroutine: Some(coroutine), launch: PhantomData }
    }

    /// Returns why the fiber paused, or nothing once the block has no thread left for it.
    pub fn resume(&mut self, barrier_votes: u32) -> Option<(Pause, u32)> {
        self.coroutine.as_mut()?.resume(barrier_votes).as_yield()
    }

    pub fn finish(mut self, stacks: &mut Stacks) {
        let stack = self.coroutine.take().map(Coroutine::into_stack);
        stacks.spare.extend(stack);
    }
}

impl Drop for Fiber<'_> {
    fn drop(&mut self) {
        if let Some(coroutine) = &mut self.coroutine {
            // SAFETY: a trap abandons the kernel's frames, as on a GPU. Nothing points into them.
            unsafe { coroutine.force_reset() };
        }
    }
}

/// A stack that starts some way into its first page. Otherwise the tops of a block's hundreds of
/// stacks would all compete for the same few sets of the cache.
struct StaggeredStack {
    memory: DefaultStack,
    stagger: usize,
}

// SAFETY: this is a `DefaultStack`, guard page included, less a multiple of its alignment on top.
unsafe impl Stack for StaggeredStack {
    fn base(&self) -> StackPointer {
        let base = StackPointer::new(self.memory.base().get() - self.stagger);
        base.expect("a stack is not at address zero")
    }

    fn limit(&self) -> StackPointer {
        self.memory.limit()
    }
}

/// One grid's spare stacks, which go to a later grid when it ends.
#[derive(Default)]
pub struct Stacks {
    spare: Vec<StaggeredStack>,
    made: usize,
}

static IDLE_STACKS: Mutex<Vec<Vec<StaggeredStack>>> = Mutex::new(Vec::new());

impl Stacks {
    pub fn borrow() -> Self {
        let spare = IDLE_STACKS.lock().unwrap().pop().unwrap_or_default();
        let made = spare.len();
        Self { spare, made }
    }

    fn take(&mut self) -> StaggeredStack {
        self.spare.pop().unwrap_or_else(|| {
            self.made += 1;
            StaggeredStack {
                memory: DefaultStack::new(STACK_BYTES).expect("cannot map a kernel thread's stack"),
                stagger: self.made % 16 * 256,
            }
        })
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        IDLE_STACKS.lock().unwrap().push(mem::take(&mut self.spare));
    }
}
