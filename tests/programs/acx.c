// MPI-ACX's enqueue API, on streams and in graphs. The program is also a tool that wraps `_enqueuev`.
#include "harness.h"

#include <mpi-acx.h>

#define ON(queue) MPIX_QUEUE_CUDA_STREAM, &(queue)
#define INTO(graph) MPIX_QUEUE_CUDA_GRAPH, &(graph)
#define OK(call) CHECK((call) == MPI_SUCCESS)

static struct seen {
  int sends, receives, waits, waitalls;
} seen;

int MPIX_Isend_enqueuev(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                        MPI_Request *request, int kind, void *queue) {
  return seen.sends++, PMPIX_Isend_enqueuev(data, count, type, to, tag, comm, request, kind, queue);
}

int MPIX_Irecv_enqueuev(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                        MPI_Request *request, int kind, void *queue) {
  return seen.receives++, PMPIX_Irecv_enqueuev(data, count, type, from, tag, comm, request, kind, queue);
}

int MPIX_Wait_enqueuev(MPI_Request *request, MPI_Status *status, int kind, void *queue) {
  return seen.waits++, PMPIX_Wait_enqueuev(request, status, kind, queue);
}

int MPIX_Waitall_enqueuev(int count, MPI_Request *requests, MPI_Status *statuses, int kind, void *queue) {
  return seen.waitalls++, PMPIX_Waitall_enqueuev(count, requests, statuses, kind, queue);
}

static MPIX_Request requests[2];
static MPI_Status statuses[2];

static void start_shift(struct buffer out, struct buffer in, int tag, CUstream on) {
  memset(statuses, 0x55, sizeof statuses);
  OK(MPIX_Isend_enqueue(BYTES(out), right, tag, WORLD, &requests[0], ON(on)));
  OK(MPIX_Irecv_enqueue(BYTES(in), left, MPI_ANY_TAG, WORLD, &requests[1], ON(on)));
}

static void check_shift(struct buffer in, int tag) {
  CHECK(requests[0] == MPIX_REQUEST_NULL && requests[1] == MPIX_REQUEST_NULL);
  CHECK(statuses[1].MPI_ERROR == MPI_SUCCESS);
  check_status(&statuses[1], left, tag, in.size);
}

static struct buffer on_stack(int *value) { return (struct buffer){(char *)value, sizeof *value, HOST}; }

CASE(each_wait_on_the_default_stream) {
  CUstream legacy = NULL;
  seen = (struct seen){0};
  for (int form = 0; form < 4; form++) {
    int out = 10 * rank + form, in = -1;
    start_shift(on_stack(&out), on_stack(&in), form, legacy);
    for (int i = 0; i < 2 && form == 0; i++) OK(MPIX_Wait_enqueue(&requests[i], &statuses[i], ON(legacy)));
    if (form == 1) OK(MPIX_Waitall_enqueue(2, requests, statuses, ON(legacy)));
    for (int i = 0; i < 2 && form == 2; i++) OK(MPIX_Wait(&requests[i], &statuses[i]));
    if (form == 3) OK(MPIX_Waitall(2, requests, statuses));
    if (form < 2) CU(cuStreamSynchronize(legacy));
    CHECK(in == 10 * left + form);
    check_shift(on_stack(&in), form);
  }
  CHECK(seen.sends == 4 && seen.receives == 4 && seen.waits == 4 && seen.waitalls == 2);
}

ROUTE_CASE(stream_orders_the_send_and_the_receive) {
  if (rank == 0) lag(stream);
  if (on_device(out)) fill(out, ++seed);
  start_shift(out, in, 3, stream);
  OK(MPIX_Waitall_enqueue(2, requests, statuses, ON(stream)));
  if (!on_device(in)) synchronize();
  expect(in, seed);
  synchronize();
  check_shift(in, 3);
}

ROUTE_CASE(host_waits_and_another_stream_reads) {
  if (rank == 0) lag(stream);
  start_shift(out, in, 4, stream);
  OK(MPIX_Waitall(2, requests, statuses));
  check_shift(in, 4);
  if (on_device(in)) expect_on(other_stream, in, seed);
  else expect(in, seed);
}

// No rank sends until every wait has been enqueued. The later stream is the quicker.
CASE(calls_return_at_once_and_messages_keep_their_order) {
  struct buffer out[] = {scratch(DEVICE, KIB), scratch(DEVICE, KIB)}, in[] = {scratch(DEVICE, KIB), scratch(DEVICE, KIB)};
  CUstream *senders[] = {&stream, &other_stream}, receiver;
  CU(cuStreamCreate(&receiver, CU_STREAM_NON_BLOCKING));
  for (int i = 0; i < 2; i++) produce(out[i], 1 + i);
  for (int i = 0; i < 2; i++) OK(MPIX_Irecv_enqueue(BYTES(in[i]), left, 0, WORLD, &requests[i], ON(receiver)));
  OK(MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE, ON(receiver)));
  for (int i = 0; i < 2; i++) expect_on(receiver, in[i], 1 + i);
  MPI_Barrier(WORLD);
  lag(stream);
  for (int i = 0; i < 2; i++) OK(MPIX_Isend_enqueue(BYTES(out[i]), right, 0, WORLD, &requests[i], ON(*senders[i])));
  OK(MPIX_Waitall(2, requests, MPI_STATUSES_IGNORE));
  CU(cuStreamDestroy(receiver));
}

