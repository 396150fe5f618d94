#include <sys/mman.h>

#include "runtime/memory.h"
#include "runtime/protection.h"

enum {
    SMALLEST_CLASS = 9, /* 512 bytes, which is also every block's alignment */
    CLASS_COUNT = 48,
    SLAB_SIZE = 1 << 21,
    RESTING_BLOCKS = 32,
    /* A freed block this large gives its pages back. Smaller ones keep theirs, for speed. */
    RELEASE_SIZE = 1 << 16,
    SPREAD_PAGES = 16,
};

/* Blocks own a power of two of addresses. What they never touch costs no memory. */
typedef struct {
    Block *oldest;
    Block *newest;
    int64_t spare_count;
    uintptr_t slab;
    size_t carved; /* of its blocks */
} Class;

static Class *class_of(size_t size, bool is_open_to_host, size_t *block_size)
{
    static Class classes[2][CLASS_COUNT];
    const int bits = size <= 1U << SMALLEST_CLASS ? SMALLEST_CLASS : 64 - __builtin_clzll(size - 1);
    *block_size = (size_t)1 << bits;
    return &classes[is_open_to_host][bits];
}

/* The page before it is ours too, so that the bytes before every block can be guarded. */
static uintptr_t map_slab(size_t size)
{
    const size_t alignment = size > SLAB_SIZE ? SLAB_SIZE : page_size();
    char *mapped = mmap(NULL, alignment + size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED) {
        shim_fail(RULE_HOST_MEMORY, "The host cannot map %zu bytes.", size);
        return 0;
    }
    if (size > SLAB_SIZE) /* fewer faults and TLB misses */
        (void)madvise(mapped, alignment + size, MADV_HUGEPAGE);
    return round_up((uintptr_t)mapped + 1, alignment);
}

/* Small blocks go to pages in turn: after a finding, a whole page is open to the host. */
static size_t offset_in_slab(size_t index, size_t size)
{
    const size_t per_page = page_size() / size;
    if (per_page <= 1)
        return index * size;
    const size_t turn = index % SPREAD_PAGES;
    const size_t page = index / (SPREAD_PAGES * per_page) * SPREAD_PAGES + turn;
    return page * page_size() + (index / SPREAD_PAGES + turn) % per_page * size;
}

static Block *carve(Class *sized, size_t size, bool is_open_to_host)
{
    const size_t slab_size = size > SLAB_SIZE ? size : SLAB_SIZE;
    if (!sized->slab || sized->carved == slab_size / size) {
        sized->slab = map_slab(slab_size);
        sized->carved = 0;
    }
    Block *block = sized->slab ? shim_realloc_permanent(NULL, sizeof *block) : NULL;
    if (!block)
        return NULL;
    const uintptr_t begin = sized->slab + offset_in_slab(sized->carved++, size);
    *block =
        (Block){.span = {.begin = begin, .end = begin + size}, .is_open_to_host = is_open_to_host};
    block_register(block);
    return block;
}

Block *arena_take(size_t size, bool is_open_to_host)
{
    const int64_t resting = size >= SLAB_SIZE ? 2 : RESTING_BLOCKS;
    Class *sized = class_of(size, is_open_to_host, &size);
    if (sized->spare_count <= resting)
        return carve(sized, size, is_open_to_host);
    Block *block = sized->oldest;
    sized->oldest = block->next_spare;
    sized->spare_count--;
    return block;
}

void arena_give_back(Block *block)
{
    size_t size = block->span.end - block->span.begin;
    Class *sized = class_of(size, block->is_open_to_host, &size);
    if (size >= RELEASE_SIZE)
        madvise((void *)block->span.begin, size, MADV_DONTNEED);
    block->kind = BLOCK_FREED;
    block->next_spare = NULL;
    if (sized->spare_count++ == 0)
        sized->oldest = block;
    else
        sized->newest->next_spare = block;
    sized->newest = block;
}
