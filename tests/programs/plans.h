// What a test asks of one collective, and the blocks, counts and displacements that follow from it.
#pragma once
#include "collective_calls.h"
#include "elements.h"
#include "groups.h"
#include "mirrors.h"

// Before and after the blocks of every buffer.
#define MARGIN 64

enum placement { ALL_DEVICE, ALL_HOST, ONE_HOST, ONE_DEVICE, HOST_SENDS, HOST_RECEIVES, ALL_POOL, ALL_MANAGED };

// Equal on all ranks. What is left out gives a blocking call or sum on ints in device memory, over WORLD.
struct plan {
  enum collective collective;
  enum form form;
  // Elements in a block. Where lengths vary, they are up to half as many more, or none.
  int count;
  // Taken modulo the group's size.
  int root;
  bool in_place, wide;
  // Each rank, side and typed block takes another layout of the ints. Reductions ignore this.
  bool derived;
  // A slow kernel writes the buffers just before the call, and kernels read and overwrite them just after.
  bool hurried;
  enum placement placement;
  // Bytes by which the send buffer is off alignment. The receive buffer is off by twice as many.
  int skew;
  const struct element *element;
  const struct operation *operation;
  const struct group *group;
  // Picks lengths, displacements, layouts and the odd rank out. Each trial has the next one.
  unsigned salt;
};

// Every one of these has a divisor of LAYOUT_INTS ints.
#define LAYOUT_INTS 6
static MPI_Datatype int_layouts[6];

static inline void make_int_layouts(void) {
  int_layouts[0] = MPI_INT;
  MPI_Type_contiguous(2, MPI_INT, &int_layouts[1]);
  MPI_Type_vector(3, 1, 2, MPI_INT, &int_layouts[2]);
  MPI_Type_create_resized(MPI_INT, 0, 3 * sizeof(int), &int_layouts[3]);
  MPI_Type_create_indexed_block(2, 1, (int[]){2, 1}, MPI_INT, &int_layouts[4]);
  MPI_Type_vector(2, 3, -4, MPI_INT, &int_layouts[5]);
  for (size_t i = 1; i < LENGTH(int_layouts); i++) MPI_Type_commit(&int_layouts[i]);
}

static inline MPI_Aint extent_of(MPI_Datatype type) {
  MPI_Aint lower, extent;
  MPI_Type_get_extent(type, &lower, &extent);
  return extent;
}

static inline int size_of(MPI_Datatype type) {
  int size;
  MPI_Type_size(type, &size);
  return size;
}

static inline bool has(const struct plan *plan, int flag) { return traits[plan->collective].flags & flag; }

static inline enum memory memory_for(const struct plan *plan, bool sends) {
  bool is_odd_one = plan->group->rank == (int)(plan->salt / 2 % plan->group->size);
  switch (plan->placement) {
    case ALL_DEVICE: return DEVICE;
    case ALL_HOST: return HOST;
    case ONE_HOST: return is_odd_one ? HOST : DEVICE;
    case ONE_DEVICE: return is_odd_one ? DEVICE : HOST;
    case HOST_SENDS: return sends ? HOST : DEVICE;
    case HOST_RECEIVES: return sends ? DEVICE : HOST;
    case ALL_POOL: return POOL;
    default: return MANAGED;
  }
}

static inline const struct edges *edges_for(const struct plan *plan, bool sends) {
  if (!has(plan, NEIGHBOURS)) return &plan->group->everyone;
  return sends ? &plan->group->destinations : &plan->group->sources;
}

// Both ends of a block work this out alike. In place, a pair of ranks must swap equal amounts.
static inline int elements_in_block(const struct plan *plan, enum blocks blocks, bool sends, struct edge edge) {
  int own = plan->group->rank, from = sends ? own : edge.peer, to = sends ? edge.peer : own;
  int key = blocks == OWN       ? own
            : blocks == BY_RANK ? edge.peer
            : plan->in_place    ? from + to + 64 * from * to
                                : from + 64 * to + 4096 * edge.tag;
  struct dice dice = seeded((uint64_t)plan->salt << 20 ^ (unsigned)key);
  int count = blocks == ONE || blocks == EQUAL ? plan->count : (plan->count * (int)roll(&dice, 4) + 1) / 2;
  return plan->derived ? (count + LAYOUT_INTS - 1) / LAYOUT_INTS * LAYOUT_INTS : count;
}

// One buffer's blocks. Offsets are in bytes from `origin`.
struct arrangement {
  int blocks, counts[MAX_PEERS], displacements[MAX_PEERS];
  MPI_Count wide_counts[MAX_PEERS];
  MPI_Aint wide_displacements[MAX_PEERS], offsets[MAX_PEERS];
  MPI_Datatype types[MAX_PEERS];
  size_t origin, span, payload;
};

// Where the call takes displacements, two trials in three have gaps between the blocks and another order.
static inline struct arrangement arrange(const struct plan *plan, bool sends) {
  enum blocks blocks = sends ? traits[plan->collective].sent : traits[plan->collective].received;
  const struct edges *edges = edges_for(plan, sends);
  struct arrangement arranged = {.blocks = blocks <= OWN ? 1 : edges->count,
                                 .origin = MARGIN + (2 - sends) * plan->skew};
  // Open MPI and MPICH, which give the reference, fail on an Allgatherv whose types differ between ranks.
  struct dice dice = seeded(plan->salt * 64 + 2 * (plan->collective == ALLGATHERV ? 0 : plan->group->rank) + sends);
  bool scattered = blocks >= BY_RANK && !has(plan, REDUCES) && plan->salt % 3;
  MPI_Datatype type = plan->derived ? PICK(&dice, int_layouts) : plan->element->type;
  // For a rank with no neighbours. Open MPI skips both sides of a call if the count of either is zero.
  arranged.types[0] = type;
  arranged.counts[0] = plan->count;
  for (int i = 0; i < arranged.blocks; i++) {
    int block = scattered ? (int)((plan->salt + arranged.blocks - i) % arranged.blocks) : i;
    if (blocks == TYPED && plan->derived) type = PICK(&dice, int_layouts);
    size_t bytes = (size_t)elements_in_block(plan, blocks, sends, edges->to[block]) * size_of(plan->element->type);
    if (scattered) arranged.span += roll(&dice, 3) * extent_of(type);
    // Typed blocks may have different lower bounds.
    if (blocks == TYPED && plan->derived) arranged.span += MARGIN;
    arranged.types[block] = type;
    arranged.offsets[block] = arranged.span;
    arranged.wide_counts[block] = arranged.counts[block] = (int)(bytes / size_of(type));
    arranged.displacements[block] = (int)(arranged.span / (blocks == TYPED ? 1 : extent_of(type)));
    arranged.wide_displacements[block] = arranged.displacements[block];
    arranged.span += arranged.counts[block] * extent_of(type);
    arranged.payload += bytes;
  }
  return arranged;
}

static inline struct arguments arguments_for(const struct arrangement *arranged, struct buffer buffer) {
  return (struct arguments){buffer.at + arranged->origin, arranged->counts[0], arranged->types[0], arranged->counts,
                            arranged->displacements, arranged->wide_counts, arranged->wide_displacements,
                            arranged->types};
}
