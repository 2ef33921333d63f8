// Which receive gets which message: order, wildcards, probes and communicators. Needs three ranks.
#include "harness.h"

#define COUNT ((int)LENGTH(routes))
#define ROOM (MIB + 100)

static MPI_Request sends[COUNT];
static MPI_Status statuses[COUNT];

// One message on each route; message `i` has seed `i + 1`.
static void send_one_per_route(int tag_step) {
  struct buffer out[COUNT];
  for (int i = 0; i < COUNT; i++) produce(out[i] = scratch(routes[i].from, routes[i].size), i + 1);
  for (int i = 0; i < COUNT; i++) MPI_Isend(BYTES(out[i]), right, i * tag_step, WORLD, &sends[i]);
}

static void check_message(int i, struct buffer in, const MPI_Status *status, int tag) {
  check_status(status, left, tag, routes[i].size);
  expect(slice(in, 0, routes[i].size), i + 1);
}

static void receive_in_order(bool posted_first) {
  struct buffer in[COUNT];
  MPI_Request receives[COUNT];
  for (int i = 0; i < COUNT; i++) in[i] = scratch(routes[i].to, ROOM);
  if (!posted_first) {
    send_one_per_route(0);
    MPI_Barrier(WORLD);
  }
  for (int i = 0; i < COUNT; i++)
    MPI_Irecv(BYTES(in[i]), i % 2 ? MPI_ANY_SOURCE : left, i % 3 ? 0 : MPI_ANY_TAG, WORLD, &receives[i]);
  if (posted_first) {
    MPI_Barrier(WORLD);
    send_one_per_route(0);
  }
  for (int i = COUNT - 1; i >= 0; i--) {
    MPI_Wait(&receives[i], statuses);
    check_message(i, in[i], statuses, 0);
  }
  MPI_Waitall(COUNT, sends, statuses);
}

CASE(order_of_unexpected_messages) { receive_in_order(false); }
CASE(order_of_posted_receives) { receive_in_order(true); }

static void receive_each(void (*receive)(int i, struct buffer in)) {
  send_one_per_route(1);
  for (int i = 0; i < COUNT; i++) {
    // The last is taken first, from behind the others.
    int chosen = (i + COUNT - 1) % COUNT;
    struct buffer in = scratch(routes[chosen].to, ROOM);
    receive(chosen, in);
    check_message(chosen, in, statuses, chosen);
  }
  MPI_Waitall(COUNT, sends, statuses);
}

