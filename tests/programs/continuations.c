// Continuations on our requests and on the library's.
#include "error_counts.h"
#include "queues.h"

#include <pthread.h>
#include <stdatomic.h>

static MPI_Comm untagged;
#define EACH_COMM(comm) for (MPI_Comm comm = WORLD; comm != MPI_COMM_NULL; comm = comm == WORLD ? untagged : MPI_COMM_NULL)

static int count_call(int code, void *calls) {
  CHECK(code == MPI_SUCCESS);
  ++*(atomic_int *)calls;
  return MPI_SUCCESS;
}

static MPI_Request started(int flags, int max_poll) {
  MPI_Request made;
  MPIX_Continue_init(flags, max_poll, MPI_INFO_NULL, &made);
  MPI_Start(&made);
  return made;
}

static void finish(MPI_Request *continuations) {
  CHECK(MPI_Wait(continuations, IGNORE) == MPI_SUCCESS && *continuations != MPI_REQUEST_NULL);
  MPI_Request_free(continuations);
}

static bool is_done(MPI_Request *request) {
  int flag;
  MPI_Test(request, &flag, IGNORE);
  return flag;
}

// An empty message to this rank, which comes when the case sends it.
static void after_signal(MPI_Comm comm, int tag, MPIX_Continue_cb_function *callback, void *data, MPI_Request to) {
  MPI_Request request;
  MPI_Irecv(NULL, 0, MPI_BYTE, rank, tag, comm, &request);
  MPIX_Continue(&request, callback, data, MPIX_CONT_REQUESTS_FREE, IGNORE, to);
  CHECK(request == MPI_REQUEST_NULL);
}

static void give_signal(MPI_Comm comm, int tag) { MPI_Send(NULL, 0, MPI_BYTE, rank, tag, comm); }

struct arrival {
  struct buffer in;
  unsigned seed, calls;
  MPI_Request requests[4];
  MPI_Status statuses[4];
};

static int check_arrival(int code, void *data) {
  struct arrival *arrival = data;
  arrival->calls++;
  EACH(request, arrival->requests) CHECK(*request == MPI_REQUEST_NULL);
  check_status(&arrival->statuses[0], left, 7, arrival->in.size);
  check_status(&arrival->statuses[3], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
  if (on_device(arrival->in)) expect_on(other_stream, arrival->in, arrival->seed);
  else expect(arrival->in, arrival->seed);
  return code;
}

ROUTE_CASE(callback_sees_data_and_statuses) {
  struct arrival arrival = {.in = in, .seed = seed + 50, .requests[3] = MPI_REQUEST_NULL};
  MPI_Request continuations = started(0, 0);
  MPI_Irecv(BYTES(in), MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &arrival.requests[0]);
  produce_slowly(out, arrival.seed);
  MPI_Isend(BYTES(out), right, 7, WORLD, &arrival.requests[1]);
  MPI_Ibarrier(untagged, &arrival.requests[2]);
  MPIX_Continueall(4, arrival.requests, check_arrival, &arrival, 0, arrival.statuses, continuations);
  finish(&continuations);
  CHECK(arrival.calls == 1);
}

CASE(enqueued_and_collective_requests) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  MPI_Request continuations = started(0, 0), request;
  atomic_int calls = 0;
  block(stream);
  fill(out, 4);
  MPIX_Iallreduce_enqueuev(out.at, BYTES(in), MPI_BOR, WORLD, &request, ON(stream));
  MPIX_Continue(&request, count_call, &calls, 0, IGNORE, continuations);
  CHECK(!is_done(&continuations) && calls == 0);
  is_open = 1;
  finish(&continuations);
  CHECK(calls == 1);
  expect_on(other_stream, in, 4);
}

CASE(partitioned_requests) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  MPI_Request continuations = started(0, 0), requests[2];
  atomic_int calls = 0;
  produce(out, 5);
  MPI_Psend_init(out.at, 2, KIB / 2, MPI_BYTE, right, 0, WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(in.at, 2, KIB / 2, MPI_BYTE, left, 0, WORLD, MPI_INFO_NULL, &requests[1]);
  MPI_Startall(2, requests);
  MPI_Request send = requests[0];
  MPIX_Continueall(2, requests, count_call, &calls, MPIX_CONT_REQUESTS_FREE, MPI_STATUSES_IGNORE, continuations);
  MPI_Pready(1, send);
  CHECK(!is_done(&continuations));
  MPI_Pready(0, send);
  finish(&continuations);
  CHECK(calls == 1);
  expect_on(other_stream, in, 5);
}

