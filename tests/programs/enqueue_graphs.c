// Operations in a graph are made again at each launch.
#include "queues.h"

#define IN(graph) MPIX_QUEUE_CUDA_GRAPH, &(graph)

static void replay(CUgraphExec graph, struct buffer out, struct buffer in, unsigned launches) {
  for (unsigned seed = 1; seed <= launches; seed++) {
    if (seed == launches / 2 && rank == 0) usleep(1000 * LAG_MS);
    write_on(stream, out, seed);
    CU(cuGraphLaunch(graph, stream));
    check_on(stream, in, seed);
  }
  CU(cuGraphExecDestroy(graph));
  synchronize();
}

ROUTE_CASE(captured) {
  MPI_Request requests[2];
  MPI_Status statuses[2];
  (void)seed;
  begin_capture();
  MPIX_Irecv_enqueuev(BYTES(in), MPI_ANY_SOURCE, 5, WORLD, &requests[0], ON(stream));
  MPIX_Isend_enqueuev(BYTES(out), right, 5, WORLD, &requests[1], ON(stream));
  MPIX_Waitall_enqueuev(2, requests, statuses, ON(stream));
  CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
  replay(end_capture(), out, in, 4);
  check_status(&statuses[0], left, 5, in.size);
}

CASE(many_launches) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  begin_capture();
  shift_on(stream, out, in, 0);
  replay(end_capture(), out, in, 300);
}

CASE(many_steps_in_one_graph) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB), sum = scratch(DEVICE, KIB);
  begin_capture();
  for (unsigned seed = 1; seed <= 20; seed++) {
    MPI_Request request;
    fill(out, seed);
    MPIX_Isend_enqueuev(BYTES(out), right, 0, WORLD, &request, ON(stream));
    fill(in, BLANK);
    MPIX_Recv_enqueuev(BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE, ON(stream));
    MPIX_Allreduce_enqueuev(in.at, BYTES(sum), MPI_BAND, WORLD, ON(stream));
    MPIX_Wait_enqueuev(&request, MPI_STATUS_IGNORE, ON(stream));
    expect(sum, seed);
  }
  CUgraphExec graph = end_capture();
  for (int launch = 0; launch < STREAK; launch++) CU(cuGraphLaunch(graph, stream));
  CU(cuGraphExecDestroy(graph));
}

static CUgraphNode add_child(CUgraph graph, CUgraph child, const CUgraphNode *after, size_t count) {
  CUgraphNode node;
  CU(cuGraphAddChildGraphNode(&node, graph, after, count, child));
  CU(cuGraphDestroy(child));
  return node;
}

// The receive and the send are branches, which the driver may start in either order.
ROUTE_CASE(returned_graphs) {
  CUgraph whole, parts[3];
  MPI_Request request;
  (void)seed;
  MPIX_Recv_enqueuev(BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE, IN(parts[0]));
  MPIX_Isend_enqueuev(BYTES(out), right, 0, WORLD, &request, IN(parts[1]));
  MPIX_Wait_enqueuev(&request, MPI_STATUS_IGNORE, IN(parts[2]));
  CU(cuGraphCreate(&whole, 0));
  CUgraphNode starts[] = {add_child(whole, parts[0], NULL, 0), add_child(whole, parts[1], NULL, 0)};
  add_child(whole, parts[2], starts, 2);
  replay(instantiate(whole), out, in, 4);
}

// The send is on a branch that forks between the receive and its wait.
CASE(fork_between_two_calls) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  MPI_Request request;
  begin_capture();
  MPIX_Irecv_enqueuev(BYTES(in), left, 0, WORLD, &request, ON(stream));
  CU(cuEventRecord(event, stream));
  CU(cuStreamWaitEvent(other_stream, event, 0));
  idle_for(other_stream, 0);
  MPIX_Wait_enqueuev(&request, MPI_STATUS_IGNORE, ON(stream));
  MPIX_Send_enqueuev(BYTES(out), right, 0, WORLD, ON(other_stream));
  CU(cuEventRecord(event, other_stream));
  CU(cuStreamWaitEvent(stream, event, 0));
  replay(end_capture(), out, in, 4);
}

// Each launch is a new collective, and recording one is none.
CASE(collective_in_a_graph_meets_plain_calls) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  MPI_Comm comm;
  CUgraphExec graph = NULL;
  MPI_Comm_dup(WORLD, &comm);
  for (int capture = 0; rank == 0 && capture < 2; capture++) {
    if (graph) CU(cuGraphExecDestroy(graph));
    begin_capture();
    MPIX_Allreduce_enqueuev(out.at, BYTES(in), MPI_BAND, comm, ON(stream));
    graph = end_capture();
  }
  EACH_ROUND(seed) {
    produce(out, seed);
    if (graph) CU(cuGraphLaunch(graph, stream));
    else MPI_Allreduce(out.at, BYTES(in), MPI_BAND, comm);
    expect(in, seed);
    synchronize();
  }
  MPI_Comm_free(&comm);
  if (graph) CU(cuGraphExecDestroy(graph));
}

