//! Local questions about a communicator, and raising errors on it.

use std::{process, ptr};

use crate::{Comm, Mpi, MpiError};

impl Mpi {
    pub fn comm_rank(&self, comm: Comm) -> Result<i32, MpiError> {
        let mut rank = 0;
        // SAFETY: the call writes only `rank`.
        unsafe { (self.functions.Comm_rank)(comm, &mut rank) }.check()?;
        Ok(rank)
    }

    pub fn comm_size(&self, comm: Comm) -> Result<i32, MpiError> {
        let mut size = 0;
        // SAFETY: the call writes only `size`.
        unsafe { (self.functions.Comm_size)(comm, &mut size) }.check()?;
        Ok(size)
    }

    pub fn comm_is_inter(&self, comm: Comm) -> Result<bool, MpiError> {
        let mut is_inter = 0;
        // SAFETY: the call writes only `is_inter`.
        unsafe { (self.functions.Comm_test_inter)(comm, &mut is_inter) }.check()?;
        Ok(is_inter != 0)
    }

    /// The largest tag that the program may use.
    pub fn tag_upper_bound(&self) -> Result<i32, MpiError> {
        let (world, key) = (self.constants.comm_world, self.constants.tag_ub);
        let (mut value, mut is_set) = (ptr::null(), 0);
        // SAFETY: the call writes only the two variables.
        unsafe { (self.functions.Comm_get_attr)(world, key, &mut value, &mut is_set) }.check()?;
        // SAFETY: this attribute points to an int of the library's; were it unset, it stays null.
        let bound = unsafe { value.as_ref() };
        bound.copied().ok_or(MpiError(self.constants.errors.intern))
    }

    /// Runs the communicator's error handler, which may end the job or call MPI. Returns `code`,
    /// for the failing call to return in turn.
    pub fn call_errhandler(&self, comm: Comm, code: i32) -> i32 {
        // SAFETY: the call takes no pointers. Should it fail too, `code` is still the first error.
        let _ = unsafe { (self.functions.Comm_call_errhandler)(comm, code) };
        code
    }

    /// Ends the whole job with this exit code.
    pub fn abort(&self, code: i32) -> ! {
        // SAFETY: the call takes no pointers.
        let _ = unsafe { (self.functions.Abort)(self.constants.comm_world, code) };
        // MPI_Abort may return once it has asked the launcher to end the job.
        process::exit(code)
    }
}
