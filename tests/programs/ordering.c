// A skipped sync, or a wait that returned early, must still order the GPU work that comes after it.
#include "harness.h"

#include <pthread.h>

// Runs a race at a mailbox size and at a single-copy size. `out` and `in` are idle at the start of a round.
static void race(void (*body)(struct buffer out, struct buffer in, unsigned seed)) {
  const size_t sizes[] = {4 * KIB, MIB};
  EACH(size, sizes) {
    struct buffer out = scratch(DEVICE, *size), in = scratch(DEVICE, *size);
    EACH_ROUND(seed) {
      body(out, in, seed);
      CU(cuCtxSynchronize());
      MPI_Barrier(WORLD);
    }
  }
}

#define RACE_CASE(name) \
  static void name##_round(struct buffer out, struct buffer in, unsigned seed); \
  CASE(name) { race(name##_round); } \
  static void name##_round(struct buffer out, struct buffer in, unsigned seed)

// Afterwards both ranks believe that a message has arrived which is still some way off.
static void shift_slowly(struct buffer out, struct buffer in, unsigned seed) {
  if (rank == (int)seed % 2) lag(stream);
  produce(out, seed);
  shift(out, in);
}

RACE_CASE(sync_orders_two_streams) {
  produce_slowly(out, seed);
  expect_on(other_stream, out, seed);
  lag(other_stream);
  fill_on(other_stream, in, seed);
  CU(cuEventRecord(event, other_stream));
  CU(cuEventSynchronize(event));
  // Recording again must not move what the sync stood for.
  CU(cuEventRecord(event, stream));
  expect_on(NULL, in, seed);
}

RACE_CASE(context_sync_covers_every_stream) {
  lag(other_stream);
  fill_on(other_stream, out, seed);
  fill(in, BLANK);
  CU(cuCtxSynchronize());
  shift(out, in);
  expect(in, seed);
}

RACE_CASE(stream_created_later) {
  CUstream later;
  shift_slowly(out, in, seed);
  CU(cuStreamCreate(&later, CU_STREAM_NON_BLOCKING));
  expect_on(later, in, seed);
  CU(cuStreamDestroy(later));
}

RACE_CASE(receive_read_on_other_streams) {
  shift_slowly(out, in, seed);
  expect_on(other_stream, in, seed);
  expect_on(NULL, in, seed);
  expect_on(CU_STREAM_PER_THREAD, in, seed);
}

RACE_CASE(receive_read_by_copies) {
  shift_slowly(out, in, seed);
  CU(cuMemcpyDtoDAsync(ADDRESS(out), ADDRESS(in), in.size, other_stream));
  expect_on(other_stream, out, seed);
  struct buffer copy = allocate(HOST, in.size);
  CU(cuMemcpyDtoH(copy.at, ADDRESS(in), in.size));
  expect(copy, seed);
  release(copy);
}

RACE_CASE(queries_say_done) {
  shift_slowly(out, in, seed);
  CU(cuStreamQuery(stream));
  CU(cuStreamQuery(other_stream));
  expect_on(other_stream, in, seed);
  lag(stream);
  CU(cuEventRecord(event, stream));
  synchronize();
  CU(cuEventQuery(event));
}

RACE_CASE(query_loop_instead_of_a_sync) {
  lag(other_stream);
  fill_on(other_stream, out, seed);
  while (cuStreamQuery(other_stream) == CUDA_ERROR_NOT_READY) sched_yield();
  shift(out, in);
  expect(in, seed);
}

RACE_CASE(message_waits_while_a_kernel_reads) {
  produce(out, seed);
  produce(in, BLANK);
  if (rank == 1) lag(other_stream);
  expect_on(other_stream, in, BLANK);
  CU(cuStreamSynchronize(other_stream));
  shift(out, in);
  expect(in, seed);
}

RACE_CASE(host_message_waits_while_a_kernel_reads) {
  struct buffer from_host = scratch(HOST, out.size);
  fill(from_host, seed);
  produce(in, BLANK);
  lag(stream);
  expect_on(stream, in, BLANK);
  synchronize();
  shift(from_host, in);
  expect(in, seed);
}

// Strictly this needs a sync, but programs leave it out, and UCX makes such copies wait for them.
RACE_CASE(send_straight_after_a_legacy_copy) {
  produce(in, seed);
  lag(NULL);
  CU(cuMemcpyDtoD(ADDRESS(out), ADDRESS(in), in.size));
  shift(out, in);
  expect(in, seed);
}

RACE_CASE(send_buffer_refilled) {
  shift_slowly(out, in, seed);
  if (seed == 1) fill_on(other_stream, out, BLANK);
  if (seed == 2) CU(cuMemsetD8Async(ADDRESS(out), 0, out.size, other_stream));
  if (seed == 3) CU(cuMemcpyHtoD(ADDRESS(out), &seed, sizeof seed));
  expect(in, seed);
}

RACE_CASE(receive_forwarded_without_a_sync) {
  if (rank == 0) produce_slowly(out, seed);
  else produce(out, seed);
  shift(out, in);
  shift(in, out);
  shift(out, in);
  expect(in, seed);
}

RACE_CASE(send_after_a_blocking_copy) {
  lag(NULL);
  fill_on(NULL, out, seed);
  CU(cuMemcpyDtoH(&(char){0}, ADDRESS(out), 1));
  shift(out, in);
  expect(in, seed);
}

// These return before they are done, so the sync after them matters.
RACE_CASE(send_after_a_legacy_copy) {
  produce(in, seed);
  lag(NULL);
  CU(cuMemcpyDtoD(ADDRESS(out), ADDRESS(in), in.size));
  CU(cuMemsetD8(ADDRESS(in), 0, in.size));
  CU(cuStreamSynchronize(NULL));
  shift(out, in);
  expect(in, seed);
}

RACE_CASE(work_launched_between_sync_and_send) {
  produce_slowly(out, seed);
  lag(stream);
  shift(out, in);
  expect_on(other_stream, in, seed);
}

RACE_CASE(second_sync_with_requests_open) {
  MPI_Request requests[4];
  MPI_Status statuses[4];
  size_t half = out.size / 2;
  for (int i = 0; i < 2; i++) {
    lag(NULL);
    fill_on(NULL, slice(out, i * half, half), seed + i);
    CU(cuCtxSynchronize());
    MPI_Isend(BYTES(slice(out, i * half, half)), right, i, WORLD, &requests[i]);
    MPI_Irecv(BYTES(slice(in, i * half, half)), left, i, WORLD, &requests[2 + i]);
  }
  MPI_Waitall(4, requests, statuses);
  for (int i = 0; i < 2; i++) expect_on(NULL, slice(in, i * half, half), seed + i);
}

RACE_CASE(collective_reads_a_receive) {
  shift_slowly(out, in, seed);
  MPI_Bcast(BYTES(in), 0, WORLD);
  expect(in, seed);
}

RACE_CASE(pack_reads_a_receive) {
  struct buffer packed = scratch(HOST, in.size);
  int position = 0;
  shift_slowly(out, in, seed);
  MPI_Pack(BYTES(in), packed.at, (int)packed.size, &position, WORLD);
  expect(packed, seed);
}

RACE_CASE(untagged_send_reads_a_receive) {
  static MPI_Comm untagged = MPI_COMM_NULL;
  if (untagged == MPI_COMM_NULL) untagged = duplicate_in_mode(WORLD, "off");
  shift_slowly(out, in, seed);
  MPI_Sendrecv_replace(BYTES(in), right, 0, left, 0, untagged, MPI_STATUS_IGNORE);
  expect(in, seed);
}

// The request was made before the sync, and its start names no buffer.
RACE_CASE(untagged_persistent_send_follows_a_sync) {
  MPI_Comm untagged = duplicate_in_mode(WORLD, "off");
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Recv_init(BYTES(in), left, 0, untagged, &requests[0]);
  MPI_Send_init(BYTES(out), right, 0, untagged, &requests[1]);
  produce_slowly(out, seed);
  MPI_Startall(2, requests);
  MPI_Waitall(2, requests, statuses);
  expect(in, seed);
  EACH(request, requests) MPI_Request_free(request);
  MPI_Comm_free(&untagged);
}

RACE_CASE(receive_read_in_another_context) {
  static CUcontext second;
  static CUstream second_stream;
  struct buffer copy = scratch(HOST, in.size);
  if (!second) {
    CU(cuCtxCreate(&second, NULL, 0, 0));
    CU(cuStreamCreate(&second_stream, CU_STREAM_NON_BLOCKING));
    CU(cuCtxPopCurrent(NULL));
  }
  shift_slowly(out, in, seed);
  CU(cuCtxPushCurrent(second));
  CU(cuMemcpyDtoHAsync(copy.at, ADDRESS(in), in.size, second_stream));
  CU(cuStreamSynchronize(second_stream));
  CU(cuCtxPopCurrent(NULL));
  expect(copy, seed);
}

static struct {
  struct buffer buffer;
  unsigned seed;
} handed_over;

static void *check_on_own_stream(void *unused) {
  CU(cuCtxSetCurrent(context));
  expect_on(other_stream, handed_over.buffer, handed_over.seed);
  CU(cuStreamSynchronize(other_stream));
  return unused;
}

RACE_CASE(receive_read_by_another_thread) {
  pthread_t thread;
  shift_slowly(out, in, seed);
  handed_over.buffer = in;
  handed_over.seed = seed;
  CHECK(pthread_create(&thread, NULL, check_on_own_stream, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
