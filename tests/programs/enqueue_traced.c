// One of everything that a trace shows. Each kind of message has tags of its own, which the runner knows.
#include "queues.h"

#define STEPS 20

// Tags from 1, in the order of `routes`.
ROUTE_CASE(every_route) {
  MPI_Sendrecv(BYTES(out), right, seed, BYTES(in), left, seed, WORLD, MPI_STATUS_IGNORE);
  expect(in, seed);
}

CASE(steps) {
  struct buffer out = scratch(DEVICE, 64 * KIB), in = scratch(DEVICE, 64 * KIB);
  for (unsigned step = 1; step <= STEPS; step++) {
    produce(out, step);
    MPI_Sendrecv(BYTES(out), right, 100 + step, BYTES(in), left, 100 + step, WORLD, MPI_STATUS_IGNORE);
    expect(in, step);
  }
}

// The middle message comes in parts, and before its receive.
CASE(received_out_of_order) {
  MPI_Comm copy;
  MPI_Message message;
  MPI_Comm_split(WORLD, 0, -rank, &copy);
  int to = ranks - 1 - right, from = ranks - 1 - left;
  struct buffer small = scratch(HOST, 8), large = scratch(HOST, 60 * KIB);
  MPI_Send(BYTES(small), to, 201, copy);
  MPI_Send(BYTES(large), to, 202, copy);
  MPI_Send(BYTES(small), to, 203, copy);
  MPI_Recv(BYTES(small), from, 203, copy, MPI_STATUS_IGNORE);
  MPI_Mprobe(from, 202, copy, &message, MPI_STATUS_IGNORE);
  MPI_Recv(BYTES(large), MPI_ANY_SOURCE, MPI_ANY_TAG, copy, MPI_STATUS_IGNORE);
  MPI_Mrecv(BYTES(large), &message, MPI_STATUS_IGNORE);
  MPI_Comm_free(&copy);
}

CASE(collective) {
  struct buffer data = scratch(DEVICE, 4 * KIB);
  if (rank == 0) produce(data, 7);
  MPI_Bcast(BYTES(data), 0, WORLD);
  expect(data, 7);
}

CASE(enqueued) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  begin_capture();
  shift_on(stream, out, in, 300);
  CUgraphExec graph = end_capture();
  produce(out, 3);
  for (int launches = 0; launches < 2; launches++) CU(cuGraphLaunch(graph, stream));
  for (int step = 1; step <= STREAK; step++) shift_on(stream, out, in, 300 + step);
  expect(in, 3);
  synchronize();
  CU(cuGraphExecDestroy(graph));
}

// Many times the smallest trace.
CASE(flood) {
  struct buffer out = scratch(HOST, 8), in = scratch(HOST, 8);
  for (unsigned step = 0; step < setting("TEST_STEPS", 15000); step++)
    MPI_Sendrecv(BYTES(out), right, step % 30000, BYTES(in), left, step % 30000, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) { return run_gpu_cases(argc, argv); }
