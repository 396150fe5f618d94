/* Host memory for our own objects, with a way to make it run out. */
#include <malloc.h>
#include <stdlib.h>

#include "runtime/cache.h"
#include "runtime/call.h"

/* Each launch makes and frees a few objects that are too large for malloc's own quick cache. */
enum { SMALLEST_SPARE = 1024, LARGEST_SPARE = 8192, MAX_SPARES = 4 };
#ifdef __SANITIZE_ADDRESS__
static const bool keeps_spares = false; /* they would hide a use after free */
#else
static const bool keeps_spares = true;
#endif

static struct {
    void *memory;
    size_t size;
} spares[MAX_SPARES];
static unsigned next_spare;
static int64_t live_count;
static _Atomic int64_t until_failure; /* 0: never */
static _Atomic bool keeps_failing;
static void (*empty_cache)(void);

void shim_cache_register(void (*empty)(void))
{
    empty_cache = empty;
}

void cache_empty(void)
{
    if (empty_cache)
        empty_cache();
}

void shim_heap_fail_at(int64_t nth, bool persistent)
{
    cache_empty();
    until_failure = nth;
    keeps_failing = persistent;
}

int64_t shim_heap_live_count(void)
{
    cache_empty();
    return live_count;
}

static bool must_fail(void)
{
    if (until_failure == 0)
        return false;
    if (until_failure == 1 && keeps_failing)
        return true;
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

static void *refuse(size_t size)
{
    shim_fail(RULE_HOST_MEMORY, "The host has no %zu bytes to spare.", size);
    return NULL;
}

void *shim_realloc_permanent(void *memory, size_t size)
{
    void *resized = heap_try_realloc_permanent(memory, size);
    return resized ? resized : refuse(size);
}

static void *take_spare(size_t size)
{
    for (int i = 0; i < MAX_SPARES; i++) {
        if (size <= spares[i].size && spares[i].size - size < SMALLEST_SPARE) {
            spares[i].size = 0;
            return spares[i].memory;
        }
    }
    return NULL;
}

/* With no slot free, it takes the place of an older one. */
static void keep_spare(void *memory, size_t size)
{
    unsigned slot = 0;
    while (slot < MAX_SPARES && spares[slot].size > 0)
        slot++;
    if (slot == MAX_SPARES) {
        slot = next_spare++ % MAX_SPARES;
        free(spares[slot].memory);
    }
    spares[slot].memory = memory;
    spares[slot].size = size;
}

void *shim_alloc(size_t size)
{
    if (must_fail())
        return refuse(size);
    void *memory = size >= SMALLEST_SPARE ? take_spare(size) : NULL;
    memory = memory ? memory : malloc(size);
    if (!memory)
        return refuse(size);
    live_count++;
    return memory;
}

void shim_free(void *memory)
{
    if (!memory)
        return;
    live_count--;
    const size_t size = malloc_usable_size(memory);
    if (keeps_spares && size >= SMALLEST_SPARE && size <= LARGEST_SPARE)
        keep_spare(memory, size);
    else
        free(memory);
}
