//! The three ways in which a rerouted call can end.

use std::ffi::c_int;

use onstream_engine::Waiting;

use super::export::{Call, Opaque, SUCCESS};
use super::recipe::{Hitch, mend, retry};
use super::requests::{self, Persistent};
use super::transfer::{Completion, Transfer};
use super::{Job, abandoned, continuations};
use crate::state::{State, wait_for, with_state};

#[derive(Clone, Copy)]
pub enum Form {
    /// With a place for its status.
    Blocking(Opaque),
    /// With a place for its request.
    Immediate(Opaque),
    Persistent(Opaque),
}

pub const NO_STATUS: Form = Form::Blocking(std::ptr::null_mut());

/// A call whose arguments have been checked.
pub trait Task: Persistent + 'static {
    fn start_once(self, state: &mut State) -> Transfer;
    fn persist(self, state: &mut State) -> Box<dyn Persistent>;
}

/// A blocking call that has started.
struct Wait {
    transfer: Transfer,
    waiting: Waiting,
}

impl Wait {
    #[inline(always)]
    fn new(transfer: Transfer) -> Self {
        Self { transfer, waiting: Waiting::default() }
    }

    #[inline(never)]
    fn finish(&mut self, job: &Job) -> Completion {
        wait_for(|state| self.step(job, state), || continuations::meanwhile(job))
    }

    #[inline(always)]
    fn step(&mut self, job: &Job, state: &mut State) -> Option<Completion> {
        let is_over = match self.transfer.halves() {
            [None, None] => true,
            [Some(only), None] | [None, Some(only)] => state.engine.wait_step(&[only], &mut self.waiting),
            [Some(send), Some(receive)] => state.engine.wait_step(&[send, receive], &mut self.waiting),
        };
        is_over.then(|| {
            abandoned::sweep(state);
            self.transfer.finish(job, &mut state.engine)
        })
    }
}

impl Form {
    pub fn is_valid(self) -> bool {
        !matches!(self, Self::Immediate(request) | Self::Persistent(request) if request.is_null())
    }

    /// Makes the call that `check` yields. An error is as for [`retry`]: the call has not started.
    ///
    /// # Safety
    /// The form's pointer is as MPI calls take it.
    pub unsafe fn run<T: Task>(
        self,
        job: &Job,
        mut check: impl FnMut(&mut State) -> Result<T, Hitch>,
    ) -> Result<c_int, Option<c_int>> {
        // SAFETY: by the caller's word.
        unsafe {
            match self {
                Self::Persistent(request) if self.is_valid() => {
                    job.mpi.write(
                        request,
                        0,
                        retry(job, |state| requests::open_persistent(state, &mut check))?,
                    );
                    Ok(SUCCESS)
                }
                _ => loop {
                    match self.try_start(job, |state| Ok(check(state)?.start_once(state))) {
                        Ok(code) => return Ok(code),
                        Err(hitch) => mend(job, hitch)?,
                    }
                },
            }
        }
    }

    /// Makes a call that is not persistent. After an error it has not started.
    ///
    /// # Safety
    /// The form's pointer is as MPI calls take it.
    #[inline(always)]
    pub unsafe fn try_start<E: From<Hitch>>(
        self,
        job: &Job,
        start: impl FnOnce(&mut State) -> Result<Transfer, E>,
    ) -> Result<c_int, E> {
        match self {
            Self::Blocking(status) => {
                let mut wait = None;
                let at_once = with_state(
                    #[inline(always)]
                    |state| Ok::<_, E>(wait.insert(Wait::new(start(state)?)).step(job, state)),
                )?;
                let wait = wait.as_mut().expect("the call has started");
                let completion = at_once.unwrap_or_else(|| wait.finish(job));
                // SAFETY: by the caller's word.
                Ok(unsafe { completion.report(job, status) })
            }
            Self::Immediate(request) if self.is_valid() => with_state(
                #[inline(always)]
                |state| {
                    state.tables.requests.need_spare()?;
                    let transfer = start(state)?;
                    // SAFETY: by the caller's word.
                    unsafe { job.mpi.write(request, 0, state.tables.requests.open(transfer)) };
                    Ok(SUCCESS)
                },
            ),
            _ => Err(Hitch::Library.into()),
        }
    }
}

impl<F: Fn() -> c_int> Call<'_, F> {
    /// The code of a call that we may have left to the library.
    #[inline(always)]
    pub fn end(&self, rerouted: Result<c_int, Option<c_int>>) -> c_int {
        rerouted.unwrap_or_else(|code| code.unwrap_or_else(|| self.pass()))
    }
}
