// Errors reach the program through the communicator's handler, and leave the communicator usable.
#include "collective_calls.h"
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

// MPICH crashes on a reduction's negative count, and Open MPI on MPI_IN_PLACE as the result of MPI_Exscan.
#ifdef OPEN_MPI
static const bool is_open_mpi = true;
#else
static const bool is_open_mpi = false;
#endif

// The libraries do not always give the class that fits best, so theirs will do as well.
static void expect_refusal(int class, struct call call, MPI_Comm untagged) {
  MPI_Request request;
  handled = 0;
  invoke(call, &request);
  call.comm = untagged;
  if (handled != 1 || (handled_class != class && handled_class != class_of(invoke(call, &request))))
    FAIL("%s in form %d: class %d, handled %d times; expected %d once", traits[call.collective].name, call.form,
         handled_class, handled, class);
}

// Every rank makes the same mistake, so none may wait for another.
CASE(bad_collective_arguments) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  const enum collective collectives[] = {BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, REDUCE, ALLREDUCE, SCAN};
  MPI_Comm untagged = duplicate_in_mode(WORLD, "off");
  MPI_Comm_set_errhandler(untagged, MPI_ERRORS_RETURN);
  count_errors();
  produce(out, 1);
  EACH(collective, collectives) EACH_FORM(form) {
      const struct call good = {*collective, form, .out = {out.at, 1, MPI_INT}, .in = {in.at, 1, MPI_INT}, MPI_SUM,
                                0,           WORLD};
      struct call negative = good, untyped = good, rootless = good, mismatched = good;
      int flags = traits[*collective].flags;
      negative.out.count = negative.in.count = -1;
      untyped.out.type = untyped.in.type = MPI_DATATYPE_NULL;
      rootless.root = ranks;
      mismatched.op = MPI_MAXLOC;
      if (is_open_mpi || !(flags & REDUCES)) expect_refusal(MPI_ERR_COUNT, negative, untagged);
      if (flags & (ROOT_SENDS | ROOT_RECEIVES)) expect_refusal(MPI_ERR_ROOT, rootless, untagged);
      if (flags & REDUCES) expect_refusal(MPI_ERR_OP, mismatched, untagged);
      expect_refusal(MPI_ERR_TYPE, untyped, untagged);
  }
  const enum collective unrooted[] = {ALLGATHER, ALLTOALL, ALLREDUCE, SCAN, EXSCAN};
  EACH(collective, unrooted) EACH_FORM(form) {
      const struct call misplaced = {*collective, form, .out = {out.at, 1, MPI_INT}, .in = {MPI_IN_PLACE, 1, MPI_INT},
                                     MPI_SUM,     0,    WORLD};
      if (*collective != EXSCAN || !is_open_mpi) expect_refusal(MPI_ERR_BUFFER, misplaced, untagged);
  }
  expect(in, BLANK);
  synchronize();
  MPI_Allreduce(out.at, in.at, KIB, MPI_BYTE, MPI_BAND, WORLD);
  expect(in, 1);
  MPI_Comm_free(&untagged);
}

// Returns the class of the call's error.
static int complete(struct call call) {
  MPI_Request request = MPI_REQUEST_NULL;
  int class = class_of(invoke(call, &request));
  if (call.form == PERSISTENT && request != MPI_REQUEST_NULL) MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
  return class;
}

// The call's own block is the same memory on both sides. If that is refused, it is made again in place.
static int call_on_one_buffer(struct call call, int *values, bool is_in_place) {
  const int flags = traits[call.collective].flags, count = call.in.count;
  for (int i = 0; i < count * ranks; i++) values[i] = 10 * rank + i;
  call.out.at = call.in.at = values;
  if (call.collective == ALLGATHER || call.collective == ALLGATHERV) call.out.at = values + rank * count;
  int class = is_in_place ? MPI_ERR_BUFFER : complete(call);
  if (rank == call.root || !(flags & (ROOT_SENDS | ROOT_RECEIVES)))
    *(flags & ROOT_SENDS ? &call.in.at : &call.out.at) = MPI_IN_PLACE;
  if (class != MPI_SUCCESS) CHECK(complete(call) == MPI_SUCCESS);
  return class;
}

// One that moves data is refused if the MPI itself would refuse it, and otherwise has its result in place.
CASE(aliased_collective_buffers) {
  MPI_Comm untagged = duplicate_in_mode(WORLD, "off");
  MPI_Comm_set_errhandler(untagged, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  CHECK(ranks == 2);
  FROM_TO(collective, GATHER, EXSCAN) EACH_FORM(form) FROM_TO(count, 0, 2) {
    int found[4] = {0}, wanted[4] = {0}, counts[] = {count, count}, places[] = {0, count};
    if (collective == ALLTOALLW) places[1] *= sizeof(int);
    struct arguments both = {NULL, count, MPI_INT, counts, places, .types = (MPI_Datatype[]){MPI_INT, MPI_INT}};
    struct call call = {collective, form, .out = both, .in = both, MPI_SUM, 0, WORLD};
    int class = call_on_one_buffer(call, found, false);
    call_on_one_buffer(call, wanted, true);
    // The other forms may be left to the MPI, whose result need not be the same twice.
    if (form == NONBLOCKING) CHECK(memcmp(found, wanted, sizeof found) == 0);
    call.comm = untagged;
    int theirs = call_on_one_buffer(call, wanted, false);
    if (count && class != theirs)
      FAIL("%s in form %d: class %d, expected %d", traits[collective].name, form, class, theirs);
  }
  MPI_Comm_free(&untagged);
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

static CUresult fault_then_sync(void) {
  lag(stream);
  launch(find_kernel(kernels, "fault"), stream, 0, NULL);
  return cuStreamSynchronize(stream);
}

// The fault may be reported later than the sync, but before the program can read any result.
CASE(kernel_fault) {
  struct buffer result = scratch(DEVICE, 1);
  fault_then_sync();
  CHECK(cuMemcpyDtoH(&(char){0}, ADDRESS(result), 1) != CUDA_SUCCESS);
  CHECK(cuCtxSynchronize() != CUDA_SUCCESS);
  exit(finish_mpi());
}

// Rank 0 would have stopped at the sync, so rank 1 must neither get its message nor wait for ever.
CASE(kernel_fault_before_a_send) {
  struct buffer buffer = scratch(DEVICE, KIB);
  if (rank == 0) {
    CU(fault_then_sync());
    MPI_Send(BYTES(buffer), 1, 0, WORLD);
  } else MPI_Recv(BYTES(buffer), 0, 0, WORLD, MPI_STATUS_IGNORE);
  CU(cuMemcpyDtoH(&(char){0}, ADDRESS(buffer), 1));
  puts("survived");
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
