// Another preloaded library, which needs dlsym to know who is calling.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int defined_only_here;

__attribute__((constructor)) static void look_up(void) {
  int next_skips_this_library = dlsym(RTLD_NEXT, "defined_only_here") == NULL && dlerror() != NULL;
  int default_finds_it = dlsym(RTLD_DEFAULT, "defined_only_here") == &defined_only_here && dlerror() == NULL;
  int next_finds_libc = dlsym(RTLD_NEXT, "getppid") == (void *)getppid;
  dprintf(STDOUT_FILENO, "lookups %s\n",
          next_skips_this_library && default_finds_it && next_finds_libc ? "right" : "wrong");
}
