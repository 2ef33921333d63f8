//! The driver functions that we call ourselves.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::hash::BuildHasher;
use std::ptr::NonNull;

use crate::types::{Copy2d, IpcMemHandle, KernelNode, LaunchConfig, Parameters, Status, WaitValue};

/// Stands in for a function that an old driver lacks. It reads no argument, so any signature fits.
extern "C" fn missing() -> Status {
    Status::NOT_FOUND
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        /// A function that the driver lacks returns [`Status::NOT_FOUND`].
        #[expect(non_snake_case, reason = "fields have the names that the driver exports")]
        pub struct Driver {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> Status,)*
        }

        impl Driver {
            /// # Safety
            /// `find` returns the driver's function of that name, which then stays loaded.
            pub unsafe fn bind(find: impl Fn(&CStr) -> Option<NonNull<c_void>>) -> Self {
                let address = |name: &str| {
                    let name = CStr::from_bytes_with_nul(name.as_bytes()).expect("the macro ends each name");
                    find(name).map_or(missing as *mut c_void, NonNull::as_ptr)
                };
                // SAFETY: each field's type is the signature that `cuda.h` gives the field's name.
                unsafe { Self { $($name: std::mem::transmute_copy(&address(concat!(stringify!($name), "\0"))),)* } }
            }
        }
    };
}

functions! {
    cuCtxGetCurrent(&mut usize);
    cuCtxGetDevice(&mut c_int);
    cuCtxGetFlags(&mut c_uint);
    cuCtxGetStreamPriorityRange(&mut c_int, &mut c_int);
    cuCtxPopCurrent_v2(&mut usize);
    cuCtxPushCurrent_v2(usize);
    cuCtxSetCurrent(usize);
    cuCtxSynchronize();
    cuDeviceGetAttribute(&mut c_int, c_uint, c_int);
    cuDeviceGetUuid_v2(&mut [u8; 16], c_int);
    cuDevicePrimaryCtxRelease_v2(c_int);
    cuDevicePrimaryCtxRetain(&mut usize, c_int);
    cuEventCreate(&mut usize, c_uint);
    cuEventDestroy_v2(usize);
    cuEventQuery(usize);
    cuEventRecord(usize, usize);
    cuEventSynchronize(usize);
    cuFuncGetParamInfo(usize, usize, &mut usize, &mut usize);
    cuGetErrorName(Status, &mut *const c_char);
    cuGetProcAddress(*const c_char, &mut *mut c_void, c_int, u64);
    cuGraphAddDependencies_v2(usize, &usize, &usize, &u64, usize);
    cuGraphAddKernelNode_v2(&mut usize, usize, *const usize, usize, &KernelNode);
    cuGraphChildGraphNodeGetGraph(usize, &mut usize);
    cuGraphCreate(&mut usize, c_uint);
    cuGraphDestroy(usize);
    cuGraphExecDestroy(usize);
    cuGraphExecKernelNodeSetParams_v2(usize, usize, &KernelNode);
    cuGraphGetEdges_v2(usize, *mut usize, *mut usize, *mut u64, &mut usize);
    cuGraphGetNodes(usize, *mut usize, &mut usize);
    cuGraphInstantiateWithFlags(&mut usize, usize, u64);
    cuGraphKernelNodeGetParams_v2(usize, &mut KernelNode);
    cuGraphLaunch(usize, usize);
    cuGraphNodeGetType(usize, &mut c_uint);
    cuGraphReleaseUserObject(usize, usize, c_uint);
    cuGraphRetainUserObject(usize, usize, c_uint, c_uint);
    cuIpcCloseMemHandle(usize);
    cuIpcGetMemHandle(&mut IpcMemHandle, usize);
    cuIpcOpenMemHandle_v2(&mut usize, IpcMemHandle, c_uint);
    cuKernelGetParamInfo(usize, usize, &mut usize, &mut usize);
    cuLaunchKernelEx(&LaunchConfig, usize, Parameters, Parameters);
    cuMemAlloc_v2(&mut usize, usize);
    cuMemFree_v2(usize);
    cuMemHostGetDevicePointer_v2(&mut usize, usize, c_uint);
    cuMemHostRegister_v2(usize, usize, c_uint);
    cuMemHostUnregister(usize);
    cuMemcpy2DAsync_v2(&Copy2d, usize);
    cuMemcpyAsync(usize, usize, usize, usize);
    cuModuleGetFunction(&mut usize, usize, *const c_char);
    cuModuleLoadData(&mut usize, *const c_char);
    cuModuleUnload(usize);
    cuPointerGetAttributes(c_uint, *const c_uint, *const *mut c_void, usize);
    cuPointerSetAttribute(&c_uint, c_uint, usize);
    cuStreamBatchMemOp_v2(usize, c_uint, *const WaitValue, c_uint);
    cuStreamCreateWithPriority(&mut usize, c_uint, c_int);
    cuStreamDestroy_v2(usize);
    cuStreamGetCaptureInfo_v2(usize, &mut c_uint, &mut u64, &mut usize, &mut *const usize, &mut usize);
    cuStreamGetCtx(usize, &mut usize);
    cuStreamGetFlags(usize, &mut c_uint);
    cuStreamQuery(usize);
    cuStreamSynchronize(usize);
    cuStreamWaitEvent(usize, usize, c_uint);
    cuThreadExchangeStreamCaptureMode(&mut c_uint);
    cuUserObjectCreate(&mut usize, usize, extern "C" fn(usize), c_uint, c_uint);
    cuUserObjectRelease(usize, c_uint);
    cuUserObjectRetain(usize, c_uint);
}

impl Driver {
    pub fn error_name(&self, status: Status) -> &'static str {
        let mut name = std::ptr::null();
        // SAFETY: the call writes only `name`, and on success that is a string in the driver.
        let name =
            unsafe { (self.cuGetErrorName)(status, &mut name).is_success().then(|| CStr::from_ptr(name)) };
        name.and_then(|name| name.to_str().ok()).unwrap_or("an unknown CUDA error")
    }

    /// Zero if the thread has none.
    pub fn current_context(&self) -> usize {
        let mut context = 0;
        // SAFETY: the call writes only `context`, and leaves it alone if it fails.
        let _ = unsafe { (self.cuCtxGetCurrent)(&mut context) };
        context
    }

    pub fn current_device(&self) -> Option<c_int> {
        let mut device = 0;
        // SAFETY: the call writes only `device`.
        unsafe { (self.cuCtxGetDevice)(&mut device) }.is_success().then_some(device)
    }

    /// The same in every process, unlike the device's number, and never zero.
    pub fn gpu_id(&self, device: c_int) -> Result<u64, Status> {
        let mut uuid = [0; 16];
        // SAFETY: the call writes only `uuid`.
        unsafe { (self.cuDeviceGetUuid_v2)(&mut uuid, device) }.into_result()?;
        Ok(rustc_hash::FxBuildHasher.hash_one(uuid).max(1))
    }

    /// Zero if the driver does not know the attribute.
    pub fn attribute(&self, attribute: c_uint, device: c_int) -> u32 {
        let mut value = 0;
        // SAFETY: the call writes only `value`, and leaves it alone if it fails.
        let _ = unsafe { (self.cuDeviceGetAttribute)(&mut value, attribute, device) };
        value.unsigned_abs()
    }
}
