// Runs one collective as a plan says, and compares both buffers with those of the same call on host copies
// over an untagged communicator. A trial is prepared, then loaded, started, awaited and verified, and discarded.
#pragma once
#include "plans.h"

#include <stdatomic.h>

#define TRY(...) try_plan((struct plan){__VA_ARGS__})
#define PREPARE(...) prepare((struct plan){__VA_ARGS__})

enum { OUT, IN };

struct trial {
  struct plan plan;
  struct end {
    struct arrangement arranged;
    // `staged` is what a hurried trial's kernels copy from, and then into.
    struct buffer actual, expected, staged;
    // Otherwise MPI must ignore this side's arguments, or it is MPI_IN_PLACE.
    bool is_used;
  } ends[2];
  bool is_in_place;
  MPI_Request request;
  unsigned round;
  char name[200];
};

static struct group world;
static _Thread_local unsigned last_salt;
// Starts in which this rank moved data in device memory, which Onstream must therefore enqueue.
static atomic_int device_collectives;

static inline bool is_scatter(const struct plan *plan) {
  return plan->collective == SCATTER || plan->collective == SCATTERV;
}

static inline struct arguments ignored_arguments(const struct plan *plan) {
  return (struct arguments){.at = plan->salt % 2 ? (void *)8 : NULL, .count = -7, .type = MPI_DATATYPE_NULL};
}

static inline struct call call_for(const struct trial *trial, bool as_reference) {
  const struct plan *plan = &trial->plan;
  struct arguments sides[2];
  FROM_TO(i, OUT, IN) {
    const struct end *end = &trial->ends[i];
    sides[i] = arguments_for(&end->arranged, as_reference ? end->expected : end->actual);
    if (end->is_used) continue;
    // A reduction has one count and type for both sides.
    if (!has(plan, REDUCES)) sides[i] = ignored_arguments(plan);
    sides[i].at = trial->is_in_place ? MPI_IN_PLACE : ignored_arguments(plan).at;
  }
  return (struct call){plan->collective, as_reference ? BLOCKING : plan->form, plan->wide && !as_reference,
                       sides[OUT], sides[IN], plan->operation->op, plan->root,
                       as_reference ? plan->group->untagged : plan->group->comm, as_reference ? NULL : &stream};
}

static inline struct plan with_defaults(struct plan plan) {
  if (!plan.group) plan.group = &world;
  if (!plan.element) plan.element = element_of(MPI_INT);
  if (!plan.operation) plan.operation = operations;
  if (!plan.salt) plan.salt = ++last_salt;
  if (has(&plan, REDUCES)) plan.derived = false;
  if (has(&plan, NEIGHBOURS) || plan.collective == BCAST) plan.in_place = false;
  plan.root %= plan.group->size;
  return plan;
}

static inline struct trial *prepare(struct plan asked) {
  struct trial *trial = calloc(1, sizeof *trial);
  struct end *out = &trial->ends[OUT], *in = &trial->ends[IN];
  const struct plan plan = trial->plan = with_defaults(asked);
  bool is_root = plan.group->rank == plan.root;
  snprintf(trial->name, sizeof trial->name,
           "%s of %d %s (%s), form %d, root %d, in place %d, derived %d, placement %d, skew %d, salt %u",
           traits[plan.collective].name, plan.count, plan.element->name, plan.operation->name, plan.form, plan.root,
           plan.in_place, plan.derived, plan.placement, plan.skew, plan.salt);
  trial->request = MPI_REQUEST_NULL;
  trial->is_in_place = plan.in_place && (is_root || !has(&plan, ROOT_SENDS | ROOT_RECEIVES));
  out->is_used = plan.collective != BCAST && (is_root || !has(&plan, ROOT_SENDS));
  in->is_used = is_root || !has(&plan, ROOT_RECEIVES);
  if (trial->is_in_place) (is_scatter(&plan) ? in : out)->is_used = false;
  FROM_TO(i, OUT, IN) {
    struct end *end = &trial->ends[i];
    // In place, a reduction's receive buffer holds all of its input.
    end->arranged = arrange(&plan, i == OUT || (has(&plan, REDUCES) && trial->is_in_place));
    size_t size = end->is_used ? end->arranged.origin + end->arranged.span + MARGIN : 1;
    end->actual = borrow(memory_for(&plan, i == OUT), size);
    end->expected = borrow(HOST, size);
    if (plan.hurried) end->staged = borrow(end->actual.memory, size);
  }
  if (plan.form == PERSISTENT) invoke(call_for(trial, false), &trial->request);
  return trial;
}

// The libraries disagree on repeated neighbours, so these are worked out as the standard defines them.
static inline void exchange_with_neighbours(const struct trial *trial) {
  MPI_Request requests[2 * MAX_PEERS];
  int count = 0;
  FROM_TO(side, OUT, IN) {
    const struct arrangement *arranged = &trial->ends[side].arranged;
    const struct edges *edges = edges_for(&trial->plan, side == OUT);
    for (int i = 0; i < edges->count; i++) {
      int block = i % arranged->blocks, peer = edges->to[i].peer, tag = edges->to[i].tag;
      char *at = trial->ends[side].expected.at + arranged->origin + arranged->offsets[block];
      MPI_Comm comm = trial->plan.group->untagged;
      if (side == OUT)
        MPI_Isend(at, arranged->counts[block], arranged->types[block], peer, tag, comm, &requests[count++]);
      else MPI_Irecv(at, arranged->counts[block], arranged->types[block], peer, tag, comm, &requests[count++]);
    }
  }
  while (count) MPI_Wait(&requests[--count], MPI_STATUS_IGNORE);
}

