// Every collective over all ranks, in every form, size, layout and kind of memory.
#include "trials.h"

#define INTS(bytes) ((int)((bytes) / sizeof(int)))

// Goes through the forms, placements and roots by strides that share no factor, for cases too slow for all of them.
static void try_in_turn(struct plan plan) {
  static const enum placement placements[] = {ALL_DEVICE, ONE_HOST,   ALL_DEVICE, ALL_HOST,
                                              ALL_DEVICE, ONE_DEVICE, ALL_POOL};
  static int turn;
  turn++;
  plan.form = turn % 3;
  plan.placement = placements[turn % LENGTH(placements)];
  plan.root = turn / 3;
  try_plan(plan);
}

CASE(forms) {
  EACH_COLLECTIVE(collective) EACH_FORM(form) FROM_TO(in_place, false, true)
    TRY(collective, form, .count = 37, .root = form + in_place, .in_place = in_place);
}

CASE(roots) {
  FROM_TO(collective, BCAST, REDUCE) {
    if (!(traits[collective].flags & (ROOT_SENDS | ROOT_RECEIVES))) continue;
    FROM_TO(root, 0, ranks - 1) TRY(collective, root % 3, .count = 5, .root = root, .in_place = root % 2);
  }
}

// With one element, some ranks of a reduction have no share of it.
CASE(little_or_nothing) {
  EACH_COLLECTIVE(collective) FROM_TO(count, 0, 1) {
    EACH_FORM(form) TRY(collective, form, .count = count, .root = form, .in_place = form == count);
    TRY(collective, NONBLOCKING, .count = count, .placement = ONE_DEVICE);
  }
}

CASE(derived_types) {
  FROM_TO(collective, BCAST, ALLTOALLW) {
    EACH_FORM(form) FROM_TO(in_place, false, true)
      TRY(collective, form, .count = 60, .root = form, .in_place = in_place, .derived = true);
    FROM_TO(in_place, false, true)
      try_in_turn((struct plan){collective, .count = 60, .in_place = in_place, .derived = true});
  }
}

CASE(pairs_and_odd_bytes) {
  FROM_TO(collective, BCAST, ALLTOALLW) {
    try_in_turn((struct plan){collective, .count = 9, .element = element_of(MPI_DOUBLE_INT)});
    try_in_turn((struct plan){collective, .count = 101, .element = element_of(MPI_BYTE), .skew = 3});
  }
}

CASE(large_counts) {
  EACH_COLLECTIVE(collective) EACH_FORM(form) TRY(collective, form, .count = 12, .root = 1, .wide = true);
}

static void try_placements(enum placement first, enum placement last) {
  FROM_TO(placement, first, last) EACH_COLLECTIVE(collective) EACH_FORM(form)
        TRY(collective, form, .count = 50, .root = collective, .in_place = (placement + form) % 3 == 0,
            .placement = placement);
}

CASE(host) { try_placements(ALL_HOST, ALL_HOST); }
CASE(mixed_memory) { try_placements(ONE_HOST, ALL_POOL); }
// No sync is skipped after this.
CASE(managed) { try_placements(ALL_MANAGED, ALL_MANAGED); }

// Each collective once and once in place, for many ranks.
CASE(each_once) {
  EACH_COLLECTIVE(collective) FROM_TO(in_place, false, true)
    try_in_turn((struct plan){collective, .count = 7, .in_place = in_place, .derived = collective % 2 == in_place});
}

static void try_size(int count) {
  static bool flipped;
  flipped = !flipped;
  EACH_COLLECTIVE(collective)
    try_in_turn((struct plan){collective, .count = count, .in_place = collective % 2 == flipped});
}

// Algorithms change where a block, or all of them, come to 256 KiB.
CASE(medium) {
  try_size(INTS(64 * KIB) + 1);
  try_size(INTS(256 * KIB) - 1);
  try_size(INTS(256 * KIB) + 3);
}

CASE(medium_in_all) {
  try_size(INTS(300 * KIB) / ranks);
  EACH_COLLECTIVE(collective)
    if (traits[collective].sent == ONE && traits[collective].received == ONE)
      FROM_TO(in_place, false, true)
        TRY(collective, .count = INTS(300 * KIB) + 1, .root = ranks - 2, .in_place = in_place);
}

// From 1 MiB on, a block is copied straight between the buffers.
CASE(large) {
  EACH_COLLECTIVE(collective) TRY(collective, .count = INTS(MIB) * (1 + (collective == ALLREDUCE) * ranks), .root = 1);
  try_size(INTS(MIB) + 5);
  try_size(INTS(MIB) + 5);
}

CASE(large_derived) {
  FROM_TO(collective, GATHER, ALLTOALLW)
    try_in_turn((struct plan){collective, .count = INTS(MIB) + 6, .in_place = collective % 3 == 0, .derived = true});
}

// Sizes at which an all-to-all in place swaps block by block, and a stage gets a launch of its own.
CASE(huge) {
  const int count = INTS(33 * MIB) + 1;
  TRY(ALLREDUCE, .count = count, .in_place = true);
  TRY(REDUCE, NONBLOCKING, .count = count, .root = 1);
  TRY(SCAN, .count = count, .placement = ONE_HOST);
  TRY(REDUCE_SCATTER_BLOCK, .count = count / ranks + 1, .in_place = true);
  TRY(ALLTOALL, .count = count, .in_place = true);
}

int main(int argc, char **argv) { return run_trials(argc, argv); }
