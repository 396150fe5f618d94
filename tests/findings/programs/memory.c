#include "aclnnop/aclnn_constant_pad_nd.h"
#include "aclnnop/aclnn_foreach_copy.h"
#include "aclnnop/aclnn_index_select.h"
#include "program.h"

PROGRAM(view_past_allocation, by_stride)
{
    launch_abs(plan_abs(view(input, COUNT, faulty ? 4 : 1, 64), dense(output, COUNT)), stream);
}

PROGRAM(allocation_padding, by_a_view)
{
    float *memory = allocate(faulty ? SIZE - sizeof(float) : SIZE);
    run_abs(input, memory, stream);
    aclrtFree(memory);
}

PROGRAM(allocation_padding, by_a_copy)
{
    const size_t size = faulty ? SIZE + 4 : SIZE;
    aclrtMemcpy(input, size, host, size, ACL_MEMCPY_HOST_TO_DEVICE);
}

PROGRAM(view_past_storage, by_stride)
{
    const int64_t half = COUNT / 2;
    launch_abs(plan_abs(view(input, half, 2, faulty ? half : COUNT), dense(output, half)), stream);
}

PROGRAM(use_after_free, of_an_input)
{
    float *memory = filled(COUNT);
    if (faulty)
        aclrtFree(memory);
    run_abs(memory, output, stream);
    if (!faulty)
        aclrtFree(memory);
}

PROGRAM(address_invalid, null)
{
    run_abs(faulty ? NULL : input, output, stream);
}

PROGRAM(double_free, of_device_memory)
{
    float *memory = allocate(SIZE);
    aclrtFree(memory);
    if (faulty)
        aclrtFree(memory);
}

PROGRAM(free_invalid, by_the_other_allocator)
{
    void *pinned = NULL;
    aclrtMallocHost(&pinned, SIZE);
    if (faulty)
        aclrtFree(pinned);
    aclrtFreeHost(pinned);
}

PROGRAM(host_pointer, pageable)
{
    run_abs(faulty ? host : input, output, stream);
}

PROGRAM(host_pointer, pinned)
{
    void *pinned = NULL;
    aclrtMallocHost(&pinned, SIZE);
    run_abs(input, faulty ? pinned : output, stream);
    aclrtSynchronizeStream(stream);
    aclrtFreeHost(pinned);
}

PROGRAM(copy_past_end, of_the_destination)
{
    float *memory = allocate(faulty ? COUNT : SIZE * 3);
    aclrtMemset(memory, SIZE * 3, 0, SIZE * 3);
    aclrtFree(memory);
}

PROGRAM(copy_after_free, of_the_source)
{
    float *memory = filled(COUNT);
    if (faulty)
        aclrtFree(memory);
    aclrtMemcpyAsync(output, SIZE, memory, SIZE, ACL_MEMCPY_DEVICE_TO_DEVICE, stream);
    if (!faulty)
        aclrtFree(memory);
}

PROGRAM(copy_direction, reversed)
{
    aclrtMemcpy(host, SIZE, input, SIZE,
                faulty ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_HOST);
}

static float *filled_on_device_1(void)
{
    aclrtSetDevice(1);
    float *memory = filled(2 * COUNT);
    aclrtSetDevice(0);
    return memory;
}

PROGRAM(device_mismatch, of_a_tensor)
{
    float *memory = filled_on_device_1();
    if (!faulty)
        aclrtDeviceEnablePeerAccess(1, 0);
    run_abs(memory, output, stream);
    aclrtSynchronizeStream(stream);
    aclrtFree(memory);
}

PROGRAM(device_mismatch, of_the_stream)
{
    aclrtSetDevice(faulty ? 1 : 0);
    run_abs(input, output, stream);
    aclrtSetDevice(0);
}

PROGRAM(device_mismatch, of_a_copy)
{
    float *memory = filled_on_device_1();
    if (!faulty)
        aclrtDeviceEnablePeerAccess(1, 0);
    aclrtMemcpy(memory, SIZE, input, SIZE, ACL_MEMCPY_DEVICE_TO_DEVICE);
    aclrtFree(memory);
}

PROGRAM(output_overlaps_itself, by_stride_0)
{
    launch_abs(plan_abs(dense(input, COUNT), view(output, COUNT, !faulty, COUNT)), stream);
}

PROGRAM(output_overlap, shifted)
{
    launch_abs(plan_abs(dense(input, COUNT - 1), dense(input + faulty, COUNT - 1)), stream);
}

PROGRAM(output_overlap, interleaved)
{
    launch_abs(plan_abs(view(input, 3, 2, 5), view(input + 1 + faulty, 3, 2, 5)), stream);
}

static aclTensor *square(int64_t row_stride, int64_t column_stride)
{
    return aclCreateTensor((int64_t[]){2, 2}, 2, ACL_FLOAT, (int64_t[]){row_stride, column_stride},
                           0, ACL_FORMAT_ND, &(int64_t){4}, 1, input);
}