// Gives the buffers new contents, and works out what they must hold afterwards. Collective.
static inline void load(struct trial *trial) {
  const struct plan *plan = &trial->plan;
  unsigned seed = ((plan->salt * 8 + ++trial->round) * MAX_PEERS + plan->group->rank) * 2;
  FROM_TO(i, OUT, IN) {
    struct end *end = &trial->ends[i];
    if (!end->is_used) continue;
    fill(end->expected, seed + i);
    if (has(plan, REDUCES) && (i == OUT || trial->is_in_place)) {
      struct dice dice = seeded(seed);
      for (size_t at = 0, extent = extent_of(plan->element->type); at < end->arranged.span; at += extent)
        write_operand(end->expected.at + end->arranged.origin + at, &dice, plan->element, plan->operation->op);
    }
    upload(plan->hurried ? end->staged : end->actual, end->expected.at);
  }
  synchronize();
  if (has(plan, NEIGHBOURS)) exchange_with_neighbours(trial);
  else invoke(call_for(trial, true), NULL);
}

static inline void start(struct trial *trial) {
  const struct plan *plan = &trial->plan;
  bool moves_device_data = false;
  if (plan->hurried && (plan->salt + trial->round + plan->group->rank) % 2) idle_for(stream, 3);
  EACH(end, trial->ends) {
    if (plan->hurried) copy_on(stream, end->actual, end->staged);
    bool has_peers = end != trial->ends || plan->collective < NEIGHBOR_ALLGATHER || plan->group->destinations.count;
    bool gets_nothing = end != trial->ends && plan->collective == EXSCAN && plan->group->rank == 0 && !plan->in_place;
    moves_device_data |= end->is_used && has_peers && !gets_nothing && on_device(end->actual) && end->arranged.payload;
  }
#ifndef ENQUEUED
  if (plan->hurried) synchronize();
#endif
  device_collectives += moves_device_data && plan->group->size > 1;
  struct call call = call_for(trial, false);
  if (plan->form == PERSISTENT) CALL(Start, &trial->request);
  else invoke(call, &trial->request);
}

static inline void await(struct trial *trial) {
  struct call call __attribute__((unused)) = call_for(trial, false);
  if (trial->plan.form != BLOCKING) CALL(Wait, &trial->request, MPI_STATUS_IGNORE);
#ifdef ENQUEUED
  synchronize();
#endif
  CHECK((trial->request != MPI_REQUEST_NULL) == (trial->plan.form == PERSISTENT));
}

// Clears the parts of a reduction's receive buffer that MPI leaves open.
static inline void clear_undefined(const struct trial *trial, struct buffer received) {
  const struct plan *plan = &trial->plan;
  const struct arrangement *whole = &trial->ends[IN].arranged;
  char *first = received.at + whole->origin;
  size_t defined = arrange(plan, false).span, extent = extent_of(plan->element->type);
  if (plan->collective == EXSCAN && plan->group->rank == 0 && !plan->in_place) defined = 0;
  memset(first + defined, 0, whole->span - defined);
  for (size_t at = 0; plan->element->parts[0].floats && at < defined; at += extent)
    normalise(first + at, plan->element);
}

static inline void verify(struct trial *trial) {
  if (trial->plan.hurried) {
    FROM_TO(i, OUT, IN) {
      struct end *end = &trial->ends[i];
      CUstream queue = (trial->plan.salt + i) % 2 ? other_stream : stream;
      copy_on(queue, end->staged, end->actual);
      if (on_device(end->actual)) fill_on(queue, end->actual, BLANK);
      else fill(end->actual, BLANK);
    }
    CU(cuCtxSynchronize());
  }
  FROM_TO(i, OUT, IN) {
    struct end *end = &trial->ends[i];
    if (!end->is_used) continue;
    char what[sizeof trial->name + 32];
    struct buffer found = copy_to_host(trial->plan.hurried ? end->staged : end->actual);
    if (i == IN && has(&trial->plan, REDUCES)) {
      clear_undefined(trial, found);
      clear_undefined(trial, end->expected);
    }
    snprintf(what, sizeof what, "%s, %s buffer", trial->name, i == OUT ? "send" : "receive");
    expect_same(what, found, end->expected);
    give_back(found);
  }
}

static inline void discard(struct trial *trial) {
  if (trial->request != MPI_REQUEST_NULL) MPI_Request_free(&trial->request);
  EACH(end, trial->ends) {
    give_back(end->actual);
    give_back(end->expected);
    give_back(end->staged);
  }
  free(trial);
}

// A persistent request is started a second time, with new data.
static inline void try_plan(struct plan plan) {
  struct trial *trial = prepare(plan);
  if (rank == 0 && getenv("TEST_TRACE")) puts(trial->name);
  do {
    load(trial);
    start(trial);
    await(trial);
    verify(trial);
  } while (plan.form == PERSISTENT && trial->round < 2);
  discard(trial);
}

static inline void finish_trials(void) {
  int count = atomic_exchange(&device_collectives, 0), total;
  finish_case();
  MPI_Reduce(&count, &total, 1, MPI_INT, MPI_SUM, 0, world.untagged);
  if (rank == 0) printf("device collectives %d\n", total);
}

static inline int run_trials(int argc, char **argv) {
  start_warm();
  make_int_layouts();
  world = group_of(WORLD);
  return run_cases(argc, argv, finish_trials);
}
