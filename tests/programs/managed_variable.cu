// A module of its own, because merely loading it must stop syncs from being skipped.
__managed__ unsigned result;

extern "C" __global__ void set_result(unsigned value) {
  if (threadIdx.x == 0) result = value;
}
