// Every collective in every form, behind one function.
#pragma once
#include "cases.h"

enum collective {
  BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW,
  REDUCE, ALLREDUCE, REDUCE_SCATTER_BLOCK, REDUCE_SCATTER, SCAN, EXSCAN,
  NEIGHBOR_ALLGATHER, NEIGHBOR_ALLGATHERV, NEIGHBOR_ALLTOALL, NEIGHBOR_ALLTOALLV, NEIGHBOR_ALLTOALLW,
};
enum form { BLOCKING, NONBLOCKING, PERSISTENT };

#define FROM_TO(item, first, last) for (int item = (first); item <= (int)(last); item++)
// All but those of a neighbourhood.
#define EACH_COLLECTIVE(collective) FROM_TO(collective, BCAST, EXSCAN)
#define EACH_FORM(form) FROM_TO(form, BLOCKING, PERSISTENT)

// A side of a call has one block, or one for each peer.
enum blocks {
  ONE,
  // As long as the other side's block for this rank.
  OWN,
  EQUAL,
  // Each rank's has a length of its own.
  BY_RANK,
  // The length depends on both ends.
  BY_PAIR,
  // And so does the datatype.
  TYPED,
};
enum { ROOT_SENDS = 1, ROOT_RECEIVES = 2, REDUCES = 4, NEIGHBOURS = 8 };

static const struct traits {
  const char *name;
  enum blocks sent, received;
  int flags;
} traits[] = {
    [BCAST] = {"Bcast", ONE, ONE, ROOT_SENDS},
    [GATHER] = {"Gather", ONE, EQUAL, ROOT_RECEIVES},
    [GATHERV] = {"Gatherv", OWN, BY_RANK, ROOT_RECEIVES},
    [SCATTER] = {"Scatter", EQUAL, ONE, ROOT_SENDS},
    [SCATTERV] = {"Scatterv", BY_RANK, OWN, ROOT_SENDS},
    [ALLGATHER] = {"Allgather", ONE, EQUAL, 0},
    [ALLGATHERV] = {"Allgatherv", OWN, BY_RANK, 0},
    [ALLTOALL] = {"Alltoall", EQUAL, EQUAL, 0},
    [ALLTOALLV] = {"Alltoallv", BY_PAIR, BY_PAIR, 0},
    [ALLTOALLW] = {"Alltoallw", TYPED, TYPED, 0},
    [REDUCE] = {"Reduce", ONE, ONE, REDUCES | ROOT_RECEIVES},
    [ALLREDUCE] = {"Allreduce", ONE, ONE, REDUCES},
    [REDUCE_SCATTER_BLOCK] = {"Reduce_scatter_block", EQUAL, ONE, REDUCES},
    [REDUCE_SCATTER] = {"Reduce_scatter", BY_RANK, OWN, REDUCES},
    [SCAN] = {"Scan", ONE, ONE, REDUCES},
    [EXSCAN] = {"Exscan", ONE, ONE, REDUCES},
    [NEIGHBOR_ALLGATHER] = {"Neighbor_allgather", ONE, EQUAL, NEIGHBOURS},
    [NEIGHBOR_ALLGATHERV] = {"Neighbor_allgatherv", OWN, BY_RANK, NEIGHBOURS},
    [NEIGHBOR_ALLTOALL] = {"Neighbor_alltoall", EQUAL, EQUAL, NEIGHBOURS},
    [NEIGHBOR_ALLTOALLV] = {"Neighbor_alltoallv", BY_PAIR, BY_PAIR, NEIGHBOURS},
    [NEIGHBOR_ALLTOALLW] = {"Neighbor_alltoallw", TYPED, TYPED, NEIGHBOURS},
};

// The arguments that describe one buffer. The wide ones are for the `_c` calls.
struct arguments {
  void *at;
  int count;
  MPI_Datatype type;
  const int *counts, *displacements;
  const MPI_Count *wide_counts;
  const MPI_Aint *wide_displacements;
  const MPI_Datatype *types;
};

struct call {
  enum collective collective;
  enum form form;
  bool wide;
  // A broadcast uses `in` on every rank.
  struct arguments out, in;
  MPI_Op op;
  int root;
  MPI_Comm comm;
  // The address of a stream, in a program that defines ENQUEUED.
  void *queue;
};

