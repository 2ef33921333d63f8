//! Every name that the CUDA driver exports up to version 13.2, by class.

/// Expands to `callback! { understood: [name name ...], harmless: [...], ..., }`, with one list of
/// exported symbols for each [`Class`](crate::entry_points::Class), in that enum's order.
#[macro_export]
macro_rules! with_entry_points {
    ($callback:ident) => {
        $callback! {
            understood: [
                cuCtxDestroy cuCtxDestroy_v2 cuCtxSynchronize cuCtxSynchronize_v2
                cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxReset
                cuDevicePrimaryCtxReset_v2 cuEventDestroy cuEventDestroy_v2 cuEventQuery
                cuEventRecord cuEventRecordWithFlags cuEventRecordWithFlags_ptsz cuEventRecord_ptsz
                cuEventSynchronize cuGetProcAddress cuGetProcAddress_v2 cuLaunchKernel
                cuLaunchKernelEx cuLaunchKernelEx_ptsz cuLaunchKernel_ptsz cuLibraryGetGlobal
                cuMemAllocAsync cuMemAllocAsync_ptsz cuMemAllocFromPoolAsync
                cuMemAllocFromPoolAsync_ptsz cuMemAllocHost_v2 cuMemAllocManaged cuMemCreate
                cuMemFreeAsync cuMemFreeAsync_ptsz cuMemFreeHost cuMemFree_v2 cuMemHostAlloc
                cuMemHostRegister cuMemHostRegister_v2 cuMemHostUnregister cuMemPoolCreate cuMemcpy
                cuMemcpy2DAsync_v2 cuMemcpy2DAsync_v2_ptsz cuMemcpyAsync cuMemcpyAsync_ptsz
                cuMemcpyDtoDAsync_v2 cuMemcpyDtoDAsync_v2_ptsz cuMemcpyDtoD_v2 cuMemcpyDtoD_v2_ptds
                cuMemcpyDtoHAsync_v2 cuMemcpyDtoHAsync_v2_ptsz cuMemcpyDtoH_v2 cuMemcpyDtoH_v2_ptds
                cuMemcpyHtoDAsync_v2 cuMemcpyHtoDAsync_v2_ptsz cuMemcpyHtoD_v2 cuMemcpyHtoD_v2_ptds
                cuMemcpy_ptds cuMemsetD16Async cuMemsetD16Async_ptsz cuMemsetD16_v2
                cuMemsetD16_v2_ptds cuMemsetD32Async cuMemsetD32Async_ptsz cuMemsetD32_v2
                cuMemsetD32_v2_ptds cuMemsetD8Async cuMemsetD8Async_ptsz cuMemsetD8_v2
                cuMemsetD8_v2_ptds cuModuleGetGlobal_v2 cuStreamBeginCaptureToGraph
                cuStreamBeginCaptureToGraph_ptsz cuStreamBeginCapture_v2
                cuStreamBeginCapture_v2_ptsz cuStreamCreate cuStreamCreateWithPriority
                cuStreamDestroy cuStreamDestroy_v2 cuStreamEndCapture cuStreamEndCapture_ptsz
                cuStreamQuery cuStreamQuery_ptsz cuStreamSynchronize cuStreamSynchronize_ptsz
                cuStreamWaitEvent cuStreamWaitEvent_ptsz cuGraphLaunch cuGraphLaunch_ptsz
                cuLaunchHostFunc cuLaunchHostFunc_ptsz cuLaunchHostFunc_v2 cuLaunchHostFunc_v2_ptsz
                cuStreamAddCallback cuStreamAddCallback_ptsz cuLibraryUnload cuModuleUnload
                cuFuncSetAttribute cuKernelSetAttribute cuModuleGetSurfRef cuModuleGetTexRef
                cuGraphExecDestroy cuGraphExecUpdate cuGraphExecUpdate_v2 cuGraphInstantiate
                cuGraphInstantiate_v2 cuGraphInstantiateWithFlags cuGraphInstantiateWithParams
                cuGraphInstantiateWithParams_ptsz
            ],
            // Editing a graph that is not instantiated is host-side bookkeeping. So is cuParamSet*:
            // the legacy launch that follows is what uploads.
            harmless: [
                cuArray3DGetDescriptor cuArray3DGetDescriptor_v2 cuArrayGetDescriptor
                cuArrayGetDescriptor_v2 cuArrayGetMemoryRequirements cuArrayGetPlane
                cuArrayGetSparseProperties cuCheckpointProcessGetRestoreThreadId
                cuCheckpointProcessGetState cuCoredumpDeregisterCompleteCallback
                cuCoredumpDeregisterStartCallback cuCoredumpGetAttribute
                cuCoredumpGetAttributeGlobal cuCoredumpRegisterCompleteCallback
                cuCoredumpRegisterStartCallback cuCoredumpSetAttribute cuCoredumpSetAttributeGlobal
                cuCtxAttach cuCtxFromGreenCtx cuCtxGetApiVersion cuCtxGetCacheConfig cuCtxGetCurrent
                cuCtxGetDevResource cuCtxGetDevice cuCtxGetDevice_v2 cuCtxGetExecAffinity
                cuCtxGetFlags cuCtxGetId cuCtxGetLimit cuCtxGetSharedMemConfig
                cuCtxGetStreamPriorityRange cuCtxPopCurrent cuCtxPopCurrent_v2 cuCtxPushCurrent
                cuCtxPushCurrent_v2 cuCtxSetCacheConfig cuCtxSetCurrent cuCtxSetFlags
                cuCtxSetSharedMemConfig cuDevResourceGenerateDesc cuDevSmResourceSplit
                cuDevSmResourceSplitByCount cuDeviceCanAccessPeer cuDeviceComputeCapability
                cuDeviceGet cuDeviceGetAttribute cuDeviceGetByPCIBusId cuDeviceGetCount
                cuDeviceGetDefaultMemPool cuDeviceGetDevResource cuDeviceGetExecAffinitySupport
                cuDeviceGetHostAtomicCapabilities cuDeviceGetLuid cuDeviceGetMemPool cuDeviceGetName
                cuDeviceGetNvSciSyncAttributes cuDeviceGetP2PAtomicCapabilities
                cuDeviceGetP2PAttribute cuDeviceGetPCIBusId cuDeviceGetProperties
                cuDeviceGetTexture1DLinearMaxWidth cuDeviceGetUuid cuDeviceGetUuid_v2
                cuDevicePrimaryCtxGetState cuDevicePrimaryCtxRetain cuDevicePrimaryCtxSetFlags
                cuDevicePrimaryCtxSetFlags_v2 cuDeviceRegisterAsyncNotification cuDeviceSetMemPool
                cuDeviceTotalMem cuDeviceTotalMem_v2 cuDeviceUnregisterAsyncNotification
                cuDriverGetGpuCodeIsaVersion cuDriverGetVersion cuEventCreate cuFuncGetAttribute
                cuFuncGetModule cuFuncGetName cuFuncGetParamCount cuFuncGetParamInfo cuFuncIsLoaded
                cuFuncSetBlockShape cuFuncSetCacheConfig cuFuncSetSharedMemConfig
                cuFuncSetSharedSize cuGLGetDevices cuGLGetDevices_v2 cuGetErrorName cuGetErrorString
                cuGetExportTable cuGraphAddChildGraphNode cuGraphAddDependencies
                cuGraphAddDependencies_v2 cuGraphAddEmptyNode cuGraphAddEventWaitNode
                cuGraphAddHostNode cuGraphAddMemsetNode cuGraphBatchMemOpNodeGetParams
                cuGraphChildGraphNodeGetGraph cuGraphClone cuGraphConditionalHandleCreate
                cuGraphCreate cuGraphDebugDotPrint cuGraphDestroyNode cuGraphEventRecordNodeGetEvent
                cuGraphEventWaitNodeGetEvent cuGraphEventWaitNodeSetEvent cuGraphExecGetFlags
                cuGraphExecGetId cuGraphExternalSemaphoresSignalNodeGetParams
                cuGraphExternalSemaphoresWaitNodeGetParams cuGraphGetEdges cuGraphGetEdges_v2
                cuGraphGetId cuGraphGetNodes cuGraphGetRootNodes cuGraphHostNodeGetParams
                cuGraphHostNodeSetParams cuGraphKernelNodeCopyAttributes
                cuGraphKernelNodeGetAttribute cuGraphKernelNodeGetParams
                cuGraphKernelNodeGetParams_v2 cuGraphKernelNodeSetAttribute
                cuGraphMemAllocNodeGetParams cuGraphMemFreeNodeGetParams cuGraphMemcpyNodeGetParams
                cuGraphMemsetNodeGetParams cuGraphMemsetNodeSetParams cuGraphNodeFindInClone
                cuGraphNodeGetContainingGraph cuGraphNodeGetDependencies
                cuGraphNodeGetDependencies_v2 cuGraphNodeGetDependentNodes
                cuGraphNodeGetDependentNodes_v2 cuGraphNodeGetEnabled cuGraphNodeGetLocalId
                cuGraphNodeGetParams cuGraphNodeGetToolsId cuGraphNodeGetType
                cuGraphRemoveDependencies cuGraphRemoveDependencies_v2 cuGraphRetainUserObject
                cuGreenCtxGetDevResource cuGreenCtxGetId cuInit cuKernelGetAttribute
                cuKernelGetFunction cuKernelGetLibrary cuKernelGetName cuKernelGetParamCount
                cuKernelGetParamInfo cuKernelSetCacheConfig
                cuLibraryEnumerateKernels cuLibraryGetKernel cuLibraryGetKernelCount
                cuLibraryGetModule cuLibraryGetUnifiedFunction cuLinkAddData cuLinkAddData_v2
                cuLinkAddFile cuLinkAddFile_v2 cuLinkComplete cuLinkCreate cuLinkCreate_v2
                cuLinkDestroy cuLogsCurrent cuLogsRegisterCallback cuLogsUnregisterCallback
                cuMemAddressReserve cuMemGetAccess cuMemGetAddressRange cuMemGetAddressRange_v2
                cuMemGetAllocationGranularity cuMemGetAllocationPropertiesFromHandle
                cuMemHostGetDevicePointer cuMemHostGetDevicePointer_v2 cuMemHostGetFlags
                cuMemPoolGetAccess cuMemRangeGetAttribute cuMemRangeGetAttributes
                cuMemRetainAllocationHandle cuMipmappedArrayGetLevel
                cuMipmappedArrayGetMemoryRequirements cuMipmappedArrayGetSparseProperties
                cuModuleEnumerateFunctions cuModuleGetFunction cuModuleGetFunctionCount
                cuModuleGetLoadingMode
                cuMulticastGetGranularity cuOccupancyAvailableDynamicSMemPerBlock
                cuOccupancyMaxActiveBlocksPerMultiprocessor
                cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags cuOccupancyMaxActiveClusters
                cuOccupancyMaxPotentialBlockSize cuOccupancyMaxPotentialBlockSizeWithFlags
                cuOccupancyMaxPotentialClusterSize cuParamSetSize cuParamSetTexRef cuParamSetf
                cuParamSeti cuParamSetv cuPointerGetAttribute cuPointerGetAttributes
                cuStreamCopyAttributes cuStreamCopyAttributes_ptsz cuStreamGetAttribute
                cuStreamGetAttribute_ptsz cuStreamGetCaptureInfo cuStreamGetCaptureInfo_ptsz
                cuStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v2_ptsz cuStreamGetCaptureInfo_v3
                cuStreamGetCaptureInfo_v3_ptsz cuStreamGetCtx cuStreamGetCtx_ptsz cuStreamGetCtx_v2
                cuStreamGetCtx_v2_ptsz cuStreamGetDevResource cuStreamGetDevResource_ptsz
                cuStreamGetDevice cuStreamGetDevice_ptsz cuStreamGetFlags cuStreamGetFlags_ptsz
                cuStreamGetGreenCtx cuStreamGetId cuStreamGetId_ptsz cuStreamGetPriority
                cuStreamGetPriority_ptsz cuStreamIsCapturing cuStreamIsCapturing_ptsz
                cuStreamSetAttribute cuStreamSetAttribute_ptsz cuStreamUpdateCaptureDependencies
                cuStreamUpdateCaptureDependencies_ptsz cuStreamUpdateCaptureDependencies_v2
                cuStreamUpdateCaptureDependencies_v2_ptsz cuSurfObjectGetResourceDesc
                cuSurfRefGetArray cuSurfRefSetArray cuTexObjectGetResourceDesc
                cuTexObjectGetResourceViewDesc cuTexObjectGetTextureDesc cuTexRefCreate
                cuTexRefGetAddress cuTexRefGetAddressMode cuTexRefGetAddress_v2 cuTexRefGetArray
                cuTexRefGetBorderColor cuTexRefGetFilterMode cuTexRefGetFlags cuTexRefGetFormat
                cuTexRefGetMaxAnisotropy cuTexRefGetMipmapFilterMode cuTexRefGetMipmapLevelBias
                cuTexRefGetMipmapLevelClamp cuTexRefGetMipmappedArray cuTexRefSetAddressMode
                cuTexRefSetArray cuTexRefSetBorderColor cuTexRefSetFilterMode cuTexRefSetFlags
                cuTexRefSetFormat cuTexRefSetMaxAnisotropy cuTexRefSetMipmapFilterMode
                cuTexRefSetMipmapLevelBias cuTexRefSetMipmapLevelClamp cuTexRefSetMipmappedArray
                cuThreadExchangeStreamCaptureMode cuUserObjectCreate cuUserObjectRetain
                cuVDPAUGetDevice cuWGLGetDevice cudbgApiAttach cudbgApiDetach cudbgApiInit
                cudbgGetAPI cudbgGetAPIVersion cudbgMain cudbgPreInit
                cudbgReportAttachProcedureFinished cudbgReportDriverApiError
                cudbgReportDriverInternalError
            ],
            settles: [
                cuArray3DCreate cuArray3DCreate_v2 cuArrayCreate cuArrayCreate_v2 cuArrayDestroy
                cuCheckpointProcessCheckpoint cuCheckpointProcessLock cuCheckpointProcessRestore
                cuCheckpointProcessUnlock cuCtxCreate cuCtxCreate_v2 cuCtxCreate_v3 cuCtxCreate_v4
                cuCtxDetach cuCtxDisablePeerAccess cuCtxEnablePeerAccess cuCtxResetPersistingL2Cache
                cuCtxSetLimit cuDestroyExternalMemory cuDestroyExternalSemaphore
                cuDeviceGetGraphMemAttribute cuDeviceGraphMemTrim cuDeviceSetGraphMemAttribute
                cuEventElapsedTime cuEventElapsedTime_v2 cuFuncLoad cuGLCtxCreate cuGLCtxCreate_v2
                cuGLInit cuGraphAddMemAllocNode cuGraphAddMemFreeNode cuGraphDestroy
                cuGraphExecChildGraphNodeSetParams
                cuGraphExecEventWaitNodeSetEvent cuGraphExecHostNodeSetParams
                cuGraphExecMemsetNodeSetParams

                cuGraphNodeSetEnabled cuGraphReleaseUserObject cuGreenCtxCreate cuGreenCtxDestroy
                cuGreenCtxStreamCreate cuIpcCloseMemHandle cuLibraryLoadData cuLibraryLoadFromFile
                cuLogsDumpToFile cuLogsDumpToMemory cuMemAddressFree cuMemAdvise
                cuMemAdvise_v2 cuMemAlloc cuMemAllocPitch cuMemAllocPitch_v2 cuMemAlloc_v2
                cuMemGetInfo cuMemGetInfo_v2 cuMemMap cuMemPoolDestroy cuMemPoolGetAttribute
                cuMemPoolSetAccess cuMemPoolSetAttribute cuMemPoolTrimTo cuMemRelease cuMemSetAccess
                cuMemUnmap cuMipmappedArrayCreate cuMipmappedArrayDestroy cuModuleLoad
                cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary
                cuProfilerInitialize cuProfilerStart cuProfilerStop cuSurfObjectCreate
                cuSurfObjectDestroy cuTexObjectDestroy cuTexRefDestroy cuUserObjectRelease
                cuVDPAUCtxCreate cuVDPAUCtxCreate_v2
            ],
            works: [
                cuCtxWaitEvent
                cuGraphUpload cuGraphUpload_ptsz
                cuGreenCtxWaitEvent cuMemDiscardAndPrefetchBatchAsync
                cuMemDiscardAndPrefetchBatchAsync_ptsz cuMemDiscardBatchAsync
                cuMemDiscardBatchAsync_ptsz cuMemMapArrayAsync cuMemMapArrayAsync_ptsz
                cuMemPrefetchAsync cuMemPrefetchAsync_ptsz cuMemPrefetchAsync_v2
                cuMemPrefetchAsync_v2_ptsz cuMemPrefetchBatchAsync cuMemPrefetchBatchAsync_ptsz
                cuMemcpyAtoA cuMemcpyAtoA_v2 cuMemcpyAtoA_v2_ptds cuMemcpyAtoD cuMemcpyAtoD_v2
                cuMemcpyAtoD_v2_ptds cuMemcpyAtoH cuMemcpyAtoHAsync cuMemcpyAtoHAsync_v2
                cuMemcpyAtoHAsync_v2_ptsz cuMemcpyAtoH_v2 cuMemcpyAtoH_v2_ptds cuMemcpyDtoA
                cuMemcpyDtoA_v2 cuMemcpyDtoA_v2_ptds cuMemcpyPeer cuMemcpyPeerAsync
                cuMemcpyPeerAsync_ptsz cuMemcpyPeer_ptds cuMemsetD2D16 cuMemsetD2D16Async
                cuMemsetD2D16Async_ptsz cuMemsetD2D16_v2 cuMemsetD2D16_v2_ptds cuMemsetD2D32
                cuMemsetD2D32Async cuMemsetD2D32Async_ptsz cuMemsetD2D32_v2 cuMemsetD2D32_v2_ptds
                cuMemsetD2D8 cuMemsetD2D8Async cuMemsetD2D8Async_ptsz cuMemsetD2D8_v2
                cuMemsetD2D8_v2_ptds
                cuStreamAttachMemAsync cuStreamAttachMemAsync_ptsz cuStreamWaitValue32
                cuStreamWaitValue32_ptsz cuStreamWaitValue32_v2 cuStreamWaitValue32_v2_ptsz
                cuStreamWaitValue64 cuStreamWaitValue64_ptsz cuStreamWaitValue64_v2
                cuStreamWaitValue64_v2_ptsz
            ],
            // Also here: first versions of understood calls, whose signatures our hooks do not have
            // (32-bit pointers, or a capture with no mode).
            uploads: [
                cuGraphAddBatchMemOpNode cuGraphAddKernelNode cuGraphAddKernelNode_v2
                cuGraphAddMemcpyNode cuGraphAddNode cuGraphAddNode_v2 cuGraphBatchMemOpNodeSetParams
                cuGraphExecBatchMemOpNodeSetParams cuGraphExecKernelNodeSetParams
                cuGraphExecKernelNodeSetParams_v2 cuGraphExecMemcpyNodeSetParams
                cuGraphExecNodeSetParams cuGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2
                cuGraphMemcpyNodeSetParams cuGraphNodeSetParams cuLaunch cuLaunchCooperativeKernel
                cuLaunchCooperativeKernelMultiDevice cuLaunchCooperativeKernel_ptsz cuLaunchGrid
                cuLaunchGridAsync cuMemAllocHost cuMemBatchDecompressAsync
                cuMemBatchDecompressAsync_ptsz cuMemFree cuMemcpy2D cuMemcpy2DAsync
                cuMemcpy2DUnaligned cuMemcpy2DUnaligned_v2 cuMemcpy2DUnaligned_v2_ptds cuMemcpy2D_v2
                cuMemcpy2D_v2_ptds cuMemcpy3D cuMemcpy3DAsync cuMemcpy3DAsync_v2
                cuMemcpy3DAsync_v2_ptsz cuMemcpy3DBatchAsync cuMemcpy3DBatchAsync_ptsz
                cuMemcpy3DBatchAsync_v2 cuMemcpy3DBatchAsync_v2_ptsz cuMemcpy3DPeer
                cuMemcpy3DPeerAsync cuMemcpy3DPeerAsync_ptsz cuMemcpy3DPeer_ptds
                cuMemcpy3DWithAttributesAsync cuMemcpy3DWithAttributesAsync_ptsz cuMemcpy3D_v2
                cuMemcpy3D_v2_ptds cuMemcpyBatchAsync cuMemcpyBatchAsync_ptsz cuMemcpyBatchAsync_v2
                cuMemcpyBatchAsync_v2_ptsz cuMemcpyDtoD cuMemcpyDtoDAsync cuMemcpyDtoH
                cuMemcpyDtoHAsync cuMemcpyHtoA cuMemcpyHtoAAsync cuMemcpyHtoAAsync_v2
                cuMemcpyHtoAAsync_v2_ptsz cuMemcpyHtoA_v2 cuMemcpyHtoA_v2_ptds cuMemcpyHtoD
                cuMemcpyHtoDAsync cuMemcpyWithAttributesAsync cuMemcpyWithAttributesAsync_ptsz
                cuMemsetD16 cuMemsetD32 cuMemsetD8 cuModuleGetGlobal cuStreamBatchMemOp
                cuStreamBatchMemOp_ptsz cuStreamBatchMemOp_v2 cuStreamBatchMemOp_v2_ptsz
                cuStreamBeginCapture cuStreamBeginCapture_ptsz cuStreamWriteValue32
                cuStreamWriteValue32_ptsz cuStreamWriteValue32_v2 cuStreamWriteValue32_v2_ptsz
                cuStreamWriteValue64 cuStreamWriteValue64_ptsz cuStreamWriteValue64_v2
                cuStreamWriteValue64_v2_ptsz cuTensorMapEncodeIm2col cuTensorMapEncodeIm2colWide
                cuTensorMapEncodeTiled cuTensorMapReplaceAddress cuTexObjectCreate
                cuTexRefSetAddress cuTexRefSetAddress2D cuTexRefSetAddress2D_v2
                cuTexRefSetAddress2D_v3 cuTexRefSetAddress_v2
            ],
            // Also here: calls by which an event is recorded where we cannot follow it, and
            // cuPointerSetAttribute, which prepares memory for a NIC or another device.
            shares: [
                cuCtxRecordEvent cuEGLStreamConsumerAcquireFrame cuEGLStreamConsumerConnect
                cuEGLStreamConsumerConnectWithFlags cuEGLStreamConsumerDisconnect
                cuEGLStreamConsumerReleaseFrame cuEGLStreamProducerConnect
                cuEGLStreamProducerDisconnect cuEGLStreamProducerPresentFrame
                cuEGLStreamProducerReturnFrame cuEventCreateFromEGLSync
                cuExternalMemoryGetMappedBuffer cuExternalMemoryGetMappedMipmappedArray
                cuFlushGPUDirectRDMAWrites cuGLMapBufferObject cuGLMapBufferObjectAsync
                cuGLMapBufferObjectAsync_v2 cuGLMapBufferObjectAsync_v2_ptsz cuGLMapBufferObject_v2
                cuGLMapBufferObject_v2_ptds cuGLRegisterBufferObject cuGLSetBufferObjectMapFlags
                cuGLUnmapBufferObject cuGLUnmapBufferObjectAsync cuGLUnregisterBufferObject
                cuGraphAddEventRecordNode cuGraphAddExternalSemaphoresSignalNode
                cuGraphAddExternalSemaphoresWaitNode cuGraphEventRecordNodeSetEvent
                cuGraphExecEventRecordNodeSetEvent cuGraphExecExternalSemaphoresSignalNodeSetParams
                cuGraphExecExternalSemaphoresWaitNodeSetParams
                cuGraphExternalSemaphoresSignalNodeSetParams
                cuGraphExternalSemaphoresWaitNodeSetParams cuGraphicsEGLRegisterImage
                cuGraphicsGLRegisterBuffer cuGraphicsGLRegisterImage cuGraphicsMapResources
                cuGraphicsMapResources_ptsz cuGraphicsResourceGetMappedEglFrame
                cuGraphicsResourceGetMappedMipmappedArray cuGraphicsResourceGetMappedPointer
                cuGraphicsResourceGetMappedPointer_v2 cuGraphicsResourceSetMapFlags
                cuGraphicsResourceSetMapFlags_v2 cuGraphicsSubResourceGetMappedArray
                cuGraphicsUnmapResources cuGraphicsUnmapResources_ptsz cuGraphicsUnregisterResource
                cuGraphicsVDPAURegisterOutputSurface cuGraphicsVDPAURegisterVideoSurface
                cuGreenCtxRecordEvent cuImportExternalMemory cuImportExternalSemaphore
                cuIpcGetEventHandle cuIpcGetMemHandle cuIpcOpenEventHandle cuIpcOpenMemHandle
                cuIpcOpenMemHandle_v2 cuLibraryGetManaged cuMemExportToShareableHandle
                cuMemGetDefaultMemPool cuMemGetHandleForAddressRange cuMemGetMemPool
                cuMemImportFromShareableHandle cuMemPoolExportPointer
                cuMemPoolExportToShareableHandle cuMemPoolImportFromShareableHandle
                cuMemPoolImportPointer cuMemSetMemPool cuMulticastAddDevice cuMulticastBindAddr
                cuMulticastBindAddr_v2 cuMulticastBindMem cuMulticastBindMem_v2 cuMulticastCreate
                cuMulticastUnbind cuPointerSetAttribute cuSignalExternalSemaphoresAsync
                cuSignalExternalSemaphoresAsync_ptsz cuStreamBeginCaptureToCig
                cuStreamBeginCaptureToCig_ptsz cuStreamEndCaptureToCig cuStreamEndCaptureToCig_ptsz
                cuWaitExternalSemaphoresAsync cuWaitExternalSemaphoresAsync_ptsz
            ],
        }
    };
}
