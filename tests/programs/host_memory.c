// Stream work that touches host memory for a while only. The sync behind it must be kept; later ones need not be.
#include "harness.h"

static struct buffer device, pinned;

#define PENDING_CASE(name) \
  static void name##_round(unsigned seed); \
  CASE(name) { \
    device = scratch(DEVICE, 4 * KIB); \
    pinned = scratch(PINNED, 4 * KIB); \
    EACH_ROUND(seed) name##_round(seed); \
  } \
  static void name##_round(unsigned seed)

static void fill_slowly(CUstream queue, unsigned seed) {
  lag(queue);
  fill_on(queue, device, seed);
}

static void download_slowly(CUstream queue, unsigned seed) {
  fill_slowly(queue, seed);
  CU(cuMemcpyDtoHAsync(pinned.at, ADDRESS(device), pinned.size, queue));
}

PENDING_CASE(host_reads_a_download) {
  fill_slowly(stream, seed);
  CU(cuEventRecord(event, stream));
  CU(cuMemcpyDtoHAsync(pinned.at, ADDRESS(device), pinned.size, stream));
  CU(cuEventSynchronize(event));
  synchronize();
  expect(pinned, seed);
}

PENDING_CASE(mpi_reads_a_download) {
  char received[4 * KIB];
  struct buffer in = {received, sizeof received, HOST};
  download_slowly(stream, seed);
  synchronize();
  shift(pinned, in);
  expect(in, seed);
}

PENDING_CASE(download_behind_an_event) {
  download_slowly(stream, seed);
  CU(cuEventRecord(event, stream));
  CU(cuEventSynchronize(event));
  expect(pinned, seed);
}

PENDING_CASE(download_behind_a_stream_wait) {
  download_slowly(other_stream, seed);
  CU(cuEventRecord(event, other_stream));
  CU(cuStreamWaitEvent(stream, event, 0));
  synchronize();
  expect(pinned, seed);
}

PENDING_CASE(download_behind_a_context_sync) {
  download_slowly(other_stream, seed);
  CU(cuCtxSynchronize());
  expect(pinned, seed);
}

PENDING_CASE(download_on_a_destroyed_stream) {
  CUstream brief;
  CU(cuStreamCreate(&brief, CU_STREAM_NON_BLOCKING));
  download_slowly(brief, seed);
  CU(cuStreamDestroy(brief));
  CU(cuCtxSynchronize());
  expect(pinned, seed);
}

PENDING_CASE(legacy_sync_covers_a_blocking_stream) {
  CUstream blocking;
  CU(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
  download_slowly(blocking, seed);
  CU(cuStreamSynchronize(NULL));
  expect(pinned, seed);
  download_slowly(NULL, seed + 10);
  lag(blocking);
  CU(cuStreamSynchronize(blocking));
  expect(pinned, seed + 10);
  CU(cuStreamDestroy(blocking));
}

PENDING_CASE(download_of_inferred_direction) {
  fill_slowly(stream, seed);
  CU(cuMemcpyAsync(ADDRESS(pinned), ADDRESS(device), pinned.size, stream));
  synchronize();
  expect(pinned, seed);
}

PENDING_CASE(download_in_two_dimensions) {
  CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                        .srcDevice = ADDRESS(device),
                        .srcPitch = KIB,
                        .dstMemoryType = CU_MEMORYTYPE_HOST,
                        .dstHost = pinned.at,
                        .dstPitch = KIB,
                        .WidthInBytes = KIB,
                        .Height = 4};
  fill_slowly(stream, seed);
  CU(cuMemcpy2DAsync(&copy, stream));
  synchronize();
  expect(pinned, seed);
}

PENDING_CASE(host_overwrites_an_upload) {
  fill(pinned, seed);
  lag(stream);
  CU(cuMemcpyHtoDAsync(ADDRESS(device), pinned.at, pinned.size, stream));
  synchronize();
  fill(pinned, BLANK);
  expect(device, seed);
}

PENDING_CASE(memset_of_pinned_memory) {
  fill(pinned, seed);
  lag(stream);
  CU(cuMemsetD8Async(ADDRESS(pinned), PATTERN(BLANK, 0), pinned.size, stream));
  synchronize();
  expect(pinned, BLANK);
}

PENDING_CASE(stream_writes_a_flag) {
  lag(stream);
  CU(cuStreamWriteValue32(stream, ADDRESS(pinned), seed, 0));
  synchronize();
  CHECK(*(volatile unsigned *)pinned.at == seed);
}

static void fill_pinned(void *seed) { fill(pinned, *(unsigned *)seed); }

PENDING_CASE(host_function) {
  lag(stream);
  CU(cuLaunchHostFunc(stream, fill_pinned, &seed));
  synchronize();
  expect(pinned, seed);
}

PENDING_CASE(graph_with_a_download) {
  begin_capture();
  download_slowly(stream, seed);
  CUgraphExec executable = end_capture();
  CU(cuGraphLaunch(executable, other_stream));
  CU(cuStreamSynchronize(other_stream));
  expect(pinned, seed);
  CU(cuGraphExecDestroy(executable));
}

// Pinned memory that is only ever copied must not cost the syncs that do not cover a copy.
CASE(syncs_after_the_copies) {
  struct buffer out = scratch(DEVICE, 4 * KIB);
  device = scratch(DEVICE, 4 * KIB);
  pinned = scratch(PINNED, 4 * KIB);
  host_reads_a_download_round(1);
  for (unsigned seed = 2; seed < 102; seed++) {
    produce(out, seed);
    shift(out, device);
    expect(device, seed);
  }
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
