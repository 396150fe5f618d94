#include "runtime/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "api_ascendcl.h"
#include "runtime/host_io.h"

/* Streams past this many are asked again at each round instead, which is always allowed. */
enum { MAX_WATCHED = 1024, LONGEST_SLEEP_MS = 1000, CROWDED_SLEEP_MS = 1 };

/* Each Stream has a reference, since the lock is let go while they are watched. */
typedef struct {
    int count;
    int sleep_ms;
    Stream *streams[MAX_WATCHED];
    struct pollfd files[MAX_WATCHED + 1]; /* the last is the doorbell */
} Watch;

static bool is_running;
static bool was_poked;
static OwnFile doorbell[2]; /* a pipe */

static bool open_doorbell(void)
{
    if (own_file_is_ours(&doorbell[0]) && own_file_is_ours(&doorbell[1]))
        return true;
    int ends[2] = {-1, -1};
    const bool is_open = pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0;
    for (int i = 0; i < 2; i++) {
        own_file_close(&doorbell[i]);
        doorbell[i] = own_file(ends[i]);
    }
    return is_open;
}

static void watch_parked(Watch *watch)
{
    const int64_t now = clock_now();
    watch->count = 0;
    watch->sleep_ms = LONGEST_SLEEP_MS;
    for (Stream *stream = queue_next_busy(NULL); stream; stream = queue_next_busy(stream)) {
        if (!stream->is_parked || (stream->attempt.fd < 0 && stream->wake_at == NEVER))
            continue;
        if (watch->count == MAX_WATCHED) {
            queue_unpark(stream);
            watch->sleep_ms = CROWDED_SLEEP_MS;
            continue;
        }
        if (stream->wake_at != NEVER)
            watch->sleep_ms =
                (int)min_i64(watch->sleep_ms, ceil_div(max_i64(stream->wake_at - now, 0), 1000000));
        stream->references++;
        watch->streams[watch->count] = stream;
        watch->files[watch->count++] = (struct pollfd){stream->attempt.fd, POLLIN, 0};
    }
    watch->files[watch->count] = (struct pollfd){open_doorbell() ? doorbell[0].fd : -1, POLLIN, 0};
}

static void unpark_ready(const Watch *watch)
{
    const int64_t now = clock_now();
    for (int i = 0; i < watch->count; i++) {
        Stream *stream = watch->streams[i];
        if (watch->files[i].revents || now >= stream->wake_at)
            queue_unpark(stream);
        stream_release(stream);
    }
    char rings[64];
    while (own_file_is_ours(&doorbell[0]) && read(doorbell[0].fd, rings, sizeof rings) > 0)
        continue;
}

static void *make_progress(void *unused)
{
    static const ApiFunction AS_A_CALL = {"the progress thread", 0, 0};
    static Watch watch;
    pthread_setname_np(pthread_self(), "aclnn-progress");
    for (bool goes_on = true; goes_on;) {
        Call call;
        shim_call_begin(&call, &AS_A_CALL, NULL);
        was_poked = false;
        queue_resume();
        watch_parked(&watch);
        shim_unlock();
        (void)poll(watch.files, (nfds_t)watch.count + 1, watch.sleep_ms);
        shim_lock();
        unpark_ready(&watch);
        goes_on = is_running = watch.count > 0 || was_poked;
        shim_call_end(&call, ACL_SUCCESS);
    }
    return unused;
}

bool progress_poke(void)
{
    GUARD_IO;
    was_poked = true;
    if (is_running)
        return open_doorbell() && (write(doorbell[1].fd, "", 1) == 1 || errno == EAGAIN);
    pthread_t thread;
    is_running = shim_thread_start(&thread, make_progress, NULL);
    if (is_running)
        pthread_detach(thread);
    return is_running;
}

void progress_forget(void)
{
    is_running = false;
    for (int i = 0; i < 2; i++)
        own_file_close(&doorbell[i]);
}

/* The waker's thread runs no work, unless there can be no other. */
void api_aclshimWake(void)
{
    if (queue_unpark_all() && !progress_poke())
        queue_resume();
}
