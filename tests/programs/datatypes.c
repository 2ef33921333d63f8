// Derived datatypes in host and device memory. MPI's own pack and unpack, on the host, say what is right.
#include "mirrors.h"

#define SPAN (4 * MIB)
// Buffers are passed this far in, to leave room for negative displacements.
#define ORIGIN (4 * KIB)

struct layout {
  MPI_Datatype type;
  int count;
};

static struct layout committed(MPI_Datatype type, int count) {
  MPI_Type_commit(&type);
  return (struct layout){type, count};
}

static struct layout plain(MPI_Datatype type, int count) { return (struct layout){type, count}; }

static size_t reach(struct layout layout) {
  MPI_Aint lower, extent, true_lower, true_extent;
  MPI_Type_get_extent(layout.type, &lower, &extent);
  MPI_Type_get_true_extent(layout.type, &true_lower, &true_extent);
  return 2 * ORIGIN + layout.count * extent + true_extent;
}

// Both layouts hold the same sequence of basic types. Whole buffers are compared, so gaps are too.
static void transfer(struct layout from, struct layout to) {
  struct buffer source = scratch(HOST, reach(from)), expected = scratch(HOST, reach(to));
  char *packed = malloc(SPAN);
  int packed_bytes = 0, position = 0, count;
  fill(source, 1);
  MPI_Pack(source.at + ORIGIN, from.count, from.type, packed, SPAN, &packed_bytes, WORLD);
  MPI_Unpack(packed, packed_bytes, &position, expected.at + ORIGIN, to.count, to.type, WORLD);
  for (int kinds = 0; kinds < 4; kinds++) {
    struct buffer out = scratch(kinds & 1 ? DEVICE : HOST, source.size),
                  in = scratch(kinds & 2 ? DEVICE : HOST, expected.size);
    MPI_Status status;
    if (on_device(out)) lag(stream);
    produce(out, 1);
    MPI_Sendrecv(out.at + ORIGIN, from.count, from.type, right, 0, in.at + ORIGIN, to.count, to.type, left, 0, WORLD,
                 &status);
    MPI_Get_count(&status, to.type, &count);
    CHECK(count == (packed_bytes ? to.count : 0));
    expect_same(on_device(in) ? "device memory" : "host memory", in, expected);
  }
  free(packed);
}

static struct layout column(int rows, int width, int stride) {
  MPI_Datatype type;
  MPI_Type_vector(rows, width, stride, MPI_DOUBLE, &type);
  return committed(type, 1);
}

CASE(vector) { transfer(column(100, 1, 7), column(50, 2, 3)); }
CASE(vector_to_contiguous) { transfer(column(100, 3, 7), plain(MPI_DOUBLE, 300)); }
CASE(contiguous_to_vector) { transfer(plain(MPI_DOUBLE, 300), column(100, 3, 7)); }
CASE(large_vector) { transfer(column(300, 500, 600), column(500, 300, 301)); }
CASE(backward_vector) { transfer(column(20, 1, -2), plain(MPI_DOUBLE, 20)); }
CASE(empty_type) { transfer(column(0, 1, 1), column(0, 1, 1)); }
CASE(padded_pairs) { transfer(plain(MPI_DOUBLE_INT, 30), plain(MPI_DOUBLE_INT, 30)); }
CASE(pairs_with_an_inner_gap) { transfer(plain(MPI_SHORT_INT, 30), plain(MPI_SHORT_INT, 30)); }

static struct layout face(int x) {
  MPI_Datatype type;
  MPI_Type_create_subarray(3, (int[]){10, 12, 14}, (int[]){8, 10, 1}, (int[]){1, 1, x}, MPI_ORDER_C, MPI_FLOAT, &type);
  return committed(type, 1);
}

CASE(subarray) { transfer(face(1), face(13)); }

CASE(structure) {
  MPI_Datatype type;
  MPI_Type_create_struct(3, (int[]){1, 3, 2}, (MPI_Aint[]){-16, 1, 24}, (MPI_Datatype[]){MPI_INT, MPI_CHAR, MPI_DOUBLE},
                         &type);
  struct layout layout = committed(type, 9);
  transfer(layout, layout);
}

