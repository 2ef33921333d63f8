// A kernel's fault behind a skipped sync is never lost.
#include "harness.h"

static CUresult fault_then_sync(void) {
  lag(stream);
  launch(find_kernel(kernels, "fault"), stream, 0, NULL);
  return cuStreamSynchronize(stream);
}

// The fault may be reported later than the sync, but before the program can read any result.
CASE(before_a_download) {
  struct buffer result = scratch(DEVICE, 1);
  fault_then_sync();
  CHECK(cuMemcpyDtoH(&(char){0}, ADDRESS(result), 1) != CUDA_SUCCESS);
  CHECK(cuCtxSynchronize() != CUDA_SUCCESS);
  exit(finish_mpi());
}

// Rank 0 would have stopped at the sync, so rank 1 must neither get its message nor wait for ever.
CASE(before_a_send) {
  struct buffer buffer = scratch(DEVICE, KIB);
  if (rank == 0) {
    CU(fault_then_sync());
    MPI_Send(BYTES(buffer), 1, 0, WORLD);
  } else MPI_Recv(BYTES(buffer), 0, 0, WORLD, MPI_STATUS_IGNORE);
  CU(cuMemcpyDtoH(&(char){0}, ADDRESS(buffer), 1));
  puts("survived");
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
