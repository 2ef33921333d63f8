//! Local questions about a communicator, and raising errors.

use std::ffi::{c_int, c_void};
use std::{mem, process, ptr};

use crate::{Comm, Datatype, Mpi, MpiError, Win};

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

    /// Raises the error on `comm` that a send of this type would, as for one that is not committed.
    pub fn check_datatype(&self, comm: Comm, datatype: Datatype) -> Result<(), MpiError> {
        let (nobody, mut request) = (self.constants.proc_null, self.constants.request_null);
        // SAFETY: a send to nobody reads nothing. Some MPIs skip the check for a count of zero.
        unsafe { (self.functions.Isend)(ptr::dangling(), 1, datatype, nobody, 0, comm, &mut request) }
            .check()?;
        // After a handler of the program's own, MPICH returns success. But it has made no request.
        if request == self.constants.request_null {
            return Err(MpiError(self.constants.errors.r#type));
        }
        self.request_free(request)
    }

    /// Has `MPI_Finalize` call `last_words` while MPI still works, after the callbacks of all
    /// attributes that the program sets on `MPI_COMM_SELF` from now on.
    pub fn at_finalize(&self, last_words: fn() -> c_int) -> Result<(), MpiError> {
        extern "C" fn copy(_: usize, _: c_int, _: usize, _: usize, _: usize, is_copied: &mut c_int) -> c_int {
            *is_copied = 0;
            0
        }
        extern "C" fn delete(_: usize, _: c_int, value: *mut c_void, _: usize) -> c_int {
            // SAFETY: the attribute's value is the function that was stored below.
            unsafe { mem::transmute::<*mut c_void, fn() -> c_int>(value)() }
        }
        let mut key = 0;
        // SAFETY: the callbacks have the standard's signatures, and the calls write only `key`.
        unsafe {
            (self.functions.Comm_create_keyval)(copy, delete, &mut key, ptr::null_mut()).check()?;
            (self.functions.Comm_set_attr)(self.constants.comm_self, key, last_words as *mut c_void)
                .check()?;
            (self.functions.Comm_free_keyval)(&mut key).check()
        }
    }

    /// Runs the communicator's error handler, which may end the job or call MPI. Returns `code`,
    /// for the failing call to return in turn.
    pub fn call_errhandler(&self, comm: Comm, code: i32) -> i32 {
        // SAFETY: the call takes no pointers. Should it fail too, `code` is still the first error.
        let _ = unsafe { (self.functions.Comm_call_errhandler)(comm, code) };
        code
    }

    /// As [`Self::call_errhandler`].
    pub fn call_win_errhandler(&self, window: Win, code: i32) -> i32 {
        // SAFETY: the call takes no pointers. Should it fail too, `code` is still the first error.
        let _ = unsafe { (self.functions.Win_call_errhandler)(window, code) };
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
