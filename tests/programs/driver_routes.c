// A program may reach the driver by linking, by dlsym or by cuGetProcAddress. Each way must be hooked.
#include "harness.h"

#include <dlfcn.h>

#define STEPS 12

typedef CUresult get_address_v1(const char *, void **, int, cuuint64_t);

static struct {
  __typeof__(cuLaunchKernel) *launch;
  __typeof__(cuLaunchKernelEx) *launch_ex;
  __typeof__(cuEventRecord) *record;
  __typeof__(cuStreamSynchronize) *sync_stream;
  __typeof__(cuEventSynchronize) *sync_event;
  // From CUDA 13 on it may take a context; the older form ignores the argument.
  CUresult (*sync_context)(CUcontext);
} driver;

static void launch_by_route(unsigned step, CUfunction kernel, CUstream queue, void **parameters) {
  CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, queue, NULL, 0};
  if (step % 2) CU(driver.launch(kernel, 1, 1, 1, 1, 1, 1, 0, queue, parameters, NULL));
  else CU(driver.launch_ex(&config, kernel, parameters, NULL));
}

static void sync_by_route(unsigned step, CUstream queue) {
  if (step % 3 == 0) CU(driver.sync_stream(queue));
  else if (step % 3 == 1) CU(driver.sync_context(context));
  else {
    CU(driver.record(event, queue));
    CU(driver.sync_event(event));
  }
}

// The check runs on another stream, so a launch that escaped the hooks reads too early.
static void run_steps(void *(*find)(const char *name, bool takes_stream), CUstream queue) {
  struct buffer out = scratch(DEVICE, KIB), in = scratch(DEVICE, KIB);
  unsigned ms = LAG_MS, line = __LINE__;
  driver.launch = find("cuLaunchKernel", true);
  driver.launch_ex = find("cuLaunchKernelEx", true);
  driver.record = find("cuEventRecord", true);
  driver.sync_stream = find("cuStreamSynchronize", true);
  driver.sync_event = find("cuEventSynchronize", false);
  driver.sync_context = find("cuCtxSynchronize", false);
  for (unsigned step = 1; step <= STEPS; step++) {
    launch_by_route(step, idle_kernel, queue, (void *[]){&ms});
    launch_by_route(step, fill_kernel, queue, (void *[]){&out.at, &out.size, &step});
    sync_by_route(step, queue);
    shift(out, in);
    launch_by_route(step, verify_kernel, other_stream, (void *[]){&in.at, &in.size, &step, &line, &first_mismatch.at});
    sync_by_route(step, other_stream);
  }
}

static void *linked(const char *name, bool takes_stream) {
#define LINKED(function) {#function, (void *)function}
  const struct {
    const char *name;
    void *function;
  } table[] = {LINKED(cuLaunchKernel),      LINKED(cuLaunchKernelEx),   LINKED(cuEventRecord),
               LINKED(cuStreamSynchronize), LINKED(cuEventSynchronize), LINKED(cuCtxSynchronize)};
  EACH(entry, table)
    if (strcmp(entry->name, name) == 0) return entry->function;
  FAIL("%s is not linked (takes a stream: %d)", name, takes_stream);
}

static bool per_thread;

static void *by_dlsym(const char *name, bool takes_stream) {
  char symbol[64];
  snprintf(symbol, sizeof symbol, "%s%s", name, per_thread && takes_stream ? "_ptsz" : "");
  void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
  CHECK(function);
  return function;
}

static cuuint64_t lookup_flags(bool takes_stream) {
  return per_thread && takes_stream ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
}

static void *by_first_form(const char *name, bool takes_stream) {
  void *function;
  CU(((get_address_v1 *)by_dlsym("cuGetProcAddress", false))(name, &function, 11080, lookup_flags(takes_stream)));
  return function;
}

// As the runtime does, this asks cuGetProcAddress for itself first.
static void *by_second_form(const char *name, bool takes_stream) {
  __typeof__(cuGetProcAddress) *get_address = by_dlsym("cuGetProcAddress_v2", false);
  void *function;
  CU(get_address("cuGetProcAddress", &function, 12000, CU_GET_PROC_ADDRESS_DEFAULT, NULL));
  get_address = function;
  CU(get_address(name, &function, CUDA_VERSION, lookup_flags(takes_stream), NULL));
  CHECK(function);
  return function;
}

CASE(linked_names) { run_steps(linked, stream); }
CASE(linked_names_on_the_legacy_stream) { run_steps(linked, NULL); }
CASE(dlsym_names) { run_steps(by_dlsym, stream); }
CASE(first_get_proc_address) { run_steps(by_first_form, stream); }
CASE(second_get_proc_address) { run_steps(by_second_form, stream); }

CASE(per_thread_dlsym_names) {
  per_thread = true;
  run_steps(by_dlsym, NULL);
}

CASE(per_thread_get_proc_address) {
  per_thread = true;
  run_steps(by_second_form, NULL);
}

int main(int argc, char **argv) { return run_warm_gpu_cases(argc, argv); }