static CUgraph captured_shift(struct buffer out, struct buffer in) {
  CUgraph graph;
  begin_capture();
  start_shift(out, in, 5, stream);
  OK(MPIX_Waitall_enqueue(2, requests, statuses, ON(stream)));
  CU(cuStreamEndCapture(stream, &graph));
  return graph;
}

// The part is destroyed at once, so its child node has to keep the operation alive.
static CUgraphNode adopt(CUgraph graph, CUgraph part, const CUgraphNode *after) {
  CUgraphNode node;
  CU(cuGraphAddChildGraphNode(&node, graph, after, after != NULL, part));
  CU(cuGraphDestroy(part));
  return node;
}

static CUgraph start_in_parts(struct buffer out, struct buffer in, CUgraph parts[2]) {
  CUgraph graph;
  OK(MPIX_Isend_enqueue(BYTES(out), right, 5, WORLD, &requests[0], INTO(parts[0])));
  OK(MPIX_Irecv_enqueue(BYTES(in), left, 5, WORLD, &requests[1], INTO(parts[1])));
  CU(cuGraphCreate(&graph, 0));
  return graph;
}

static CUgraph chained_shift(struct buffer out, struct buffer in) {
  CUgraph parts[3], graph = start_in_parts(out, in, parts);
  OK(MPIX_Waitall_enqueue(2, requests, statuses, INTO(parts[2])));
  CUgraphNode last = adopt(graph, parts[0], NULL);
  for (int i = 1; i < 3; i++) last = adopt(graph, parts[i], &last);
  return graph;
}

// Each operation has a branch of its own.
static CUgraph branched_shift(struct buffer out, struct buffer in) {
  CUgraph parts[2], graph = start_in_parts(out, in, parts);
  for (int i = 0; i < 2; i++) {
    CUgraphNode start = adopt(graph, parts[i], NULL);
    OK(MPIX_Wait_enqueue(&requests[i], &statuses[i], INTO(parts[i])));
    adopt(graph, parts[i], &start);
  }
  return graph;
}

static CUgraph (*const shifts[])(struct buffer, struct buffer) = {captured_shift, chained_shift, branched_shift};

CASE(graphs_pass_a_host_value_round_the_ring) {
  CUstream launchers[] = {stream, NULL};
  EACH(make, shifts) EACH(launcher, launchers) {
    int out = rank, in = -1;
    CUgraphExec executable = instantiate((*make)(on_stack(&out), on_stack(&in)));
    seen = (struct seen){0};
    for (int hop = 0; hop <= ranks; hop++) {
      CU(cuGraphLaunch(executable, *launcher));
      CU(cuMemcpyAsync((CUdeviceptr)&out, (CUdeviceptr)&in, sizeof in, *launcher));
    }
    CU(cuStreamSynchronize(*launcher));
    CU(cuGraphExecDestroy(executable));
    CHECK(in == left && seen.sends == 0);
    check_shift(on_stack(&in), 5);
  }
}

// Between device buffers the host runs ahead, and destroys the executable while its launches are pending.
ROUTE_CASE(each_launch_sends_what_the_buffer_then_holds) {
  EACH(make, shifts) {
    CUgraphExec executable = instantiate((*make)(out, in));
    for (int step = 0; step < 3; step++) {
      fill(out, ++seed);
      CU(cuGraphLaunch(executable, stream));
      if (!on_device(out) || !on_device(in)) synchronize();
      expect(in, seed);
    }
    CU(cuGraphExecDestroy(executable));
    synchronize();
    check_shift(in, 5);
  }
}

CASE(graph_that_is_never_launched_sends_nothing) {
  struct buffer stale = scratch(DEVICE, KIB), out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  EACH(make, shifts) CU(cuGraphExecDestroy(instantiate((*make)(stale, stale))));
  produce(out, 1);
  start_shift(out, in, 5, stream);
  OK(MPIX_Waitall_enqueue(2, requests, MPI_STATUSES_IGNORE, ON(stream)));
  expect(in, 1);
  expect(stale, BLANK);
}

CASE(freed_send_arrives_and_null_requests_are_skipped) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  fill(out, 1);
  start_shift(out, in, 6, stream);
  OK(MPIX_Request_free(&requests[0]));
  OK(MPIX_Waitall_enqueue(2, requests, statuses, ON(stream)));
  expect(in, 1);
  synchronize();
  check_shift(in, 6);
  OK(MPIX_Wait(&requests[0], &statuses[0]));
  check_status(&statuses[0], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
  OK(MPIX_Waitall_enqueue(0, NULL, MPI_STATUSES_IGNORE, ON(stream)));
  MPI_Barrier(WORLD);
}

CASE(other_communicators_and_plain_receives) {
  MPI_Comm comms[] = {MPI_COMM_SELF, MPI_COMM_NULL};
  MPI_Comm_split(WORLD, 0, rank, &comms[1]);
  for (int i = 0; i < 2; i++) {
    struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
    fill(out, 1);
    OK(MPIX_Isend_enqueue(BYTES(out), i ? right : 0, 0, comms[i], &requests[0], ON(stream)));
    MPI_Recv(BYTES(in), MPI_ANY_SOURCE, 0, comms[i], MPI_STATUS_IGNORE);
    OK(MPIX_Wait(&requests[0], MPI_STATUS_IGNORE));
    expect(in, 1);
  }
  MPI_Comm_free(&comms[1]);
}

int main(int argc, char **argv) {
  thread_level = MPI_THREAD_MULTIPLE;
  start_mpi();
  start_gpu();
  OK(MPIX_Init());
  return run_cases(argc, argv, finish_case);
}
