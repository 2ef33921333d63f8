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

/* The GPU's copy. The other end writes `cleared`. */
struct Handle {
  Host *host;
  const volatile unsigned *job_failed;
  Shared buffer, partition_bytes, partitions, traits;
  Word *tickets;
  Shared round, cleared, peer, peer_buffer;
};

/* Loads that are made together take the time of one. */
struct Glance { Word buffer, partition_bytes, partitions, traits, round, cleared, peer, peer_buffer; };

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

static __device__ inline Glance glance_at(Handle *handle) {
  Glance now = {handle->buffer, handle->partition_bytes, handle->partitions, handle->traits,
                handle->round,  handle->cleared,         handle->peer,       handle->peer_buffer};
  if (!(now.traits & IS_TRIGGERED)) now.round = handle->host->started;
  return now;
}

/* A word that the host sets once, and that is slow to read there. `word` is what the copy held. */
static __device__ inline Word cached(Word word, Shared &copy, Shared &original) {
  if (word == 0 && (word = original) != 0) copy = word;
  return word;
}

/* The other end's handle, if kernels can reach it. The lowest bit says that it is on another GPU. */
static __device__ inline Word door_of(Handle *handle, const Glance &now) {
  return now.buffer ? cached(now.peer, handle->peer, handle->host->peer) : 0;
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

/* The way by the host is so much longer that a receiver which is about to start is worth a short wait. */
static __device__ inline bool is_cleared(Handle *handle, Glance &now) {
  for (int looks = now.traits & IS_TRIGGERED ? 8 : 0; looks && now.cleared < now.round; looks--) now.cleared = handle->cleared;
  if (now.cleared < now.round) now.cleared = handle->host->cleared;
  return now.cleared >= now.round;
}

/* False if the host must move the partition. */
static __device__ inline bool copy_through_door(Handle *handle, int partition, Glance &now) {
  const Word door = door_of(handle, now), bytes = now.partition_bytes, round = now.round;
  const Word buffer = door ? cached(now.peer_buffer, handle->peer_buffer, handle->host->peer_buffer) : 0;
  if (!buffer || !is_cleared(handle, now)) return false;
  const char *from = reinterpret_cast<const char *>(now.buffer) + partition * bytes;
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

static __device__ inline void mark(Handle *handle, int partition, Glance &now) {
  if (copy_through_door(handle, partition, now)) return;
  /* Publishes the partition to the host, and to the kernels that it launches. */
  __threadfence_system();
  on_host(handle, partition).ready = now.round;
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
  Glance now = glance_at(handle);
  if (!(now.traits & TAKES_MARKS)) return refuse(handle, MARKS_A_RECEIVE);
  if (first <= last && (first < 0 || Word(last) >= now.partitions)) return refuse(handle, OUT_OF_RANGE);
  if (now.round == 0) return refuse(handle, NEVER_STARTED);
  for (int partition = first; partition <= last; partition++) mark(handle, partition, now);
  return 0;
}

static __device__ inline int MPIX_Pready(int partition, MPIX_Prequest prequest) {
  return MPIX_Pready_range(partition, partition, prequest);
}

static __device__ inline int MPIX_Parrived(MPIX_Prequest prequest, int partition, int *flag) {
  Handle *handle = static_cast<Handle *>(prequest);
  const Glance now = glance_at(handle);
  if (partition < 0 || Word(partition) >= now.partitions) return *flag = refuse(handle, OUT_OF_RANGE);
  const int failed = test(handle, partition, now.round, flag);
  if (*flag && !(now.traits & IS_TRIGGERED)) on_host(handle, partition).seen = now.round;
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
  Glance now = glance_at(handle);
  if (!(now.traits & IS_TRIGGERED)) return refuse(handle, NOT_TRIGGERED);
  const Word round = ++now.round;
  handle->round = round;
  if (now.traits & SHOWS_STARTS) {
    const Word door = door_of(handle, now);
    /* Ends this thread's use of the buffer before the sender, or the host, may write it. */
    fence(!door || (door & 1));
    if (door) behind(door)->cleared = round;
    handle->host->started = round;
  } else if (now.traits & START_MARKS) {
    if (handle->tickets) handle->host->ticket = atomicAdd(handle->tickets, Word(1));
    mark(handle, 0, now);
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
  const Glance now = glance_at(handle);
  if (!(now.traits & IS_TRIGGERED)) return refuse(handle, NOT_TRIGGERED);
  const Word round = now.round;
  /* A look at the host's memory takes as long as a whole exchange through a door. */
  const int looks_on_device = now.peer ? 64 : 0;
  int failed = 0;
  for (int partition = 0; Word(partition) < now.partitions; partition++)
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
