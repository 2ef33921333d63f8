// What the tests of enqueued operations share.
#pragma once
#include "harness.h"

#include <onstream.h>

#define IGNORE MPI_STATUS_IGNORE
#define ON(queue) MPIX_QUEUE_CUDA_STREAM, &(queue)
// More calls in a row than a stream needs before its operations run ahead of it.
#define STREAK 12

struct host_work {
  struct buffer buffer;
  unsigned seed, line;
};

static inline void fill_from_stream(void *data) {
  struct host_work *work = data;
  if (work->line) expect_at(work->line, work->buffer, work->seed);
  else fill(work->buffer, work->seed);
}

// A line says that the buffer is checked. The record is never freed, since a graph may use it again.
static inline void in_order(CUstream queue, struct buffer buffer, unsigned seed, unsigned line) {
  if (on_device(buffer)) return line ? verify_at(line, queue, buffer, seed) : fill_on(queue, buffer, seed);
  struct host_work *work = malloc(sizeof *work);
  *work = (struct host_work){buffer, seed, line};
  CU(cuLaunchHostFunc(queue, fill_from_stream, work));
}

// These take any memory.
#define write_on(queue, buffer, seed) in_order(queue, buffer, seed, 0)
#define check_on(queue, buffer, seed) in_order(queue, buffer, seed, __LINE__)

static inline void shift_on(CUstream queue, struct buffer out, struct buffer in, int tag) {
  MPIX_Sendrecv_enqueuev(BYTES(out), right, tag, BYTES(in), left, tag, WORLD, MPI_STATUS_IGNORE, ON(queue));
}

static inline void begin_streak(void) {
  struct buffer out = scratch(DEVICE, 64), in = scratch(DEVICE, 64);
  for (int i = 0; i < STREAK; i++) shift_on(stream, out, in, 99);
  synchronize();
}

static volatile int is_open;

static inline void wait_until_open(void *unused) {
  (void)unused;
  while (!is_open) sched_yield();
}

// The stream stands until the case sets `is_open`.
static inline void block(CUstream queue) {
  is_open = 0;
  CU(cuLaunchHostFunc(queue, wait_until_open, NULL));
}
