#include <sys/mman.h>

#include "runtime/memory.h"

enum {
    SMALLEST_CLASS = 9, /* 512 bytes, which is also every block's alignment */
    CLASS_COUNT = 48,
    SLAB_SIZE = 1 << 21,
    RESTING_BLOCKS = 32,
    /* A freed block this large gives its pages back. Smaller ones keep theirs, for speed. */
    RELEASE_SIZE = 1 << 16,
};

/* Blocks own a power of two of addresses. What they never touch costs no memory. */
static struct {
    Block *oldest;
    Block *newest;
    int64_t spare_count;
    uintptr_t slab_next;
    uintptr_t slab_end;
} classes[CLASS_COUNT];

static int class_of(size_t size)
{
    return size <= 1U << SMALLEST_CLASS ? SMALLEST_CLASS : 64 - __builtin_clzll(size - 1);
}

static Block *carve(int size_class)
{
    const size_t size = (size_t)1 << size_class;
    if (classes[size_class].slab_next == classes[size_class].slab_end) {
        const size_t slab_size = size > SLAB_SIZE ? size : SLAB_SIZE;
        void *slab = mmap(NULL, slab_size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (slab == MAP_FAILED) {
            shim_fail(RULE_HOST_MEMORY, "The host cannot map %zu bytes.", slab_size);
            return NULL;
        }
        if (slab_size > SLAB_SIZE) /* fewer faults and TLB misses */
            (void)madvise(slab, slab_size, MADV_HUGEPAGE);
        classes[size_class].slab_next = (uintptr_t)slab;
        classes[size_class].slab_end = (uintptr_t)slab + slab_size;
    }
    Block *block = shim_realloc_permanent(NULL, sizeof *block);
    if (!block)
        return NULL;
    const uintptr_t begin = classes[size_class].slab_next;
    classes[size_class].slab_next += size;
    *block = (Block){.span = {.begin = begin, .end = begin + size}};
    block_register(block);
    return block;
}

Block *arena_take(size_t size)
{
    const int size_class = class_of(size);
    const int64_t resting = size >= SLAB_SIZE ? 2 : RESTING_BLOCKS;
    if (classes[size_class].spare_count <= resting)
        return carve(size_class);
    Block *block = classes[size_class].oldest;
    classes[size_class].oldest = block->next_spare;
    classes[size_class].spare_count--;
    return block;
}

void arena_give_back(Block *block)
{
    const size_t size = block->span.end - block->span.begin;
    const int size_class = class_of(size);
    if (size >= RELEASE_SIZE)
        madvise((void *)block->span.begin, size, MADV_DONTNEED);
    block->kind = BLOCK_FREED;
    block->next_spare = NULL;
    if (classes[size_class].spare_count++ == 0)
        classes[size_class].oldest = block;
    else
        classes[size_class].newest->next_spare = block;
    classes[size_class].newest = block;
}
