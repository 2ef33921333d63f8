// How a grid runs a plan. The structs mirror engine/src/kernel.rs.
#pragma once

constexpr unsigned THREADS = 512, TILE_BYTES = 8192;
constexpr unsigned STAGES = 12, SHORT_PLAN_BYTES = 1024, PLAN_BYTES = 3776;

using Word = unsigned long long;

#include "copy.cuh"
#include "reduce.cuh"
#include "scatter.cuh"

enum class Kind : unsigned char { copy, pack, unpack, fold };

struct Move {
  const char* from;
  char* to;
  Word bytes;
  Word skip;  // the packed bytes of the layout that come before this move's
  union {
    unsigned layout;
    Reduction reduction;
  };
  unsigned end_tile;  // running total within a stage
  Kind kind;
  unsigned char width;
  unsigned char operands;  // of a fold: this move's source, and those of the empty moves after it
};

// A counter that only grows. Raising sets it to `value`; awaiting spins until it gets there.
struct Flag {
  Word* address;
  Word value;
};

// Await some flags, make some moves, raise some flags. The fields index the plan's moves and flags.
struct Stage {
  unsigned char first_move, end_move, first_await, first_raise, end_raise;
  bool joins;  // it depends on the moves of every block in the stages before
};

// The flags follow it, and then the moves.
struct Plan {
  const volatile unsigned* job_failed;
  const char* layouts;
  Stage stages[STAGES];
  unsigned char stage_count, flag_count;
  bool leaves_gpu;  // some peer is on another GPU, or reached through host memory
  bool is_stamped;  // the last flag is not a stage's: see stamps.cuh
  unsigned most_blocks;  // that would have work
};

template <unsigned BYTES>
struct Parameter {
  Word words[BYTES / sizeof(Word)];
};

// Blocks that have finished each stage. A process runs one exchange kernel at a time.
__device__ unsigned arrivals[STAGES];
// Blocks that have reached the next join, and the joins that are over.
__device__ unsigned joiners;
__device__ Word joins;

// The system scope costs about a microsecond more, so only plans that need it pay.
static __device__ __forceinline__ void fence(const Plan& plan) {
  if (plan.leaves_gpu) {
    __nv_atomic_thread_fence(__NV_ATOMIC_ACQ_REL, __NV_THREAD_SCOPE_SYSTEM);
  } else {
    __nv_atomic_thread_fence(__NV_ATOMIC_ACQ_REL, __NV_THREAD_SCOPE_DEVICE);
  }
}

static __device__ __forceinline__ Word acquire(const Plan& plan, Word* flag) {
  return plan.leaves_gpu ? __nv_atomic_load_n(flag, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_SYSTEM)
                         : __nv_atomic_load_n(flag, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_DEVICE);
}

// Gives up only when the daemon has failed the job, and then a tenth of a second late, so that
// the rank has ended before anything that follows on the stream reads the missing data.
template <class Watcher, class Test>
static __device__ __forceinline__ bool spin_while(const Watcher& watcher, Test goes_on) {
  unsigned milliseconds_left = 100;
#pragma unroll 1
  for (unsigned polls = 1; milliseconds_left && goes_on(); polls++) {
    if (polls % 256 != 0) continue;
    const bool failed = *watcher.job_failed;
    milliseconds_left -= failed;
    __nanosleep(failed ? 1000000 : 200);
  }
  return milliseconds_left;
}

static __device__ __forceinline__ void await(const Plan& plan, const Flag& flag) {
  spin_while(plan, [&] { return acquire(plan, flag.address) < flag.value; });
}

template <bool ONLY_COPIES>
static __device__ __forceinline__ void move_part(const Plan& plan, const Move& move, Word begin, Word end) {
  if (ONLY_COPIES || move.kind == Kind::copy) {
    copy(move.from + begin, move.to + begin, end - begin);
  } else if (move.kind == Kind::fold) {
    fold(move.reduction, [&](unsigned k) { return (&move)[k].from; }, move.operands, move.to, begin, end);
  } else {
    const Node* layout = reinterpret_cast<const Node*>(plan.layouts + move.layout);
    scatter(layout, move.skip, move.kind == Kind::pack, move.width, move.from, move.to, begin, end);
  }
}

// The stage's moves form one row of tiles, and each block takes an equal run of it.
template <bool ONLY_COPIES>
static __device__ __forceinline__ void move_share(const Plan& plan, const Move* moves, const Stage& stage,
                                                  unsigned blocks) {
  const unsigned tiles = moves[stage.end_move - 1].end_tile;
  const unsigned end = (blockIdx.x + 1) * tiles / blocks;
  unsigned index = stage.first_move;
#pragma unroll 1
  for (unsigned tile = blockIdx.x * tiles / blocks; tile < end;) {
#pragma unroll 1
    while (moves[index].end_tile <= tile) index++;
    const Move& move = moves[index];
    const unsigned start = index == stage.first_move ? 0 : moves[index - 1].end_tile;
    const unsigned stop = min(end, move.end_tile);
    const Word offset = Word(tile - start) * TILE_BYTES;
    move_part<ONLY_COPIES>(plan, move, offset, min(Word(stop - start) * TILE_BYTES, move.bytes));
    tile = stop;
  }
}

// True in one block, once the moves of all blocks are visible to whoever sees its next store.
static __device__ __forceinline__ bool arrives_last(const Plan& plan, unsigned* arrived, unsigned blocks) {
  fence(plan);
  if (blocks == 1) return true;
  if (atomicInc(arrived, blocks - 1) != blocks - 1) return false;
  fence(plan);
  return true;
}

// Holds every block until all have got here. They are all resident, as they are for any spin.
static __device__ __forceinline__ void join(const Plan& plan, unsigned blocks) {
  __syncthreads();
  if (blocks == 1) return;
  if (threadIdx.x == 0) {
    const Flag over = {&joins, acquire(plan, &joins) + 1};
    if (arrives_last(plan, &joiners, blocks)) *static_cast<volatile Word*>(over.address) = over.value;
    await(plan, over);
  }
  __syncthreads();
}

#include "stamps.cuh"

// For the first `blocks` blocks of the grid.
template <bool ONLY_COPIES>
static __device__ __forceinline__ void run(const Plan& plan, unsigned blocks) {
  const Flag* flags = reinterpret_cast<const Flag*>(&plan + 1);
  const Move* moves = reinterpret_cast<const Move*>(flags + plan.flag_count);
#pragma unroll 1
  for (unsigned index = 0; index < plan.stage_count; index++) {
    const Stage& stage = plan.stages[index];
    if (stage.joins) join(plan, blocks);
    stamp(plan, index, WAITING, stage.first_await != stage.first_raise);
    if (stage.first_await != stage.first_raise) {
      const unsigned mine = stage.first_await + threadIdx.x;
      if (mine < stage.first_raise) await(plan, flags[mine]);
      __syncthreads();
    }
    stamp(plan, index, BEGAN, true);
    if (stage.first_move != stage.end_move) move_share<ONLY_COPIES>(plan, moves, stage, blocks);
    stamp_end(plan, index, blocks);
    if (stage.first_raise == stage.end_raise) continue;
    __syncthreads();
    if (threadIdx.x != 0 || !arrives_last(plan, &arrivals[index], blocks)) continue;
#pragma unroll 1
    for (unsigned flag = stage.first_raise; flag < stage.end_raise; flag++)
      *static_cast<volatile Word*>(flags[flag].address) = flags[flag].value;
  }
  publish_stamps(plan, flags);
}
