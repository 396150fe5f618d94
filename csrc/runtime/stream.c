/* The stream API, and the way in for operator launches. */
#include "api_ascendcl.h"
#include "runtime/capture.h"
#include "runtime/listener.h"
#include "runtime/ordering.h"

Stream *stream_new(Device *device, aclrtContext context)
{
    static int32_t next_id;
    Stream *stream = shim_alloc(sizeof *stream + attachment_sizes.Stream);
    if (stream) {
        memset(stream->attachments, 0, attachment_sizes.Stream);
        *stream = (Stream){.references = 1, .id = next_id, .device = device, .context = context};
        next_id = next_id < INT32_MAX ? next_id + 1 : 0;
        device->streams++;
    }
    return stream;
}

void stream_release(Stream *stream)
{
    if (--stream->references > 0)
        return;
    stream_unsubscribe(stream);
    ANNOUNCE(stream_freed, stream);
    stream->device->streams--;
    shim_free(stream);
}

aclError stream_find(aclrtStream handle, bool to_submit, Stream **stream)
{
    Context *context = NULL;
    if (!handle || to_submit)
        TRY(context_current(&context));
    *stream = handle ? shim_handle_find(HANDLE_STREAM, handle) : context->null_stream;
    if (!*stream)
        return shim_handle_fail(RULE_STREAM_CONTEXT, HANDLE_STREAM, handle, "stream");
    if (to_submit && (*stream)->context != context->handle)
        return shim_fail(RULE_STREAM_CONTEXT,
                         "stream was made in another context (of device %d) than the current one "
                         "(of device %d).",
                         (*stream)->device->id, context->device->id);
    return ACL_SUCCESS;
}

aclError api_aclrtCreateStream(aclrtStream *stream)
{
    REQUIRE(stream, RULE_RUNTIME_ARGUMENT);
    Context *context = NULL;
    TRY(context_current(&context));
    TRY(device_check_streams(context->device));
    Stream *created = stream_new(context->device, context->handle);
    aclrtStream handle = created ? shim_handle_open(HANDLE_STREAM, created) : NULL;
    if (!handle) {
        if (created)
            stream_release(created);
        return OUT_OF_MEMORY;
    }
    *stream = handle;
    return ACL_SUCCESS;
}

aclError api_aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority, uint32_t flag)
{
    (void)priority, (void)flag; /* hints about speed */
    return api_aclrtCreateStream(stream);
}

static aclError destroy_stream(aclrtStream handle, bool finish_first)
{
    if (!handle)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "The null stream cannot be destroyed.");
    Stream *stream = NULL;
    TRY(stream_find(handle, false, &stream));
    TRY(capture_refuse_stream(stream));
    shim_handle_close(handle);
    /* Blocked tasks keep the stream alive, and run if they are ever unblocked. */
    if (finish_first)
        queue_await(stream, WAIT_NOT_AT_ALL);
    else
        queue_cancel(stream);
    stream_release(stream);
    return ACL_SUCCESS;
}

aclError api_aclrtDestroyStream(aclrtStream stream)
{
    return destroy_stream(stream, true);
}

aclError api_aclrtDestroyStreamForce(aclrtStream stream)
{
    return destroy_stream(stream, false);
}

aclError api_aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout)
{
    TRY(timeout_check(timeout));
    Stream *found = NULL;
    TRY(stream_find(stream, false, &found));
    TRY(capture_refuse_stream(found));
    const Device *device = found->device;
    if (!queue_await(found, timeout))
        return queue_fail_timeout(RULE_STREAM_TIMEOUT);
    return device_status(device);
}

aclError api_aclrtSynchronizeStream(aclrtStream stream)
{
    return api_aclrtSynchronizeStreamWithTimeout(stream, WAIT_DEFAULT);
}

aclError api_aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus *status)
{
    REQUIRE(status, RULE_RUNTIME_ARGUMENT);
    Stream *found = NULL;
    TRY(stream_find(stream, false, &found));
    TRY(capture_refuse_stream(found));
    const bool done = queue_await(found, WAIT_NOT_AT_ALL);
    *status = done ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
    return ACL_SUCCESS;
}

aclError api_aclrtStreamGetId(aclrtStream stream, int32_t *streamId)
{
    REQUIRE(streamId, RULE_RUNTIME_ARGUMENT);
    Stream *found = NULL;
    TRY(stream_find(stream, false, &found));
    *streamId = found->id;
    return ACL_SUCCESS;
}

int shim_stream_for_launch(aclrtStream handle, Stream **stream)
{
    if (handle && !shim_handle_find(HANDLE_STREAM, handle))
        return shim_handle_fail(RULE_HANDLE_INVALID, HANDLE_STREAM, handle, "stream");
    return stream_find(handle, false, stream);
}

int shim_stream_finish(aclrtStream handle)
{
    return api_aclrtSynchronizeStream(handle);
}

int shim_launch_check(const Stream *stream, Task *task)
{
    task->origin = shim_call_origin();
    task->serial = call_serial();
    memory_vet_task(task);
    return ordering_judge(stream, task);
}

int shim_launch(Stream *stream, Task *task, bool wait)
{
    const Device *device = stream->device;
    if (!wait || stream_feeds_graph(stream))
        return queue_submit(stream, task);
    queue_push(stream, task);
    const bool done = queue_await(stream, WAIT_DEFAULT);
    return done ? device_status(device) : queue_fail_timeout(RULE_STREAM_TIMEOUT);
}
