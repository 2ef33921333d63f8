// What the GPU test programs share: a context, and payloads that are written and checked where they live.
#pragma once
#include "buffers.h"
#include "pattern.h"

#include <libgen.h>
#include <limits.h>

// A first use often waits for the GPU, which would hide a race, so races are run several times.
#define EACH_ROUND(seed) for (unsigned seed = 1; seed <= 3; seed++)
#define LAG_MS 15
#define THREADS 32

#define expect(buffer, seed) expect_at(__LINE__, buffer, seed)
#define expect_on(queue, buffer, seed) verify_at(__LINE__, queue, buffer, seed)
#define wait_for_flag(queue, flag) wait_for_flag_at(__LINE__, queue, flag)

static CUcontext context;
static CUmodule kernels;
static CUfunction idle_kernel, fill_kernel, verify_kernel, copy_kernel;
static CUevent event;
static struct buffer first_mismatch, scratch_buffers[256];
static size_t scratch_count;

static inline CUmodule load_module(const char *name) {
  char program[PATH_MAX] = "", path[2 * PATH_MAX];
  CUmodule module;
  CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
  snprintf(path, sizeof path, "%s/%s.ptx", dirname(program), name);
  CU(cuModuleLoad(&module, path));
  return module;
}

static inline CUfunction find_kernel(CUmodule module, const char *name) {
  CUfunction kernel;
  CU(cuModuleGetFunction(&kernel, module, name));
  return kernel;
}

// Sizes the grid for a kernel that works on `bytes`; with none, one thread runs.
static inline void launch(CUfunction kernel, CUstream queue, size_t bytes, void **parameters) {
  CU(cuLaunchKernel(kernel, bytes > MIB ? 8 : 1, 1, 1, bytes ? THREADS : 1, 1, 1, 0, queue, parameters, NULL));
}

static inline void idle_for(CUstream queue, unsigned ms) { launch(idle_kernel, queue, 0, (void *[]){&ms}); }

// Holds a stream back for long enough that whatever fails to wait for it loses the race.
static inline void lag(CUstream queue) { idle_for(queue, LAG_MS); }

static inline void synchronize(void) { CU(cuStreamSynchronize(stream)); }

static inline void fill_on(CUstream queue, struct buffer buffer, unsigned seed) {
  launch(fill_kernel, queue, buffer.size, (void *[]){&buffer.at, &buffer.size, &seed});
}

// Device memory is filled on `stream`, and the rest by the host.
static inline void fill(struct buffer buffer, unsigned seed) {
  if (on_device(buffer)) fill_on(stream, buffer, seed);
  else
    for (size_t i = 0; i < buffer.size; i++) buffer.at[i] = (char)PATTERN(seed, i);
}

// Fills a buffer and synchronises, as a program does before it sends.
static inline void produce(struct buffer buffer, unsigned seed) {
  fill(buffer, seed);
  synchronize();
}

static inline void produce_slowly(struct buffer buffer, unsigned seed) {
  lag(stream);
  produce(buffer, seed);
}

// Device memory is copied by a kernel on `queue`, and the rest by the host, at once.
static inline void copy_on(CUstream queue, struct buffer to, struct buffer from) {
  if (on_device(to)) launch(copy_kernel, queue, to.size, (void *[]){&to.at, &from.at, &to.size});
  else memcpy(to.at, from.at, to.size);
}

static inline void verify_at(unsigned line, CUstream queue, struct buffer buffer, unsigned seed) {
  launch(verify_kernel, queue, buffer.size, (void *[]){&buffer.at, &buffer.size, &seed, &line, &first_mismatch.at});
}

// A kernel holds the stream until the flag is 1. If it has to give up, that counts as a mismatch.
static inline void wait_for_flag_at(unsigned line, CUstream queue, struct buffer flag) {
  launch(find_kernel(kernels, "wait_for_flag"), queue, 0, (void *[]){&flag.at, &line, &first_mismatch.at});
}

static inline void report_mismatch(struct mismatch found) {
  if (found.line) FAIL("line %u: byte %llu of %llu is not of seed %u", found.line, found.index, found.size, found.seed);
}

