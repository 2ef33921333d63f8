// Makes communicators in every way, passes one message per rank on each, and prints the mode that took effect.
// It never loads the CUDA driver.
#include "cases.h"

#include <dlfcn.h>

static void pass_round_ring(MPI_Comm comm) {
  int me, size, from = -1;
  MPI_Comm_rank(comm, &me);
  MPI_Comm_size(comm, &size);
  MPI_Sendrecv(&me, 1, MPI_INT, (me + 1) % size, 0, &from, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
  CHECK(from == (me + size - 1) % size);
}

static void use(const char *id, MPI_Comm comm) {
  MPI_Info info;
  char mode[MPI_MAX_INFO_VAL + 1] = "off";
  int found;
  pass_round_ring(comm);
  MPI_Comm_get_info(comm, &info);
  MPI_Info_get(info, "onstream_mode", MPI_MAX_INFO_VAL, mode, &found);
  MPI_Info_free(&info);
  if (rank == 0) printf("mode %s %s\n", id, mode);
}

static void use_and_free(const char *id, MPI_Comm comm) {
  use(id, comm);
  MPI_Comm_free(&comm);
  CHECK(comm == MPI_COMM_NULL);
}

static MPI_Comm duplicate(MPI_Comm parent) {
  MPI_Comm comm;
  MPI_Comm_dup(parent, &comm);
  return comm;
}

static MPI_Comm with_mode_set(MPI_Comm comm, const char *mode) {
  MPI_Info info = mode_info(mode);
  MPI_Comm_set_info(comm, info);
  MPI_Info_free(&info);
  return comm;
}

static MPI_Comm ring_graph(MPI_Info info) {
  MPI_Comm comm;
  int weight = 1;
  MPI_Dist_graph_create_adjacent(WORLD, 1, &left, &weight, 1, &right, &weight, info, 0, &comm);
  return comm;
}

CASE(world) { use("world", WORLD); }

CASE(info_keys) {
  MPI_Comm comm, tagged = duplicate_in_mode(WORLD, "auto");
  MPI_Info info = mode_info("keep-syncs");
  use_and_free("world/dup:0/dup:0", duplicate(tagged));
  use_and_free("world/dup:0/dup:1", duplicate_in_mode(tagged, "off"));
  use_and_free("world/dup:0", tagged);
  use_and_free("world/dup:1", with_mode_set(duplicate(WORLD), "auto"));
  use_and_free("world/dup:2", with_mode_set(duplicate(WORLD), "off"));
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, info, &comm);
  use_and_free("world/split_type:0", comm);
  use_and_free("world/dist_graph:0", ring_graph(info));
  MPI_Info_free(&info);
  use("world", WORLD);
}

// Only two of the ranks know of the traffic, and the message is still unreceived when the mode is set.
static void set_mode_after_traffic(const char *mode) {
  MPI_Comm comm = duplicate(WORLD);
  MPI_Request request = MPI_REQUEST_NULL;
  int value = rank;
  if (rank == 1) MPI_Isend(&value, 1, MPI_INT, 0, 1, comm, &request);
  with_mode_set(comm, mode);
  if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 1, comm, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(rank > 1 || value == 1);
  use_and_free("world/dup:0", comm);
}

CASE(tag_after_traffic) { set_mode_after_traffic("auto"); }
CASE(untag_after_traffic) { set_mode_after_traffic("off"); }
CASE(misspelt_value) { use_and_free("world/dup:0", duplicate_in_mode(WORLD, "atuo")); }
CASE(disagree_on_tagging) { use_and_free("world/dup:0", duplicate_in_mode(WORLD, rank ? "off" : "auto")); }
CASE(disagree_on_syncs) { use_and_free("world/dup:0", duplicate_in_mode(WORLD, rank ? "keep-syncs" : "auto")); }

CASE(every_constructor) {
  MPI_Comm comm, grid;
  MPI_Group group;
  int periodic = 1, ends[] = {1, 2}, edges[] = {1, 0};
  CHECK(ranks == 2);
  use("world", WORLD);
  use("self", MPI_COMM_SELF);
  use_and_free("self/dup:0", duplicate(MPI_COMM_SELF));
  use_and_free("world/dup:0", duplicate(WORLD));
  use_and_free("world/dup:1", duplicate(WORLD));
  MPI_Comm_split(WORLD, 0, -rank, &comm);
  use_and_free("world/split:0", comm);
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
  use_and_free("world/split_type:0", comm);
  MPI_Comm_group(WORLD, &group);
  MPI_Comm_create(WORLD, group, &comm);
  use_and_free("world/create:0", comm);
  MPI_Comm_create_group(WORLD, group, 5, &comm);
  use_and_free("world/create_group:0", comm);
  MPI_Group_free(&group);
  MPI_Cart_create(WORLD, 1, &ranks, &periodic, 0, &grid);
  MPI_Cart_sub(grid, &periodic, &comm);
  use_and_free("world/cart:0/cart_sub:0", comm);
  use_and_free("world/cart:0", grid);
  MPI_Graph_create(WORLD, 2, ends, edges, 0, &comm);
  use_and_free("world/graph:0", comm);
  use_and_free("world/dist_graph:0", ring_graph(MPI_INFO_NULL));
}

// A rank that is left out of one communicator must still count it, or the ranks' ids drift apart.
CASE(rank_left_out) {
  MPI_Comm comm;
  MPI_Comm_split(WORLD, rank == 1 ? MPI_UNDEFINED : 0, 0, &comm);
  if (comm != MPI_COMM_NULL) use_and_free("world/split:0", comm);
  MPI_Comm_split(WORLD, 0, 0, &comm);
  use_and_free("world/split:1", comm);
}

CASE(halves) {
  MPI_Comm comm;
  MPI_Comm_split(WORLD, rank % 2, 0, &comm);
  use_and_free("world/split:0", comm);
}

// Programs probe for a driver like this, and carry on without one.
CASE(no_driver) {
  int (*initialise)(unsigned) = dlsym(RTLD_DEFAULT, "cuInit");
  CHECK(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
  CHECK(!initialise || initialise(0) != 0);
}

int main(int argc, char **argv) { return run_host_cases(argc, argv); }
