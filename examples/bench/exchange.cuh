// The time step that the benchmark measures.
#pragma once

#include <cuda_runtime.h>
#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "options.h"

#define CHECK(call) check_cuda((call), #call)

inline void check_cuda(cudaError_t result, const char *call) {
  if (result == cudaSuccess) return;
  fprintf(stderr, "bench: %s: %s\n", call, cudaGetErrorString(result));
  exit(1);
}

struct Tally {
  unsigned wrong_elements;
  unsigned last_step;
};

// Messages go round the other ranks in turn.
__host__ __device__ inline int distance(int message, int ranks) { return 1 + message % (ranks - 1); }

__host__ __device__ inline int source(int message, int rank, int ranks) {
  return (rank + ranks - distance(message, ranks)) % ranks;
}

// Differs between steps, senders and places, so that stale or misplaced data shows.
template <class Element>
__device__ Element payload(unsigned step, int sender, size_t index) {
  unsigned mixed = step * 0x9E3779B1u + sender * 0x85EBCA6Bu + unsigned(index) * 0xC2B2AE35u;
  return Element(mixed >> (32 - 8 * sizeof(Element)));
}

// One row of blocks per message. Nothing has arrived before step 0.
template <class Element>
__global__ void check_and_refill(const void *arrived, void *leaving, unsigned elements, unsigned step,
                                 int rank, int ranks, Tally *tally) {
  int sender = source(blockIdx.y, rank, ranks);
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < elements; i += gridDim.x * blockDim.x) {
    size_t index = size_t(blockIdx.y) * elements + i;
    if (step > 0 && static_cast<const Element *>(arrived)[index] != payload<Element>(step - 1, sender, index))
      atomicAdd(&tally->wrong_elements, 1);
    static_cast<Element *>(leaving)[index] = payload<Element>(step, rank, index);
  }
  if (blockIdx.x == 0 && blockIdx.y == 0 && threadIdx.x == 0) tally->last_step = step;
}

struct Rank {
  int index, count;
  cudaStream_t stream;
  char *arrived, *leaving;
  Tally *tally;
};

class Exchange {
 public:
  Exchange(const Rank &rank, const Shape &shape) : rank(rank), shape(shape), requests(2 * shape.messages) {
    launch();
  }

  void run(int steps) {
    for (int i = 0; i < steps; i++) {
      CHECK(cudaStreamSynchronize(rank.stream));
      communicate();
      step++;
      launch();
    }
    finish();
  }

 private:
  static constexpr int THREADS = 256, BYTES_PER_BLOCK = 4096, MAX_BLOCKS = 528;

  void launch() {
    bool in_words = (uintptr_t(rank.arrived) | uintptr_t(rank.leaving) | shape.bytes) % 4 == 0;
    auto kernel = in_words ? check_and_refill<uint32_t> : check_and_refill<uint8_t>;
    int blocks = std::max(1, std::min(shape.bytes / BYTES_PER_BLOCK, MAX_BLOCKS / shape.messages));
    kernel<<<dim3(blocks, shape.messages), THREADS, 0, rank.stream>>>(
        rank.arrived, rank.leaving, shape.bytes / (in_words ? 4 : 1), step, rank.index, rank.count, rank.tally);
  }

  void communicate() {
    MPI_Request *request = requests.data();
    for (int k = 0; k < shape.messages; k++)
      MPI_Irecv(rank.arrived + size_t(k) * shape.bytes, shape.bytes, MPI_BYTE,
                source(k, rank.index, rank.count), k, MPI_COMM_WORLD, request++);
    for (int k = 0; k < shape.messages; k++)
      MPI_Isend(rank.leaving + size_t(k) * shape.bytes, shape.bytes, MPI_BYTE,
                (rank.index + distance(k, rank.count)) % rank.count, k, MPI_COMM_WORLD, request++);
    MPI_Waitall(2 * shape.messages, requests.data(), MPI_STATUSES_IGNORE);
  }

  // The host reads what the last kernel wrote, so no timer can stop before the GPU does.
  void finish() {
    Tally tally;
    CHECK(cudaGetLastError());
    CHECK(cudaStreamSynchronize(rank.stream));
    CHECK(cudaMemcpy(&tally, rank.tally, sizeof tally, cudaMemcpyDeviceToHost));
    if (tally.wrong_elements == 0 && tally.last_step == step) return;
    fprintf(stderr, "bench: %s on rank %d: %u wrong elements, and the GPU is at step %u of %u\n", shape.name,
            rank.index, tally.wrong_elements, tally.last_step, step);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }

  const Rank &rank;
  const Shape &shape;
  std::vector<MPI_Request> requests;
  unsigned step = 0;
};
