// Memory that both kernels and a host can see. From then on every sync must be kept, so each case needs its own job.
#include "harness.h"

#define SIZE (4 * KIB)

// One entry: the address that `fill_indirectly` writes to.
static struct buffer table;

static void write_by_parameter(struct buffer target, unsigned seed) { fill_on(stream, target, seed); }

static void write_by_struct(struct buffer target, unsigned seed) {
  struct target parameter = {seed, (unsigned char *)target.at, target.size};
  launch(find_kernel(kernels, "fill_target"), stream, target.size, (void *[]){&parameter});
}

static void write_by_table(struct buffer target, unsigned seed) {
  launch(find_kernel(kernels, "fill_indirectly"), stream, target.size, (void *[]){&table.at, &target.size, &seed});
}

static void host_reads_after(void (*write)(struct buffer, unsigned), struct buffer target) {
  EACH_ROUND(seed) {
    lag(stream);
    write(target, seed);
    synchronize();
    expect(target, seed);
  }
}

static struct buffer upload_address(struct buffer target) {
  table = allocate(DEVICE, sizeof target.at);
  CU(cuMemcpyHtoD(ADDRESS(table), &target.at, table.size));
  CU(cuCtxSynchronize());
  return target;
}

CASE(pinned_parameter) { host_reads_after(write_by_parameter, scratch(PINNED, SIZE)); }
CASE(registered_parameter) { host_reads_after(write_by_parameter, scratch(REGISTERED, SIZE)); }
CASE(managed_parameter) { host_reads_after(write_by_parameter, scratch(MANAGED, SIZE)); }
CASE(pageable_parameter) { host_reads_after(write_by_parameter, scratch(HOST, SIZE)); }
CASE(pinned_interior_in_a_struct) { host_reads_after(write_by_struct, tail(scratch(PINNED, SIZE), 1001)); }
CASE(pinned_in_an_uploaded_table) { host_reads_after(write_by_table, upload_address(scratch(PINNED, SIZE))); }
CASE(pageable_in_an_uploaded_table) { host_reads_after(write_by_table, upload_address(scratch(HOST, SIZE))); }

// The address lies at the end of more data than anyone would scan, and is uploaded from pinned memory.
CASE(pinned_at_the_end_of_a_large_upload) {
  struct buffer target = scratch(PINNED, SIZE), source = scratch(PINNED, 16 * MIB), copy = scratch(DEVICE, 16 * MIB);
  table = tail(copy, copy.size - sizeof target.at);
  memcpy(source.at + (table.at - copy.at), &target.at, table.size);
  CU(cuMemcpyHtoDAsync(ADDRESS(copy), source.at, copy.size, stream));
  synchronize();
  host_reads_after(write_by_table, target);
}

CASE(pinned_saved_by_an_earlier_kernel) {
  struct buffer target = scratch(PINNED, SIZE);
  table = scratch(DEVICE, sizeof target.at);
  launch(find_kernel(kernels, "save_address"), stream, 0, (void *[]){&table.at, &target.at});
  CU(cuMemcpyDtoH(target.at, ADDRESS(table), table.size));
  host_reads_after(write_by_table, target);
}

// Makes a target whose address `deliver` puts into the table.
static void host_reads_after_delivery(void (*deliver)(char **address)) {
  struct buffer target = scratch(PINNED, SIZE);
  table = scratch(DEVICE, sizeof target.at);
  deliver(&target.at);
  synchronize();
  host_reads_after(write_by_table, target);
}

