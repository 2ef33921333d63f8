#include "suite.h"

TEST(synchronous_device_work_returns_unfinished) {
    CUdeviceptr gate = hold(NULL), from = zeroed(4), to = zeroed(4);
    OK(cuMemsetD32(from, 9, 1));
    OK(cuMemcpyDtoD(to, from, 4));
    ASSERT(*words(from) == 0 && *words(to) == 0);
    open_gate(gate);
    unsigned value;
    OK(cuMemcpyDtoH(&value, to, 4));
    ASSERT(value == 9);
}

TEST(a_pageable_source_is_read_at_the_call_and_a_pinned_one_later) {
    unsigned pageable = 1, *pinned;
    OK(cuMemAllocHost((void **)&pinned, 4));
    CUdeviceptr gate = hold(stream), to = zeroed(8);
    *pinned = 1;
    OK(cuMemcpyHtoDAsync(to, &pageable, 4, stream));
    OK(cuMemcpyAsync(to + 4, (CUdeviceptr)pinned, 4, stream));
    pageable = *pinned = 2;
    open_gate(gate);
    OK(cuStreamSynchronize(stream));
    ASSERT(words(to)[0] == 1 && words(to)[1] == 2);
}

TEST(calls_wait_where_the_host_could_tell) {
    unsigned pageable = 0, *pinned;
    OK(cuMemAllocHost((void **)&pinned, 4));
    CUdeviceptr device = zeroed(4);
    ASSERT_WAITS_FOR(stream, cuMemcpyDtoHAsync(&pageable, device, 4, stream));
    ASSERT_WAITS_FOR(stream, cuMemcpyHtoD(device, &pageable, 4));
    ASSERT_WAITS_FOR(stream, cuMemcpyHtoD(device, pinned, 4));
    ASSERT_WAITS_FOR(stream, cuMemcpyDtoH(pinned, device, 4));
    ASSERT_WAITS_FOR(stream, cuMemsetD32((CUdeviceptr)pinned, 0, 1));
}

TEST(rectangles_keep_their_pitches) {
    CUdeviceptr device;
    size_t pitch;
    char back[3][6] = {0};
    OK(cuMemAllocPitch(&device, &pitch, 6, 3, 4));
    OK(cuMemsetD2D16(device, pitch, '.' * 0x101, 3, 3));
    OK(cuMemcpy2DAsync(&(CUDA_MEMCPY2D){
        .srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = "abcdefgh", .srcPitch = 4, .srcXInBytes = 1,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = device, .dstPitch = pitch, .dstXInBytes = 2, .dstY = 1,
        .WidthInBytes = 3, .Height = 2}, stream));
    OK(cuMemcpy2D(&(CUDA_MEMCPY2D){
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED, .srcDevice = device, .srcPitch = pitch,
        .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = back, .dstPitch = 6, .WidthInBytes = 6, .Height = 3}));
    ASSERT(pitch > 6 && memcmp(back, "......" "..bcd." "..fgh.", sizeof back) == 0);
}

TEST(boxes_keep_their_planes) {
    CUdeviceptr device = zeroed(4);
    OK(cuMemcpy3D(&(CUDA_MEMCPY3D){
        .srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = "abcdefghijkl", .srcPitch = 2, .srcHeight = 2, .srcZ = 1,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = device, .dstPitch = 1, .dstHeight = 2,
        .WidthInBytes = 1, .Height = 2, .Depth = 2}));
    OK(cuCtxSynchronize());
    ASSERT(memcmp((void *)device, "egik", 4) == 0);
}

TEST(bad_ranges_are_refused) {
    char host[200] = "";
    CUdeviceptr device = zeroed(100);
    FAILS(cuMemcpyHtoD(device + 1, host, 100), INVALID_VALUE);
    FAILS(cuMemcpyDtoD(device, (CUdeviceptr)host, 4), INVALID_VALUE);
    FAILS(cuMemsetD32(device, 0, 26), INVALID_VALUE);
    FAILS(cuMemsetD32(device + 2, 0, 1), INVALID_VALUE);
    OK(cuMemcpyHtoD(0, NULL, 0));
}
