// Relaxes `rows` rows that lie between two halo rows; the first and last columns stay fixed. Where
// `residual` is given, it is raised to the largest change. That is a float's bits, which order as
// integers do and, unlike a sum, come out the same on every run.
extern "C" __global__ void relax(float *next, const float *field, int width, int rows, unsigned *residual) {
  float largest = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < rows * width; i += gridDim.x * blockDim.x) {
    int column = i % width, at = width + i;
    if (column == 0 || column == width - 1) continue;
    next[at] = (field[at - 1] + field[at + 1] + field[at - width] + field[at + width]) / 4;
    largest = fmaxf(largest, fabsf(next[at] - field[at]));
  }
  if (residual) atomicMax(residual, __float_as_uint(largest));
}
