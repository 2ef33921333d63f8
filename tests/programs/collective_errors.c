// A collective with bad arguments is refused as the MPI itself refuses it.
#include "collective_calls.h"
#include "error_counts.h"
#include "harness.h"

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
CASE(bad_arguments) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  const enum collective collectives[] = {BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, REDUCE, ALLREDUCE, SCAN};
  MPI_Comm untagged = returning(duplicate_in_mode(WORLD, "off"));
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
CASE(aliased_buffers) {
  MPI_Comm untagged = returning(duplicate_in_mode(WORLD, "off"));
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

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
