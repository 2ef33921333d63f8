// What language bindings and run-time libraries do around their MPI calls.
#include "cases.h"

#include <setjmp.h>

extern void large_send(void) __asm__("MPI_Send_c") __attribute__((weak));
extern void send_and_receive(void) __asm__("MPI_Sendrecv") __attribute__((weak));

CASE(weak_references) {
  CHECK((large_send != NULL) == (MPI_VERSION >= 4));
  CHECK(send_and_receive != NULL);
}

static jmp_buf recovery;

static void jump_out(MPI_Comm *comm, int *code, ...) {
  CHECK(*comm == WORLD && *code != MPI_SUCCESS);
  longjmp(recovery, 1);
}

// Only one rank jumps, and both must then treat a new communicator alike.
CASE(handler_that_jumps) {
  MPI_Errhandler handler;
  MPI_Comm comm;
  int from = -1;
  MPI_Comm_create_errhandler(jump_out, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Errhandler_free(&handler);
  if (setjmp(recovery) == 0 && rank == 0) {
    MPI_Send(NULL, 0, MPI_INT, ranks, 0, WORLD);
    FAIL("%s", "the handler was not called");
  }
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_dup(WORLD, &comm);
  MPI_Sendrecv(&rank, 1, MPI_INT, right, 0, &from, 1, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE);
  CHECK(from == left);
  MPI_Comm_free(&comm);
}

int main(int argc, char **argv) { return run_host_cases(argc, argv); }
