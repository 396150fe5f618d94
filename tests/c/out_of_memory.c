/* Fails the Nth host allocation of a whole program, for every N. Each call must then return 207001
 * and work when tried again, and nothing may leak. */
#include <math.h>

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_cosh.h"
#include "aclnnop/aclnn_masked_select.h"
#include "aclnnop/aclnn_reflection_pad1d.h"
#include "aclnnop/aclnn_softmax.h"
#include "runtime/call.h"
#include "support.h"

enum { COUNT = 8, WORKSPACE_SIZE = 1 << 20 };

static int failures;

static bool ran_out(int status)
{
    if (status == 0)
        return false;
    CHECK_FAILS(status, ACL_ERROR_RT_MEMORY_ALLOCATION, "host-memory");
    failures++;
    shim_heap_fail_at(0, false);
    return true;
}

#define RETRY(call)                                                                                \
    while (ran_out(call)) {                                                                        \
    }
#define CREATE(handle, call) RETRY(((handle) = (call)) ? 0 : ACL_ERROR_RT_MEMORY_ALLOCATION)
#define LAUNCH(name, ...)                                                                          \
    RETRY(name##GetWorkspaceSize(__VA_ARGS__, &size, &executor));                                  \
    RETRY(name(workspace, size, executor, stream))

static void run_operators(aclrtStream stream, float *memory, void *workspace)
{
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    aclTensor *x = NULL;
    aclTensor *shifted = NULL;
    aclTensor *padded = NULL;
    aclTensor *mask = NULL;
    aclScalar *alpha = NULL;
    aclIntArray *padding = NULL;
    aclTensorList *list = NULL;
    const int64_t dims[] = {1, COUNT + 2};
    aclTensor *row = NULL;
    CREATE(x, vector_over(memory, COUNT, ACL_FLOAT));
    CREATE(shifted, vector_over(memory + 1, COUNT, ACL_FLOAT)); /* needs a private copy */
    CREATE(mask, vector_over(memory + 2 * COUNT, COUNT, ACL_UINT8));
    CREATE(row, aclCreateTensor((int64_t[]){1, COUNT}, 2, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, dims,
                                2, memory));
    CREATE(padded, aclCreateTensor(dims, 2, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, dims, 2,
                                   memory + 4 * COUNT));
    CREATE(alpha, aclCreateScalar(&(float){2}, ACL_FLOAT));
    CREATE(padding, aclCreateIntArray((int64_t[]){1, 1}, 2));
    CREATE(list, aclCreateTensorList((const aclTensor *[]){x, shifted, mask, row, padded}, 5));

    LAUNCH(aclnnCosh, x, shifted);
    LAUNCH(aclnnInplaceAdd, x, x, alpha);
    LAUNCH(aclnnSoftmax, x, 0, x);
    LAUNCH(aclnnReflectionPad1d, row, padding, padded);
    LAUNCH(aclnnMaskedSelect, x, mask, shifted);

    CHECK_OK(aclDestroyTensorList(list));
    CHECK_OK(aclDestroyIntArray(padding));
    CHECK_OK(aclDestroyScalar(alpha));
}

static void run_program(void)
{
    float values[6 * COUNT] = {0};
    aclrtContext context = NULL;
    aclrtStream stream = NULL;
    aclrtEvent event = NULL;
    void *memory = NULL;
    void *workspace = NULL;
    void *pinned = NULL;
    RETRY(aclrtCreateContext(&context, 0));
    RETRY(aclrtCreateStream(&stream));
    RETRY(aclrtCreateEvent(&event));
    RETRY(aclrtMalloc(&memory, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST));
    RETRY(aclrtMalloc(&workspace, WORKSPACE_SIZE, ACL_MEM_MALLOC_HUGE_FIRST));
    RETRY(aclrtMallocHost(&pinned, sizeof values));
    RETRY(aclrtMemsetAsync(memory, sizeof values, 0, sizeof values, stream));
    RETRY(aclrtMemcpyAsync(memory, sizeof values, values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE,
                           stream));
    run_operators(stream, memory, workspace);
    RETRY(aclrtRecordEvent(event, stream));
    RETRY(aclrtStreamWaitEvent(NULL, event));
    RETRY(aclrtMemcpyAsync(pinned, sizeof values, memory, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST,
                           NULL));
    RETRY(aclrtSynchronizeDevice());

    /* The softmax of 0, 3, 3..., mirrored. */
    const float *padded = (const float *)pinned + 4 * COUNT;
    const double total = 1 + (COUNT - 1) * exp(3);
    CHECK(fabs(padded[1] - 1 / total) < 1e-7 && fabs(padded[0] - exp(3) / total) < 1e-7);

    CHECK_OK(aclrtFreeHost(pinned));
    CHECK_OK(aclrtFree(workspace));
    CHECK_OK(aclrtFree(memory));
    CHECK_OK(aclrtDestroyEvent(event));
    CHECK_OK(aclrtDestroyStream(stream));
    CHECK_OK(aclrtDestroyContext(context));
}

static void sweep(const char *schedule, bool persistent)
{
    CHECK_OK(aclshimSetSetting("schedule", schedule));
    for (int64_t nth = 1;; nth++) {
        const int64_t live = shim_heap_live_count();
        failures = 0;
        shim_heap_fail_at(nth, persistent);
        run_program();
        shim_heap_fail_at(0, false);
        CHECK(shim_heap_live_count() == live);
        if (failures == 0) {
            CHECK(nth > 20);
            return;
        }
    }
}

int main(void)
{
    CHECK_OK(aclshimSetSetting("checks", "off"));
    CHECK_OK(aclInit(NULL));
    sweep("eager", false);
    sweep("eager", true);
    sweep("deferred", false);
    sweep("deferred", true);
    CHECK_OK(aclFinalize());
    return 0;
}
