// Collectives keep their place among kernels, other collectives and messages, though nothing waits for the GPU.
#include "trials.h"

#include <dlfcn.h>
#include <onstream.h>

#define LARGE ((int)(MIB / sizeof(int)) + 6)

CASE(between_kernels) {
  struct group line = open_line();
  FROM_TO(collective, BCAST, NEIGHBOR_ALLTOALLW) {
    EACH_FORM(form)
      TRY(collective, form, .count = 36, .root = form, .in_place = (collective + form) % 2, .hurried = true,
          .group = &line);
    TRY(collective, collective % 3, .count = 36, .hurried = true, .placement = ONE_HOST, .group = &line);
  }
  free_group(&line);
}

CASE(large_between_kernels) {
  EACH_COLLECTIVE(collective)
    TRY(collective, collective % 3, .count = LARGE, .root = 1, .in_place = collective % 4 == 1, .hurried = true);
}

// Each call reads what the one before wrote, and most overwrite what it read.
static void run_chain(struct mirror a, struct mirror b, bool as_reference, int count) {
  MPI_Comm comm = as_reference ? world.untagged : WORLD;
  char *x = (as_reference ? a.expected : a.actual).at, *y = (as_reference ? b.expected : b.actual).at;
  MPI_Datatype type = MPI_UNSIGNED;
  MPI_Request request;
  int all = count * ranks;
  MPI_Scan(x, y, all, type, MPI_SUM, comm);
  MPI_Alltoall(y, count, type, x, count, type, comm);
  MPI_Sendrecv(x, all, type, right, 0, y, all, type, left, 0, comm, MPI_STATUS_IGNORE);
  MPI_Reduce_scatter_block(y, x, count, type, MPI_BXOR, comm);
  MPI_Iallgather(x, count, type, y, count, type, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, y, count, type, comm);
  MPI_Reduce(y, x, all, type, MPI_SUM, ranks - 1, comm);
  MPI_Scatter(x, count, type, y, count, type, ranks - 1, comm);
  MPI_Allreduce(MPI_IN_PLACE, y, all, type, MPI_SUM, comm);
  MPI_Gather(y, count, type, x, count, type, 0, comm);
  MPI_Bcast(x, count, type, 0, comm);
}

static void try_chain(int count, int rounds) {
  size_t size = sizeof(int) * count * ranks;
  struct mirror a = new_mirror(DEVICE, size), b = new_mirror(DEVICE, size);
  fill(a.expected, 1 + rank);
  FROM_TO(round, 1, rounds) run_chain(a, b, true, count);
  produce_slowly(a.actual, 1 + rank);
  FROM_TO(round, 1, rounds) run_chain(a, b, false, count);
  device_collectives += 10 * rounds;
  expect_same("the first buffer", a.actual, a.expected);
  expect_same("the second buffer", b.actual, b.expected);
  drop_mirror(a);
  drop_mirror(b);
}

CASE(chains) {
  try_chain(3, 3);
  try_chain(1000, 3);
}

CASE(large_chain) { try_chain(LARGE, 1); }

// Nothing holds the root back, so it runs far ahead of a slow rank.
CASE(root_runs_ahead) {
  struct buffer buffer = scratch(DEVICE, 4 * KIB);
  delay_rank(ranks - 1);
  for (unsigned seed = 1; seed <= 200; seed++) {
    if (rank == 0) fill(buffer, seed);
    synchronize();
    MPI_Bcast(BYTES(buffer), 0, WORLD);
    expect(buffer, seed);
    device_collectives++;
  }
}

// No stream passes the barrier before the slow one has reached it.
CASE(barrier_on_the_stream) {
  int (*barrier)(MPI_Comm, int, void *) = dlsym(RTLD_DEFAULT, "MPIX_Barrier_enqueuev");
  CHECK(barrier || !has_onstream());
  FROM_TO(late, 0, barrier ? ranks - 1 : -1) {
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    if (rank == late) idle_for(stream, 4 * delay_ms());
    synchronize();
    CHECK(barrier(WORLD, MPIX_QUEUE_IMPLICIT, NULL) == MPI_SUCCESS);
    CHECK(MPI_Wtime() - start > delay_ms() * 1e-3);
    device_collectives++;
  }
}

int main(int argc, char **argv) { return run_trials(argc, argv); }
