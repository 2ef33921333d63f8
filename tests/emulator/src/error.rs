//! `CUresult`.

use std::{ffi::CStr, num::NonZeroU32};

/// A `CUresult` other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Error(NonZeroU32);

/// `Result<()>` has the ABI of a `CUresult`, with `Ok` as zero, so entry points return it as it is.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Fails with `error` unless `condition` holds.
pub fn require(condition: bool, error: Error) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

macro_rules! errors {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        impl Error {
            $(pub const $name: Self = Self(NonZeroU32::new($code).unwrap());)*
        }

        /// The name of a result code, and a sentence about it.
        pub fn describe(code: u32) -> Option<(&'static CStr, &'static CStr)> {
            let (name, text) = match NonZeroU32::new(code).map(Error) {
                None => ("CUDA_SUCCESS\0", c"no error"),
                $(Some(Error::$name) => (concat!("CUDA_ERROR_", stringify!($name), "\0"), $text),)*
                Some(_) => return None,
            };
            Some((CStr::from_bytes_with_nul(name.as_bytes()).ok()?, text))
        }
    };
}

errors! {
    INVALID_VALUE = 1, c"an argument is not valid";
    OUT_OF_MEMORY = 2, c"the device has no memory left";
    NOT_INITIALIZED = 3, c"cuInit has not been called";
    INVALID_DEVICE = 101, c"there is no such device";
    INVALID_IMAGE = 200, c"the module was not made by compile-kernels";
    INVALID_CONTEXT = 201, c"the context is missing or not the right one";
    MAP_FAILED = 205, c"the memory could not be mapped";
    NO_BINARY_FOR_GPU = 209, c"the emulator has no host build of these kernels";
    FILE_NOT_FOUND = 301, c"there is no such file";
    OPERATING_SYSTEM = 304, c"a system call failed";
    INVALID_HANDLE = 400, c"the handle names nothing that exists";
    ILLEGAL_STATE = 401, c"the object is in the wrong state for this call";
    NOT_FOUND = 500, c"nothing has that name or address";
    NOT_READY = 600, c"the work has not finished";
    CONTEXT_IS_DESTROYED = 709, c"the current context no longer exists";
    HOST_MEMORY_ALREADY_REGISTERED = 712, c"part of the range is pinned already";
    HOST_MEMORY_NOT_REGISTERED = 713, c"no registered range starts there";
    LAUNCH_FAILED = 719, c"a kernel trapped";
    NOT_SUPPORTED = 801, c"the emulator cannot do this";
    STREAM_CAPTURE_UNSUPPORTED = 900, c"the call is not allowed during a capture";
    STREAM_CAPTURE_INVALIDATED = 901, c"an earlier error spoilt the capture";
    STREAM_CAPTURE_MERGE = 902, c"the call would join two captures";
    STREAM_CAPTURE_UNMATCHED = 903, c"the capture began on another stream";
    STREAM_CAPTURE_UNJOINED = 904, c"a forked stream has not rejoined the capture";
    STREAM_CAPTURE_ISOLATION = 905, c"captured work cannot depend on work outside the capture";
    STREAM_CAPTURE_IMPLICIT = 906, c"the legacy stream would depend on a capturing stream";
    CAPTURED_EVENT = 907, c"the event was last recorded in a capture";
    STREAM_CAPTURE_WRONG_THREAD = 908, c"the capture began on another thread";
    GRAPH_EXEC_UPDATE_FAILURE = 910, c"the graph differs from the executable in more than parameters";
    INVALID_CLUSTER_SIZE = 912, c"the grid is not made of whole clusters";
}
