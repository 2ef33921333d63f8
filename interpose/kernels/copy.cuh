// A block's copy between any two addresses. Loads bypass L1, which knows nothing of a peer's stores.
#pragma once

constexpr unsigned VECTOR = sizeof(uint4);

// The vector that begins `shift` bytes into `low`.
static __device__ __forceinline__ uint4 shifted(uint4 low, uint4 high, unsigned shift) {
  unsigned words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  // With constant indices the words stay in registers.
  for (unsigned k = 0; k < 6; k++) words[k] = shift & 8 ? words[k + 2] : words[k];
  for (unsigned k = 0; k < 5; k++) words[k] = shift & 4 ? words[k + 1] : words[k];
  const auto word = [&](unsigned k) { return unsigned((Word(words[k + 1]) << 32 | words[k]) >> 8 * (shift & 3)); };
  return {word(0), word(1), word(2), word(3)};
}

template <bool IS_SHIFTED>
static __device__ __forceinline__ void copy_vectors(const uint4* source, uint4* target, Word count, unsigned shift) {
  constexpr unsigned IN_FLIGHT = IS_SHIFTED ? 4 : 8;
#pragma unroll 1
  for (Word first = threadIdx.x; first < count; first += IN_FLIGHT * THREADS) {
    uint4 low[IN_FLIGHT] = {}, high[IN_FLIGHT] = {};
    for (unsigned k = 0; k < IN_FLIGHT; k++) {
      if (first + k * THREADS >= count) continue;
      low[k] = __ldcg(source + first + k * THREADS);
      if (IS_SHIFTED) high[k] = __ldcg(source + first + k * THREADS + 1);
    }
    for (unsigned k = 0; k < IN_FLIGHT; k++)
      if (first + k * THREADS < count) target[first + k * THREADS] = IS_SHIFTED ? shifted(low[k], high[k], shift) : low[k];
  }
}

// The middle goes in the target's whole vectors. The edges are wide enough that no load leaves the source.
static __device__ __forceinline__ void copy(const char* from, char* to, Word bytes) {
  const unsigned shift = (reinterpret_cast<Word>(from) - reinterpret_cast<Word>(to)) % VECTOR;
  const unsigned margin = shift ? VECTOR : 0;
  const Word head = min(bytes, Word(margin + -reinterpret_cast<Word>(to) % VECTOR));
  const Word count = bytes - head > margin ? (bytes - head - margin) / VECTOR : 0;
  const Word edge = threadIdx.x < head ? threadIdx.x : threadIdx.x + count * VECTOR;
  const unsigned char held = edge < bytes ? __ldcg(reinterpret_cast<const unsigned char*>(from) + edge) : 0;
  const uint4* source = reinterpret_cast<const uint4*>(from + head - shift);
  uint4* target = reinterpret_cast<uint4*>(to + head);
  if (shift) copy_vectors<true>(source, target, count, shift);
  else copy_vectors<false>(source, target, count, 0);
  if (edge < bytes) to[edge] = char(held);
}
