// Things are freed while work that uses them is still deferred.
#include "harness.h"

static const size_t sizes[] = {4 * KIB, 2 * MIB};

// The receiver's GPU is late, so a sender that lets go of its buffer too soon is caught.
static void free_right_after_sending(enum memory memory) {
  EACH(size, sizes)
    EACH_ROUND(seed) {
      struct buffer in = scratch(DEVICE, *size), out = allocate(memory, *size);
      if (rank == (int)seed % 2) lag(stream);
      produce(out, seed);
      shift(out, in);
      release(out);
      out = allocate(memory, *size);
      produce(out, BLANK);
      release(out);
      expect(in, seed);
    }
}

CASE(send_buffer_freed) { free_right_after_sending(DEVICE); }
CASE(send_buffer_returned_to_a_pool) { free_right_after_sending(POOL); }

CASE(send_buffer_unmapped) {
  EACH(size, sizes) {
    struct buffer in = scratch(DEVICE, *size), out = allocate(VMM, *size);
    produce_slowly(out, 1);
    shift(out, in);
    release(out);
    expect(in, 1);
  }
}

CASE(pool_buffer_freed_on_another_stream) {
  EACH(size, sizes)
    EACH_ROUND(seed) {
      struct buffer in = scratch(DEVICE, *size), out = allocate(POOL, *size);
      CUdeviceptr reused;
      produce_slowly(out, seed);
      shift(out, in);
      CU(cuMemFreeAsync(ADDRESS(out), other_stream));
      CU(cuMemAllocAsync(&reused, *size, other_stream));
      CU(cuMemsetD8Async(reused, 0, *size, other_stream));
      CU(cuMemFreeAsync(reused, other_stream));
      expect(in, seed);
    }
}

// One rank frees while the other makes no call at all, so a free that needs the peer's program hangs.
CASE(buffer_freed_while_the_peer_is_in_a_barrier) {
  for (int first = 0; first < 2; first++) {
    struct buffer out = allocate(DEVICE, 2 * MIB), in = allocate(DEVICE, 2 * MIB);
    EACH_ROUND(seed) {
      produce(out, seed);
      shift(out, in);
      expect(in, seed);
    }
    synchronize();
    if (rank != first) MPI_Barrier(WORLD);
    release(out);
    release(in);
    if (rank == first) MPI_Barrier(WORLD);
  }
}

// Only the ends are checked: a stale mapping gets all of the message wrong.
static void reuse_addresses(enum memory memory, unsigned times) {
  for (unsigned i = 1; i <= times; i++) {
    size_t size = i % 4 ? 2 * KIB + i : MIB + i % 7 * 300 * KIB;
    struct buffer out = allocate(memory, size), in = allocate(memory, size);
    fill(slice(out, 0, KIB), i);
    produce(tail(out, size - KIB), i);
    shift(out, in);
    expect(slice(in, 0, KIB), i);
    expect(tail(in, size - KIB), i);
    synchronize();
    release(in);
    release(out);
  }
}

CASE(device_address_reused) { reuse_addresses(DEVICE, setting("TEST_REUSES", 200)); }
CASE(pool_address_reused) { reuse_addresses(POOL, setting("TEST_REUSES", 200) / 4); }
CASE(mapped_address_reused) { reuse_addresses(VMM, setting("TEST_REUSES", 200) / 4); }

ROUTE_CASE(datatype_and_communicator_freed) {
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Comm_dup(WORLD, &comm);
  MPI_Type_contiguous((int)out.size, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  produce_slowly(out, seed);
  MPI_Irecv(in.at, 1, type, left, 0, comm, &requests[0]);
  MPI_Isend(out.at, 1, type, right, 0, comm, &requests[1]);
  MPI_Type_free(&type);
  MPI_Comm_free(&comm);
  MPI_Waitall(2, requests, statuses);
  check_status(&statuses[0], left, 0, in.size);
  expect(in, seed);
}

CASE(stream_and_event_destroyed) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  EACH_ROUND(seed) {
    CUstream brief;
    CUevent filled;
    CU(cuStreamCreate(&brief, CU_STREAM_NON_BLOCKING));
    CU(cuEventCreate(&filled, CU_EVENT_DISABLE_TIMING));
    lag(brief);
    fill_on(brief, out, seed);
    CU(cuEventRecord(filled, brief));
    CU(seed % 2 ? cuEventSynchronize(filled) : cuStreamSynchronize(brief));
    CU(cuEventDestroy(filled));
    CU(cuStreamDestroy(brief));
    shift(out, in);
    expect(in, seed);
    synchronize();
  }
}

// Rank 0 ends its context right after sending, and rank 1 receives late. Then they carry on.
static void send_then_restart(void (*restart)(void)) {
  EACH(size, sizes) {
    struct buffer buffer = allocate(DEVICE, *size);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) {
      produce_slowly(buffer, 1);
      MPI_Isend(BYTES(buffer), 1, 0, WORLD, &request);
    }
    delay_rank(1);
    if (rank == 1) MPI_Irecv(BYTES(buffer), 0, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0) restart();
    else expect(buffer, 1);
    struct buffer out = scratch(DEVICE, *size), in = scratch(DEVICE, *size);
    produce_slowly(out, 2);
    shift(out, in);
    expect(in, 2);
    finish_case();
  }
}

static void reset_primary_context(void) {
  CU(cuDevicePrimaryCtxReset(0));
  start_gpu();
}

static void replace_context(void) {
  static bool is_primary = true;
  CU(is_primary ? cuDevicePrimaryCtxRelease(0) : cuCtxDestroy(context));
  is_primary = false;
  CU(cuCtxCreate(&context, NULL, 0, 0));
  adopt_current_context();
}

CASE(device_reset) { send_then_restart(reset_primary_context); }
CASE(context_destroyed) { send_then_restart(replace_context); }

// The sender is gone before the receiver asks.
CASE(sender_finalizes_at_once) {
  struct buffer buffer = scratch(DEVICE, KIB);
  if (rank == 0) {
    produce_slowly(buffer, 1);
    MPI_Send(BYTES(buffer), 1, 0, WORLD);
  } else {
    delay_rank(1);
    MPI_Recv(BYTES(buffer), 0, 0, WORLD, MPI_STATUS_IGNORE);
    expect(buffer, 1);
    finish_case();
  }
  exit(finish_mpi());
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
