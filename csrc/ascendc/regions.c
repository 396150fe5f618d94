#include "ascendc/grid.h"

static bool holds(Range outer, Range inner)
{
    return outer.begin <= inner.begin && inner.begin <= inner.end && inner.end <= outer.end;
}

/* A tensor in a private copy or in borrowed memory would lie in a larger allocation on a device. */
void regions_add(Grid *grid, const aclshimRegion *given)
{
    const uintptr_t pointer = (uintptr_t)given->data;
    Extent extent;
    const bool is_live = shim_memory_extent(pointer, &extent);
    if (grid->region_count == ACLSHIM_MAX_REGIONS || (given->size < 0 && !is_live))
        return;
    Region *region = &grid->regions[grid->region_count];
    *region = (Region){.name = given->name,
                       .pointer = pointer,
                       .tensor = {extent.begin, extent.end},
                       .allocation = {extent.begin, extent.limit},
                       .is_scratch = given->isScratch};
    if (given->size >= 0)
        region->tensor = (Range){pointer, pointer + (uintptr_t)given->size};
    if (given->size >= 0 && (!is_live || extent.kind == BLOCK_BORROWED))
        region->allocation = (Range){0, UINTPTR_MAX};
    region->is_host = given->size < 0 && block_is_on_host(extent.block);
    grid->region_count++;
}

/* Of those that `base` points into, one that holds the access; and then the nearest argument. */
static Region *find_region(Grid *grid, uintptr_t base, Range bytes)
{
    Region *best = NULL;
    const Region *end = grid->regions + grid->region_count;
    for (Region *region = grid->regions; region < end; region++) {
        if (!holds(region->tensor, (Range){base, base}))
            continue;
        const int gain = best ? holds(region->tensor, bytes) - holds(best->tensor, bytes) : 1;
        if (gain > 0 || (gain == 0 && base - region->pointer < base - best->pointer))
            best = region;
    }
    return best;
}

/* A base outside every tensor is one block too many, or came through a table of pointers. */
__attribute__((cold)) static Region *find_stranger(Core *core, uintptr_t base, Range bytes)
{
    Grid *grid = core->grid;
    Region *nearest = find_region(grid, bytes.begin, bytes);
    if (nearest)
        return nearest;
    for (Region *region = grid->regions; region < grid->regions + grid->region_count; region++)
        if (region->allocation.begin > 0 && holds(region->allocation, (Range){base, base}) &&
            (!nearest || base - region->pointer < base - nearest->pointer))
            nearest = region;
    if (nearest)
        return nearest;
    Extent extent;
    shim_lock();
    const bool is_live = shim_memory_extent(bytes.begin, &extent);
    if (!find_region(grid, bytes.begin, bytes))
        regions_add(grid, &(aclshimRegion){"an allocation that is no argument",
                                           (const void *)bytes.begin, -1, false});
    shim_unlock();
    nearest = find_region(grid, bytes.begin, bytes);
    if (!nearest && is_live && grid->region_count == ACLSHIM_MAX_REGIONS)
        core_fault(core, RULE_KERNEL_ARGUMENT, "uses one more allocation than the limit of %d.",
                   ACLSHIM_MAX_REGIONS);
    if (!nearest)
        core_fault(core, RULE_KERNEL_GLOBAL_RANGE, "uses %" PRIuPTR " bytes at %#" PRIxPTR ", %s.",
                   bytes.end - bytes.begin, bytes.begin,
                   extent.kind == BLOCK_FREED ? "which is in no live allocation"
                                              : "which is no device memory");
    return nearest;
}

/* Chips without DataCopyPad write a tail by adding a block that is padded with zeros. */
static bool adds_zeros_outside(const Region *region, Range bytes, const uint8_t *addends)
{
    for (uintptr_t at = bytes.end; addends && at > region->tensor.end && at > bytes.begin; at--)
        if (addends[at - 1 - bytes.begin] != 0)
            return false;
    return addends != NULL;
}

__attribute__((cold)) static void leave_tensor(Core *core, const Region *region, Range bytes,
                                               GlobalAccess access)
{
    const bool reads = access.use == GLOBAL_READ;
    const Range rounded = {region->tensor.begin, region->tensor.end + BLOCK_BYTES - 1};
    if (holds(rounded, bytes) && access.pipe != ACLSHIM_PIPE_S &&
        (reads || adds_zeros_outside(region, bytes, access.addends)))
        return;
    Text what = {""};
    text_add(&what, "%s bytes %" PRIdPTR " to %" PRIdPTR " of %.100s, which has %" PRIdPTR ".",
             reads ? "reads" : "writes", (intptr_t)(bytes.begin - region->pointer),
             (intptr_t)(bytes.end - region->pointer), region->name,
             (intptr_t)(region->tensor.end - region->pointer));
    if (!holds(region->allocation, bytes))
        core_fault(core, RULE_KERNEL_GLOBAL_RANGE, "%s", what.chars);
    if (reads && access.pipe == ACLSHIM_PIPE_S)
        core_report(core, RULE_KERNEL_UNWRITTEN, "%s", what.chars);
    else
        core_report(core, reads ? RULE_KERNEL_OVERREAD : RULE_KERNEL_PAST_TENSOR, "%s", what.chars);
}

Window global_use(Core *core, aclshimGlobal place, int64_t size, GlobalAccess access)
{
    if (size == 0)
        return (Window){.bytes = (uint8_t *)core->spare_element};
    Range bytes = {place.at, place.at + (uintptr_t)size};
    const Region *region = find_region(core->grid, place.base, bytes);
    if (!region)
        region = find_stranger(core, place.base, bytes);
    if (region->is_host)
        core_report(core, RULE_HOST_POINTER, "uses %.100s, which is host memory.", region->name);
    if (!holds(region->tensor, bytes)) {
        leave_tensor(core, region, bytes, access);
        bytes.begin = bytes.begin > region->tensor.begin ? bytes.begin : region->tensor.begin;
        bytes.end = bytes.end < region->tensor.end ? bytes.end : region->tensor.end;
        if (bytes.begin >= bytes.end)
            return (Window){.bytes = (uint8_t *)core->spare_element, .region = region};
    }
    if (core->is_checking)
        traffic_record(core, region, bytes, access);
    return (Window){(uint8_t *)bytes.begin, (int64_t)(bytes.begin - place.at),
                    (int64_t)(bytes.end - bytes.begin), region};
}

/* A reference may be read or written. Taken for a read, it raises no false alarm. */
void *aclshimCoreGlobalElement(const aclshimSite *site, aclshimGlobal place, int32_t size,
                               aclshimAccess access)
{
    static _Thread_local uint64_t nowhere[2];
    Core *core = core_at(site);
    if (!core)
        return nowhere;
    core_take_turns(core);
    const GlobalUse use = access == ACLSHIM_WRITE ? GLOBAL_WRITE : GLOBAL_READ;
    const Window window =
        global_use(core, place, size, (GlobalAccess){.use = use, .pipe = ACLSHIM_PIPE_S});
    if (access == ACLSHIM_UPDATE && window.region)
        ((Region *)window.region)->was_referred_to = true;
    return window.size == size ? window.bytes
                               : memset(core->spare_element, 0, sizeof core->spare_element);
}
