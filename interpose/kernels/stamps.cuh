// When each stage of a plan ran, for a trace. engine/src/timeline/stamps.rs reads this.
#pragma once

enum Moment { WAITING, BEGAN, ENDED, MOMENTS };

#ifdef STAMPS

// The thread with the least else to do.
constexpr unsigned TIMEKEEPER = THREADS - 1;

// Each block keeps these until the plan is over, so that no fence waits for the host's memory.
static __shared__ Word moments[STAGES][MOMENTS];
// Blocks that have made their moves of each stage.
__device__ unsigned stampers[STAGES];

static __device__ __forceinline__ Word nanoseconds() {
#ifdef __NVCC__
  Word now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) : : "memory");
  return now;
#else
  return clock64();  // the emulator's counts nanoseconds
#endif
}

static __device__ __forceinline__ void stamp(const Plan& plan, unsigned stage, Moment moment, bool applies) {
  if (plan.is_stamped && threadIdx.x == TIMEKEEPER) moments[stage][moment] = applies && blockIdx.x == 0 ? nanoseconds() : 0;
}

static __device__ __forceinline__ void stamp_end(const Plan& plan, unsigned stage, unsigned blocks) {
  if (!plan.is_stamped) return;
  __syncthreads();
  if (threadIdx.x != TIMEKEEPER) return;
  const bool is_last = blocks == 1 || atomicInc(&stampers[stage], blocks - 1) == blocks - 1;
  moments[stage][ENDED] = is_last ? nanoseconds() : 0;
}

// The flag has the address of the batch's stamps, and four bits for each stage's place in the batch.
static __device__ __forceinline__ void publish_stamps(const Plan& plan, const Flag* flags) {
  if (!plan.is_stamped) return;
  __syncthreads();
  const unsigned stage = threadIdx.x / MOMENTS, moment = threadIdx.x % MOMENTS;
  if (stage >= plan.stage_count || !moments[stage][moment]) return;
  const Flag& flag = flags[plan.flag_count - 1];
  flag.address[(flag.value >> 4 * stage & 15) * MOMENTS + moment] = moments[stage][moment];
}

#else

static __device__ __forceinline__ void stamp(const Plan&, unsigned, Moment, bool) {}
static __device__ __forceinline__ void stamp_end(const Plan&, unsigned, unsigned) {}
static __device__ __forceinline__ void publish_stamps(const Plan&, const Flag*) {}

#endif
