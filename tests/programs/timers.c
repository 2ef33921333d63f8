// A timer stopped right after a sync or a wait must include the GPU's work.
#include "harness.h"

#include <signal.h>
#include <sys/time.h>
#include <time.h>

#define WORK_MS 60
// A kernel's sleep is only approximate, but a dishonest timer would read almost nothing.
#define LEAST_SECONDS (WORK_MS / 4 * 1e-3)

static double read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

static double monotonic_seconds(void) { return read_clock(CLOCK_MONOTONIC); }
static double real_seconds(void) { return read_clock(CLOCK_REALTIME); }

static double day_seconds(void) {
  struct timeval now;
  gettimeofday(&now, NULL);
  return now.tv_sec + now.tv_usec * 1e-6;
}

static double standard_seconds(void) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

static void time_work(double (*seconds)(void)) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  double start = seconds();
  idle_for(stream, WORK_MS);
  synchronize();
  CHECK(seconds() - start > LEAST_SECONDS);

  start = seconds();
  MPI_Barrier(WORLD);
  if (rank == 1) idle_for(stream, WORK_MS);
  synchronize();
  shift(out, in);
  CHECK(seconds() - start > LEAST_SECONDS);
}

CASE(mpi_wtime) { time_work(MPI_Wtime); }
CASE(monotonic_clock) { time_work(monotonic_seconds); }
CASE(real_time_clock) { time_work(real_seconds); }
CASE(time_of_day) { time_work(day_seconds); }
CASE(standard_c_clock) { time_work(standard_seconds); }

CASE(event_timer) {
  CUevent start, stop;
  float ms;
  CU(cuEventCreate(&start, CU_EVENT_DEFAULT));
  CU(cuEventCreate(&stop, CU_EVENT_DEFAULT));
  CU(cuEventRecord(start, stream));
  idle_for(stream, WORK_MS);
  CU(cuEventRecord(stop, stream));
  CU(cuEventSynchronize(stop));
  CU(cuEventElapsedTime(&ms, start, stop));
  CHECK(ms * 1e-3 > LEAST_SECONDS);
}

static volatile sig_atomic_t samples;

static void take_sample(int signal) { samples += signal == SIGALRM && monotonic_seconds() > 0; }

// A sampling profiler reads the clock wherever it interrupts the program, inside our calls too.
CASE(clock_in_a_signal_handler) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = take_sample, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
  for (unsigned seed = 1; seed <= 200; seed++) {
    produce(out, seed);
    shift(out, in);
    expect(in, seed);
  }
  while (!samples) sched_yield();
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
