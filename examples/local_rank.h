#pragma once

#include <stdlib.h>

// This process's rank on its node, known before MPI_Init: a CUDA-aware MPI wants the GPU chosen first.
static inline int local_rank(void) {
  const char *names[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const char *value = getenv(names[i]);
    if (value) return atoi(value);
  }
  return 0;
}
