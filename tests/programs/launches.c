// Kernels that Onstream keeps back or replays in a graph, and the small downloads that it makes itself.
#include "harness.h"

// Enough for a run to be learnt, and then to be replayed.
#define EACH_STEP(seed) for (unsigned seed = 1; seed <= 60; seed++)

static void copy_on(CUstream queue, struct buffer to, struct buffer from) {
  launch(copy_kernel, queue, to.size, (void *[]){&to.at, &from.at, &to.size});
}

static void download_and_expect(struct buffer host, struct buffer device, unsigned seed) {
  CU(cuMemcpyDtoHAsync(host.at, ADDRESS(device), device.size, stream));
  synchronize();
  expect(host, seed);
}

// The buffers swap, and the row is longer than a run.
CASE(steps_of_many_kernels) {
  struct buffer cells[] = {scratch(DEVICE, KIB), scratch(DEVICE, KIB), scratch(DEVICE, KIB)};
  EACH_STEP(seed) {
    unsigned at = seed;
    fill(cells[at % 3], seed);
    for (; at < seed + (seed % 7 ? 20 : 3); at++) copy_on(stream, cells[(at + 1) % 3], cells[at % 3]);
    fill(cells[(at + 1) % 3], BLANK);
    synchronize();
    shift(cells[at % 3], cells[(at + 1) % 3]);
    expect(cells[(at + 1) % 3], seed);
  }
}

// Whatever ends a run must come after it.
CASE(other_calls_follow_the_kernels_before_them) {
  struct buffer first = scratch(DEVICE, 8 * KIB), second = scratch(DEVICE, 8 * KIB), host = scratch(HOST, 8 * KIB);
  for (int ending = 0; ending < 5; ending++) EACH_STEP(seed) {
    fill(first, seed);
    copy_on(stream, second, first);
    // The others teach that one more kernel follows.
    if (seed % 20) {
      expect(second, seed);
    } else if (ending == 0) {
      download_and_expect(host, second, seed);
    } else if (ending == 1) {
      while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) sched_yield();
      expect_on(other_stream, second, seed);
    } else if (ending == 2) {
      CU(cuEventRecord(event, stream));
      CU(cuStreamWaitEvent(other_stream, event, 0));
      expect_on(other_stream, second, seed);
    } else if (ending == 3) {
      synchronize();
      expect_on(other_stream, second, seed);
    } else {
      CU(cuMemcpyDtoDAsync(ADDRESS(first), ADDRESS(second), first.size, stream));
      expect(first, seed);
    }
    CU(cuCtxSynchronize());
  }
}

static struct buffer watched;
static unsigned watched_seed;

static void check_watched(void *in, void *out, int *count, MPI_Datatype *type) {
  (void)in, (void)out, (void)count, (void)type;
  expect(watched, watched_seed);
}

// Onstream does not see what a callback launches.
CASE(callback_from_mpi_follows_the_kernels_before_it) {
  MPI_Op op;
  int values[2] = {0};
  watched = scratch(DEVICE, 2 * KIB);
  MPI_Op_create(check_watched, 1, &op);
  CU(cuCtxSynchronize());
  MPI_Wtime();
  EACH_STEP(seed) {
    fill(watched, watched_seed = seed);
    if (seed % 20) expect(watched, seed);
    else MPI_Reduce_local(&values[0], &values[1], 1, MPI_INT, op);
    CU(cuEventRecord(event, stream));
  }
  MPI_Op_free(&op);
}

CASE(bad_launch_is_refused_among_good_ones) {
  struct buffer cell = scratch(DEVICE, KIB);
  EACH_STEP(seed) {
    void *parameters[] = {&cell.at, &cell.size, &seed};
    fill(cell, seed);
    CHECK(cuLaunchKernel(fill_kernel, 1, 1, 1, 4096, 1, 1, 0, stream, parameters, NULL) == CUDA_ERROR_INVALID_VALUE);
    expect(cell, seed);
  }
}

// The first stream's kernel ends only after the second's, though both are launched alike.
CASE(same_kernel_on_two_streams_overlaps) {
  struct buffer flags[] = {scratch(DEVICE, sizeof(unsigned)), scratch(DEVICE, sizeof(unsigned))};
  CUfunction wait = find_kernel(kernels, "wait_for_flag");
  unsigned line = __LINE__;
  CU(cuMemsetD32Async(ADDRESS(flags[1]), 1, 1, other_stream));
  EACH_STEP(seed) {
    CU(cuMemsetD32Async(ADDRESS(flags[0]), 0, 1, stream));
    CU(cuCtxSynchronize());
    launch(wait, stream, 0, (void *[]){&flags[0].at, &line, &first_mismatch.at});
    launch(wait, other_stream, 0, (void *[]){&flags[1].at, &line, &first_mismatch.at});
    CU(cuMemsetD32Async(ADDRESS(flags[0]), 1, 1, other_stream));
  }
}

CASE(small_downloads) {
  const size_t sizes[] = {1, 8, 1001, 4 * KIB};
  const enum memory targets[] = {HOST, PINNED};
  CUstream own = stream;
  EACH(size, sizes) EACH(target, targets) {
    struct buffer out = scratch(DEVICE, *size), in = tail(scratch(DEVICE, *size + 3), 3);
    struct buffer room = scratch(*target, *size + 2), host = slice(room, 1, *size);
    char edges[] = {room.at[0], room.at[*size + 1]};
    for (unsigned seed = 1; seed <= 8; seed++) {
      stream = seed % 2 ? own : NULL;
      produce(out, seed);
      shift(out, in);
      if (stream) download_and_expect(host, in, seed);
      else CU(cuMemcpyDtoH(host.at, ADDRESS(in), in.size));
      expect(host, seed);
    }
    stream = own;
    CHECK(room.at[0] == edges[0] && room.at[*size + 1] == edges[1]);
  }
}

// The copy must not hold the host, and must be made with no further call.
CASE(download_to_pinned_memory_is_polled) {
  struct buffer value = scratch(DEVICE, sizeof(unsigned)), host = scratch(PINNED, sizeof(unsigned));
  for (unsigned step = 1; step <= 40; step++) {
    CU(cuMemsetD32Async(ADDRESS(value), step, 1, stream));
    idle_for(stream, 0);
    CU(cuMemcpyDtoHAsync(host.at, ADDRESS(value), value.size, stream));
    while (*(volatile unsigned *)host.at != step) sched_yield();
  }
}

CASE(download_past_the_end_is_refused) {
  struct buffer cell = scratch(DEVICE, 2 * MIB);
  char host[64];
  CHECK(cuMemcpyDtoH(host, ADDRESS(cell) + cell.size - 8, sizeof host) == CUDA_ERROR_INVALID_VALUE);
}

// Only the helper is left to launch the last kernel, which has always had another behind it.
CASE(kept_kernel_runs_while_the_host_sleeps) {
  struct buffer cell = scratch(DEVICE, KIB);
  EACH_STEP(seed) {
    idle_for(stream, seed == 60 ? 5 : 0);
    if (seed < 60) produce(cell, seed);
  }
  sleep(1);
  CHECK(cuStreamQuery(stream) == CUDA_SUCCESS);
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
