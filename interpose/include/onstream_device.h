/* What kernels may call on an MPIX_Prequest. It needs no mpi.h. Each function is for one thread, and
 * returns 0 or else 1. The other threads' work on a partition must be visible to that thread. */
#ifndef ONSTREAM_DEVICE_H
#define ONSTREAM_DEVICE_H

/* The address of device memory, which only the functions below may use. */
typedef void *MPIX_Prequest;
#define MPIX_PREQUEST_NULL ((MPIX_Prequest)0)

#ifdef __CUDACC__
/* All of this mirrors the library's engine, so kernels must be compiled again for another release. */
namespace onstream_device {

typedef unsigned long long Word;
typedef volatile Word Shared;

/* In pinned memory. Each flag holds the last round that raised it. */
struct Partition { Shared ready, copied, done, seen; };
struct Host { Shared started, cleared, peer, peer_buffer, failed, misuse, ticket, padding; };

struct Handle {
  Host *host;
  const volatile unsigned *job_failed;
  char *buffer;
  Word partition_bytes, partitions, traits;
  Word *tickets;
  Shared round, cleared;
  /* Set once, so a stale copy only costs a look at the host. */
  Word peer, peer_buffer;
};

enum Trait { TAKES_MARKS = 1, SHOWS_STARTS = 2, IS_TRIGGERED = 4, START_MARKS = 8 };
enum Misuse { OUT_OF_RANGE = 1, MARKS_A_RECEIVE, NOT_TRIGGERED, NEVER_STARTED };

static __device__ inline Partition &on_host(Handle *handle, int partition) {
  return reinterpret_cast<Partition *>(handle->host + 1)[partition];
}

/* Twice the round, and one more if it was raised from another GPU. */
static __device__ inline Shared &on_device(Handle *handle, int partition) {
  return reinterpret_cast<Shared *>(handle + 1)[partition];
}

static __device__ inline int refuse(Handle *handle, Misuse misuse) {
  handle->host->misuse = misuse;
  return 1;
}

/* These two are cheaper than the general fence, on a GPU that has them. */
static __device__ inline void fence(bool leaves_gpu) {
  if (leaves_gpu) return __threadfence_system();
#if defined(__NVCC__) && __CUDA_ARCH__ >= 700
  asm volatile("fence.acq_rel.gpu;" : : : "memory");
#else
  __threadfence();
#endif
}

static __device__ inline Word acquire(Shared &flag) {
  Word word;
#if defined(__NVCC__) && __CUDA_ARCH__ >= 700
  asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(word) : "l"(&flag) : "memory");
#else
  word = flag;
  __threadfence();
#endif
  return word;
}

static __device__ inline void pause(unsigned nanoseconds) {
#if __CUDA_ARCH__ >= 700
  __nanosleep(nanoseconds);
#else
  (void)nanoseconds;
#endif
}

static __device__ inline Word round_of(Handle *handle) {
  const Word round = handle->round;
  return handle->traits & IS_TRIGGERED ? round : handle->host->started;
}

/* A word that the host sets once, and that is slow to read there. */
static __device__ inline Word cached(Word &copy, Shared &original) {
  Word word = copy;
  if (word == 0 && (word = original) != 0) copy = word;
  return word;
}

/* The other end's handle, if kernels can reach it. The lowest bit says that it is on another GPU. */
static __device__ inline Word door_of(Handle *handle) {
  return handle->buffer ? cached(handle->peer, handle->host->peer) : 0;
}

static __device__ inline Handle *behind(Word door) { return reinterpret_cast<Handle *>(door & ~Word(1)); }

/* Several loads are under way at once, since one thread must hide their latency by itself. */
template <class T> static __device__ inline void copy_as(const char *from, char *to, Word bytes) {
  const int AT_ONCE = 16;
  for (Word first = 0, count = bytes / sizeof(T); first < count; first += AT_ONCE) {
    T held[AT_ONCE] = {};
    for (int k = 0; k < AT_ONCE; k++)
      if (first + k < count) held[k] = reinterpret_cast<const volatile T *>(from)[first + k];
    for (int k = 0; k < AT_ONCE; k++)
      if (first + k < count) reinterpret_cast<T *>(to)[first + k] = held[k];
  }
}

/* False if the host must move the partition. */
static __device__ inline bool copy_through_door(Handle *handle, int partition, Word round, Word cleared) {
  const Word door = door_of(handle), bytes = handle->partition_bytes;
  const Word buffer = door ? cached(handle->peer_buffer, handle->host->peer_buffer) : 0;
  if (!buffer || (cleared < round && handle->host->cleared < round)) return false;
  const char *from = handle->buffer + partition * bytes;
  char *to = reinterpret_cast<char *>(buffer) + partition * bytes;
  const Word alignment = reinterpret_cast<Word>(from) | reinterpret_cast<Word>(to) | bytes;
  if (alignment % 8 == 0) copy_as<Word>(from, to, bytes);
  else if (alignment % 4 == 0) copy_as<unsigned>(from, to, bytes);
  else copy_as<char>(from, to, bytes);
  /* Publishes the copy to whoever sees one of the flags. */
  fence(door & 1);
  on_device(behind(door), partition) = 2 * round + (door & 1);
  on_device(handle, partition) = 2 * round;
  on_host(handle, partition).copied = round;
  return true;
}

static __device__ inline void mark(Handle *handle, int partition, Word round, Word cleared) {
  if (copy_through_door(handle, partition, round, cleared)) return;
  /* Publishes the partition to the host, and to the kernels that it launches. */
  __threadfence_system();
  on_host(handle, partition).ready = round;
}

