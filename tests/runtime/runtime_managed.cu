// The same program with a managed variable, which the runtime registers before main.
#include "runtime_cases.cu"

__managed__ int result;

__global__ void set_result(const int *data) { result = *data; }

CASE(managed_variable) {
  EACH_ROUND(value) {
    exchange_slowly(value);
    idle<<<1, 1>>>(15);
    set_result<<<1, 1>>>(in);
    CUDA(cudaDeviceSynchronize());
    CHECK(result == value);
  }
}
