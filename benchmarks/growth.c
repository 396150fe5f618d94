/* What ten times the list members, or ten times the streams, cost in time.
 *
 *   aclnn run --threads 1 benchmarks/growth.c
 *
 * It exits with 1 if any costs more than 12 times as much. */
#include <malloc.h>
#include <stdio.h>

#include "acl/acl.h"
#include "aclnn_shim/shim.h"
#include "aclnn_shim/tensor.h"
#include "aclnnop/aclnn_abs.h"
#include "aclnnop/aclnn_foreach_abs.h"
#include "aclnnop/aclnn_split_tensor.h"
#include "support.h"

enum { LARGEST = 48000, LENGTH = 8, ROUNDS = 9, LIMIT = 12, CACHES = 128 << 20 };

static aclTensor *tensors[LARGEST];
static aclrtStream streams[LARGEST];
static aclrtEvent events[LARGEST];
static float *memory;

static aclTensor *vector(int64_t offset, int64_t stride)
{
    return aclCreateTensor(&(int64_t){LENGTH}, 1, ACL_FLOAT, &stride, offset, ACL_FORMAT_ND, NULL,
                           0, memory);
}

static void columns_in_place(int count)
{
    for (int i = 0; i < count; i++)
        tensors[i] = vector(i, count);
    aclTensorList *list = aclCreateTensorList((const aclTensor *const *)tensors, (uint64_t)count);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    require(aclnnForeachAbsGetWorkspaceSize(list, list, &size, &executor));
    require(aclnnForeachAbs(NULL, size, executor, NULL));
    require(aclrtSynchronizeStream(NULL) | aclDestroyTensorList(list));
}

/* As Python does it: phase 1 describes the outputs, and each is then given its address. */
static void split_into_rows(int count)
{
    aclTensor *whole = aclCreateTensor((int64_t[]){count, LENGTH}, 2, ACL_FLOAT, NULL, 0,
                                       ACL_FORMAT_ND, NULL, 0, memory);
    for (int i = 0; i < count; i++)
        tensors[i] = aclshimCreateOutputTensor();
    aclTensorList *rows = aclCreateTensorList((const aclTensor *const *)tensors, (uint64_t)count);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    require(aclnnSplitTensorGetWorkspaceSize(whole, 1, 0, rows, &size, &executor));
    for (int i = 0; i < count; i++)
        require(
            aclSetOutputTensorAddr(executor, (size_t)i, tensors[i], memory + (count + i) * LENGTH));
    require(aclnnSplitTensor(NULL, size, executor, NULL));
    require(aclrtSynchronizeStream(NULL) | aclDestroyTensorList(rows) | aclDestroyTensor(whole));
}

/* Each gets an upload and a launch, the first joins them all, and each result is read. */
static void deferred_streams(int count)
{
    float values[LENGTH] = {0};
    require(aclshimSetSetting("schedule", "deferred"));
    for (int i = 0; i < count; i++) {
        aclTensor *x = vector((int64_t)i * LENGTH, 1);
        uint64_t size = 0;
        aclOpExecutor *executor = NULL;
        require(aclrtCreateStream(&streams[i]) | aclrtCreateEvent(&events[i]));
        require(aclrtMemcpy(memory + i * LENGTH, sizeof values, values, sizeof values,
                            ACL_MEMCPY_HOST_TO_DEVICE));
        require(aclnnAbsGetWorkspaceSize(x, x, &size, &executor));
        require(aclnnAbs(NULL, size, executor, streams[i]) | aclDestroyTensor(x));
        require(aclrtRecordEvent(events[i], streams[i]));
        require(aclrtStreamWaitEvent(streams[0], events[i]));
    }
    for (int i = count - 1; i >= 0; i--) {
        require(aclrtSynchronizeStream(streams[i]));
        require(aclrtMemcpy(values, sizeof values, memory + i * LENGTH, sizeof values,
                            ACL_MEMCPY_DEVICE_TO_HOST));
        require(aclrtDestroyEvent(events[i]) | aclrtDestroyStream(streams[i]));
    }
    require(aclshimSetSetting("schedule", NULL));
}

/* Each run starts with the caches flushed and malloc's spare pages given back, or the smaller
 * would be timed in faster memory. */
static double best_time(void (*work)(int), int count)
{
    static volatile char flush[CACHES];
    double best = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        malloc_trim(0);
        for (size_t at = 0; at < CACHES; at += 64)
            flush[at]++;
        const double start = seconds();
        work(count);
        const double time = seconds() - start;
        best = time < best ? time : best;
    }
    return best;
}

static bool grows_linearly(const char *name, void (*work)(int), int count)
{
    const double small = best_time(work, count / 10);
    const double large = best_time(work, count);
    printf("| %s | %d | %.2f | %.1f |\n", name, count, large * 1e3, large / small);
    return large / small <= LIMIT;
}

int main(void)
{
    const size_t size = sizeof(float) * 2 * LARGEST * LENGTH;
    require(aclrtSetDevice(0));
    require(aclrtMalloc((void **)&memory, size, ACL_MEM_MALLOC_HUGE_FIRST));
    require(aclrtMemset(memory, size, 0, size));
    puts("| Work | Size | ms | Times a tenth of the size |\n|---|--:|--:|--:|");
    bool is_linear = grows_linearly("ForeachAbs in place on columns", columns_in_place, 10000);
    is_linear &= grows_linearly("SplitTensor into rows", split_into_rows, LARGEST);
    is_linear &= grows_linearly("Streams under `deferred`", deferred_streams, 1000);
    return is_linear && aclshimGetFindingCount() == 0 ? 0 : 1;
}
