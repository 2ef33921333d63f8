// An error handler that counts its calls, and the classes of errors.
#pragma once
#include "cases.h"

static int handled, handled_class;

static inline int class_of(int code) {
  int class;
  MPI_Error_class(code, &class);
  return class;
}

static inline void count_error(MPI_Comm *comm, int *code, ...) {
  CHECK(*comm == WORLD);
  handled++;
  handled_class = class_of(*code);
}

static inline void count_errors(void) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(count_error, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Errhandler_free(&handler);
}

static inline MPI_Comm returning(MPI_Comm comm) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  return comm;
}

// What a call returns after a handler of the program's own differs between MPIs.
#define EXPECT_HANDLED(class, call) \
  do { \
    handled = 0; \
    call; \
    if (handled != 1 || handled_class != (class)) \
      FAIL("line %d: class %d, handled %d times; expected %s once", __LINE__, handled_class, handled, #class); \
  } while (0)
