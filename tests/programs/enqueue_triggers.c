// Requests that kernels use.
#include <onstream.h>

#include "error_counts.h"
#include "partitions.h"

#define RUN(name, threads, queue, ...) \
  CU(cuLaunchKernel(find_kernel(triggers, name), 1, 1, 1, threads, 1, 1, 0, queue, (void *[]){__VA_ARGS__}, NULL))

static CUmodule triggers;

struct handles {
  MPIX_Prequest send, receive;
};

static MPIX_Prequest hand_over(MPI_Request request, bool is_triggered) {
  MPIX_Prequest prequest;
  (is_triggered ? MPIX_Prequest_create_triggered : MPIX_Prequest_create)(request, MPI_INFO_NULL, &prequest);
  return prequest;
}

static struct handles hand_over_both(struct ends *ends, bool is_triggered) {
  return (struct handles){hand_over(ends->send, is_triggered), hand_over(ends->receive, is_triggered)};
}

static void close_all(struct ends *ends, struct handles *handles) {
  synchronize();
  MPIX_Prequest_free(&handles->send);
  CHECK(handles->send == MPIX_PREQUEST_NULL);
  // In either order.
  close_ends(ends);
  MPIX_Prequest_free(&handles->receive);
}

static void on_partitions(const char *kernel, MPIX_Prequest request, struct buffer buffer, int parts, unsigned seed) {
  size_t each = buffer.size / parts;
  RUN(kernel, parts, stream, &request, &buffer.at, &each, &seed, &first_mismatch.at);
}

static void produce_and_consume(struct ends *ends, struct handles handles, unsigned seed) {
  on_partitions("produce", handles.send, ends->out, ends->sent_parts, seed);
  on_partitions("consume", handles.receive, ends->in, ends->received_parts, seed);
}

static void exchange(struct ends *ends, struct handles handles, unsigned seed, unsigned rounds) {
  RUN("exchange", 1, stream, &handles.send, &handles.receive, &ends->out.at, &ends->in.at, &ends->in.size,
      &ends->sent_parts, &seed, &rounds, &first_mismatch.at);
}

// Through a door at each alignment, and then for each reason why there is none.
static const struct shape {
  enum memory from, to;
  size_t size;
  int sent_parts, received_parts;
} shapes[] = {
    {DEVICE, DEVICE, 4096, 8, 8}, {DEVICE, DEVICE, 60, 5, 5},        {DEVICE, DEVICE, 21, 3, 3},
    {DEVICE, DEVICE, 600, 6, 4},  {DEVICE, DEVICE, 2 * MIB, 2, 2},   {POOL, POOL, 64, 2, 2},
    {PINNED, DEVICE, 64, 2, 2},   {DEVICE, PINNED, 200 * KIB, 2, 2},
};

static struct ends open_shape(const struct shape *shape) {
  return open_ends(scratch(shape->from, shape->size), shape->sent_parts, scratch(shape->to, shape->size),
                   shape->received_parts, 0);
}

CASE(kernels_mark_and_test) {
  EACH(shape, shapes) {
    struct ends ends = open_shape(shape);
    struct handles handles = hand_over_both(&ends, false);
    EACH_ROUND(seed) {
      MPI_Startall(2, ends.both);
      if (seed > 1) MPIX_Pbuf_prepareall(2, ends.both);
      produce_and_consume(&ends, handles, seed);
      finish_round(&ends);
      synchronize();
    }
    close_all(&ends, &handles);
  }
}

CASE(kernels_start_and_wait) {
  EACH(shape, shapes) {
    struct ends ends = open_shape(shape);
    struct handles handles = hand_over_both(&ends, true);
    exchange(&ends, handles, 1, shape->size > 4096 ? 2 : 24);
    close_all(&ends, &handles);
  }
}

// Each end is started by its host on even ranks, and by kernels on odd ones.
CASE(ends_of_either_kind_meet) {
  struct ends ends = open_shape(shapes);
  struct handles handles = hand_over_both(&ends, rank % 2);
  if (rank % 2) exchange(&ends, handles, 1, 12);
  else
    for (unsigned seed = 1; seed <= 12; seed++) {
      MPI_Startall(2, ends.both);
      produce_and_consume(&ends, handles, seed);
      finish_round(&ends);
      synchronize();
    }
  close_all(&ends, &handles);
}

