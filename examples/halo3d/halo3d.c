// A 7-point stencil on a periodic cube, split over a Cartesian communicator. Each step packs six
// faces, waits for the stream, exchanges them with Irecv, Isend and Waitall, unpacks and updates.
#include "../example.h"
#include "block.h"

static const char USAGE[] = "usage: halo3d [SIDE (32, at most 1024)] [STEPS (200)]";

typedef struct {
  MPI_Comm grid;
  int side, origin[AXES], neighbours[FACES];
  Block block;
  int pitch;
  CUdeviceptr field, next, leaving, arriving;
  CUfunction pack, unpack, update;
  CUstream stream;
} Part;

static void decompose(Part *part) {
  int ranks, rank, extents[AXES] = {0}, periodic[AXES] = {1, 1, 1}, place[AXES];
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Dims_create(ranks, AXES, extents);
  require(extents[0] <= part->side, "halo3d: the cube is too small for this many ranks");
  MPI_Cart_create(MPI_COMM_WORLD, AXES, extents, periodic, 0, &part->grid);
  MPI_Comm_rank(part->grid, &rank);
  MPI_Cart_coords(part->grid, rank, AXES, place);
  for (int axis = 0; axis < AXES; axis++) {
    part->origin[axis] = split_point(part->side, extents[axis], place[axis]);
    part->block.size[axis] = split_point(part->side, extents[axis], place[axis] + 1) - part->origin[axis];
    MPI_Cart_shift(part->grid, axis, 1, &part->neighbours[2 * axis], &part->neighbours[2 * axis + 1]);
  }
}

// The place in the whole cube of this rank's i-th inner cell.
static int global_cell(const Part *part, int i) {
  int at = 0;
  for (int axis = 0, scale = 1; axis < AXES; axis++, scale *= part->side) {
    at += (part->origin[axis] + i % part->block.size[axis]) * scale;
    i /= part->block.size[axis];
  }
  return at;
}

static void prepare_gpu(Part *part, CUmodule module, const uint32_t *field, size_t bytes) {
  CHECK(cuModuleGetFunction(&part->pack, module, "pack"));
  CHECK(cuModuleGetFunction(&part->unpack, module, "unpack"));
  CHECK(cuModuleGetFunction(&part->update, module, "update"));
  CHECK(cuStreamCreate(&part->stream, CU_STREAM_DEFAULT));
  part->pitch = part->side * part->side;
  CHECK(cuMemAlloc(&part->leaving, FACES * part->pitch * sizeof *field));
  CHECK(cuMemAlloc(&part->arriving, FACES * part->pitch * sizeof *field));
  CHECK(cuMemAlloc(&part->field, bytes));
  CHECK(cuMemAlloc(&part->next, bytes));
  CHECK(cuMemcpyHtoD(part->field, field, bytes));
}

static void step(Part *part) {
  launch(part->pack, part->pitch, FACES, part->stream,
         (void *[]){&part->leaving, &part->pitch, &part->field, &part->block});
  CHECK(cuStreamSynchronize(part->stream));

  MPI_Request requests[2 * FACES];
  for (int face = 0; face < FACES; face++)
    MPI_Irecv((uint32_t *)part->arriving + face * part->pitch, face_cells(part->block, face), MPI_UINT32_T,
              part->neighbours[face], face ^ 1, part->grid, &requests[face]);
  for (int face = 0; face < FACES; face++)
    MPI_Isend((uint32_t *)part->leaving + face * part->pitch, face_cells(part->block, face), MPI_UINT32_T,
              part->neighbours[face], face, part->grid, &requests[FACES + face]);
  MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE);

  launch(part->unpack, part->pitch, FACES, part->stream,
         (void *[]){&part->arriving, &part->pitch, &part->field, &part->block});
  launch(part->update, inner_cells(part->block), 1, part->stream, (void *[]){&part->next, &part->field, &part->block});
  CUdeviceptr updated = part->next;
  part->next = part->field;
  part->field = updated;
}

// The whole cube on the CPU, with no halos.
static uint32_t *reference(int side, int steps) {
  int cells = side * side * side;
  uint32_t *field = allocate_zeroed(cells, sizeof *field), *next = allocate_zeroed(cells, sizeof *next);
  for (int at = 0; at < cells; at++) field[at] = noise(at);
  while (steps--) {
    for (int at = 0; at < cells; at++) {
      uint32_t sum = field[at];
      for (int axis = 0, scale = 1; axis < AXES; axis++, scale *= side) {
        int place = at / scale % side, wrap = (side - 1) * scale;
        sum += (4 * axis + 3) * field[place == 0 ? at + wrap : at - scale];
        sum += (4 * axis + 5) * field[place == side - 1 ? at - wrap : at + scale];
      }
      next[at] = sum ^ sum >> 16;
    }
    memcpy(field, next, cells * sizeof *field);
  }
  free(next);
  return field;
}

int main(int argc, char **argv) {
  require(argc <= 3, USAGE);
  Part part = {.side = argument(argc, argv, 1, 32, 1024, USAGE)};
  int steps = argument(argc, argv, 2, 200, INT_MAX - WARM_UP_STEPS, USAGE);
  CUmodule module = start_cuda();
  MPI_Init(&argc, &argv);
  decompose(&part);

  size_t bytes = stride(part.block, AXES) * sizeof(uint32_t);
  uint32_t *field = allocate_zeroed(bytes, 1);
  for (int i = 0; i < inner_cells(part.block); i++) field[inner_cell(part.block, i)] = noise(global_cell(&part, i));
  prepare_gpu(&part, module, field, bytes);

  for (int i = 0; i < WARM_UP_STEPS; i++) step(&part);
  double start = start_timer();
  for (int i = 0; i < steps; i++) step(&part);
  CHECK(cuMemcpyDtoH(field, part.field, bytes));
  double seconds = MPI_Wtime() - start;

  uint32_t *expected = reference(part.side, WARM_UP_STEPS + steps);
  Verdict verdict = {0};
  for (int i = 0; i < inner_cells(part.block); i++) {
    int at = global_cell(&part, i);
    compare(&verdict, at, field[inner_cell(part.block, i)], expected[at]);
  }
  free(expected);
  free(field);
  MPI_Comm_free(&part.grid);
  return conclude(verdict, seconds, steps);
}
