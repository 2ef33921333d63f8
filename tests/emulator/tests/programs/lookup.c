/* cuGetProcAddress. This program exports a cuCtxSynchronize_v2 in front of the emulator's, as Onstream does. */
#include "suite.h"

#include <dlfcn.h>

CUresult cuCtxSynchronize_v2(CUcontext unused) {
    (void)unused;
    return CUDA_ERROR_UNKNOWN;
}

static void *exported(const char *symbol) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    ASSERT(driver && dlsym(driver, symbol));
    return dlsym(driver, symbol);
}

static CUdriverProcAddressQueryResult outcome;

static void *look_up(const char *name, int version, int flags) {
    void *address;
    OK(cuGetProcAddress(name, &address, version, flags, &outcome));
    return address;
}

TEST(cold_version_and_flags_choose_the_function) {
    const int per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    ASSERT(look_up("cuCtxSynchronize", 12090, 0) == exported("cuCtxSynchronize"));
    ASSERT(look_up("cuCtxSynchronize", 13000, 0) == exported("cuCtxSynchronize_v2"));
    ASSERT(look_up("cuMemcpyHtoD", 7000, per_thread) == exported("cuMemcpyHtoD_v2_ptds"));
    ASSERT(look_up("cuLaunchKernel", 7000, per_thread) == exported("cuLaunchKernel_ptsz"));
    ASSERT(look_up("cuMemAlloc", 13000, per_thread) == exported("cuMemAlloc_v2"));
    ASSERT(!look_up("cuLaunchKernelEx", 11000, 0) && outcome == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    ASSERT(!look_up("cuMemAlloc_v2", 13000, 0) && outcome == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    void *address;
    FAILS(cuGetProcAddress("cuInit", &address, 99000, 0, NULL), INVALID_VALUE);
}

TEST(the_emulator_never_reaches_a_function_in_front_of_it) {
    ASSERT(dlsym(RTLD_DEFAULT, "cuCtxSynchronize_v2") == (void *)cuCtxSynchronize_v2);
    ASSERT(look_up("cuCtxSynchronize", 13000, 0) != (void *)cuCtxSynchronize_v2);
    OK(cuCtxSynchronize());
}

/* The runner lists the exported functions in this file, one a line. */
TEST(cold_every_export_can_be_looked_up) {
    FILE *list = fopen("exports.txt", "r");
    char symbol[100], name[100];
    int count = 0;
    for (; fscanf(list, "%99s", symbol) == 1; count++) {
        const int flags = strstr(symbol, "_pt") ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
        int version = 13000;
        sscanf(symbol, "%99[^_]", name);
        while (version > 0 && look_up(name, version, flags) != exported(symbol)) version -= 10;
        if (version == 0) fprintf(stderr, "no version of %s is %s\n", name, symbol);
        ASSERT(version > 0);
    }
    ASSERT(count > 200);
}
