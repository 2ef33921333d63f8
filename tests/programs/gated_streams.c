// After its sync, a stream gets work that ends only once the exchange is over. No message may queue behind it.
#include "harness.h"

static struct buffer flag;

static void exchange_past_gate(enum memory memory, void (*close_gate)(void)) {
  const size_t sizes[] = {4 * KIB, 2 * MIB};
  flag = scratch(memory, sizeof(unsigned));
  EACH(size, sizes) {
    struct buffer out = scratch(DEVICE, *size), in = scratch(DEVICE, *size);
    fill(flag, BLANK);
    produce_slowly(out, 1);
    close_gate();
    shift(out, in);
    expect_on(other_stream, in, 1);
    CU(cuStreamSynchronize(other_stream));
    if (on_device(flag)) CU(cuMemsetD32Async(ADDRESS(flag), 1, 1, other_stream));
    else *(volatile unsigned *)flag.at = 1;
    CU(cuCtxSynchronize());
  }
}

static void wait_in_the_stream(void) { CU(cuStreamWaitValue32(stream, ADDRESS(flag), 1, CU_STREAM_WAIT_VALUE_EQ)); }

static void wait_in_a_kernel(void) { wait_for_flag(stream, flag); }

static void spin(void *address) {
  while (*(volatile unsigned *)address != 1) sched_yield();
}

static void wait_in_a_host_function(void) { CU(cuLaunchHostFunc(stream, spin, flag.at)); }

CASE(stream_waits_for_the_host) { exchange_past_gate(PINNED, wait_in_the_stream); }
CASE(stream_waits_for_another_stream) { exchange_past_gate(DEVICE, wait_in_the_stream); }
CASE(kernel_waits_for_the_host) { exchange_past_gate(PINNED, wait_in_a_kernel); }
CASE(kernel_waits_for_another_stream) { exchange_past_gate(DEVICE, wait_in_a_kernel); }
CASE(host_function_waits_for_the_host) { exchange_past_gate(HOST, wait_in_a_host_function); }

// Opening the gate tells work that is already on a stream that the receive is over.
CASE(gated_work_reads_the_receive) {
  struct buffer out = scratch(DEVICE, 4 * KIB), in = scratch(DEVICE, 4 * KIB);
  flag = scratch(HOST, sizeof(unsigned));
  for (unsigned seed = 1; seed <= 2; seed++) {
    fill(flag, BLANK);
    int is_late = rank == (int)seed % 2;
    if (is_late) lag(stream);
    produce(out, seed);
    if (!is_late) {
      CU(cuLaunchHostFunc(other_stream, spin, flag.at));
      expect_on(other_stream, in, seed);
    }
    shift(out, in);
    *(volatile unsigned *)flag.at = 1;
    CU(cuCtxSynchronize());
  }
}

// The upload may be unfinished, so the message must follow it, but not the blocking stream's later work.
CASE(gate_follows_a_synchronous_upload) {
  struct buffer source = scratch(HOST, 4 * KIB), out = scratch(DEVICE, 4 * KIB), in = scratch(DEVICE, 4 * KIB);
  CUstream blocking;
  CU(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
  flag = scratch(HOST, sizeof(unsigned));
  fill(source, 1);
  CU(cuMemcpyHtoD(ADDRESS(out), source.at, out.size));
  CU(cuLaunchHostFunc(blocking, spin, flag.at));
  shift(out, in);
  shift(in, out);
  *(volatile unsigned *)flag.at = 1;
  expect(out, 1);
}

// Loading a kernel waits for the whole GPU.
CASE(first_message_of_all) { exchange_past_gate(PINNED, wait_in_a_kernel); }

// So does unmapping the buffer that the peer has sent from and now frees.
CASE(peer_frees_what_it_sent) {
  struct buffer out = allocate(DEVICE, 2 * MIB), in = scratch(DEVICE, 2 * MIB);
  flag = scratch(PINNED, sizeof(unsigned));
  fill(flag, BLANK);
  for (int round = 0; round < 2; round++) {
    produce(out, 1);
    shift(out, in);
    expect(in, 1);
  }
  if (rank == 1) wait_in_a_kernel();
  MPI_Barrier(WORLD);
  if (rank == 0) release(out);
  MPI_Barrier(WORLD);
  *(volatile unsigned *)flag.at = 1;
  CU(cuCtxSynchronize());
  if (rank == 1) release(out);
}

// A kernel that keeps following the exchange comes to share its launch, but does not become part of it.
CASE(gate_closes_after_every_exchange) {
  struct buffer out = scratch(DEVICE, 4 * KIB), in = scratch(DEVICE, 4 * KIB);
  flag = scratch(DEVICE, sizeof(unsigned));
  for (unsigned seed = 1; seed <= 20; seed++) {
    fill(flag, BLANK);
    produce_slowly(out, seed);
    shift(out, in);
    wait_in_a_kernel();
    expect_on(other_stream, in, seed);
    CU(cuMemsetD32Async(ADDRESS(flag), 1, 1, other_stream));
    CU(cuCtxSynchronize());
  }
}

// The target has taken no lock, and syncs with a kernel that waits for the put.
CASE(kernel_polls_across_a_sync) {
  MPI_Win window;
  flag = scratch(DEVICE, sizeof(unsigned));
  MPI_Win_create(flag.at, flag.size, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  if (rank == 1) {
    wait_in_a_kernel();
    synchronize();
  } else if (rank == 0) {
    delay_rank(0);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Put(&(unsigned){1}, 1, MPI_UNSIGNED, 1, 0, 1, MPI_UNSIGNED, window);
    MPI_Win_unlock(1, window);
  }
  MPI_Win_free(&window);
}

CASE(rank_1_is_late_for_a_fence) {
  MPI_Win window;
  MPI_Win_create(scratch(DEVICE, KIB).at, KIB, 1, MPI_INFO_NULL, WORLD, &window);
  if (rank == 1) puts("ready");
  while (rank == 1 && access("go", F_OK) != 0) usleep(1000);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

int main(int argc, char **argv) {
  int is_cold = argc > 1 && find_case(argv[1])->run == first_message_of_all;
  return is_cold ? run_gpu_cases(argc, argv) : run_warm_gpu_cases(argc, argv);
}
