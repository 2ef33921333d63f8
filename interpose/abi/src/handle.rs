//! MPI's handles, which are pointers in one ABI and `int`s in another.
//!
//! We hold each in a zero-extended `usize`. On x86-64 that value can be passed for either C type,
//! and its address for a pointer to either. Only arrays and incoming registers need the ABI.

use std::ffi::c_void;

use crate::Mpi;

/// A kind of MPI handle. As in C, passing MPI one that is stale or made up is the caller's error.
pub trait Handle: Copy {
    /// Wraps a value whose unused upper bits are zero; [`Mpi::handle`] sees to that.
    fn from_raw(raw: usize) -> Self;
    fn raw(self) -> usize;
}

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[doc = concat!("An `MPI_", stringify!($name), "`.")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub usize);

        impl Handle for $name {
            #[inline]
            fn from_raw(raw: usize) -> Self {
                Self(raw)
            }

            #[inline]
            fn raw(self) -> usize {
                self.0
            }
        }
    )*};
}
handles!(Comm Datatype Errhandler Group Info Message Op Request Win);

/// The C type of an ABI's handles. The discriminant masks the bits in use.
#[derive(Clone, Copy, Debug)]
#[repr(usize)]
#[expect(clippy::enum_clike_unportable_variant, reason = "x86-64 only")]
pub(crate) enum HandleType {
    Int = u32::MAX as usize,
    Pointer = usize::MAX,
}

impl Mpi {
    /// A handle that arrived in a register, where the bits above an `int` are undefined.
    #[inline]
    pub fn handle<H: Handle>(&self, raw: usize) -> H {
        H::from_raw(raw & self.handle_type as usize)
    }

    /// The size of a handle in the program's arrays.
    #[inline]
    pub fn handle_size(&self) -> usize {
        match self.handle_type {
            HandleType::Int => size_of::<u32>(),
            HandleType::Pointer => size_of::<usize>(),
        }
    }

    /// Reads `array[index]`.
    ///
    /// # Safety
    /// `array` points to more than `index` handles of this MPI.
    #[inline]
    pub unsafe fn read<H: Handle>(&self, array: *const c_void, index: usize) -> H {
        // SAFETY: the element exists, by the caller's word, and has the type that the ABI says.
        H::from_raw(unsafe {
            match self.handle_type {
                HandleType::Int => array.cast::<u32>().add(index).read_unaligned() as usize,
                HandleType::Pointer => array.cast::<usize>().add(index).read_unaligned(),
            }
        })
    }

    /// Writes `array[index]`.
    ///
    /// # Safety
    /// `array` points to more than `index` writable handles of this MPI.
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "the upper bits are zero")]
    pub unsafe fn write<H: Handle>(&self, array: *mut c_void, index: usize, handle: H) {
        let raw = handle.raw();
        // SAFETY: the element is writable, by the caller's word, and has the type that the ABI says.
        unsafe {
            match self.handle_type {
                HandleType::Int => array.cast::<u32>().add(index).write_unaligned(raw as u32),
                HandleType::Pointer => array.cast::<usize>().add(index).write_unaligned(raw),
            }
        }
    }
}
