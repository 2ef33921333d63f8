// The ping-pong in one kernel, which starts and completes the requests itself. A step is half a round trip.
#include "ping_pong.h"

#include <onstream.h>

int main(int argc, char **argv) {
  Game game = start_game(argc, argv);
  CUfunction play;
  unsigned *incoming;
  CHECK(cuModuleGetFunction(&play, game.kernels, "play"));
  CHECK(cuMemAlloc((CUdeviceptr *)&incoming, game.count * sizeof *incoming));

  MPI_Request requests[2];
  MPIX_Prequest prequests[2];
  MPI_Psend_init(game.ball, 1, game.count, MPI_UNSIGNED, game.peer, TAG, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(incoming, 1, game.count, MPI_UNSIGNED, game.peer, TAG, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
  for (int i = 0; i < 2; i++) MPIX_Prequest_create_triggered(requests[i], MPI_INFO_NULL, &prequests[i]);

  // The first game also connects the two ends, so the second is timed.
  for (int games = 0; games < 2; games++) {
    CHECK(cuMemsetD32Async((CUdeviceptr)game.ball, noise(game.rank), game.count, game.stream));
    game.start = start_timer();
    void *arguments[] = {&game.ball, &incoming, &game.count, &game.rank, &game.turns, &prequests[0], &prequests[1]};
    CHECK(cuLaunchKernel(play, 1, 1, 1, 1, 1, 1, 0, game.stream, arguments, NULL));
    CHECK(cuStreamSynchronize(game.stream));
  }

  for (int i = 0; i < 2; i++) {
    MPIX_Prequest_free(&prequests[i]);
    MPI_Request_free(&requests[i]);
  }
  return end_game(&game);
}
