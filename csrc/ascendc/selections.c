/* Instructions that make a bit for each lane, or choose lanes by such bits. */
#include "ascendc/repeats.h"

static bool holds(aclshimRelation relation, double a, double b)
{
    switch (relation) {
    case ACLSHIM_LESS: return a < b;
    case ACLSHIM_GREATER: return a > b;
    case ACLSHIM_EQUAL: return a == b;
    case ACLSHIM_AT_MOST: return a <= b;
    case ACLSHIM_AT_LEAST: return a >= b;
    default: return a != b;
    }
}

/* A byte of bits is marked only if all its lanes are: a tail shares one with lanes that count. */
void aclshimCoreCompare(const aclshimSite *site, aclshimRelation relation,
                        const aclshimVector operands[3], const aclshimMask *mask)
{
    Core *core = core_at(site);
    if (!core)
        return;
    const aclDataType dtype = operands[1].start.dtype;
    const int size = dtype_size(dtype);
    require_dtype(core, dtype, VECTOR_REALS | (relation == ACLSHIM_EQUAL ? DTYPE_BIT(INT32) : 0));
    local_require_aligned(core, &operands[0].start, BLOCK_BYTES);
    const Instruction instruction = instruction_open(core, operands, 3, 1, mask);
    for (int64_t repeat = 0; repeat < instruction.repeats; repeat++) {
        const LaneMask selected = mask_of_repeat(&instruction, repeat);
        Repeat a;
        Repeat b;
        repeat_load(core, &instruction.operands[1], repeat, &selected, &a);
        repeat_load(core, &instruction.operands[2], repeat, &selected, &b);
        const int bytes =
            instruction.elements < 0 ? selected.lanes / 8 : (mask_extent(&selected) + 7) / 8;
        const Span bits =
            local_use(core, &operands[0].start, repeat * selected.lanes / 8, bytes, VECTOR_WRITE);
        for (int byte = 0; byte < bytes; byte++) {
            uint8_t value = 0;
            uint8_t best = UINT8_MAX;
            for (int lane = 8 * byte; lane < 8 * byte + 8; lane++) {
                const uint8_t mark =
                    a.marks[lane * size] ? a.marks[lane * size] : b.marks[lane * size];
                best = mark < best ? mark : best;
                value |= (mask_selects(&selected, lane) &&
                          holds(relation, number_at(dtype, a.bytes, lane),
                                number_at(dtype, b.bytes, lane)))
                         << lane % 8;
            }
            bits.bytes[byte] = value;
            bits.marks[byte] = mark_of_result(core, best);
        }
    }
}

void aclshimCoreSelect(const aclshimSite *site, aclshimLocal choices, bool reuses_bits,
                       const aclshimVector operands[3], const aclshimMask *mask)
{
    Core *core = core_at(site);
    if (!core)
        return;
    const int size = dtype_size(operands[0].start.dtype);
    local_require_aligned(core, &choices, BLOCK_BYTES);
    const Instruction instruction = instruction_open(core, operands, 3, 0, mask);
    for (int64_t repeat = 0; repeat < instruction.repeats; repeat++) {
        const LaneMask selected = mask_of_repeat(&instruction, repeat);
        const int extent = mask_extent(&selected);
        Repeat a;
        Repeat b;
        repeat_load(core, &instruction.operands[1], repeat, &selected, &a);
        repeat_load(core, &instruction.operands[2], repeat, &selected, &b);
        const Span bits = local_use(core, &choices, reuses_bits ? 0 : repeat * selected.lanes / 8,
                                    (extent + 7) / 8, VECTOR_READ);
        for (int lane = 0; lane < extent; lane++) {
            if (!(bits.bytes[lane / 8] >> lane % 8 & 1))
                span_copy(span_after(span_of(&a), lane * size),
                          span_after(span_of(&b), lane * size), size);
            if (bits.marks[lane / 8] != WRITTEN)
                memset(a.marks + lane * size, mark_of_result(core, bits.marks[lane / 8]),
                       (size_t)size);
        }
        repeat_store(core, &instruction.operands[0], repeat, &selected, &a);
    }
}

/* Packs one repeat's worth of lanes, and returns how many it kept. */
static int pack(Repeat *lanes, int count, int size, const uint8_t *bits, bool repeats_byte)
{
    int kept = 0;
    for (int lane = 0; lane < count; lane++)
        if (bits[repeats_byte ? 0 : lane / 8] >> lane % 8 & 1)
            span_copy(span_after(span_of(lanes), kept++ * size),
                      span_after(span_of(lanes), lane * size), size);
    return kept;
}

uint64_t aclshimCoreCompress(const aclshimSite *site, const aclshimVector operands[3],
                             int64_t length, int64_t repeats)
{
    Core *core = core_at(site);
    if (!core)
        return 0;
    for (int i = 0; i < 3; i++)
        local_require_aligned(core, &operands[i].start, BLOCK_BYTES);
    const aclshimVector *pattern = &operands[2];
    const bool is_built_in = pattern->start.buffer == ACLSHIM_IMMEDIATE;
    const int size = dtype_size(operands[0].start.dtype);
    const int width = lanes_in_repeat(size);
    length = length < 0 ? width : length;
    int64_t packed = 0;
    for (int64_t repeat = 0; repeat < repeats; repeat++)
        for (int64_t done = 0; done < length; done += width) {
            const LaneMask selected = mask_of_first(width, length - done);
            const int count = mask_extent(&selected);
            aclshimVector source = operands[1];
            source.start.at += done * size * source.blockStride;
            Repeat lanes;
            repeat_load(core, &source, repeat, &selected, &lanes);
            const int64_t offset = repeat * pattern->repeatStride * BLOCK_BYTES + done / 8;
            const uint8_t *bits =
                is_built_in
                    ? (const uint8_t *)&pattern->start.at
                    : local_use(core, &pattern->start, offset, (count + 7) / 8, VECTOR_READ).bytes;
            const int kept = pack(&lanes, count, size, bits, is_built_in);
            span_copy(local_use(core, &operands[0].start, packed * size, kept * size, VECTOR_WRITE),
                      span_of(&lanes), kept * size);
            packed += kept;
        }
    core->mask = (aclshimMask){ACLSHIM_LANE_BITS, UINT64_MAX, UINT64_MAX, 0};
    return (uint64_t)packed;
}
