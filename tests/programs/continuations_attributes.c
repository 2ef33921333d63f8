// An attribute is deleted once, when its request ends, and never before its operation does.
#include "error_counts.h"
#include "queues.h"

static MPI_Comm comms[2];
static int counting;

static int count_deletion(MPI_Request request, int keyval, void *deletions, void *extra_state) {
  CHECK(request != MPI_REQUEST_NULL && keyval != MPI_KEYVAL_INVALID && extra_state == comms);
  ++*(int *)deletions;
  return MPI_SUCCESS;
}

static void *value_on(MPI_Request request, int keyval) {
  void *value;
  int flag;
  MPIX_Request_get_attr(request, keyval, &value, &flag);
  return flag ? value : NULL;
}

static void test_nothing(void) { MPI_Test(&(MPI_Request){MPI_REQUEST_NULL}, &(int){0}, IGNORE); }

// Returns whether the request has ended.
static bool complete(int kind, MPI_Request *request) {
  int flag, index;
  switch (kind) {
    case 0: MPI_Test(request, &flag, IGNORE); break;
    case 1: MPI_Testall(1, request, &flag, MPI_STATUSES_IGNORE); break;
    case 2: MPI_Testany(1, request, &index, &flag, IGNORE); break;
    case 3: MPI_Testsome(1, request, &flag, &index, MPI_STATUSES_IGNORE); break;
    case 4: MPI_Wait(request, IGNORE); break;
    case 5: MPI_Waitall(1, request, MPI_STATUSES_IGNORE); break;
    case 6: MPI_Waitany(1, request, &index, IGNORE); break;
    case 7: MPI_Waitsome(1, request, &flag, &index, MPI_STATUSES_IGNORE); break;
  }
  return *request == MPI_REQUEST_NULL;
}

CASE(deleted_by_every_completion) {
  EACH(comm, comms) for (int kind = 0; kind < 8; kind++) {
    MPI_Request request;
    int deletions = 0, flag = 0;
    MPI_Irecv(NULL, 0, MPI_BYTE, rank, 0, *comm, &request);
    CHECK(value_on(request, counting) == NULL);
    MPIX_Request_set_attr(&request, counting, &deletions);
    CHECK(!complete(kind % 4, &request));
    MPI_Send(NULL, 0, MPI_BYTE, rank, 0, *comm);
    while (!flag) MPI_Request_get_status(request, &flag, IGNORE);
    CHECK(deletions == 0 && value_on(request, counting) == &deletions);
    CHECK(complete(kind, &request) && deletions == 1);
  }
}

// Each MPI has one handle for all the calls that are over at once.
CASE(requests_that_are_born_complete) {
  EACH(comm, comms) {
    MPI_Request requests[6];
    int deletions[6] = {0};
    for (int i = 0; i < 6; i++) {
      if (i < 2) MPI_Irecv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, *comm, &requests[i]);
      else MPI_Isend(NULL, 0, MPI_BYTE, i < 4 ? MPI_PROC_NULL : right, 0, *comm, &requests[i]);
      MPIX_Request_set_attr(&requests[i], counting, &deletions[i]);
    }
    for (int i = 0; i < 2; i++) MPI_Recv(NULL, 0, MPI_BYTE, left, 0, *comm, IGNORE);
    for (int i = 0; i < 6; i++) {
      CHECK(deletions[i] == 0 && value_on(requests[i], counting) == &deletions[i]);
      MPI_Wait(&requests[i], IGNORE);
      CHECK(deletions[i] == 1);
    }
  }
}

CASE(persistent_requests_keep_theirs) {
  EACH(comm, comms) {
    MPI_Request request;
    int deletions[3] = {0}, second;
    MPIX_Request_create_keyval(count_deletion, &second, comms);
    MPI_Send_init(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, *comm, &request);
    for (int i = 0; i < 3; i++) {
      MPI_Start(&request);
      MPIX_Request_set_attr(&request, i < 2 ? counting : second, &deletions[i]);
      MPI_Wait(&request, IGNORE);
    }
    MPIX_Request_free_keyval(&second);
    CHECK(second == MPI_KEYVAL_INVALID && deletions[0] == 1 && deletions[1] == 0);
    MPIX_Request_delete_attr(request, counting);
    CHECK(deletions[1] == 1 && deletions[2] == 0 && value_on(request, counting) == NULL);
    MPI_Request_free(&request);
    CHECK(deletions[0] == 1 && deletions[1] == 1 && deletions[2] == 1);
  }
}

static int spoilt;

static int spoil(MPI_Request request, int keyval, void *value, void *extra_state) {
  (void)request, (void)keyval, (void)extra_state;
  struct buffer *buffer = value;
  if (on_device(*buffer)) fill_on(other_stream, *buffer, BLANK);
  else fill(*buffer, BLANK);
  spoilt++;
  return MPI_SUCCESS;
}

