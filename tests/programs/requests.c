// What a program can do with a request besides waiting for it.
#include "harness.h"

static MPI_Request requests[2];
static MPI_Status statuses[2];

static bool cancel(MPI_Request *request) {
  int cancelled;
  MPI_Cancel(request);
  MPI_Wait(request, statuses);
  MPI_Test_cancelled(statuses, &cancelled);
  return cancelled;
}

ROUTE_CASE(cancelled_receive_takes_nothing) {
  struct buffer spare = scratch(in.memory, in.size);
  MPI_Irecv(BYTES(spare), seed % 2 ? left : MPI_ANY_SOURCE, 0, WORLD, requests);
  CHECK(cancel(requests));
  MPI_Barrier(WORLD);
  shift(out, in);
  expect(in, seed);
  expect(spare, BLANK);
}

ROUTE_CASE(cancel_comes_too_late) {
  MPI_Irecv(BYTES(in), left, 0, WORLD, requests);
  MPI_Ssend(BYTES(out), right, 0, WORLD);
  MPI_Barrier(WORLD);
  CHECK(!cancel(requests));
  check_status(statuses, left, 0, in.size);
  expect(in, seed);
}

// Either outcome is right, but the message arrives exactly once.
ROUTE_CASE(cancel_races_the_send) {
  MPI_Irecv(BYTES(in), left, 0, WORLD, &requests[0]);
  MPI_Isend(BYTES(out), right, 0, WORLD, &requests[1]);
  if (cancel(&requests[0])) MPI_Recv(BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  expect(in, seed);
}

// Either outcome is right, but the receiver must see the same one.
CASE(cancelled_send_arrives_or_not) {
  struct buffer out = scratch(HOST, 8), in = scratch(DEVICE, 8);
  int cancelled, found;
  fill(out, 1);
  if (rank == 0) MPI_Isend(BYTES(out), 1, 0, WORLD, requests);
  cancelled = rank == 0 && cancel(requests);
  MPI_Bcast(&cancelled, 1, MPI_INT, 0, WORLD);
  if (rank == 1 && !cancelled) MPI_Recv(BYTES(in), 0, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
  CHECK(!found);
  expect(in, rank == 1 && !cancelled ? 1 : BLANK);
}

// The reply is all that tells the sender that its buffer is free.
ROUTE_CASE(send_request_freed) {
  produce_slowly(out, seed);
  MPI_Isend(BYTES(out), right, 0, WORLD, requests);
  MPI_Request_free(requests);
  CHECK(requests[0] == MPI_REQUEST_NULL);
  MPI_Recv(BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(NULL, 0, MPI_BYTE, left, 1, NULL, 0, MPI_BYTE, right, 1, WORLD, MPI_STATUS_IGNORE);
  fill(out, BLANK);
  expect(in, seed);
}

ROUTE_CASE(status_without_completing) {
  int done;
  MPI_Irecv(BYTES(in), left, 2, WORLD, &requests[0]);
  MPI_Request_get_status(requests[0], &done, statuses);
  CHECK(!done);
  MPI_Barrier(WORLD);
  MPI_Isend(BYTES(out), right, 2, WORLD, &requests[1]);
  for (; !done; sched_yield()) MPI_Request_get_status(requests[0], &done, statuses);
  check_status(statuses, left, 2, in.size);
  expect(in, seed);
  // The receive is done, so waiting for it must not deliver the message again.
  produce(in, BLANK);
  MPI_Waitall(2, requests, statuses);
  check_status(statuses, left, 2, in.size);
  expect(in, BLANK);
}

// The standard ABI has its own names for these.
#ifdef MPI_ABI_VERSION
#define MPI_Request_c2f MPI_Request_toint
#define MPI_Request_f2c MPI_Request_fromint
#endif

ROUTE_CASE(handles_survive_fortran_conversion) {
  MPI_Irecv(BYTES(in), left, 0, WORLD, &requests[0]);
  MPI_Isend(BYTES(out), right, 0, WORLD, &requests[1]);
  CHECK(requests[0] != requests[1]);
  EACH(request, requests) *request = MPI_Request_f2c(MPI_Request_c2f(*request));
  MPI_Waitall(2, requests, statuses);
  check_status(statuses, left, 0, in.size);
  expect(in, seed);
}

static void free_requests(void) {
  EACH(request, requests) {
    MPI_Request_free(request);
    CHECK(*request == MPI_REQUEST_NULL);
  }
}

ROUTE_CASE(persistent) {
  __typeof__(MPI_Send_init) *inits[] = {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init};
  EACH(init, inits) {
    MPI_Recv_init(BYTES(in), MPI_ANY_SOURCE, 8, WORLD, &requests[0]);
    (*init)(BYTES(out), right, 8, WORLD, &requests[1]);
    for (int step = 0; step < 2; step++) {
      produce(out, ++seed);
      if (*init == MPI_Rsend_init) {
        MPI_Start(&requests[0]);
        MPI_Barrier(WORLD);
        MPI_Start(&requests[1]);
      } else MPI_Startall(2, requests);
      if (step) MPI_Waitall(2, requests, statuses);
      else
        for (int done = 0; !done; sched_yield()) MPI_Testall(2, requests, &done, statuses);
      check_status(statuses, left, 8, in.size);
      expect(in, seed);
    }
    free_requests();
  }
}

ROUTE_CASE(persistent_meets_plain) {
  MPI_Send_init(BYTES(out), right, 0, WORLD, &requests[0]);
  MPI_Recv_init(BYTES(in), left, 0, WORLD, &requests[1]);
  MPI_Start(&requests[0]);
  MPI_Recv(BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  expect(in, seed);
  produce(out, seed + 1);
  MPI_Start(&requests[1]);
  MPI_Send(BYTES(out), right, 0, WORLD);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  expect(in, seed + 1);
  free_requests();
}

CASE(inactive_requests_are_skipped) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  int index, done;
  MPI_Recv_init(BYTES(in), left, 0, WORLD, &requests[0]);
  MPI_Send_init(BYTES(out), right, 0, WORLD, &requests[1]);
  MPI_Wait(requests, statuses);
  check_status(statuses, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
  MPI_Waitany(2, requests, &index, statuses);
  CHECK(index == MPI_UNDEFINED);
  MPI_Testall(2, requests, &done, statuses);
  CHECK(done && requests[0] != MPI_REQUEST_NULL);
  MPI_Start(requests);
  CHECK(cancel(requests));
  MPI_Barrier(WORLD);
  produce(out, 1);
  MPI_Startall(2, requests);
  MPI_Waitall(2, requests, statuses);
  check_status(statuses, left, 0, in.size);
  expect(in, 1);
  free_requests();
}

CASE(start_mixes_tagged_and_untagged) {
  MPI_Comm untagged = duplicate_in_mode(WORLD, "off");
  struct buffer device = scratch(DEVICE, KIB), host = scratch(HOST, KIB);
  if (rank == 0) {
    MPI_Send_init(BYTES(device), 1, 0, WORLD, &requests[0]);
    MPI_Send_init(BYTES(host), 1, 0, untagged, &requests[1]);
  } else {
    MPI_Recv_init(BYTES(host), 0, 0, untagged, &requests[0]);
    MPI_Recv_init(BYTES(device), 0, 0, WORLD, &requests[1]);
  }
  EACH_ROUND(seed) {
    if (rank == 0) {
      fill(host, seed);
      fill(device, seed + 5);
    }
    synchronize();
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses);
    expect(host, seed);
    expect(device, seed + 5);
  }
  free_requests();
  MPI_Comm_free(&untagged);
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
