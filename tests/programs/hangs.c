// Correct programs that would hang if a stream, or a message, waited for the wrong thing.
#include "harness.h"

#include <stdatomic.h>

static const size_t sizes[] = {4 * KIB, 2 * MIB};

// Runs `action` twice while rank 0's exchange waits for rank 1: first for its GPU, then for its host.
static void while_waiting(void (*action)(void)) {
  EACH(size, sizes) {
    struct buffer out = scratch(DEVICE, *size), in = scratch(DEVICE, *size);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    if (rank == 1) idle_for(stream, delay_ms());
    produce(out, 1);
    shift(out, in);
    action();
    expect(in, 1);

    produce(out, 2);
    delay_rank(1);
    MPI_Irecv(BYTES(in), left, 0, WORLD, &requests[0]);
    MPI_Isend(BYTES(out), right, 0, WORLD, &requests[1]);
    action();
    MPI_Waitall(2, requests, statuses);
    expect(in, 2);
  }
}

#define WAITING_CASE(name) \
  static void name##_action(void); \
  CASE(name) { while_waiting(name##_action); } \
  static void name##_action(void)

// With a long delay, this shows that no wait gives up.
CASE(peer_stream_is_late) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  if (rank == 1) idle_for(stream, delay_ms());
  produce(out, 1);
  shift(out, in);
  expect(in, 1);
}

WAITING_CASE(module_loaded) {
  unsigned ms = 0;
  launch(find_kernel(load_module("kernels"), "idle"), other_stream, 0, (void *[]){&ms});
}

WAITING_CASE(memory_freed) {
  release(allocate(DEVICE, MIB));
  release(allocate(PINNED, MIB));
}

WAITING_CASE(stream_created) {
  CUstream created;
  CU(cuStreamCreate(&created, CU_STREAM_DEFAULT));
  idle_for(created, 0);
  CU(cuStreamSynchronize(created));
  CU(cuStreamDestroy(created));
}

WAITING_CASE(launch_queue_filled) {
  for (int i = 0; i < 5000; i++) idle_for(stream, 0);
}

WAITING_CASE(underlying_mpi_copies_on_the_device) {
  MPI_Comm untagged = duplicate_in_mode(WORLD, "off");
  struct buffer out = scratch(DEVICE, 100 * KIB), in = scratch(DEVICE, 100 * KIB);
  produce(out, 5);
  MPI_Sendrecv(BYTES(out), right, 0, BYTES(in), left, 0, untagged, MPI_STATUS_IGNORE);
  expect(in, 5);
  MPI_Comm_free(&untagged);
}

// In the global mode of capture a blocking driver call from any thread, ours too, would spoil the capture.
WAITING_CASE(stream_captured) {
  struct buffer target = allocate(DEVICE, KIB);
  produce(target, BLANK);
  begin_capture();
  fill(target, 9);
  usleep(1500 * delay_ms());
  CUgraphExec executable = end_capture();
  expect(target, BLANK);
  CU(cuGraphLaunch(executable, stream));
  expect(target, 9);
  synchronize();
  CU(cuGraphExecDestroy(executable));
  release(target);
}

// The message must move now, and not become part of a graph that is never launched.
ROUTE_CASE(exchange_during_a_capture) {
  CUgraph graph;
  CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  lag(stream);
  shift(out, in);
  CU(cuStreamEndCapture(stream, &graph));
  CU(cuGraphDestroy(graph));
  expect(in, seed);
}

// Rank 1 is inside the barrier, and not in a call of ours, when the message has to move.
static void send_against_barrier(__typeof__(MPI_Send) *send, struct buffer out, struct buffer in, unsigned seed) {
  for (int late = 0; late < 2; late++) {
    MPI_Request request = MPI_REQUEST_NULL;
    produce(in, BLANK);
    if (rank == late) usleep(100 * delay_ms());
    if (rank == 0) send(BYTES(out), 1, 0, WORLD);
    if (rank == 1) MPI_Irecv(BYTES(in), 0, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 1) expect(in, seed);
  }
}

ROUTE_CASE(send_then_barrier) { send_against_barrier(MPI_Send, out, in, seed); }
ROUTE_CASE(synchronous_send_then_barrier) { send_against_barrier(MPI_Ssend, out, in, seed); }

ROUTE_CASE(isend_then_collective) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Isend(BYTES(out), 1, 0, WORLD, &request);
  if (rank == 1) {
    usleep(100 * delay_ms());
    MPI_Recv(BYTES(in), 0, 0, WORLD, MPI_STATUS_IGNORE);
    expect(in, seed);
  }
  MPI_Allreduce(MPI_IN_PLACE, &seed, 1, MPI_UNSIGNED, MPI_MAX, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// Every MPI delivers a small message without a further call by its sender, and programs rely on it.
CASE(isend_then_spin_on_shared_memory) {
  struct buffer buffer = scratch(DEVICE, 64);
  atomic_uint *received;
  MPI_Aint size;
  MPI_Win window;
  int unit;
  MPI_Win_allocate_shared(sizeof *received, 1, MPI_INFO_NULL, WORLD, &received, &window);
  *received = 0;
  MPI_Win_shared_query(window, 0, &size, &unit, &received);
  MPI_Barrier(WORLD);
  EACH_ROUND(seed) {
    MPI_Request request;
    if (rank == 0) {
      produce(buffer, seed);
      MPI_Isend(BYTES(buffer), 1, 0, WORLD, &request);
      while (*received != seed) seed == 1 ? usleep(1000) : sched_yield();
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(BYTES(buffer), 0, 0, WORLD, MPI_STATUS_IGNORE);
      expect(buffer, seed);
      synchronize();
      *received = seed;
    }
  }
  MPI_Win_free(&window);
}

// The flag is written behind the exchange, which therefore has to start with no further call.
CASE(exchange_then_spin_on_pinned_memory) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB), flag = scratch(PINNED, sizeof(unsigned));
  EACH_ROUND(seed) {
    produce_slowly(out, seed);
    shift(out, in);
    CU(cuStreamWriteValue32(stream, ADDRESS(flag), seed, 0));
    while (*(volatile unsigned *)flag.at != seed) sched_yield();
    expect(in, seed);
  }
}

