// MPI_THREAD_MULTIPLE: a thread that blocks must not hold up the others.
#include "harness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#define WORKERS 3
#define STEPS 30

static void (*work)(int worker, CUstream queue);

static void *start_worker(void *worker) {
  CUstream queue;
  CU(cuCtxSetCurrent(context));
  CU(cuStreamCreate(&queue, CU_STREAM_NON_BLOCKING));
  work((int)(intptr_t)worker, queue);
  CU(cuStreamSynchronize(queue));
  CU(cuStreamDestroy(queue));
  return NULL;
}

static void run_workers(void (*chosen)(int, CUstream)) {
  pthread_t threads[WORKERS];
  work = chosen;
  EACH(thread, threads) CHECK(pthread_create(thread, NULL, start_worker, (void *)(thread - threads)) == 0);
  EACH(thread, threads) pthread_join(*thread, NULL);
}

#define WORKER_CASE(name) \
  static void name##_worker(int worker, CUstream queue); \
  CASE(name) { run_workers(name##_worker); } \
  static void name##_worker(int worker, CUstream queue)

static void produce_on(CUstream queue, struct buffer buffer, unsigned seed) {
  fill_on(queue, buffer, seed);
  CU(cuStreamSynchronize(queue));
}

static void release_after(CUstream queue, struct buffer buffer) {
  CU(cuStreamSynchronize(queue));
  release(buffer);
}

WORKER_CASE(each_thread_has_a_tag) {
  size_t size = worker ? worker * 3 * KIB : MIB;
  struct buffer both = allocate(DEVICE, 2 * size), out = slice(both, 0, size), in = tail(both, size);
  for (unsigned seed = 100 * worker + 1; seed % 100 <= STEPS; seed++) {
    produce_on(queue, out, seed);
    MPI_Sendrecv(BYTES(out), right, worker, BYTES(in), left, worker, WORLD, MPI_STATUS_IGNORE);
    expect_on(queue, in, seed);
  }
  release_after(queue, both);
}

// Each thread blocks in a call that only another thread of the same rank can end.
WORKER_CASE(threads_pass_a_message_along) {
  struct buffer buffer = allocate(DEVICE, 4 * KIB);
  if (worker == 0) {
    usleep(1000 * delay_ms());
    produce_on(queue, buffer, 1);
  } else MPI_Recv(BYTES(buffer), rank, worker, WORLD, MPI_STATUS_IGNORE);
  if (worker < WORKERS - 1) MPI_Ssend(BYTES(buffer), rank, worker + 1, WORLD);
  expect_on(queue, buffer, 1);
  release_after(queue, buffer);
}

WORKER_CASE(threads_compete_for_matched_probes) {
  static atomic_bool seen[WORKERS * STEPS];
  struct buffer buffer = allocate(DEVICE, KIB);
  for (int tag = worker * STEPS; tag < (worker + 1) * STEPS; tag++) {
    MPI_Message message;
    MPI_Status status;
    if (rank == 0) {
      produce_on(queue, buffer, 1 + tag);
      MPI_Send(BYTES(buffer), 1, tag, WORLD);
    } else {
      MPI_Mprobe(0, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
      MPI_Mrecv(BYTES(buffer), &message, &status);
      CHECK(!atomic_exchange(&seen[status.MPI_TAG], true));
      expect_on(queue, buffer, 1 + status.MPI_TAG);
      CU(cuStreamSynchronize(queue));
    }
  }
  release_after(queue, buffer);
}

static MPI_Comm parents[WORKERS];

static void make_communicators(int worker, CUstream queue) {
  (void)queue;
  for (int i = 0; i < 5; i++) {
    MPI_Comm comm;
    int received = -1;
    MPI_Comm_dup(parents[worker], &comm);
    MPI_Sendrecv(&worker, 1, MPI_INT, right, 0, &received, 1, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE);
    CHECK(received == worker);
    MPI_Comm_free(&comm);
  }
}

CASE(threads_make_communicators) {
  EACH(parent, parents) MPI_Comm_dup(WORLD, parent);
  run_workers(make_communicators);
}

static MPI_Request handed_over[WORKERS];
static struct buffer inboxes[WORKERS];

static void complete_receive(int worker, CUstream queue) {
  MPI_Wait(&handed_over[worker], MPI_STATUS_IGNORE);
  expect_on(queue, inboxes[worker], 1);
}

CASE(another_thread_completes_a_request) {
  struct buffer out = scratch(DEVICE, KIB);
  EACH(inbox, inboxes) *inbox = scratch(DEVICE, KIB);
  produce_slowly(out, 1);
  for (int i = 0; i < WORKERS; i++) MPI_Irecv(BYTES(inboxes[i]), left, i, WORLD, &handed_over[i]);
  for (int i = 0; i < WORKERS; i++) MPI_Send(BYTES(out), right, i, WORLD);
  run_workers(complete_receive);
}

int main(int argc, char **argv) {
  thread_level = MPI_THREAD_MULTIPLE;
  return run_warm_gpu_cases(argc, argv);
}
