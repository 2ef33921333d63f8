// A buffer beside a copy on the host of what it must hold. Whole buffers are compared, so gaps are too.
#pragma once
#include "harness.h"

struct mirror {
  struct buffer actual, expected;
};

// Freeing waits for the GPU and for peers, so buffers are kept for the next use.
static _Thread_local struct spare {
  struct buffer buffer;
  bool taken;
} spares[512];

static inline struct buffer borrow(enum memory memory, size_t size) {
  EACH(spare, spares) {
    if (!spare->buffer.at) spare->buffer = allocate(memory, round_up(size, 64 * KIB));
    if (spare->taken || spare->buffer.memory != memory || spare->buffer.size < size) continue;
    spare->taken = true;
    return slice(spare->buffer, 0, size);
  }
  FAIL("all %zu spare buffers are in use", LENGTH(spares));
}

static inline void give_back(struct buffer buffer) {
  EACH(spare, spares)
    if (spare->buffer.at == buffer.at) spare->taken = false;
}

static inline struct mirror new_mirror(enum memory memory, size_t size) {
  return (struct mirror){borrow(memory, size), borrow(HOST, size)};
}

static inline void drop_mirror(struct mirror mirror) {
  give_back(mirror.actual);
  give_back(mirror.expected);
}

// The caller synchronises `stream` before MPI may use the buffer.
static inline void upload(struct buffer to, const void *from) {
  if (on_device(to)) CU(cuMemcpyHtoDAsync(ADDRESS(to), from, to.size, stream));
  else memcpy(to.at, from, to.size);
}

// The caller gives the copy back.
static inline struct buffer copy_to_host(struct buffer from) {
  struct buffer copy = borrow(HOST, from.size);
  if (on_device(from)) CU(cuMemcpyDtoH(copy.at, ADDRESS(from), from.size));
  else memcpy(copy.at, from.at, from.size);
  return copy;
}

static inline void expect_same(const char *what, struct buffer actual, struct buffer expected) {
  struct buffer copy = actual.memory == HOST ? actual : copy_to_host(actual);
  if (memcmp(copy.at, expected.at, expected.size) != 0) {
    size_t i = 0;
    while (copy.at[i] == expected.at[i]) i++;
    FAIL("%s: byte %zu of %zu is %02hhx, not %02hhx", what, i, expected.size, copy.at[i], expected.at[i]);
  }
  if (actual.memory != HOST) give_back(copy);
}
