// A program that imports a function of ULFM's.
#include "cases.h"

int MPIX_Comm_agree(MPI_Comm comm, int *flag);

CASE(agrees) {
  int flag = 1, received = -1;
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Sendrecv(&rank, 1, MPI_INT, right, 0, &received, 1, MPI_INT, left, 0, copy, MPI_STATUS_IGNORE);
  MPIX_Comm_agree(copy, &flag);
  CHECK(received == left && flag == 1);
  MPI_Comm_free(&copy);
}

int main(int argc, char **argv) { return run_host_cases(argc, argv); }