CASE(flags_say_when_callbacks_run) {
  MPI_Request continuations, nothing = MPI_REQUEST_NULL;
  atomic_int calls = 0;
  MPIX_Continue_init(0, 0, MPI_INFO_NULL, &continuations);
  MPIX_Continue(&nothing, count_call, &calls, 0, IGNORE, continuations);
  CHECK(is_done(&continuations) && calls == 0);
  MPI_Start(&continuations);
  CHECK(is_done(&nothing) && calls == 1);
  MPIX_Continueall(0, NULL, count_call, &calls, 0, MPI_STATUSES_IGNORE, continuations);
  CHECK(calls == 2);
  MPIX_Continue(&nothing, count_call, &calls, MPIX_CONT_DEFER_COMPLETE, IGNORE, continuations);
  CHECK(calls == 2);
  finish(&continuations);
  CHECK(calls == 3);

  continuations = started(MPIX_CONT_POLL_ONLY, 2);
  for (int i = 0; i < 5; i++) MPIX_Continue(&nothing, count_call, &calls, 0, IGNORE, continuations);
  CHECK(is_done(&nothing) && calls == 3);
  CHECK(!is_done(&continuations) && calls == 5);
  CHECK(!is_done(&continuations) && calls == 7);
  CHECK(is_done(&continuations) && calls == 8);
  MPI_Request_free(&continuations);
}

CASE(in_every_wait) {
  MPI_Request requests[] = {started(MPIX_CONT_POLL_ONLY, 0), MPI_REQUEST_NULL};
  atomic_int calls = 0;
  EACH_COMM(comm) for (int kind = 0; kind < 3; kind++) {
    int before = calls, index = 0, count = 1;
    after_signal(comm, 1, count_call, &calls, requests[0]);
    MPI_Irecv(NULL, 0, MPI_BYTE, rank, 2, comm, &requests[1]);
    CHECK(!is_done(&requests[0]));
    give_signal(comm, 1);
    if (kind == 0) MPI_Waitany(2, requests, &index, IGNORE);
    if (kind == 1) MPI_Waitsome(2, requests, &count, &index, MPI_STATUSES_IGNORE);
    give_signal(comm, 2);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(index == 0 && count == 1 && calls == before + 1 && requests[1] == MPI_REQUEST_NULL);
    MPI_Start(&requests[0]);
  }
  finish(&requests[0]);
}

static int reply(int code, void *comm) {
  MPI_Send(NULL, 0, MPI_BYTE, right, 4, *(MPI_Comm *)comm);
  return code;
}

// What the call waits for comes only from a callback, whose request has been freed.
CASE(callbacks_run_while_other_calls_block) {
  EACH_COMM(comm) for (int kind = 0; kind < (comm == WORLD ? 3 : 1); kind++) {
    MPI_Request continuations = started(0, 0), request;
    after_signal(WORLD, 3, reply, &comm, continuations);
    MPI_Request_free(&continuations);
    give_signal(WORLD, 3);
    if (kind == 2) MPI_Probe(left, 4, comm, IGNORE);
    if (kind > 0) MPI_Recv(NULL, 0, MPI_BYTE, left, 4, comm, IGNORE);
    else MPI_Irecv(NULL, 0, MPI_BYTE, left, 4, comm, &request), MPI_Wait(&request, IGNORE);
    // The neighbour's callback may have come first.
    for (int flag, i = 0; i < 3; i++) MPI_Iprobe(left, 99, WORLD, &flag, IGNORE);
    MPI_Barrier(WORLD);
  }
}

struct chain {
  MPI_Request continuations, requests[2];
  int out, in, steps;
};

static int step_again(int code, void *data) {
  struct chain *chain = data;
  CHECK(chain->in == chain->out);
  if (++chain->out > chain->steps) return code;
  MPI_Startall(2, chain->requests);
  return MPIX_Continueall(2, chain->requests, step_again, chain, 0, MPI_STATUSES_IGNORE, chain->continuations);
}

CASE(callbacks_restart_persistent_requests) {
  EACH_COMM(comm) {
    struct chain chain = {started(0, 0), .steps = 200};
    MPI_Recv_init(&chain.in, 1, MPI_INT, left, 0, comm, &chain.requests[0]);
    MPI_Send_init(&chain.out, 1, MPI_INT, right, 0, comm, &chain.requests[1]);
    // Inactive requests count as complete.
    MPIX_Continueall(2, chain.requests, step_again, &chain, 0, MPI_STATUSES_IGNORE, chain.continuations);
    finish(&chain.continuations);
    CHECK(chain.in == chain.steps);
    EACH(request, chain.requests) MPI_Request_free(request);
  }
}

