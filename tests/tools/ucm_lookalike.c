// UCX's libucm patches the code of the allocation functions that it looks up. Given a hook instead
// of the driver's function, it gives up, and Open MPI then goes on without UCX.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static void *base_of(void *address) {
  Dl_info info;
  return dladdr(address, &info) ? info.dli_fbase : NULL;
}

__attribute__((constructor)) static void look_up(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY), *base = base_of(dlsym(driver, "cuInit"));
  int by_handle = base_of(dlsym(driver, "cuMemAlloc_v2")) == base;
  int by_default = base_of(dlsym(RTLD_DEFAULT, "cuMemFree_v2")) == base;
  dprintf(STDOUT_FILENO, "lookups %s\n", base && by_handle && by_default ? "right" : "wrong");
}
