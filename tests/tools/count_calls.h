// What the profiling tools share: a wrapper that counts its calls, and prints the count at exit.
#pragma once
#include <mpi.h>
#include <stdio.h>

#define COUNTED(name, parameters, arguments) \
  static unsigned name##_calls; \
  __attribute__((destructor)) static void print_##name(void) { \
    if (name##_calls) printf("%s %u\n", #name, name##_calls); \
  } \
  int name parameters { \
    name##_calls++; \
    return P##name arguments; \
  }