// Rank 1 sends the tagged message only after an untagged one that needs rank 0's MPI to make progress.
static void untagged_pending(void (*block)(struct buffer)) {
  MPI_Comm untagged = duplicate_in_mode(WORLD, "off");
  struct buffer large = scratch(HOST, 4 * MIB), small = scratch(DEVICE, KIB);
  MPI_Request requests[2];
  MPI_Status statuses[2];
  if (rank == 0) {
    fill(large, 1);
    MPI_Isend(BYTES(large), 1, 0, untagged, &requests[0]);
    MPI_Irecv(NULL, 0, MPI_BYTE, 1, 1, untagged, &requests[1]);
    block(small);
    MPI_Waitall(2, requests, statuses);
  } else {
    delay_rank(1);
    MPI_Recv(BYTES(large), 0, 0, untagged, MPI_STATUS_IGNORE);
    MPI_Ssend(NULL, 0, MPI_BYTE, 0, 1, untagged);
    expect(large, 1);
    produce(small, 2);
    MPI_Send(BYTES(small), 0, 0, WORLD);
  }
  expect(small, 2);
  MPI_Comm_free(&untagged);
}

static void block_in_receive(struct buffer in) { MPI_Recv(BYTES(in), 1, 0, WORLD, MPI_STATUS_IGNORE); }

static void block_in_probe(struct buffer in) {
  MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE);
  block_in_receive(in);
}

static void spin_on_test(struct buffer in) {
  MPI_Request request;
  MPI_Irecv(BYTES(in), 1, 0, WORLD, &request);
  for (int done = 0; !done; sched_yield()) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

CASE(untagged_progress_in_a_receive) { untagged_pending(block_in_receive); }
CASE(untagged_progress_in_a_probe) { untagged_pending(block_in_probe); }
CASE(untagged_progress_in_a_test_loop) { untagged_pending(spin_on_test); }

CASE(collective_on_mixed_memory) {
  struct buffer data = scratch(rank == 0 ? HOST : DEVICE, 4 * KIB), result = scratch(data.memory, data.size);
  for (int root = 0; root < ranks; root++) {
    if (rank == root) produce_slowly(data, 1 + root);
    MPI_Bcast(BYTES(data), root, WORLD);
    MPI_Allreduce(data.at, result.at, (int)data.size, MPI_BYTE, MPI_BOR, WORLD);
    expect(result, 1 + root);
    synchronize();
  }
}

// The sender's stream waits for the single copy before it pushes the small message, so the two
// receives must not share a batch.
CASE(small_message_follows_a_single_copy) {
  struct buffer large = scratch(DEVICE, MIB), small = scratch(DEVICE, KIB);
  for (unsigned seed = 1; seed <= 100; seed++) {
    if (rank == 0) {
      if (seed == 1) produce(large, 1);
      MPI_Send(BYTES(large), 1, 0, WORLD);
      produce(small, seed);
      MPI_Send(BYTES(small), 1, 1, WORLD);
    } else {
      MPI_Recv(BYTES(large), 0, 0, WORLD, MPI_STATUS_IGNORE);
      for (unsigned pause = 0; pause < 4 * seed; pause++) sched_yield();
      MPI_Recv(BYTES(small), 0, 1, WORLD, MPI_STATUS_IGNORE);
      expect(small, seed);
      synchronize();
    }
    MPI_Barrier(WORLD);
  }
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
