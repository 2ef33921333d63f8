// Jacobi iteration for Laplace's equation on a square, split into bands of rows. Each step waits
// for an event, then exchanges edge rows with blocking Sendrecv straight into the live array. Every
// so often the residual comes to the host, through pinned memory, for an Allreduce.
#include <math.h>

#include "../example.h"

static const char USAGE[] = "usage: jacobi [SIDE (256, at most 32768)] [STEPS (300)] [STEPS_PER_RESIDUAL (50)]";

typedef struct {
  int side, width, steps_per_residual;  // width counts the two fixed columns
  int first_row, rows, above, below;
  CUdeviceptr field, next, residual;
  float *pinned_residual;
  float residual_sum;  // over the whole run, so that one comparison checks every residual
  CUfunction relax;
  CUstream stream;
  CUevent relaxed;
} Band;

static void decompose(Band *band) {
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  require(ranks <= band->side, "jacobi: more ranks than rows");
  band->first_row = split_point(band->side, ranks, rank);
  band->rows = split_point(band->side, ranks, rank + 1) - band->first_row;
  band->above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  band->below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
}

// `rows` rows of the starting grid, whose row 0 is the fixed upper edge.
static float *starting_rows(int width, int first_row, int rows) {
  float *field = allocate_zeroed(rows * width, sizeof *field);
  for (int i = 0; i < rows * width; i++) field[i] = (float)noise(first_row * width + i) / 0x1p32f;
  return field;
}

static void prepare_gpu(Band *band, CUmodule module, const float *field, size_t bytes) {
  CHECK(cuModuleGetFunction(&band->relax, module, "relax"));
  CHECK(cuStreamCreate(&band->stream, CU_STREAM_DEFAULT));
  CHECK(cuEventCreate(&band->relaxed, CU_EVENT_DISABLE_TIMING));
  CHECK(cuMemAllocHost((void **)&band->pinned_residual, sizeof(float)));
  CHECK(cuMemAlloc(&band->residual, sizeof(float)));
  CHECK(cuMemAlloc(&band->field, bytes));
  CHECK(cuMemAlloc(&band->next, bytes));
  CHECK(cuMemcpyHtoD(band->field, field, bytes));
  CHECK(cuMemcpyHtoD(band->next, field, bytes));
}

static void shift_row(const Band *band, int leaving_row, int destination, int arriving_row, int source) {
  float *field = (float *)band->next;
  MPI_Sendrecv(field + leaving_row * band->width, band->width, MPI_FLOAT, destination, 0,
               field + arriving_row * band->width, band->width, MPI_FLOAT, source, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

static void step(Band *band, int number) {
  CUdeviceptr residual = number % band->steps_per_residual == 0 ? band->residual : 0;
  if (residual) CHECK(cuMemsetD32Async(residual, 0, 1, band->stream));
  launch(band->relax, band->rows * band->width, 1, band->stream,
         (void *[]){&band->next, &band->field, &band->width, &band->rows, &residual});
  CHECK(cuEventRecord(band->relaxed, band->stream));
  if (residual) CHECK(cuMemcpyDtoHAsync(band->pinned_residual, residual, sizeof(float), band->stream));

  CHECK(cuEventSynchronize(band->relaxed));
  shift_row(band, 1, band->above, band->rows + 1, band->below);
  shift_row(band, band->rows, band->below, 0, band->above);

  if (residual) {
    float largest;
    CHECK(cuStreamSynchronize(band->stream));
    MPI_Allreduce(band->pinned_residual, &largest, 1, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
    band->residual_sum += largest;
  }
  CUdeviceptr relaxed = band->next;
  band->next = band->field;
  band->field = relaxed;
}

// The whole square on the CPU, adding in the kernel's order so that the two agree to the bit.
static float *reference(int width, int steps, int steps_per_residual, float *residual_sum) {
  float *field = starting_rows(width, 0, width), *next = starting_rows(width, 0, width);
  for (int number = 0; number < steps; number++) {
    float largest = 0;
    for (int row = 1; row < width - 1; row++)
      for (int at = row * width + 1; at < (row + 1) * width - 1; at++) {
        next[at] = (field[at - 1] + field[at + 1] + field[at - width] + field[at + width]) / 4;
        float change = fabsf(next[at] - field[at]);
        if (change > largest) largest = change;
      }
    if (number % steps_per_residual == 0) *residual_sum += largest;
    memcpy(field, next, sizeof *field * width * width);
  }
  free(next);
  return field;
}

static uint32_t bits(float value) {
  uint32_t word;
  memcpy(&word, &value, sizeof word);
  return word;
}

int main(int argc, char **argv) {
  require(argc <= 4, USAGE);
  Band band = {.side = argument(argc, argv, 1, 256, 32768, USAGE)};
  band.width = band.side + 2;
  int steps = argument(argc, argv, 2, 300, INT_MAX - WARM_UP_STEPS, USAGE);
  band.steps_per_residual = argument(argc, argv, 3, 50, INT_MAX, USAGE);
  CUmodule module = start_cuda();
  MPI_Init(&argc, &argv);
  decompose(&band);

  size_t bytes = sizeof(float) * (band.rows + 2) * band.width;
  float *field = starting_rows(band.width, band.first_row, band.rows + 2);
  prepare_gpu(&band, module, field, bytes);

  int number = 0;
  while (number < WARM_UP_STEPS) step(&band, number++);
  double start = start_timer();
  while (number < WARM_UP_STEPS + steps) step(&band, number++);
  CHECK(cuMemcpyDtoH(field, band.field, bytes));
  double seconds = MPI_Wtime() - start;

  float residual_sum = 0, *expected = reference(band.width, number, band.steps_per_residual, &residual_sum);
  Verdict verdict = {.wrong_values = band.residual_sum != residual_sum};
  for (int i = band.width; i < (band.rows + 1) * band.width; i++) {
    int at = band.first_row * band.width + i;
    compare(&verdict, at, bits(field[i]), bits(expected[at]));
  }
  free(expected);
  free(field);
  return conclude(verdict, seconds, steps);
}
