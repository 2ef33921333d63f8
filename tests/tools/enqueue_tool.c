// A profiler that wraps only the fixed-arity enqueue calls.
#include "count_calls.h"

#include <onstream.h>
#include <stdlib.h>

static int implicit(int queue_type) {
  if (queue_type != MPIX_QUEUE_IMPLICIT) abort();
  return queue_type;
}

COUNTED(MPIX_Isend_enqueuev,
        (const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request, int kind,
         void *queue),
        (data, count, type, to, tag, comm, request, implicit(kind), queue))
COUNTED(MPIX_Irecv_enqueuev,
        (void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request, int kind,
         void *queue),
        (data, count, type, from, tag, comm, request, implicit(kind), queue))
COUNTED(MPIX_Waitall_enqueuev, (int count, MPI_Request *requests, MPI_Status *statuses, int kind, void *queue),
        (count, requests, statuses, implicit(kind), queue))

// The program never calls this, so a Waitall that was counted again as single waits would show.
COUNTED(MPIX_Wait_enqueuev, (MPI_Request *request, MPI_Status *status, int kind, void *queue),
        (request, status, implicit(kind), queue))
