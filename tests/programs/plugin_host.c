// plugin_host local|global LIBRARY [ARGUMENT...]: runs a library's main. Like Python, it links no MPI itself.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
  if (argc < 3) return 2;
  void *plugin = dlopen(argv[2], RTLD_NOW | (strcmp(argv[1], "local") == 0 ? RTLD_LOCAL : RTLD_GLOBAL));
  int (*plugin_main)(int, char **) = plugin ? dlsym(plugin, "main") : NULL;
  if (!plugin_main) {
    fprintf(stderr, "%s\n", dlerror());
    return 2;
  }
  return plugin_main(argc - 2, argv + 2);
}
