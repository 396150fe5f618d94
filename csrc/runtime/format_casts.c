#include "runtime/format_casts.h"

#include "runtime/cache.h"

enum { MOST_SHAPES = 1024, LEAST_BLOCKED_RANK = 4 };

static uint64_t hashes[MOST_SHAPES];
static int count; /* once the table is full, any shape may have been made */

static uint64_t hash_of(const int64_t *dims, int rank)
{
    uint64_t hash = (uint64_t)rank;
    for (int axis = 0; axis < rank; axis++)
        hash = (hash ^ (uint64_t)dims[axis]) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

bool shim_format_cast_made(const int64_t *dims, int rank)
{
    if (rank < LEAST_BLOCKED_RANK)
        return false;
    const uint64_t hash = hash_of(dims, rank);
    for (int i = 0; i < count; i++)
        if (hashes[i] == hash)
            return true;
    return count == MOST_SHAPES;
}

void format_cast_note(const int64_t *storage_dims, int rank)
{
    if (rank < LEAST_BLOCKED_RANK || shim_format_cast_made(storage_dims, rank))
        return;
    hashes[count++] = hash_of(storage_dims, rank);
    cache_empty(); /* a kept plan may read a view of that shape */
}