// The request ends long before its message is received.
static void send_temporary(MPI_Comm comm, enum memory memory, bool is_enqueued) {
  struct buffer out = scratch(memory, 300 * KIB), in = scratch(memory, 300 * KIB);
  MPI_Request request;
  int keyval;
  spoilt = 0;
  produce(out, 6);
  MPIX_Request_create_keyval(spoil, &keyval, NULL);
  MPI_Issend(BYTES(out), right, 0, comm, &request);
  MPIX_Request_set_attr(&request, keyval, &out);
  MPIX_Request_free_keyval(&keyval);
  if (is_enqueued) MPIX_Wait_enqueuev(&request, IGNORE, ON(stream));
  else MPI_Request_free(&request);
  test_nothing();
  CHECK(request == MPI_REQUEST_NULL && spoilt == 0);
  MPI_Barrier(WORLD);
  MPI_Recv(BYTES(in), left, 0, comm, IGNORE);
  while (!spoilt) test_nothing(), sched_yield();
  expect(in, 6);
  CU(cuCtxSynchronize());
}

CASE(deletion_waits_for_the_operation) {
  EACH(comm, comms) send_temporary(*comm, HOST, false);
  send_temporary(WORLD, DEVICE, false);
  send_temporary(WORLD, DEVICE, true);
}

// The wait returns early, and the callback's kernel must still follow the send.
CASE(callback_follows_an_early_return) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  MPI_Request requests[2];
  int keyval;
  MPIX_Request_create_keyval(spoil, &keyval, NULL);
  EACH_ROUND(seed) {
    produce_slowly(out, seed);
    MPI_Irecv(BYTES(in), left, 0, WORLD, &requests[0]);
    MPI_Isend(BYTES(out), right, 0, WORLD, &requests[1]);
    MPIX_Request_set_attr(&requests[1], keyval, &out);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    expect(in, seed);
    expect_on(other_stream, out, BLANK);
    CU(cuCtxSynchronize());
  }
}

CASE(a_loop_that_never_tests_keeps_few) {
  struct buffer out = scratch(DEVICE, 64), in = scratch(DEVICE, 64);
  int deletions = 0;
  for (int i = 0; i < 40; i++) {
    MPI_Request request;
    MPIX_Isendrecv_enqueuev(BYTES(out), right, 0, BYTES(in), left, 0, WORLD, &request, ON(stream));
    MPIX_Request_set_attr(&request, counting, &deletions);
    MPIX_Wait_enqueuev(&request, IGNORE, ON(stream));
    synchronize();
  }
  CHECK(deletions > 20);
  while (deletions < 40) test_nothing();
}

CASE(a_graph_keeps_its_request) {
  MPI_Request request;
  CUgraph graph;
  int deletions = 0;
  MPIX_Irecv_enqueuev(NULL, 0, MPI_BYTE, left, 0, WORLD, &request, MPIX_QUEUE_CUDA_GRAPH, &graph);
  MPIX_Request_set_attr(&request, counting, &deletions);
  MPI_Request_free(&request);
  CHECK(deletions == 0);
  // Destroyed graphs are noticed when the next is made.
  do {
    CU(cuGraphDestroy(graph));
    MPIX_Recv_enqueuev(NULL, 0, MPI_BYTE, left, 0, WORLD, IGNORE, MPIX_QUEUE_CUDA_GRAPH, &graph);
    test_nothing();
  } while (!deletions);
  CU(cuGraphDestroy(graph));
}

static int refuse(MPI_Request request, int keyval, void *value, void *extra_state) {
  (void)request, (void)keyval, (void)value, (void)extra_state;
  return MPI_ERR_IO;
}

CASE(misuse) {
  MPI_Request request = MPI_REQUEST_NULL;
  int keyval, deletions = 0;
  count_errors();
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPIX_Request_set_attr(&request, counting, NULL));
  EXPECT_HANDLED(MPI_ERR_ARG, MPIX_Request_create_keyval(NULL, NULL, NULL));
  MPI_Ibarrier(WORLD, &request);
  EXPECT_HANDLED(MPI_ERR_KEYVAL, MPIX_Request_set_attr(&request, MPI_KEYVAL_INVALID, NULL));
  MPIX_Request_create_keyval(refuse, &keyval, NULL);
  MPIX_Request_set_attr(&request, counting, &deletions);
  MPIX_Request_set_attr(&request, keyval, NULL);
  EXPECT_HANDLED(MPI_ERR_IO, MPI_Wait(&request, IGNORE));
  CHECK(deletions == 1);
}

int main(int argc, char **argv) {
  start_warm();
  comms[0] = WORLD;
  comms[1] = duplicate_in_mode(WORLD, "off");
  MPIX_Request_create_keyval(count_deletion, &counting, comms);
  return run_cases(argc, argv, finish_case);
}
