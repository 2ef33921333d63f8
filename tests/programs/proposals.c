// The queue API of HPE, the model of MPI-GDS, and what a tool sees of each API.
#include "proposals.h"

static MPIX_Queue record_ring(struct buffer out, struct buffer in, MPI_Request requests[2]) {
  MPIX_Queue queue;
  MPIX_Create_queue(stream, &queue);
  MPIX_Enqueue_recv(BYTES(in), MPI_ANY_SOURCE, 2, WORLD, queue, &requests[0]);
  MPIX_Enqueue_send(BYTES(out), right, 2, WORLD, queue, &requests[1]);
  return queue;
}

static void run_ring(MPIX_Queue queue) {
  MPIX_Enqueue_start(queue);
  MPIX_Enqueue_wait(queue);
  MPIX_Free_queue(queue);
}

// As in HPE's examples, the requests are never looked at again.
RING_CASE(queue_alone) { run_ring(record_ring(out, in, (MPI_Request[2]){0})); }

RING_CASE(queue_with_freed_requests) {
  MPI_Request requests[2];
  MPIX_Queue queue = record_ring(out, in, requests);
  MPI_Request_free(&requests[1]);
  MPIX_Enqueue_start(queue);
  MPI_Request_free(&requests[0]);
  run_ring(queue);
}

RING_CASE(queue_and_then_host) {
  MPI_Request requests[2];
  MPI_Status statuses[2];
  run_ring(record_ring(out, in, requests));
  MPI_Waitall(2, requests, statuses);
  CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
  check_status(&statuses[0], left, 2, in.size);
  if (!on_device(in)) expect(in, 1 + left);
}

RING_CASE(host_and_then_queue) {
  MPI_Request requests[2];
  MPIX_Queue queue = record_ring(out, in, requests);
  MPIX_Enqueue_start(queue);
  for (int are_done = 0; !are_done; sched_yield()) MPI_Testall(2, requests, &are_done, MPI_STATUSES_IGNORE);
  if (on_device(in)) expect_on(other_stream, in, 1 + left);
  if (out.size == 100) run_ring(queue);
  else MPIX_Free_queue(queue);
}

CASE(nothing_moves_before_the_start) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  MPI_Request requests[2];
  MPIX_Queue queue = record_ring(out, in, requests);
  MPIX_Enqueue_wait(queue);
  synchronize();
  MPI_Barrier(WORLD);
  fill_late(out, 7 + rank);
  run_ring(queue);
  expect(in, 7 + left);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

CASE(queue_in_a_graph) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  MPI_Request requests[2];
  MPIX_Queue queue = record_ring(out, in, requests);
  EACH(request, requests) MPI_Request_free(request);
  begin_capture();
  run_ring(queue);
  CUgraphExec instance = end_capture();
  EACH_ROUND(seed) {
    fill(out, seed + rank);
    CU(cuGraphLaunch(instance, stream));
    expect(in, seed + left);
  }
  synchronize();
  CU(cuGraphExecDestroy(instance));
}

RING_CASE(bound_messages) {
  MPI_Comm comm = bound_comm(stream);
  MPI_Sendrecv(BYTES(out), right, 0, BYTES(in), left, 0, comm, IGNORE);
  MPI_Comm_free(&comm);
}

RING_CASE(bound_collective) {
  MPI_Comm comm = bound_comm(stream);
  for (int root = 0; root < ranks; root++) MPI_Bcast(BYTES(rank == root ? out : in), root, comm);
  MPI_Comm_free(&comm);
}

static bool shows_stream(MPI_Comm comm) {
  MPI_Info info;
  int length, is_set;
  MPI_Comm_get_info(comm, &info);
  MPI_Info_get_valuelen(info, "onstream_stream", &length, &is_set);
  MPI_Info_free(&info);
  return is_set;
}

// Rank 0's receive returns although its message is sent only after the barrier.
CASE(bound_on_one_rank_and_then_unbound) {
  MPI_Comm comm;
  MPI_Info info = stream_info(rank == 0 ? "onstream_stream" : "other", stream);
  struct buffer ball = scratch(DEVICE, KIB);
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_info(comm, info);
  CHECK(shows_stream(comm) == (rank == 0));
  if (rank == 0) MPI_Recv(BYTES(ball), 1, 0, comm, IGNORE);
  MPI_Barrier(WORLD);
  if (rank == 1) {
    produce(ball, 8);
    MPI_Send(BYTES(ball), 0, 0, comm);
  }
  expect(ball, 8);

  int token = rank;
  MPI_Info_set(info, "onstream_stream", "none");
  MPI_Comm_set_info(comm, info);
  lag(stream);
  MPI_Sendrecv_replace(&token, 1, MPI_INT, right, 1, left, 1, comm, IGNORE);
  CHECK(token == left && !shows_stream(comm));
  MPI_Info_free(&info);
  MPI_Comm_free(&comm);
}

