// Revokes a communicator as a library would: the executable does not import the function.
#include "cases.h"

#include <dlfcn.h>

CASE(later_calls_fail) {
  int (*revoke_communicator)(MPI_Comm) = dlsym(RTLD_DEFAULT, "MPIX_Comm_revoke");
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
  CHECK(revoke_communicator(copy) == MPI_SUCCESS);
  int code = MPI_Barrier(copy);
  CHECK(code != MPI_SUCCESS);
  CHECK(MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, copy, MPI_STATUS_IGNORE) == code);
  MPI_Comm_free(&copy);
}

int main(int argc, char **argv) { return run_host_cases(argc, argv); }