// The handle comes in the middle of a round, and the receiver has none.
CASE(host_and_kernel_share_the_marking) {
  struct ends ends = open_ends(scratch(DEVICE, 64), 4, scratch(HOST, 64), 4, 0);
  MPIX_Prequest send = MPIX_PREQUEST_NULL;
  EACH_ROUND(seed) {
    produce(ends.out, seed);
    MPI_Startall(2, ends.both);
    MPI_Pready(0, ends.send);
    if (!send) send = hand_over(ends.send, false);
    RUN("mark", 2, stream, &send, &(int){1});
    MPI_Pready(3, ends.send);
    finish_round(&ends);
    expect(ends.in, seed);
  }
  MPIX_Prequest_free(&send);
  close_ends(&ends);
}

// Each rank starts its receive late, and just after it has sent a message.
CASE(prepare_waits_for_the_receiver) {
  struct ends ends = open_shape(shapes);
  int has_come;
  MPI_Start(&ends.send);
  delay_rank(1);
  MPI_Send(NULL, 0, MPI_BYTE, left, 9, WORLD);
  MPI_Start(&ends.receive);
  MPIX_Pbuf_prepare(ends.send);
  MPI_Iprobe(right, 9, WORLD, &has_come, MPI_STATUS_IGNORE);
  CHECK(has_come);
  MPI_Recv(NULL, 0, MPI_BYTE, right, 9, WORLD, MPI_STATUS_IGNORE);
  MPI_Pready_range(0, ends.sent_parts - 1, ends.send);
  finish_round(&ends);
  close_ends(&ends);
}

// The kernel that is to test a round has not even begun when the host starts the next.
CASE(next_start_comes_before_the_kernel) {
  struct ends ends = open_shape(shapes);
  struct handles handles = hand_over_both(&ends, false);
  MPI_Start(&ends.receive);
  EACH_ROUND(seed) {
    MPI_Start(&ends.send);
    on_partitions("produce", handles.send, ends.out, ends.sent_parts, seed);
    lag(stream);
    on_partitions("consume", handles.receive, ends.in, ends.received_parts, seed);
    finish_round(&ends);
    if (seed < 3) MPI_Start(&ends.receive);
    synchronize();
    MPI_Barrier(WORLD);
  }
  close_all(&ends, &handles);
}

// The kernel is still looking for its partitions to have left when the host starts the next round.
CASE(sends_follow_without_a_sync) {
  struct ends ends = open_ends(scratch(DEVICE, 64), 4, scratch(HOST, 64), 4, 0);
  MPIX_Prequest send = hand_over(ends.send, false);
  for (unsigned seed = 1; seed <= 20; seed++) {
    MPI_Startall(2, ends.both);
    on_partitions("produce", send, ends.out, ends.sent_parts, seed);
    finish_round(&ends);
    expect(ends.in, seed);
  }
  synchronize();
  MPIX_Prequest_free(&send);
  close_ends(&ends);
}

// One tag for all, started against the order of their handles, and then a call of the host.
CASE(starts_keep_their_order) {
  enum { COUNT = 3 };
  struct buffer out[COUNT], in[COUNT], last = scratch(HOST, KIB), result = scratch(DEVICE, sizeof(int));
  MPI_Request sends[COUNT], by_host;
  MPIX_Prequest handles[COUNT];
  for (int i = 0; i < COUNT; i++) {
    produce(out[i] = scratch(DEVICE, KIB), 1 + i);
    in[i] = scratch(DEVICE, KIB);
    MPI_Send_init(BYTES(out[i]), right, 0, WORLD, &sends[i]);
    handles[i] = hand_over(sends[i], true);
  }
  produce(last, 9);
  EACH_ROUND(round) {
    // A library that uses the GPU for a while.
    CU(cuDevicePrimaryCtxRetain(&(CUcontext){0}, 0));
    CU(cuDevicePrimaryCtxRelease(0));
    RUN("start_three", 1, stream, &handles[2], &handles[1], &handles[0]);
    synchronize();
    MPI_Isend(BYTES(last), right, 0, WORLD, &by_host);
    for (int i = COUNT; i--;) {
      MPI_Recv(BYTES(in[i]), left, 0, WORLD, MPI_STATUS_IGNORE);
      expect(in[i], 1 + i);
    }
    synchronize();
    MPI_Recv(BYTES(in[0]), left, 0, WORLD, MPI_STATUS_IGNORE);
    expect(in[0], 9);
    for (int i = 0; i < COUNT; i++) RUN("finish", 1, stream, &handles[i], &result.at);
    synchronize();
    MPI_Wait(&by_host, MPI_STATUS_IGNORE);
  }
  synchronize();
  for (int i = 0; i < COUNT; i++) {
    MPIX_Prequest_free(&handles[i]);
    MPI_Request_free(&sends[i]);
  }
}

