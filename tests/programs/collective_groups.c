// Collectives on communicators other than the world, and from several threads.
#include "trials.h"

#include <pthread.h>

static void try_each_on(const struct group *group) {
  EACH_COLLECTIVE(collective)
    TRY(collective, collective % 3, .count = 24, .root = collective, .in_place = collective % 2, .group = group);
}

static void try_and_free(MPI_Comm comm) {
  struct group group = group_of(comm);
  try_each_on(&group);
  free_group(&group);
}

// Ranks are numbered backwards. The parts make equally many trials, so they stay agreed on the salt.
CASE(split) {
  FROM_TO(parts, 1, 2) {
    MPI_Comm comm;
    MPI_Comm_split(WORLD, rank % parts, -rank, &comm);
    try_and_free(comm);
  }
}

CASE(duplicated_without_blocking) {
  MPI_Comm comm;
  MPI_Request request;
  struct trial *trial = PREPARE(ALLREDUCE, NONBLOCKING, .count = 24);
  load(trial);
  MPI_Comm_idup(WORLD, &comm, &request);
  start(trial);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  try_and_free(comm);
  await(trial);
  verify(trial);
  discard(trial);
}

// Only within a communicator need ranks agree on the order.
CASE(two_communicators_in_either_order) {
  struct group line = open_line();
  EACH_COLLECTIVE(collective) {
    struct trial *trials[] = {PREPARE(collective, NONBLOCKING, .count = 24),
                              PREPARE(collective, NONBLOCKING, .count = 24, .group = &line)};
    EACH(trial, trials) load(*trial);
    FROM_TO(i, 0, 1) start(trials[(rank + i) % 2]);
    EACH(trial, trials) await(*trial);
    EACH(trial, trials) verify(*trial), discard(*trial);
  }
  free_group(&line);
}

// Each side gets the other's data, which an implementation for one group would miss.
CASE(intercommunicator) {
  MPI_Comm half, both;
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  MPI_Intercomm_create(half, 0, WORLD, !(rank % 2), 0, &both);
  produce_slowly(out, 1 + rank % 2);
  MPI_Allreduce(out.at, in.at, KIB, MPI_BYTE, MPI_BOR, both);
  expect(in, 2 - rank % 2);
  MPI_Comm_free(&both);
  MPI_Comm_free(&half);
}

static void *work(void *group) {
  CU(cuCtxSetCurrent(context));
  try_each_on(group);
  return NULL;
}

CASE(threads) {
  struct group groups[3];
  pthread_t workers[LENGTH(groups)];
  EACH(group, groups) *group = open_line();
  EACH(worker, workers) CHECK(pthread_create(worker, NULL, work, &groups[worker - workers]) == 0);
  EACH(worker, workers) pthread_join(*worker, NULL);
  EACH(group, groups) free_group(group);
}

int main(int argc, char **argv) {
  thread_level = MPI_THREAD_MULTIPLE;
  return run_trials(argc, argv);
}
