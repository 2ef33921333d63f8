//! `cuGetProcAddress`.

use std::ffi::c_char;

use super::{
    allocation::*, captures::*, contexts::*, copies::*, devices::*, events::*, functions::*,
    graph_queries::*, graphs::*, host_memory::*, instances::*, launches::*, memory_operations::*, memsets::*,
    modules::*, per_thread, pointers::*, streams::*, user_objects::*, virtual_memory::*,
};
use crate::{
    device::DRIVER_VERSION,
    error::{Error, Result, require},
    ffi::{In, Out},
};

const PER_THREAD_DEFAULT_STREAM: u64 = 2;

// `CUdriverProcAddressQueryResult`.
const FOUND: u32 = 0;
const UNKNOWN_NAME: u32 = 1;
const VERSION_TOO_OLD: u32 = 2;

struct Export {
    symbol: &'static str,
    /// The CUDA version from which its name, less any `_v2`, means this function.
    since: i32,
    address: *const (),
}

impl Export {
    fn is_version_of(&self, name: &[u8]) -> bool {
        self.symbol.split('_').next().map(str::as_bytes) == Some(name)
    }
}

/// Finding nothing is a success, with a null address.
#[unsafe(no_mangle)]
pub extern "C" fn cuGetProcAddress_v2(
    name: In<c_char>,
    address: Out<usize>,
    version: i32,
    flags: u64,
    outcome: Out<u32>,
) -> Result {
    let name = name.text()?.to_bytes();
    require(version <= DRIVER_VERSION && flags <= PER_THREAD_DEFAULT_STREAM, Error::INVALID_VALUE)?;
    let versions = || EXPORTS.iter().filter(|export| export.is_version_of(name));
    let available = versions().filter(|export| export.since <= version);
    let Some(export) = available.max_by_key(|export| export.since) else {
        outcome.set_if_wanted(versions().next().map_or(UNKNOWN_NAME, |_| VERSION_TOO_OLD));
        return address.set(0);
    };
    outcome.set_if_wanted(FOUND);
    let variant = per_thread::variant_of(export.symbol).filter(|_| flags == PER_THREAD_DEFAULT_STREAM);
    address.set(variant.unwrap_or(export.address as usize))
}

/// Finding nothing is an error.
#[unsafe(no_mangle)]
pub extern "C" fn cuGetProcAddress(
    name: In<c_char>,
    address: Out<usize>,
    version: i32,
    flags: u64,
) -> Result {
    cuGetProcAddress_v2(name, address.cast(), version, flags, Out::declined())?;
    require(address.get()? != 0, Error::NOT_FOUND)
}

macro_rules! exports {
    ($($function:ident: $since:literal,)*) => {
        &[$(Export {
            symbol: stringify!($function),
            since: $since,
            address: $function as *const (),
        }),*]
    };
}

