// Operations that are enqueued on a stream follow its order, and MPI's rules of matching.
#include "queues.h"

#include <pthread.h>

// The data is made, and checked, on the stream alone.
ROUTE_CASE(blocking_calls) {
  MPI_Status status = {0};
  lag(stream);
  write_on(stream, out, seed + 50);
  if (rank % 2 == 0) MPIX_Send_enqueuev(BYTES(out), right, 3, WORLD, ON(stream));
  MPIX_Recv_enqueuev(BYTES(in), MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status, ON(stream));
  if (rank % 2 == 1) MPIX_Ssend_enqueuev(BYTES(out), right, 3, WORLD, ON(stream));
  check_on(stream, in, seed + 50);
  write_on(stream, out, BLANK);
  synchronize();
  check_status(&status, left, 3, in.size);
  MPI_Barrier(WORLD);
}

ROUTE_CASE(requests_on_stream_and_host) {
  MPI_Request requests[3] = {MPI_REQUEST_NULL};
  MPI_Status statuses[3];
  MPIX_Irecv_enqueuev(BYTES(in), left, 0, WORLD, &requests[1], ON(stream));
  MPIX_Isend_enqueuev(BYTES(out), right, 0, WORLD, &requests[2], ON(stream));
  MPIX_Waitall_enqueuev(3, requests, statuses, ON(other_stream));
  CHECK(requests[1] == MPI_REQUEST_NULL && requests[2] == MPI_REQUEST_NULL);
  check_on(other_stream, in, seed);
  CU(cuStreamSynchronize(other_stream));
  check_status(&statuses[0], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
  check_status(&statuses[1], left, 0, in.size);

  lag(stream);
  write_on(stream, out, seed + 1);
  MPIX_Irecv_enqueuev(BYTES(in), left, 0, WORLD, &requests[0], ON(stream));
  MPIX_Isend_enqueuev(BYTES(out), right, 0, WORLD, &requests[1], ON(stream));
  MPI_Waitall(2, requests, statuses);
  check_status(&statuses[0], left, 0, in.size);
  check_on(other_stream, in, seed + 1);
  CU(cuStreamSynchronize(other_stream));
}

ROUTE_CASE(persistent_requests) {
  MPI_Request requests[2];
  MPI_Recv_init(BYTES(in), left, 0, WORLD, &requests[0]);
  MPI_Send_init(BYTES(out), right, 0, WORLD, &requests[1]);
  for (unsigned step = seed; step < seed + 6; step++) {
    write_on(stream, out, step);
    MPIX_Startall_enqueuev(2, requests, ON(stream));
    MPIX_Waitall_enqueuev(2, requests, MPI_STATUSES_IGNORE, ON(stream));
    check_on(stream, in, step);
  }
  EACH(request, requests) MPI_Request_free(request);
}

ROUTE_CASE(copied_sends) {
  MPIX_Bsend_enqueuev(BYTES(out), right, 1, WORLD, ON(stream));
  write_on(stream, out, 70 + (unsigned)rank);
  MPIX_Sendrecv_replace_enqueuev(BYTES(out), right, 2, left, 2, WORLD, MPI_STATUS_IGNORE, ON(stream));
  check_on(stream, out, 70 + (unsigned)left);
  MPIX_Recv_enqueuev(BYTES(in), left, 1, WORLD, MPI_STATUS_IGNORE, ON(stream));
  check_on(stream, in, seed);
}

// A receive does not touch its buffer before the stream gets there, nor what a short message leaves.
ROUTE_CASE(early_and_short_message) {
  MPI_Request request;
  MPI_Status status;
  struct buffer half = slice(out, 0, out.size / 2);
  MPI_Isend(BYTES(half), right, 0, WORLD, &request);
  lag(stream);
  check_on(stream, in, BLANK);
  MPIX_Recv_enqueuev(BYTES(in), left, 0, WORLD, &status, ON(stream));
  check_on(stream, slice(in, 0, half.size), seed);
  check_on(stream, tail(in, half.size), BLANK);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  synchronize();
  check_status(&status, left, 0, half.size);
}

// The barrier would hang if a call waited for the peer, or for the stream.
ROUTE_CASE(calls_return_before_the_peer_begins) {
  if (rank == 1) MPI_Barrier(WORLD);
  for (unsigned step = seed; step < seed + 5; step++) {
    write_on(stream, out, step);
    shift_on(stream, out, in, 0);
    check_on(stream, in, step);
  }
  if (rank != 1) MPI_Barrier(WORLD);
  synchronize();
}

// The plain send is ready first, and must not overtake. Nor must it wait for the stream.
ROUTE_CASE(order_is_that_of_the_calls) {
  struct buffer later = scratch(out.memory, 100), second = scratch(in.memory, 100);
  MPI_Request request;
  produce(later, 33);
  block(stream);
  write_on(stream, out, seed + 9);
  MPIX_Send_enqueuev(BYTES(out), right, 0, WORLD, ON(stream));
  MPI_Irecv(BYTES(in), left, MPI_ANY_TAG, WORLD, &request);
  MPI_Sendrecv(BYTES(later), right, 1, BYTES(second), left, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
  // The driver has one thread for host functions, and that is blocked.
  if (on_device(second)) expect_on(other_stream, second, 33);
  else expect(second, 33);
  CU(cuStreamSynchronize(other_stream));
  is_open = 1;
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  check_on(other_stream, in, seed + 9);
  CU(cuCtxSynchronize());
}

CASE(empty_message_waits_for_its_stream) {
  MPI_Request request;
  int has_come, word = 0;
  begin_streak();
  block(stream);
  MPIX_Send_enqueuev(NULL, 0, MPI_BYTE, right, 0, WORLD, ON(stream));
  MPI_Irecv(NULL, 0, MPI_BYTE, left, 0, WORLD, &request);
  MPI_Sendrecv_replace(&word, 1, MPI_INT, right, 1, left, 1, WORLD, MPI_STATUS_IGNORE);
  usleep(1000 * LAG_MS);
  MPI_Test(&request, &has_come, MPI_STATUS_IGNORE);
  CHECK(!has_come);
  MPI_Barrier(WORLD);
  is_open = 1;
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// Every rank enqueues its receive first, so the second stream must get past the first.
ROUTE_CASE(streams_cross) {
  MPIX_Recv_enqueuev(BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE, ON(stream));
  check_on(stream, in, seed + 1);
  write_on(other_stream, out, seed + 1);
  MPIX_Send_enqueuev(BYTES(out), right, 0, WORLD, ON(other_stream));
  CU(cuCtxSynchronize());
}

CASE(plain_send_answers_a_receive_that_ran_ahead) {
  struct buffer out = scratch(DEVICE, 4 * KIB), in = scratch(DEVICE, 4 * KIB);
  produce(out, 5);
  begin_streak();
  MPIX_Recv_enqueuev(BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE, ON(stream));
  check_on(stream, in, 5);
  MPI_Send(BYTES(out), right, 0, WORLD);
}

static void run_steps(CUstream queue, size_t size, unsigned steps) {
  struct buffer out = scratch(DEVICE, 3 * size), in = scratch(DEVICE, 3 * size);
  for (unsigned step = 1; step <= steps; step++) {
    MPI_Request requests[6];
    if (step == steps / 2) delay_rank(0);
    fill_on(queue, out, step);
    for (int i = 0; i < 3; i++) MPIX_Irecv_enqueuev(BYTES(slice(in, i * size, size)), left, i, WORLD, &requests[i], ON(queue));
    for (int i = 0; i < 3; i++)
      MPIX_Isend_enqueuev(BYTES(slice(out, i * size, size)), right, i, WORLD, &requests[3 + i], ON(queue));
    MPIX_Waitall_enqueuev(6, requests, MPI_STATUSES_IGNORE, ON(queue));
    expect_on(queue, in, step);
    if (step % 100 == 0) CU(cuStreamSynchronize(queue));
  }
  CU(cuStreamSynchronize(queue));
}

CASE(steps_without_a_sync) {
  run_steps(stream, KIB, 300);
  run_steps(stream, MIB + 16, 6);
  run_steps(NULL, KIB, 20);
  run_steps(CU_STREAM_PER_THREAD, KIB, 20);
}

// The host then blocks in the driver, which only the helper thread can end.
CASE(driver_blocks_behind_a_gate) {
  EACH(route, routes) {
    struct buffer out = scratch(route->from, route->size), in = scratch(route->to, route->size);
    struct buffer freed = allocate(DEVICE, KIB);
    produce(out, 4);
    if (rank == 1) usleep(1000 * LAG_MS);
    shift_on(stream, out, in, 0);
    check_on(stream, in, 4);
    if ((route - routes) % 2) CU(cuModuleUnload(load_module("kernels")));
    release(freed);
  }
}

CASE(launch_queue_fills_behind_gates) {
  struct buffer out = scratch(DEVICE, 64), in = scratch(DEVICE, 64);
  delay_rank(1);
  for (unsigned step = 1; step <= 500; step++) {
    fill(out, step);
    shift_on(stream, out, in, 0);
    expect(in, step);
  }
}

CASE(everything_is_freed_with_work_pending) {
  struct buffer out = scratch(DEVICE, 8 * KIB), in = scratch(DEVICE, 8 * KIB), sum = scratch(DEVICE, 4);
  CUstream doomed;
  MPI_Comm comm;
  MPI_Datatype halves;
  MPI_Request request;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Type_vector(2, 4 * KIB, -4 * (int)KIB, MPI_BYTE, &halves);
  MPI_Type_commit(&halves);
  CU(cuStreamCreate(&doomed, CU_STREAM_NON_BLOCKING));
  block(doomed);
  fill_on(doomed, out, 8);
  MPIX_Isend_enqueuev(out.at + 4 * KIB, 1, halves, right, 0, comm, &request, ON(doomed));
  MPIX_Recv_enqueuev(in.at + 4 * KIB, 1, halves, left, 0, comm, MPI_STATUS_IGNORE, ON(doomed));
  MPIX_Allreduce_enqueuev(MPI_IN_PLACE, BYTES(sum), MPI_BOR, comm, ON(doomed));
  MPIX_Barrier_enqueuev(comm, ON(doomed));
  expect_on(doomed, in, 8);
  MPI_Request_free(&request);
  MPI_Type_free(&halves);
  MPI_Comm_free(&comm);
  CU(cuStreamDestroy(doomed));
  is_open = 1;
}

CASE(receive_is_cancelled) {
  MPI_Request request;
  MPI_Status status;
  int is_cancelled;
  lag(stream);
  MPIX_Irecv_enqueuev(BYTES(scratch(DEVICE, 64)), left, 77, WORLD, &request, ON(stream));
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &is_cancelled);
  CHECK(is_cancelled);
}

static void add(void *in, void *sum, int *count, MPI_Datatype *type) {
  (void)type;
  for (int i = 0; i < *count; i++) ((int *)sum)[i] += ((int *)in)[i];
}

static void set_to_one(void *word) { *(int *)word = 1; }

CASE(plain_and_enqueued_collectives_meet) {
  MPI_Op own;
  int sum = 0;
  MPI_Op_create(add, 1, &own);
  const MPI_Op ops[] = {MPI_SUM, own};
  EACH(op, ops) {
    lag(stream);
    CU(cuLaunchHostFunc(stream, set_to_one, &sum));
    if (rank == 0) MPIX_Allreduce_enqueuev(MPI_IN_PLACE, &sum, 1, MPI_INT, *op, WORLD, ON(stream));
    synchronize();
    if (rank != 0) MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, *op, WORLD);
    CHECK(sum == ranks);
  }
  MPI_Op_free(&own);
}

CASE(context_is_reset) {
  run_steps(stream, KIB, 3);
  finish_case();
  CU(cuDevicePrimaryCtxReset(0));
  start_gpu();
  run_steps(stream, KIB, 20);
}

static void *shift_from_thread(void *lane) {
  struct buffer *buffers = lane;
  CU(cuCtxSetCurrent(context));
  for (unsigned seed = 1; seed <= 30; seed++) {
    fill_on(CU_STREAM_PER_THREAD, buffers[0], seed);
    shift_on(CU_STREAM_PER_THREAD, buffers[0], buffers[1], (int)buffers[0].size);
    expect_on(CU_STREAM_PER_THREAD, buffers[1], seed);
  }
  CU(cuStreamSynchronize(CU_STREAM_PER_THREAD));
  return NULL;
}

// Nothing runs ahead after this, so it comes last.
CASE(threads_enqueue_at_once) {
  struct buffer lanes[3][2];
  pthread_t threads[3];
  for (size_t i = 0; i < 6; i++) lanes[i / 2][i % 2] = scratch(DEVICE, 100 + i / 2);
  for (int i = 0; i < 3; i++) CHECK(pthread_create(&threads[i], NULL, shift_from_thread, lanes[i]) == 0);
  EACH(thread, threads) pthread_join(*thread, NULL);
}

// The gate is another context's, and waits for what comes after the sync.
CASE(sync_of_another_context) {
  struct buffer out = scratch(HOST, KIB), in = scratch(DEVICE, KIB);
  CUcontext other;
  produce(out, 6);
  MPIX_Recv_enqueuev(BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE, ON(stream));
  CU(cuCtxCreate(&other, NULL, 0, 0));
  CU(cuCtxSynchronize());
  CU(cuCtxSetCurrent(context));
  MPI_Send(BYTES(out), right, 0, WORLD);
  expect(in, 6);
  synchronize();
  CU(cuCtxDestroy(other));
}

int main(int argc, char **argv) {
  thread_level = MPI_THREAD_MULTIPLE;
  return run_gpu_cases(argc, argv);
}
