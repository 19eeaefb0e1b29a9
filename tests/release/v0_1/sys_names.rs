// @generated from the bindings of cusafe 0.1.0. Do not edit.
// It names each function, type and constant, and passes by compiling.
#![allow(unused_imports)]
#![cfg_attr(rustfmt, rustfmt::skip)]

macro_rules! variants {
    ($type:ident: $($name:ident),*) => { const _: &[$type] = &[$($type::$name),*]; };
}

mod cuda_sys {
    use cusafe::cuda_sys::{
        CUDA_ARRAY3D_2DARRAY, CUDA_ARRAY3D_COLOR_ATTACHMENT, CUDA_ARRAY3D_CUBEMAP,
        CUDA_ARRAY3D_DEFERRED_MAPPING, CUDA_ARRAY3D_DEPTH_TEXTURE, CUDA_ARRAY3D_DESCRIPTOR,
        CUDA_ARRAY3D_DESCRIPTOR_st, CUDA_ARRAY3D_DESCRIPTOR_v2, CUDA_ARRAY3D_LAYERED, CUDA_ARRAY3D_SPARSE,
        CUDA_ARRAY3D_SURFACE_LDST, CUDA_ARRAY3D_TEXTURE_GATHER, CUDA_ARRAY_DESCRIPTOR,
        CUDA_ARRAY_DESCRIPTOR_st, CUDA_ARRAY_DESCRIPTOR_v2, CUDA_ARRAY_MEMORY_REQUIREMENTS,
        CUDA_ARRAY_MEMORY_REQUIREMENTS_st, CUDA_ARRAY_MEMORY_REQUIREMENTS_v1, CUDA_ARRAY_SPARSE_PROPERTIES,
        CUDA_ARRAY_SPARSE_PROPERTIES_st, CUDA_ARRAY_SPARSE_PROPERTIES_st__bindgen_ty_1,
        CUDA_ARRAY_SPARSE_PROPERTIES_v1, CUDA_BATCH_MEM_OP_NODE_PARAMS, CUDA_BATCH_MEM_OP_NODE_PARAMS_v1,
        CUDA_BATCH_MEM_OP_NODE_PARAMS_v1_st, CUDA_BATCH_MEM_OP_NODE_PARAMS_v2,
        CUDA_BATCH_MEM_OP_NODE_PARAMS_v2_st, CUDA_CHILD_GRAPH_NODE_PARAMS, CUDA_CHILD_GRAPH_NODE_PARAMS_st,
        CUDA_CONDITIONAL_NODE_PARAMS, CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC,
        CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_PRE_LAUNCH_SYNC, CUDA_EVENT_RECORD_NODE_PARAMS,
        CUDA_EVENT_RECORD_NODE_PARAMS_st, CUDA_EVENT_WAIT_NODE_PARAMS, CUDA_EVENT_WAIT_NODE_PARAMS_st,
        CUDA_EXTERNAL_MEMORY_BUFFER_DESC, CUDA_EXTERNAL_MEMORY_BUFFER_DESC_st,
        CUDA_EXTERNAL_MEMORY_BUFFER_DESC_v1, CUDA_EXTERNAL_MEMORY_DEDICATED, CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
        CUDA_EXTERNAL_MEMORY_HANDLE_DESC_st, CUDA_EXTERNAL_MEMORY_HANDLE_DESC_st__bindgen_ty_1,
        CUDA_EXTERNAL_MEMORY_HANDLE_DESC_st__bindgen_ty_1__bindgen_ty_1, CUDA_EXTERNAL_MEMORY_HANDLE_DESC_v1,
        CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC, CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC_st,
        CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC_v1, CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC,
        CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC_st, CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC_st__bindgen_ty_1,
        CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC_st__bindgen_ty_1__bindgen_ty_1,
        CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC_v1, CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
        CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS_st, CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS_st__bindgen_ty_1,
        CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS_st__bindgen_ty_1__bindgen_ty_1,
        CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS_st__bindgen_ty_1__bindgen_ty_2,
        CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS_st__bindgen_ty_1__bindgen_ty_3,
        CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS_v1, CUDA_EXTERNAL_SEMAPHORE_SIGNAL_SKIP_NVSCIBUF_MEMSYNC,
        CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS_st,
        CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS_st__bindgen_ty_1,
        CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS_st__bindgen_ty_1__bindgen_ty_1,
        CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS_st__bindgen_ty_1__bindgen_ty_2,
        CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS_st__bindgen_ty_1__bindgen_ty_3,
        CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS_v1, CUDA_EXTERNAL_SEMAPHORE_WAIT_SKIP_NVSCIBUF_MEMSYNC,
        CUDA_EXT_SEM_SIGNAL_NODE_PARAMS, CUDA_EXT_SEM_SIGNAL_NODE_PARAMS_st,
        CUDA_EXT_SEM_SIGNAL_NODE_PARAMS_v1, CUDA_EXT_SEM_SIGNAL_NODE_PARAMS_v2,
        CUDA_EXT_SEM_SIGNAL_NODE_PARAMS_v2_st, CUDA_EXT_SEM_WAIT_NODE_PARAMS,
        CUDA_EXT_SEM_WAIT_NODE_PARAMS_st, CUDA_EXT_SEM_WAIT_NODE_PARAMS_v1, CUDA_EXT_SEM_WAIT_NODE_PARAMS_v2,
        CUDA_EXT_SEM_WAIT_NODE_PARAMS_v2_st, CUDA_GRAPH_INSTANTIATE_PARAMS, CUDA_GRAPH_INSTANTIATE_PARAMS_st,
        CUDA_HOST_NODE_PARAMS, CUDA_HOST_NODE_PARAMS_st, CUDA_HOST_NODE_PARAMS_v1, CUDA_HOST_NODE_PARAMS_v2,
        CUDA_HOST_NODE_PARAMS_v2_st, CUDA_KERNEL_NODE_PARAMS, CUDA_KERNEL_NODE_PARAMS_st,
        CUDA_KERNEL_NODE_PARAMS_v1, CUDA_KERNEL_NODE_PARAMS_v2, CUDA_KERNEL_NODE_PARAMS_v2_st,
        CUDA_KERNEL_NODE_PARAMS_v3, CUDA_KERNEL_NODE_PARAMS_v3_st, CUDA_LAUNCH_PARAMS, CUDA_LAUNCH_PARAMS_st,
        CUDA_LAUNCH_PARAMS_v1, CUDA_MEMCPY2D, CUDA_MEMCPY2D_st, CUDA_MEMCPY2D_v2, CUDA_MEMCPY3D,
        CUDA_MEMCPY3D_PEER, CUDA_MEMCPY3D_PEER_st, CUDA_MEMCPY3D_PEER_v1, CUDA_MEMCPY3D_st, CUDA_MEMCPY3D_v2,
        CUDA_MEMCPY_NODE_PARAMS, CUDA_MEMCPY_NODE_PARAMS_st, CUDA_MEMSET_NODE_PARAMS,
        CUDA_MEMSET_NODE_PARAMS_st, CUDA_MEMSET_NODE_PARAMS_v1, CUDA_MEMSET_NODE_PARAMS_v2,
        CUDA_MEMSET_NODE_PARAMS_v2_st, CUDA_MEM_ALLOC_NODE_PARAMS, CUDA_MEM_ALLOC_NODE_PARAMS_v1,
        CUDA_MEM_ALLOC_NODE_PARAMS_v1_st, CUDA_MEM_ALLOC_NODE_PARAMS_v2, CUDA_MEM_ALLOC_NODE_PARAMS_v2_st,
        CUDA_MEM_FREE_NODE_PARAMS, CUDA_MEM_FREE_NODE_PARAMS_st, CUDA_NVSCISYNC_ATTR_SIGNAL,
        CUDA_NVSCISYNC_ATTR_WAIT, CUDA_POINTER_ATTRIBUTE_ACCESS_FLAGS,
        CUDA_POINTER_ATTRIBUTE_ACCESS_FLAGS_enum, CUDA_POINTER_ATTRIBUTE_P2P_TOKENS,
        CUDA_POINTER_ATTRIBUTE_P2P_TOKENS_st, CUDA_POINTER_ATTRIBUTE_P2P_TOKENS_v1, CUDA_RESOURCE_DESC,
        CUDA_RESOURCE_DESC_st, CUDA_RESOURCE_DESC_st__bindgen_ty_1,
        CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_1, CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_2,
        CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_3, CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_4,
        CUDA_RESOURCE_DESC_st__bindgen_ty_1__bindgen_ty_5, CUDA_RESOURCE_DESC_v1, CUDA_RESOURCE_VIEW_DESC,
        CUDA_RESOURCE_VIEW_DESC_st, CUDA_RESOURCE_VIEW_DESC_v1, CUDA_TEXTURE_DESC, CUDA_TEXTURE_DESC_st,
        CUDA_TEXTURE_DESC_v1, CUDA_VERSION, CUGPUDirectRDMAWritesOrdering, CUGPUDirectRDMAWritesOrdering_enum,
        CU_ARRAY_SPARSE_PROPERTIES_SINGLE_MIPTAIL, CU_COMPUTE_ACCELERATED_TARGET_BASE,
        CU_GRAPH_COND_ASSIGN_DEFAULT, CU_GRAPH_KERNEL_NODE_PORT_DEFAULT,
        CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, CU_IPC_HANDLE_SIZE,
        CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, CU_LAUNCH_PARAM_END_AS_INT,
        CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CU_MEMHOSTALLOC_WRITECOMBINED,
        CU_MEMHOSTREGISTER_DEVICEMAP, CU_MEMHOSTREGISTER_IOMEMORY, CU_MEMHOSTREGISTER_PORTABLE,
        CU_MEMHOSTREGISTER_READ_ONLY, CU_MEM_CREATE_USAGE_TILE_POOL, CU_PARAM_TR_DEFAULT,
        CU_TENSOR_MAP_NUM_QWORDS, CU_TRSA_OVERRIDE_FORMAT, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION,
        CU_TRSF_NORMALIZED_COORDINATES, CU_TRSF_READ_AS_INTEGER, CU_TRSF_SEAMLESS_CUBEMAP, CU_TRSF_SRGB,
        CUaccessPolicyWindow, CUaccessPolicyWindow_st, CUaccessPolicyWindow_v1, CUaccessProperty,
        CUaccessProperty_enum, CUaddress_mode, CUaddress_mode_enum, CUarray, CUarrayMapInfo,
        CUarrayMapInfo_st, CUarrayMapInfo_st__bindgen_ty_1, CUarrayMapInfo_st__bindgen_ty_2,
        CUarrayMapInfo_st__bindgen_ty_2__bindgen_ty_1, CUarrayMapInfo_st__bindgen_ty_2__bindgen_ty_2,
        CUarrayMapInfo_st__bindgen_ty_3, CUarrayMapInfo_v1, CUarraySparseSubresourceType,
        CUarraySparseSubresourceType_enum, CUarray_cubemap_face, CUarray_cubemap_face_enum, CUarray_format,
        CUarray_format_enum, CUarray_st, CUasyncCallback, CUasyncCallbackEntry_st, CUasyncCallbackHandle,
        CUasyncNotificationInfo, CUasyncNotificationInfo_st, CUasyncNotificationInfo_st__bindgen_ty_1,
        CUasyncNotificationInfo_st__bindgen_ty_1__bindgen_ty_1, CUasyncNotificationType,
        CUasyncNotificationType_enum, CUclusterSchedulingPolicy, CUclusterSchedulingPolicy_enum,
        CUcomputemode, CUcomputemode_enum, CUcontext, CUcoredumpSettings, CUcoredumpSettings_enum,
        CUctx_flags, CUctx_flags_enum, CUctx_st, CUdevResource, CUdevResourceDesc, CUdevResourceDesc_st,
        CUdevResourceType, CUdevResource_st, CUdevResource_st__bindgen_ty_1, CUdevResource_v1,
        CUdevSmResource, CUdevSmResource_st, CUdevice, CUdeviceNumaConfig, CUdeviceNumaConfig_enum,
        CUdevice_P2PAttribute, CUdevice_P2PAttribute_enum, CUdevice_attribute, CUdevice_attribute_enum,
        CUdevice_v1, CUdeviceptr, CUdeviceptr_v2, CUdevprop, CUdevprop_st, CUdevprop_v1,
        CUdriverProcAddressQueryResult, CUdriverProcAddressQueryResult_enum, CUdriverProcAddress_flags,
        CUdriverProcAddress_flags_enum, CUevent, CUevent_flags, CUevent_flags_enum, CUevent_record_flags,
        CUevent_record_flags_enum, CUevent_sched_flags, CUevent_sched_flags_enum, CUevent_st,
        CUevent_wait_flags, CUevent_wait_flags_enum, CUexecAffinityParam, CUexecAffinityParam_st,
        CUexecAffinityParam_st__bindgen_ty_1, CUexecAffinityParam_v1, CUexecAffinitySmCount,
        CUexecAffinitySmCount_st, CUexecAffinitySmCount_v1, CUexecAffinityType, CUexecAffinityType_enum,
        CUextMemory_st, CUextSemaphore_st, CUexternalMemory, CUexternalMemoryHandleType,
        CUexternalMemoryHandleType_enum, CUexternalSemaphore, CUexternalSemaphoreHandleType,
        CUexternalSemaphoreHandleType_enum, CUfilter_mode, CUfilter_mode_enum,
        CUflushGPUDirectRDMAWritesOptions, CUflushGPUDirectRDMAWritesOptions_enum,
        CUflushGPUDirectRDMAWritesScope, CUflushGPUDirectRDMAWritesScope_enum,
        CUflushGPUDirectRDMAWritesTarget, CUflushGPUDirectRDMAWritesTarget_enum, CUfunc_cache,
        CUfunc_cache_enum, CUfunc_st, CUfunction, CUfunctionLoadingState, CUfunctionLoadingState_enum,
        CUfunction_attribute, CUfunction_attribute_enum, CUgraph, CUgraphConditionalHandle,
        CUgraphConditionalNodeType, CUgraphConditionalNodeType_enum, CUgraphDebugDot_flags,
        CUgraphDebugDot_flags_enum, CUgraphDependencyType, CUgraphDependencyType_enum, CUgraphDeviceNode,
        CUgraphDeviceUpdatableNode_st, CUgraphEdgeData, CUgraphEdgeData_st, CUgraphExec,
        CUgraphExecUpdateResult, CUgraphExecUpdateResultInfo, CUgraphExecUpdateResultInfo_st,
        CUgraphExecUpdateResultInfo_v1, CUgraphExecUpdateResult_enum, CUgraphExec_st,
        CUgraphInstantiateResult, CUgraphInstantiateResult_enum, CUgraphInstantiate_flags,
        CUgraphInstantiate_flags_enum, CUgraphMem_attribute, CUgraphMem_attribute_enum, CUgraphNode,
        CUgraphNodeParams, CUgraphNodeParams_st, CUgraphNodeParams_st__bindgen_ty_1, CUgraphNodeType,
        CUgraphNodeType_enum, CUgraphNode_st, CUgraph_st, CUgraphicsMapResourceFlags,
        CUgraphicsMapResourceFlags_enum, CUgraphicsRegisterFlags, CUgraphicsRegisterFlags_enum,
        CUgraphicsResource, CUgraphicsResource_st, CUgreenCtx, CUgreenCtxCreate_flags, CUgreenCtx_st,
        CUhostFn, CUipcEventHandle, CUipcEventHandle_st, CUipcEventHandle_v1, CUipcMemHandle,
        CUipcMemHandle_st, CUipcMemHandle_v1, CUipcMem_flags, CUipcMem_flags_enum, CUjitInputType,
        CUjitInputType_enum, CUjit_cacheMode, CUjit_cacheMode_enum, CUjit_fallback, CUjit_fallback_enum,
        CUjit_option, CUjit_option_enum, CUjit_target, CUjit_target_enum, CUkern_st, CUkernel,
        CUkernelNodeAttrID, CUkernelNodeAttrValue, CUkernelNodeAttrValue_v1, CUlaunchAttribute,
        CUlaunchAttributeID, CUlaunchAttributeID_enum, CUlaunchAttributeValue, CUlaunchAttributeValue_union,
        CUlaunchAttributeValue_union__bindgen_ty_1, CUlaunchAttributeValue_union__bindgen_ty_2,
        CUlaunchAttributeValue_union__bindgen_ty_3, CUlaunchAttributeValue_union__bindgen_ty_4,
        CUlaunchAttribute_st, CUlaunchConfig, CUlaunchConfig_st, CUlaunchMemSyncDomain,
        CUlaunchMemSyncDomainMap, CUlaunchMemSyncDomainMap_st, CUlaunchMemSyncDomain_enum, CUlib_st,
        CUlibrary, CUlibraryHostUniversalFunctionAndDataTable, CUlibraryHostUniversalFunctionAndDataTable_st,
        CUlibraryOption, CUlibraryOption_enum, CUlimit, CUlimit_enum, CUlinkState, CUlinkState_st,
        CUmemAccessDesc, CUmemAccessDesc_st, CUmemAccessDesc_v1, CUmemAccess_flags, CUmemAccess_flags_enum,
        CUmemAllocationCompType, CUmemAllocationCompType_enum, CUmemAllocationGranularity_flags,
        CUmemAllocationGranularity_flags_enum, CUmemAllocationHandleType, CUmemAllocationHandleType_enum,
        CUmemAllocationProp, CUmemAllocationProp_st, CUmemAllocationProp_st__bindgen_ty_1,
        CUmemAllocationProp_v1, CUmemAllocationType, CUmemAllocationType_enum, CUmemAttach_flags,
        CUmemAttach_flags_enum, CUmemFabricHandle, CUmemFabricHandle_st, CUmemFabricHandle_v1,
        CUmemGenericAllocationHandle, CUmemGenericAllocationHandle_v1, CUmemHandleType, CUmemHandleType_enum,
        CUmemLocation, CUmemLocationType, CUmemLocationType_enum, CUmemLocation_st, CUmemLocation_v1,
        CUmemOperationType, CUmemOperationType_enum, CUmemPoolHandle_st, CUmemPoolProps, CUmemPoolProps_st,
        CUmemPoolProps_v1, CUmemPoolPtrExportData, CUmemPoolPtrExportData_st, CUmemPoolPtrExportData_v1,
        CUmemPool_attribute, CUmemPool_attribute_enum, CUmemRangeHandleType, CUmemRangeHandleType_enum,
        CUmem_advise, CUmem_advise_enum, CUmem_range_attribute, CUmem_range_attribute_enum, CUmemoryPool,
        CUmemorytype, CUmemorytype_enum, CUmipmappedArray, CUmipmappedArray_st, CUmod_st, CUmodule,
        CUmoduleLoadingMode, CUmoduleLoadingMode_enum, CUmulticastGranularity_flags,
        CUmulticastGranularity_flags_enum, CUmulticastObjectProp, CUmulticastObjectProp_st,
        CUmulticastObjectProp_v1, CUoccupancyB2DSize, CUoccupancy_flags, CUoccupancy_flags_enum,
        CUpointer_attribute, CUpointer_attribute_enum, CUresourceViewFormat, CUresourceViewFormat_enum,
        CUresourcetype, CUresourcetype_enum, CUresult, CUshared_carveout, CUshared_carveout_enum,
        CUsharedconfig, CUsharedconfig_enum, CUstream, CUstreamAttrID, CUstreamAttrValue,
        CUstreamAttrValue_v1, CUstreamBatchMemOpParams, CUstreamBatchMemOpParams_union,
        CUstreamBatchMemOpParams_union_CUstreamMemOpFlushRemoteWritesParams_st,
        CUstreamBatchMemOpParams_union_CUstreamMemOpMemoryBarrierParams_st,
        CUstreamBatchMemOpParams_union_CUstreamMemOpWaitValueParams_st,
        CUstreamBatchMemOpParams_union_CUstreamMemOpWaitValueParams_st__bindgen_ty_1,
        CUstreamBatchMemOpParams_union_CUstreamMemOpWriteValueParams_st,
        CUstreamBatchMemOpParams_union_CUstreamMemOpWriteValueParams_st__bindgen_ty_1,
        CUstreamBatchMemOpParams_v1, CUstreamBatchMemOpType, CUstreamBatchMemOpType_enum, CUstreamCallback,
        CUstreamCaptureMode, CUstreamCaptureMode_enum, CUstreamCaptureStatus, CUstreamCaptureStatus_enum,
        CUstreamMemoryBarrier_flags, CUstreamMemoryBarrier_flags_enum,
        CUstreamUpdateCaptureDependencies_flags, CUstreamUpdateCaptureDependencies_flags_enum,
        CUstreamWaitValue_flags, CUstreamWaitValue_flags_enum, CUstreamWriteValue_flags,
        CUstreamWriteValue_flags_enum, CUstream_flags, CUstream_flags_enum, CUstream_st, CUsurfObject,
        CUsurfObject_v1, CUsurfref, CUsurfref_st, CUsynchronizationPolicy, CUsynchronizationPolicy_enum,
        CUtensorMap, CUtensorMapDataType, CUtensorMapDataType_enum, CUtensorMapFloatOOBfill,
        CUtensorMapFloatOOBfill_enum, CUtensorMapInterleave, CUtensorMapInterleave_enum,
        CUtensorMapL2promotion, CUtensorMapL2promotion_enum, CUtensorMapSwizzle, CUtensorMapSwizzle_enum,
        CUtensorMap_st, CUtexObject, CUtexObject_v1, CUtexref, CUtexref_st, CUuserObject,
        CUuserObjectRetain_flags, CUuserObjectRetain_flags_enum, CUuserObject_flags, CUuserObject_flags_enum,
        CUuserObject_st, CUuuid, CUuuid_st, RESOURCE_ABI_EXTERNAL_BYTES, RESOURCE_ABI_VERSION, _nvrtcProgram,
        cl_context_flags, cl_context_flags_enum, cl_event_flags, cl_event_flags_enum, cuArray3DCreate_v2,
        cuArray3DGetDescriptor_v2, cuArrayCreate_v2, cuArrayDestroy, cuArrayGetDescriptor_v2,
        cuArrayGetMemoryRequirements, cuArrayGetPlane, cuArrayGetSparseProperties, cuCoredumpGetAttribute,
        cuCoredumpGetAttributeGlobal, cuCoredumpSetAttribute, cuCoredumpSetAttributeGlobal, cuCtxAttach,
        cuCtxCreate_v2, cuCtxCreate_v3, cuCtxDestroy_v2, cuCtxDetach, cuCtxDisablePeerAccess,
        cuCtxEnablePeerAccess, cuCtxFromGreenCtx, cuCtxGetApiVersion, cuCtxGetCacheConfig, cuCtxGetCurrent,
        cuCtxGetDevResource, cuCtxGetDevice, cuCtxGetExecAffinity, cuCtxGetFlags, cuCtxGetId, cuCtxGetLimit,
        cuCtxGetSharedMemConfig, cuCtxGetStreamPriorityRange, cuCtxPopCurrent_v2, cuCtxPushCurrent_v2,
        cuCtxResetPersistingL2Cache, cuCtxSetCacheConfig, cuCtxSetCurrent, cuCtxSetFlags, cuCtxSetLimit,
        cuCtxSetSharedMemConfig, cuCtxSynchronize, cuDestroyExternalMemory, cuDestroyExternalSemaphore,
        cuDevResourceGenerateDesc, cuDevSmResourceSplitByCount, cuDeviceCanAccessPeer,
        cuDeviceComputeCapability, cuDeviceGet, cuDeviceGetAttribute, cuDeviceGetByPCIBusId, cuDeviceGetCount,
        cuDeviceGetDefaultMemPool, cuDeviceGetDevResource, cuDeviceGetExecAffinitySupport,
        cuDeviceGetGraphMemAttribute, cuDeviceGetLuid, cuDeviceGetMemPool, cuDeviceGetName,
        cuDeviceGetNvSciSyncAttributes, cuDeviceGetP2PAttribute, cuDeviceGetPCIBusId, cuDeviceGetProperties,
        cuDeviceGetTexture1DLinearMaxWidth, cuDeviceGetUuid, cuDeviceGetUuid_v2, cuDeviceGraphMemTrim,
        cuDevicePrimaryCtxGetState, cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxReset_v2,
        cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxSetFlags_v2, cuDeviceRegisterAsyncNotification,
        cuDeviceSetGraphMemAttribute, cuDeviceSetMemPool, cuDeviceTotalMem_v2,
        cuDeviceUnregisterAsyncNotification, cuDriverGetVersion, cuEventCreate, cuEventDestroy_v2,
        cuEventElapsedTime, cuEventQuery, cuEventRecord, cuEventRecordWithFlags, cuEventSynchronize,
        cuExternalMemoryGetMappedBuffer, cuExternalMemoryGetMappedMipmappedArray, cuFlushGPUDirectRDMAWrites,
        cuFuncGetAttribute, cuFuncGetModule, cuFuncGetName, cuFuncGetParamInfo, cuFuncIsLoaded, cuFuncLoad,
        cuFuncSetAttribute, cuFuncSetBlockShape, cuFuncSetCacheConfig, cuFuncSetSharedMemConfig,
        cuFuncSetSharedSize, cuGetErrorName, cuGetErrorString, cuGetExportTable, cuGetProcAddress_v2,
        cuGraphAddBatchMemOpNode, cuGraphAddChildGraphNode, cuGraphAddDependencies, cuGraphAddDependencies_v2,
        cuGraphAddEmptyNode, cuGraphAddEventRecordNode, cuGraphAddEventWaitNode,
        cuGraphAddExternalSemaphoresSignalNode, cuGraphAddExternalSemaphoresWaitNode, cuGraphAddHostNode,
        cuGraphAddKernelNode_v2, cuGraphAddMemAllocNode, cuGraphAddMemFreeNode, cuGraphAddMemcpyNode,
        cuGraphAddMemsetNode, cuGraphAddNode, cuGraphAddNode_v2, cuGraphBatchMemOpNodeGetParams,
        cuGraphBatchMemOpNodeSetParams, cuGraphChildGraphNodeGetGraph, cuGraphClone,
        cuGraphConditionalHandleCreate, cuGraphCreate, cuGraphDebugDotPrint, cuGraphDestroy,
        cuGraphDestroyNode, cuGraphEventRecordNodeGetEvent, cuGraphEventRecordNodeSetEvent,
        cuGraphEventWaitNodeGetEvent, cuGraphEventWaitNodeSetEvent, cuGraphExecBatchMemOpNodeSetParams,
        cuGraphExecChildGraphNodeSetParams, cuGraphExecDestroy, cuGraphExecEventRecordNodeSetEvent,
        cuGraphExecEventWaitNodeSetEvent, cuGraphExecExternalSemaphoresSignalNodeSetParams,
        cuGraphExecExternalSemaphoresWaitNodeSetParams, cuGraphExecGetFlags, cuGraphExecHostNodeSetParams,
        cuGraphExecKernelNodeSetParams_v2, cuGraphExecMemcpyNodeSetParams, cuGraphExecMemsetNodeSetParams,
        cuGraphExecNodeSetParams, cuGraphExecUpdate_v2, cuGraphExternalSemaphoresSignalNodeGetParams,
        cuGraphExternalSemaphoresSignalNodeSetParams, cuGraphExternalSemaphoresWaitNodeGetParams,
        cuGraphExternalSemaphoresWaitNodeSetParams, cuGraphGetEdges, cuGraphGetEdges_v2, cuGraphGetNodes,
        cuGraphGetRootNodes, cuGraphHostNodeGetParams, cuGraphHostNodeSetParams, cuGraphInstantiateWithFlags,
        cuGraphInstantiateWithParams, cuGraphKernelNodeCopyAttributes, cuGraphKernelNodeGetAttribute,
        cuGraphKernelNodeGetParams_v2, cuGraphKernelNodeSetAttribute, cuGraphKernelNodeSetParams_v2,
        cuGraphLaunch, cuGraphMemAllocNodeGetParams, cuGraphMemFreeNodeGetParams, cuGraphMemcpyNodeGetParams,
        cuGraphMemcpyNodeSetParams, cuGraphMemsetNodeGetParams, cuGraphMemsetNodeSetParams,
        cuGraphNodeFindInClone, cuGraphNodeGetDependencies, cuGraphNodeGetDependencies_v2,
        cuGraphNodeGetDependentNodes, cuGraphNodeGetDependentNodes_v2, cuGraphNodeGetEnabled,
        cuGraphNodeGetType, cuGraphNodeSetEnabled, cuGraphNodeSetParams, cuGraphReleaseUserObject,
        cuGraphRemoveDependencies, cuGraphRemoveDependencies_v2, cuGraphRetainUserObject, cuGraphUpload,
        cuGraphicsMapResources, cuGraphicsResourceGetMappedMipmappedArray,
        cuGraphicsResourceGetMappedPointer_v2, cuGraphicsResourceSetMapFlags_v2,
        cuGraphicsSubResourceGetMappedArray, cuGraphicsUnmapResources, cuGraphicsUnregisterResource,
        cuGreenCtxCreate, cuGreenCtxDestroy, cuGreenCtxGetDevResource, cuGreenCtxRecordEvent,
        cuGreenCtxWaitEvent, cuImportExternalMemory, cuImportExternalSemaphore, cuInit, cuIpcCloseMemHandle,
        cuIpcGetEventHandle, cuIpcGetMemHandle, cuIpcOpenEventHandle, cuIpcOpenMemHandle_v2,
        cuKernelGetAttribute, cuKernelGetFunction, cuKernelGetName, cuKernelGetParamInfo,
        cuKernelSetAttribute, cuKernelSetCacheConfig, cuLaunch, cuLaunchCooperativeKernel,
        cuLaunchCooperativeKernelMultiDevice, cuLaunchGrid, cuLaunchGridAsync, cuLaunchHostFunc,
        cuLaunchKernel, cuLaunchKernelEx, cuLibraryEnumerateKernels, cuLibraryGetGlobal, cuLibraryGetKernel,
        cuLibraryGetKernelCount, cuLibraryGetManaged, cuLibraryGetModule, cuLibraryGetUnifiedFunction,
        cuLibraryLoadData, cuLibraryLoadFromFile, cuLibraryUnload, cuLinkAddData_v2, cuLinkAddFile_v2,
        cuLinkComplete, cuLinkCreate_v2, cuLinkDestroy, cuMemAddressFree, cuMemAddressReserve, cuMemAdvise,
        cuMemAdvise_v2, cuMemAllocAsync, cuMemAllocFromPoolAsync, cuMemAllocHost_v2, cuMemAllocManaged,
        cuMemAllocPitch_v2, cuMemAlloc_v2, cuMemCreate, cuMemExportToShareableHandle, cuMemFreeAsync,
        cuMemFreeHost, cuMemFree_v2, cuMemGetAccess, cuMemGetAddressRange_v2, cuMemGetAllocationGranularity,
        cuMemGetAllocationPropertiesFromHandle, cuMemGetHandleForAddressRange, cuMemGetInfo_v2,
        cuMemHostAlloc, cuMemHostGetDevicePointer_v2, cuMemHostGetFlags, cuMemHostRegister_v2,
        cuMemHostUnregister, cuMemImportFromShareableHandle, cuMemMap, cuMemMapArrayAsync, cuMemPoolCreate,
        cuMemPoolDestroy, cuMemPoolExportPointer, cuMemPoolExportToShareableHandle, cuMemPoolGetAccess,
        cuMemPoolGetAttribute, cuMemPoolImportFromShareableHandle, cuMemPoolImportPointer, cuMemPoolSetAccess,
        cuMemPoolSetAttribute, cuMemPoolTrimTo, cuMemPrefetchAsync, cuMemPrefetchAsync_v2,
        cuMemRangeGetAttribute, cuMemRangeGetAttributes, cuMemRelease, cuMemRetainAllocationHandle,
        cuMemSetAccess, cuMemUnmap, cuMemcpy, cuMemcpy2DAsync_v2, cuMemcpy2DUnaligned_v2, cuMemcpy2D_v2,
        cuMemcpy3DAsync_v2, cuMemcpy3DPeer, cuMemcpy3DPeerAsync, cuMemcpy3D_v2, cuMemcpyAsync,
        cuMemcpyAtoA_v2, cuMemcpyAtoD_v2, cuMemcpyAtoHAsync_v2, cuMemcpyAtoH_v2, cuMemcpyDtoA_v2,
        cuMemcpyDtoDAsync_v2, cuMemcpyDtoD_v2, cuMemcpyDtoHAsync_v2, cuMemcpyDtoH_v2, cuMemcpyHtoAAsync_v2,
        cuMemcpyHtoA_v2, cuMemcpyHtoDAsync_v2, cuMemcpyHtoD_v2, cuMemcpyPeer, cuMemcpyPeerAsync,
        cuMemsetD16Async, cuMemsetD16_v2, cuMemsetD2D16Async, cuMemsetD2D16_v2, cuMemsetD2D32Async,
        cuMemsetD2D32_v2, cuMemsetD2D8Async, cuMemsetD2D8_v2, cuMemsetD32Async, cuMemsetD32_v2,
        cuMemsetD8Async, cuMemsetD8_v2, cuMipmappedArrayCreate, cuMipmappedArrayDestroy,
        cuMipmappedArrayGetLevel, cuMipmappedArrayGetMemoryRequirements, cuMipmappedArrayGetSparseProperties,
        cuModuleEnumerateFunctions, cuModuleGetFunction, cuModuleGetFunctionCount, cuModuleGetGlobal_v2,
        cuModuleGetLoadingMode, cuModuleGetSurfRef, cuModuleGetTexRef, cuModuleLoad, cuModuleLoadData,
        cuModuleLoadDataEx, cuModuleLoadFatBinary, cuModuleUnload, cuMulticastAddDevice, cuMulticastBindAddr,
        cuMulticastBindMem, cuMulticastCreate, cuMulticastGetGranularity, cuMulticastUnbind,
        cuOccupancyAvailableDynamicSMemPerBlock, cuOccupancyMaxActiveBlocksPerMultiprocessor,
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxActiveClusters,
        cuOccupancyMaxPotentialBlockSize, cuOccupancyMaxPotentialBlockSizeWithFlags,
        cuOccupancyMaxPotentialClusterSize, cuParamSetSize, cuParamSetTexRef, cuParamSetf, cuParamSeti,
        cuParamSetv, cuPointerGetAttribute, cuPointerGetAttributes, cuPointerSetAttribute,
        cuSignalExternalSemaphoresAsync, cuStreamAddCallback, cuStreamAttachMemAsync, cuStreamBatchMemOp_v2,
        cuStreamBeginCaptureToGraph, cuStreamBeginCapture_v2, cuStreamCopyAttributes, cuStreamCreate,
        cuStreamCreateWithPriority, cuStreamDestroy_v2, cuStreamEndCapture, cuStreamGetAttribute,
        cuStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo_v3, cuStreamGetCtx, cuStreamGetFlags,
        cuStreamGetGreenCtx, cuStreamGetId, cuStreamGetPriority, cuStreamIsCapturing, cuStreamQuery,
        cuStreamSetAttribute, cuStreamSynchronize, cuStreamUpdateCaptureDependencies,
        cuStreamUpdateCaptureDependencies_v2, cuStreamWaitEvent, cuStreamWaitValue32_v2,
        cuStreamWaitValue64_v2, cuStreamWriteValue32_v2, cuStreamWriteValue64_v2, cuSurfObjectCreate,
        cuSurfObjectDestroy, cuSurfObjectGetResourceDesc, cuSurfRefGetArray, cuSurfRefSetArray,
        cuTensorMapEncodeIm2col, cuTensorMapEncodeTiled, cuTensorMapReplaceAddress, cuTexObjectCreate,
        cuTexObjectDestroy, cuTexObjectGetResourceDesc, cuTexObjectGetResourceViewDesc,
        cuTexObjectGetTextureDesc, cuTexRefCreate, cuTexRefDestroy, cuTexRefGetAddressMode,
        cuTexRefGetAddress_v2, cuTexRefGetArray, cuTexRefGetBorderColor, cuTexRefGetFilterMode,
        cuTexRefGetFlags, cuTexRefGetFormat, cuTexRefGetMaxAnisotropy, cuTexRefGetMipmapFilterMode,
        cuTexRefGetMipmapLevelBias, cuTexRefGetMipmapLevelClamp, cuTexRefGetMipmappedArray,
        cuTexRefSetAddress2D_v3, cuTexRefSetAddressMode, cuTexRefSetAddress_v2, cuTexRefSetArray,
        cuTexRefSetBorderColor, cuTexRefSetFilterMode, cuTexRefSetFlags, cuTexRefSetFormat,
        cuTexRefSetMaxAnisotropy, cuTexRefSetMipmapFilterMode, cuTexRefSetMipmapLevelBias,
        cuTexRefSetMipmapLevelClamp, cuTexRefSetMipmappedArray, cuThreadExchangeStreamCaptureMode,
        cuUserObjectCreate, cuUserObjectRelease, cuUserObjectRetain, cuWaitExternalSemaphoresAsync,
        cudaError_enum, cuuint32_t, cuuint64_t, nvrtcAddNameExpression, nvrtcCompileProgram,
        nvrtcCreateProgram, nvrtcDestroyProgram, nvrtcGetCUBIN, nvrtcGetCUBINSize, nvrtcGetErrorString,
        nvrtcGetLTOIR, nvrtcGetLTOIRSize, nvrtcGetLoweredName, nvrtcGetNVVM, nvrtcGetNVVMSize,
        nvrtcGetNumSupportedArchs, nvrtcGetOptiXIR, nvrtcGetOptiXIRSize, nvrtcGetPTX, nvrtcGetPTXSize,
        nvrtcGetProgramLog, nvrtcGetProgramLogSize, nvrtcGetSupportedArchs, nvrtcProgram, nvrtcResult,
        nvrtcVersion
    };
    variants!(CUipcMem_flags_enum:
        CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    variants!(CUmemAttach_flags_enum:
        CU_MEM_ATTACH_GLOBAL, CU_MEM_ATTACH_HOST, CU_MEM_ATTACH_SINGLE);
    variants!(CUctx_flags_enum:
        CU_CTX_SCHED_AUTO, CU_CTX_SCHED_SPIN, CU_CTX_SCHED_YIELD, CU_CTX_SCHED_BLOCKING_SYNC,
        CU_CTX_BLOCKING_SYNC, CU_CTX_SCHED_MASK, CU_CTX_MAP_HOST, CU_CTX_LMEM_RESIZE_TO_MAX,
        CU_CTX_COREDUMP_ENABLE, CU_CTX_USER_COREDUMP_ENABLE, CU_CTX_SYNC_MEMOPS, CU_CTX_FLAGS_MASK);
    variants!(CUevent_sched_flags_enum:
        CU_EVENT_SCHED_AUTO, CU_EVENT_SCHED_SPIN, CU_EVENT_SCHED_YIELD, CU_EVENT_SCHED_BLOCKING_SYNC);
    variants!(cl_event_flags_enum:
        NVCL_EVENT_SCHED_AUTO, NVCL_EVENT_SCHED_SPIN, NVCL_EVENT_SCHED_YIELD, NVCL_EVENT_SCHED_BLOCKING_SYNC);
    variants!(cl_context_flags_enum:
        NVCL_CTX_SCHED_AUTO, NVCL_CTX_SCHED_SPIN, NVCL_CTX_SCHED_YIELD, NVCL_CTX_SCHED_BLOCKING_SYNC);
    variants!(CUstream_flags_enum:
        CU_STREAM_DEFAULT, CU_STREAM_NON_BLOCKING);
    variants!(CUevent_flags_enum:
        CU_EVENT_DEFAULT, CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING, CU_EVENT_INTERPROCESS);
    variants!(CUevent_record_flags_enum:
        CU_EVENT_RECORD_DEFAULT, CU_EVENT_RECORD_EXTERNAL);
    variants!(CUevent_wait_flags_enum:
        CU_EVENT_WAIT_DEFAULT, CU_EVENT_WAIT_EXTERNAL);
    variants!(CUstreamWaitValue_flags_enum:
        CU_STREAM_WAIT_VALUE_GEQ, CU_STREAM_WAIT_VALUE_EQ, CU_STREAM_WAIT_VALUE_AND, CU_STREAM_WAIT_VALUE_NOR,
        CU_STREAM_WAIT_VALUE_FLUSH);
    variants!(CUstreamWriteValue_flags_enum:
        CU_STREAM_WRITE_VALUE_DEFAULT, CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
    variants!(CUstreamBatchMemOpType_enum:
        CU_STREAM_MEM_OP_WAIT_VALUE_32, CU_STREAM_MEM_OP_WRITE_VALUE_32, CU_STREAM_MEM_OP_WAIT_VALUE_64,
        CU_STREAM_MEM_OP_WRITE_VALUE_64, CU_STREAM_MEM_OP_BARRIER, CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES);
    variants!(CUstreamMemoryBarrier_flags_enum:
        CU_STREAM_MEMORY_BARRIER_TYPE_SYS, CU_STREAM_MEMORY_BARRIER_TYPE_GPU);
    variants!(CUoccupancy_flags_enum:
        CU_OCCUPANCY_DEFAULT, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    variants!(CUstreamUpdateCaptureDependencies_flags_enum:
        CU_STREAM_ADD_CAPTURE_DEPENDENCIES, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    variants!(CUasyncNotificationType_enum:
        CU_ASYNC_NOTIFICATION_TYPE_OVER_BUDGET);
    variants!(CUarray_format_enum:
        CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_UNSIGNED_INT32,
        CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_HALF,
        CU_AD_FORMAT_FLOAT, CU_AD_FORMAT_NV12, CU_AD_FORMAT_UNORM_INT8X1, CU_AD_FORMAT_UNORM_INT8X2,
        CU_AD_FORMAT_UNORM_INT8X4, CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_UNORM_INT16X2,
        CU_AD_FORMAT_UNORM_INT16X4, CU_AD_FORMAT_SNORM_INT8X1, CU_AD_FORMAT_SNORM_INT8X2,
        CU_AD_FORMAT_SNORM_INT8X4, CU_AD_FORMAT_SNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X2,
        CU_AD_FORMAT_SNORM_INT16X4, CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB,
        CU_AD_FORMAT_BC2_UNORM, CU_AD_FORMAT_BC2_UNORM_SRGB, CU_AD_FORMAT_BC3_UNORM,
        CU_AD_FORMAT_BC3_UNORM_SRGB, CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM, CU_AD_FORMAT_BC5_UNORM,
        CU_AD_FORMAT_BC5_SNORM, CU_AD_FORMAT_BC6H_UF16, CU_AD_FORMAT_BC6H_SF16, CU_AD_FORMAT_BC7_UNORM,
        CU_AD_FORMAT_BC7_UNORM_SRGB);
    variants!(CUaddress_mode_enum:
        CU_TR_ADDRESS_MODE_WRAP, CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_MIRROR,
        CU_TR_ADDRESS_MODE_BORDER);
    variants!(CUfilter_mode_enum:
        CU_TR_FILTER_MODE_POINT, CU_TR_FILTER_MODE_LINEAR);
    variants!(CUdevice_attribute_enum:
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK,
        CU_DEVICE_ATTRIBUTE_SHARED_MEMORY_PER_BLOCK, CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY,
        CU_DEVICE_ATTRIBUTE_WARP_SIZE, CU_DEVICE_ATTRIBUTE_MAX_PITCH,
        CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, CU_DEVICE_ATTRIBUTE_REGISTERS_PER_BLOCK,
        CU_DEVICE_ATTRIBUTE_CLOCK_RATE, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT,
        CU_DEVICE_ATTRIBUTE_GPU_OVERLAP, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
        CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, CU_DEVICE_ATTRIBUTE_INTEGRATED,
        CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_ARRAY_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_ARRAY_HEIGHT,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_ARRAY_NUMSLICES, CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT,
        CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, CU_DEVICE_ATTRIBUTE_ECC_ENABLED,
        CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, CU_DEVICE_ATTRIBUTE_TCC_DRIVER,
        CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
        CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
        CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS, CU_DEVICE_ATTRIBUTE_CAN_TEX2D_GATHER,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_HEIGHT,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
        CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH,
        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH,
        CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED, CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
        CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY,
        CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD, CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID,
        CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
        CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
        CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_MEM_OPS_V1, CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS_V1,
        CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR_V1, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH,
        CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES,
        CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
        CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST,
        CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_HANDLE_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_KMT_HANDLE_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE, CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE,
        CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS,
        CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING,
        CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH,
        CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR,
        CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT, CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, CU_DEVICE_ATTRIBUTE_UNIFIED_FUNCTION_POINTERS,
        CU_DEVICE_ATTRIBUTE_NUMA_CONFIG, CU_DEVICE_ATTRIBUTE_NUMA_ID, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_MPS_ENABLED, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, CU_DEVICE_ATTRIBUTE_MAX);
    variants!(CUpointer_attribute_enum:
        CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER, CU_POINTER_ATTRIBUTE_P2P_TOKENS, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
        CU_POINTER_ATTRIBUTE_BUFFER_ID, CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_MAPPED,
        CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE,
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
        CU_POINTER_ATTRIBUTE_MAPPING_SIZE, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
        CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID);
    variants!(CUfunction_attribute_enum:
        CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, CU_FUNC_ATTRIBUTE_NUM_REGS,
        CU_FUNC_ATTRIBUTE_PTX_VERSION, CU_FUNC_ATTRIBUTE_BINARY_VERSION, CU_FUNC_ATTRIBUTE_CACHE_MODE_CA,
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
        CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, CU_FUNC_ATTRIBUTE_MAX);
    variants!(CUfunc_cache_enum:
        CU_FUNC_CACHE_PREFER_NONE, CU_FUNC_CACHE_PREFER_SHARED, CU_FUNC_CACHE_PREFER_L1,
        CU_FUNC_CACHE_PREFER_EQUAL);
    variants!(CUsharedconfig_enum:
        CU_SHARED_MEM_CONFIG_DEFAULT_BANK_SIZE, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE,
        CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
    variants!(CUshared_carveout_enum:
        CU_SHAREDMEM_CARVEOUT_DEFAULT, CU_SHAREDMEM_CARVEOUT_MAX_SHARED, CU_SHAREDMEM_CARVEOUT_MAX_L1);
    variants!(CUmemorytype_enum:
        CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_ARRAY, CU_MEMORYTYPE_UNIFIED);
    variants!(CUcomputemode_enum:
        CU_COMPUTEMODE_DEFAULT, CU_COMPUTEMODE_PROHIBITED, CU_COMPUTEMODE_EXCLUSIVE_PROCESS);
    variants!(CUmem_advise_enum:
        CU_MEM_ADVISE_SET_READ_MOSTLY, CU_MEM_ADVISE_UNSET_READ_MOSTLY, CU_MEM_ADVISE_SET_PREFERRED_LOCATION,
        CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, CU_MEM_ADVISE_SET_ACCESSED_BY, CU_MEM_ADVISE_UNSET_ACCESSED_BY);
    variants!(CUmem_range_attribute_enum:
        CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION,
        CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION,
        CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID,
        CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE, CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID);
    variants!(CUjit_option_enum:
        CU_JIT_MAX_REGISTERS, CU_JIT_THREADS_PER_BLOCK, CU_JIT_WALL_TIME, CU_JIT_INFO_LOG_BUFFER,
        CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        CU_JIT_OPTIMIZATION_LEVEL, CU_JIT_TARGET_FROM_CUCONTEXT, CU_JIT_TARGET, CU_JIT_FALLBACK_STRATEGY,
        CU_JIT_GENERATE_DEBUG_INFO, CU_JIT_LOG_VERBOSE, CU_JIT_GENERATE_LINE_INFO, CU_JIT_CACHE_MODE,
        CU_JIT_NEW_SM3X_OPT, CU_JIT_FAST_COMPILE, CU_JIT_GLOBAL_SYMBOL_NAMES, CU_JIT_GLOBAL_SYMBOL_ADDRESSES,
        CU_JIT_GLOBAL_SYMBOL_COUNT, CU_JIT_LTO, CU_JIT_FTZ, CU_JIT_PREC_DIV, CU_JIT_PREC_SQRT, CU_JIT_FMA,
        CU_JIT_REFERENCED_KERNEL_NAMES, CU_JIT_REFERENCED_KERNEL_COUNT, CU_JIT_REFERENCED_VARIABLE_NAMES,
        CU_JIT_REFERENCED_VARIABLE_COUNT, CU_JIT_OPTIMIZE_UNUSED_DEVICE_VARIABLES,
        CU_JIT_POSITION_INDEPENDENT_CODE, CU_JIT_MIN_CTA_PER_SM, CU_JIT_MAX_THREADS_PER_BLOCK,
        CU_JIT_OVERRIDE_DIRECTIVE_VALUES, CU_JIT_NUM_OPTIONS);
    variants!(CUjit_target_enum:
        CU_TARGET_COMPUTE_30, CU_TARGET_COMPUTE_32, CU_TARGET_COMPUTE_35, CU_TARGET_COMPUTE_37,
        CU_TARGET_COMPUTE_50, CU_TARGET_COMPUTE_52, CU_TARGET_COMPUTE_53, CU_TARGET_COMPUTE_60,
        CU_TARGET_COMPUTE_61, CU_TARGET_COMPUTE_62, CU_TARGET_COMPUTE_70, CU_TARGET_COMPUTE_72,
        CU_TARGET_COMPUTE_75, CU_TARGET_COMPUTE_80, CU_TARGET_COMPUTE_86, CU_TARGET_COMPUTE_87,
        CU_TARGET_COMPUTE_89, CU_TARGET_COMPUTE_90, CU_TARGET_COMPUTE_90A);
    variants!(CUjit_fallback_enum:
        CU_PREFER_PTX, CU_PREFER_BINARY);
    variants!(CUjit_cacheMode_enum:
        CU_JIT_CACHE_OPTION_NONE, CU_JIT_CACHE_OPTION_CG, CU_JIT_CACHE_OPTION_CA);
    variants!(CUjitInputType_enum:
        CU_JIT_INPUT_CUBIN, CU_JIT_INPUT_PTX, CU_JIT_INPUT_FATBINARY, CU_JIT_INPUT_OBJECT,
        CU_JIT_INPUT_LIBRARY, CU_JIT_INPUT_NVVM, CU_JIT_NUM_INPUT_TYPES);
    variants!(CUgraphicsRegisterFlags_enum:
        CU_GRAPHICS_REGISTER_FLAGS_NONE, CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY,
        CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD, CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST,
        CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER);
    variants!(CUgraphicsMapResourceFlags_enum:
        CU_GRAPHICS_MAP_RESOURCE_FLAGS_NONE, CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY,
        CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD);
    variants!(CUarray_cubemap_face_enum:
        CU_CUBEMAP_FACE_POSITIVE_X, CU_CUBEMAP_FACE_NEGATIVE_X, CU_CUBEMAP_FACE_POSITIVE_Y,
        CU_CUBEMAP_FACE_NEGATIVE_Y, CU_CUBEMAP_FACE_POSITIVE_Z, CU_CUBEMAP_FACE_NEGATIVE_Z);
    variants!(CUlimit_enum:
        CU_LIMIT_STACK_SIZE, CU_LIMIT_PRINTF_FIFO_SIZE, CU_LIMIT_MALLOC_HEAP_SIZE,
        CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH, CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT,
        CU_LIMIT_MAX_L2_FETCH_GRANULARITY, CU_LIMIT_PERSISTING_L2_CACHE_SIZE, CU_LIMIT_MAX);
    variants!(CUresourcetype_enum:
        CU_RESOURCE_TYPE_ARRAY, CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, CU_RESOURCE_TYPE_LINEAR,
        CU_RESOURCE_TYPE_PITCH2D);
    variants!(CUaccessProperty_enum:
        CU_ACCESS_PROPERTY_NORMAL, CU_ACCESS_PROPERTY_STREAMING, CU_ACCESS_PROPERTY_PERSISTING);
    variants!(CUgraphConditionalNodeType_enum:
        CU_GRAPH_COND_TYPE_IF, CU_GRAPH_COND_TYPE_WHILE);
    variants!(CUgraphNodeType_enum:
        CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY, CU_GRAPH_NODE_TYPE_MEMSET,
        CU_GRAPH_NODE_TYPE_HOST, CU_GRAPH_NODE_TYPE_GRAPH, CU_GRAPH_NODE_TYPE_EMPTY,
        CU_GRAPH_NODE_TYPE_WAIT_EVENT, CU_GRAPH_NODE_TYPE_EVENT_RECORD, CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL,
        CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT, CU_GRAPH_NODE_TYPE_MEM_ALLOC, CU_GRAPH_NODE_TYPE_MEM_FREE,
        CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, CU_GRAPH_NODE_TYPE_CONDITIONAL);
    variants!(CUgraphDependencyType_enum:
        CU_GRAPH_DEPENDENCY_TYPE_DEFAULT, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
    variants!(CUgraphInstantiateResult_enum:
        CUDA_GRAPH_INSTANTIATE_SUCCESS, CUDA_GRAPH_INSTANTIATE_ERROR,
        CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE, CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED,
        CUDA_GRAPH_INSTANTIATE_MULTIPLE_CTXS_NOT_SUPPORTED);
    variants!(CUsynchronizationPolicy_enum:
        CU_SYNC_POLICY_AUTO, CU_SYNC_POLICY_SPIN, CU_SYNC_POLICY_YIELD, CU_SYNC_POLICY_BLOCKING_SYNC);
    variants!(CUclusterSchedulingPolicy_enum:
        CU_CLUSTER_SCHEDULING_POLICY_DEFAULT, CU_CLUSTER_SCHEDULING_POLICY_SPREAD,
        CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
    variants!(CUlaunchMemSyncDomain_enum:
        CU_LAUNCH_MEM_SYNC_DOMAIN_DEFAULT, CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE);
    variants!(CUlaunchAttributeID_enum:
        CU_LAUNCH_ATTRIBUTE_IGNORE, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
        CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT,
        CU_LAUNCH_ATTRIBUTE_PRIORITY, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
        CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT,
        CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE);
    variants!(CUstreamCaptureStatus_enum:
        CU_STREAM_CAPTURE_STATUS_NONE, CU_STREAM_CAPTURE_STATUS_ACTIVE, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    variants!(CUstreamCaptureMode_enum:
        CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_RELAXED);
    variants!(CUdriverProcAddress_flags_enum:
        CU_GET_PROC_ADDRESS_DEFAULT, CU_GET_PROC_ADDRESS_LEGACY_STREAM,
        CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    variants!(CUdriverProcAddressQueryResult_enum:
        CU_GET_PROC_ADDRESS_SUCCESS, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND,
        CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    variants!(CUexecAffinityType_enum:
        CU_EXEC_AFFINITY_TYPE_SM_COUNT, CU_EXEC_AFFINITY_TYPE_MAX);
    variants!(CUlibraryOption_enum:
        CU_LIBRARY_HOST_UNIVERSAL_FUNCTION_AND_DATA_TABLE, CU_LIBRARY_BINARY_IS_PRESERVED,
        CU_LIBRARY_NUM_OPTIONS);
    variants!(cudaError_enum:
        CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_NOT_INITIALIZED,
        CUDA_ERROR_DEINITIALIZED, CUDA_ERROR_PROFILER_DISABLED, CUDA_ERROR_PROFILER_NOT_INITIALIZED,
        CUDA_ERROR_PROFILER_ALREADY_STARTED, CUDA_ERROR_PROFILER_ALREADY_STOPPED, CUDA_ERROR_STUB_LIBRARY,
        CUDA_ERROR_DEVICE_UNAVAILABLE, CUDA_ERROR_NO_DEVICE, CUDA_ERROR_INVALID_DEVICE,
        CUDA_ERROR_DEVICE_NOT_LICENSED, CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_INVALID_CONTEXT,
        CUDA_ERROR_CONTEXT_ALREADY_CURRENT, CUDA_ERROR_MAP_FAILED, CUDA_ERROR_UNMAP_FAILED,
        CUDA_ERROR_ARRAY_IS_MAPPED, CUDA_ERROR_ALREADY_MAPPED, CUDA_ERROR_NO_BINARY_FOR_GPU,
        CUDA_ERROR_ALREADY_ACQUIRED, CUDA_ERROR_NOT_MAPPED, CUDA_ERROR_NOT_MAPPED_AS_ARRAY,
        CUDA_ERROR_NOT_MAPPED_AS_POINTER, CUDA_ERROR_ECC_UNCORRECTABLE, CUDA_ERROR_UNSUPPORTED_LIMIT,
        CUDA_ERROR_CONTEXT_ALREADY_IN_USE, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, CUDA_ERROR_INVALID_PTX,
        CUDA_ERROR_INVALID_GRAPHICS_CONTEXT, CUDA_ERROR_NVLINK_UNCORRECTABLE,
        CUDA_ERROR_JIT_COMPILER_NOT_FOUND, CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
        CUDA_ERROR_JIT_COMPILATION_DISABLED, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY,
        CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC, CUDA_ERROR_INVALID_SOURCE, CUDA_ERROR_FILE_NOT_FOUND,
        CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, CUDA_ERROR_SHARED_OBJECT_INIT_FAILED,
        CUDA_ERROR_OPERATING_SYSTEM, CUDA_ERROR_INVALID_HANDLE, CUDA_ERROR_ILLEGAL_STATE,
        CUDA_ERROR_LOSSY_QUERY, CUDA_ERROR_NOT_FOUND, CUDA_ERROR_NOT_READY, CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, CUDA_ERROR_LAUNCH_TIMEOUT,
        CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
        CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE,
        CUDA_ERROR_CONTEXT_IS_DESTROYED, CUDA_ERROR_ASSERT, CUDA_ERROR_TOO_MANY_PEERS,
        CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED,
        CUDA_ERROR_HARDWARE_STACK_ERROR, CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS,
        CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC, CUDA_ERROR_LAUNCH_FAILED,
        CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, CUDA_ERROR_NOT_PERMITTED, CUDA_ERROR_NOT_SUPPORTED,
        CUDA_ERROR_SYSTEM_NOT_READY, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
        CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, CUDA_ERROR_MPS_CONNECTION_FAILED,
        CUDA_ERROR_MPS_RPC_FAILURE, CUDA_ERROR_MPS_SERVER_NOT_READY, CUDA_ERROR_MPS_MAX_CLIENTS_REACHED,
        CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED, CUDA_ERROR_MPS_CLIENT_TERMINATED,
        CUDA_ERROR_CDP_NOT_SUPPORTED, CUDA_ERROR_CDP_VERSION_MISMATCH, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
        CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, CUDA_ERROR_STREAM_CAPTURE_MERGE,
        CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
        CUDA_ERROR_STREAM_CAPTURE_ISOLATION, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, CUDA_ERROR_CAPTURED_EVENT,
        CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, CUDA_ERROR_TIMEOUT, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
        CUDA_ERROR_EXTERNAL_DEVICE, CUDA_ERROR_INVALID_CLUSTER_SIZE, CUDA_ERROR_FUNCTION_NOT_LOADED,
        CUDA_ERROR_INVALID_RESOURCE_TYPE, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, CUDA_ERROR_UNKNOWN);
    variants!(CUdevice_P2PAttribute_enum:
        CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED,
        CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_ACCESS_SUPPORTED,
        CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED);
    variants!(CUresourceViewFormat_enum:
        CU_RES_VIEW_FORMAT_NONE, CU_RES_VIEW_FORMAT_UINT_1X8, CU_RES_VIEW_FORMAT_UINT_2X8,
        CU_RES_VIEW_FORMAT_UINT_4X8, CU_RES_VIEW_FORMAT_SINT_1X8, CU_RES_VIEW_FORMAT_SINT_2X8,
        CU_RES_VIEW_FORMAT_SINT_4X8, CU_RES_VIEW_FORMAT_UINT_1X16, CU_RES_VIEW_FORMAT_UINT_2X16,
        CU_RES_VIEW_FORMAT_UINT_4X16, CU_RES_VIEW_FORMAT_SINT_1X16, CU_RES_VIEW_FORMAT_SINT_2X16,
        CU_RES_VIEW_FORMAT_SINT_4X16, CU_RES_VIEW_FORMAT_UINT_1X32, CU_RES_VIEW_FORMAT_UINT_2X32,
        CU_RES_VIEW_FORMAT_UINT_4X32, CU_RES_VIEW_FORMAT_SINT_1X32, CU_RES_VIEW_FORMAT_SINT_2X32,
        CU_RES_VIEW_FORMAT_SINT_4X32, CU_RES_VIEW_FORMAT_FLOAT_1X16, CU_RES_VIEW_FORMAT_FLOAT_2X16,
        CU_RES_VIEW_FORMAT_FLOAT_4X16, CU_RES_VIEW_FORMAT_FLOAT_1X32, CU_RES_VIEW_FORMAT_FLOAT_2X32,
        CU_RES_VIEW_FORMAT_FLOAT_4X32, CU_RES_VIEW_FORMAT_UNSIGNED_BC1, CU_RES_VIEW_FORMAT_UNSIGNED_BC2,
        CU_RES_VIEW_FORMAT_UNSIGNED_BC3, CU_RES_VIEW_FORMAT_UNSIGNED_BC4, CU_RES_VIEW_FORMAT_SIGNED_BC4,
        CU_RES_VIEW_FORMAT_UNSIGNED_BC5, CU_RES_VIEW_FORMAT_SIGNED_BC5, CU_RES_VIEW_FORMAT_UNSIGNED_BC6H,
        CU_RES_VIEW_FORMAT_SIGNED_BC6H, CU_RES_VIEW_FORMAT_UNSIGNED_BC7);
    variants!(CUtensorMapDataType_enum:
        CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16, CU_TENSOR_MAP_DATA_TYPE_UINT32,
        CU_TENSOR_MAP_DATA_TYPE_INT32, CU_TENSOR_MAP_DATA_TYPE_UINT64, CU_TENSOR_MAP_DATA_TYPE_INT64,
        CU_TENSOR_MAP_DATA_TYPE_FLOAT16, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ,
        CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ);
    variants!(CUtensorMapInterleave_enum:
        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_INTERLEAVE_16B, CU_TENSOR_MAP_INTERLEAVE_32B);
    variants!(CUtensorMapSwizzle_enum:
        CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_SWIZZLE_32B, CU_TENSOR_MAP_SWIZZLE_64B,
        CU_TENSOR_MAP_SWIZZLE_128B);
    variants!(CUtensorMapL2promotion_enum:
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_L2_PROMOTION_L2_64B,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
    variants!(CUtensorMapFloatOOBfill_enum:
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);
    variants!(CUDA_POINTER_ATTRIBUTE_ACCESS_FLAGS_enum:
        CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE, CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ,
        CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE);
    variants!(CUexternalMemoryHandleType_enum:
        CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32,
        CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT, CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP,
        CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE, CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE,
        CU_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_RESOURCE_KMT, CU_EXTERNAL_MEMORY_HANDLE_TYPE_NVSCIBUF);
    variants!(CUexternalSemaphoreHandleType_enum:
        CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD, CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32,
        CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_KMT, CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE,
        CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_FENCE, CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_NVSCISYNC,
        CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_KEYED_MUTEX,
        CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_KEYED_MUTEX_KMT,
        CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
        CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32);
    variants!(CUmemAllocationHandleType_enum:
        CU_MEM_HANDLE_TYPE_NONE, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CU_MEM_HANDLE_TYPE_WIN32,
        CU_MEM_HANDLE_TYPE_WIN32_KMT, CU_MEM_HANDLE_TYPE_FABRIC, CU_MEM_HANDLE_TYPE_MAX);
    variants!(CUmemAccess_flags_enum:
        CU_MEM_ACCESS_FLAGS_PROT_NONE, CU_MEM_ACCESS_FLAGS_PROT_READ, CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        CU_MEM_ACCESS_FLAGS_PROT_MAX);
    variants!(CUmemLocationType_enum:
        CU_MEM_LOCATION_TYPE_INVALID, CU_MEM_LOCATION_TYPE_DEVICE, CU_MEM_LOCATION_TYPE_HOST,
        CU_MEM_LOCATION_TYPE_HOST_NUMA, CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT, CU_MEM_LOCATION_TYPE_MAX);
    variants!(CUmemAllocationType_enum:
        CU_MEM_ALLOCATION_TYPE_INVALID, CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_ALLOCATION_TYPE_MAX);
    variants!(CUmemAllocationGranularity_flags_enum:
        CU_MEM_ALLOC_GRANULARITY_MINIMUM, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    variants!(CUmemRangeHandleType_enum:
        CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, CU_MEM_RANGE_HANDLE_TYPE_MAX);
    variants!(CUarraySparseSubresourceType_enum:
        CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_SPARSE_LEVEL, CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL);
    variants!(CUmemOperationType_enum:
        CU_MEM_OPERATION_TYPE_MAP, CU_MEM_OPERATION_TYPE_UNMAP);
    variants!(CUmemHandleType_enum:
        CU_MEM_HANDLE_TYPE_GENERIC);
    variants!(CUmemAllocationCompType_enum:
        CU_MEM_ALLOCATION_COMP_NONE, CU_MEM_ALLOCATION_COMP_GENERIC);
    variants!(CUmulticastGranularity_flags_enum:
        CU_MULTICAST_GRANULARITY_MINIMUM, CU_MULTICAST_GRANULARITY_RECOMMENDED);
    variants!(CUgraphExecUpdateResult_enum:
        CU_GRAPH_EXEC_UPDATE_SUCCESS, CU_GRAPH_EXEC_UPDATE_ERROR, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED,
        CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, CU_GRAPH_EXEC_UPDATE_ERROR_FUNCTION_CHANGED,
        CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED,
        CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE, CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED);
    variants!(CUmemPool_attribute_enum:
        CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES, CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC,
        CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
        CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH,
        CU_MEMPOOL_ATTR_USED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_HIGH);
    variants!(CUgraphMem_attribute_enum:
        CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH,
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
    variants!(CUflushGPUDirectRDMAWritesOptions_enum:
        CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST, CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_MEMOPS);
    variants!(CUGPUDirectRDMAWritesOrdering_enum:
        CU_GPU_DIRECT_RDMA_WRITES_ORDERING_NONE, CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER,
        CU_GPU_DIRECT_RDMA_WRITES_ORDERING_ALL_DEVICES);
    variants!(CUflushGPUDirectRDMAWritesScope_enum:
        CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER, CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES);
    variants!(CUflushGPUDirectRDMAWritesTarget_enum:
        CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX);
    variants!(CUgraphDebugDot_flags_enum:
        CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE, CU_GRAPH_DEBUG_DOT_FLAGS_RUNTIME_TYPES,
        CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_PARAMS, CU_GRAPH_DEBUG_DOT_FLAGS_MEMCPY_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_MEMSET_NODE_PARAMS, CU_GRAPH_DEBUG_DOT_FLAGS_HOST_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS, CU_GRAPH_DEBUG_DOT_FLAGS_EXT_SEMAS_SIGNAL_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_EXT_SEMAS_WAIT_NODE_PARAMS, CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_ATTRIBUTES,
        CU_GRAPH_DEBUG_DOT_FLAGS_HANDLES, CU_GRAPH_DEBUG_DOT_FLAGS_MEM_ALLOC_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_MEM_FREE_NODE_PARAMS, CU_GRAPH_DEBUG_DOT_FLAGS_BATCH_MEM_OP_NODE_PARAMS,
        CU_GRAPH_DEBUG_DOT_FLAGS_EXTRA_TOPO_INFO, CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS);
    variants!(CUuserObject_flags_enum:
        CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    variants!(CUuserObjectRetain_flags_enum:
        CU_GRAPH_USER_OBJECT_MOVE);
    variants!(CUgraphInstantiate_flags_enum:
        CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH, CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD,
        CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH, CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
    variants!(CUdeviceNumaConfig_enum:
        CU_DEVICE_NUMA_CONFIG_NONE, CU_DEVICE_NUMA_CONFIG_NUMA_NODE);
    variants!(CUmoduleLoadingMode_enum:
        CU_MODULE_EAGER_LOADING, CU_MODULE_LAZY_LOADING);
    variants!(CUfunctionLoadingState_enum:
        CU_FUNCTION_LOADING_STATE_UNLOADED, CU_FUNCTION_LOADING_STATE_LOADED, CU_FUNCTION_LOADING_STATE_MAX);
    variants!(CUcoredumpSettings_enum:
        CU_COREDUMP_ENABLE_ON_EXCEPTION, CU_COREDUMP_TRIGGER_HOST, CU_COREDUMP_LIGHTWEIGHT,
        CU_COREDUMP_ENABLE_USER_TRIGGER, CU_COREDUMP_FILE, CU_COREDUMP_PIPE, CU_COREDUMP_MAX);
    variants!(CUgreenCtxCreate_flags:
        CU_GREEN_CTX_DEFAULT_STREAM);
    variants!(CUdevResourceType:
        CU_DEV_RESOURCE_TYPE_INVALID, CU_DEV_RESOURCE_TYPE_SM);
    variants!(nvrtcResult:
        NVRTC_SUCCESS, NVRTC_ERROR_OUT_OF_MEMORY, NVRTC_ERROR_PROGRAM_CREATION_FAILURE,
        NVRTC_ERROR_INVALID_INPUT, NVRTC_ERROR_INVALID_PROGRAM, NVRTC_ERROR_INVALID_OPTION,
        NVRTC_ERROR_COMPILATION, NVRTC_ERROR_BUILTIN_OPERATION_FAILURE,
        NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION, NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION,
        NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID, NVRTC_ERROR_INTERNAL_ERROR);
}

mod cusolver_sys {
    use cusafe::cusolver_sys::{
        CUBLAS_VERSION, CUBLAS_VER_BUILD, CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH,
        CUSOLVER_VERSION, CUSOLVER_VER_BUILD, CUSOLVER_VER_MAJOR, CUSOLVER_VER_MINOR, CUSOLVER_VER_PATCH,
        cuComplex, cuDoubleComplex, cuFloatComplex, cublasAsumEx, cublasAsumEx_64, cublasAtomicsMode_t,
        cublasAxpyEx, cublasAxpyEx_64, cublasCaxpy_v2, cublasCaxpy_v2_64, cublasCcopy_v2, cublasCcopy_v2_64,
        cublasCdgmm, cublasCdgmm_64, cublasCdotc_v2, cublasCdotc_v2_64, cublasCdotu_v2, cublasCdotu_v2_64,
        cublasCgbmv_v2, cublasCgbmv_v2_64, cublasCgeam, cublasCgeam_64, cublasCgelsBatched, cublasCgemm3m,
        cublasCgemm3mBatched, cublasCgemm3mBatched_64, cublasCgemm3mEx, cublasCgemm3mEx_64,
        cublasCgemm3mStridedBatched, cublasCgemm3mStridedBatched_64, cublasCgemm3m_64, cublasCgemmBatched,
        cublasCgemmBatched_64, cublasCgemmEx, cublasCgemmEx_64, cublasCgemmStridedBatched,
        cublasCgemmStridedBatched_64, cublasCgemm_v2, cublasCgemm_v2_64, cublasCgemvBatched,
        cublasCgemvBatched_64, cublasCgemvStridedBatched, cublasCgemvStridedBatched_64, cublasCgemv_v2,
        cublasCgemv_v2_64, cublasCgeqrfBatched, cublasCgerc_v2, cublasCgerc_v2_64, cublasCgeru_v2,
        cublasCgeru_v2_64, cublasCgetrfBatched, cublasCgetriBatched, cublasCgetrsBatched, cublasChbmv_v2,
        cublasChbmv_v2_64, cublasChemm_v2, cublasChemm_v2_64, cublasChemv_v2, cublasChemv_v2_64,
        cublasCher2_v2, cublasCher2_v2_64, cublasCher2k_v2, cublasCher2k_v2_64, cublasCher_v2,
        cublasCher_v2_64, cublasCherk3mEx, cublasCherk3mEx_64, cublasCherkEx, cublasCherkEx_64,
        cublasCherk_v2, cublasCherk_v2_64, cublasCherkx, cublasCherkx_64, cublasChpmv_v2, cublasChpmv_v2_64,
        cublasChpr2_v2, cublasChpr2_v2_64, cublasChpr_v2, cublasChpr_v2_64, cublasCmatinvBatched,
        cublasComputeType_t, cublasContext, cublasCopyEx, cublasCopyEx_64, cublasCreate_v2, cublasCrot_v2,
        cublasCrot_v2_64, cublasCrotg_v2, cublasCscal_v2, cublasCscal_v2_64, cublasCsrot_v2,
        cublasCsrot_v2_64, cublasCsscal_v2, cublasCsscal_v2_64, cublasCswap_v2, cublasCswap_v2_64,
        cublasCsymm_v2, cublasCsymm_v2_64, cublasCsymv_v2, cublasCsymv_v2_64, cublasCsyr2_v2,
        cublasCsyr2_v2_64, cublasCsyr2k_v2, cublasCsyr2k_v2_64, cublasCsyr_v2, cublasCsyr_v2_64,
        cublasCsyrk3mEx, cublasCsyrk3mEx_64, cublasCsyrkEx, cublasCsyrkEx_64, cublasCsyrk_v2,
        cublasCsyrk_v2_64, cublasCsyrkx, cublasCsyrkx_64, cublasCtbmv_v2, cublasCtbmv_v2_64, cublasCtbsv_v2,
        cublasCtbsv_v2_64, cublasCtpmv_v2, cublasCtpmv_v2_64, cublasCtpsv_v2, cublasCtpsv_v2_64, cublasCtpttr,
        cublasCtrmm_v2, cublasCtrmm_v2_64, cublasCtrmv_v2, cublasCtrmv_v2_64, cublasCtrsmBatched,
        cublasCtrsmBatched_64, cublasCtrsm_v2, cublasCtrsm_v2_64, cublasCtrsv_v2, cublasCtrsv_v2_64,
        cublasCtrttp, cublasDasum_v2, cublasDasum_v2_64, cublasDataType_t, cublasDaxpy_v2, cublasDaxpy_v2_64,
        cublasDcopy_v2, cublasDcopy_v2_64, cublasDdgmm, cublasDdgmm_64, cublasDdot_v2, cublasDdot_v2_64,
        cublasDestroy_v2, cublasDgbmv_v2, cublasDgbmv_v2_64, cublasDgeam, cublasDgeam_64, cublasDgelsBatched,
        cublasDgemmBatched, cublasDgemmBatched_64, cublasDgemmGroupedBatched, cublasDgemmGroupedBatched_64,
        cublasDgemmStridedBatched, cublasDgemmStridedBatched_64, cublasDgemm_v2, cublasDgemm_v2_64,
        cublasDgemvBatched, cublasDgemvBatched_64, cublasDgemvStridedBatched, cublasDgemvStridedBatched_64,
        cublasDgemv_v2, cublasDgemv_v2_64, cublasDgeqrfBatched, cublasDger_v2, cublasDger_v2_64,
        cublasDgetrfBatched, cublasDgetriBatched, cublasDgetrsBatched, cublasDiagType_t, cublasDmatinvBatched,
        cublasDnrm2_v2, cublasDnrm2_v2_64, cublasDotEx, cublasDotEx_64, cublasDotcEx, cublasDotcEx_64,
        cublasDrot_v2, cublasDrot_v2_64, cublasDrotg_v2, cublasDrotm_v2, cublasDrotm_v2_64, cublasDrotmg_v2,
        cublasDsbmv_v2, cublasDsbmv_v2_64, cublasDscal_v2, cublasDscal_v2_64, cublasDspmv_v2,
        cublasDspmv_v2_64, cublasDspr2_v2, cublasDspr2_v2_64, cublasDspr_v2, cublasDspr_v2_64, cublasDswap_v2,
        cublasDswap_v2_64, cublasDsymm_v2, cublasDsymm_v2_64, cublasDsymv_v2, cublasDsymv_v2_64,
        cublasDsyr2_v2, cublasDsyr2_v2_64, cublasDsyr2k_v2, cublasDsyr2k_v2_64, cublasDsyr_v2,
        cublasDsyr_v2_64, cublasDsyrk_v2, cublasDsyrk_v2_64, cublasDsyrkx, cublasDsyrkx_64, cublasDtbmv_v2,
        cublasDtbmv_v2_64, cublasDtbsv_v2, cublasDtbsv_v2_64, cublasDtpmv_v2, cublasDtpmv_v2_64,
        cublasDtpsv_v2, cublasDtpsv_v2_64, cublasDtpttr, cublasDtrmm_v2, cublasDtrmm_v2_64, cublasDtrmv_v2,
        cublasDtrmv_v2_64, cublasDtrsmBatched, cublasDtrsmBatched_64, cublasDtrsm_v2, cublasDtrsm_v2_64,
        cublasDtrsv_v2, cublasDtrsv_v2_64, cublasDtrttp, cublasDzasum_v2, cublasDzasum_v2_64, cublasDznrm2_v2,
        cublasDznrm2_v2_64, cublasEmulationStrategy_t, cublasFillMode_t, cublasGemmAlgo_t,
        cublasGemmBatchedEx, cublasGemmBatchedEx_64, cublasGemmEx, cublasGemmEx_64,
        cublasGemmGroupedBatchedEx, cublasGemmGroupedBatchedEx_64, cublasGemmStridedBatchedEx,
        cublasGemmStridedBatchedEx_64, cublasGetAtomicsMode, cublasGetCudartVersion,
        cublasGetEmulationStrategy, cublasGetLoggerCallback, cublasGetMathMode, cublasGetMatrix,
        cublasGetMatrixAsync, cublasGetMatrixAsync_64, cublasGetMatrix_64, cublasGetPointerMode_v2,
        cublasGetProperty, cublasGetSmCountTarget, cublasGetStatusName, cublasGetStatusString,
        cublasGetStream_v2, cublasGetVector, cublasGetVectorAsync, cublasGetVectorAsync_64,
        cublasGetVector_64, cublasGetVersion_v2, cublasHandle_t, cublasIamaxEx, cublasIamaxEx_64,
        cublasIaminEx, cublasIaminEx_64, cublasIcamax_v2, cublasIcamax_v2_64, cublasIcamin_v2,
        cublasIcamin_v2_64, cublasIdamax_v2, cublasIdamax_v2_64, cublasIdamin_v2, cublasIdamin_v2_64,
        cublasIsamax_v2, cublasIsamax_v2_64, cublasIsamin_v2, cublasIsamin_v2_64, cublasIzamax_v2,
        cublasIzamax_v2_64, cublasIzamin_v2, cublasIzamin_v2_64, cublasLogCallback, cublasLoggerConfigure,
        cublasMath_t, cublasNrm2Ex, cublasNrm2Ex_64, cublasOperation_t, cublasPointerMode_t, cublasRotEx,
        cublasRotEx_64, cublasRotgEx, cublasRotmEx, cublasRotmEx_64, cublasRotmgEx, cublasSasum_v2,
        cublasSasum_v2_64, cublasSaxpy_v2, cublasSaxpy_v2_64, cublasScalEx, cublasScalEx_64, cublasScasum_v2,
        cublasScasum_v2_64, cublasScnrm2_v2, cublasScnrm2_v2_64, cublasScopy_v2, cublasScopy_v2_64,
        cublasSdgmm, cublasSdgmm_64, cublasSdot_v2, cublasSdot_v2_64, cublasSetAtomicsMode,
        cublasSetEmulationStrategy, cublasSetLoggerCallback, cublasSetMathMode, cublasSetMatrix,
        cublasSetMatrixAsync, cublasSetMatrixAsync_64, cublasSetMatrix_64, cublasSetPointerMode_v2,
        cublasSetSmCountTarget, cublasSetStream_v2, cublasSetVector, cublasSetVectorAsync,
        cublasSetVectorAsync_64, cublasSetVector_64, cublasSetWorkspace_v2, cublasSgbmv_v2, cublasSgbmv_v2_64,
        cublasSgeam, cublasSgeam_64, cublasSgelsBatched, cublasSgemmBatched, cublasSgemmBatched_64,
        cublasSgemmEx, cublasSgemmEx_64, cublasSgemmGroupedBatched, cublasSgemmGroupedBatched_64,
        cublasSgemmStridedBatched, cublasSgemmStridedBatched_64, cublasSgemm_v2, cublasSgemm_v2_64,
        cublasSgemvBatched, cublasSgemvBatched_64, cublasSgemvStridedBatched, cublasSgemvStridedBatched_64,
        cublasSgemv_v2, cublasSgemv_v2_64, cublasSgeqrfBatched, cublasSger_v2, cublasSger_v2_64,
        cublasSgetrfBatched, cublasSgetriBatched, cublasSgetrsBatched, cublasSideMode_t, cublasSmatinvBatched,
        cublasSnrm2_v2, cublasSnrm2_v2_64, cublasSrot_v2, cublasSrot_v2_64, cublasSrotg_v2, cublasSrotm_v2,
        cublasSrotm_v2_64, cublasSrotmg_v2, cublasSsbmv_v2, cublasSsbmv_v2_64, cublasSscal_v2,
        cublasSscal_v2_64, cublasSspmv_v2, cublasSspmv_v2_64, cublasSspr2_v2, cublasSspr2_v2_64,
        cublasSspr_v2, cublasSspr_v2_64, cublasSswap_v2, cublasSswap_v2_64, cublasSsymm_v2, cublasSsymm_v2_64,
        cublasSsymv_v2, cublasSsymv_v2_64, cublasSsyr2_v2, cublasSsyr2_v2_64, cublasSsyr2k_v2,
        cublasSsyr2k_v2_64, cublasSsyr_v2, cublasSsyr_v2_64, cublasSsyrk_v2, cublasSsyrk_v2_64, cublasSsyrkx,
        cublasSsyrkx_64, cublasStatus_t, cublasStbmv_v2, cublasStbmv_v2_64, cublasStbsv_v2, cublasStbsv_v2_64,
        cublasStpmv_v2, cublasStpmv_v2_64, cublasStpsv_v2, cublasStpsv_v2_64, cublasStpttr, cublasStrmm_v2,
        cublasStrmm_v2_64, cublasStrmv_v2, cublasStrmv_v2_64, cublasStrsmBatched, cublasStrsmBatched_64,
        cublasStrsm_v2, cublasStrsm_v2_64, cublasStrsv_v2, cublasStrsv_v2_64, cublasStrttp, cublasSwapEx,
        cublasSwapEx_64, cublasUint8gemmBias, cublasXerbla, cublasZaxpy_v2, cublasZaxpy_v2_64, cublasZcopy_v2,
        cublasZcopy_v2_64, cublasZdgmm, cublasZdgmm_64, cublasZdotc_v2, cublasZdotc_v2_64, cublasZdotu_v2,
        cublasZdotu_v2_64, cublasZdrot_v2, cublasZdrot_v2_64, cublasZdscal_v2, cublasZdscal_v2_64,
        cublasZgbmv_v2, cublasZgbmv_v2_64, cublasZgeam, cublasZgeam_64, cublasZgelsBatched, cublasZgemm3m,
        cublasZgemm3m_64, cublasZgemmBatched, cublasZgemmBatched_64, cublasZgemmStridedBatched,
        cublasZgemmStridedBatched_64, cublasZgemm_v2, cublasZgemm_v2_64, cublasZgemvBatched,
        cublasZgemvBatched_64, cublasZgemvStridedBatched, cublasZgemvStridedBatched_64, cublasZgemv_v2,
        cublasZgemv_v2_64, cublasZgeqrfBatched, cublasZgerc_v2, cublasZgerc_v2_64, cublasZgeru_v2,
        cublasZgeru_v2_64, cublasZgetrfBatched, cublasZgetriBatched, cublasZgetrsBatched, cublasZhbmv_v2,
        cublasZhbmv_v2_64, cublasZhemm_v2, cublasZhemm_v2_64, cublasZhemv_v2, cublasZhemv_v2_64,
        cublasZher2_v2, cublasZher2_v2_64, cublasZher2k_v2, cublasZher2k_v2_64, cublasZher_v2,
        cublasZher_v2_64, cublasZherk_v2, cublasZherk_v2_64, cublasZherkx, cublasZherkx_64, cublasZhpmv_v2,
        cublasZhpmv_v2_64, cublasZhpr2_v2, cublasZhpr2_v2_64, cublasZhpr_v2, cublasZhpr_v2_64,
        cublasZmatinvBatched, cublasZrot_v2, cublasZrot_v2_64, cublasZrotg_v2, cublasZscal_v2,
        cublasZscal_v2_64, cublasZswap_v2, cublasZswap_v2_64, cublasZsymm_v2, cublasZsymm_v2_64,
        cublasZsymv_v2, cublasZsymv_v2_64, cublasZsyr2_v2, cublasZsyr2_v2_64, cublasZsyr2k_v2,
        cublasZsyr2k_v2_64, cublasZsyr_v2, cublasZsyr_v2_64, cublasZsyrk_v2, cublasZsyrk_v2_64, cublasZsyrkx,
        cublasZsyrkx_64, cublasZtbmv_v2, cublasZtbmv_v2_64, cublasZtbsv_v2, cublasZtbsv_v2_64, cublasZtpmv_v2,
        cublasZtpmv_v2_64, cublasZtpsv_v2, cublasZtpsv_v2_64, cublasZtpttr, cublasZtrmm_v2, cublasZtrmm_v2_64,
        cublasZtrmv_v2, cublasZtrmv_v2_64, cublasZtrsmBatched, cublasZtrsmBatched_64, cublasZtrsm_v2,
        cublasZtrsm_v2_64, cublasZtrsv_v2, cublasZtrsv_v2_64, cublasZtrttp, cudaDataType, cudaDataType_t,
        cudaStream_t, cusolverAlgMode_t, cusolverDeterministicMode_t, cusolverDirectMode_t, cusolverDnCCgels,
        cusolverDnCCgels_bufferSize, cusolverDnCCgesv, cusolverDnCCgesv_bufferSize, cusolverDnCEgels,
        cusolverDnCEgels_bufferSize, cusolverDnCEgesv, cusolverDnCEgesv_bufferSize, cusolverDnCKgels,
        cusolverDnCKgels_bufferSize, cusolverDnCKgesv, cusolverDnCKgesv_bufferSize, cusolverDnCYgels,
        cusolverDnCYgels_bufferSize, cusolverDnCYgesv, cusolverDnCYgesv_bufferSize, cusolverDnCgebrd,
        cusolverDnCgebrd_bufferSize, cusolverDnCgeqrf, cusolverDnCgeqrf_bufferSize, cusolverDnCgesvd,
        cusolverDnCgesvd_bufferSize, cusolverDnCgesvdaStridedBatched,
        cusolverDnCgesvdaStridedBatched_bufferSize, cusolverDnCgesvdj, cusolverDnCgesvdjBatched,
        cusolverDnCgesvdjBatched_bufferSize, cusolverDnCgesvdj_bufferSize, cusolverDnCgetrf,
        cusolverDnCgetrf_bufferSize, cusolverDnCgetrs, cusolverDnCheevd, cusolverDnCheevd_bufferSize,
        cusolverDnCheevdx, cusolverDnCheevdx_bufferSize, cusolverDnCheevj, cusolverDnCheevjBatched,
        cusolverDnCheevjBatched_bufferSize, cusolverDnCheevj_bufferSize, cusolverDnChegvd,
        cusolverDnChegvd_bufferSize, cusolverDnChegvdx, cusolverDnChegvdx_bufferSize, cusolverDnChegvj,
        cusolverDnChegvj_bufferSize, cusolverDnChetrd, cusolverDnChetrd_bufferSize, cusolverDnClaswp,
        cusolverDnClauum, cusolverDnClauum_bufferSize, cusolverDnContext, cusolverDnCpotrf,
        cusolverDnCpotrfBatched, cusolverDnCpotrf_bufferSize, cusolverDnCpotri, cusolverDnCpotri_bufferSize,
        cusolverDnCpotrs, cusolverDnCpotrsBatched, cusolverDnCreate, cusolverDnCreateGesvdjInfo,
        cusolverDnCreateParams, cusolverDnCreateSyevjInfo, cusolverDnCsytrf, cusolverDnCsytrf_bufferSize,
        cusolverDnCsytri, cusolverDnCsytri_bufferSize, cusolverDnCungbr, cusolverDnCungbr_bufferSize,
        cusolverDnCungqr, cusolverDnCungqr_bufferSize, cusolverDnCungtr, cusolverDnCungtr_bufferSize,
        cusolverDnCunmqr, cusolverDnCunmqr_bufferSize, cusolverDnCunmtr, cusolverDnCunmtr_bufferSize,
        cusolverDnDBgels, cusolverDnDBgels_bufferSize, cusolverDnDBgesv, cusolverDnDBgesv_bufferSize,
        cusolverDnDDgels, cusolverDnDDgels_bufferSize, cusolverDnDDgesv, cusolverDnDDgesv_bufferSize,
        cusolverDnDHgels, cusolverDnDHgels_bufferSize, cusolverDnDHgesv, cusolverDnDHgesv_bufferSize,
        cusolverDnDSgels, cusolverDnDSgels_bufferSize, cusolverDnDSgesv, cusolverDnDSgesv_bufferSize,
        cusolverDnDXgels, cusolverDnDXgels_bufferSize, cusolverDnDXgesv, cusolverDnDXgesv_bufferSize,
        cusolverDnDestroy, cusolverDnDestroyGesvdjInfo, cusolverDnDestroyParams, cusolverDnDestroySyevjInfo,
        cusolverDnDgebrd, cusolverDnDgebrd_bufferSize, cusolverDnDgeqrf, cusolverDnDgeqrf_bufferSize,
        cusolverDnDgesvd, cusolverDnDgesvd_bufferSize, cusolverDnDgesvdaStridedBatched,
        cusolverDnDgesvdaStridedBatched_bufferSize, cusolverDnDgesvdj, cusolverDnDgesvdjBatched,
        cusolverDnDgesvdjBatched_bufferSize, cusolverDnDgesvdj_bufferSize, cusolverDnDgetrf,
        cusolverDnDgetrf_bufferSize, cusolverDnDgetrs, cusolverDnDlaswp, cusolverDnDlauum,
        cusolverDnDlauum_bufferSize, cusolverDnDorgbr, cusolverDnDorgbr_bufferSize, cusolverDnDorgqr,
        cusolverDnDorgqr_bufferSize, cusolverDnDorgtr, cusolverDnDorgtr_bufferSize, cusolverDnDormqr,
        cusolverDnDormqr_bufferSize, cusolverDnDormtr, cusolverDnDormtr_bufferSize, cusolverDnDpotrf,
        cusolverDnDpotrfBatched, cusolverDnDpotrf_bufferSize, cusolverDnDpotri, cusolverDnDpotri_bufferSize,
        cusolverDnDpotrs, cusolverDnDpotrsBatched, cusolverDnDsyevd, cusolverDnDsyevd_bufferSize,
        cusolverDnDsyevdx, cusolverDnDsyevdx_bufferSize, cusolverDnDsyevj, cusolverDnDsyevjBatched,
        cusolverDnDsyevjBatched_bufferSize, cusolverDnDsyevj_bufferSize, cusolverDnDsygvd,
        cusolverDnDsygvd_bufferSize, cusolverDnDsygvdx, cusolverDnDsygvdx_bufferSize, cusolverDnDsygvj,
        cusolverDnDsygvj_bufferSize, cusolverDnDsytrd, cusolverDnDsytrd_bufferSize, cusolverDnDsytrf,
        cusolverDnDsytrf_bufferSize, cusolverDnDsytri, cusolverDnDsytri_bufferSize, cusolverDnFunction_t,
        cusolverDnGeqrf, cusolverDnGeqrf_bufferSize, cusolverDnGesvd, cusolverDnGesvd_bufferSize,
        cusolverDnGetDeterministicMode, cusolverDnGetStream, cusolverDnGetrf, cusolverDnGetrf_bufferSize,
        cusolverDnGetrs, cusolverDnHandle_t, cusolverDnIRSInfos, cusolverDnIRSInfosCreate,
        cusolverDnIRSInfosDestroy, cusolverDnIRSInfosGetMaxIters, cusolverDnIRSInfosGetNiters,
        cusolverDnIRSInfosGetOuterNiters, cusolverDnIRSInfosGetResidualHistory,
        cusolverDnIRSInfosRequestResidual, cusolverDnIRSInfos_t, cusolverDnIRSParams,
        cusolverDnIRSParamsCreate, cusolverDnIRSParamsDestroy, cusolverDnIRSParamsDisableFallback,
        cusolverDnIRSParamsEnableFallback, cusolverDnIRSParamsGetMaxIters, cusolverDnIRSParamsSetMaxIters,
        cusolverDnIRSParamsSetMaxItersInner, cusolverDnIRSParamsSetRefinementSolver,
        cusolverDnIRSParamsSetSolverLowestPrecision, cusolverDnIRSParamsSetSolverMainPrecision,
        cusolverDnIRSParamsSetSolverPrecisions, cusolverDnIRSParamsSetTol, cusolverDnIRSParamsSetTolInner,
        cusolverDnIRSParams_t, cusolverDnIRSXgels, cusolverDnIRSXgels_bufferSize, cusolverDnIRSXgesv,
        cusolverDnIRSXgesv_bufferSize, cusolverDnLoggerCallback_t, cusolverDnLoggerForceDisable,
        cusolverDnLoggerOpenFile, cusolverDnLoggerSetCallback, cusolverDnLoggerSetFile,
        cusolverDnLoggerSetLevel, cusolverDnLoggerSetMask, cusolverDnParams, cusolverDnParams_t,
        cusolverDnPotrf, cusolverDnPotrf_bufferSize, cusolverDnPotrs, cusolverDnSBgels,
        cusolverDnSBgels_bufferSize, cusolverDnSBgesv, cusolverDnSBgesv_bufferSize, cusolverDnSHgels,
        cusolverDnSHgels_bufferSize, cusolverDnSHgesv, cusolverDnSHgesv_bufferSize, cusolverDnSSgels,
        cusolverDnSSgels_bufferSize, cusolverDnSSgesv, cusolverDnSSgesv_bufferSize, cusolverDnSXgels,
        cusolverDnSXgels_bufferSize, cusolverDnSXgesv, cusolverDnSXgesv_bufferSize, cusolverDnSetAdvOptions,
        cusolverDnSetDeterministicMode, cusolverDnSetStream, cusolverDnSgebrd, cusolverDnSgebrd_bufferSize,
        cusolverDnSgeqrf, cusolverDnSgeqrf_bufferSize, cusolverDnSgesvd, cusolverDnSgesvd_bufferSize,
        cusolverDnSgesvdaStridedBatched, cusolverDnSgesvdaStridedBatched_bufferSize, cusolverDnSgesvdj,
        cusolverDnSgesvdjBatched, cusolverDnSgesvdjBatched_bufferSize, cusolverDnSgesvdj_bufferSize,
        cusolverDnSgetrf, cusolverDnSgetrf_bufferSize, cusolverDnSgetrs, cusolverDnSlaswp, cusolverDnSlauum,
        cusolverDnSlauum_bufferSize, cusolverDnSorgbr, cusolverDnSorgbr_bufferSize, cusolverDnSorgqr,
        cusolverDnSorgqr_bufferSize, cusolverDnSorgtr, cusolverDnSorgtr_bufferSize, cusolverDnSormqr,
        cusolverDnSormqr_bufferSize, cusolverDnSormtr, cusolverDnSormtr_bufferSize, cusolverDnSpotrf,
        cusolverDnSpotrfBatched, cusolverDnSpotrf_bufferSize, cusolverDnSpotri, cusolverDnSpotri_bufferSize,
        cusolverDnSpotrs, cusolverDnSpotrsBatched, cusolverDnSsyevd, cusolverDnSsyevd_bufferSize,
        cusolverDnSsyevdx, cusolverDnSsyevdx_bufferSize, cusolverDnSsyevj, cusolverDnSsyevjBatched,
        cusolverDnSsyevjBatched_bufferSize, cusolverDnSsyevj_bufferSize, cusolverDnSsygvd,
        cusolverDnSsygvd_bufferSize, cusolverDnSsygvdx, cusolverDnSsygvdx_bufferSize, cusolverDnSsygvj,
        cusolverDnSsygvj_bufferSize, cusolverDnSsytrd, cusolverDnSsytrd_bufferSize, cusolverDnSsytrf,
        cusolverDnSsytrf_bufferSize, cusolverDnSsytri, cusolverDnSsytri_bufferSize, cusolverDnSyevd,
        cusolverDnSyevd_bufferSize, cusolverDnSyevdx, cusolverDnSyevdx_bufferSize, cusolverDnXgeev,
        cusolverDnXgeev_bufferSize, cusolverDnXgeqrf, cusolverDnXgeqrf_bufferSize, cusolverDnXgesvd,
        cusolverDnXgesvd_bufferSize, cusolverDnXgesvdjGetResidual, cusolverDnXgesvdjGetSweeps,
        cusolverDnXgesvdjSetMaxSweeps, cusolverDnXgesvdjSetSortEig, cusolverDnXgesvdjSetTolerance,
        cusolverDnXgesvdp, cusolverDnXgesvdp_bufferSize, cusolverDnXgesvdr, cusolverDnXgesvdr_bufferSize,
        cusolverDnXgetrf, cusolverDnXgetrf_bufferSize, cusolverDnXgetrs, cusolverDnXlarft,
        cusolverDnXlarft_bufferSize, cusolverDnXpotrf, cusolverDnXpotrf_bufferSize, cusolverDnXpotrs,
        cusolverDnXsyevBatched, cusolverDnXsyevBatched_bufferSize, cusolverDnXsyevd,
        cusolverDnXsyevd_bufferSize, cusolverDnXsyevdx, cusolverDnXsyevdx_bufferSize,
        cusolverDnXsyevjGetResidual, cusolverDnXsyevjGetSweeps, cusolverDnXsyevjSetMaxSweeps,
        cusolverDnXsyevjSetSortEig, cusolverDnXsyevjSetTolerance, cusolverDnXsytrs,
        cusolverDnXsytrs_bufferSize, cusolverDnXtrtri, cusolverDnXtrtri_bufferSize, cusolverDnZCgels,
        cusolverDnZCgels_bufferSize, cusolverDnZCgesv, cusolverDnZCgesv_bufferSize, cusolverDnZEgels,
        cusolverDnZEgels_bufferSize, cusolverDnZEgesv, cusolverDnZEgesv_bufferSize, cusolverDnZKgels,
        cusolverDnZKgels_bufferSize, cusolverDnZKgesv, cusolverDnZKgesv_bufferSize, cusolverDnZYgels,
        cusolverDnZYgels_bufferSize, cusolverDnZYgesv, cusolverDnZYgesv_bufferSize, cusolverDnZZgels,
        cusolverDnZZgels_bufferSize, cusolverDnZZgesv, cusolverDnZZgesv_bufferSize, cusolverDnZgebrd,
        cusolverDnZgebrd_bufferSize, cusolverDnZgeqrf, cusolverDnZgeqrf_bufferSize, cusolverDnZgesvd,
        cusolverDnZgesvd_bufferSize, cusolverDnZgesvdaStridedBatched,
        cusolverDnZgesvdaStridedBatched_bufferSize, cusolverDnZgesvdj, cusolverDnZgesvdjBatched,
        cusolverDnZgesvdjBatched_bufferSize, cusolverDnZgesvdj_bufferSize, cusolverDnZgetrf,
        cusolverDnZgetrf_bufferSize, cusolverDnZgetrs, cusolverDnZheevd, cusolverDnZheevd_bufferSize,
        cusolverDnZheevdx, cusolverDnZheevdx_bufferSize, cusolverDnZheevj, cusolverDnZheevjBatched,
        cusolverDnZheevjBatched_bufferSize, cusolverDnZheevj_bufferSize, cusolverDnZhegvd,
        cusolverDnZhegvd_bufferSize, cusolverDnZhegvdx, cusolverDnZhegvdx_bufferSize, cusolverDnZhegvj,
        cusolverDnZhegvj_bufferSize, cusolverDnZhetrd, cusolverDnZhetrd_bufferSize, cusolverDnZlaswp,
        cusolverDnZlauum, cusolverDnZlauum_bufferSize, cusolverDnZpotrf, cusolverDnZpotrfBatched,
        cusolverDnZpotrf_bufferSize, cusolverDnZpotri, cusolverDnZpotri_bufferSize, cusolverDnZpotrs,
        cusolverDnZpotrsBatched, cusolverDnZsytrf, cusolverDnZsytrf_bufferSize, cusolverDnZsytri,
        cusolverDnZsytri_bufferSize, cusolverDnZungbr, cusolverDnZungbr_bufferSize, cusolverDnZungqr,
        cusolverDnZungqr_bufferSize, cusolverDnZungtr, cusolverDnZungtr_bufferSize, cusolverDnZunmqr,
        cusolverDnZunmqr_bufferSize, cusolverDnZunmtr, cusolverDnZunmtr_bufferSize, cusolverEigMode_t,
        cusolverEigRange_t, cusolverEigType_t, cusolverGetProperty, cusolverGetVersion,
        cusolverIRSRefinement_t, cusolverNorm_t, cusolverPrecType_t, cusolverStatus_t, cusolverStorevMode_t,
        cusolver_int_t, double2, float2, gesvdjInfo, gesvdjInfo_t, libraryPropertyType, libraryPropertyType_t,
        syevjInfo, syevjInfo_t
    };
    variants!(cudaDataType_t:
        CUDA_R_16F, CUDA_C_16F, CUDA_R_16BF, CUDA_C_16BF, CUDA_R_32F, CUDA_C_32F, CUDA_R_64F, CUDA_C_64F,
        CUDA_R_4I, CUDA_C_4I, CUDA_R_4U, CUDA_C_4U, CUDA_R_8I, CUDA_C_8I, CUDA_R_8U, CUDA_C_8U, CUDA_R_16I,
        CUDA_C_16I, CUDA_R_16U, CUDA_C_16U, CUDA_R_32I, CUDA_C_32I, CUDA_R_32U, CUDA_C_32U, CUDA_R_64I,
        CUDA_C_64I, CUDA_R_64U, CUDA_C_64U, CUDA_R_8F_E4M3, CUDA_R_8F_E5M2);
    variants!(libraryPropertyType_t:
        MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL);
    variants!(cublasStatus_t:
        CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_NOT_INITIALIZED, CUBLAS_STATUS_ALLOC_FAILED,
        CUBLAS_STATUS_INVALID_VALUE, CUBLAS_STATUS_ARCH_MISMATCH, CUBLAS_STATUS_MAPPING_ERROR,
        CUBLAS_STATUS_EXECUTION_FAILED, CUBLAS_STATUS_INTERNAL_ERROR, CUBLAS_STATUS_NOT_SUPPORTED,
        CUBLAS_STATUS_LICENSE_ERROR);
    variants!(cublasFillMode_t:
        CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER, CUBLAS_FILL_MODE_FULL);
    variants!(cublasDiagType_t:
        CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT);
    variants!(cublasSideMode_t:
        CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT);
    variants!(cublasOperation_t:
        CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C, CUBLAS_OP_HERMITAN, CUBLAS_OP_CONJG);
    variants!(cublasPointerMode_t:
        CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE);
    variants!(cublasAtomicsMode_t:
        CUBLAS_ATOMICS_NOT_ALLOWED, CUBLAS_ATOMICS_ALLOWED);
    variants!(cublasGemmAlgo_t:
        CUBLAS_GEMM_DFALT, CUBLAS_GEMM_DEFAULT, CUBLAS_GEMM_ALGO0, CUBLAS_GEMM_ALGO1, CUBLAS_GEMM_ALGO2,
        CUBLAS_GEMM_ALGO3, CUBLAS_GEMM_ALGO4, CUBLAS_GEMM_ALGO5, CUBLAS_GEMM_ALGO6, CUBLAS_GEMM_ALGO7,
        CUBLAS_GEMM_ALGO8, CUBLAS_GEMM_ALGO9, CUBLAS_GEMM_ALGO10, CUBLAS_GEMM_ALGO11, CUBLAS_GEMM_ALGO12,
        CUBLAS_GEMM_ALGO13, CUBLAS_GEMM_ALGO14, CUBLAS_GEMM_ALGO15, CUBLAS_GEMM_ALGO16, CUBLAS_GEMM_ALGO17,
        CUBLAS_GEMM_ALGO18, CUBLAS_GEMM_ALGO19, CUBLAS_GEMM_ALGO20, CUBLAS_GEMM_ALGO21, CUBLAS_GEMM_ALGO22,
        CUBLAS_GEMM_ALGO23, CUBLAS_GEMM_DEFAULT_TENSOR_OP, CUBLAS_GEMM_DFALT_TENSOR_OP,
        CUBLAS_GEMM_ALGO0_TENSOR_OP, CUBLAS_GEMM_ALGO1_TENSOR_OP, CUBLAS_GEMM_ALGO2_TENSOR_OP,
        CUBLAS_GEMM_ALGO3_TENSOR_OP, CUBLAS_GEMM_ALGO4_TENSOR_OP, CUBLAS_GEMM_ALGO5_TENSOR_OP,
        CUBLAS_GEMM_ALGO6_TENSOR_OP, CUBLAS_GEMM_ALGO7_TENSOR_OP, CUBLAS_GEMM_ALGO8_TENSOR_OP,
        CUBLAS_GEMM_ALGO9_TENSOR_OP, CUBLAS_GEMM_ALGO10_TENSOR_OP, CUBLAS_GEMM_ALGO11_TENSOR_OP,
        CUBLAS_GEMM_ALGO12_TENSOR_OP, CUBLAS_GEMM_ALGO13_TENSOR_OP, CUBLAS_GEMM_ALGO14_TENSOR_OP,
        CUBLAS_GEMM_ALGO15_TENSOR_OP);
    variants!(cublasMath_t:
        CUBLAS_DEFAULT_MATH, CUBLAS_TENSOR_OP_MATH, CUBLAS_PEDANTIC_MATH, CUBLAS_TF32_TENSOR_OP_MATH,
        CUBLAS_FP32_EMULATED_BF16X9_MATH, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    variants!(cublasComputeType_t:
        CUBLAS_COMPUTE_16F, CUBLAS_COMPUTE_16F_PEDANTIC, CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC,
        CUBLAS_COMPUTE_32F_FAST_16F, CUBLAS_COMPUTE_32F_FAST_16BF, CUBLAS_COMPUTE_32F_FAST_TF32,
        CUBLAS_COMPUTE_32F_EMULATED_16BFX9, CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC,
        CUBLAS_COMPUTE_32I, CUBLAS_COMPUTE_32I_PEDANTIC);
    variants!(cublasEmulationStrategy_t:
        CUBLAS_EMULATION_STRATEGY_DEFAULT, CUBLAS_EMULATION_STRATEGY_PERFORMANT,
        CUBLAS_EMULATION_STRATEGY_EAGER);
    variants!(cusolverDnFunction_t:
        CUSOLVERDN_GETRF, CUSOLVERDN_POTRF);
    variants!(cusolverDeterministicMode_t:
        CUSOLVER_DETERMINISTIC_RESULTS, CUSOLVER_ALLOW_NON_DETERMINISTIC_RESULTS);
    variants!(cusolverStatus_t:
        CUSOLVER_STATUS_SUCCESS, CUSOLVER_STATUS_NOT_INITIALIZED, CUSOLVER_STATUS_ALLOC_FAILED,
        CUSOLVER_STATUS_INVALID_VALUE, CUSOLVER_STATUS_ARCH_MISMATCH, CUSOLVER_STATUS_MAPPING_ERROR,
        CUSOLVER_STATUS_EXECUTION_FAILED, CUSOLVER_STATUS_INTERNAL_ERROR,
        CUSOLVER_STATUS_MATRIX_TYPE_NOT_SUPPORTED, CUSOLVER_STATUS_NOT_SUPPORTED, CUSOLVER_STATUS_ZERO_PIVOT,
        CUSOLVER_STATUS_INVALID_LICENSE, CUSOLVER_STATUS_IRS_PARAMS_NOT_INITIALIZED,
        CUSOLVER_STATUS_IRS_PARAMS_INVALID, CUSOLVER_STATUS_IRS_PARAMS_INVALID_PREC,
        CUSOLVER_STATUS_IRS_PARAMS_INVALID_REFINE, CUSOLVER_STATUS_IRS_PARAMS_INVALID_MAXITER,
        CUSOLVER_STATUS_IRS_INTERNAL_ERROR, CUSOLVER_STATUS_IRS_NOT_SUPPORTED,
        CUSOLVER_STATUS_IRS_OUT_OF_RANGE, CUSOLVER_STATUS_IRS_NRHS_NOT_SUPPORTED_FOR_REFINE_GMRES,
        CUSOLVER_STATUS_IRS_INFOS_NOT_INITIALIZED, CUSOLVER_STATUS_IRS_INFOS_NOT_DESTROYED,
        CUSOLVER_STATUS_IRS_MATRIX_SINGULAR, CUSOLVER_STATUS_INVALID_WORKSPACE);
    variants!(cusolverEigType_t:
        CUSOLVER_EIG_TYPE_1, CUSOLVER_EIG_TYPE_2, CUSOLVER_EIG_TYPE_3);
    variants!(cusolverEigMode_t:
        CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR);
    variants!(cusolverEigRange_t:
        CUSOLVER_EIG_RANGE_ALL, CUSOLVER_EIG_RANGE_I, CUSOLVER_EIG_RANGE_V);
    variants!(cusolverNorm_t:
        CUSOLVER_INF_NORM, CUSOLVER_MAX_NORM, CUSOLVER_ONE_NORM, CUSOLVER_FRO_NORM);
    variants!(cusolverIRSRefinement_t:
        CUSOLVER_IRS_REFINE_NOT_SET, CUSOLVER_IRS_REFINE_NONE, CUSOLVER_IRS_REFINE_CLASSICAL,
        CUSOLVER_IRS_REFINE_CLASSICAL_GMRES, CUSOLVER_IRS_REFINE_GMRES, CUSOLVER_IRS_REFINE_GMRES_GMRES,
        CUSOLVER_IRS_REFINE_GMRES_NOPCOND, CUSOLVER_PREC_DD, CUSOLVER_PREC_SS, CUSOLVER_PREC_SHT);
    variants!(cusolverPrecType_t:
        CUSOLVER_R_8I, CUSOLVER_R_8U, CUSOLVER_R_64F, CUSOLVER_R_32F, CUSOLVER_R_16F, CUSOLVER_R_16BF,
        CUSOLVER_R_TF32, CUSOLVER_R_AP, CUSOLVER_C_8I, CUSOLVER_C_8U, CUSOLVER_C_64F, CUSOLVER_C_32F,
        CUSOLVER_C_16F, CUSOLVER_C_16BF, CUSOLVER_C_TF32, CUSOLVER_C_AP);
    variants!(cusolverAlgMode_t:
        CUSOLVER_ALG_0, CUSOLVER_ALG_1, CUSOLVER_ALG_2);
    variants!(cusolverStorevMode_t:
        CUBLAS_STOREV_COLUMNWISE, CUBLAS_STOREV_ROWWISE);
    variants!(cusolverDirectMode_t:
        CUBLAS_DIRECT_FORWARD, CUBLAS_DIRECT_BACKWARD);
}

mod curand_sys {
    use cusafe::curand_sys::{
        CURAND_VERSION, CURAND_VER_BUILD, CURAND_VER_MAJOR, CURAND_VER_MINOR, CURAND_VER_PATCH, cudaStream_t,
        curandCreateGenerator, curandCreateGeneratorHost, curandCreatePoissonDistribution,
        curandDestroyDistribution, curandDestroyGenerator, curandDirectionVectorSet,
        curandDirectionVectorSet_t, curandDirectionVectors32_t, curandDirectionVectors64_t,
        curandDiscreteDistribution_st, curandDiscreteDistribution_t, curandDistributionM2Shift_st,
        curandDistributionM2Shift_t, curandDistributionShift_st, curandDistributionShift_t,
        curandDistribution_st, curandDistribution_t, curandGenerate, curandGenerateBinomial,
        curandGenerateBinomialMethod, curandGenerateLogNormal, curandGenerateLogNormalDouble,
        curandGenerateLongLong, curandGenerateNormal, curandGenerateNormalDouble, curandGeneratePoisson,
        curandGeneratePoissonMethod, curandGenerateSeeds, curandGenerateUniform, curandGenerateUniformDouble,
        curandGenerator_st, curandGenerator_t, curandGetDirectionVectors32, curandGetDirectionVectors64,
        curandGetProperty, curandGetScrambleConstants32, curandGetScrambleConstants64, curandGetVersion,
        curandHistogramM2K_st, curandHistogramM2K_t, curandHistogramM2V_st, curandHistogramM2V_t,
        curandHistogramM2_st, curandHistogramM2_t, curandMethod, curandMethod_t, curandOrdering,
        curandOrdering_t, curandRngType, curandRngType_t, curandSetGeneratorOffset,
        curandSetGeneratorOrdering, curandSetPseudoRandomGeneratorSeed,
        curandSetQuasiRandomGeneratorDimensions, curandSetStream, curandStatus, curandStatus_t,
        libraryPropertyType, libraryPropertyType_t
    };
    variants!(libraryPropertyType_t:
        MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL);
    variants!(curandStatus:
        CURAND_STATUS_SUCCESS, CURAND_STATUS_VERSION_MISMATCH, CURAND_STATUS_NOT_INITIALIZED,
        CURAND_STATUS_ALLOCATION_FAILED, CURAND_STATUS_TYPE_ERROR, CURAND_STATUS_OUT_OF_RANGE,
        CURAND_STATUS_LENGTH_NOT_MULTIPLE, CURAND_STATUS_DOUBLE_PRECISION_REQUIRED,
        CURAND_STATUS_LAUNCH_FAILURE, CURAND_STATUS_PREEXISTING_FAILURE, CURAND_STATUS_INITIALIZATION_FAILED,
        CURAND_STATUS_ARCH_MISMATCH, CURAND_STATUS_INTERNAL_ERROR);
    variants!(curandRngType:
        CURAND_RNG_TEST, CURAND_RNG_PSEUDO_DEFAULT, CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_MRG32K3A,
        CURAND_RNG_PSEUDO_MTGP32, CURAND_RNG_PSEUDO_MT19937, CURAND_RNG_PSEUDO_PHILOX4_32_10,
        CURAND_RNG_QUASI_DEFAULT, CURAND_RNG_QUASI_SOBOL32, CURAND_RNG_QUASI_SCRAMBLED_SOBOL32,
        CURAND_RNG_QUASI_SOBOL64, CURAND_RNG_QUASI_SCRAMBLED_SOBOL64);
    variants!(curandOrdering:
        CURAND_ORDERING_PSEUDO_BEST, CURAND_ORDERING_PSEUDO_DEFAULT, CURAND_ORDERING_PSEUDO_SEEDED,
        CURAND_ORDERING_PSEUDO_LEGACY, CURAND_ORDERING_PSEUDO_DYNAMIC, CURAND_ORDERING_QUASI_DEFAULT);
    variants!(curandDirectionVectorSet:
        CURAND_DIRECTION_VECTORS_32_JOEKUO6, CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6,
        CURAND_DIRECTION_VECTORS_64_JOEKUO6, CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6);
    variants!(curandMethod:
        CURAND_CHOOSE_BEST, CURAND_ITR, CURAND_KNUTH, CURAND_HITR, CURAND_M1, CURAND_M2, CURAND_BINARY_SEARCH,
        CURAND_DISCRETE_GAUSS, CURAND_REJECTION, CURAND_DEVICE_API, CURAND_FAST_REJECTION, CURAND_3RD,
        CURAND_DEFINITION, CURAND_POISSON);
}
