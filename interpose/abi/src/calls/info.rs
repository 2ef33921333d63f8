//! Reading and writing info keys.

use std::ffi::CStr;

use crate::{Info, Mpi, MpiError};

/// The largest `MPI_MAX_INFO_VAL` of any ABI.
const LONGEST_VALUE: u16 = 1024;

impl Mpi {
    /// The value of `key`, if `info` has one. `MPI_INFO_NULL` has none.
    pub fn info_get(&self, info: Info, key: &CStr) -> Option<String> {
        if info == self.constants.info_null {
            return None;
        }
        let mut value = [0; LONGEST_VALUE as usize + 1];
        let (room, mut is_set) = (LONGEST_VALUE.into(), 0);
        // SAFETY: the key is a C string, and `value` has `room` bytes and one for the terminator.
        unsafe { (self.functions.Info_get)(info, key.as_ptr(), room, value.as_mut_ptr(), &mut is_set) }
            .check()
            .ok()?;
        let value = CStr::from_bytes_until_nul(&value).ok()?;
        (is_set != 0).then(|| value.to_string_lossy().into_owned())
    }

    pub fn info_set(&self, info: Info, key: &CStr, value: &CStr) -> Result<(), MpiError> {
        // SAFETY: both are C strings, and the library copies them.
        unsafe { (self.functions.Info_set)(info, key.as_ptr(), value.as_ptr()) }.check()
    }
}