#define DELIVERY_CASE(name) \
  static void deliver_##name(char **address); \
  CASE(name) { host_reads_after_delivery(deliver_##name); } \
  static void deliver_##name(char **address)

DELIVERY_CASE(pinned_sent_in_a_message) {
  MPI_Sendrecv(address, sizeof *address, MPI_BYTE, rank, 0, BYTES(table), rank, 0, WORLD, MPI_STATUS_IGNORE);
}

DELIVERY_CASE(pinned_written_by_the_stream) { CU(cuStreamWriteValue64(stream, ADDRESS(table), (size_t)*address, 0)); }

DELIVERY_CASE(pinned_in_a_parameter_buffer) {
  char *parameters[] = {table.at, *address};
  size_t size = sizeof parameters;
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  CU(cuLaunchKernel(find_kernel(kernels, "save_address"), 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
}

static struct buffer staging;

static void stage_address(void *address) { memcpy(staging.at, address, staging.size); }

// The staging buffer does not hold the address yet when its upload is asked for.
DELIVERY_CASE(pinned_staged_by_a_host_function) {
  staging = scratch(PINNED, table.size);
  lag(stream);
  CU(cuLaunchHostFunc(stream, stage_address, address));
  CU(cuMemcpyHtoDAsync(ADDRESS(table), staging.at, table.size, stream));
}

// Likewise when it is captured: a graph reads its source at each launch.
DELIVERY_CASE(pinned_uploaded_by_a_graph) {
  CUgraph graph;
  CUgraphExec executable;
  staging = scratch(PINNED, table.size);
  begin_capture();
  CU(cuMemcpyHtoDAsync(ADDRESS(table), staging.at, table.size, stream));
  CU(cuStreamEndCapture(stream, &graph));
  CU(cuGraphInstantiate(&executable, graph, 0));
  stage_address(address);
  CU(cuGraphLaunch(executable, stream));
}

CASE(registered_after_its_address_was_uploaded) {
  struct buffer target = upload_address((struct buffer){aligned_alloc(4 * KIB, SIZE), SIZE, REGISTERED});
  CU(cuMemHostRegister(target.at, target.size, CU_MEMHOSTREGISTER_DEVICEMAP));
  host_reads_after(write_by_table, target);
}

static struct buffer exposed_early;

CASE(pinned_uploaded_before_mpi_init) { host_reads_after(write_by_table, exposed_early); }

CASE(host_overwrites_a_kernel_input) {
  struct buffer input = scratch(PINNED, SIZE);
  EACH_ROUND(seed) {
    fill(input, seed);
    lag(stream);
    expect_on(stream, input, seed);
    synchronize();
  }
  fill(input, BLANK);
}

CASE(host_reads_a_managed_receive) {
  struct buffer out = scratch(DEVICE, SIZE), in = scratch(MANAGED, SIZE);
  EACH_ROUND(seed) {
    produce_slowly(out, seed);
    shift(out, in);
    expect(in, seed);
  }
}

CASE(managed_variable) {
  CUmodule module = load_module("managed_variable");
  CUdeviceptr result;
  CU(cuModuleGetGlobal(&result, NULL, module, "result"));
  EACH_ROUND(seed) {
    lag(stream);
    launch(find_kernel(module, "set_result"), stream, 0, (void *[]){&seed});
    synchronize();
    CHECK(*(volatile unsigned *)result == seed);
  }
}

// Rank 0 writes memory that rank 1 has mapped, and then says so.
static void share_by_ipc(void (*write)(struct buffer, unsigned), void (*tell_peer)(void)) {
  struct buffer shared = scratch(DEVICE, 2 * MIB);
  CUipcMemHandle handle;
  if (rank == 0) CU(cuIpcGetMemHandle(&handle, ADDRESS(shared)));
  MPI_Bcast(&handle, sizeof handle, MPI_BYTE, 0, WORLD);
  CUdeviceptr mapped = ADDRESS(shared);
  if (rank == 1) CU(cuIpcOpenMemHandle(&mapped, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  shared.at = (char *)mapped;
  EACH_ROUND(seed) {
    if (rank == 0) write(shared, seed);
    tell_peer();
    if (rank == 1) expect(shared, seed);
    synchronize();
    tell_peer();
  }
  if (rank == 1) CU(cuIpcCloseMemHandle(mapped));
  MPI_Barrier(WORLD);
}

static void tell_by_barrier(void) { MPI_Barrier(WORLD); }
static void tell_by_message(void) { shift((struct buffer){0}, (struct buffer){0}); }

CASE(ipc_then_barrier) { share_by_ipc(produce_slowly, tell_by_barrier); }
CASE(ipc_then_message) { share_by_ipc(produce_slowly, tell_by_message); }

int main(int argc, char **argv) {
  start_gpu();
  if (argc > 1 && find_case(argv[1])->run == pinned_uploaded_before_mpi_init)
    exposed_early = upload_address(allocate(PINNED, SIZE));
  start_mpi();
  warm_up();
  return run_cases(argc, argv, finish_case);
}
