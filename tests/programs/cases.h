// Named cases, chosen by argv. With no argument a program runs all of its cases.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <mpi.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define HAS_MPI_4_CALLS (MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5)
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define EACH(item, array) for (__typeof__(&*(array)) item = (array); item < (array) + LENGTH(array); item++)

#define FAIL(format, ...) \
  (fprintf(stderr, "FAILED %s, rank %d: " format "\n", current_case, rank, __VA_ARGS__), _exit(1))
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s:%d: %s", __FILE__, __LINE__, #condition))

#define CASE(name) \
  static void name(void); \
  __attribute__((constructor)) static void list_##name(void) { \
    cases[case_count++] = (struct test_case){#name, name}; \
  } \
  static void name(void)

static struct test_case {
  const char *name;
  void (*run)(void);
} cases[32];
static int case_count;
static const char *current_case = "start";
static int thread_level = MPI_THREAD_FUNNELED;

// The ranks form a ring. With two of them, `left` and `right` are both `peer`.
static int rank, ranks, left, right, peer;

static inline unsigned setting(const char *variable, unsigned fallback) {
  const char *text = getenv(variable);
  return text ? (unsigned)atoi(text) : fallback;
}

static inline bool has_onstream(void) { return !getenv("TEST_WITHOUT_ONSTREAM"); }

static inline unsigned delay_ms(void) { return setting("TEST_DELAY_MS", 100); }

static inline void delay_rank(int late) {
  if (rank == late) usleep(1000 * delay_ms());
}

static inline void check_status(const MPI_Status *status, int source, int tag, size_t bytes) {
  int count, cancelled;
  MPI_Get_count(status, MPI_BYTE, &count);
  MPI_Test_cancelled(status, &cancelled);
  if (status->MPI_SOURCE != source || status->MPI_TAG != tag || (size_t)count != bytes || cancelled)
    FAIL("status has source %d, tag %d, %d bytes, cancelled %d; expected %d, %d, %zu", status->MPI_SOURCE,
         status->MPI_TAG, count, cancelled, source, tag, bytes);
}

// The caller frees it.
static inline MPI_Info mode_info(const char *mode) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "onstream_mode", mode);
  return info;
}

static inline MPI_Comm duplicate_in_mode(MPI_Comm parent, const char *mode) {
  MPI_Comm comm;
  MPI_Info info = mode_info(mode);
  MPI_Comm_dup_with_info(parent, info, &comm);
  MPI_Info_free(&info);
  return comm;
}

static inline void find_neighbours(void) {
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  left = (rank + ranks - 1) % ranks;
  right = peer = (rank + 1) % ranks;
}

static inline void start_mpi(void) {
  int provided;
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
  MPI_Init_thread(NULL, NULL, thread_level, &provided);
  CHECK(provided >= thread_level);
  find_neighbours();
}

static inline int finish_mpi(void) {
  MPI_Finalize();
  if (rank == 0) puts("passed");
  return 0;
}

static inline const struct test_case *find_case(const char *name) {
  int i = 0;
  while (i < case_count && strcmp(cases[i].name, name) != 0) i++;
  if (i == case_count) FAIL("no case is called %s", name);
  return &cases[i];
}

static inline int run_cases(int argc, char **argv, void (*after_each)(void)) {
  for (int i = 0; i < (argc > 1 ? argc - 1 : case_count); i++) {
    const struct test_case *chosen = argc > 1 ? find_case(argv[i + 1]) : &cases[i];
    current_case = chosen->name;
    if (rank == 0) printf("case %s\n", current_case);
    chosen->run();
    if (after_each) after_each();
    MPI_Barrier(WORLD);
  }
  return finish_mpi();
}

static inline int run_host_cases(int argc, char **argv) {
  start_mpi();
  return run_cases(argc, argv, NULL);
}
