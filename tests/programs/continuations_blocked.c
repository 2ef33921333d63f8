// Rank 1 makes its side of each call only once a callback has run on rank 0, which is in that call by then.
// The program asks for no threads.
#include "queues.h"

static MPI_Comm untagged;
static MPI_Request continuations;
static struct buffer data;
static unsigned replies;
static volatile bool is_replying;

static int reply(int code, void *comm) {
  is_replying = true;
  produce(data, ++replies);
  MPI_Send(BYTES(data), 1, 1, WORLD);
  MPI_Ssend(NULL, 0, MPI_BYTE, 1, 1, *(MPI_Comm *)comm);
  // The call that this interrupts could end now.
  usleep(2000);
  is_replying = false;
  return code;
}

static void need_callback(MPI_Comm *comm) {
  MPI_Request request;
  if (rank == 0) {
    MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, *comm, &request);
    MPIX_Continue(&request, reply, comm, MPIX_CONT_REQUESTS_FREE, IGNORE, continuations);
    MPI_Isend(NULL, 0, MPI_BYTE, 1, 2, WORLD, &request);
    MPI_Request_free(&request);
  } else {
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 2, WORLD, IGNORE);
    usleep(2000);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, *comm);
    MPI_Recv(BYTES(data), 0, 1, WORLD, IGNORE);
    expect(data, ++replies);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, *comm, IGNORE);
  }
}

#define BLOCKED_IN(call) \
  do { \
    unsigned before = replies; \
    need_callback(&comm); \
    call; \
    CHECK(replies == before + 1 && !is_replying); \
  } while (0)

static void block_in_every_way(MPI_Comm comm) {
  MPI_Comm copy;
  int sum = 0;
  BLOCKED_IN(MPI_Barrier(WORLD));
  BLOCKED_IN(MPI_Allreduce(&ranks, &sum, 1, MPI_INT, MPI_SUM, untagged));
  CHECK(sum == 4);
  BLOCKED_IN(rank ? MPI_Send(NULL, 0, MPI_BYTE, 0, 3, untagged) : MPI_Recv(NULL, 0, MPI_BYTE, 1, 3, untagged, IGNORE));
  BLOCKED_IN(rank ? MPI_Recv(NULL, 0, MPI_BYTE, 0, 3, untagged, IGNORE) : MPI_Ssend(NULL, 0, MPI_BYTE, 1, 3, untagged));
  BLOCKED_IN(rank ? MPI_Send(NULL, 0, MPI_BYTE, 0, 3, untagged) : MPI_Probe(1, 3, untagged, IGNORE));
  if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 3, untagged, IGNORE);
  BLOCKED_IN(MPI_Comm_dup(WORLD, &copy));
  BLOCKED_IN(MPI_Comm_set_info(copy, MPI_INFO_ENV));
  MPI_Comm_free(&copy);
}

static int count_call(int code, void *calls) {
  ++*(int *)calls;
  return code;
}

// By now, the thread-local destructors of this thread have run.
static void end(void) {
  MPI_Comm world = WORLD;
  int calls = 0;
  for (int i = 0; i < 3; i++) MPIX_Continueall(0, NULL, count_call, &calls, 0, MPI_STATUSES_IGNORE, continuations);
  CHECK(calls == 3);
  MPI_Comm_free(&untagged);
  need_callback(&world);
  MPI_Request_free(&continuations);
  finish_mpi();
  CHECK(replies == 15);
}

int main(void) {
  start_gpu();
  MPI_Init(NULL, NULL);
  find_neighbours();
  warm_up();
  untagged = duplicate_in_mode(WORLD, "off");
  data = scratch(DEVICE, KIB);
  MPIX_Continue_init(0, 0, MPI_INFO_NULL, &continuations);
  MPI_Start(&continuations);
  block_in_every_way(WORLD);
  block_in_every_way(untagged);
  return atexit(end);
}
