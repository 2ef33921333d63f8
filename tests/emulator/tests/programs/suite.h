/* A program of named cases. With no argument it lists them, and with one it runs that case.
 * A case whose name starts with `cold_` starts the driver itself.
 *
 * Nothing here is timed. A case holds a stream at a gate, checks what has not happened, opens the
 * gate and checks what has. */
#pragma once
#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ASSERT(fact) ((fact) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #fact), _exit(1)))
#define OK(call) ASSERT((call) == CUDA_SUCCESS)
#define FAILS(call, error) ASSERT((call) == CUDA_ERROR_##error)

/* glibc gives constructors the program's arguments. */
#define TEST(name) \
    static void name(void); \
    __attribute__((constructor)) static void offer_##name(int argc, char **argv) { \
        if (argc == 1) puts(#name); \
        else if (strcmp(argv[1], #name) == 0) run_case = name; \
    } \
    static void name(void)

static void (*run_case)(void);
static CUcontext context;
static CUstream stream;

static inline CUstream new_stream(unsigned flags) {
    CUstream made;
    OK(cuStreamCreate(&made, flags));
    return made;
}

static inline CUevent recorded_event(CUstream on) {
    CUevent event;
    OK(cuEventCreate(&event, 0));
    OK(cuEventRecord(event, on));
    return event;
}

static inline void start_driver(void) {
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    stream = new_stream(CU_STREAM_DEFAULT);
}

/* The host can read the emulator's device memory, which lets a case look without synchronising. */
static inline volatile unsigned *words(CUdeviceptr address) { return (volatile unsigned *)address; }

static inline CUdeviceptr zeroed(size_t bytes) {
    CUdeviceptr address;
    OK(cuMemAlloc(&address, bytes));
    memset((void *)address, 0, bytes);
    return address;
}

static inline CUdeviceptr hold(CUstream held) {
    CUdeviceptr gate = zeroed(4);
    OK(cuStreamWaitValue32(held, gate, 1, CU_STREAM_WAIT_VALUE_EQ));
    return gate;
}

static inline void open_gate(CUdeviceptr gate) { *words(gate) = 1; }

/* Gives work that is wrongly free to run a chance to show it. */
static inline void dawdle(void) { usleep(20000); }

static inline void slow_host_function(void *finished) {
    dawdle();
    *(volatile int *)finished = 1;
}

#define ASSERT_WAITS_FOR(on, call) \
    do { \
        volatile int finished = 0; \
        OK(cuLaunchHostFunc(on, slow_host_function, (void *)&finished)); \
        OK(call); \
        ASSERT(finished); \
    } while (0)

/* The runner starts each program in the folder that holds kernels.so. */
static inline CUmodule load_kernels(void) {
    CUmodule module;
    OK(cuModuleLoad(&module, "kernels.ptx"));
    return module;
}

static inline CUfunction kernel_in(CUmodule module, const char *name) {
    CUfunction function;
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

#define LAUNCH(function, blocks, threads, on, ...) \
    OK(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, on, (void *[]){__VA_ARGS__}, NULL))

int main(int argc, char **argv) {
    if (argc == 1) return 0;
    ASSERT(run_case);
    alarm(120); /* A hang fails the case. */
    if (strncmp(argv[1], "cold_", 5) != 0) start_driver();
    run_case();
}
