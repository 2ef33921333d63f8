//! The driver's constants and structs that we use. A test checks them against `cuda.h`.

use std::ffi::{c_int, c_uint, c_void};

/// A `CUresult`. Not an enum, because newer drivers add values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
#[repr(transparent)]
pub struct Status(pub c_int);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const NOT_FOUND: Self = Self(500);
    pub const NOT_READY: Self = Self(600);

    pub fn is_success(self) -> bool {
        self == Self::SUCCESS
    }

    pub fn into_result(self) -> Result<(), Self> {
        if self.is_success() { Ok(()) } else { Err(self) }
    }
}

macro_rules! constants {
    ($($name:ident = $value:expr;)*) => {
        $(pub const $name: c_uint = $value;)*
        /// By their names in `cuda.h`, less the `CU_`.
        pub const CONSTANTS: &[(&str, c_uint)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    CTX_SYNC_MEMOPS = 0x80;
    DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16;
    DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75;
    DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS = 88;
    DEVICE_ATTRIBUTE_MPS_ENABLED = 133;
    EVENT_DISABLE_TIMING = 2;
    FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH = 11;
    FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH = 13;
    GET_PROC_ADDRESS_LEGACY_STREAM = 1;
    GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM = 2;
    GRAPH_NODE_TYPE_KERNEL = 0;
    GRAPH_NODE_TYPE_MEMCPY = 1;
    GRAPH_NODE_TYPE_MEMSET = 2;
    GRAPH_NODE_TYPE_GRAPH = 4;
    GRAPH_NODE_TYPE_EMPTY = 5;
    GRAPH_USER_OBJECT_MOVE = 1;
    IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1;
    LAUNCH_ATTRIBUTE_COOPERATIVE = 2;
    LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6;
    LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT = 7;
    LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT = 12;
    LAUNCH_PARAM_END_AS_INT = 0;
    LAUNCH_PARAM_BUFFER_POINTER_AS_INT = 1;
    LAUNCH_PARAM_BUFFER_SIZE_AS_INT = 2;
    MEM_ALLOCATION_TYPE_PINNED = 1;
    MEM_LOCATION_TYPE_DEVICE = 1;
    MEMHOSTREGISTER_DEVICEMAP = 2;
    MEMORYTYPE_HOST = 1;
    MEMORYTYPE_DEVICE = 2;
    MEMORYTYPE_ARRAY = 3;
    MEMORYTYPE_UNIFIED = 4;
    POINTER_ATTRIBUTE_CONTEXT = 1;
    POINTER_ATTRIBUTE_MEMORY_TYPE = 2;
    POINTER_ATTRIBUTE_SYNC_MEMOPS = 6;
    POINTER_ATTRIBUTE_BUFFER_ID = 7;
    POINTER_ATTRIBUTE_IS_MANAGED = 8;
    POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9;
    POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE = 10;
    POINTER_ATTRIBUTE_RANGE_START_ADDR = 11;
    POINTER_ATTRIBUTE_RANGE_SIZE = 12;
    STREAM_CAPTURE_MODE_RELAXED = 2;
    STREAM_CAPTURE_STATUS_NONE = 0;
    STREAM_MEM_OP_WAIT_VALUE_64 = 4;
    STREAM_NON_BLOCKING = 1;
    STREAM_WAIT_VALUE_GEQ = 0;
    USER_OBJECT_NO_DESTRUCTOR_SYNC = 1;
}

/// `CUipcMemHandle`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct IpcMemHandle(pub [u8; 64]);

/// `CUlaunchAttribute`. The attributes that we read or set have an `int` first in their value.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LaunchAttribute {
    pub id: c_uint,
    padding: c_uint,
    pub value: [c_int; 16],
}

impl LaunchAttribute {
    pub const fn enabled(id: c_uint) -> Self {
        let mut value = [0; 16];
        value[0] = 1;
        Self { id, padding: 0, value }
    }

    pub fn enables(&self, id: c_uint) -> bool {
        self.id == id && self.value[0] != 0
    }
}

/// `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: usize,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: c_uint,
}

/// `CUDA_KERNEL_NODE_PARAMS`. It names either a `CUfunction` or a `CUkernel`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct KernelNode {
    pub function: usize,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub parameters: usize,
    pub extra: usize,
    pub kernel: usize,
    pub context: usize,
}

/// A `CUgraphEdgeData` whose `from_port` and `type` are both programmatic.
pub const PROGRAMMATIC_EDGE: u64 = u64::from_ne_bytes([1, 0, 1, 0, 0, 0, 0, 0]);

/// The `waitValue` member of `CUstreamBatchMemOpParams`, padded to the size of that union.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct WaitValue {
    pub operation: c_uint,
    pub address: usize,
    pub value: u64,
    pub flags: c_uint,
    pub reserved: [u64; 2],
}

/// The source or the target of a `CUDA_MEMCPY2D`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Plane {
    pub x_bytes: usize,
    pub y: usize,
    pub memory_type: c_uint,
    pub host: usize,
    pub device: usize,
    pub array: usize,
    pub pitch: usize,
}

/// `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Copy2d {
    pub from: Plane,
    pub to: Plane,
    pub width_bytes: usize,
    pub height: usize,
}

/// How both `CUmemAllocationProp` and `CUmemPoolProps` begin.
#[repr(C)]
pub struct Placement {
    pub allocation_type: c_uint,
    pub handle_types: c_uint,
    pub location_type: c_uint,
}

/// A kernel's `kernelParams` or `extra`.
pub type Parameters = *mut *mut c_void;
