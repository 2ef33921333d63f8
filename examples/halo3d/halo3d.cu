#include "block.h"

#define FOR_EACH(i, count) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)

enum Layer { OUTERMOST_INNER = 0, HALO = 1 };

// Where the i-th cell of a face is stored.
static __device__ int face_cell(Block block, int face, int i, Layer layer) {
  int across = face / 2, first = (across + 1) % AXES, second = (across + 2) % AXES;
  int depth = face % 2 ? block.size[across] + layer : 1 - layer;
  return depth * stride(block, across) + (i % block.size[first] + 1) * stride(block, first) +
         (i / block.size[first] + 1) * stride(block, second);
}

// pack and unpack take one row of blocks per face. Faces lie `pitch` cells apart in their buffer.
extern "C" __global__ void pack(unsigned *faces, int pitch, const unsigned *field, Block block) {
  int face = blockIdx.y;
  FOR_EACH(i, face_cells(block, face)) faces[face * pitch + i] = field[face_cell(block, face, i, OUTERMOST_INNER)];
}

extern "C" __global__ void unpack(const unsigned *faces, int pitch, unsigned *field, Block block) {
  int face = blockIdx.y;
  FOR_EACH(i, face_cells(block, face)) field[face_cell(block, face, i, HALO)] = faces[face * pitch + i];
}

// Integers, and an odd weight for each direction: one wrong halo cell never fades from the result.
extern "C" __global__ void update(unsigned *next, const unsigned *field, Block block) {
  FOR_EACH(i, inner_cells(block)) {
    int at = inner_cell(block, i);
    unsigned sum = field[at];
    for (int face = 0; face < FACES; face++)
      sum += (2 * face + 3) * field[at + (face % 2 ? 1 : -1) * stride(block, face / 2)];
    next[at] = sum ^ sum >> 16;
  }
}
