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

static void wait_in_a_kernel(void) {
  unsigned line = __LINE__;
  launch(find_kernel(kernels, "wait_for_flag"), stream, 0, (void *[]){&flag.at, &line, &first_mismatch.at});
}

static void spin(void *address) {
  while (*(volatile unsigned *)address != 1) sched_yield();
}

static void wait_in_a_host_function(void) { CU(cuLaunchHostFunc(stream, spin, flag.at)); }

CASE(stream_waits_for_the_host) { exchange_past_gate(PINNED, wait_in_the_stream); }
CASE(stream_waits_for_another_stream) { exchange_past_gate(DEVICE, wait_in_the_stream); }
CASE(kernel_waits_for_the_host) { exchange_past_gate(PINNED, wait_in_a_kernel); }
CASE(kernel_waits_for_another_stream) { exchange_past_gate(DEVICE, wait_in_a_kernel); }
CASE(host_function_waits_for_the_host) { exchange_past_gate(HOST, wait_in_a_host_function); }

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
