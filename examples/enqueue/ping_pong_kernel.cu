#include <onstream_device.h>

// One thread plays the whole game. It strikes a ball as it takes it up, and expects the next while this one flies.
extern "C" __global__ void play(unsigned *ball, unsigned *incoming, int count, int rank, int turns, MPIX_Prequest send,
                                MPIX_Prequest receive) {
  for (int turn = 0; turn < turns; turn++) {
    if (turn % 2 == rank) {
      if (turn == 0)
        for (int i = 0; i < count; i++) ball[i]++;
      MPIX_Prequest_start(send);
      MPIX_Pready(0, send);
    } else {
      MPIX_Prequest_start(receive);
      MPIX_Prequest_wait(send);
      MPIX_Prequest_wait(receive);
      for (int i = 0; i < count; i++) ball[i] = incoming[i] + (turn + 1 < turns);
    }
  }
  MPIX_Prequest_wait(send);
}

#include "ping_pong.cu"