// One rank launches a graph, and the others make plain calls. A later call does not overtake a launch.
CASE(graph_meets_plain_calls) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB), other = scratch(DEVICE, KIB);
  begin_capture();
  MPIX_Send_enqueuev(BYTES(out), 1, 0, WORLD, ON(stream));
  CUgraphExec graph = end_capture();
  produce(other, 90);
  for (unsigned seed = 1; seed <= STREAK; seed++) {
    if (rank == 0) {
      idle_for(stream, 1);
      fill(out, seed);
      CU(cuGraphLaunch(graph, stream));
      MPI_Send(BYTES(other), 1, 0, WORLD);
    }
    for (int i = 0; i < 2 && rank == 1; i++) {
      MPI_Recv(BYTES(in), 0, 0, WORLD, MPI_STATUS_IGNORE);
      expect(in, i ? 90 : seed);
      synchronize();
    }
  }
  CU(cuGraphExecDestroy(graph));
}

CASE(started_in_a_graph_and_awaited_on_the_host) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  MPI_Request requests[2];
  MPI_Recv_init(BYTES(in), left, 0, WORLD, &requests[0]);
  begin_capture();
  MPIX_Start_enqueuev(&requests[0], ON(stream));
  MPIX_Isend_enqueuev(BYTES(out), right, 0, WORLD, &requests[1], ON(stream));
  CUgraphExec graph = end_capture();
  for (unsigned seed = 1; seed <= STREAK; seed++) {
    fill(out, seed);
    CU(cuGraphLaunch(graph, stream));
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    expect_on(other_stream, in, seed);
    CU(cuStreamSynchronize(other_stream));
  }
  EACH(request, requests) MPI_Request_free(request);
  CU(cuGraphExecDestroy(graph));
}

CASE(executable_is_updated) {
  struct buffer out = scratch(DEVICE, KIB), unused = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  CUgraph graph;
  CUgraphExecUpdateResultInfo result;
  begin_capture();
  shift_on(stream, out, unused, 0);
  CUgraphExec executable = end_capture();
  begin_capture();
  shift_on(stream, out, in, 0);
  CU(cuStreamEndCapture(stream, &graph));
  CU(cuGraphExecUpdate(executable, graph, &result));
  CU(cuGraphDestroy(graph));
  replay(executable, out, in, 3);
  expect(unused, BLANK);
}

// Requests are reused only if the graphs that had them gave them back.
CASE(destroyed_graphs_keep_nothing) {
  MPI_Request first = MPI_REQUEST_NULL, request, seen;
  int reuses = 0;
  for (int i = 0; i < 200; i++) {
    CUgraph graph;
    MPIX_Irecv_enqueuev(NULL, 0, MPI_BYTE, left, 0, WORLD, &request, IN(graph));
    seen = request;
    MPI_Request_free(&request);
    CU(cuGraphDestroy(graph));
    usleep(100);
    if (i == 0) first = seen;
    else reuses += seen == first;
  }
  CHECK(reuses > 0);
}

static CUgraphExec graph_of_shift(struct buffer out, struct buffer in, int tag) {
  begin_capture();
  shift_on(stream, out, in, tag);
  return end_capture();
}

// Behind a slow kernel all of it is planned before any has run, and the launches on the stream wait for the gates.
CASE(calls_on_the_stream_between_launches) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  CUgraphExec graph = graph_of_shift(out, in, 0);
  begin_streak();
  EACH_ROUND(seed) {
    lag(stream);
    CU(cuGraphLaunch(graph, stream));
    shift_on(stream, out, in, 1);
    write_on(stream, out, seed);
    CU(cuGraphLaunch(graph, stream));
    check_on(stream, in, seed);
    synchronize();
  }
  CU(cuGraphExecDestroy(graph));
}

// The host hears of the first graph's end although the second cannot begin.
CASE(host_waits_while_the_next_gate_is_out_of_reach) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB), later = scratch(DEVICE, KIB);
  struct buffer flag = scratch(DEVICE, sizeof(unsigned));
  MPI_Request request;
  begin_capture();
  MPIX_Isend_enqueuev(BYTES(out), right, 0, WORLD, &request, ON(stream));
  MPIX_Recv_enqueuev(BYTES(in), left, 0, WORLD, IGNORE, ON(stream));
  CUgraphExec first = end_capture(), second = graph_of_shift(out, later, 1);
  EACH_ROUND(seed) {
    CU(cuMemsetD32Async((CUdeviceptr)flag.at, 0, 1, stream));
    begin_streak();
    produce_slowly(out, seed);
    CU(cuGraphLaunch(first, stream));
    wait_for_flag(stream, flag);
    CU(cuGraphLaunch(second, stream));
    MPI_Wait(&request, IGNORE);
    CU(cuMemsetD32Async((CUdeviceptr)flag.at, 1, 1, other_stream));
    check_on(stream, in, seed);
    synchronize();
  }
  MPI_Request_free(&request);
  CU(cuGraphExecDestroy(first));
  CU(cuGraphExecDestroy(second));
}

int main(int argc, char **argv) { return run_gpu_cases(argc, argv); }
