/* The memory that we know of, and where an access falls in it. */
#pragma once

#include "common/interval.h"
#include "runtime/device.h"

typedef enum {
    BLOCK_DEVICE,
    BLOCK_HOST,
    BLOCK_REGISTERED, /* the caller's own host memory, pinned */
    BLOCK_BORROWED,
    BLOCK_FREED,
    BLOCK_RESERVED, /* addresses alone */
    BLOCK_MAPPED,   /* device memory inside a reserved block */
} BlockKind;

struct Block {
    Interval span; /* all the addresses that it owns */
    BlockKind kind;
    bool is_closing;      /* a mapping whose work is being finished */
    bool is_open_to_host; /* pinned memory, and device memory that was asked for so */
    uint8_t token_uses;   /* as a workspace that no kernel here touches, counted up to 2 */
    size_t size;          /* as asked for */
    size_t usable;        /* with the padding that a device adds */
    Device *device;
    Origin origin;
    uint64_t serial; /* of that call */
    Block *next_spare;
};

/* A pinned block owns whole pages, and at least so many bytes after its end. */
enum { PINNED_SLACK = 256 };

static inline bool block_is_on_host(const Block *block)
{
    return block->kind == BLOCK_HOST || block->kind == BLOCK_REGISTERED;
}

typedef enum {
    PLACE_INSIDE,    /* within one live block */
    PLACE_PAST,      /* partly outside its block */
    PLACE_FREED,     /* in a block that was freed */
    PLACE_UNTRACKED, /* in none of our blocks */
} Place;

Place memory_locate(const Access *access, Block **block);
/* Whether the process can make an untracked access without a signal. Slow. */
bool memory_is_accessible(const Access *access);
/* Finds the block of each access, and marks a task that would stray or is untracked. */
void memory_vet_task(Task *task);
/* The same for a task that was made some time ago, whose memory may have changed hands. */
void memory_vet_replayed(Task *task);
Text stray_text(const Task *task);
/* The block, live or freed, that a pointer is in; or null. */
const Block *memory_owner(const void *pointer);

/* The live memory around an address. */
typedef struct {
    BlockKind kind;
    uintptr_t begin;
    uintptr_t end;
    uintptr_t limit; /* with the padding that a device adds */
    Block *block;
} Extent;
/* False if there is none; the kind is then BLOCK_FREED if there was. */
SHARED bool shim_memory_extent(uintptr_t address, Extent *extent);
/* For memory that may have been written unseen. */
SHARED void shim_memory_assume_written(uintptr_t address);

void blocks_visit(IntervalFilter *visit);
void blocks_visit_between(uintptr_t begin, uintptr_t end, IntervalFilter *visit, void *context);

uint64_t device_capacity(void);
/* Fails unless the device has `needed` bytes free. */
aclError memory_check_room(const Device *device, size_t asked, size_t needed);
/* Finishes the work that may use a block about to go away. The lock is let go meanwhile. */
void memory_quiesce(Block *block);

/* Fills in and registers a block that the current call makes. */
void block_open(Block *block, BlockKind kind, uintptr_t begin, size_t size, Device *device);
Block *block_find_kind(uintptr_t begin, uintptr_t end, BlockKind kind);
void block_register(Block *block);
void block_unregister(Block *block);
Block *block_find(uintptr_t address, IntervalFilter *accept, void *context);

/* Addresses for blocks. They are never handed back to the system or to malloc, so that a stale
 * pointer always lands in a block of ours, and freed blocks rest a while before reuse. Those
 * that are open to the host share no page with the others. */
Block *arena_take(size_t size, bool is_open_to_host);
void arena_give_back(Block *block);
