// How compiled kernels and the emulator's scheduler call each other. src/kernel/contract.rs
// declares the same records.
#pragma once

#include <stddef.h>

#include <type_traits>
#include <utility>

#include "vectors.h"

namespace emulated {

struct Block {
    uint3 index, size, grid_size;
    uint3 next_thread;
    unsigned unstarted_threads;
};

enum class Pause : unsigned { barrier, sleep, trap };

struct Fiber {
    Block *block;
    // At a barrier, `value` is a vote and the result is the block's sum. For a sleep it is nanoseconds.
    unsigned (*pause)(const void *yielder, Pause reason, unsigned value);
    const void *yielder;
};

struct Parameter {
    size_t offset, size;
};

struct Kernel {
    void (*run_threads)(const char *parameters, const Fiber *fiber);
    const Parameter *parameters;
    size_t parameter_count;
};

struct Thread {
    uint3 index;
    unsigned repeated_polls;
    const volatile void *last_polled;
    const Fiber *fiber;
};

static thread_local Thread thread;
static thread_local Block block;

inline unsigned pause(Pause reason, unsigned value) {
    const Thread self = thread;
    const unsigned result = self.fiber->pause(self.fiber->yielder, reason, value);
    thread = self;
    return result;
}

// A thread that keeps reading one address is waiting for somebody, who must get a turn.
inline void note_poll(const volatile void *address) {
    thread.repeated_polls = address == thread.last_polled ? thread.repeated_polls + 1 : 0;
    thread.last_polled = address;
    if (thread.repeated_polls % 64 == 63) pause(Pause::sleep, 0);
}

inline uint3 start_thread(Block &running) {
    uint3 &next = running.next_thread;
    const uint3 index = next;
    --running.unstarted_threads;
    if (++next.x == running.size.x) {
        next.x = 0;
        if (++next.y == running.size.y) {
            next.y = 0;
            ++next.z;
        }
    }
    return index;
}

template <auto function> struct Entry;

template <class... Arguments, void (*function)(Arguments...)> struct Entry<function> {
    static constexpr size_t count = sizeof...(Arguments);

    // One spare element, because a kernel may have no parameters.
    struct Layout {
        Parameter parameters[count + 1];
    };

    static constexpr Layout layout = [] {
        const size_t sizes[] = {sizeof(Arguments)..., 0};
        const size_t alignments[] = {alignof(Arguments)..., 1};
        Layout result{};
        for (size_t i = 0, end = 0; i < count; ++i) {
            const size_t offset = (end + alignments[i] - 1) / alignments[i] * alignments[i];
            result.parameters[i] = {offset, sizes[i]};
            end = offset + sizes[i];
        }
        return result;
    }();

    template <size_t... i> static void call([[maybe_unused]] const char *packed, std::index_sequence<i...>) {
        function(*reinterpret_cast<const std::decay_t<Arguments> *>(packed + layout.parameters[i].offset)...);
    }

    // Threads share a fiber until one of them pauses, so a kernel without barriers is a plain loop.
    static void run_threads(const char *packed, const Fiber *fiber) {
        Block &running = *fiber->block;
        block = running;
        while (running.unstarted_threads != 0) {
            thread = {start_thread(running), 0, nullptr, fiber};
            call(packed, std::index_sequence_for<Arguments...>{});
        }
    }

    static constexpr Kernel kernel = {run_threads, layout.parameters, count};
};

}  // namespace emulated
