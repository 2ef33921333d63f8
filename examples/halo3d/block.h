// One rank's part of the grid, as both the host and the kernels see it.
#pragma once

#ifdef __CUDACC__
#define HOST_AND_DEVICE __host__ __device__
#else
#define HOST_AND_DEVICE
#endif

// Face f lies across axis f / 2, at its low end if f is even. Its opposite is f ^ 1.
enum { AXES = 3, FACES = 6 };

// Stored with a halo one cell thick, so coordinates run from -1 to size.
typedef struct {
  int size[AXES];
} Block;

static inline HOST_AND_DEVICE int stride(Block block, int axis) {
  int cells = 1;
  for (int lower = 0; lower < axis; lower++) cells *= block.size[lower] + 2;
  return cells;
}

static inline HOST_AND_DEVICE int inner_cells(Block block) { return block.size[0] * block.size[1] * block.size[2]; }

static inline HOST_AND_DEVICE int face_cells(Block block, int face) { return inner_cells(block) / block.size[face / 2]; }

// Where the i-th inner cell is stored.
static inline HOST_AND_DEVICE int inner_cell(Block block, int i) {
  int at = 0;
  for (int axis = 0; axis < AXES; axis++) {
    at += (i % block.size[axis] + 1) * stride(block, axis);
    i /= block.size[axis];
  }
  return at;
}