CASE(whole_rounds_on_a_stream) {
  struct ends ends = open_ends(scratch(DEVICE, 60), 2, scratch(DEVICE, 60), 3, 0);
  struct handles handles = hand_over_both(&ends, false);
  // Enough to fill the driver's queue before the peer has begun.
  delay_rank(1);
  for (unsigned seed = 1; seed <= 280; seed++) {
    MPIX_Startall_enqueuev(2, ends.both, MPIX_QUEUE_CUDA_STREAM, &stream);
    produce_and_consume(&ends, handles, seed);
    MPIX_Waitall_enqueuev(2, ends.both, MPI_STATUSES_IGNORE, MPIX_QUEUE_CUDA_STREAM, &stream);
  }
  close_all(&ends, &handles);
}

CASE(persistent_requests) {
  for (size_t size = 100; size <= 2 * MIB; size *= 141) {
    struct ends ends = {.out = scratch(DEVICE, size), .in = scratch(DEVICE, size)};
    (size > KIB ? MPI_Send_init : MPI_Ssend_init)(BYTES(ends.out), right, 0, WORLD, &ends.send);
    MPI_Recv_init(BYTES(ends.in), MPI_ANY_SOURCE, 0, WORLD, &ends.receive);
    struct handles handles = hand_over_both(&ends, true);
    exchange(&ends, handles, 1, size > MIB ? 2 : 8);
    synchronize();
    MPIX_Prequest_free(&handles.send);
    MPIX_Prequest_free(&handles.receive);
    // They are the host's again.
    produce(ends.out, 50);
    MPI_Startall(2, ends.both);
    finish_round(&ends);
    expect(ends.in, 50);
    close_ends(&ends);
  }
}

