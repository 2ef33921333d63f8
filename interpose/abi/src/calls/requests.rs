//! The library's own requests, and its progress on them.

use std::ptr;

use crate::{Mpi, MpiError, Request, StatusSlot};

/// Every MPI allows tags up to this one.
const PORTABLE_TAG_LIMIT: i32 = 32767;

impl Mpi {
    /// Lets the library advance its pending operations, on every communicator. Never blocks.
    pub fn poke_progress(&self) {
        let (world, ignore) = (self.constants.comm_world, self.status_argument(None));
        // Only a probe that finds nothing makes progress, so try tags until one does.
        for tag in (0..=PORTABLE_TAG_LIMIT).rev() {
            let mut found = 0;
            // SAFETY: the call writes only `found`. If it fails, there is nothing more to try.
            let _ = unsafe { (self.functions.Iprobe)(0, tag, world, &mut found, ignore) };
            if found == 0 {
                break;
            }
        }
    }

    /// A new request to stand for one of ours. Being real, it converts to Fortran and back; being
    /// persistent and never started, the library's waits and tests pass over it. Free it before
    /// `MPI_Finalize`, or MPICH prints a warning.
    pub fn placeholder_request(&self) -> Result<Request, MpiError> {
        let (byte, comm) = (self.constants.byte, self.constants.comm_self);
        let mut request = self.constants.request_null;
        // SAFETY: an empty receive needs no buffer, and the call writes only `request`.
        unsafe { (self.functions.Recv_init)(ptr::null_mut(), 0, byte, 0, 0, comm, &mut request) }.check()?;
        Ok(request)
    }

    pub fn request_free(&self, mut request: Request) -> Result<(), MpiError> {
        // SAFETY: the call writes only our copy of the handle.
        unsafe { (self.functions.Request_free)(&mut request) }.check()
    }

    /// `MPI_Test`: whether the request is complete. An error is that of the completed operation.
    pub fn test(&self, request: &mut Request, status: Option<StatusSlot>) -> Result<bool, MpiError> {
        let mut is_complete = 0;
        // SAFETY: the call writes the handle, the flag and the status, which its slot vouches for.
        unsafe { (self.functions.Test)(request, &mut is_complete, self.status_argument(status)) }.check()?;
        Ok(is_complete != 0)
    }
}
