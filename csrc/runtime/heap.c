/* Host memory for our own objects, with a way to make it run out. */
#include <stdlib.h>

#include "runtime/call.h"

static int64_t live_count;
static int64_t until_failure; /* 0: never */
static bool keeps_failing;

void shim_heap_fail_at(int64_t nth, bool persistent)
{
    until_failure = nth;
    keeps_failing = persistent;
}

int64_t shim_heap_live_count(void)
{
    return live_count;
}

static bool must_fail(void)
{
    if (until_failure == 1 && keeps_failing)
        return true;
    if (until_failure == 0)
        return false;
    return --until_failure == 0;
}

void *heap_try_zeroed(size_t size)
{
    void *memory = must_fail() ? NULL : calloc(1, size);
    live_count += memory != NULL;
    return memory;
}

void *heap_try_realloc_permanent(void *memory, size_t size)
{
    return must_fail() ? NULL : realloc(memory, size);
}

void *shim_realloc_permanent(void *memory, size_t size)
{
    void *resized = heap_try_realloc_permanent(memory, size);
    if (!resized)
        shim_fail(RULE_HOST_MEMORY, "The host has no %zu bytes to spare.", size);
    return resized;
}

void *shim_alloc(size_t size)
{
    void *memory = shim_realloc_permanent(NULL, size);
    live_count += memory != NULL;
    return memory;
}

void shim_free(void *memory)
{
    live_count -= memory != NULL;
    free(memory);
}