CASE(persistent_collective) {
  struct buffer value = scratch(DEVICE, sizeof(int));
  MPI_Request request;
  MPI_Allreduce_init(MPI_IN_PLACE, value.at, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
  MPIX_Prequest allreduce = hand_over(request, true);
  RUN("sum_up", 1, stream, &allreduce, &value.at, &rank, &ranks, &(int){10}, &first_mismatch.at);
  synchronize();
  MPIX_Prequest_free(&allreduce);
  MPI_Request_free(&request);
}

CASE(partitioned_allreduce) {
  enum { PARTS = 5, EACH_PART = 100 };
  int numbers[PARTS * EACH_PART], each = EACH_PART, total = 0;
  struct buffer out = scratch(DEVICE, sizeof numbers), in = scratch(DEVICE, sizeof numbers);
  MPI_Request both[2], between;
  MPI_Status statuses[2];
  MPIX_Pallreduce_init(out.at, in.at, PARTS, each, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &both[0]);
  MPIX_Pallreduce_init(MPI_IN_PLACE, numbers, PARTS, each, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &both[1]);
  MPIX_Prequest allreduce = hand_over(both[0], false);
  for (int round = 1; round <= 3; round++) {
    MPI_Startall(2, both);
    RUN("sum_parts", PARTS, stream, &allreduce, &out.at, &in.at, &each, &rank, &ranks, &round, &first_mismatch.at);
    for (int i = 0; i < PARTS * each; i++) numbers[i] = i * round + rank;
    MPI_Pready(PARTS - 1, both[1]);
    while (!has_arrived(both[1], PARTS - 1)) sched_yield();
    CHECK(!has_arrived(both[1], 0));
    // Another collective comes between two partitions.
    MPI_Iallreduce(&round, &total, 1, MPI_INT, MPI_SUM, WORLD, &between);
    for (int part = 0; part < PARTS - 1; part++) MPI_Pready((part + rank) % (PARTS - 1), both[1]);
    MPI_Waitall(2, both, statuses);
    for (int i = 0; i < PARTS * each; i++) CHECK(numbers[i] == i * round + ranks - 1);
    MPI_Wait(&between, MPI_STATUS_IGNORE);
    CHECK(total == round * ranks);
    synchronize();
  }
  MPIX_Prequest_free(&allreduce);
  for (int i = 0; i < 2; i++) MPI_Request_free(&both[i]);
}

// The helper must launch for the kernel that all of this is behind, and the program may hold the driver's lock.
CASE(driver_blocks_behind_a_waiting_kernel) {
  struct ends ends = open_ends(scratch(DEVICE, 16 * KIB), 1, scratch(DEVICE, 16 * KIB), 1, 0);
  struct handles handles = hand_over_both(&ends, true);
  struct buffer spare = allocate(DEVICE, KIB), cleared = scratch(DEVICE, KIB);
  for (unsigned seed = 1; seed <= 2; seed++) {
    delay_rank(1);
    exchange(&ends, handles, seed, 1);
    if (seed == 1) release(spare);
    else
      for (int i = 0; i < 3000; i++) idle_for(stream, 0);
    synchronize();
  }
  // No message may wait for a blocking memset that is behind such a kernel.
  shift(ends.out, ends.in);
  CUstream own = stream;
  stream = NULL;
  delay_rank(1);
  exchange(&ends, handles, 3, 1);
  CU(cuMemsetD8(ADDRESS(cleared), 0, cleared.size));
  idle_for(stream, 0);
  synchronize();
  for (unsigned seed = 4; seed <= 6; seed++) {
    char host[8];
    delay_rank(1);
    exchange(&ends, handles, seed, 1);
    if (seed == 4) CU(cuMemcpyDtoH(host, ADDRESS(cleared), sizeof host));
    if (seed == 5) CU(cuMemcpyDtoHAsync(host, ADDRESS(cleared), sizeof host, stream));
    if (seed == 6) CU(cuMemcpyHtoD(ADDRESS(cleared), host, sizeof host));
    synchronize();
  }
  stream = own;
  close_all(&ends, &handles);
}

CASE(misuse) {
  struct ends ends = open_ends(scratch(DEVICE, 64), 4, scratch(DEVICE, 32), 4, 0);
  MPIX_Prequest prequest = MPIX_PREQUEST_NULL;
  MPI_Request request;
  int flag;
  count_errors();
  EXPECT_HANDLED(MPI_ERR_ARG, MPI_Psend_init(ends.out.at, -1, 1, MPI_BYTE, right, 0, WORLD, MPI_INFO_NULL, &request));
  EXPECT_HANDLED(MPI_ERR_ARG, MPI_Psend_init(ends.out.at, 1 << 30, 0, MPI_BYTE, right, 0, WORLD, MPI_INFO_NULL, &request));
  EXPECT_HANDLED(MPI_ERR_ARG, MPI_Precv_init(ends.in.at, 1, 1, MPI_BYTE, left, MPI_ANY_TAG, WORLD, MPI_INFO_NULL, &request));
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPI_Pready(0, ends.send));
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPIX_Pbuf_prepare(ends.send));
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPIX_Prequest_free(&prequest));
  MPI_Startall(2, ends.both);
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPIX_Prequest_create_triggered(ends.send, MPI_INFO_NULL, &prequest));
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPI_Pready(0, ends.receive));
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPI_Parrived(ends.send, 0, &flag));
  EXPECT_HANDLED(MPI_ERR_ARG, MPI_Pready_range(0, 4, ends.send));
  produce(ends.out, 3);
  MPI_Pready_range(0, 3, ends.send);
  EXPECT_HANDLED(MPI_ERR_ARG, MPI_Pready(2, ends.send));
  MPI_Wait(&ends.send, MPI_STATUS_IGNORE);
  EXPECT_HANDLED(MPI_ERR_TRUNCATE, MPI_Wait(&ends.receive, MPI_STATUS_IGNORE));
  expect(ends.in, 3);

  prequest = hand_over(ends.send, true);
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPI_Start(&ends.send));
  EXPECT_HANDLED(MPI_ERR_REQUEST, hand_over(ends.send, true));
  MPIX_Prequest_free(&prequest);
  close_ends(&ends);

  MPI_Recv_init(BYTES(ends.in), left, 0, WORLD, &request);
  EXPECT_HANDLED(MPI_ERR_REQUEST, hand_over(request, false));
  prequest = hand_over(request, true);
  struct buffer result = scratch(PINNED, sizeof(int));
  RUN("start", 1, stream, &prequest);
  RUN("finish", 1, stream, &prequest, &result.at);
  MPI_Send(BYTES(ends.out), right, 0, WORLD);
  synchronize();
  CHECK(*(int *)result.at == 1);
  EXPECT_HANDLED(MPI_ERR_TRUNCATE, MPIX_Prequest_free(&prequest));
  MPI_Request_free(&request);
}

// Rank 0's kernel marks nothing, so both hosts would wait for ever.
static void fail_to_mark(bool faults) {
  struct ends ends = open_shape(shapes);
  struct handles handles = hand_over_both(&ends, false);
  MPI_Startall(2, ends.both);
  if (rank == 0 && faults) launch(find_kernel(kernels, "fault"), stream, 0, NULL);
  else if (rank == 0) RUN("mark", 1, stream, &handles.send, &ends.sent_parts);
  finish_round(&ends);
}

CASE(kernel_names_no_partition) { fail_to_mark(false); }

CASE(kernel_faults) { fail_to_mark(true); }

int main(int argc, char **argv) {
  CHECK(strcmp(getenv("CUDA_MODULE_LOADING"), "EAGER") == 0);
  start_gpu();
  triggers = load_module("triggers");
  start_mpi();
  return run_cases(argc, argv, finish_case);
}
