// What the tests of the proposals share.
#pragma once
#include "error_counts.h"
#include "queues.h"

#define REFUSED(class, call) EXPECT_HANDLED(class, RETURNS(class, call))
// For a call on another communicator than the world, which has been made to return its errors.
#define RETURNS(class, call) CHECK(class_of(call) == (class))

static inline MPI_Datatype uncommitted_type(void) {
  MPI_Datatype type;
  MPI_Type_vector(2, 1, 2, MPI_BYTE, &type);
  return type;
}

// The caller frees it.
static inline MPI_Info stream_info(const char *key, CUstream queue) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPIX_Info_set_hex(info, key, &queue, sizeof queue);
  return info;
}

static inline MPIX_Stream gpu_stream(CUstream queue) {
  MPIX_Stream made;
  MPI_Info info = stream_info("value", queue);
  MPI_Info_set(info, "type", "cudaStream_t");
  MPIX_Stream_create(info, &made);
  MPI_Info_free(&info);
  return made;
}

// The communicator is left with the only reference to its stream.
static inline MPI_Comm stream_comm(CUstream queue) {
  MPI_Comm comm;
  MPIX_Stream made = gpu_stream(queue);
  MPIX_Stream_comm_create(WORLD, made, &comm);
  MPIX_Stream_free(&made);
  CHECK(made == MPIX_STREAM_NULL);
  return comm;
}

static inline MPI_Comm bound_comm(CUstream queue) {
  MPI_Comm comm;
  MPI_Info info = stream_info("onstream_stream", queue);
  MPI_Comm_dup_with_info(WORLD, info, &comm);
  MPI_Info_free(&info);
  return comm;
}

// Gives a buffer its payload only once the stream has lagged, so that a message that does not wait for it is wrong.
static inline void fill_late(struct buffer out, unsigned seed) {
  lag(stream);
  write_on(stream, out, seed);
}

// A case whose body passes `out`, which will hold `seed`, to the right and `in` from the left.
#define RING_CASE(name) \
  static void name##_body(struct buffer out, struct buffer in); \
  CASE(name) { on_each_memory(name##_body); } \
  static void name##_body(struct buffer out, struct buffer in)

static inline void on_each_memory(void (*body)(struct buffer out, struct buffer in)) {
  static const struct route few[] = {{DEVICE, DEVICE, 100}, {DEVICE, DEVICE, MIB + 100}, {HOST, HOST, 100 * KIB}};
  EACH(route, few) {
    struct buffer out = scratch(route->from, route->size), in = scratch(route->to, route->size);
    fill_late(out, 1 + rank);
    body(out, in);
    check_on(stream, in, 1 + left);
  }
}
