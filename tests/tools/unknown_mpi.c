// An MPI with an ABI of its own, and a program that uses it. Every argument must arrive unchanged.
#include <stdio.h>
#include <string.h>

typedef struct handle *Handle;

static struct handle {
  char unused;
} world, byte;
static char in_flight[8];

// Real MPIs define each function under both names.
#define DEFINE(name, parameters) \
  int MPI_##name parameters __attribute__((weak, alias("PMPI_" #name))); \
  int PMPI_##name parameters

DEFINE(Init, (int *argc, char ***argv)) { return !argc || !argv; }
DEFINE(Finalize, (void)) { return puts("passed") < 0; }
DEFINE(Barrier, (Handle comm)) { return comm != &world; }

DEFINE(Send, (const void *data, int count, Handle type, int to, int tag, Handle comm)) {
  memcpy(in_flight, data, count);
  return type != &byte || to != 0 || tag != 7 || comm != &world;
}

DEFINE(Recv, (void *data, int count, Handle type, int from, int tag, Handle comm, int *status)) {
  memcpy(data, in_flight, count);
  *status = 42;
  return type != &byte || from != 0 || tag != 7 || comm != &world;
}

int main(int argc, char **argv) {
  char received[8] = "";
  int status = 0;
  if (MPI_Init(&argc, &argv) || MPI_Send("payload", 8, &byte, 0, 7, &world) ||
      MPI_Recv(received, 8, &byte, 0, 7, &world, &status) || MPI_Barrier(&world))
    return 1;
  return strcmp(received, "payload") != 0 || status != 42 || MPI_Finalize();
}
