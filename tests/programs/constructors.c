// Communicators whose ranks cannot simply vote with their parent's.
#include "cases.h"

static void swap_and_free(MPI_Comm comm, int other) {
  int from = -1;
  MPI_Sendrecv(&rank, 1, MPI_INT, other, 0, &from, 1, MPI_INT, other, 0, comm, MPI_STATUS_IGNORE);
  CHECK(from == peer);
  MPI_Comm_free(&comm);
}

static MPI_Comm between_the_ranks(void) {
  MPI_Comm comm;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, peer, 7, &comm);
  return comm;
}

// Rank 1 begins only once rank 0 has returned, and no message strays to another copy.
CASE(nonblocking_copies) {
  MPI_Comm comms[4] = {WORLD};
  MPI_Request requests[4];
  int values[] = {0, 1, 2, 3};
  if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Comm_idup(WORLD, &comms[1], &requests[0]);
  if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  for (int i = 0; i < 2; i++) {
    MPI_Comm_idup(comms[i], &comms[2 + i], requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < 4; i++) MPI_Isend(&values[i], 1, MPI_INT, peer, 0, comms[i], &requests[i]);
  for (int i = 3, value; i >= 0; i--) {
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
    CHECK(value == i);
    MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  }
  for (int i = 1; i < 4; i++) MPI_Comm_free(&comms[i]);
}

CASE(merged) {
  MPI_Comm comm, inter = between_the_ranks();
  MPI_Intercomm_merge(inter, rank, &comm);
  swap_and_free(comm, peer);
  swap_and_free(inter, 0);
}

CASE(key_on_an_intercommunicator) {
  MPI_Comm inter = between_the_ranks();
  swap_and_free(duplicate_in_mode(inter, "auto"), 0);
  MPI_Comm_free(&inter);
}

#if HAS_MPI_4_CALLS
static MPI_Comm from_group(MPI_Group group) {
  MPI_Comm comm;
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&group);
  return comm;
}

// Rank 0 has made one more, and the ranks must still arrive at one id.
CASE(from_groups) {
  MPI_Group group;
  if (rank == 0) {
    MPI_Comm_group(MPI_COMM_SELF, &group);
    MPI_Comm own = from_group(group);
    MPI_Comm_free(&own);
  }
  MPI_Comm_group(WORLD, &group);
  swap_and_free(from_group(group), peer);
}

CASE(from_a_session) {
  MPI_Session session;
  MPI_Group group;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  swap_and_free(from_group(group), peer);
  MPI_Session_finalize(&session);
}

CASE(key_on_a_nonblocking_copy) {
  MPI_Comm comm;
  MPI_Request request;
  MPI_Info info = mode_info(rank ? "auto" : "off");
  MPI_Comm_idup_with_info(WORLD, info, &comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Info_free(&info);
  swap_and_free(comm, peer);
}
#endif

int main(int argc, char **argv) { return run_host_cases(argc, argv); }
