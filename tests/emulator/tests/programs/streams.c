#include "suite.h"

#include <pthread.h>

CUresult cuMemsetD32Async_ptsz(CUdeviceptr, unsigned, size_t, CUstream);

/* Whether work on `second` waits for earlier work on `first`. */
static int is_ordered(CUstream first, CUstream second) {
    CUdeviceptr gate = hold(first);
    CUevent event = recorded_event(second);
    dawdle();
    const int waited = cuEventQuery(event) == CUDA_ERROR_NOT_READY;
    open_gate(gate);
    OK(cuCtxSynchronize());
    return waited;
}

/* Hangs if `second` waits for `first`. */
static void assert_independent(CUstream first, CUstream second) {
    CUdeviceptr gate = hold(first);
    OK(cuEventSynchronize(recorded_event(second)));
    open_gate(gate);
    OK(cuCtxSynchronize());
}

TEST(the_legacy_stream_is_ordered_against_blocking_streams_only) {
    CUstream free_running = new_stream(CU_STREAM_NON_BLOCKING);
    ASSERT(is_ordered(stream, NULL) && is_ordered(NULL, stream));
    ASSERT(is_ordered(CU_STREAM_PER_THREAD, CU_STREAM_LEGACY));
    assert_independent(free_running, NULL);
    assert_independent(NULL, free_running);
    assert_independent(stream, CU_STREAM_PER_THREAD);
    ASSERT_WAITS_FOR(stream, cuStreamSynchronize(NULL));
}

static void *fill_on_own_stream(void *address) {
    OK(cuCtxSetCurrent(context));
    OK(cuMemsetD32Async_ptsz((CUdeviceptr)address, 5, 1, NULL));
    OK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    return NULL;
}

TEST(each_thread_has_its_own_default_stream) {
    CUdeviceptr word = zeroed(4);
    pthread_t thread;
    hold(CU_STREAM_PER_THREAD);
    pthread_create(&thread, NULL, fill_on_own_stream, (void *)word);
    pthread_join(thread, NULL);
    ASSERT(*words(word) == 5);
}

TEST(a_wait_keeps_the_record_that_it_saw) {
    CUstream waiter = new_stream(0);
    CUdeviceptr gate = hold(stream);
    CUevent event = recorded_event(stream);
    OK(cuStreamWaitEvent(waiter, event, 0));
    OK(cuEventRecord(event, new_stream(0)));
    OK(cuEventSynchronize(event));
    OK(cuEventDestroy(event));
    dawdle();
    FAILS(cuStreamQuery(waiter), NOT_READY);
    open_gate(gate);
    OK(cuStreamSynchronize(waiter));
    OK(cuStreamQuery(waiter));
}

TEST(events_have_times_once_they_are_reached) {
    CUevent start = recorded_event(stream), untimed;
    CUdeviceptr gate = hold(stream);
    CUevent end = recorded_event(stream);
    float forwards, backwards;
    FAILS(cuEventElapsedTime(&forwards, start, end), NOT_READY);
    OK(cuEventCreate(&untimed, CU_EVENT_DISABLE_TIMING));
    OK(cuEventRecord(untimed, stream));
    open_gate(gate);
    OK(cuEventSynchronize(untimed));
    OK(cuEventElapsedTime(&forwards, start, end));
    OK(cuEventElapsedTime(&backwards, end, start));
    ASSERT(forwards > 0 && backwards == -forwards);
    FAILS(cuEventElapsedTime(&forwards, start, untimed), INVALID_HANDLE);
}

TEST(a_destroyed_stream_finishes_its_work) {
    CUdeviceptr gate = hold(stream), word = zeroed(4);
    OK(cuStreamWriteValue32(stream, word, 3, 0));
    OK(cuStreamDestroy(stream));
    FAILS(cuStreamQuery(stream), INVALID_HANDLE);
    open_gate(gate);
    OK(cuCtxSynchronize());
    ASSERT(*words(word) == 3);
}

TEST(a_stream_reports_how_it_was_made) {
    int least, greatest, priority;
    unsigned flags;
    CUcontext owner;
    OK(cuCtxGetStreamPriorityRange(&least, &greatest));
    OK(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, -100));
    OK(cuStreamGetPriority(stream, &priority));
    OK(cuStreamGetFlags(stream, &flags));
    OK(cuStreamGetCtx(stream, &owner));
    ASSERT(greatest < least && priority == greatest && flags == CU_STREAM_NON_BLOCKING && owner == context);
}

enum { MANY = 2000 };
static volatile int submitted;

static void *submit_many(void *word) {
    for (; submitted < MANY; submitted++) OK(cuStreamWriteValue32(stream, (CUdeviceptr)word, submitted, 0));
    return NULL;
}

