/* Which block an address belongs to. */
#include <stdlib.h>

#include "runtime/host_io.h"
#include "runtime/listener.h"
#include "runtime/memory.h"

enum { RECENT_BITS = 10 };

static Interval *blocks;
/* By a hash of the pointer. Only blocks of the arena, which are never deleted. */
static Block *recent[1 << RECENT_BITS];

void block_register(Block *block)
{
    interval_insert(&blocks, &block->span);
}

void block_open(Block *block, BlockKind kind, uintptr_t begin, size_t size, Device *device)
{
    *block = (Block){.span = {.begin = begin, .end = begin + size},
                     .kind = kind,
                     .size = size,
                     .usable = size,
                     .device = device,
                     .origin = shim_call_origin(),
                     .serial = call_serial()};
    block_register(block);
}

void block_unregister(Block *block)
{
    interval_remove(&blocks, &block->span);
}

static Block *block_of(Interval *span)
{
    return span ? CONTAINER_OF(span, Block, span) : NULL;
}

Block *block_find(uintptr_t address, IntervalFilter *accept, void *context)
{
    return block_of(interval_find(blocks, address, address + 1, accept, context));
}

static bool is_of_kind(Interval *span, void *kind)
{
    return block_of(span)->kind == *(const BlockKind *)kind;
}

Block *block_find_kind(uintptr_t begin, uintptr_t end, BlockKind kind)
{
    return block_of(interval_find(blocks, begin, end, is_of_kind, &kind));
}

static bool holds(Interval *span, void *footprint)
{
    const Footprint *bytes = footprint;
    const Block *block = block_of(span);
    return block->kind != BLOCK_FREED && block->kind != BLOCK_RESERVED && !block->is_closing &&
           span->begin <= bytes->begin && bytes->begin <= bytes->end &&
           bytes->end <= span->begin + block->usable;
}

/* A view may span pieces that are mapped end to end. Returns the first of them. */
static Block *find_pieces(const Block *reserved, const Footprint *bytes)
{
    if (bytes->begin < reserved->span.begin || bytes->end > reserved->span.end)
        return NULL;
    Block *first = NULL;
    for (uintptr_t at = bytes->begin; at < bytes->end;) {
        Block *piece = block_find_kind(at, at + 1, BLOCK_MAPPED);
        if (!piece || piece->is_closing)
            return NULL;
        first = first ? first : piece;
        at = piece->span.end;
    }
    return first;
}

