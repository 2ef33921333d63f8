// CUDA's atomic functions. The host's atomics span processes, so every scope is the same here.
#pragma once

#include <string.h>

#include "scheduler.h"

namespace emulated {

// Keeps an operand out of template deduction, so that `atomicAdd(unsigned_pointer, 1)` compiles.
template <class T> using Operand = std::common_type_t<T>;

template <class T, class Change> T update(T *address, Change change) {
    T before, after;
    __atomic_load(address, &before, __ATOMIC_RELAXED);
    do {
        after = change(before);
    } while (!__atomic_compare_exchange(address, &before, &after, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
    if (memcmp(&before, &after, sizeof(T)) == 0) note_poll(address);
    return before;
}

}  // namespace emulated

#define EMULATED_ATOMIC_IN_SCOPE(name, result)                          \
    template <class T> T name(T *address, emulated::Operand<T> value) { \
        return emulated::update(address, [=]([[maybe_unused]] T old) -> T { return result; }); \
    }
#define EMULATED_ATOMIC(name, result)              \
    EMULATED_ATOMIC_IN_SCOPE(name, result)         \
    EMULATED_ATOMIC_IN_SCOPE(name##_block, result) \
    EMULATED_ATOMIC_IN_SCOPE(name##_system, result)

EMULATED_ATOMIC(atomicAdd, old + value)
EMULATED_ATOMIC(atomicSub, old - value)
EMULATED_ATOMIC(atomicExch, value)
EMULATED_ATOMIC(atomicMin, value < old ? value : old)
EMULATED_ATOMIC(atomicMax, value > old ? value : old)
EMULATED_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
EMULATED_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
EMULATED_ATOMIC(atomicAnd, old & value)
EMULATED_ATOMIC(atomicOr, old | value)
EMULATED_ATOMIC(atomicXor, old ^ value)

#undef EMULATED_ATOMIC
#undef EMULATED_ATOMIC_IN_SCOPE

template <class T> T atomicCAS(T *address, emulated::Operand<T> expected, emulated::Operand<T> value) {
    return emulated::update(address, [=](T old) { return old == expected ? value : old; });
}
#define atomicCAS_block atomicCAS
#define atomicCAS_system atomicCAS

enum {
    __NV_ATOMIC_RELAXED = __ATOMIC_RELAXED,
    __NV_ATOMIC_ACQUIRE = __ATOMIC_ACQUIRE,
    __NV_ATOMIC_RELEASE = __ATOMIC_RELEASE,
    __NV_ATOMIC_ACQ_REL = __ATOMIC_ACQ_REL,
    __NV_ATOMIC_SEQ_CST = __ATOMIC_SEQ_CST,
};
enum { __NV_THREAD_SCOPE_BLOCK, __NV_THREAD_SCOPE_DEVICE, __NV_THREAD_SCOPE_SYSTEM };

inline void __nv_atomic_thread_fence(int order, int = 0) { __atomic_thread_fence(order); }
template <class T> T __nv_atomic_load_n(const T *address, int order, int = 0) {
    emulated::note_poll(address);
    return __atomic_load_n(address, order);
}
template <class T> void __nv_atomic_store_n(T *address, emulated::Operand<T> value, int order, int = 0) {
    __atomic_store_n(address, value, order);
}
template <class T> T __nv_atomic_fetch_add(T *address, emulated::Operand<T> value, int, int = 0) {
    return atomicAdd(address, value);
}
