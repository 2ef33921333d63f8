// Wraps a driver function and finds the real one through the driver's handle, as MPICH's GPU support does.
// It also calls what a runtime would have looked up, while it holds its lock.
#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>

CUresult cuMemFree_v2(CUdeviceptr address) {
  static int is_locked;
  CUresult (*real)(CUdeviceptr) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuMemFree_v2"), (*runtimes)(CUdeviceptr);
  if (is_locked++ || cuGetProcAddress("cuMemFree", (void **)&runtimes, CUDA_VERSION, 0, NULL) != CUDA_SUCCESS) abort();
  runtimes(0);
  is_locked--;
  return real(address);
}
