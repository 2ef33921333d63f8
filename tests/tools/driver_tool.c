// Wraps a driver function and finds the real one through the driver's handle, as MPICH's GPU support does.
#include <cuda.h>
#include <dlfcn.h>

CUresult cuMemFree_v2(CUdeviceptr address) {
  CUresult (*real)(CUdeviceptr) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuMemFree_v2");
  return real(address);
}
