#include "suite.h"

typedef struct {
    CUcontext context;
    unsigned type, managed, shareable;
    CUdeviceptr start;
    size_t size;
    unsigned long long id;
} Facts;

static Facts facts_of(CUdeviceptr address) {
    Facts facts;
    memset(&facts, 0xff, sizeof facts);
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,       CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_BUFFER_ID};
    void *values[] = {&facts.context, &facts.type, &facts.managed, &facts.shareable,
                      &facts.start, &facts.size, &facts.id};
    OK(cuPointerGetAttributes(7, names, values, address));
    return facts;
}

static int is_readable(CUdeviceptr address) {
    int ends[2];
    ASSERT(pipe(ends) == 0);
    return write(ends[1], (void *)address, 1) == 1;
}

TEST(pointers_tell_their_kind) {
    CUdeviceptr device = zeroed(1000), managed, pooled, pinned;
    OK(cuMemAllocManaged(&managed, 8, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemAllocAsync(&pooled, 8, stream));
    OK(cuMemHostAlloc((void **)&pinned, 8, 0));
    Facts facts = facts_of(device + 999);
    ASSERT(facts.context == context && facts.type == CU_MEMORYTYPE_DEVICE && !facts.managed && facts.shareable == 1);
    ASSERT(facts.start == device && facts.size == 1000);
    facts = facts_of(managed);
    ASSERT(facts.type == CU_MEMORYTYPE_DEVICE && facts.managed == 1 && !facts.shareable);
    facts = facts_of(pooled);
    ASSERT(facts.type == CU_MEMORYTYPE_DEVICE && !facts.context && !facts.shareable);
    ASSERT(facts_of(pinned).type == CU_MEMORYTYPE_HOST);
    ASSERT(facts_of(device + 1000).type == 0);
}

TEST(host_memory_is_unknown_unless_it_is_registered) {
    static char host[100];
    CUdeviceptr address = (CUdeviceptr)host, mapped;
    unsigned type;
    FAILS(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address), INVALID_VALUE);
    FAILS(cuMemGetAddressRange(&mapped, NULL, address), NOT_FOUND);
    ASSERT(facts_of(address).type == 0 && facts_of(address).context == NULL);
    OK(cuMemHostRegister(host, sizeof host, CU_MEMHOSTREGISTER_DEVICEMAP));
    FAILS(cuMemHostRegister(host + 99, 1, 0), HOST_MEMORY_ALREADY_REGISTERED);
    OK(cuMemHostGetDevicePointer(&mapped, host + 5, 0));
    ASSERT(mapped == address + 5 && facts_of(mapped).type == CU_MEMORYTYPE_HOST);
    OK(cuMemHostUnregister(host));
    FAILS(cuMemHostUnregister(host), HOST_MEMORY_NOT_REGISTERED);
}

TEST(freed_memory_faults_and_its_address_comes_back_poisoned) {
    size_t free_before, free_after;
    OK(cuMemGetInfo(&free_before, NULL));
    CUdeviceptr first = zeroed(1 << 20), second;
    const Facts facts = facts_of(first);
    OK(cuMemFree(first));
    OK(cuMemGetInfo(&free_after, NULL));
    ASSERT(!is_readable(first) && free_after == free_before);
    FAILS(cuMemFree(first), INVALID_VALUE);
    OK(cuMemAlloc(&second, 4));
    ASSERT(second == first && facts_of(second).id != facts.id && *words(second) != 0);
    FAILS(cuMemAlloc(&second, free_before + 1), OUT_OF_MEMORY);
    FAILS(cuMemAlloc(&second, 0), INVALID_VALUE);
}

TEST(frees_wait_for_the_whole_device) {
    CUstream unrelated = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr device = zeroed(4);
    void *pinned;
    OK(cuMemAllocHost(&pinned, 4));
    ASSERT_WAITS_FOR(unrelated, cuMemFree(device));
    ASSERT_WAITS_FOR(unrelated, cuMemFreeHost(pinned));
}

TEST(a_stream_reuses_pool_memory_before_the_free_has_run) {
    CUdeviceptr gate = hold(stream), first, same_stream, other_stream;
    OK(cuMemAllocAsync(&first, 4096, stream));
    OK(cuMemFreeAsync(first, stream));
    FAILS(cuMemFreeAsync(first, stream), INVALID_VALUE);
    OK(cuMemAllocAsync(&other_stream, 4096, new_stream(0)));
    OK(cuMemAllocAsync(&same_stream, 4000, stream));
    ASSERT(same_stream == first && other_stream != first);
    OK(cuMemFreeAsync(other_stream, stream));
    ASSERT(is_readable(other_stream));
    open_gate(gate);
    OK(cuStreamSynchronize(stream));
    ASSERT(is_readable(same_stream) && !is_readable(other_stream));
}

TEST(virtual_memory_maps_the_same_pages_twice) {
    const CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
    CUmemGenericAllocationHandle pages;
    CUdeviceptr start;
    size_t size;
    OK(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cuMemAddressReserve(&start, 3 * size, 0, 0, 0));
    OK(cuMemCreate(&pages, size, &properties, 0));
    OK(cuMemMap(start, size, 0, pages, 0));
    OK(cuMemMap(start + size, size, 0, pages, 0));
    FAILS(cuMemMap(start, size, 0, pages, 0), INVALID_VALUE);
    OK(cuMemRelease(pages));
    ASSERT(!is_readable(start));
    OK(cuMemSetAccess(start, 2 * size, &(CUmemAccessDesc){device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    OK(cuMemsetD32(start + size - 4, 6, 2));
    FAILS(cuMemsetD32(start + 2 * size - 4, 6, 2), INVALID_VALUE);
    OK(cuCtxSynchronize());
    ASSERT(*words(start) == 6 && !facts_of(start).shareable && facts_of(start).size == 3 * size);
    FAILS(cuMemAddressFree(start, 3 * size), INVALID_VALUE);
    OK(cuMemUnmap(start, 2 * size));
    OK(cuMemAddressFree(start, 3 * size));
}
