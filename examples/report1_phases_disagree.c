/* Report 1: ReflectionPad accepted negative padding in phase 1, and then failed in phase 2.
 *
 *     aclnn run examples/report1_phases_disagree.c
 *     aclnn run --quirks reflection-pad-late-failure examples/report1_phases_disagree.c
 */
#include <stdio.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_reflection_pad1d.h"

static aclTensor *two_rows(int64_t length, void **memory)
{
    const int64_t shape[] = {2, length};
    const int64_t strides[] = {length, 1};
    const size_t size = 2 * (size_t)length * sizeof(float);
    aclrtMalloc(memory, size, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemset(*memory, size, 0, size);
    return aclCreateTensor(shape, 2, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, shape, 2, *memory);
}

static void pad(int64_t left, int64_t right, const char *on_device, const char *expected)
{
    void *memory[3] = {NULL};
    aclTensor *self = two_rows(5, &memory[0]);
    aclTensor *out = two_rows(5 + left + right, &memory[1]);
    aclIntArray *padding = aclCreateIntArray((int64_t[]){left, right}, 2);
    printf("%2d,%-6d %-12s %-8s ", (int)left, (int)right, on_device, expected);

    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    const aclnnStatus status =
        aclnnReflectionPad1dGetWorkspaceSize(self, padding, out, &size, &executor);
    if (status == 0) {
        aclrtMalloc(&memory[2], size + 1, ACL_MEM_MALLOC_HUGE_FIRST);
        printf("0 / %d\n", aclnnReflectionPad1d(memory[2], size, executor, NULL));
        aclrtSynchronizeStream(NULL);
    } else
        printf("%d\n\n%s\n", status, aclGetRecentErrMsg());

    aclDestroyIntArray(padding);
    aclDestroyTensor(out);
    aclDestroyTensor(self);
    for (int i = 0; i < 3 && memory[i]; i++)
        aclrtFree(memory[i]);
}

int main(void)
{
    if (aclInit(NULL) != ACL_SUCCESS || aclrtSetDevice(0) != ACL_SUCCESS)
        return 2;
    puts("padding   device       right    here (phase 1 / phase 2)");
    pad(1, 2, "0 / 0", "0 / 0");
    pad(-1, 2, "0 / 561103", "161002");
    aclrtResetDevice(0);
    return aclFinalize();
}
