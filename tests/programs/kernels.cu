// The kernels that every test program loads.
#include "pattern.h"

typedef unsigned long long Size;

// Each thread takes one contiguous share, which suits a CPU as well as a GPU.
static __device__ Size share_start(Size size, unsigned threads_later) {
  return size * (blockIdx.x * blockDim.x + threadIdx.x + threads_later) / (gridDim.x * blockDim.x);
}

extern "C" __global__ void idle(unsigned milliseconds) {
  for (unsigned i = 0; i < milliseconds; i++) __nanosleep(1000000);
}

// Gives up after about five seconds, and then reports a mismatch.
extern "C" __global__ void wait_for_flag(volatile unsigned *flag, unsigned line, mismatch *found) {
  for (unsigned i = 0; i < 5000 && *flag != 1; i++) __nanosleep(1000000);
  if (*flag != 1) found->line = line;
}

extern "C" __global__ void fault() { __trap(); }

static __device__ void write_pattern(unsigned char *bytes, Size size, unsigned seed) {
  for (Size i = share_start(size, 0), end = share_start(size, 1); i < end; i++) bytes[i] = PATTERN(seed, i);
}

extern "C" __global__ void fill(unsigned char *bytes, Size size, unsigned seed) { write_pattern(bytes, size, seed); }

extern "C" __global__ void fill_target(target to) { write_pattern(to.bytes, to.size, to.seed); }

extern "C" __global__ void fill_indirectly(unsigned char **table, Size size, unsigned seed) {
  write_pattern(*table, size, seed);
}

extern "C" __global__ void save_address(unsigned char **table, unsigned char *bytes) { *table = bytes; }

extern "C" __global__ void verify(const unsigned char *bytes, Size size, unsigned seed, unsigned line,
                                  mismatch *found) {
  for (Size i = share_start(size, 0), end = share_start(size, 1); i < end; i++) {
    if (bytes[i] == PATTERN(seed, i)) continue;
    if (atomicCAS(&found->line, 0u, line) == 0) {
      found->seed = seed;
      found->size = size;
      found->index = i;
    }
    return;
  }
}

extern "C" __global__ void copy(unsigned char *to, const unsigned char *from, Size size) {
  for (Size i = share_start(size, 0), end = share_start(size, 1); i < end; i++) to[i] = from[i];
}

// The emulator takes this for a texture reference, which nvcc no longer has.
__device__ const unsigned char *texture_reference;

extern "C" __global__ void copy_texture(unsigned char *to, Size size) {
  for (Size i = share_start(size, 0), end = share_start(size, 1); i < end; i++) to[i] = texture_reference[i];
}