/* The caller's pointer picks the block, so an offset that lands in a neighbour is caught too. */
Place memory_locate(const Access *access, Block **block)
{
    const Footprint *bytes = &access->bytes;
    const uintptr_t base = (uintptr_t)access->base;
    Block **guess = &recent[base * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
    *block = *guess;
    if (*block && base - (*block)->span.begin < (*block)->usable &&
        holds(&(*block)->span, (void *)bytes))
        return PLACE_INSIDE;
    *block = block_find(base, holds, (void *)bytes);
    if (*block && (*block)->kind == BLOCK_DEVICE)
        *guess = *block;
    if (*block)
        return PLACE_INSIDE;
    Block *reserved = block_find_kind(base, base + 1, BLOCK_RESERVED);
    if (reserved) {
        Block *piece = find_pieces(reserved, bytes);
        *block = piece ? piece : reserved;
        return piece ? PLACE_INSIDE : PLACE_PAST;
    }
    *block = block_find(base, NULL, NULL);
    if (!*block)
        *block = block_of(interval_find(blocks, bytes->begin, bytes->end, NULL, NULL));
    /* These two are windows on host memory, which a host copy may well exceed. */
    if (*block && ((*block)->kind == BLOCK_BORROWED || (*block)->kind == BLOCK_REGISTERED) &&
        access->residence != ON_DEVICE)
        *block = NULL;
    if (!*block)
        return PLACE_UNTRACKED;
    return (*block)->kind == BLOCK_FREED ? PLACE_FREED : PLACE_PAST;
}

bool memory_is_accessible(const Access *access)
{
    if (!access->base || access->bytes.begin > access->bytes.end)
        return false;
    GUARD_IO;
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    uintptr_t covered = access->bytes.begin;
    char *line = NULL;
    size_t capacity = 0;
    while (covered < access->bytes.end && getline(&line, &capacity, maps) > 0) {
        char *rest = NULL; /* "begin-end rwxp ..." */
        const uintptr_t begin = strtoull(line, &rest, 16);
        const uintptr_t end = strtoull(rest + 1, &rest, 16);
        const bool allowed = rest[1] == 'r' && (rest[2] == 'w' || !(access->mode & ACCESS_WRITE));
        if (allowed && begin <= covered && covered < end)
            covered = end;
    }
    free(line);
    (void)fclose(maps);
    return covered >= access->bytes.end;
}

void memory_vet_task(Task *task)
{
    task->stray = NULL;
    task->is_untracked = false;
    for (int i = 0; i < task->access_count && !task->stray; i++) {
        Access *access = &task->accesses[i];
        const Place place = memory_locate(access, &access->block);
        if (place == PLACE_INSIDE) {
            task->uses_pinned |= access->block->kind == BLOCK_HOST;
            continue;
        }
        task->is_untracked |= place == PLACE_UNTRACKED;
        if (place == PLACE_UNTRACKED && memory_is_accessible(access))
            continue;
        task->stray = access;
        task->stray_rule = place == PLACE_PAST    ? RULE_VIEW_PAST_ALLOCATION
                           : place == PLACE_FREED ? RULE_USE_AFTER_FREE
                                                  : RULE_ADDRESS_INVALID;
    }
}

/* A mapping is left out: new memory may be mapped at an old address on purpose. */
void memory_vet_replayed(Task *task)
{
    memory_vet_task(task);
    const Access *end = task->stray ? task->stray + 1 : task->accesses + task->access_count;
    for (const Access *access = task->accesses; access < end; access++) {
        const Block *block = access->block;
        if (block && block->serial > task->serial &&
            (block->kind == BLOCK_DEVICE || block->kind == BLOCK_HOST)) {
            task->stray = access;
            task->stray_rule = RULE_USE_AFTER_FREE;
            task->strays_into_reuse = true;
            return;
        }
    }
}

Text stray_text(const Task *task)
{
    const Access *access = task->stray;
    Text text = {""};
    text_add(&text, "%s covers bytes %" PRIdPTR " to %" PRIdPTR " from %p, %s.", access->name,
             (intptr_t)(access->bytes.begin - (uintptr_t)access->base),
             (intptr_t)(access->bytes.end - (uintptr_t)access->base), access->base,
             task->strays_into_reuse ? "which was freed after the capture, and allocated again"
             : task->stray_rule == RULE_VIEW_PAST_ALLOCATION ? "which leaves its allocation"
             : task->stray_rule == RULE_USE_AFTER_FREE ? "which was freed"
                                                       : "which is no memory that it can use");
    return text;
}

const Block *memory_owner(const void *pointer)
{
    const uintptr_t at = (uintptr_t)pointer;
    const Block *reserved = block_find_kind(at, at + 1, BLOCK_RESERVED);
    return reserved ? reserved : block_find(at, NULL, NULL);
}

/* Loans may overlap, so every block that has the address counts. */
static bool widen_extent(Interval *span, void *context)
{
    Extent *extent = context;
    Block *block = block_of(span);
    if (block->kind == BLOCK_FREED && !extent->block)
        extent->kind = BLOCK_FREED;
    if (block->kind == BLOCK_FREED || block->kind == BLOCK_RESERVED || block->is_closing)
        return false;
    const uintptr_t begin = span->begin < extent->begin ? span->begin : extent->begin;
    if (span->begin + block->usable > extent->limit)
        *extent = (Extent){block->kind, begin, span->begin + block->size,
                           span->begin + block->usable, block};
    extent->begin = begin;
    return false;
}

bool shim_memory_extent(uintptr_t address, Extent *extent)
{
    *extent = (Extent){.kind = BLOCK_RESERVED, .begin = UINTPTR_MAX};
    block_find(address, widen_extent, extent);
    while (extent->kind == BLOCK_MAPPED) {
        const Block *next = block_find_kind(extent->end, extent->end + 1, BLOCK_MAPPED);
        if (!next)
            break;
        extent->end = extent->limit = next->span.end;
    }
    return extent->block != NULL;
}

void shim_memory_assume_written(uintptr_t address)
{
    Extent extent;
    if (shim_memory_extent(address, &extent))
        ANNOUNCE(block_lent, extent.block);
}

void blocks_visit(IntervalFilter *visit)
{
    blocks_visit_between(0, UINTPTR_MAX, visit, NULL);
}

void blocks_visit_between(uintptr_t begin, uintptr_t end, IntervalFilter *visit, void *context)
{
    interval_find(blocks, begin, end, visit, context);
}
