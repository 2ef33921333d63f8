/* IPC. A cold case forks an exporter before it starts the driver, and goes on as the importer. */
#include "suite.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

static int channel;
static pid_t exporter;

static void send_bytes(const void *bytes, ssize_t size) { ASSERT(write(channel, bytes, size) == size); }

/* Exports a word that holds 11. When told to, it expects 12 there and frees it. */
static void export_and_free(void) {
    CUdeviceptr address = zeroed(4096), own;
    CUipcMemHandle handle;
    char order;
    *words(address) = 11;
    OK(cuIpcGetMemHandle(&handle, address + 100));
    ASSERT(cuIpcOpenMemHandle(&own, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != CUDA_SUCCESS);
    send_bytes(&handle, sizeof handle);
    if (read(channel, &order, 1) != 1) return;
    ASSERT(*words(address) == 12);
    OK(cuMemFree(address));
    zeroed(4096);
    send_bytes("f", 1);
    ASSERT(read(channel, &order, 1) == 0);
}

static CUipcMemHandle start_exporter(void) {
    int ends[2];
    CUipcMemHandle handle;
    ASSERT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    exporter = fork();
    channel = ends[exporter == 0];
    close(ends[exporter != 0]);
    start_driver();
    if (exporter == 0) export_and_free(), _exit(0);
    ASSERT(read(channel, &handle, sizeof handle) == sizeof handle);
    return handle;
}

static CUdeviceptr open_and_write(CUipcMemHandle handle) {
    CUdeviceptr address;
    OK(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    ASSERT(*words(address) == 11);
    OK(cuMemsetD32(address, 12, 1));
    OK(cuCtxSynchronize());
    return address;
}

TEST(cold_memory_is_shared_until_it_is_closed_and_freed) {
    CUipcMemHandle handle = start_exporter();
    CUdeviceptr address = open_and_write(handle), again;
    char answer;
    OK(cuIpcOpenMemHandle(&again, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cuIpcCloseMemHandle(again));
    ASSERT(again == address && *words(address) == 12);
    FAILS(cuMemFree(address), INVALID_VALUE);
    OK(cuIpcCloseMemHandle(address));
    send_bytes("f", 1);
    ASSERT(read(channel, &answer, 1) == 1);
    FAILS(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), INVALID_HANDLE);
}

TEST(cold_freeing_open_memory_aborts_the_exporter) {
    int status;
    open_and_write(start_exporter());
    send_bytes("f", 1);
    ASSERT(waitpid(exporter, &status, 0) == exporter && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

TEST(cold_opening_fails_without_ipc) {
    CUdeviceptr address;
    setenv("CUEMU_IPC", "0", 1);
    FAILS(cuIpcOpenMemHandle(&address, start_exporter(), CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), MAP_FAILED);
}

TEST(only_plain_device_memory_is_exported) {
    CUipcMemHandle handle = {{0}};
    CUdeviceptr address;
    FAILS(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), INVALID_VALUE);
    OK(cuMemAllocAsync(&address, 4, stream));
    FAILS(cuIpcGetMemHandle(&handle, address), INVALID_VALUE);
    OK(cuMemAllocManaged(&address, 4, CU_MEM_ATTACH_GLOBAL));
    FAILS(cuIpcGetMemHandle(&handle, address), INVALID_VALUE);
}
