#include "runtime/float_status.h"

#include "common/nonfinite.h"
#include "runtime/listener.h"
#include "runtime/settings.h"

static _Atomic bool is_watched;
static _Atomic bool has_overflowed[MAX_DEVICES];

void shim_float_status_watch(void)
{
    is_watched = true;
}

bool shim_float_status_is_watched(void)
{
    return is_watched;
}

bool shim_float_status_read(int32_t device)
{
    return has_overflowed[device];
}

void shim_float_status_clear(int32_t device)
{
    has_overflowed[device] = false;
}

bool access_is_finite(const Access *access)
{
    Runs runs = runs_of(&access->bytes);
    do {
        if (holds_nonfinite((const void *)runs.at, (size_t)access->bytes.run, access->dtype))
            return false;
    } while (runs_next(&runs));
    return true;
}

const Access *find_nonfinite_output(const Task *task)
{
    for (const Access *access = task->accesses; access < task->accesses + task->access_count;
         access++)
        if ((access->mode & ACCESS_WRITE) && access != task->workspace && !access_is_finite(access))
            return access;
    return NULL;
}

static void note_overflow(Stream *stream, const Task *task)
{
    _Atomic bool *flag = &has_overflowed[stream->device->id];
    if (is_watched && !*flag && find_nonfinite_output(task))
        *flag = true;
}
LISTEN(outputs_ready, note_overflow)
