// Every kind of memory that a program can hand to MPI.
#pragma once
#include "cases.h"

#include <cuda.h>

#define CU(call) check_driver(call, __FILE__, __LINE__, #call)
#define BYTES(buffer) (buffer).at, (int)(buffer).size, MPI_BYTE
#define ADDRESS(buffer) ((CUdeviceptr)(buffer).at)

enum memory { HOST, PINNED, REGISTERED, MANAGED, DEVICE, POOL, VMM };

struct buffer {
  char *at;
  size_t size;
  enum memory memory;
};

// The stream that a case uses unless it says otherwise, and a second one. Neither blocks the legacy stream.
static CUstream stream, other_stream;

static inline void check_driver(CUresult result, const char *file, int line, const char *call) {
  if (result != CUDA_SUCCESS) FAIL("%s:%d: %s gave error %d", file, line, call, (int)result);
}

static inline bool on_device(struct buffer buffer) { return buffer.memory >= DEVICE; }

static inline struct buffer slice(struct buffer whole, size_t offset, size_t size) {
  CHECK(offset + size <= whole.size);
  return (struct buffer){whole.at + offset, size, whole.memory};
}

static inline struct buffer tail(struct buffer whole, size_t offset) {
  return slice(whole, offset, whole.size - offset);
}

static inline size_t round_up(size_t size, size_t unit) { return (size / unit + 1) * unit; }

static const CUmemAllocationProp vmm_properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                   .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};

static inline size_t vmm_size(size_t size) {
  size_t granule;
  CU(cuMemGetAllocationGranularity(&granule, &vmm_properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  return round_up(size, granule);
}

static inline CUdeviceptr map_vmm(size_t size) {
  CUdeviceptr address;
  CUmemGenericAllocationHandle handle;
  CUmemAccessDesc access = {vmm_properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CU(cuMemAddressReserve(&address, size, 0, 0, 0));
  CU(cuMemCreate(&handle, size, &vmm_properties, 0));
  CU(cuMemMap(address, size, 0, handle, 0));
  CU(cuMemRelease(handle));
  CU(cuMemSetAccess(address, size, &access, 1));
  return address;
}

// Pool memory is allocated and freed in the order of `stream`.
static inline struct buffer allocate(enum memory memory, size_t size) {
  void *host = NULL;
  CUdeviceptr device = 0;
  size_t whole = size ? size : 1;
  switch (memory) {
    case HOST: host = malloc(whole); break;
    case PINNED: CU(cuMemHostAlloc(&host, whole, CU_MEMHOSTALLOC_DEVICEMAP)); break;
    case REGISTERED:
      host = aligned_alloc(4 * KIB, round_up(size, 4 * KIB));
      CU(cuMemHostRegister(host, whole, CU_MEMHOSTREGISTER_DEVICEMAP));
      break;
    case MANAGED: CU(cuMemAllocManaged(&device, whole, CU_MEM_ATTACH_GLOBAL)); break;
    case DEVICE: CU(cuMemAlloc(&device, whole)); break;
    case POOL: CU(cuMemAllocAsync(&device, whole, stream)); break;
    case VMM: device = map_vmm(vmm_size(size)); break;
  }
  return (struct buffer){host ? host : (char *)device, size, memory};
}

static inline void release(struct buffer buffer) {
  switch (buffer.memory) {
    case REGISTERED: CU(cuMemHostUnregister(buffer.at)); /* fall through */
    case HOST: free(buffer.at); break;
    case PINNED: CU(cuMemFreeHost(buffer.at)); break;
    case MANAGED:
    case DEVICE: CU(cuMemFree(ADDRESS(buffer))); break;
    case POOL: CU(cuMemFreeAsync(ADDRESS(buffer), stream)); break;
    case VMM:
      CU(cuMemUnmap(ADDRESS(buffer), vmm_size(buffer.size)));
      CU(cuMemAddressFree(ADDRESS(buffer), vmm_size(buffer.size)));
      break;
  }
}
