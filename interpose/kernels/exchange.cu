// The kernel that runs a batch, whose plan is its parameter.

#include "plan.cuh"

// Not static, or the name of its variable in the PTX would depend on the path of the checkout.
template <bool ONLY_COPIES, unsigned BYTES>
__device__ __forceinline__ void exchange(const Parameter<BYTES>& parameter) {
  // One read for the whole plan, where following it would take a chain of them.
  __shared__ Parameter<BYTES> fetched;
  static_assert(BYTES <= THREADS * sizeof(Word));
  if (threadIdx.x < BYTES / sizeof(Word)) fetched.words[threadIdx.x] = parameter.words[threadIdx.x];
  __syncthreads();
#if __CUDA_ARCH__ >= 900
  // The launch overlaps the end of the kernel before it, which must finish first all the same.
  cudaGridDependencySynchronize();
#endif
  run<ONLY_COPIES>(reinterpret_cast<const Plan&>(fetched), gridDim.x);
}

// A launch costs more the longer its parameter is. Folds and layouts are slow to compile, so one entry has them.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    onstream_copy(const __grid_constant__ Parameter<SHORT_PLAN_BYTES> plan) {
  exchange<true>(plan);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
    onstream_exchange(const __grid_constant__ Parameter<PLAN_BYTES> plan) {
  exchange<false>(plan);
}