/* If so, the partition is visible to this thread. */
static __device__ inline bool is_done_on_device(Handle *handle, int partition, Word round) {
  const Word flag = acquire(on_device(handle, partition));
  if (flag / 2 < round) return false;
  if (flag & 1) __threadfence_system();
  return true;
}

static __device__ inline int test(Handle *handle, int partition, Word round, int *flag) {
  *flag = 1;
  if (is_done_on_device(handle, partition, round)) return 0;
  if (on_host(handle, partition).done >= round) {
    __threadfence_system();
    return handle->host->failed != 0;
  }
  if (*handle->job_failed) {
    /* The rank ends meanwhile, so nothing reads the data that never came. */
    for (int milliseconds = 0; milliseconds < 100; milliseconds++) pause(1000000);
    return 1;
  }
  pause(20);
  return *flag = 0;
}

/* The functions for programs. */

static __device__ inline int MPIX_Pready_range(int first, int last, MPIX_Prequest prequest) {
  Handle *handle = static_cast<Handle *>(prequest);
  /* Loads that come together take the time of one. */
  const Word cleared = handle->cleared, round = round_of(handle);
  if (!(handle->traits & TAKES_MARKS)) return refuse(handle, MARKS_A_RECEIVE);
  if (first <= last && (first < 0 || Word(last) >= handle->partitions)) return refuse(handle, OUT_OF_RANGE);
  if (round == 0) return refuse(handle, NEVER_STARTED);
  for (int partition = first; partition <= last; partition++) mark(handle, partition, round, cleared);
  return 0;
}

static __device__ inline int MPIX_Pready(int partition, MPIX_Prequest prequest) {
  return MPIX_Pready_range(partition, partition, prequest);
}

static __device__ inline int MPIX_Parrived(MPIX_Prequest prequest, int partition, int *flag) {
  Handle *handle = static_cast<Handle *>(prequest);
  if (partition < 0 || Word(partition) >= handle->partitions) return *flag = refuse(handle, OUT_OF_RANGE);
  const Word round = round_of(handle);
  const int failed = test(handle, partition, round, flag);
  if (*flag && !(handle->traits & IS_TRIGGERED)) on_host(handle, partition).seen = round;
  return failed;
}

/* Whether a partition that was marked ready has left, so that it may be overwritten. */
static __device__ inline int MPIX_Psent(MPIX_Prequest prequest, int partition, int *flag) {
  Handle *handle = static_cast<Handle *>(prequest);
  if (partition < 0 || Word(partition) >= handle->partitions) return *flag = refuse(handle, OUT_OF_RANGE);
  /* Not the last round that was started: the host may have gone on to the next. */
  const Word ready = on_host(handle, partition).ready, copied = on_host(handle, partition).copied;
  return test(handle, partition, ready > copied ? ready : copied, flag);
}

/* The rest is only for MPIX_Prequest_create_triggered. A start must follow the end of the last round. */
static __device__ inline int MPIX_Prequest_start(MPIX_Prequest prequest) {
  Handle *handle = static_cast<Handle *>(prequest);
  const Word round = handle->round + 1;
  if (!(handle->traits & IS_TRIGGERED)) return refuse(handle, NOT_TRIGGERED);
  handle->round = round;
  if (handle->traits & SHOWS_STARTS) {
    const Word door = door_of(handle);
    /* Ends this thread's use of the buffer before the sender, or the host, may write it. */
    fence(!door || (door & 1));
    if (door) behind(door)->cleared = round;
    handle->host->started = round;
  } else if (handle->traits & START_MARKS) {
    if (handle->tickets) handle->host->ticket = atomicAdd(handle->tickets, Word(1));
    mark(handle, 0, round, handle->cleared);
  }
  return 0;
}

/* Whether all partitions of the last round that was started are done. */
static __device__ inline int MPIX_Prequest_test(MPIX_Prequest prequest, int *flag) {
  Handle *handle = static_cast<Handle *>(prequest);
  if (!(handle->traits & IS_TRIGGERED)) return *flag = refuse(handle, NOT_TRIGGERED);
  const Word round = handle->round;
  int failed = 0;
  *flag = 1;
  for (int partition = 0; *flag && Word(partition) < handle->partitions; partition++)
    failed |= test(handle, partition, round, flag);
  return failed;
}

static __device__ inline int MPIX_Prequest_wait(MPIX_Prequest prequest) {
  Handle *handle = static_cast<Handle *>(prequest);
  if (!(handle->traits & IS_TRIGGERED)) return refuse(handle, NOT_TRIGGERED);
  const Word round = handle->round;
  /* A look at the host's memory takes as long as a whole exchange through a door. */
  const int looks_on_device = handle->peer ? 64 : 0;
  int failed = 0;
  for (int partition = 0; Word(partition) < handle->partitions; partition++)
    for (int flag = 0; !flag;) {
      for (int look = 0; look < looks_on_device && !flag; look++) flag = is_done_on_device(handle, partition, round);
      if (!flag) failed |= test(handle, partition, round, &flag);
    }
  return failed;
}

}  // namespace onstream_device

using onstream_device::MPIX_Pready;
using onstream_device::MPIX_Pready_range;
using onstream_device::MPIX_Parrived;
using onstream_device::MPIX_Psent;
using onstream_device::MPIX_Prequest_start;
using onstream_device::MPIX_Prequest_test;
using onstream_device::MPIX_Prequest_wait;
#endif

#endif