PROGRAM(output_overlap, transposed)
{
    launch_abs(plan_abs(square(1, 2), faulty ? square(2, 1) : square(1, 2)), stream);
}

/* torch.compile's npugraph_ex lists one copy twice. */
PROGRAM(output_overlap, listed_twice)
{
    const aclTensor *sources[] = {dense(input, 4), dense(faulty ? input + 4 : input, 4)};
    const aclTensor *targets[] = {dense(output, 4), dense(output, 4)};
    aclTensorList *x = aclCreateTensorList(sources, 2), *out = aclCreateTensorList(targets, 2);
    Planned planned = {0};
    aclnnForeachCopyGetWorkspaceSize(x, out, &planned.size, &planned.executor);
    if (aclnnForeachCopy(workspace_of(stream), planned.size, planned.executor, stream))
        aclDestroyAclOpExecutor(planned.executor);
    aclDestroyTensorList(x);
    aclDestroyTensorList(out);
}

PROGRAM(read_unwritten, after_a_short_copy)
{
    float *memory = allocate(SIZE);
    aclrtMemcpy(memory, SIZE, host, faulty ? COUNT : SIZE, ACL_MEMCPY_HOST_TO_DEVICE);
    run_abs(memory, output, stream);
    aclrtFree(memory);
}

PROGRAM(read_unwritten, between_strided_writes)
{
    float *memory = allocate(SIZE);
    launch_abs(plan_abs(dense(input, 4), view(memory + 1, 4, 2, 7)), stream);
    launch_abs(plan_abs(view(memory + !faulty, 4, 2, 7), dense(output, 4)), stream);
    aclrtFree(memory);
}

PROGRAM(read_unwritten, by_a_download)
{
    float *memory = allocate(SIZE);
    run_abs(input, faulty ? output : memory, stream);
    aclrtSynchronizeStream(stream);
    aclrtMemcpy(host, SIZE, memory, SIZE, ACL_MEMCPY_DEVICE_TO_HOST);
    aclrtFree(memory);
}

/* Padding it is no use of it yet. */
PROGRAM(read_unwritten, after_padding)
{
    float *blank = allocate(SIZE);
    float *padded = allocate(SIZE);
    aclTensor *self = dense(blank, COUNT - 1);
    aclTensor *out = dense(padded, COUNT);
    aclIntArray *pad = aclCreateIntArray((int64_t[]){0, 1}, 2);
    aclScalar *zero = aclCreateScalar(&(float){0}, ACL_FLOAT);
    Planned planned;
    aclnnConstantPadNdGetWorkspaceSize(self, pad, zero, out, &planned.size, &planned.executor);
    aclnnConstantPadNd(workspace_of(stream), planned.size, planned.executor, stream);
    run_abs(faulty ? padded : input, output, stream);
    aclDestroyTensorList(aclCreateTensorList((const aclTensor *[]){self, out}, 2));
    aclDestroyIntArray(pad);
    aclDestroyScalar(zero);
    aclrtFree(blank);
    aclrtFree(padded);
}

/* A cache that is partly filled may be gathered from. */
PROGRAM(read_unwritten, by_a_gather)
{
    float *cache = allocate(SIZE);
    float *zero = allocate(sizeof(int64_t));
    aclrtMemset(zero, sizeof(int64_t), 0, sizeof(int64_t));
    aclrtMemset(cache, SIZE, 0, faulty ? 0 : sizeof(float));
    const int64_t one = 1;
    aclTensor *self = dense(cache, COUNT);
    aclTensor *index = aclCreateTensor(&one, 1, ACL_INT64, &one, 0, ACL_FORMAT_ND, &one, 1, zero);
    aclTensor *out = dense(output, 1);
    Planned planned;
    aclnnIndexSelectGetWorkspaceSize(self, 0, index, out, &planned.size, &planned.executor);
    if (aclnnIndexSelect(workspace_of(stream), planned.size, planned.executor, stream) != 0)
        aclDestroyAclOpExecutor(planned.executor);
    aclDestroyTensorList(aclCreateTensorList((const aclTensor *[]){self, index, out}, 3));
    aclrtFree(cache);
    aclrtFree(zero);
}

PROGRAM(memory_leak, in_a_loop)
{
    for (int i = 0; i < 3; i++) {
        float *memory = allocate(SIZE);
        if (!faulty)
            aclrtFree(memory);
    }
}

PROGRAM(nonfinite_result, by_overflow)
{
    host[0] = faulty ? 100 : 80;
    aclrtMemcpy(input, SIZE, host, SIZE, ACL_MEMCPY_HOST_TO_DEVICE);
    aclTensor *x = dense(input, COUNT);
    Planned planned;
    aclnnExpGetWorkspaceSize(x, x, &planned.size, &planned.executor);
    aclnnExp(workspace_of(stream), planned.size, planned.executor, stream);
    aclDestroyTensor(x);
    run_abs(input, output, stream); /* this one only passes it on */
}
