// Every way to send, on every route.
#include "harness.h"

typedef __typeof__(MPI_Send) blocking_send;
typedef __typeof__(MPI_Isend) immediate_send;

static MPI_Request requests[2];
static MPI_Status statuses[2];

// The barrier makes ready sends legal. The buffer is overwritten as soon as the send is complete.
static void send_to_posted_receive(blocking_send *send, immediate_send *start, struct buffer out, struct buffer in) {
  produce(in, BLANK);
  produce(out, 20);
  MPI_Irecv(BYTES(in), left, 3, WORLD, &requests[0]);
  MPI_Barrier(WORLD);
  if (send) send(BYTES(out), right, 3, WORLD);
  else {
    start(BYTES(out), right, 3, WORLD, &requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  }
  fill(out, BLANK);
  MPI_Wait(&requests[0], statuses);
  check_status(statuses, left, 3, in.size);
  expect(in, 20);
}

static void send_both_ways(blocking_send *send, immediate_send *start) {
  EACH(route, routes) {
    struct buffer out = scratch(route->from, route->size), in = scratch(route->to, route->size);
    send_to_posted_receive(send, NULL, out, in);
    send_to_posted_receive(NULL, start, out, in);
  }
}

static void attach_buffer(size_t size) { MPI_Buffer_attach(malloc(size), (int)size); }

static void detach_buffer(size_t expected) {
  void *attached;
  int size;
  MPI_Buffer_detach(&attached, &size);
  CHECK((size_t)size == expected);
  memset(attached, 0, size);
  free(attached);
}

CASE(standard) { send_both_ways(MPI_Send, MPI_Isend); }
CASE(synchronous) { send_both_ways(MPI_Ssend, MPI_Issend); }
CASE(ready) { send_both_ways(MPI_Rsend, MPI_Irsend); }

CASE(buffered) {
  attach_buffer(8 * MIB);
  send_both_ways(MPI_Bsend, MPI_Ibsend);
  detach_buffer(8 * MIB);
}

ROUTE_CASE(buffered_send_needs_no_receive) {
  attach_buffer(out.size + MPI_BSEND_OVERHEAD);
  MPI_Bsend(BYTES(out), right, 0, WORLD);
  produce(out, BLANK);
  MPI_Barrier(WORLD);
  MPI_Recv(BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE);
  detach_buffer(out.size + MPI_BSEND_OVERHEAD);
  expect(in, seed);
}

// A probe is not a receive, so it must not complete the send either.
ROUTE_CASE(synchronous_send_waits_for_the_receive) {
  MPI_Issend(BYTES(out), right, 0, WORLD, requests);
  MPI_Probe(left, 0, WORLD, MPI_STATUS_IGNORE);
  for (int i = 0, done; i < 20; i++, usleep(100)) {
    MPI_Test(requests, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
  }
  MPI_Barrier(WORLD);
  MPI_Recv(BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  expect(in, seed);
}

ROUTE_CASE(ping_pong) {
  if (rank == 0) MPI_Send(BYTES(out), 1, 0, WORLD);
  MPI_Recv(BYTES(in), left, 0, WORLD, statuses);
  if (rank != 0) MPI_Send(BYTES(in), right, 0, WORLD);
  check_status(statuses, left, 0, in.size);
  expect(in, seed);
}

ROUTE_CASE(sendrecv_replace) {
  struct buffer both = rank % 2 ? in : out;
  produce(both, seed + rank);
  MPI_Sendrecv_replace(BYTES(both), right, 4, left, MPI_ANY_TAG, WORLD, statuses);
  check_status(statuses, left, 4, both.size);
  expect(both, seed + left);
}

ROUTE_CASE(to_self) {
  MPI_Sendrecv(BYTES(out), rank, 1, BYTES(in), rank, 1, WORLD, statuses);
  check_status(statuses, rank, 1, in.size);
  expect(in, seed);
  produce(out, seed + 1);
  MPI_Issend(BYTES(out), 0, 2, MPI_COMM_SELF, requests);
  MPI_Recv(BYTES(in), MPI_ANY_SOURCE, 2, MPI_COMM_SELF, statuses);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  check_status(statuses, 0, 2, in.size);
  expect(in, seed + 1);
}

// An open chain, as at the edge of a grid.
ROUTE_CASE(to_no_process) {
  int to = rank == ranks - 1 ? MPI_PROC_NULL : right, from = rank == 0 ? MPI_PROC_NULL : left;
  MPI_Sendrecv(BYTES(out), to, 1, BYTES(in), from, 1, WORLD, statuses);
  check_status(statuses, from, rank ? 1 : MPI_ANY_TAG, rank ? in.size : 0);
  MPI_Isend(BYTES(out), MPI_PROC_NULL, 0, WORLD, &requests[0]);
  MPI_Irecv(BYTES(in), MPI_PROC_NULL, 0, WORLD, &requests[1]);
  MPI_Waitall(2, requests, statuses);
  check_status(&statuses[1], MPI_PROC_NULL, MPI_ANY_TAG, 0);
  expect(in, rank ? seed : BLANK);
}

ROUTE_CASE(shorter_than_the_buffer) {
  const size_t lengths[] = {0, 1, out.size / 2, out.size - 1};
  EACH(length, lengths) {
    MPI_Sendrecv(BYTES(slice(out, 0, *length)), right, 0, BYTES(in), left, 0, WORLD, statuses);
    check_status(statuses, left, 0, *length);
    expect(slice(in, 0, *length), seed);
    expect(tail(in, *length), BLANK);
    synchronize();
  }
}

#if HAS_MPI_4_CALLS
ROUTE_CASE(immediate_sendrecv) {
  MPI_Isendrecv(BYTES(out), right, 5, BYTES(in), left, 5, WORLD, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  expect(in, seed);
  produce(in, seed + rank);
  MPI_Isendrecv_replace(BYTES(in), right, 6, left, 6, WORLD, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  expect(in, seed + left);
}
#endif

#if MPI_VERSION >= 4
// Each large-count call meets a plain one, so the two must share a matcher.
ROUTE_CASE(large_count_forms) {
  __typeof__(MPI_Isend_c) *starts[] = {MPI_Isend_c, MPI_Issend_c, MPI_Irsend_c};
  __typeof__(MPI_Send_c) *sends[] = {MPI_Send_c, MPI_Ssend_c, MPI_Rsend_c};
  for (int i = 0; i < 6; i++) {
    produce(out, ++seed);
    MPI_Irecv(BYTES(in), left, 0, WORLD, &requests[0]);
    MPI_Barrier(WORLD);
    i < 3 ? starts[i](BYTES(out), right, 0, WORLD, &requests[1]) : sends[i - 3](BYTES(out), right, 0, WORLD);
    MPI_Waitall(i < 3 ? 2 : 1, requests, statuses);
    expect(in, seed);
  }
  for (int i = 0; i < 4; i++) {
    produce(out, ++seed);
    requests[0] = MPI_REQUEST_NULL;
    MPI_Isend(BYTES(out), right, 0, WORLD, &requests[1]);
    if (i == 0) MPI_Recv_c(BYTES(in), left, 0, WORLD, statuses);
    if (i == 1) MPI_Irecv_c(BYTES(in), left, 0, WORLD, &requests[0]);
    if (i == 2) MPI_Sendrecv_c(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, BYTES(in), left, 0, WORLD, statuses);
    if (i == 3) MPI_Sendrecv_replace_c(BYTES(in), MPI_PROC_NULL, 0, left, 0, WORLD, statuses);
    MPI_Waitall(2, requests, statuses);
    expect(in, seed);
  }
}
#endif

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
