"""Passes arrays round a ring of ranks with mpi4py, computing on them in between.

ring.py cupy|torch|nccl
"""

import sys

from mpi4py import MPI

STEPS = 200
SIZES = (1, 1000, 1 << 19)


def through_cublas(arrays, on_gpu):
    identity = arrays.eye(1, **on_gpu)
    return lambda held: (held.reshape(-1, 1) @ identity).reshape(-1)


def through_nccl(cupy):
    """NCCL takes no two ranks on one GPU, so each sends to itself."""
    from cupy.cuda import nccl

    alone = nccl.NcclCommunicator(1, nccl.get_unique_id(), 0)

    def copy(held):
        copied = cupy.empty_like(held)
        nccl.groupStart()
        alone.send(held.data.ptr, held.size, nccl.NCCL_FLOAT64, 0, 0)
        alone.recv(copied.data.ptr, held.size, nccl.NCCL_FLOAT64, 0, 0)
        nccl.groupEnd()
        return copied

    return copy


def load(library):
    """Returns the array module, its keywords for a GPU array, its sync, and a copy by a CUDA library."""
    if library == "torch":
        import torch

        on_gpu = {"dtype": torch.float64, "device": "cuda"}
        return torch, on_gpu, torch.cuda.current_stream().synchronize, through_cublas(torch, on_gpu)
    import cupy

    on_gpu = {"dtype": cupy.float64}
    copy = through_nccl(cupy) if library == "nccl" else through_cublas(cupy, on_gpu)
    return cupy, on_gpu, cupy.cuda.get_current_stream().synchronize, copy


def main():
    arrays, on_gpu, synchronize, copy = load(sys.argv[1])
    world = MPI.COMM_WORLD
    left, right = (world.rank - 1) % world.size, (world.rank + 1) % world.size
    for size in SIZES:
        held = arrays.arange(size, **on_gpu) + 1000 * world.rank
        for step in range(STEPS):
            # Fresh arrays come from the library's pool.
            leaving = copy(held) + 1
            held = arrays.empty(size, **on_gpu)
            synchronize()
            if step % 2:
                world.Sendrecv(leaving, right, recvbuf=held, source=left)
            else:
                MPI.Request.Waitall([world.Irecv(held, left), world.Isend(leaving, right)])
        origin = (world.rank - STEPS) % world.size
        assert bool((held == arrays.arange(size, **on_gpu) + 1000 * origin + STEPS).all())
        assert world.sendrecv({"size": size}, right, source=left) == {"size": size}
    print("passed")


main()
