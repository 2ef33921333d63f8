//! Pointers that C callers pass in. Only a C caller can make one, and the driver API obliges it to
//! pass null or a pointer that is good for the call.

use std::{
    ffi::{CStr, c_char},
    slice,
};

use crate::error::{Error, Result, require};

/// Where a call puts a result.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn declined() -> Self {
        Self(std::ptr::null_mut())
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn set(&self, value: T) -> Result {
        self.set_all([value])
    }

    /// For results that the caller may decline.
    pub fn set_if_wanted(&self, value: T) {
        let _declined = self.set(value);
    }

    /// Fills an array, whose capacity the caller has stated.
    pub fn set_all(&self, values: impl IntoIterator<Item = T>) -> Result {
        require(!self.is_null(), Error::INVALID_VALUE)?;
        for (index, value) in values.into_iter().enumerate() {
            // SAFETY: the pointer is not null, so the caller has provided room for the results.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
        Ok(())
    }

    /// The value of a parameter that goes both ways.
    pub fn get(&self) -> Result<T>
    where
        T: Copy,
    {
        In(self.0.cast_const()).get().copied()
    }

    /// For results whose type depends on another argument.
    pub fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }
}

/// A structure, array or string that a call reads.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> In<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn get(&self) -> Result<&T> {
        Ok(&self.slice(1)?[0])
    }

    pub fn slice(&self, count: usize) -> Result<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        require(!self.is_null(), Error::INVALID_VALUE)?;
        // SAFETY: the pointer is not null, and `count` is the length that the API gives the array.
        Ok(unsafe { slice::from_raw_parts(self.0, count) })
    }

    pub fn address(&self) -> usize {
        self.0.addr()
    }

    /// For arguments whose type depends on another argument.
    pub fn cast<U>(&self) -> In<U> {
        In(self.0.cast())
    }
}

impl In<c_char> {
    pub fn text(&self) -> Result<&CStr> {
        // SAFETY: `get` has refused null, and the API's strings end in a zero.
        self.get().map(|_| unsafe { CStr::from_ptr(self.0) })
    }
}