#ifdef ENQUEUED
#include <onstream.h>
#define CALL(name, ...) \
  (call.queue ? MPIX_##name##_enqueuev(__VA_ARGS__, MPIX_QUEUE_CUDA_STREAM, call.queue) : MPI_##name(__VA_ARGS__))
#else
#define CALL(name, ...) MPI_##name(__VA_ARGS__)
#endif

#ifdef DEFERRED
#include <onstream.h>
static MPIX_Token defined;

static inline int execute_alone(int code) {
  MPIX_Graph graph;
  MPIX_Graph_create(&graph);
  MPIX_Graph_add(graph, defined, NULL, MPIX_NO_DEPENDENCY);
  code |= MPIX_Graph_execute(graph);
  return code | MPIX_Graph_free(&graph);
}
// The reference has no request.
#define BLOCKING_CALL(name, ...) \
  (request ? execute_alone(MPIX_##name##_def(__VA_ARGS__, &defined)) : MPI_##name(__VA_ARGS__))
#else
#define BLOCKING_CALL CALL
#endif

#define IN_FORM(Name, name, _c, ...) \
  return call.form == BLOCKING      ? BLOCKING_CALL(Name##_c, __VA_ARGS__, call.comm) \
         : call.form == NONBLOCKING ? CALL(I##name##_c, __VA_ARGS__, call.comm, request) \
                                    : MPI_##Name##_init##_c(__VA_ARGS__, call.comm, MPI_INFO_NULL, request)
#define PLAIN(side) call.side.at, call.side.count, call.side.type
#define VARIED(side, w) call.side.at, call.side.w##counts, call.side.w##displacements, call.side.type
#define MIXED(side, w) call.side.at, call.side.w##counts, call.side.w##displacements, call.side.types
#define ADDRESSED(side, w) call.side.at, call.side.w##counts, call.side.wide_displacements, call.side.types
#define REDUCED(amount) call.out.at, call.in.at, amount, call.out.type, call.op

#define EVERY_CALL(c, w) \
  switch (call.collective) { \
    case BCAST: IN_FORM(Bcast, bcast, c, PLAIN(in), call.root); \
    case GATHER: IN_FORM(Gather, gather, c, PLAIN(out), PLAIN(in), call.root); \
    case GATHERV: IN_FORM(Gatherv, gatherv, c, PLAIN(out), VARIED(in, w), call.root); \
    case SCATTER: IN_FORM(Scatter, scatter, c, PLAIN(out), PLAIN(in), call.root); \
    case SCATTERV: IN_FORM(Scatterv, scatterv, c, VARIED(out, w), PLAIN(in), call.root); \
    case ALLGATHER: IN_FORM(Allgather, allgather, c, PLAIN(out), PLAIN(in)); \
    case ALLGATHERV: IN_FORM(Allgatherv, allgatherv, c, PLAIN(out), VARIED(in, w)); \
    case ALLTOALL: IN_FORM(Alltoall, alltoall, c, PLAIN(out), PLAIN(in)); \
    case ALLTOALLV: IN_FORM(Alltoallv, alltoallv, c, VARIED(out, w), VARIED(in, w)); \
    case ALLTOALLW: IN_FORM(Alltoallw, alltoallw, c, MIXED(out, w), MIXED(in, w)); \
    case REDUCE: IN_FORM(Reduce, reduce, c, REDUCED(call.out.count), call.root); \
    case ALLREDUCE: IN_FORM(Allreduce, allreduce, c, REDUCED(call.out.count)); \
    case REDUCE_SCATTER_BLOCK: IN_FORM(Reduce_scatter_block, reduce_scatter_block, c, REDUCED(call.out.count)); \
    case REDUCE_SCATTER: IN_FORM(Reduce_scatter, reduce_scatter, c, REDUCED(call.out.w##counts)); \
    case SCAN: IN_FORM(Scan, scan, c, REDUCED(call.out.count)); \
    case EXSCAN: IN_FORM(Exscan, exscan, c, REDUCED(call.out.count)); \
    case NEIGHBOR_ALLGATHER: IN_FORM(Neighbor_allgather, neighbor_allgather, c, PLAIN(out), PLAIN(in)); \
    case NEIGHBOR_ALLGATHERV: IN_FORM(Neighbor_allgatherv, neighbor_allgatherv, c, PLAIN(out), VARIED(in, w)); \
    case NEIGHBOR_ALLTOALL: IN_FORM(Neighbor_alltoall, neighbor_alltoall, c, PLAIN(out), PLAIN(in)); \
    case NEIGHBOR_ALLTOALLV: IN_FORM(Neighbor_alltoallv, neighbor_alltoallv, c, VARIED(out, w), VARIED(in, w)); \
    case NEIGHBOR_ALLTOALLW: IN_FORM(Neighbor_alltoallw, neighbor_alltoallw, c, ADDRESSED(out, w), ADDRESSED(in, w)); \
  }

// A persistent request is only made, not started. An MPI that has no `_c` calls gets the ordinary ones.
static inline int invoke(struct call call, MPI_Request *request) {
#if MPI_VERSION >= 4
  if (call.wide) EVERY_CALL(_c, wide_)
#endif
  EVERY_CALL(, )
  FAIL("there is no collective %d", call.collective);
}