// The next three have no gaps, or none within an element, and still are not a plain run of bytes.
CASE(permuted) {
  MPI_Datatype type;
  MPI_Type_create_indexed_block(4, 1, (int[]){3, 1, 2, 0}, MPI_INT, &type);
  struct layout layout = committed(type, 5);
  transfer(layout, plain(MPI_INT, 20));
  transfer(plain(MPI_INT, 20), layout);
}

CASE(displaced) {
  MPI_Datatype type;
  MPI_Type_create_hindexed(1, (int[]){10}, (MPI_Aint[]){40}, MPI_INT, &type);
  struct layout layout = committed(type, 2);
  transfer(layout, plain(MPI_INT, 20));
  transfer(plain(MPI_INT, 20), layout);
}

CASE(resized) {
  MPI_Datatype type;
  MPI_Type_create_resized(MPI_INT, 0, 12, &type);
  transfer(committed(type, 20), plain(MPI_INT, 20));
}

// MPI gives a freed type's handle to the next one, whose shape differs.
CASE(handle_reused) {
  for (int stride = 1; stride <= 3; stride++) {
    struct layout layout = column(10, 1, stride);
    transfer(layout, layout);
    MPI_Type_free(&layout.type);
  }
}

static const enum memory memories[] = {HOST, DEVICE};

// The message ends inside the second of four blocks, and the type is freed while the receive is open.
CASE(short_message_into_a_freed_vector) {
  EACH(memory, memories) {
    struct buffer out = scratch(*memory, 24), in = scratch(*memory, 128);
    struct layout layout = column(4, 2, 4), same = column(4, 2, 4);
    MPI_Request request;
    MPI_Status status;
    int count, elements;
    fill(slice(out, 0, 16), 1);
    produce(tail(out, 16), 2);
    MPI_Irecv(in.at, 1, layout.type, left, 0, WORLD, &request);
    MPI_Type_free(&layout.type);
    MPI_Send(out.at, 3, MPI_DOUBLE, right, 0, WORLD);
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, same.type, &count);
    MPI_Get_elements(&status, same.type, &elements);
    CHECK(count == MPI_UNDEFINED && elements == 3);
    expect(slice(in, 0, 16), 1);
    expect(slice(in, 16, 16), BLANK);
    expect(slice(in, 32, 8), 2);
    expect(tail(in, 40), BLANK);
  }
}

// Two open receives own alternate elements of one array, so neither may write back the other's.
CASE(interleaved_receives) {
  EACH(memory, memories) {
    struct buffer out = scratch(*memory, 160), in = scratch(*memory, 160);
    struct layout alternate = column(10, 1, 2);
    MPI_Request requests[4];
    MPI_Status statuses[4];
    produce(out, 1);
    for (int i = 0; i < 2; i++) MPI_Irecv(in.at + 8 * i, 1, alternate.type, left, i, WORLD, &requests[i]);
    for (int i = 0; i < 2; i++) MPI_Isend(out.at + 8 * i, 1, alternate.type, right, i, WORLD, &requests[2 + i]);
    MPI_Waitall(4, requests, statuses);
    expect(in, 1);
  }
}

CASE(absolute_addresses) {
  EACH(memory, memories) {
    struct buffer first = scratch(*memory, 100), second = scratch(*memory, 100), in = scratch(*memory, 200);
    MPI_Datatype type;
    MPI_Aint addresses[2];
    MPI_Get_address(first.at, &addresses[0]);
    MPI_Get_address(second.at, &addresses[1]);
    MPI_Type_create_hindexed_block(2, 100, addresses, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    fill(first, 1);
    produce_slowly(second, 2);
    MPI_Sendrecv(MPI_BOTTOM, 1, type, right, 0, BYTES(in), left, 0, WORLD, MPI_STATUS_IGNORE);
    expect(slice(in, 0, 100), 1);
    expect(tail(in, 100), 2);
  }
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
