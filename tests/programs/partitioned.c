// MPI 4's partitioned calls, as a program that has never heard of Onstream makes them.
#include <mpi.h>
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
#include <onstream.h>
#endif
#include "partitions.h"

#include <pthread.h>

ROUTE_CASE(rounds) {
  struct ends ends = open_ends(out, 4, in, 4, 5);
  EACH_ROUND(round) {
    MPI_Status statuses[2];
    MPI_Startall(2, ends.both);
    produce_slowly(out, 10 * seed + round);
    MPI_Pready(3, ends.send);
    MPI_Pready_range(1, 2, ends.send);
    MPI_Pready_list(1, (int[]){0}, ends.send);
    MPI_Waitall(2, ends.both, statuses);
    check_status(&statuses[1], left, 5, in.size);
    expect(in, 10 * seed + round);
    synchronize();
  }
  close_ends(&ends);
}

// Each of the receiver's partitions arrives exactly when the last of the sender's that it overlaps is marked.
CASE(partitions_need_not_agree) {
  // MPI may hold all partitions back until the last is marked.
  if (!has_onstream()) return;
  const int pairs[][2] = {{6, 4}, {2, 12}, {12, 1}, {5, 3}};
  EACH(pair, pairs) for (size_t size = 0; size <= 6000; size += 6000) {
    const int theirs = (*pair)[0], ours = (*pair)[1];
    struct ends ends = open_ends(scratch(DEVICE, size), theirs, scratch(theirs % 2 ? HOST : DEVICE, size), ours, 0);
    produce(ends.out, 7);
    MPI_Startall(2, ends.both);
    for (int marked = 1; marked <= theirs; marked++) {
      MPI_Pready(marked - 1, ends.send);
      const int whole = marked * ours / theirs;
      for (int part = 0; part < whole; part++)
        while (!has_arrived(ends.receive, part)) sched_yield();
      expect(slice(ends.in, 0, whole * size / ours), 7);
      if (whole < ours) CHECK(!has_arrived(ends.receive, whole));
      MPI_Barrier(WORLD);
    }
    finish_round(&ends);
    CHECK(has_arrived(ends.receive, 0));
    close_ends(&ends);
  }
}

// Neither the order of the starts nor a plain message with the same tag decides a match.
CASE(match_in_the_order_of_initialisation) {
  struct ends ends[3];
  for (int i = 0; i < 3; i++) {
    ends[i] = open_ends(scratch(DEVICE, KIB), 1, scratch(DEVICE, KIB), 1, 0);
    produce(ends[i].out, 1 + i);
    delay_rank(i % 2);
  }
  for (int i = 0; i < 3; i++) {
    MPI_Start(&ends[2 - i].send);
    MPI_Pready(0, ends[2 - i].send);
    MPI_Start(&ends[(i + 1) % 3].receive);
  }
  struct buffer out = scratch(HOST, KIB), in = scratch(HOST, KIB);
  produce(out, 9);
  shift(out, in);
  expect(in, 9);
  for (int i = 0; i < 3; i++) {
    finish_round(&ends[i]);
    expect(ends[i].in, 1 + i);
    close_ends(&ends[i]);
  }
}

// The sender is in its next round before the receiver has looked at the last.
CASE(buffer_is_left_alone_between_rounds) {
  struct ends ends = open_ends(scratch(DEVICE, KIB), 2, scratch(DEVICE, KIB), 2, 0);
  EACH_ROUND(seed) {
    produce(ends.out, seed);
    MPI_Start(&ends.send);
    MPI_Pready_range(0, 1, ends.send);
    MPI_Barrier(WORLD);
    lag(stream);
    expect(ends.in, seed - 1);
    synchronize();
    MPI_Start(&ends.receive);
    finish_round(&ends);
  }
  close_ends(&ends);
}

