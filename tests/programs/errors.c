// Errors in messages reach the program through the communicator's handler, and leave the communicator usable.
#include "error_counts.h"
#include "harness.h"

static void check_still_usable(struct buffer out, struct buffer in, unsigned seed) {
  // Open MPI by itself writes past the end of a large truncated receive.
  if (has_onstream()) expect(tail(in, in.size / 2), BLANK);
  synchronize();
  shift(out, in);
  expect(in, seed);
}

ROUTE_CASE(truncated_receive) {
  MPI_Request request;
  MPI_Status status;
  count_errors();
  MPI_Isend(BYTES(out), right, 1, WORLD, &request);
  EXPECT_HANDLED(MPI_ERR_TRUNCATE, MPI_Recv(BYTES(slice(in, 0, in.size / 2)), left, MPI_ANY_TAG, WORLD, &status));
  CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 1);
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  check_still_usable(out, in, seed);
}

ROUTE_CASE(truncated_wait) {
  MPI_Request request;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Irecv(BYTES(slice(in, 0, in.size / 2)), left, 0, WORLD, &request);
  CHECK(MPI_Send(BYTES(out), right, 0, WORLD) == MPI_SUCCESS);
  CHECK(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPI_ERR_TRUNCATE);
  check_still_usable(out, in, seed);
}

ROUTE_CASE(truncated_among_several) {
  MPI_Request requests[2];
  MPI_Status statuses[2] = {{.MPI_ERROR = -1}, {.MPI_ERROR = -1}};
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Irecv(BYTES(slice(in, 0, in.size / 2)), left, 0, WORLD, &requests[1]);
  MPI_Isend(BYTES(out), right, 0, WORLD, &requests[0]);
  CHECK(class_of(MPI_Waitall(2, requests, statuses)) == MPI_ERR_IN_STATUS);
  CHECK(class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
  CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS || statuses[0].MPI_ERROR == MPI_ERR_PENDING);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  check_still_usable(out, in, seed);
}

CASE(bad_arguments) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  MPI_Request request;
  int found;
  count_errors();
  produce(out, 1);
  EXPECT_HANDLED(MPI_ERR_RANK, MPI_Send(BYTES(out), ranks, 0, WORLD));
  EXPECT_HANDLED(MPI_ERR_RANK, MPI_Isend(BYTES(out), MPI_ANY_SOURCE, 0, WORLD, &request));
  EXPECT_HANDLED(MPI_ERR_RANK, MPI_Irecv(BYTES(in), -77, 0, WORLD, &request));
  EXPECT_HANDLED(MPI_ERR_RANK, MPI_Iprobe(ranks, 0, WORLD, &found, MPI_STATUS_IGNORE));
  EXPECT_HANDLED(MPI_ERR_TAG, MPI_Send(BYTES(out), right, MPI_ANY_TAG, WORLD));
  EXPECT_HANDLED(MPI_ERR_TAG, MPI_Recv(BYTES(in), left, -77, WORLD, MPI_STATUS_IGNORE));
  EXPECT_HANDLED(MPI_ERR_COUNT, MPI_Send(out.at, -1, MPI_BYTE, right, 0, WORLD));
  EXPECT_HANDLED(MPI_ERR_COUNT, MPI_Recv_init(in.at, -1, MPI_BYTE, left, 0, WORLD, &request));
  EXPECT_HANDLED(MPI_ERR_TYPE, MPI_Send(out.at, 1, MPI_DATATYPE_NULL, right, 0, WORLD));
  EXPECT_HANDLED(MPI_ERR_BUFFER, MPI_Send(NULL, 1, MPI_INT, right, 0, WORLD));
  // Neither half of a refused call may be left behind.
  EXPECT_HANDLED(MPI_ERR_RANK, MPI_Sendrecv(BYTES(in), right, 0, BYTES(out), ranks, 0, WORLD, MPI_STATUS_IGNORE));
  EXPECT_HANDLED(MPI_ERR_RANK, MPI_Sendrecv(BYTES(in), ranks, 0, BYTES(out), left, 0, WORLD, MPI_STATUS_IGNORE));
  check_still_usable(out, in, 1);
}

CASE(uncommitted_datatype) {
  MPI_Datatype type;
  MPI_Type_vector(2, 1, 2, MPI_INT, &type);
  count_errors();
  EXPECT_HANDLED(MPI_ERR_TYPE, MPI_Send(scratch(DEVICE, KIB).at, 1, type, right, 0, WORLD));
}

// Three bytes end inside the first int. MPICH calls that an error, and Open MPI does not.
CASE(message_ends_inside_a_value) {
  int in[4] = {0};
  MPI_Datatype alternate;
  MPI_Type_vector(2, 1, 2, MPI_INT, &alternate);
  MPI_Type_commit(&alternate);
  count_errors();
  handled = 0;
  MPI_Send("abc", 3, MPI_CHAR, right, 0, WORLD);
  MPI_Recv(in, 1, alternate, left, 0, WORLD, MPI_STATUS_IGNORE);
#ifdef OPEN_MPI
  CHECK(handled == 0);
#else
  CHECK(handled == 1 && handled_class == MPI_ERR_TYPE);
#endif
  MPI_Type_free(&alternate);
}

// The default handler ends the job.
CASE(fatal_truncation) {
  shift(scratch(DEVICE, KIB), scratch(DEVICE, 8));
  puts("survived");
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
