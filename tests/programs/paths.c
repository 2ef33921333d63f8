// Every data path, at sizes and alignments on both sides of every boundary.
#include "harness.h"

#define GUARD 64

static const size_t small_sizes[] = {0, 1, 3, 15, 16, 17, 1001, 4095, 4096, 4097, 65535, 65536, 65537, 300001, MIB - 1};
static const size_t large_sizes[] = {MIB, MIB + 1, 3 * MIB + 5};
static const size_t huge_sizes[] = {9 * MIB + 1, 49 * MIB + 7};
static const struct offsets {
  size_t from, to;
} alignments[] = {{0, 0}, {1, 0}, {0, 3}, {5, 5}, {4, 8}};

static unsigned messages;

static void pass_round_ring(struct buffer out, struct buffer arena, size_t offset) {
  struct buffer in = slice(arena, GUARD + offset, out.size);
  MPI_Request requests[2];
  MPI_Status statuses[2];
  unsigned seed = 1 + messages;
  fill(slice(arena, 0, offset + in.size + 2 * GUARD), BLANK);
  produce(out, seed + rank);
  MPI_Irecv(BYTES(in), left, 7, WORLD, &requests[0]);
  MPI_Isend(BYTES(out), right, 7, WORLD, &requests[1]);
  MPI_Waitall(2, requests, statuses);
  check_status(&statuses[0], left, 7, in.size);
  expect(in, seed + left);
  expect(slice(arena, offset, GUARD), BLANK);
  expect(slice(arena, GUARD + offset + in.size, GUARD), BLANK);
  messages += ranks;
}

// Sizes ascend. Large ones take fewer alignments, to save time.
static void sweep(enum memory from, enum memory to, const size_t *sizes, size_t count) {
  size_t room = sizes[count - 1] + 3 * GUARD;
  struct buffer source = scratch(from, room), arena = scratch(to, room);
  for (size_t i = 0; i < count; i++) {
    size_t tried = sizes[i] > 4 * MIB ? 1 : sizes[i] > 100 * KIB ? 2 : LENGTH(alignments);
    for (size_t j = 0; j < tried; j++) {
      struct offsets offsets = alignments[(i + j) % LENGTH(alignments)];
      pass_round_ring(slice(source, offsets.from, sizes[i]), arena, offsets.to);
    }
  }
}

#define SWEEP(from, to, sizes) sweep(from, to, sizes, LENGTH(sizes))

static void sweep_all(enum memory from, enum memory to) {
  SWEEP(from, to, small_sizes);
  SWEEP(from, to, large_sizes);
}

static void sweep_with_device(enum memory memory) {
  sweep_all(memory, DEVICE);
  sweep_all(DEVICE, memory);
}

CASE(small_device) { SWEEP(DEVICE, DEVICE, small_sizes); }
CASE(large_device) { SWEEP(DEVICE, DEVICE, large_sizes); }
CASE(host) { sweep_all(HOST, HOST); }
CASE(host_and_device) { sweep_with_device(HOST); }
CASE(pinned) { sweep_with_device(PINNED); }
CASE(registered) { sweep_all(REGISTERED, PINNED); }
CASE(pool) { sweep_with_device(POOL); }
CASE(vmm) { sweep_with_device(VMM); }

CASE(managed) {
  const size_t sizes[] = {0, 1, 4097, 65537};
  SWEEP(MANAGED, MANAGED, sizes);
  SWEEP(MANAGED, DEVICE, sizes);
  SWEEP(DEVICE, MANAGED, sizes);
  SWEEP(MANAGED, HOST, sizes);
}

CASE(huge) {
  SWEEP(DEVICE, DEVICE, huge_sizes);
  SWEEP(POOL, POOL, huge_sizes);
}

CASE(huge_with_host) {
  SWEEP(HOST, DEVICE, huge_sizes);
  SWEEP(DEVICE, HOST, huge_sizes);
  SWEEP(HOST, HOST, huge_sizes);
}

// Each rank talks to every other, by mailbox and by single copy.
CASE(memory_budget) {
  struct buffer out = scratch(DEVICE, 2 * MIB), in = scratch(DEVICE, 2 * MIB);
  size_t free_before, free_after, total;
  CU(cuMemGetInfo(&free_before, &total));
  for (int distance = 1; distance < ranks; distance++)
    for (int size = 1; (size_t)size <= out.size; size *= 8, messages += ranks)
      MPI_Sendrecv(out.at, size, MPI_BYTE, (rank + distance) % ranks, size, in.at, size, MPI_BYTE, MPI_ANY_SOURCE, size,
                   WORLD, MPI_STATUS_IGNORE);
  CU(cuMemGetInfo(&free_after, &total));
  CHECK(free_before - free_after <= 64 * MIB);
}

int main(int argc, char **argv) {
  int status = run_gpu_cases(argc, argv);
  if (rank == 0) printf("messages %u\n", messages);
  return status;
}
