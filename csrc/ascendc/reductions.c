/* Sums, maxima and minima. A sum is kept in a double and rounded once, as no order is known. */
#include <math.h>

#include "ascendc/repeats.h"

typedef struct {
    bool has_value;
    double value;
    int64_t index;
    uint8_t mark;
} Total;

typedef struct {
    aclshimReduction how;
    aclDataType dtype;
    int size;
    const aclshimLocal *target;
} Reducer;

static void add_lanes(const Reducer *reducer, Total *total, const Repeat *lanes,
                      const LaneMask *mask, int first, int count, int64_t first_index)
{
    for (int lane = first; lane < first + count; lane++) {
        if (!mask_selects(mask, lane))
            continue;
        const double value = number_at(reducer->dtype, lanes->bytes, lane);
        const bool wins =
            reducer->how.fold == ACLSHIM_MAXIMUM ? value > total->value : value < total->value;
        if (total->has_value && reducer->how.fold == ACLSHIM_SUM) {
            total->value += value;
        } else if (!total->has_value || wins || (isnan(value) && !isnan(total->value))) {
            total->value = value;
            total->index = first_index + lane - first;
        }
        total->has_value = true;
        total->mark = total->mark ? total->mark : lanes->marks[lane * reducer->size];
    }
}

static int result_width(aclshimResult result)
{
    return result <= ACLSHIM_INDEX_THEN_VALUE ? 2 : 1;
}

/* An index is an integer as wide as the value. A group with no lanes writes nothing. */
static void put_total(Core *core, const Reducer *reducer, const Total *total, int64_t slot)
{
    if (!total->has_value)
        return;
    const aclshimResult result = reducer->how.result;
    const int size = result_width(result) * reducer->size;
    const Span span = local_use(core, reducer->target, slot * size, size, VECTOR_WRITE);
    if (result != ACLSHIM_INDEX_ALONE)
        number_put(reducer->dtype, span.bytes, result == ACLSHIM_INDEX_THEN_VALUE, total->value);
    if (result != ACLSHIM_VALUE_ALONE)
        integer_put(reducer->dtype, span.bytes, result == ACLSHIM_VALUE_THEN_INDEX, total->index);
    memset(span.marks, mark_of_result(core, total->mark), (size_t)size);
}

void aclshimCoreReduce(const aclshimSite *site, aclshimReduction how,
                       const aclshimVector operands[2], const aclshimMask *mask)
{
    Core *core = core_at(site);
    if (!core)
        return;
    const aclDataType dtype = operands[1].start.dtype;
    const Reducer reducer = {how, dtype, dtype_size(dtype), &operands[0].start};
    require_dtype(core, dtype, VECTOR_REALS);
    local_require_aligned(core, reducer.target, reducer.size);
    const Instruction instruction = instruction_open(core, operands, 2, 1, mask);
    const int width = instruction.mask.lanes;
    const int group = how.scope == ACLSHIM_OF_PAIRS    ? 2
                      : how.scope == ACLSHIM_OF_BLOCKS ? BLOCK_BYTES / reducer.size
                                                       : width;
    Total all = {.has_value = false};
    for (int64_t repeat = 0; repeat < instruction.repeats; repeat++) {
        const LaneMask selected = mask_of_repeat(&instruction, repeat);
        Repeat lanes;
        repeat_load(core, &instruction.operands[1], repeat, &selected, &lanes);
        if (how.scope == ACLSHIM_OF_ALL)
            add_lanes(&reducer, &all, &lanes, &selected, 0, width, repeat * width);
        for (int first = 0; how.scope != ACLSHIM_OF_ALL && first < width; first += group) {
            Total total = {.has_value = false};
            add_lanes(&reducer, &total, &lanes, &selected, first, group, 0);
            put_total(core, &reducer, &total,
                      (repeat * operands[0].repeatStride * width + first) / group);
        }
    }
    put_total(core, &reducer, &all, 0);
}
