// Kernels that Onstream keeps back or replays in a graph, and the small downloads that it makes itself.
#define CUDA_ENABLE_DEPRECATED
#include "harness.h"

#include <pthread.h>

// Enough for a run to be learnt, and then to be replayed.
#define EACH_STEP(seed) for (unsigned seed = 1; seed <= 60; seed++)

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

static void require_clusters(CUfunction kernel, int width) {
  CU(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, width));
  CU(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, width > 0));
  CU(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, width > 0));
}

// The launch before the change must run, and the same launch after it is not a whole cluster.
CASE(cluster_size_changes) {
  struct buffer cell = scratch(DEVICE, KIB);
  EACH_STEP(seed) {
    fill(cell, seed);
    if (seed % 30 == 0) {
      void *parameters[] = {&cell.at, &cell.size, &seed};
      require_clusters(fill_kernel, 2);
      CUresult result = cuLaunchKernel(fill_kernel, 1, 1, 1, THREADS, 1, 1, 0, stream, parameters, NULL);
      CHECK(result == CUDA_ERROR_INVALID_CLUSTER_SIZE);
      require_clusters(fill_kernel, 0);
    }
    expect(cell, seed);
    synchronize();
  }
}

// The parameters stay the same, so a graph would go on reading the buffer that it was made with.
CASE(texture_reference_is_bound_again) {
  struct buffer sources[] = {scratch(DEVICE, KIB), scratch(DEVICE, KIB)}, target = scratch(DEVICE, KIB);
  CUfunction copy_texture = find_kernel(kernels, "copy_texture");
  CUtexref reference;
  CU(cuModuleGetTexRef(&reference, kernels, "texture_reference"));
  EACH_STEP(seed) {
    struct buffer source = sources[seed % 2];
    CU(cuTexRefSetAddress(NULL, reference, ADDRESS(source), source.size));
    // Up to here, the binding counts as unknown work, behind which no launch is taken anyway.
    CU(cuCtxSynchronize());
    fill(source, seed);
    launch(copy_texture, stream, target.size, (void *[]){&target.at, &target.size});
    expect(target, seed);
  }
}

static void *communicate_then_raise(void *flag) {
  usleep(1000 * delay_ms());
  MPI_Sendrecv(NULL, 0, MPI_BYTE, right, 0, NULL, 0, MPI_BYTE, left, 0, WORLD, MPI_STATUS_IGNORE);
  *(volatile unsigned *)flag = 1;
  return NULL;
}

// The launch that finds the queue full must hold no lock that the other thread needs.
// This stream's kernels never share a graph, so each takes a place in the queue.
CASE(queue_fills_behind_a_kernel_that_waits_for_a_thread) {
  struct buffer flag = scratch(PINNED, sizeof(unsigned));
  pthread_t thread;
  idle_for(CU_STREAM_PER_THREAD, 0);
  MPI_Barrier(WORLD);
  wait_for_flag(CU_STREAM_PER_THREAD, flag);
  CHECK(pthread_create(&thread, NULL, communicate_then_raise, flag.at) == 0);
  for (int i = 0; i < 2000; i++) idle_for(CU_STREAM_PER_THREAD, 0);
  pthread_join(thread, NULL);
}

// The first stream's kernel ends only after the second's, though both are launched alike.
CASE(same_kernel_on_two_streams_overlaps) {
  struct buffer flags[] = {scratch(DEVICE, sizeof(unsigned)), scratch(DEVICE, sizeof(unsigned))};
  CU(cuMemsetD32Async(ADDRESS(flags[1]), 1, 1, other_stream));
  EACH_STEP(seed) {
    CU(cuMemsetD32Async(ADDRESS(flags[0]), 0, 1, stream));
    CU(cuCtxSynchronize());
    wait_for_flag(stream, flags[0]);
    wait_for_flag(other_stream, flags[1]);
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

// Each but the first follows a real wait, so the program counts on no room on the GPU for it.
CASE(downloads_with_no_kernel_between) {
  struct buffer cell = scratch(DEVICE, KIB), host = scratch(HOST, KIB);
  fill(cell, 1);
  EACH_STEP(step) {
    fill(host, BLANK);
    download_and_expect(host, cell, 1);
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

int main(int argc, char **argv) {
  thread_level = MPI_THREAD_SERIALIZED;
  return run_warm_gpu_cases(argc, argv);
}
