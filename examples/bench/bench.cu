// Times a halo exchange as MPI+CUDA programs usually write it. Rank 0 prints a figure a line, each
// the worst over the ranks:
//
//   startup_ms 812          from the start of the process to the end of its first exchange
//   step_us 2x1KiB 35.40    for each shape, the median over the repetitions
//   device_mib 524.0        device memory in use per rank, beyond the benchmark's own buffers
#include <time.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <string>

#include "../local_rank.h"
#include "exchange.cuh"

// Counts the loader and anything that ran before an exec. The kernel records the start to a tick, 10 ms.
static double seconds_since_process_start() {
  constexpr int FIELDS_BETWEEN_NAME_AND_START = 19;
  timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  std::string stat, field;
  std::getline(std::ifstream("/proc/self/stat"), stat);
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  for (int i = 0; i <= FIELDS_BETWEEN_NAME_AND_START; i++) fields >> field;
  return now.tv_sec + now.tv_nsec * 1e-9 - std::stod(field) / sysconf(_SC_CLK_TCK);
}

static double worst_over_ranks(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return value;
}

// CUDA reports use per GPU, so this is an equal share, and it includes any other process's memory.
static double device_bytes_per_rank(int device, int ranks) {
  cudaDeviceProp properties;
  CHECK(cudaGetDeviceProperties(&properties, device));
  const cudaUUID_t &own = properties.uuid;
  std::vector<cudaUUID_t> gpus(ranks);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, gpus.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD);
  auto sharers = std::count_if(gpus.begin(), gpus.end(), [&](auto &gpu) { return !memcmp(&gpu, &own, sizeof own); });
  size_t available, total;
  CHECK(cudaMemGetInfo(&available, &total));
  return double(total - available) / sharers;
}

static double median_step_seconds(Exchange &&exchange, const Options &options) {
  exchange.run(options.steps);
  std::vector<double> seconds(options.repetitions);
  for (double &repetition : seconds) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    exchange.run(options.steps);
    repetition = worst_over_ranks(MPI_Wtime() - start);
  }
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() / 2] / options.steps;
}

// Returns the bytes allocated.
static size_t allocate(Rank &rank, const Options &options) {
  constexpr size_t ARRIVED_SKEW = 3, LEAVING_SKEW = 1;
  size_t capacity = 0;
  for (const Shape &shape : options.shapes) capacity = std::max(capacity, shape.total_bytes() + ARRIVED_SKEW);
  CHECK(cudaStreamCreateWithFlags(&rank.stream, cudaStreamNonBlocking));
  CHECK(cudaMalloc(&rank.arrived, capacity));
  CHECK(cudaMalloc(&rank.leaving, capacity));
  CHECK(cudaMalloc(&rank.tally, sizeof(Tally)));
  CHECK(cudaMemsetAsync(rank.tally, 0, sizeof(Tally), rank.stream));
  if (options.unaligned) {
    rank.arrived += ARRIVED_SKEW;
    rank.leaving += LEAVING_SKEW;
  }
  return 2 * capacity + sizeof(Tally);
}

int main(int argc, char **argv) {
  auto options = parse_options(argv);
  if (!options) return fputs(USAGE, stderr), 2;

  int devices;
  CHECK(cudaGetDeviceCount(&devices));
  int device = local_rank() % devices;
  CHECK(cudaSetDevice(device));

  Rank rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank.index);
  MPI_Comm_size(MPI_COMM_WORLD, &rank.count);
  if (rank.count < 2) return fputs(USAGE, stderr), MPI_Finalize(), 2;
  size_t own_bytes = allocate(rank, *options);
  bool prints = rank.index == 0;
  setlinebuf(stdout);

  Exchange(rank, options->shapes.front()).run(1);
  double startup = worst_over_ranks(seconds_since_process_start());
  if (prints) printf("startup_ms %.0f\n", startup * 1e3);

  for (const Shape &shape : options->shapes) {
    double step = median_step_seconds(Exchange(rank, shape), *options);
    if (prints) printf("step_us %s %.2f\n", shape.name, step * 1e6);
  }

  double held = worst_over_ranks(device_bytes_per_rank(device, rank.count) - own_bytes);
  if (prints) printf("device_mib %.1f\n", held / (1 << 20));
  MPI_Finalize();
}