CASE(derived_types_on_one_side) {
  enum { PARTS = 4, ROWS = 8, ROW = 16 };
  struct buffer out = scratch(DEVICE, PARTS * ROWS * ROW), spread = scratch(DEVICE, 2 * out.size);
  struct buffer back = scratch(DEVICE, out.size);
  MPI_Datatype row, spaced;
  MPI_Request there[2], home[2];
  MPI_Type_contiguous(ROW, MPI_BYTE, &row);
  MPI_Type_create_resized(row, 0, 2 * ROW, &spaced);
  MPI_Type_commit(&spaced);
  MPI_Psend_init(out.at, PARTS, ROWS * ROW, MPI_BYTE, right, 0, WORLD, MPI_INFO_NULL, &there[0]);
  MPI_Precv_init(spread.at, PARTS, ROWS, spaced, left, 0, WORLD, MPI_INFO_NULL, &there[1]);
  MPI_Psend_init(spread.at, PARTS, ROWS, spaced, left, 1, WORLD, MPI_INFO_NULL, &home[0]);
  MPI_Precv_init(back.at, PARTS, ROWS * ROW, MPI_BYTE, right, 1, WORLD, MPI_INFO_NULL, &home[1]);
  produce(out, 4);
  for (MPI_Request *pair = there; pair; pair = pair == there ? home : NULL) {
    MPI_Status statuses[2];
    MPI_Startall(2, pair);
    for (int part = PARTS; part--;) MPI_Pready(part, pair[0]);
    MPI_Waitall(2, pair, statuses);
    for (int i = 0; i < 2; i++) MPI_Request_free(&pair[i]);
  }
  expect(back, 4);
  expect(slice(spread, ROW, ROW), BLANK);
  MPI_Type_free(&spaced);
  MPI_Type_free(&row);
}

CASE(no_partitions_and_no_peer) {
  // MPICH wants buffers even here, and does not say that such a partition has arrived.
  if (!has_onstream()) return;
  struct ends none = open_ends(scratch(HOST, 0), 0, scratch(HOST, 0), 0, 0);
  MPI_Request nobody[2];
  MPI_Status statuses[2];
  MPI_Psend_init(NULL, 2, 8, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, MPI_INFO_NULL, &nobody[0]);
  MPI_Precv_init(NULL, 2, 8, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, MPI_INFO_NULL, &nobody[1]);
  EACH_ROUND(round) {
    MPI_Startall(2, none.both);
    finish_round(&none);
    MPI_Startall(2, nobody);
    MPI_Pready_range(0, 1, nobody[0]);
    CHECK(has_arrived(nobody[1], 1));
    MPI_Waitall(2, nobody, statuses);
    check_status(&statuses[1], MPI_PROC_NULL, MPI_ANY_TAG, 0);
  }
  close_ends(&none);
  for (int i = 0; i < 2; i++) MPI_Request_free(&nobody[i]);
}

CASE(many_partitions) {
  enum { PARTS = 20000 };
  struct ends ends = open_ends(scratch(HOST, 4 * PARTS), PARTS, scratch(HOST, 4 * PARTS), PARTS / 4, 0);
  produce(ends.out, 2);
  MPI_Startall(2, ends.both);
  for (int i = 0; i < PARTS; i++) MPI_Pready(i * 7 % PARTS, ends.send);
  finish_round(&ends);
  expect(ends.in, 2);
  close_ends(&ends);
}

enum { MARKERS = 3, PARTS_EACH = 16 };
static MPI_Request shared_send;

static void *mark_share(void *first) {
  CU(cuCtxSetCurrent(context));
  for (int i = 0; i < PARTS_EACH; i++) MPI_Pready((int)(size_t)first + MARKERS * i, shared_send);
  return NULL;
}

CASE(threads_mark) {
  const int parts = MARKERS * PARTS_EACH;
  struct ends ends = open_ends(scratch(DEVICE, parts * KIB), parts, scratch(DEVICE, parts * KIB), parts, 0);
  shared_send = ends.send;
  EACH_ROUND(seed) {
    pthread_t markers[MARKERS];
    produce(ends.out, seed);
    MPI_Startall(2, ends.both);
    for (size_t i = 0; i < MARKERS; i++) CHECK(pthread_create(&markers[i], NULL, mark_share, (void *)i) == 0);
    for (size_t i = 0; i < MARKERS; i++) pthread_join(markers[i], NULL);
    finish_round(&ends);
    expect(ends.in, seed);
  }
  close_ends(&ends);
}

int main(int argc, char **argv) {
  thread_level = MPI_THREAD_MULTIPLE;
  return run_warm_gpu_cases(argc, argv);
}
