// Misuse of MPI-ACX's API reaches the error handler, and leaves the requests as they were.
#include "error_counts.h"
#include "harness.h"

#include <mpi-acx.h>

static void check_refused(int class, int code) {
  CHECK(code != MPI_SUCCESS && handled-- == 1 && handled_class == class);
}

int main(void) {
  int out = 7, in = 0;
  MPIX_Request request, pair[2];
  MPI_Datatype uncommitted;
  CHECK(MPIX_Init() != MPI_SUCCESS);
  start_mpi();
  start_gpu();
  CHECK(MPIX_Init() == MPI_SUCCESS);
  count_errors();

  const int on = MPIX_QUEUE_CUDA_STREAM;
  MPI_Type_contiguous(1, MPI_INT, &uncommitted);
  check_refused(MPI_ERR_TYPE, MPIX_Isend_enqueue(&out, 1, uncommitted, right, 0, WORLD, &request, on, &stream));
  CHECK(request == MPIX_REQUEST_NULL);
  MPI_Type_free(&uncommitted);
  check_refused(MPI_ERR_ARG, MPIX_Isend_enqueue(&out, 1, MPI_INT, right, 0, WORLD, &request, 9, &stream));
  check_refused(MPI_ERR_ARG, MPIX_Irecv_enqueue(&in, 1, MPI_INT, left, 0, WORLD, &request, on, NULL));
  check_refused(MPI_ERR_ARG, MPIX_Irecv_enqueue(&in, 1, MPI_INT, left, 0, WORLD, NULL, on, &stream));

  MPI_Request plain;
  CUgraph graph;
  MPI_Irecv(&in, 1, MPI_INT, left, 0, WORLD, &plain);
  MPIX_Isend_enqueue(&out, 1, MPI_INT, right, 0, WORLD, &pair[0], on, &stream);
  pair[1] = (MPIX_Request)(uintptr_t)plain;
  check_refused(MPI_ERR_REQUEST, MPIX_Waitall_enqueue(2, pair, MPI_STATUSES_IGNORE, on, &stream));
  check_refused(MPI_ERR_REQUEST, MPIX_Wait(&pair[1], MPI_STATUS_IGNORE));
  check_refused(MPI_ERR_REQUEST, MPIX_Request_free(&pair[1]));
  check_refused(MPI_ERR_REQUEST, MPIX_Wait_enqueue(&pair[0], MPI_STATUS_IGNORE, MPIX_QUEUE_CUDA_GRAPH, &graph));
  check_refused(MPI_ERR_ARG, MPIX_Wait_enqueue(&pair[0], MPI_STATUS_IGNORE, MPIX_QUEUE_CUDA_GRAPH, NULL));

  CHECK(pair[0] != MPIX_REQUEST_NULL && MPIX_Wait(&pair[0], MPI_STATUS_IGNORE) == MPI_SUCCESS);
  MPI_Wait(&plain, MPI_STATUS_IGNORE);
  CHECK(in == out && handled == 0 && MPIX_Finalize() == MPI_SUCCESS);
  return finish_mpi();
}