TEST(a_full_queue_blocks_its_submitter) {
    CUdeviceptr gate = hold(stream), word = zeroed(4);
    pthread_t thread;
    pthread_create(&thread, NULL, submit_many, (void *)word);
    while (submitted < 1023) usleep(100);
    dawdle();
    ASSERT(submitted == 1023);
    open_gate(gate);
    pthread_join(thread, NULL);
    OK(cuCtxSynchronize());
    ASSERT(*words(word) == MANY - 1);
}

TEST(waits_compare_as_their_flags_say) {
    const struct { unsigned flags, value, holds, releases; } waits[] = {
        {CU_STREAM_WAIT_VALUE_GEQ, 5, 4, 6},
        {CU_STREAM_WAIT_VALUE_GEQ, 2, 0xfffffffe, 2},
        {CU_STREAM_WAIT_VALUE_EQ, 5, 6, 5},
        {CU_STREAM_WAIT_VALUE_AND, 6, 9, 2},
        {CU_STREAM_WAIT_VALUE_NOR, ~2u, 2, 1},
    };
    CUdeviceptr word = zeroed(4);
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) {
        *words(word) = waits[i].holds;
        OK(cuStreamWaitValue32(stream, word, waits[i].value, waits[i].flags));
        dawdle();
        FAILS(cuStreamQuery(stream), NOT_READY);
        *words(word) = waits[i].releases;
        OK(cuStreamSynchronize(stream));
    }
}

TEST(a_batch_runs_in_order_and_has_a_limit) {
    CUdeviceptr flag = zeroed(8), out = zeroed(8);
    CUstreamBatchMemOpParams batch[256] = {
        {.waitValue = {.operation = CU_STREAM_MEM_OP_WAIT_VALUE_64, .address = flag, .value64 = 1ull << 40}}};
    for (unsigned i = 1; i < 256; i++)
        batch[i].writeValue = (struct CUstreamMemOpWriteValueParams_st){
            .operation = CU_STREAM_MEM_OP_WRITE_VALUE_32, .address = out, .value = i};
    FAILS(cuStreamBatchMemOp(stream, 256, batch, 0), INVALID_VALUE);
    OK(cuStreamBatchMemOp(stream, 255, batch, 0));
    dawdle();
    ASSERT(words(out)[0] == 0);
    OK(cuStreamWriteValue64(new_stream(0), flag, 1ull << 40, 0));
    OK(cuStreamSynchronize(stream));
    ASSERT(words(out)[0] == 254 && words(out)[1] == 0);
    FAILS(cuStreamWriteValue64(stream, (CUdeviceptr)&flag, 1, 0), INVALID_VALUE);
    FAILS(cuStreamWriteValue32(stream, out + 1, 1, 0), INVALID_VALUE);
}

static void *free_memory(void *address) {
    OK(cuCtxSetCurrent(context));
    OK(cuMemFree((CUdeviceptr)address));
    return NULL;
}

static void *synchronize_context(void *unused) {
    OK(cuCtxSetCurrent(context));
    OK(cuCtxSynchronize());
    return unused;
}

static void *query_slowly(void *answered) {
    for (;; usleep(1000), ++*(volatile unsigned *)answered) (void)cuStreamQuery(stream);
    return NULL;
}

/* Blocks a thread in `call`, and sees whether another thread's calls still return. */
static void assert_lock(int is_held, void *(*call)(void *)) {
    static volatile unsigned answered;
    static pthread_t querier;
    CUdeviceptr gate = hold(stream);
    pthread_t blocked;
    if (!querier) pthread_create(&querier, NULL, query_slowly, (void *)&answered);
    pthread_create(&blocked, NULL, call, (void *)zeroed(4));
    unsigned before;
    do before = answered, dawdle();
    while (is_held ? answered != before : answered < before + 2);
    open_gate(gate);
    pthread_join(blocked, NULL);
}

TEST(a_free_or_a_full_queue_holds_the_lock_and_a_sync_does_not) {
    assert_lock(1, free_memory);
    assert_lock(1, submit_many);
    assert_lock(0, synchronize_context);
}

TEST(cold_one_hardware_queue_starts_operations_in_order) {
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    start_driver();
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    CUfunction spin = kernel_in(load_kernels(), "spin_until_open");
    ASSERT(is_ordered(stream, other));

    CUdeviceptr gate = zeroed(4);
    LAUNCH(spin, 1, 1, stream, &gate);
    OK(cuEventSynchronize(recorded_event(other)));
    LAUNCH(spin, 1, 1, stream, &gate);
    CUevent behind = recorded_event(other);
    dawdle();
    FAILS(cuEventQuery(behind), NOT_READY);
    open_gate(gate);
    OK(cuEventSynchronize(behind));
}
