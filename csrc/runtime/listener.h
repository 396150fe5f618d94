/* The events that the runtime announces. A check is one file in csrc/checks that LISTENs to some of
 * them, and the runtime knows no check by name. Listeners run under the lock, unless an event says
 * otherwise, in the order of their files' names. */
#pragma once

#include "runtime/memory.h"
#include "runtime/protection.h"
#include "runtime/queue.h"

/* A null stream stands for the host, which makes a blocking copy or memset at once. Under strict, a
 * finding about one of the first three task events fails the call that submits the task. */
#define EVENTS(EVENT)                                                                              \
    EVENT(call_ended, const Call *call, int status)                                                \
    /* Once for each task, while its bindings hold their addresses. */                             \
    EVENT(task_made, const Task *task)                                                             \
    /* Each time, so again for each launch of a graph. */                                          \
    EVENT(task_submitted, const Stream *stream, const Task *task)                                  \
    /* All that the task comes after is known: see ordering.h. Then it has taken its place. */     \
    EVENT(task_to_order, const Stream *stream, const Task *task)                                   \
    EVENT(task_ordered, Stream *stream, const Task *task)                                          \
    /* Nothing in their capture orders these two. */                                               \
    EVENT(captured_unordered, const Task *task, const Task *earlier, const Stream *its_stream)     \
    /* Outside the lock, around the run of a task whose values are to be watched. */               \
    EVENT(inputs_ready, Stream *stream, const Task *task)                                          \
    EVENT(outputs_ready, Stream *stream, const Task *task)                                         \
    /* Under the lock again, after those two. */                                                   \
    EVENT(values_watched, Stream *stream, const Task *task)                                        \
    /* Around each try at a task that uses pinned memory or has a kernel of the user's. */         \
    EVENT(task_starting, const Task *task)                                                         \
    EVENT(task_stopped, const Task *task)                                                          \
    EVENT(task_faulted, const Task *task, const Fault *fault)                                      \
    /* The host knows that this much has finished. A null device stands for all. */                \
    EVENT(host_saw_stream, Stream *stream, uint64_t ticket)                                        \
    EVENT(host_saw_mark, Mark *mark)                                                               \
    EVENT(host_saw_device, const Device *device)                                                   \
    /* In a signal handler: the host's own code has touched a page that was closed to it. */       \
    EVENT(host_trapped, const Trap *trap)                                                          \
    /* Any allocation or mapping, and then those whose bytes are new device memory. */             \
    EVENT(block_opened, const Block *block)                                                        \
    EVENT(block_allocated, const Block *block)                                                     \
    EVENT(block_lent, const Block *block)                                                          \
    /* A free is about to wait for the block's work. */                                            \
    EVENT(block_freeing, const Block *block)                                                       \
    EVENT(block_released, const Block *block)                                                      \
    EVENT(stream_freed, Stream *stream)                                                            \
    EVENT(mark_freed, Mark *mark)                                                                  \
    EVENT(finalized, const Origin *origin)                                                         \
    /* After the program's own exit handlers and destructors; never in a forked child. */          \
    EVENT(exiting, void)

typedef struct Listener {
    const char *file;
    void (*function)(void);
    struct Listener *next;
} Listener;

#define DECLARE_EVENT(name, ...)                                                                   \
    typedef void name##_listener(__VA_ARGS__);                                                     \
    extern Listener *name##_listeners;
EVENTS(DECLARE_EVENT)

void listener_add(Listener **list, Listener *listener);

#define LISTEN(event, handler)                                                                     \
    __attribute__((constructor)) static void listen_to_##event(void)                               \
    {                                                                                              \
        event##_listener *const typed = (handler);                                                 \
        static Listener listener = {.file = __FILE__};                                             \
        listener.function = (void (*)(void))typed;                                                 \
        listener_add(&event##_listeners, &listener);                                               \
    }

#define ANNOUNCE(event, ...)                                                                       \
    do {                                                                                           \
        for (const Listener *each = event##_listeners; each; each = each->next)                    \
            ((event##_listener *)each->function)(__VA_ARGS__);                                     \
    } while (0)

/* Gives every Stream, or every Mark, a zeroed `Type` that belongs to this file: `name(owner)`. */
#define ATTACH(Owner, Type, name)                                                                  \
    static size_t name##_offset;                                                                   \
    __attribute__((constructor)) static void attach_##name(void)                                   \
    {                                                                                              \
        name##_offset = attachment_sizes.Owner;                                                    \
        attachment_sizes.Owner += round_up(sizeof(Type), sizeof(uint64_t));                        \
    }                                                                                              \
    static inline Type *name(const Owner *owner)                                                   \
    {                                                                                              \
        return (Type *)((char *)owner->attachments + name##_offset);                               \
    }

typedef struct {
    size_t Stream;
    size_t Mark;
} AttachmentSizes;
extern AttachmentSizes attachment_sizes;
