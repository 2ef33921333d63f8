#include "suite.h"

static int attribute(CUdevice_attribute name) {
    int value;
    OK(cuDeviceGetAttribute(&value, name, 0));
    return value;
}

static CUcontext current(void) {
    CUcontext found;
    OK(cuCtxGetCurrent(&found));
    return found;
}

TEST(cold_nothing_works_before_init_or_without_a_context) {
    CUdeviceptr address;
    int count;
    FAILS(cuDeviceGetCount(&count), NOT_INITIALIZED);
    FAILS(cuMemAlloc(&address, 4), NOT_INITIALIZED);
    OK(cuInit(0));
    FAILS(cuMemAlloc(&address, 4), INVALID_CONTEXT);
    FAILS(cuDeviceGet(&count, 1), INVALID_DEVICE);
}

TEST(the_device_describes_itself) {
    char name[9];
    OK(cuDeviceGetName(name, sizeof name, 0));
    ASSERT(strcmp(name, "Onstream") == 0);
    ASSERT(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) == 8);
    ASSERT(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) == 8);
    ASSERT(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) == 0);
    ASSERT(attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS));
    ASSERT(attribute(CU_DEVICE_ATTRIBUTE_MPS_ENABLED) && !attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS));
}

TEST(cold_the_environment_changes_the_device) {
    setenv("CUEMU_MPS", "no", 1);
    FAILS(cuInit(0), INVALID_VALUE);
    setenv("CUEMU_MPS", "0", 1);
    setenv("CUEMU_PAGEABLE", "1", 1);
    OK(cuInit(0));
    ASSERT(!attribute(CU_DEVICE_ATTRIBUTE_MPS_ENABLED) && attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS));
}

TEST(contexts_stack_and_take_their_memory_with_them) {
    CUcontext made, popped;
    OK(cuCtxCreate(&made, NULL, 0, 0));
    CUdeviceptr address = zeroed(4);
    FAILS(cuEventRecord(recorded_event(NULL), stream), INVALID_HANDLE);
    OK(cuCtxPushCurrent(context));
    OK(cuCtxPopCurrent(&popped));
    ASSERT(popped == context && current() == made);
    OK(cuCtxDestroy(made));
    ASSERT(current() == context);
    FAILS(cuMemFree(address), INVALID_VALUE);
    FAILS(cuCtxDestroy(context), INVALID_CONTEXT);
}

TEST(the_primary_context_lives_while_it_is_retained) {
    CUcontext again;
    unsigned flags;
    int active;
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuStreamQuery(stream));
    ASSERT_WAITS_FOR(stream, cuDevicePrimaryCtxRelease(0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    ASSERT(again == context && !active);
    FAILS(cuCtxSynchronize(), CONTEXT_IS_DESTROYED);
    FAILS(cuStreamQuery(stream), INVALID_HANDLE);
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    ASSERT(again == context);
    OK(cuCtxSynchronize());
}

static void use_the_driver(void) {
    OK(cuMemsetD8Async(zeroed(1), 0, 1, CU_STREAM_PER_THREAD));
    OK(cuCtxSynchronize());
}

TEST(exit_handlers_may_use_the_driver) {
    use_the_driver();
    atexit(use_the_driver);
}

TEST(errors_have_names) {
    const char *text;
    OK(cuGetErrorName(CUDA_ERROR_LAUNCH_FAILED, &text));
    ASSERT(strcmp(text, "CUDA_ERROR_LAUNCH_FAILED") == 0);
    FAILS(cuGetErrorString(12345, &text), INVALID_VALUE);
    ASSERT(text == NULL);
}
