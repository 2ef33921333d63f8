// What only NVIDIA's runtime library does: managed variables, lazy loading, resets, its default streams, faults.
#include "../programs/cases.h"

#include <cuda_runtime.h>

#define CUDA(call) CHECK((call) == cudaSuccess)
#define EACH_ROUND(value) for (int value = 1; value <= 5; value++)

constexpr int COUNT = 1024;

__device__ int wrong_values;

__global__ void idle(unsigned milliseconds) {
  for (unsigned i = 0; i < milliseconds; i++) __nanosleep(1000000);
}

__global__ void fill(int *data, int value) { data[threadIdx.x] = value; }

// Each instance is a kernel of its own, which is loaded at its first launch.
template <int Instance>
__global__ void verify(const int *data, int value) {
  if (data[threadIdx.x] != value) atomicAdd(&wrong_values, 1 + Instance);
}

static int *out, *in;

static void exchange() {
  MPI_Sendrecv(out, COUNT, MPI_INT, right, 0, in, COUNT, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
}

static void exchange_slowly(int value, unsigned milliseconds = 15) {
  if (rank == value % 2) idle<<<1, 1>>>(milliseconds);
  fill<<<1, COUNT>>>(out, value);
  CUDA(cudaStreamSynchronize(0));
  exchange();
}

static void allocate_and_warm_up() {
  CUDA(cudaMalloc(&out, COUNT * sizeof *out));
  CUDA(cudaMalloc(&in, COUNT * sizeof *in));
  // A message that reaches a rank before its first GPU work goes through the host, and is not counted.
  fill<<<1, COUNT>>>(in, 0);
  MPI_Barrier(WORLD);
  exchange_slowly(0, 0);
}

static void check_values() {
  int wrong;
  CUDA(cudaDeviceSynchronize());
  CUDA(cudaMemcpyFromSymbol(&wrong, wrong_values, sizeof wrong));
  CHECK(wrong == 0);
}

CASE(default_stream) {
  cudaStream_t other;
  CUDA(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  EACH_ROUND(value) {
    exchange_slowly(value);
    verify<0><<<1, COUNT, 0, other>>>(in, value);
    CUDA(cudaDeviceSynchronize());
  }
}

// The functions that nvcc substitutes under --default-stream per-thread.
extern "C" decltype(cudaStreamSynchronize) cudaStreamSynchronize_ptsz;
extern "C" cudaError_t cudaLaunchKernel_ptsz(const void *, dim3, dim3, void **, size_t, cudaStream_t);

CASE(per_thread_default_stream) {
  unsigned milliseconds = 15;
  EACH_ROUND(value) {
    void *idle_arguments[] = {&milliseconds}, *fill_arguments[] = {&out, &value}, *verify_arguments[] = {&in, &value};
    CUDA(cudaLaunchKernel_ptsz((void *)idle, 1, 1, idle_arguments, 0, 0));
    CUDA(cudaLaunchKernel_ptsz((void *)fill, 1, COUNT, fill_arguments, 0, 0));
    CUDA(cudaStreamSynchronize_ptsz(0));
    exchange();
    CUDA(cudaLaunchKernel_ptsz((void *)verify<0>, 1, COUNT, verify_arguments, 0, 0));
  }
}

CASE(first_launch_while_a_stream_waits) {
  exchange_slowly(1, delay_ms());
  verify<1><<<1, COUNT>>>(in, 1);
  exchange_slowly(2, delay_ms());
  verify<2><<<1, COUNT>>>(in, 2);
}

CASE(download_to_pinned_memory) {
  int *pinned;
  CUDA(cudaMallocHost(&pinned, sizeof *pinned));
  EACH_ROUND(value) {
    exchange_slowly(value);
    CUDA(cudaMemcpyAsync(pinned, in, sizeof *pinned, cudaMemcpyDefault, 0));
    CUDA(cudaStreamSynchronize(0));
    CHECK(*pinned == value);
  }
  CUDA(cudaFreeHost(pinned));
}

__device__ int copy_of_in[COUNT];

// Each of the runtime's copies must reach the driver through a function that we hook.
CASE(every_copy_follows_a_receive) {
  cudaStream_t other;
  int found;
  CUDA(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  EACH_ROUND(value) {
    exchange_slowly(value);
    if (value == 1) CUDA(cudaMemcpyAsync(&found, in, 4, cudaMemcpyDeviceToHost, other));
    if (value == 2) CUDA(cudaMemcpy2DAsync(&found, 4, in, 4, 4, 1, cudaMemcpyDeviceToHost, other));
    if (value == 3) CUDA(cudaMemcpyToSymbolAsync(copy_of_in, in, 4, 0, cudaMemcpyDeviceToDevice, other));
    if (value == 3) CUDA(cudaMemcpyFromSymbolAsync(&found, copy_of_in, 4, 0, cudaMemcpyDeviceToHost, other));
    if (value == 4) CUDA(cudaMemcpyPeerAsync(out, 0, in + 1, 0, 4, other));
    if (value == 5) CUDA(cudaMemcpy2D(out, 4, in + 1, 4, 4, 1, cudaMemcpyDeviceToDevice));
    if (value >= 4) CUDA(cudaDeviceSynchronize());
    if (value >= 4) CUDA(cudaMemcpy(&found, out, 4, cudaMemcpyDeviceToHost));
    CUDA(cudaStreamSynchronize(other));
    CHECK(found == value);
  }
}

__global__ void fill_late(int *data, int value) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  for (int i = 0; i < 15; i++) __nanosleep(1000000);
  data[threadIdx.x] = value;
}

// After a sync, a kernel that may start early has no reason to wait for the one before it.
CASE(early_launch_after_a_sync) {
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {1, COUNT, 0, nullptr, &early, 1};
  EACH_ROUND(value) {
    fill_late<<<1, COUNT>>>(out, value);
    CUDA(cudaStreamSynchronize(0));
    CUDA(cudaLaunchKernelEx(&config, verify<0>, out, value));
  }
}

__constant__ int *target;

__global__ void fill_target(int value) { *target = value; }

static void host_reads_after(void (*write)(int *pinned, int value)) {
  int *pinned;
  CUDA(cudaMallocHost(&pinned, sizeof *pinned));
  EACH_ROUND(value) {
    write(pinned, value);
    CUDA(cudaStreamSynchronize(0));
    CHECK(*pinned == value);
  }
  CUDA(cudaFreeHost(pinned));
}

CASE(pinned_address_in_a_parameter_or_a_symbol) {
  host_reads_after([](int *pinned, int value) { fill_late<<<1, 1>>>(pinned, value); });
  host_reads_after([](int *pinned, int value) {
    if (value == 1) CUDA(cudaMemcpyToSymbol(target, &pinned, sizeof pinned));
    idle<<<1, 1>>>(15);
    fill_target<<<1, 1>>>(value);
  });
}

CASE(device_reset) {
  exchange_slowly(1);
  CUDA(cudaDeviceReset());
  allocate_and_warm_up();
  exchange_slowly(2);
  verify<0><<<1, COUNT>>>(in, 2);
}

// The fault may be reported later than the sync, but before the program can read any result.
CASE(kernel_fault) {
  int result;
  idle<<<1, 1>>>(15);
  fill<<<1, COUNT>>>(nullptr, 1);
  cudaError_t at_sync = cudaStreamSynchronize(0);
  cudaError_t at_copy = cudaMemcpy(&result, in, sizeof result, cudaMemcpyDeviceToHost);
  CHECK(at_sync == cudaSuccess || at_sync == cudaErrorIllegalAddress);
  CHECK(at_copy == cudaErrorIllegalAddress);
  exit(finish_mpi());
}

int main(int argc, char **argv) {
  CUDA(cudaSetDevice(0));
  start_mpi();
  allocate_and_warm_up();
  return run_cases(argc, argv, check_values);
}
