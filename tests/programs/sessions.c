// A program that uses an MPI session, and never calls MPI_Init.
#include "cases.h"

int main(void) {
#if HAS_MPI_4_CALLS
  MPI_Session session;
  MPI_Group group;
  MPI_Comm comm, copy;
  int received;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  copy = duplicate_in_mode(comm, "auto");
  MPI_Comm_rank(copy, &rank);
  MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 0, &received, 1, MPI_INT, 1 - rank, 0, copy, MPI_STATUS_IGNORE);
  CHECK(received == 1 - rank);
  MPI_Comm_free(&copy);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
#endif
  puts("passed");
  return 0;
}
