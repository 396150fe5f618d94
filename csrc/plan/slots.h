/* A slot is the scratch of one worker. The shapes fix the number of slots, and the thread count
 * never does. */
#pragma once

#include "plan/plan.h"

enum { MAX_SLOTS = 64 };

/* How many slots to give `units` pieces of work, of about `unit_cost` elements each. */
static inline int64_t slot_count(int64_t units, int64_t unit_cost)
{
    const int64_t per_slot = ceil_div(PARALLEL_GRAIN / 2, max_i64(unit_cost, 1));
    return max_i64(min_i64(units / per_slot, MAX_SLOTS), 1);
}

/* Scratch of shape [slots, size], with each slot on cache lines of its own. */
static inline aclnnStatus plan_slots(Plan *plan, int64_t slots, int64_t size, aclDataType dtype,
                                     Tensor *scratch)
{
    return plan_scratch(plan, &(Shape){2, {slots, (int64_t)round_up((size_t)size, 64)}}, dtype,
                        scratch);
}

/* Divides a slot into buffers. A planner makes the same calls with no slot, to find `size`.
 */
typedef struct {
    char *slot;
    int64_t size; /* in bytes, so far */
} SlotLayout;

/* Returns the offset of a new buffer, which starts a cache line. */
static inline int64_t slot_reserve(SlotLayout *layout, int64_t count, aclDataType dtype)
{
    const int64_t offset = layout->size;
    layout->size += (int64_t)round_up((size_t)(count * dtype_size(dtype)), CACHE_LINE);
    return offset;
}

/* The same as an address, which is null with no slot. */
static inline void *slot_take(SlotLayout *layout, int64_t count, aclDataType dtype)
{
    const int64_t offset = slot_reserve(layout, count, dtype);
    return layout->slot ? layout->slot + offset : NULL;
}

/* Calls `work` on even shares of [0, units), each with a slot of `scratch` to itself. A slot holds
 * nothing on entry, and may serve another share afterwards. */
typedef void SlotWork(const Job *job, void *slot, int64_t begin, int64_t end);
void parallel_slots(const Job *job, const Tensor *scratch, int64_t units, SlotWork *work);
