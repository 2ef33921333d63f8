#include <onstream_device.h>

// One thread plays the whole game. It strikes a ball as it takes it up,
// and starts both requests while that ball is still on its way.
extern "C" __global__ void play(unsigned *ball, unsigned *incoming, int count, int rank, int turns, MPIX_Prequest send,
                                MPIX_Prequest receive) {
  if (rank == 0) {
    for (int i = 0; i < count; i++) ball[i]++;
    MPIX_Prequest_start(send);
  }
  for (int turn = 0; turn < turns; turn++) {
    const int is_last = turn + 1 == turns;
    if (turn % 2 == rank) {
      MPIX_Pready(0, send);
    } else {
      MPIX_Prequest_start(receive);
      MPIX_Prequest_wait(send);
      if (!is_last) MPIX_Prequest_start(send);
      MPIX_Prequest_wait(receive);
      for (int i = 0; i < count; i++) ball[i] = incoming[i] + !is_last;
    }
  }
  MPIX_Prequest_wait(send);
}

#include "ping_pong.cu"
