// So many operations at once that a cost which grows with their square would meet the watchdog.
#include "cases.h"

static int count, *values;
static MPI_Request *requests;

static void post_receives(void) {
  for (int i = 0; i < count; i++) {
    values[i] = -1;
    MPI_Irecv(&values[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
  }
}

static void send_backwards(void) {
  for (int i = count - 1; i >= 0; i--) MPI_Send(&i, 1, MPI_INT, 1, i, WORLD);
}

static void check_values(void) {
  for (int i = 0; i < count; i++) CHECK(values[i] == i);
}

static void talk_to_self(void) {
  MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

CASE(posted_receives) {
  if (rank == 1) post_receives();
  MPI_Barrier(WORLD);
  if (rank == 0) return send_backwards();
  for (int i = 0; i < count; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  check_values();
}

CASE(freed_receives) {
  if (rank == 1) post_receives();
  for (int i = 0; i < count && rank == 1; i++) MPI_Request_free(&requests[i]), talk_to_self();
  MPI_Barrier(WORLD);
  for (int i = 0; i < count && rank == 0; i++) {
    values[i] = i;
    MPI_Issend(&values[i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
  }
  for (int i = 0; i < count && rank == 0; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  MPI_Sendrecv(NULL, 0, MPI_INT, peer, count, NULL, 0, MPI_INT, peer, count, WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) check_values();
}

// Both ranks go on with other messages while the sends are pending.
static void pile_up(int (*start)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *)) {
  for (int i = 0; i < count && rank == 0; i++) {
    values[i] = i;
    start(&values[i], 1, MPI_INT, 1, i, WORLD, requests);
    MPI_Request_free(requests);
    talk_to_self();
  }
  MPI_Barrier(WORLD);
  for (int i = 0; i < count && rank == 1; i++) {
    talk_to_self();
    MPI_Recv(&values[i], 1, MPI_INT, 0, i, WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(WORLD);
  check_values();
}

CASE(freed_sends) { pile_up(MPI_Issend); }

CASE(buffered_sends) {
  int size = count * (MPI_BSEND_OVERHEAD + 16);
  void *buffer = malloc(size);
  MPI_Buffer_attach(buffer, size);
  pile_up(MPI_Ibsend);
  MPI_Buffer_detach(&buffer, &size);
  free(buffer);
}

// MPI itself makes each call look through the array.
CASE(one_at_a_time) {
  if (rank == 1) post_receives();
  MPI_Barrier(WORLD);
  for (int i = 0; i < count && rank == 0; i++) MPI_Send(&i, 1, MPI_INT, 1, i, WORLD);
  for (int done = 0, index, flag = 1; done < count && rank == 1; done += flag) {
    if (done % 2) MPI_Testany(count, requests, &index, &flag, MPI_STATUS_IGNORE);
    else MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE), flag = 1;
    CHECK(!flag || values[index] == index);
  }
}

CASE(chain_of_communicators) {
  MPI_Comm comm = MPI_COMM_SELF, next;
  for (int i = 0, value; i < count; i++) {
    MPI_Comm_dup(comm, &next);
    if (i > 0) MPI_Comm_free(&comm);
    comm = next;
    MPI_Sendrecv(&i, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    CHECK(value == i);
  }
  MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
  count = (int)setting("TEST_CROWD", 100000);
  values = calloc(count, sizeof *values);
  requests = calloc(count, sizeof *requests);
  return run_host_cases(argc, argv);
}