CASE(nested_and_cancelled) {
  EACH_COMM(comm) {
    MPI_Request inner = started(MPIX_CONT_POLL_ONLY, 0), outer = started(0, 0), request;
    MPI_Status status;
    atomic_int inner_calls = 0, outer_calls = 0;
    int is_cancelled;
    MPI_Irecv(NULL, 0, MPI_BYTE, left, 9, comm, &request);
    MPIX_Continue(&request, count_call, &inner_calls, 0, &status, inner);
    MPIX_Continue(&inner, count_call, &outer_calls, 0, IGNORE, outer);
    CHECK(!is_done(&outer) && inner_calls + outer_calls == 0);
    MPI_Cancel(&request);
    finish(&outer);
    MPI_Test_cancelled(&status, &is_cancelled);
    CHECK(is_cancelled && inner_calls == 1 && outer_calls == 1);
    MPI_Request_free(&inner);
  }
}

enum { MANY = 20000 };

CASE(many_at_once) {
  MPI_Request continuations = started(0, 0);
  atomic_int calls = 0;
  for (int i = 0; i < MANY; i++) after_signal(WORLD, 5, count_call, &calls, continuations);
  for (int i = 0; i < MANY; i++) give_signal(WORLD, 5);
  finish(&continuations);
  CHECK(calls == MANY);
}

enum { MOST_LINKS = 100000, MOST_SEARCHED = 3000 };

static struct link {
  MPI_Comm comm;
  int next_tag;
} links[MOST_LINKS];
static int length, links_run;

static int signal_next(int code, void *data) {
  struct link *link = data;
  if (++links_run < length) give_signal(link->comm, link->next_tag);
  return code;
}

// All are pending, and each completes only once the one before it has run. Quadratic time would meet the watchdog.
static void run_chain(MPI_Comm comm, int stride, bool is_apart) {
  static MPI_Request others[MOST_LINKS];
  MPI_Request continuations = started(0, 0);
  links_run = 0;
  for (int i = 0; i < length; i++) {
    MPI_Request own = is_apart ? started(0, 0) : continuations;
    links[i] = (struct link){comm, stride ? (i + stride) % length : 0};
    after_signal(comm, stride ? i : 0, signal_next, &links[i], own);
    if (is_apart) MPI_Request_free(&own);
    others[i] = MPI_REQUEST_NULL;
  }
  others[length - 1] = continuations;
  give_signal(comm, 0);
  MPI_Waitall(length, others, MPI_STATUSES_IGNORE);
  while (links_run < length) is_done(&others[0]);
  finish(&continuations);
}

CASE(long_chains) {
  length = setting("TEST_LINKS", 1000);
  CHECK(length <= MOST_LINKS);
  run_chain(WORLD, 38197, false);
  run_chain(WORLD, 38197, true);
  run_chain(untagged, 0, false);
  // MPI cannot say which of its requests is complete, so in any other order each link is a search.
  if (length > MOST_SEARCHED) length = MOST_SEARCHED;
  run_chain(untagged, 38197, false);
}

CASE(deeply_nested) {
  enum { DEPTH = 1000 };
  for (int flags = 0; flags <= MPIX_CONT_POLL_ONLY; flags += MPIX_CONT_POLL_ONLY) {
    MPI_Request outer = started(flags, 0);
    atomic_int calls = 0;
    after_signal(WORLD, 0, count_call, &calls, outer);
    for (int i = 1; i < DEPTH; i++) {
      MPI_Request inner = outer;
      outer = started(flags, 0);
      MPIX_Continue(&inner, count_call, &calls, MPIX_CONT_REQUESTS_FREE, IGNORE, outer);
    }
    give_signal(WORLD, 0);
    finish(&outer);
    CHECK(calls == DEPTH);
  }
}

static MPI_Request shared;
static atomic_int last_tag, threads_done;

static void *register_some(void *calls) {
  int tag = ++last_tag;
  for (int i = 0; i < 100; i++) EACH_COMM(comm) {
    after_signal(comm, tag, count_call, calls, shared);
    give_signal(comm, tag);
    is_done(&(MPI_Request){MPI_REQUEST_NULL});
  }
  threads_done++;
  return NULL;
}