CASE(misuse) {
  MPI_Datatype type = uncommitted_type();
  MPI_Request request;
  MPIX_Queue queue;
  MPI_Info info = stream_info("onstream_stream", stream);
  char bytes[4];
  count_errors();
  MPI_Comm untagged = returning(duplicate_in_mode(WORLD, "off"));
  REFUSED(MPI_ERR_ARG, MPIX_Create_queue(stream, NULL));
  REFUSED(MPI_ERR_ARG, MPIX_Enqueue_start(NULL));
  MPIX_Create_queue(stream, &queue);
  REFUSED(MPI_ERR_TYPE, MPIX_Enqueue_send(bytes, 1, type, right, 0, WORLD, queue, &request));
  REFUSED(MPI_ERR_ARG, MPIX_Enqueue_send(bytes, 1, MPI_BYTE, ranks, 0, WORLD, queue, &request));
  RETURNS(MPI_ERR_ARG, MPIX_Enqueue_recv(bytes, 1, MPI_BYTE, left, 0, untagged, queue, &request));
  MPIX_Enqueue_recv(bytes, 1, MPI_BYTE, left, 0, WORLD, queue, &request);
  REFUSED(MPI_ERR_REQUEST, MPIX_Wait_enqueue(&request, IGNORE));
  MPIX_Free_queue(queue);
  MPI_Request_free(&request);
  REFUSED(MPI_ERR_ARG, MPIX_Enqueue_wait(queue));

  MPI_Sendrecv(NULL, 0, MPI_BYTE, right, 0, NULL, 0, MPI_BYTE, left, 0, untagged, IGNORE);
  RETURNS(MPI_ERR_ARG, MPI_Comm_set_info(untagged, info));
  MPI_Info_set(info, "onstream_stream", "0x1234");
  REFUSED(MPI_ERR_ARG, MPI_Comm_set_info(WORLD, info));

  REFUSED(MPI_ERR_ARG, ONSTREAM_Barrier_enqueue(WORLD, 99));
  REFUSED(MPI_ERR_ARG, ONSTREAM_Barrier_enqueue(WORLD, MPIX_QUEUE_CUDA_STREAM, NULL));
  MPI_Info_free(&info);
  MPI_Type_free(&type);
  MPI_Comm_free(&untagged);
}

// The runner's proposals.rs lists what a tool must see of this.
CASE(each_api_once) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  MPI_Comm streamed = stream_comm(stream), bound = bound_comm(stream);
  MPI_Request requests[2];
  CUgraph graph;
  fill(out, 1);

  MPIX_Issend_enqueuev(BYTES(out), right, 0, WORLD, &requests[0], ON(stream));
  MPIX_Recv_enqueuev(BYTES(in), left, 0, WORLD, IGNORE, ON(stream));
  ONSTREAM_Wait_enqueue(&requests[0], IGNORE, ON(stream));
  ONSTREAM_Bcast_enqueue(BYTES(out), 0, WORLD, MPIX_QUEUE_CUDA_GRAPH, &graph);
  CU(cuGraphDestroy(graph));
  ONSTREAM_Barrier_enqueue(WORLD, MPIX_QUEUE_IMPLICIT);

  MPIX_Isend_enqueue_c(BYTES(out), right, 0, streamed, &requests[0]);
  MPIX_Recv_enqueue(BYTES(in), left, 0, streamed, IGNORE);
  MPIX_Wait_enqueue(&requests[0], IGNORE);
  MPIX_Allreduce_enqueue(out.at, BYTES(in), MPI_BAND, streamed);

  run_ring(record_ring(out, in, requests));
  EACH(request, requests) MPI_Request_free(request);

  MPI_Sendrecv(BYTES(out), right, 0, BYTES(in), left, 0, bound, IGNORE);
  synchronize();

  MPI_Send_init(BYTES(out), right, 0, WORLD, &requests[0]);
  MPI_Start(&requests[0]);
  MPI_Recv(BYTES(in), left, 0, WORLD, IGNORE);
  MPI_Iallreduce(MPI_IN_PLACE, BYTES(in), MPI_BAND, WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Request_free(&requests[0]);
#if MPI_VERSION >= 4
  MPI_Bcast_c(BYTES(in), 0, WORLD);
  puts("has large counts");
#endif
  expect(in, 1);
  MPI_Comm_free(&streamed);
  MPI_Comm_free(&bound);
}

int main(int argc, char **argv) { return run_gpu_cases(argc, argv); }
