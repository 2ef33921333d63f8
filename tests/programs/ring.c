// The plainest time step: fill, sync, pass to the next rank, check. The runner knows its counts.
#include "harness.h"

#define STEPS 20

static void step(struct buffer out, struct buffer in, unsigned seed) {
  MPI_Request requests[2];
  produce(out, seed + rank);
  MPI_Irecv(BYTES(in), left, 0, WORLD, &requests[0]);
  MPI_Isend(BYTES(out), right, 0, WORLD, &requests[1]);
  MPI_Status statuses[2];
  MPI_Waitall(2, requests, statuses);
  expect(in, seed + left);
}

static void run_steps(enum memory memory) {
  struct buffer out = scratch(memory, 4 * KIB), in = scratch(memory, 4 * KIB);
  for (unsigned i = 1; i <= STEPS; i++) step(out, in, i * ranks);
}

CASE(device) { run_steps(DEVICE); }
CASE(host) { run_steps(HOST); }

// A kernel learns a pinned address and never uses it, which only the user can know.
CASE(expose_pinned_memory) {
  struct buffer pinned = allocate(PINNED, KIB), table = scratch(DEVICE, sizeof pinned.at);
  launch(find_kernel(kernels, "save_address"), stream, 0, (void *[]){&table.at, &pinned.at});
}

static void announce_readiness(void) {
  printf("rank %d has pid %d\n", rank, (int)getpid());
  MPI_Barrier(WORLD);
  if (rank == 0) puts("ready");
}

// Lets the runner look at a live job.
CASE(wait_for_file) {
  announce_readiness();
  while (access("go", F_OK) != 0) usleep(10000);
}

// The runner kills something while rank 0 waits, on its stream and then on the host, for a stalled rank 1.
CASE(stall) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  announce_readiness();
  if (rank == 1) idle_for(stream, 3000);
  step(out, in, 1);
  while (rank == 1) pause();
  MPI_Recv(BYTES(out), peer, 0, WORLD, MPI_STATUS_IGNORE);
  FAIL("%s", "received a message that nobody sent");
}

int main(int argc, char **argv) { return run_gpu_cases(argc, argv); }
