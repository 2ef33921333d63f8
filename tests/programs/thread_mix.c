// Threads that use every family of calls at once, on one communicator and on ones that they keep making.
#include "cases.h"

#include <pthread.h>

enum { WORKERS = 4, WAYS = 7, MOST = 20000 };

static MPI_Comm parents[WORKERS];

static void complete(int way, MPI_Request requests[2]) {
  MPI_Status statuses[2];
  int flag, indices[2];
  while (requests[0] != MPI_REQUEST_NULL || requests[1] != MPI_REQUEST_NULL) switch (way % 6) {
      case 0: MPI_Waitall(2, requests, statuses); break;
      case 1: MPI_Waitany(2, requests, indices, statuses); break;
      case 2: MPI_Waitsome(2, requests, &flag, indices, statuses); break;
      case 3: MPI_Testall(2, requests, &flag, statuses); break;
      case 4: MPI_Testany(2, requests, indices, &flag, statuses); break;
      case 5: MPI_Testsome(2, requests, &flag, indices, statuses); break;
    }
}

static void exchange(int step, int *out, int *in, MPI_Datatype type, int tag, MPI_Comm comm) {
  MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Message message;
  MPI_Status statuses[2];
  int way = step % WAYS;
  if (way == 0) return (void)MPI_Sendrecv(out, 1, type, right, tag, in, 1, type, left, tag, comm, statuses);
  if (way == 1) MPI_Bsend(out, 1, type, right, tag, comm);
  else (way % 2 ? MPI_Issend : MPI_Isend)(out, 1, type, right, tag, comm, &requests[0]);
  switch (way) {
    case 2: MPI_Probe(MPI_ANY_SOURCE, tag, comm, statuses); /* fall through */
    case 1: MPI_Recv(in, 1, type, left, tag, comm, statuses); break;
    case 3:
      MPI_Mprobe(left, tag, comm, &message, statuses);
      MPI_Imrecv(in, 1, type, &message, &requests[1]);
      break;
    case 4:
      MPI_Recv_init(in, 1, type, left, tag, comm, &requests[1]);
      MPI_Start(&requests[1]);
      MPI_Wait(&requests[1], statuses);
      MPI_Request_free(&requests[1]);
      break;
    case 5:
      MPI_Irecv(in, 1, type, left, WORKERS + tag, comm, &requests[1]);
      MPI_Cancel(&requests[1]);
      MPI_Wait(&requests[1], statuses);
      /* fall through */
    default: MPI_Irecv(in, 1, type, MPI_ANY_SOURCE, tag, comm, &requests[1]);
  }
  complete(step, requests);
}

static void *work(void *parent) {
  int worker = (int)((MPI_Comm *)parent - parents), out[2 * MOST], in[2 * MOST];
  for (int step = 0; step < (int)setting("TEST_MIXES", 84); step++) {
    int count = step % 5 ? 10 : MOST, stride = 1 + step / 3 % 2, base = (step * WORKERS + worker) * ranks;
    MPI_Comm comm = WORLD;
    MPI_Datatype type;
    if (step % 11 == 0) MPI_Comm_dup(parents[worker], &comm);
    MPI_Type_vector(count, 1, stride, MPI_INT, &type);
    MPI_Type_commit(&type);
    for (int i = 0; i < count; i++) out[i * stride] = base + rank + i;
    exchange(step, out, in, type, worker, comm);
    for (int i = 0; i < count; i++) CHECK(in[i * stride] == base + left + i);
    MPI_Type_free(&type);
    if (comm != WORLD) MPI_Comm_free(&comm);
  }
  return NULL;
}

CASE(every_family) {
  static char buffer[4 * MIB];
  pthread_t threads[WORKERS];
  MPI_Buffer_attach(buffer, sizeof buffer);
  EACH(parent, parents) MPI_Comm_dup(WORLD, parent);
  for (int i = 0; i < WORKERS; i++) CHECK(pthread_create(&threads[i], NULL, work, &parents[i]) == 0);
  EACH(thread, threads) pthread_join(*thread, NULL);
  EACH(parent, parents) MPI_Comm_free(parent);
}

int main(int argc, char **argv) {
  thread_level = MPI_THREAD_MULTIPLE;
  return run_host_cases(argc, argv);
}
