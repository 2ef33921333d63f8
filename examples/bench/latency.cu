// Times round trips of device messages with no kernel between them. Two ranks. In the `clocked` ones rank 0 reads
// its clock after each, as latency benchmarks do, and so really waits. Rank 0 prints a line for each:
//
//   step_us clocked-round-trip-8B 12.40
#include "steps.cuh"

constexpr char USAGE[] = "usage: mpirun -n 2 latency [--steps N] [--repetitions N]\n";
constexpr int LARGEST = 1 << 20;

static void time_round_trips(const Rank &rank, char *buffers, const std::string &size, int bytes, Timing timing) {
  char *leaving = buffers, *arrived = buffers + LARGEST;
  const int peer = 1 - rank.index;
  auto send = [&](char *from) { MPI_Send(from, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD); };
  auto receive = [&] { MPI_Recv(arrived, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); };
  static unsigned char sent;
  for (bool is_clocked : {false, true}) {
    report_step(rank, (is_clocked ? "clocked-round-trip-" : "round-trip-") + size, timing, [&](int steps) {
      CHECK(cudaMemsetAsync(leaving, ++sent, bytes, rank.stream));
      CHECK(cudaStreamSynchronize(rank.stream));
      for (int i = 0; i < steps; i++) {
        rank.index == 0 ? (send(leaving), receive()) : (receive(), send(arrived));
        if (is_clocked && rank.index == 0) MPI_Wtime();
      }
      unsigned char last;
      CHECK(cudaMemcpy(&last, arrived + bytes - 1, 1, cudaMemcpyDeviceToHost));
      if (last == sent) return;
      fprintf(stderr, "latency: rank %d got %d, and not %d\n", rank.index, last, sent);
      MPI_Abort(MPI_COMM_WORLD, 1);
    });
  }
}

int main(int, char **argv) {
  Timing timing;
  if (!parse_arguments(argv, timing, [](const char *) { return false; })) return fputs(USAGE, stderr), 2;
  Rank rank = start_rank();
  if (rank.count != 2) return fputs(USAGE, stderr), MPI_Finalize(), 2;
  char *buffers;
  CHECK(cudaMalloc(&buffers, 2 * LARGEST));
  time_round_trips(rank, buffers, "8B", 8, timing);
  time_round_trips(rank, buffers, "64KiB", 64 << 10, timing);
  time_round_trips(rank, buffers, "1MiB", LARGEST, timing);
  MPI_Finalize();
}
