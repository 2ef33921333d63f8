//! Real `MPI_Message` handles, to stand for messages that the library never saw.

use std::ptr;

use crate::{Comm, Message, Mpi, MpiError};

/// Makes messages by sending nothing to ourselves and probing for it. Being real, they convert to
/// Fortran and back.
#[derive(Debug, Default)]
pub struct MessageSource {
    /// A communicator of our own, so that the program's wildcards cannot match.
    comm: Option<Comm>,
    spare: Vec<Message>,
}

impl MessageSource {
    pub const fn new() -> Self {
        Self { comm: None, spare: Vec::new() }
    }

    pub fn take(&mut self, mpi: &Mpi) -> Result<Message, MpiError> {
        if let Some(message) = self.spare.pop() {
            return Ok(message);
        }
        let (constants, functions) = (&mpi.constants, &mpi.functions);
        let mut comm = self.comm.unwrap_or(constants.comm_null);
        let (mut request, mut message) = (constants.request_null, constants.message_null);
        // SAFETY: an empty send needs no buffer, and the calls write only these variables.
        unsafe {
            if self.comm.is_none() {
                // Unlike a duplicate, a split runs none of the program's attribute callbacks.
                (functions.Comm_split)(constants.comm_self, 0, 0, &mut comm).check()?;
                self.comm = Some(comm);
            }
            (functions.Isend)(ptr::null(), 0, constants.byte, 0, 0, comm, &mut request).check()?;
            (functions.Mprobe)(0, 0, comm, &mut message, mpi.status_argument(None)).check()?;
        }
        mpi.request_free(request).map(|()| message)
    }

    pub fn give_back(&mut self, message: Message) {
        self.spare.push(message);
    }

    /// Receives the spare messages, as `MPI_Finalize` expects.
    pub fn close(&mut self, mpi: &Mpi) -> Result<(), MpiError> {
        // SAFETY: an empty receive needs no buffer, and the calls write only our copies of the handles.
        unsafe {
            for mut message in self.spare.drain(..) {
                (mpi.functions.Mrecv)(
                    ptr::null_mut(),
                    0,
                    mpi.constants.byte,
                    &mut message,
                    mpi.status_argument(None),
                )
                .check()?;
            }
            self.comm.take().map_or(Ok(()), |mut comm| (mpi.functions.Comm_free)(&mut comm).check())
        }
    }
}