#define PROBE_CASE(name) \
  static void receive_by_##name(int i, struct buffer in); \
  CASE(name) { receive_each(receive_by_##name); } \
  static void receive_by_##name(int i, struct buffer in)

static int tag_or_any(int i) { return i == COUNT - 1 ? i : MPI_ANY_TAG; }

static void receive_probed(int i, struct buffer in) {
  check_status(statuses, left, i, routes[i].size);
  MPI_Recv(BYTES(in), statuses->MPI_SOURCE, statuses->MPI_TAG, WORLD, statuses);
}

// A message that a matched probe took is hidden from every other probe.
static void check_taken(int i) {
  int found;
  check_status(statuses, left, i, routes[i].size);
  MPI_Iprobe(left, i, WORLD, &found, MPI_STATUS_IGNORE);
  CHECK(!found);
  memset(statuses, 0, sizeof *statuses);
}

PROBE_CASE(probe) {
  MPI_Probe(MPI_ANY_SOURCE, tag_or_any(i), WORLD, statuses);
  receive_probed(i, in);
}

PROBE_CASE(immediate_probe) {
  for (int found = 0; !found; sched_yield()) MPI_Iprobe(left, tag_or_any(i), WORLD, &found, statuses);
  receive_probed(i, in);
}

PROBE_CASE(matched_probe) {
  MPI_Message message;
  MPI_Mprobe(MPI_ANY_SOURCE, tag_or_any(i), WORLD, &message, statuses);
  check_taken(i);
  MPI_Mrecv(BYTES(in), &message, statuses);
  CHECK(message == MPI_MESSAGE_NULL);
}

PROBE_CASE(immediate_matched_probe) {
  MPI_Message message;
  MPI_Request request;
  for (int found = 0; !found; sched_yield()) MPI_Improbe(left, tag_or_any(i), WORLD, &found, &message, statuses);
  check_taken(i);
  MPI_Imrecv(BYTES(in), &message, &request);
  CHECK(message == MPI_MESSAGE_NULL);
  MPI_Wait(&request, statuses);
}

CASE(probe_of_no_process) {
  MPI_Message message;
  MPI_Probe(MPI_PROC_NULL, 0, WORLD, statuses);
  check_status(statuses, MPI_PROC_NULL, MPI_ANY_TAG, 0);
  MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, statuses);
  CHECK(message == MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(NULL, 0, MPI_BYTE, &message, statuses);
  check_status(statuses, MPI_PROC_NULL, MPI_ANY_TAG, 0);
}

ROUTE_CASE(probe_misses_a_message_that_has_a_receive) {
  int found;
  MPI_Irecv(BYTES(in), left, 0, WORLD, sends);
  MPI_Send(BYTES(out), right, 0, WORLD);
  MPI_Barrier(WORLD);
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
  CHECK(!found);
  MPI_Wait(sends, MPI_STATUS_IGNORE);
  expect(in, seed);
  MPI_Barrier(WORLD);
}

CASE(many_senders_to_a_wildcard) {
  struct buffer buffer = scratch(rank == 1 ? HOST : DEVICE, 2 * KIB);
  int next[16] = {0};
  for (int tag = 0; rank != 0 && tag < 50; tag++) {
    produce(buffer, 100 * rank + tag);
    MPI_Send(BYTES(buffer), 0, tag, WORLD);
  }
  for (int i = 0; rank == 0 && i < 50 * (ranks - 1); i++) {
    MPI_Recv(BYTES(buffer), MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, statuses);
    CHECK(statuses->MPI_TAG == next[statuses->MPI_SOURCE]++);
    expect(buffer, 100 * statuses->MPI_SOURCE + statuses->MPI_TAG);
    synchronize();
  }
}

// The ranks are reversed in one communicator, and the largest tag is used in all.
CASE(communicators_do_not_mix) {
  MPI_Comm comms[3] = {WORLD};
  struct buffer in = scratch(DEVICE, KIB);
  int *largest_tag, found;
  MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &largest_tag, &found);
  MPI_Comm_dup(WORLD, &comms[1]);
  MPI_Comm_split(WORLD, 0, -rank, &comms[2]);
  for (int i = 0; i < 3; i++) {
    struct buffer out = scratch(DEVICE, KIB);
    produce(out, 1 + i + 10 * rank);
    MPI_Isend(BYTES(out), i == 2 ? ranks - 1 - right : right, *largest_tag, comms[i], &sends[i]);
  }
  for (int i = 2; i >= 0; i--) {
    MPI_Recv(BYTES(in), MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], statuses);
    check_status(statuses, i == 2 ? ranks - 1 - left : left, *largest_tag, in.size);
    expect(in, 1 + i + 10 * left);
    synchronize();
  }
  MPI_Waitall(3, sends, statuses);
  MPI_Comm_free(&comms[1]);
  MPI_Comm_free(&comms[2]);
}

static void shift_host_number(MPI_Comm comm, int to, int from, int expected) {
  int received = -1;
  MPI_Sendrecv(&rank, 1, MPI_INT, to, 0, &received, 1, MPI_INT, from, 0, comm, MPI_STATUS_IGNORE);
  CHECK(received == expected);
}

// MPI reuses the handle of a freed communicator, here for one in another order, or one that is not rerouted.
CASE(handle_reused) {
  for (int i = 0; i < 24; i++) {
    MPI_Comm comm;
    if (i % 6 == 5) comm = duplicate_in_mode(WORLD, "off");
    else if (i % 2) {
      MPI_Comm_idup(WORLD, &comm, sends);
      MPI_Wait(sends, MPI_STATUS_IGNORE);
    } else MPI_Comm_split(WORLD, 0, -rank, &comm);
    shift_host_number(comm, i % 2 ? right : ranks - 1 - right, MPI_ANY_SOURCE, left);
    MPI_Comm_free(&comm);
  }
}

// MPI builds it with messages of its own on the tagged WORLD.
CASE(intercommunicator) {
  MPI_Comm half, bridge, merged;
  MPI_Comm_split(WORLD, rank == 0, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, rank == 0, 9, &bridge);
  if (rank < 2) shift_host_number(bridge, 0, 0, 1 - rank);
  MPI_Intercomm_merge(bridge, rank != 0, &merged);
  shift_host_number(merged, right, left, left);
  MPI_Comm_free(&merged);
  MPI_Comm_free(&bridge);
  MPI_Comm_free(&half);
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
