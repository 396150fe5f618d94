#include "program.h"

static void hand_over(aclrtStream from, aclrtStream to)
{
    aclrtRecordEvent(event, from);
    aclrtStreamWaitEvent(to, event);
}

PROGRAM(sync_missing, before_a_download)
{
    run_abs(input, output, stream);
    aclrtSynchronizeStream(faulty ? other_stream : stream);
    aclrtMemcpy(host, SIZE, output, SIZE, ACL_MEMCPY_DEVICE_TO_HOST);
}

PROGRAM(sync_missing, before_an_upload)
{
    if (faulty)
        aclrtRecordEvent(event, stream);
    run_abs(input, output, stream);
    if (!faulty)
        aclrtRecordEvent(event, stream);
    aclrtQueryEventStatus(event, &(aclrtEventRecordedStatus){0});
    aclrtMemcpy(input, SIZE, host, SIZE, ACL_MEMCPY_HOST_TO_DEVICE);
}

PROGRAM(stream_race, read_after_write)
{
    run_abs(input, output, stream);
    if (!faulty)
        hand_over(stream, other_stream);
    run_abs(output, output, other_stream);
}

PROGRAM(stream_race, with_the_null_stream)
{
    run_abs(input, output, stream);
    aclrtMemsetAsync(input, SIZE, 0, SIZE, faulty ? NULL : stream);
}

PROGRAM(stream_race, interleaved)
{
    launch_abs(plan_abs(dense(input, 3), view(output, 3, 2, 5)), stream);
    launch_abs(plan_abs(dense(input, 3), view(output + 1 + faulty, 3, 2, 5)), other_stream);
}

/* The reader is handed in first, and waits for a recording that is still to come. */
PROGRAM(stream_race, around_a_later_recording)
{
    aclrtStreamWaitEvent(other_stream, event);
    aclrtMemcpyAsync(input, SIZE, output, SIZE, ACL_MEMCPY_DEVICE_TO_DEVICE, other_stream);
    if (faulty)
        aclrtRecordEvent(event, stream);
    aclrtMemsetAsync(output, SIZE, 0, SIZE, stream);
    if (!faulty)
        aclrtRecordEvent(event, stream);
}

PROGRAM(stream_race, inside_a_capture)
{
    aclmdlRI graph = NULL;
    aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
    hand_over(stream, other_stream);
    run_abs(input, output, stream);
    if (!faulty)
        hand_over(stream, other_stream);
    run_abs(output, input, other_stream);
    hand_over(other_stream, stream);
    aclmdlRICaptureEnd(stream, &graph);
    aclmdlRIExecuteAsync(graph, stream);
    aclmdlRIDestroy(graph);
}

PROGRAM(stream_race, with_a_graph)
{
    aclmdlRI graph = NULL;
    aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
    run_abs(input, output, stream);
    aclmdlRICaptureEnd(stream, &graph);
    aclrtMemsetAsync(input, SIZE, 0, SIZE, other_stream);
    aclmdlRIExecuteAsync(graph, faulty ? stream : other_stream);
    aclmdlRIDestroy(graph);
}

PROGRAM(use_after_free, in_a_graph)
{
    aclmdlRI graph = NULL;
    float *memory = filled(COUNT);
    aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
    run_abs(memory, output, stream);
    aclmdlRICaptureEnd(stream, &graph);
    if (faulty)
        aclrtFree(memory);
    aclmdlRIExecuteAsync(graph, stream);
    aclrtSynchronizeStream(stream);
    if (!faulty)
        aclrtFree(memory);
    aclmdlRIDestroy(graph);
}
