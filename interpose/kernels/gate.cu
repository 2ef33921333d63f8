// The kernel that holds a stream at enqueued operations, and runs the plans that the host writes for
// it later. The structs mirror engine/src/kernel/board.rs.
//
// Reads of the host's memory take turns, a microsecond each. So only the last block, the *courier*, makes
// them: it brings each order to device memory, and the next one while the other blocks run this one.

#define STAMPS
#include "plan.cuh"

constexpr unsigned PAGE_WORDS = 512, KNOCKS = 256, ORDERS = 64, STAMP_BITS = 22, LENGTH_BITS = 9;

struct Order {
  // From the top: the gate, whether this order ends its pass, the plan's words, and the stamp.
  Word header;
  Word words[PAGE_WORDS - 1];
};

// In pinned memory. All gates of a process share one sequence of orders.
struct Board {
  Word finished;
  Word padding[PAGE_WORDS - KNOCKS - 1];
  Word knocks[KNOCKS];
  Order orders[ORDERS];
};

struct Gate {
  Board* board;
  const volatile unsigned* job_failed;
  Word id;
};

// The board's, where they are cheap to read.
__device__ Word finished;
__device__ Order orders[ORDERS];
__device__ unsigned finishers, knocks;

static __device__ __forceinline__ Word low_bits(Word word, unsigned count) { return word & ((1ull << count) - 1); }

// The header of order `number`, or zero while its place holds an earlier one.
static __device__ __forceinline__ Word header_of(Order* ring, Word number) {
  Word* place = &ring[number % ORDERS].header;
  const Word header = ring == orders ? __nv_atomic_load_n(place, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_DEVICE)
                                     : __nv_atomic_load_n(place, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_SYSTEM);
  return low_bits(header ^ (number + 1), STAMP_BITS) == 0 ? header : 0;
}

static __device__ __forceinline__ unsigned words_of(Word header) { return low_bits(header >> STAMP_BITS, LENGTH_BITS); }

// Tells the host that the stream has got here. The fence publishes what the stream did before.
static __device__ __forceinline__ void knock(const Gate& gate, Word number) {
  __threadfence_system();
  const unsigned place = atomicInc(&knocks, KNOCKS - 1);
  *static_cast<volatile Word*>(&gate.board->knocks[place]) = gate.id << 32 | low_bits(number, 32);
}

// For the whole courier. No other gate touches this place, since the orders up to it cannot end without us.
static __device__ __forceinline__ void bring(const Gate& gate, Word number, Word header) {
  Order& copy = orders[number % ORDERS];
  if (threadIdx.x < words_of(header))
    copy.words[threadIdx.x] = __ldcv(&gate.board->orders[number % ORDERS].words[threadIdx.x]);
  __syncthreads();
  if (threadIdx.x != 0) return;
  __threadfence();
  *static_cast<volatile Word*>(&copy.header) = header;
}

struct Found {
  Word number, header;
  bool is_on_host;
};

// Waits until an order for this gate, from `found.number` on, is the next one. No header if the job has failed.
static __device__ __forceinline__ void await_order(const Gate& gate, bool is_courier, bool& must_knock, Found& found) {
  const auto is_missing = [&] {
    const Word next = __nv_atomic_load_n(&finished, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_DEVICE);
    if (next < found.number) return true;
    found.number = next;
    found.header = header_of(orders, next);
    found.is_on_host = is_courier && found.header == 0;
    if (found.is_on_host) found.header = header_of(gate.board->orders, next);
    if (found.header >> 32 == gate.id) return false;
    if (must_knock) knock(gate, next);
    must_knock = false;
    return true;
  };
  if (!spin_while(gate, is_missing)) found.header = 0;
}

static __device__ __forceinline__ void finish(const Gate& gate, Word count) {
  __threadfence();
  if (atomicInc(&finishers, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  *static_cast<volatile Word*>(&gate.board->finished) = count;
  // Keeps the host's counts in order.
  __threadfence();
  *static_cast<volatile Word*>(&finished) = count;
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) onstream_gate(const __grid_constant__ Gate gate) {
  __shared__ Parameter<PLAN_BYTES> fetched;
  __shared__ Found found;
  __shared__ Word next_header;
  const Plan& plan = reinterpret_cast<const Plan&>(fetched);
  // Blocks start in order, so the host gives no work to a gate that is only partly resident.
  const bool is_courier = blockIdx.x == gridDim.x - 1;
  bool must_knock = is_courier;
  if (threadIdx.x == 0) found.number = 0;
#pragma unroll 1
  for (bool is_last = false; !is_last;) {
    if (threadIdx.x == 0) await_order(gate, is_courier, must_knock, found);
    __syncthreads();
    const Word number = found.number, header = found.header;
    if (header == 0) return;
    is_last = header >> (STAMP_BITS + LENGTH_BITS) & 1;
    if (is_courier) {
      if (found.is_on_host) bring(gate, number, header);
      if (threadIdx.x == 0) next_header = header_of(gate.board->orders, number + 1);
      // As for a knock, since the end of an order tells the host as much.
      if (threadIdx.x == THREADS - 1) __threadfence_system();
      __syncthreads();
      if (next_header != 0) bring(gate, number + 1, next_header);
    } else {
      if (threadIdx.x < words_of(header)) fetched.words[threadIdx.x] = __ldcg(&orders[number % ORDERS].words[threadIdx.x]);
      __syncthreads();
      const unsigned blocks = min(plan.most_blocks, gridDim.x - 1);
      if (blockIdx.x < blocks) run<false>(plan, blocks);
    }
    __syncthreads();
    if (threadIdx.x != 0) continue;
    if (!is_courier && plan.leaves_gpu) __threadfence_system();
    finish(gate, ++found.number);
  }
}
