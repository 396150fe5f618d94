#include "runtime/threads.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/protection.h"

enum { OWN_STACK = 8 << 20, KERNEL_STACK = 512 << 10 };

int kernel_thread_id(void)
{
    return (int)syscall(SYS_gettid);
}

bool shim_thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, OWN_STACK);
    sigset_t all;
    sigset_t host;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &host);
    const bool were_closed = keyed_pages_open();
    const bool has_started = pthread_create(thread, &attributes, body, argument) == 0;
    if (were_closed)
        keyed_pages_close();
    pthread_sigmask(SIG_SETMASK, &host, NULL);
    pthread_attr_destroy(&attributes);
    return has_started;
}

/* Bounds that cannot be found hold no frame, and so count as too small. */
__attribute__((noinline)) static StackBounds find_stack(void)
{
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 1;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
    }
    return (StackBounds){(uintptr_t)low, (uintptr_t)low + size};
}

bool run_on_large_stack(StackBounds *bounds, void *(*body)(void *), void *argument)
{
    if (bounds->high == 0)
        *bounds = find_stack();
    /* A coroutine's frame lies outside the bounds. */
    const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (bounds->low + KERNEL_STACK <= frame && frame < bounds->high) {
        body(argument);
        return true;
    }
    pthread_t thread;
    return shim_thread_start(&thread, body, argument) && pthread_join(thread, NULL) == 0;
}
