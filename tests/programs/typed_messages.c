// Seeded datatypes that differ between sender and receiver. MPI's own pack and unpack, on the host, say what is right.
#include "mirrors.h"
#include "random_types.h"

#define MARGIN 64

// Sends from device memory to device memory, which Onstream must enqueue.
static int device_messages;

struct layout {
  MPI_Datatype type;
  int count;
  size_t origin, reach, bytes;
};

// As many of `type` as hold `bytes`.
static struct layout holding(MPI_Datatype type, size_t bytes) {
  MPI_Type_commit(&type);
  struct bounds bounds = bounds_of(type);
  int count = (int)((bytes + bounds.size - 1) / bounds.size);
  size_t origin = MARGIN + (bounds.first < 0 ? round_up(-bounds.first, MARGIN) : 0);
  return (struct layout){type, count, origin,
                         origin + bounds.first + (count - 1) * bounds.extent + bounds.span + MARGIN,
                         (size_t)count * bounds.size};
}

static void pack(struct buffer from, struct layout layout, struct buffer packed) {
  MPI_Pack(from.at + layout.origin, layout.count, layout.type, packed.at, (int)packed.size, &(int){0}, WORLD);
}

// Frees the types. The message is short unless the receive's type happens to divide it.
static void transfer(MPI_Datatype sent, MPI_Datatype received, size_t bytes, unsigned seed) {
  static const enum memory pairs[][2] = {
      {DEVICE, DEVICE}, {DEVICE, HOST}, {DEVICE, DEVICE}, {HOST, DEVICE}, {POOL, DEVICE}};
  const enum memory *pair = pairs[seed % LENGTH(pairs)];
  const struct layout from = holding(sent, bytes), to = holding(received, from.bytes);
  struct mirror out = new_mirror(pair[0], from.reach), in = new_mirror(pair[1], to.reach);
  struct buffer packed = borrow(HOST, to.bytes);
  MPI_Status status;
  char what[64];
  snprintf(what, sizeof what, "seed %u", seed);
  if (rank == 0 && getenv("TEST_TRACE")) puts(what);

  fill(out.expected, 2 * (seed * ranks + left) + 1);
  fill(in.expected, 2 * seed);
  pack(in.expected, to, packed);
  pack(out.expected, from, packed);
  MPI_Unpack(packed.at, (int)packed.size, &(int){0}, in.expected.at + to.origin, to.count, to.type, WORLD);

  if (seed % 8 == 0) idle_for(stream, 2);
  fill(in.actual, 2 * seed);
  produce(out.actual, 2 * (seed * ranks + rank) + 1);
  MPI_Sendrecv(out.actual.at + from.origin, from.count, from.type, right, 0, in.actual.at + to.origin, to.count,
               to.type, left, 0, WORLD, &status);
  MPI_Type_free(&sent);
  MPI_Type_free(&received);
  device_messages += on_device(out.actual) && on_device(in.actual);
  fill(out.actual, BLANK);
  check_status(&status, left, 0, from.bytes);
  expect_same(what, in.actual, in.expected);
  synchronize();
  give_back(packed);
  drop_mirror(out);
  drop_mirror(in);
}

// Rolls until a type is neither so large nor so sparse that its buffer would be slow to fill.
static MPI_Datatype modest_type(struct dice *dice, MPI_Datatype leaf, int sparseness) {
  for (;;) {
    MPI_Datatype type = random_type(dice, leaf, (int)roll(dice, 4) + (roll(dice, 4) > 0));
    struct bounds bounds = bounds_of(type);
    if (bounds.extent < (MPI_Aint)(256 * KIB) && bounds.extent <= (MPI_Aint)sparseness * bounds.size) return type;
    MPI_Type_free(&type);
  }
}

static void transfer_seeds(unsigned first, unsigned last, size_t fewest_bytes, int sparseness) {
  for (unsigned seed = first; seed <= last; seed++) {
    struct dice dice = seeded(seed);
    MPI_Datatype leaf = random_leaf(&dice), sent = modest_type(&dice, leaf, sparseness);
    MPI_Datatype received = modest_type(&dice, leaf, sparseness);
    transfer(sent, received, fewest_bytes + roll(&dice, 1 << roll(&dice, 17)), seed);
    MPI_Type_free(&leaf);
  }
}

CASE(small) { transfer_seeds(1, setting("TEST_TYPES", 200), 1, 40); }
CASE(large) { transfer_seeds(1001, 1006, MIB, 3); }

CASE(irregular) {
  for (unsigned seed = 2001; seed <= 2010; seed++) {
    struct dice dice = seeded(seed);
    MPI_Datatype leaf = random_leaf(&dice), sent = random_list(&dice, leaf, MOST_BLOCKS);
    transfer(sent, random_list(&dice, leaf, MOST_BLOCKS / 3), seed % 4 ? 1 : MIB, seed);
    MPI_Type_free(&leaf);
  }
}

static void finish_transfers(void) {
  finish_case();
  if (rank == 0) printf("device messages %d\n", device_messages * ranks);
  device_messages = 0;
}

int main(int argc, char **argv) {
  start_warm();
  return run_cases(argc, argv, finish_transfers);
}
