//! The three ways in which a rerouted call can end.

use std::ffi::c_int;

use onstream_engine::Waiting;

use super::export::{Call, Opaque, SUCCESS};
use super::recipe::{Hitch, retry};
use super::requests::{self, Persistent};
use super::transfer::{Completion, Transfer};
use super::{Job, abandoned, continuations};
use crate::state::{State, wait_for};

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
    #[inline(always)]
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
                _ => self.start(job, |state| Ok(check(state)?.start_once(state))),
            }
        }
    }

    /// As [`Self::run`], for a form that is not persistent.
    ///
    /// # Safety
    /// The form's pointer is as MPI calls take it.
    #[inline(always)]
    pub unsafe fn start(
        self,
        job: &Job,
        mut start: impl FnMut(&mut State) -> Result<Transfer, Hitch>,
    ) -> Result<c_int, Option<c_int>> {
        match self {
            Self::Blocking(status) => {
                let mut wait = None;
                let at_once = retry(
                    job,
                    #[inline(always)]
                    |state| Ok(wait.insert(Wait::new(start(state)?)).step(job, state)),
                )?;
                let wait = wait.as_mut().expect("the call has started");
                let completion = at_once.unwrap_or_else(|| {
                    wait_for(|state| wait.step(job, state), || continuations::meanwhile(job))
                });
                // SAFETY: by the caller's word.
                Ok(unsafe { completion.report(job, status) })
            }
            Self::Immediate(request) if self.is_valid() => {
                let handle = retry(
                    job,
                    #[inline(always)]
                    |state| {
                        state.tables.requests.need_spare()?;
                        let transfer = start(state)?;
                        Ok(state.tables.requests.open(transfer))
                    },
                )?;
                // SAFETY: by the caller's word.
                unsafe { job.mpi.write(request, 0, handle) };
                Ok(SUCCESS)
            }
            _ => Err(None),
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