const EXPORTS: &[Export] = exports! {
    cuInit: 2000, cuDriverGetVersion: 2020, cuGetErrorName: 6000, cuGetErrorString: 6000,
    cuDeviceGetCount: 2000, cuDeviceGet: 2000, cuDeviceGetName: 2000, cuDeviceGetPCIBusId: 4010,
    cuDeviceGetUuid_v2: 11040, cuDeviceGetUuid: 9020, cuDeviceTotalMem_v2: 3020,
    cuDeviceCanAccessPeer: 4000, cuDeviceGetAttribute: 2000,

    cuDevicePrimaryCtxRetain: 7000, cuDevicePrimaryCtxRelease_v2: 11000,
    cuDevicePrimaryCtxReset_v2: 11000, cuDevicePrimaryCtxSetFlags_v2: 11000,
    cuDevicePrimaryCtxRelease: 7000, cuDevicePrimaryCtxReset: 7000,
    cuDevicePrimaryCtxGetState: 7000, cuCtxCreate_v2: 3020, cuCtxCreate_v3: 11040,
    cuCtxCreate_v4: 12050, cuCtxDestroy_v2: 4000, cuCtxPushCurrent_v2: 4000,
    cuCtxPopCurrent_v2: 4000, cuCtxSetCurrent: 4000, cuCtxGetCurrent: 4000,
    cuCtxGetDevice_v2: 13000, cuCtxGetDevice: 2000, cuCtxGetFlags: 7000, cuCtxGetId: 12000,
    cuCtxGetStreamPriorityRange: 5050, cuCtxSynchronize_v2: 13000, cuCtxSynchronize: 2000,

    cuMemGetInfo_v2: 3020, cuMemAlloc_v2: 3020, cuMemAllocPitch_v2: 3020, cuMemAllocManaged: 6000,
    cuMemFree_v2: 3020, cuMemAllocAsync: 11020, cuMemFreeAsync: 11020, cuIpcGetMemHandle: 4010,
    cuIpcOpenMemHandle_v2: 11000, cuIpcOpenMemHandle: 4010, cuIpcCloseMemHandle: 4010,

    cuMemHostAlloc: 2020, cuMemAllocHost_v2: 3020, cuMemFreeHost: 2000, cuMemHostRegister_v2: 6050,
    cuMemHostUnregister: 4000, cuMemHostGetDevicePointer_v2: 3020, cuMemHostGetFlags: 2030,

    cuMemGetAllocationGranularity: 10020, cuMemAddressReserve: 10020, cuMemAddressFree: 10020,
    cuMemCreate: 10020, cuMemRelease: 10020, cuMemMap: 10020, cuMemSetAccess: 10020,
    cuMemUnmap: 10020,

    cuPointerGetAttribute: 4000, cuPointerGetAttributes: 7000, cuPointerSetAttribute: 6000,
    cuMemGetAddressRange_v2: 3020,

    cuMemcpy: 4000, cuMemcpyHtoD_v2: 3020, cuMemcpyDtoH_v2: 3020, cuMemcpyDtoD_v2: 3020,
    cuMemcpyAsync: 4000, cuMemcpyHtoDAsync_v2: 3020, cuMemcpyDtoHAsync_v2: 3020,
    cuMemcpyDtoDAsync_v2: 3020, cuMemcpy2D_v2: 3020, cuMemcpy2DUnaligned_v2: 3020,
    cuMemcpy2DAsync_v2: 3020, cuMemcpy3D_v2: 3020, cuMemcpy3DAsync_v2: 3020,

    cuMemsetD8_v2: 3020, cuMemsetD8Async: 3020, cuMemsetD2D8_v2: 3020, cuMemsetD2D8Async: 3020,
    cuMemsetD16_v2: 3020, cuMemsetD16Async: 3020, cuMemsetD2D16_v2: 3020, cuMemsetD2D16Async: 3020,
    cuMemsetD32_v2: 3020, cuMemsetD32Async: 3020, cuMemsetD2D32_v2: 3020, cuMemsetD2D32Async: 3020,

    cuStreamCreateWithPriority: 5050, cuStreamCreate: 2000, cuStreamDestroy_v2: 4000,
    cuStreamGetFlags: 5050, cuStreamGetPriority: 5050, cuStreamGetId: 12000,
    cuStreamGetDevice: 12080, cuStreamGetCtx: 9020, cuStreamGetCtx_v2: 12050, cuStreamQuery: 2000,
    cuStreamSynchronize: 2000, cuLaunchHostFunc: 10000, cuStreamAddCallback: 5000,

    cuEventCreate: 2000, cuEventDestroy_v2: 4000, cuEventRecordWithFlags: 11010,
    cuEventRecord: 2000, cuStreamWaitEvent: 3020, cuEventQuery: 2000, cuEventSynchronize: 2000,
    cuEventElapsedTime_v2: 12080, cuEventElapsedTime: 2000,

    cuStreamBatchMemOp_v2: 11070, cuStreamWaitValue32_v2: 11070, cuStreamWaitValue64_v2: 11070,
    cuStreamWriteValue32_v2: 11070, cuStreamWriteValue64_v2: 11070,

    cuModuleLoad: 2000, cuModuleLoadData: 2000, cuModuleLoadDataEx: 2010, cuModuleUnload: 2000,
    cuModuleGetFunction: 2000, cuModuleGetGlobal_v2: 3020, cuModuleGetTexRef: 2000,
    cuTexRefSetAddress_v2: 3020,

    cuFuncLoad: 12040, cuFuncGetName: 12030, cuFuncGetParamInfo: 12040, cuFuncGetAttribute: 2020,
    cuFuncSetAttribute: 9000, cuOccupancyMaxActiveBlocksPerMultiprocessor: 6050,

    cuLaunchKernel: 4000, cuLaunchKernelEx: 11060,

    cuStreamBeginCapture_v2: 10010, cuStreamEndCapture: 10000,
    cuThreadExchangeStreamCaptureMode: 10010, cuStreamIsCapturing: 10000,
    cuStreamGetCaptureInfo: 10010, cuStreamGetCaptureInfo_v2: 11030,
    cuStreamGetCaptureInfo_v3: 12030, cuStreamUpdateCaptureDependencies: 11030,
    cuStreamUpdateCaptureDependencies_v2: 12030,

    cuGraphCreate: 10000, cuGraphClone: 10000, cuGraphDestroy: 10000, cuGraphAddEmptyNode: 10000,
    cuGraphAddKernelNode_v2: 12000, cuGraphAddKernelNode: 10000, cuGraphAddMemcpyNode: 10000,
    cuGraphAddMemsetNode: 10000, cuGraphAddHostNode: 10000, cuGraphAddChildGraphNode: 10000,
    cuGraphAddBatchMemOpNode: 11070, cuGraphAddDependencies: 10000,
    cuGraphAddDependencies_v2: 12030, cuGraphGetNodes: 10000, cuGraphGetRootNodes: 10000,
    cuGraphNodeGetType: 10000, cuGraphGetEdges: 10000, cuGraphGetEdges_v2: 12030,
    cuGraphKernelNodeGetParams_v2: 12000, cuGraphChildGraphNodeGetGraph: 10000,

    cuGraphInstantiateWithFlags: 11040, cuGraphInstantiate_v2: 11000, cuGraphExecDestroy: 10000,
    cuGraphAddEventRecordNode: 11010, cuGraphExecEventRecordNodeSetEvent: 11010,
    cuGraphExecKernelNodeSetParams_v2: 12000, cuGraphUpload: 11010, cuGraphLaunch: 10000,
    cuGraphInstantiateWithParams: 12000, cuGraphExecUpdate_v2: 12000,

    cuUserObjectCreate: 11030, cuUserObjectRetain: 11030, cuUserObjectRelease: 11030,
    cuGraphRetainUserObject: 11030, cuGraphReleaseUserObject: 11030,

    cuGetProcAddress: 11030, cuGetProcAddress_v2: 12000,
};