// Device memory is checked on `stream`, and the rest by the host, at once.
static inline void expect_at(unsigned line, struct buffer buffer, unsigned seed) {
  if (on_device(buffer)) verify_at(line, stream, buffer, seed);
  else
    for (size_t i = 0; i < buffer.size; i++)
      if ((unsigned char)buffer.at[i] != PATTERN(seed, i))
        report_mismatch((struct mismatch){line, seed, buffer.size, i});
}

// A blank buffer that lasts until the case ends.
static inline struct buffer scratch(enum memory memory, size_t size) {
  struct buffer buffer = allocate(memory, size);
  CHECK(scratch_count < LENGTH(scratch_buffers));
  produce(buffer, BLANK);
  return scratch_buffers[scratch_count++] = buffer;
}

static inline void shift(struct buffer out, struct buffer in) {
  MPI_Sendrecv(BYTES(out), right, 0, BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE);
}

// Destroys the graph.
static inline CUgraphExec instantiate(CUgraph graph) {
  CUgraphExec executable;
  CU(cuGraphInstantiate(&executable, graph, 0));
  CU(cuGraphDestroy(graph));
  return executable;
}

static inline void begin_capture(void) { CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)); }

static inline CUgraphExec end_capture(void) {
  CUgraph graph;
  CU(cuStreamEndCapture(stream, &graph));
  return instantiate(graph);
}

static inline void finish_case(void) {
  struct mismatch found;
  CU(cuCtxSynchronize());
  CU(cuMemcpyDtoH(&found, ADDRESS(first_mismatch), sizeof found));
  report_mismatch(found);
  while (scratch_count) release(scratch_buffers[--scratch_count]);
}

static inline void adopt_current_context(void) {
  CU(cuCtxGetCurrent(&context));
  CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CU(cuStreamCreate(&other_stream, CU_STREAM_NON_BLOCKING));
  CU(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  kernels = load_module("kernels");
  idle_kernel = find_kernel(kernels, "idle");
  fill_kernel = find_kernel(kernels, "fill");
  verify_kernel = find_kernel(kernels, "verify");
  copy_kernel = find_kernel(kernels, "copy");
  first_mismatch = allocate(DEVICE, sizeof(struct mismatch));
  CU(cuMemsetD8(ADDRESS(first_mismatch), 0, first_mismatch.size));
  CU(cuCtxSynchronize());
}

static inline void start_gpu(void) {
  CU(cuInit(0));
  CU(cuDevicePrimaryCtxRetain(&context, 0));
  CU(cuCtxSetCurrent(context));
  adopt_current_context();
}

// Syncs are skipped only once a device message has moved.
static inline void warm_up(void) {
  shift(scratch(DEVICE, KIB), scratch(DEVICE, KIB));
  finish_case();
}

static inline void start_warm(void) {
  start_gpu();
  start_mpi();
  warm_up();
}

static inline int run_gpu_cases(int argc, char **argv) {
  start_gpu();
  start_mpi();
  return run_cases(argc, argv, finish_case);
}

static inline int run_warm_gpu_cases(int argc, char **argv) {
  start_warm();
  return run_cases(argc, argv, finish_case);
}

// One size and pair of memory kinds for each way in which a message can travel.
static const struct route {
  enum memory from, to;
  size_t size;
} routes[] = {
    {HOST, HOST, 100},   {HOST, HOST, 200 * KIB},   {DEVICE, DEVICE, 100},       {DEVICE, DEVICE, 200 * KIB},
    {HOST, DEVICE, 100}, {HOST, DEVICE, 200 * KIB}, {DEVICE, DEVICE, MIB + 100}, {POOL, DEVICE, MIB + 100},
    {DEVICE, HOST, 100}, {DEVICE, HOST, MIB + 100},
};

// Runs `body` on each route, with `out` holding `seed` and `in` blank.
static inline void on_each_route(void (*body)(struct buffer out, struct buffer in, unsigned seed)) {
  EACH(route, routes) {
    struct buffer out = scratch(route->from, route->size), in = scratch(route->to, route->size);
    unsigned seed = 1 + (unsigned)(route - routes);
    produce(out, seed);
    body(out, in, seed);
  }
}

// A case whose body runs on each route.
#define ROUTE_CASE(name) \
  static void name##_on_route(struct buffer out, struct buffer in, unsigned seed); \
  CASE(name) { on_each_route(name##_on_route); } \
  static void name##_on_route(struct buffer out, struct buffer in, unsigned seed)
