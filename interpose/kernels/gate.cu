// The kernel that holds a stream at enqueued operations, and runs the plans that the host writes for
// it later. The structs mirror engine/src/kernel/board.rs.
//
// Reads of the host's memory take turns, a microsecond each. So only the last block, the *courier*, makes
// them: it brings each order to device memory, and the next one while the other blocks run this one.

#define STAMPS
#include "plan.cuh"

constexpr unsigned PAGE_WORDS = 512, KNOCKS = 256, ORDERS = 64, STAMP_BITS = 21, LENGTH_BITS = 9;
// The order ends its pass. Its courier may report the end of the order before, whose stream then goes on sooner.
constexpr Word IS_LAST = 1ull << 31, RELIEVES = 1ull << 30;
// What the blocks of a gate add to `progress` for each order, together.
constexpr Word WHOLE = 1 << 12;

struct Order {
  // From the top: the gate, the two flags, the plan's words, and the stamp.
  Word header;
  Word words[PAGE_WORDS - 1];
};

// In pinned memory. All gates of a process share one sequence of orders.
struct Board {
  // For each place, one more than the number of its last order that is over.
  Word ends[PAGE_WORDS - KNOCKS];
  Word knocks[KNOCKS];
  Order orders[ORDERS];
};

struct Gate {
  Board* board;
  const volatile unsigned* job_failed;
  Word id;
};

// The board's, where they are cheap to read.
__device__ Order orders[ORDERS];
__device__ Word progress;
// The next order's header if it has been brought ahead of its turn, which saves a read.
__device__ Word next_header;
__device__ unsigned knocks;

static __device__ __forceinline__ Word low_bits(Word word, unsigned count) { return word & ((1ull << count) - 1); }

static __device__ __forceinline__ Word count_finished() {
  return __nv_atomic_load_n(&progress, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_DEVICE) / WHOLE;
}

// Zero unless it is the header of order `number`.
static __device__ __forceinline__ Word if_of(Word number, Word header) {
  return low_bits(header ^ (number + 1), STAMP_BITS) == 0 ? header : 0;
}

static __device__ __forceinline__ Word header_of(Order* ring, Word number) {
  Word* place = &ring[number % ORDERS].header;
  return if_of(number, ring == orders ? __nv_atomic_load_n(place, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_DEVICE)
                                      : __nv_atomic_load_n(place, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_SYSTEM));
}

static __device__ __forceinline__ unsigned words_of(Word header) { return low_bits(header >> STAMP_BITS, LENGTH_BITS); }

static __device__ __forceinline__ void store(Word& place, Word value) { static_cast<volatile Word&>(place) = value; }

// Tells the host that the stream has got here. The fence publishes what the stream did before.
static __device__ __forceinline__ void knock(const Gate& gate, Word number) {
  __threadfence_system();
  store(gate.board->knocks[atomicInc(&knocks, KNOCKS - 1)], gate.id << 32 | low_bits(number, 32));
}

static __device__ __forceinline__ void report_end(const Gate& gate, Word number) {
  store(gate.board->ends[number % ORDERS], number + 1);
}

// For the whole courier. No other gate touches this place, since the orders up to it cannot end without us.
static __device__ __forceinline__ void bring(const Gate& gate, Word number, Word header) {
  Order& copy = orders[number % ORDERS];
  if (threadIdx.x < words_of(header))
    copy.words[threadIdx.x] = __ldcv(&gate.board->orders[number % ORDERS].words[threadIdx.x]);
  __syncthreads();
}

struct Found {
  Word number, header;
  bool is_on_host;
};

// Waits until an order for this gate, from `found.number` on, is the next one. No header if the job has failed.
static __device__ __forceinline__ void await_order(const Gate& gate, bool is_courier, bool& must_knock, Found& found) {
  const auto is_missing = [&] {
    const Word brought = __nv_atomic_load_n(&next_header, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
    const Word next = count_finished();
    if (next < found.number) return true;
    found.number = next;
    found.header = if_of(next, brought) ? brought : header_of(orders, next);
    found.is_on_host = is_courier && found.header == 0;
    if (found.is_on_host) found.header = header_of(gate.board->orders, next);
    if (found.header >> 32 == gate.id) return false;
    if (must_knock) knock(gate, next);
    must_knock = false;
    return true;
  };
  if (!spin_while(gate, is_missing)) found.header = 0;
}

// These two are not static, or the names of their variables in the PTX would depend on the path of the checkout.
__device__ __forceinline__ void serve(const Gate& gate, const Found& found) {
  __shared__ Word later;
  const Word number = found.number;
  if (found.is_on_host) {
    bring(gate, number, found.header);
    if (threadIdx.x == 0) {
      __threadfence();
      store(orders[number % ORDERS].header, found.header);
    }
  }
  if (threadIdx.x == 0) later = header_of(gate.board->orders, number + 1);
  if (threadIdx.x == THREADS - 1) {
    // As for a knock, since the end of an order tells the host as much.
    __threadfence_system();
    if (found.header & RELIEVES && !found.is_on_host) report_end(gate, number - 1);
  }
  __syncthreads();
  const Word header = later;
  bring(gate, number + 1, header);
  if (threadIdx.x != 0) return;
  // Nobody looks at either before this order is over.
  if (header != 0) store(orders[(number + 1) % ORDERS].header, header);
  store(next_header, header);
  __nv_atomic_thread_fence(__NV_ATOMIC_ACQ_REL, __NV_THREAD_SCOPE_DEVICE);
  atomicAdd(&progress, WHOLE - (gridDim.x - 1));
  if (header & RELIEVES || !spin_while(gate, [&] { return count_finished() <= number; })) return;
  __nv_atomic_thread_fence(__NV_ATOMIC_ACQ_REL, __NV_THREAD_SCOPE_DEVICE);
  report_end(gate, number);
}

__device__ __forceinline__ void work(const Found& found) {
  __shared__ Parameter<PLAN_BYTES> fetched;
  const Plan& plan = reinterpret_cast<const Plan&>(fetched);
  if (threadIdx.x < words_of(found.header))
    fetched.words[threadIdx.x] = __ldcg(&orders[found.number % ORDERS].words[threadIdx.x]);
  __syncthreads();
  const unsigned blocks = min(plan.most_blocks, gridDim.x - 1);
  if (blockIdx.x < blocks) run<false>(plan, blocks);
  __syncthreads();
  if (threadIdx.x != 0) return;
  fence(plan);
  atomicAdd(&progress, 1);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) onstream_gate(const __grid_constant__ Gate gate) {
  __shared__ Found found;
  // Blocks start in order, so the host gives no work to a gate that is only partly resident.
  const bool is_courier = blockIdx.x == gridDim.x - 1;
  bool must_knock = is_courier;
  if (threadIdx.x == 0) found.number = 0;
#pragma unroll 1
  for (bool is_last = false; !is_last;) {
    if (threadIdx.x == 0) await_order(gate, is_courier, must_knock, found);
    __syncthreads();
    if (found.header == 0) return;
    is_last = found.header & IS_LAST;
    if (is_courier) serve(gate, found);
    else work(found);
    if (threadIdx.x == 0) found.number++;
  }
}
