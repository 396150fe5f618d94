/* Instructions that move elements between lanes. */
#include "ascendc/repeats.h"

/* A marked offset gives a marked element, and is not followed. */
void aclshimCoreGather(const aclshimSite *site, aclshimLocal table, const aclshimVector operands[2],
                       const aclshimMask *mask)
{
    Core *core = core_at(site);
    if (!core)
        return;
    const int size = dtype_size(table.dtype);
    const Instruction instruction = instruction_open(core, operands, 1, 0, mask);
    local_require_aligned(core, &operands[1].start, BLOCK_BYTES);
    for (int64_t repeat = 0; repeat < instruction.repeats; repeat++) {
        const LaneMask selected = mask_of_repeat(&instruction, repeat);
        const int extent = mask_extent(&selected);
        const Span offsets = local_use(core, &operands[1].start, repeat * selected.lanes * 4,
                                       extent * 4, VECTOR_READ);
        Repeat lanes = {0};
        for (int lane = 0; lane < extent; lane++) {
            if (!mask_selects(&selected, lane))
                continue;
            const Span target = span_after(span_of(&lanes), lane * size);
            const uint8_t mark = core->is_checking ? offsets.marks[lane * 4] : WRITTEN;
            aclshimLocal element = table;
            element.at += mark == WRITTEN ? integer_at(ACL_UINT32, offsets.bytes, lane) : 0;
            local_require_aligned(core, &element, size);
            span_copy(target, local_use(core, &element, 0, size, VECTOR_READ), size);
            if (mark != WRITTEN)
                memset(target.marks, mark_of_result(core, mark), (size_t)size);
        }
        repeat_store(core, &instruction.operands[0], repeat, &selected, &lanes);
    }
}

typedef struct {
    int64_t rows;
    int64_t length;
    int size;
    Span source; /* a copy */
} Walk;

static Walk walk_open(Core *core, const aclshimLocal *to, const aclshimLocal *from,
                      const aclshimLayout *layout)
{
    local_require_aligned(core, to, BLOCK_BYTES);
    local_require_aligned(core, from, BLOCK_BYTES);
    Walk walk = {.size = dtype_size(from->dtype),
                 .source = {core->buffers.staged_bytes, core->buffers.staged_marks}};
    int64_t extent = 1;
    for (int axis = 0; axis < 3; axis++) {
        core_require_range(core, "a size", layout->shape[axis], 0, MAX_UNIFIED_BYTES);
        if (layout->shape[axis] == 0)
            return walk;
        extent += (layout->shape[axis] - 1) * layout->sourceStrides[axis];
    }
    walk.rows = layout->shape[0] * layout->shape[1];
    walk.length = layout->shape[2];
    span_copy(
        walk.source,
        local_use(core, from, layout->sourceOffset * walk.size, extent * walk.size, VECTOR_READ),
        extent * walk.size);
    return walk;
}

static int64_t row_start(const aclshimLayout *layout, const int64_t *strides, int64_t row)
{
    return row / layout->shape[1] * strides[0] + row % layout->shape[1] * strides[1];
}

static Span target_row(Core *core, const aclshimLocal *to, const aclshimLayout *layout,
                       const Walk *walk, int64_t row)
{
    return local_use(core, to, row_start(layout, layout->targetStrides, row) * walk->size,
                     ((walk->length - 1) * layout->targetStrides[2] + 1) * walk->size,
                     VECTOR_WRITE);
}

void aclshimCoreRearrange(const aclshimSite *site, aclshimLocal to, aclshimLocal from,
                          const aclshimLayout *layout)
{
    Core *core = core_at(site);
    if (!core)
        return;
    const Walk walk = walk_open(core, &to, &from, layout);
    const int64_t target_step = layout->targetStrides[2] * walk.size;
    const int64_t source_step = layout->sourceStrides[2] * walk.size;
    const int64_t run = target_step == walk.size && source_step == walk.size ? walk.length : 1;
    for (int64_t row = 0; row < walk.rows; row++) {
        const Span target = target_row(core, &to, layout, &walk, row);
        const Span source =
            span_after(walk.source, row_start(layout, layout->sourceStrides, row) * walk.size);
        for (int64_t i = 0; i < walk.length; i += run)
            span_copy(span_after(target, i * target_step), span_after(source, i * source_step),
                      run * walk.size);
    }
}

void aclshimCoreScan(const aclshimSite *site, aclshimLocal to, aclshimLocal from,
                     const aclshimLayout *layout)
{
    Core *core = core_at(site);
    if (!core)
        return;
    require_dtype(core, from.dtype, VECTOR_REALS);
    const Walk walk = walk_open(core, &to, &from, layout);
    for (int64_t row = 0; row < walk.rows; row++) {
        const Span target = target_row(core, &to, layout, &walk, row);
        double total = 0;
        uint8_t mark = WRITTEN;
        for (int64_t i = 0; i < walk.length; i++) {
            const int64_t source =
                row_start(layout, layout->sourceStrides, row) + i * layout->sourceStrides[2];
            total += number_at(from.dtype, walk.source.bytes, source);
            mark = mark ? mark : mark_of_result(core, walk.source.marks[source * walk.size]);
            number_put(to.dtype, target.bytes, i * layout->targetStrides[2], total);
            memset(target.marks + i * layout->targetStrides[2] * walk.size, mark,
                   (size_t)walk.size);
        }
    }
}
