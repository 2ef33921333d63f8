// An ordinary PMPI profiler.
#include "count_calls.h"

COUNTED(MPI_Init_thread, (int *argc, char ***argv, int required, int *provided), (argc, argv, required, provided))
COUNTED(MPI_Isend,
        (const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request),
        (data, count, type, to, tag, comm, request))
COUNTED(MPI_Irecv, (void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request),
        (data, count, type, from, tag, comm, request))
COUNTED(MPI_Waitall, (int count, MPI_Request requests[], MPI_Status *statuses), (count, requests, statuses))
COUNTED(MPI_Barrier, (MPI_Comm comm), (comm))
COUNTED(MPI_Finalize, (void), ())

// The program makes none of these calls, so any that are counted leaked out of Onstream.
COUNTED(MPI_Comm_dup, (MPI_Comm comm, MPI_Comm *copy), (comm, copy))
COUNTED(MPI_Bcast, (void *data, int count, MPI_Datatype type, int root, MPI_Comm comm), (data, count, type, root, comm))
COUNTED(MPI_Allreduce, (const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
        (in, out, count, type, op, comm))
COUNTED(MPI_Iprobe, (int from, int tag, MPI_Comm comm, int *found, MPI_Status *status),
        (from, tag, comm, found, status))
