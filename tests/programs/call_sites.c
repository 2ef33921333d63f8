// Steps with one habit each that costs a wait. The runner looks for these functions in the report.
#include "harness.h"

#include <alloca.h>

#define STEPS 30
// The call stays in this function's frame, as it would not if it were the last thing there.
#define NO_TAIL_CALL(call) ((call), ({ __asm__ volatile(""); }))
#define APART __attribute__((noipa))
#define EACH_STEP for (int step = 0; step < STEPS; step++)

static struct buffer out, in;

// These are named as in a statically linked CUDA runtime, and one has a frame of changing size.
APART static void libcudart_static_0123(size_t bytes) {
  char *volatile room = alloca(bytes);
  *room = 0;
  NO_TAIL_CALL(cuStreamSynchronize(stream));
}

APART static void cudaStreamSynchronize(void) { NO_TAIL_CALL(libcudart_static_0123(1 + rand() % 5000)); }

void pack(void) __asm__("_ZN4halo4packEv");
APART void pack(void) {
  fill(out, 1);
  NO_TAIL_CALL(cudaStreamSynchronize());
}

static inline void exchange(MPI_Comm comm) {
  pack();
  MPI_Sendrecv(BYTES(out), right, 0, BYTES(in), left, 0, comm, MPI_STATUS_IGNORE);
  expect(in, 1);
}

CASE(plain) { EACH_STEP exchange(WORLD); }

CASE(timed) {
  EACH_STEP {
    exchange(WORLD);
    MPI_Wtime();
    exchange(WORLD);
    MPI_Wtime();
  }
}

CASE(summed_on_the_host) {
  double sum = 1;
  EACH_STEP {
    exchange(WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  }
}

CASE(with_barriers) {
  EACH_STEP {
    exchange(WORLD);
    MPI_Barrier(WORLD);
  }
}

CASE(allocating) {
  EACH_STEP {
    CUdeviceptr more;
    exchange(WORLD);
    CU(cuMemAlloc(&more, KIB));
    CU(cuMemFree(more));
  }
}

CASE(downloading) {
  char first;
  EACH_STEP {
    exchange(WORLD);
    CU(cuMemcpyDtoH(&first, ADDRESS(in), 1));
  }
}

CASE(waiting_for_any) {
  EACH_STEP {
    MPI_Request request;
    pack();
    MPI_Irecv(BYTES(in), left, 0, WORLD, &request);
    MPI_Send(BYTES(out), right, 0, WORLD);
    MPI_Waitany(1, &request, &(int){0}, MPI_STATUS_IGNORE);
    expect(in, 1);
  }
}

CASE(untagged) {
  MPI_Comm comm = duplicate_in_mode(WORLD, "off");
  EACH_STEP {
    exchange(WORLD);
    MPI_Sendrecv_replace(&(char){0}, 1, MPI_BYTE, right, 0, left, 0, comm, MPI_STATUS_IGNORE);
  }
  MPI_Comm_free(&comm);
}

CASE(putting) {
  MPI_Win window;
  MPI_Win_create(in.at, (MPI_Aint)in.size, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  EACH_STEP {
    pack();
    MPI_Put(BYTES(out), right, 0, (int)in.size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
  }
  MPI_Win_free(&window);
}

CASE(managed) {
  CUdeviceptr memory;
  CU(cuMemAllocManaged(&memory, KIB, CU_MEM_ATTACH_GLOBAL));
  EACH_STEP exchange(WORLD);
  CU(cuMemFree(memory));
}

#define TEN(action) action action action action action action action action action action
#define SYNCER(name) \
  APART static void name(void) { EACH_STEP NO_TAIL_CALL(cuStreamSynchronize(stream)); }
SYNCER(a) SYNCER(b) SYNCER(c) SYNCER(d) SYNCER(e) SYNCER(f) SYNCER(g) SYNCER(h) SYNCER(i) SYNCER(only_on_last_rank)

// Rank 1 has more sites than the report tells apart.
CASE(crowded) {
  exchange(WORLD);
  a(), b(), c(), d(), e(), f(), g(), h(), i();
  if (rank == ranks - 1) EACH_STEP only_on_last_rank();
  if (rank != 1) return;
  TEN(TEN(TEN(cuCtxSynchronize(); cuCtxSynchronize(); cuCtxSynchronize(); cuCtxSynchronize(); cuCtxSynchronize();)))
}

int main(int argc, char **argv) {
  start_warm();
  out = allocate(DEVICE, 4 * KIB), in = allocate(DEVICE, 4 * KIB);
  return run_cases(argc, argv, finish_case);
}