CASE(from_threads) {
  pthread_t threads[3];
  atomic_int calls = 0;
  shared = started(0, 0);
  EACH(thread, threads) pthread_create(thread, NULL, register_some, &calls);
  while (threads_done < (int)LENGTH(threads)) MPI_Wait(&shared, IGNORE), MPI_Start(&shared), sched_yield();
  EACH(thread, threads) pthread_join(*thread, NULL);
  finish(&shared);
  CHECK(calls == 600);
}

static int note_class(int code, void *class) {
  *(int *)class = class_of(code);
  return MPI_SUCCESS;
}

static int fail(int code, void *unused) {
  (void)code, (void)unused;
  return MPI_ERR_IO;
}

static int fail_otherwise(int code, void *unused) { return fail(code, unused) ? MPI_ERR_NAME : code; }

static void expect_failed(MPI_Request continuations, void *data) {
  void *failed[2] = {NULL};
  int count = 2;
  MPIX_Continue_get_failed(continuations, &count, failed);
  CHECK(count == (data != NULL) && failed[0] == data);
}

CASE(failures) {
  MPI_Request continuations = started(0, 0), request;
  MPI_Status status;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  EACH_COMM(comm) for (int flags = 0; flags <= MPIX_CONT_INVOKE_FAILED; flags += MPIX_CONT_INVOKE_FAILED) {
    int class = -1, words[2] = {0}, word;
    MPI_Irecv(&word, 1, MPI_INT, left, 0, comm, &request);
    MPIX_Continue(&request, note_class, &class, flags, &status, continuations);
    MPI_Barrier(WORLD);
    MPI_Send(words, 2, MPI_INT, right, 0, comm);
    CHECK(class_of(MPI_Wait(&continuations, IGNORE)) == (flags ? MPI_SUCCESS : MPI_ERR_TRUNCATE));
    CHECK(class == (flags ? MPI_ERR_TRUNCATE : -1) && class_of(status.MPI_ERROR) == MPI_ERR_TRUNCATE);
    expect_failed(continuations, flags ? NULL : &class);
    MPI_Start(&continuations);
  }
  count_errors();
  MPIX_Continueall(0, NULL, fail, &status, 0, MPI_STATUSES_IGNORE, continuations);
  EXPECT_HANDLED(MPI_ERR_IO, MPI_Wait(&continuations, IGNORE));
  expect_failed(continuations, &status);
  MPI_Start(&continuations);
  MPIX_Continueall(0, NULL, fail, NULL, 0, MPI_STATUSES_IGNORE, continuations);
  MPIX_Continueall(0, NULL, fail_otherwise, NULL, 0, MPI_STATUSES_IGNORE, continuations);
  EXPECT_HANDLED(MPI_ERR_IO, MPI_Wait(&continuations, IGNORE));
  finish(&continuations);
}

static int wait_for_itself(int code, void *continuations) {
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPI_Wait(continuations, IGNORE));
  return code;
}

CASE(misuse) {
  MPI_Request continuations = started(0, 0), request, unused;
  atomic_int calls = 0;
  count_errors();
  MPI_Irecv(NULL, 0, MPI_BYTE, rank, 0, WORLD, &request);
  EXPECT_HANDLED(MPI_ERR_ARG, MPIX_Continue_init(64, 0, MPI_INFO_NULL, &unused));
  EXPECT_HANDLED(MPI_ERR_ARG, MPIX_Continue_init(0, -5, MPI_INFO_NULL, &unused));
  EXPECT_HANDLED(MPI_ERR_ARG, MPIX_Continue(&request, NULL, NULL, 0, IGNORE, continuations));
  EXPECT_HANDLED(MPI_ERR_ARG, MPIX_Continueall(-1, &request, count_call, &calls, 0, IGNORE, continuations));
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPIX_Continue(&request, count_call, &calls, 0, IGNORE, request));
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPIX_Continue(&continuations, count_call, &calls, 0, IGNORE, continuations));
  EXPECT_HANDLED(MPI_ERR_REQUEST, MPIX_Wait_enqueuev(&continuations, IGNORE, ON(stream)));
  MPIX_Continue(&request, wait_for_itself, &continuations, 0, IGNORE, continuations);
  give_signal(WORLD, 0);
  finish(&continuations);
  CHECK(calls == 0 && request == MPI_REQUEST_NULL);
  MPIX_Continue_init(0, 0, MPI_INFO_NULL, &continuations);
  MPIX_Continueall(0, NULL, count_call, &calls, 0, IGNORE, continuations);
}

int main(int argc, char **argv) {
  thread_level = MPI_THREAD_MULTIPLE;
  start_warm();
  untagged = returning(duplicate_in_mode(WORLD, "off"));
  return run_cases(argc, argv, finish_case);
}
