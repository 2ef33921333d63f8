// What the driver-API examples share: starting up, launching, timing and checking.
#pragma once

#include <cuda.h>
#include <inttypes.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "local_rank.h"

// The first steps set up connections and load code, so they are not timed.
enum { WARM_UP_STEPS = 10 };

#define CHECK(call) check_cuda((call), #call)

static inline void require(int condition, const char *complaint) {
  if (condition) return;
  fprintf(stderr, "%s\n", complaint);
  exit(1);
}

static inline void check_cuda(CUresult result, const char *call) {
  if (result == CUDA_SUCCESS) return;
  const char *name = "unknown error";
  cuGetErrorName(result, &name);
  fprintf(stderr, "%s: %s\n", call, name);
  exit(1);
}

static inline void *allocate_zeroed(size_t count, size_t size) {
  void *memory = calloc(count, size);
  require(memory != NULL, "out of host memory");
  return memory;
}

// A command-line argument from 1 to `most`.
static inline int argument(int argc, char **argv, int index, int fallback, int most, const char *usage) {
  if (index >= argc) return fallback;
  char *end;
  long value = strtol(argv[index], &end, 10);
  require(!*end && value >= 1 && value <= most, usage);
  return (int)value;
}

// Takes a GPU, and loads the kernels that lie beside the executable, under its name plus ".ptx".
static inline CUmodule start_cuda(void) {
  int devices;
  CUdevice device;
  CUcontext context;
  CHECK(cuInit(0));
  CHECK(cuDeviceGetCount(&devices));
  CHECK(cuDeviceGet(&device, local_rank() % devices));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));

  char executable[PATH_MAX] = {0}, path[PATH_MAX + sizeof ".ptx"];
  require(readlink("/proc/self/exe", executable, sizeof executable - 1) > 0, "cannot find the executable");
  snprintf(path, sizeof path, "%s.ptx", executable);
  CUmodule module;
  check_cuda(cuModuleLoad(&module, path), path);
  return module;
}

// Launches `rows` rows of blocks, each of which strides over `items`.
static inline void launch(CUfunction kernel, int items, int rows, CUstream stream, void **arguments) {
  enum { THREADS = 256, ITEMS_PER_THREAD = 4 };
  int blocks = 1 + (items - 1) / (THREADS * ITEMS_PER_THREAD);
  CHECK(cuLaunchKernel(kernel, blocks, rows, 1, THREADS, 1, 1, 0, stream, arguments, NULL));
}

// Where part `part` starts when `length` is split into `parts` nearly equal ones.
static inline int split_point(int length, int parts, int part) { return (int)((int64_t)length * part / parts); }

// Starting values with no symmetry that could hide a misplaced halo.
static inline uint32_t noise(uint32_t index) {
  index = (index + 1) * 0x9E3779B1u;
  return (index ^ index >> 15) * 0x85EBCA6Bu;
}

static inline double start_timer(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime();
}

typedef struct {
  uint64_t checksum;
  uint64_t wrong_values;
} Verdict;

// `index` is global, so that the checksum is the same for any number of ranks.
static inline void compare(Verdict *verdict, uint64_t index, uint32_t computed, uint32_t expected) {
  verdict->checksum += (2 * index + 1) * computed;
  verdict->wrong_values += computed != expected;
}

// Prints the result and the time, ends MPI and returns the exit status.
static inline int conclude(Verdict verdict, double seconds, int timed_steps) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(MPI_IN_PLACE, &verdict, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) {
    printf("result: checksum %016" PRIx64 ", %" PRIu64 " values differ from the CPU reference\n",
           verdict.checksum, verdict.wrong_values);
    printf("time: %.1f us per step\n", seconds / timed_steps * 1e6);
    fflush(stdout);
  }
  MPI_Finalize();
  return verdict.wrong_values != 0;
}
