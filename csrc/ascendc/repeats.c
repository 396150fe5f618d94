#include "ascendc/repeats.h"

#include "ascendc/grid.h"

void aclshimCoreSetCounterMode(const aclshimSite *site, bool is_on)
{
    Core *core = core_at(site);
    if (core)
        core->is_counter_mode = is_on;
}

void aclshimCoreSetMask(const aclshimSite *site, const aclshimMask *mask)
{
    Core *core = core_at(site);
    if (core)
        core->mask = *mask;
}

void require_dtype(Core *core, aclDataType dtype, DtypeSet supported)
{
    if (dtype_in(supported, dtype) || core->grid->settings.soc == SOC_950)
        return;
    Text others = {""};
    for (int other = 0; other < DTYPE_LIMIT; other++)
        if (dtype_in(supported, other))
            text_add(&others, "%s%s", *others.chars ? ", " : "", dtype_name(other));
    core_object(core, RULE_KERNEL_INSTRUCTION, "is given %s, and on the %s it takes %.300s.",
                dtype_name(dtype), core->grid->settings.chip, others.chars);
}

static int64_t dense_stride(const aclshimVector *operand, int lanes)
{
    return element_bytes(operand->start.dtype, lanes) / BLOCK_BYTES;
}

static void read_count(Core *core, Instruction *instruction, uint64_t count)
{
    core_require_range(core, "its count", (int64_t)count, 0, MAX_ELEMENTS);
    instruction->elements = (int64_t)count;
    instruction->repeats = ceil_div(instruction->elements, instruction->mask.lanes);
}

static void read_lanes(Core *core, Instruction *instruction, const aclshimMask *given)
{
    const aclshimMask *mask = &core->mask;
    const int lanes = instruction->mask.lanes;
    if (mask->form == ACLSHIM_FIRST_LANES) {
        if (mask->low > (uint64_t)lanes && given->form != ACLSHIM_KEPT_MASK)
            core_object(core, RULE_KERNEL_ARGUMENT,
                        "has a mask of %" PRId64 " lanes, and a repeat has %d.", (int64_t)mask->low,
                        lanes);
        instruction->mask = mask_of_first(lanes, (int64_t)mask->low);
    } else {
        instruction->mask.bits[0] &= mask->low;
        instruction->mask.bits[1] &= mask->high;
    }
    if (given->repeats < 0 || given->repeats > MAX_REPEATS)
        core_object(core, RULE_KERNEL_ARGUMENT, "has %" PRId64 " repeats, expected 0 to %d.",
                    given->repeats, MAX_REPEATS);
    instruction->repeats = given->repeats & MAX_REPEATS;
    instruction->elements = -1;
}

Instruction instruction_open(Core *core, const aclshimVector *operands, int count,
                             int first_strided, const aclshimMask *mask)
{
    Instruction instruction = {.operand_count = count};
    int64_t widest = 0;
    for (int i = 0; i < count; i++) {
        instruction.operands[i] = operands[i];
        if (i < first_strided)
            continue;
        local_require_aligned(core, &operands[i].start, BLOCK_BYTES);
        widest = max_i64(widest, dtype_size(operands[i].start.dtype));
    }
    const int lanes = lanes_in_repeat(widest);
    instruction.mask = mask_of_first(lanes, lanes);
    if (mask->form == ACLSHIM_FIRST_ELEMENTS) {
        for (int i = first_strided; i < count; i++) {
            instruction.operands[i].blockStride = 1;
            instruction.operands[i].repeatStride = dense_stride(&operands[i], lanes);
        }
        core->mask = (aclshimMask){ACLSHIM_LANE_BITS, UINT64_MAX, UINT64_MAX, 0};
        core->is_counter_mode = false;
        read_count(core, &instruction, mask->low);
        return instruction;
    }
    if (mask->form != ACLSHIM_KEPT_MASK)
        core->mask = *mask;
    if (core->is_counter_mode)
        read_count(core, &instruction, core->mask.low);
    else
        read_lanes(core, &instruction, mask);
    return instruction;
}

static int find_lane(const LaneMask *mask, int from, bool is_selected)
{
    for (int word = from / 64; word < 2; word++) {
        const uint64_t bits =
            (is_selected ? mask->bits[word] : ~mask->bits[word]) & ~leading_bits(from - 64 * word);
        if (bits)
            return 64 * word + __builtin_ctzll(bits);
    }
    return MAX_LANES;
}

/* Copies each run of selected lanes that is contiguous in the unified buffer. */
static void transfer(Core *core, const aclshimVector *operand, int64_t repeat, const LaneMask *mask,
                     Repeat *lanes, LocalUse use)
{
    const int bits = element_bits(operand->start.dtype);
    for (int lane = find_lane(mask, 0, true); lane < mask->lanes;) {
        const int end = find_lane(mask, lane, false);
        const int64_t last_byte = ceil_div(end * bits, 8);
        for (int64_t byte = lane * bits / 8, size = 0; byte < last_byte; byte += size) {
            const int64_t within = byte % BLOCK_BYTES;
            const int64_t block =
                repeat * operand->repeatStride + byte / BLOCK_BYTES * operand->blockStride;
            size = last_byte - byte;
            size = operand->blockStride == 1 ? size : min_i64(size, BLOCK_BYTES - within);
            const Span local =
                local_use(core, &operand->start, block * BLOCK_BYTES + within, size, use);
            const Span own = span_after(span_of(lanes), byte);
            span_copy(use == VECTOR_READ ? own : local, use == VECTOR_READ ? local : own, size);
        }
        lane = find_lane(mask, end, true);
    }
}

void repeat_load(Core *core, const aclshimVector *from, int64_t repeat, const LaneMask *mask,
                 Repeat *lanes)
{
    memset(lanes, 0, sizeof *lanes);
    if (from->start.buffer == ACLSHIM_IMMEDIATE)
        fill_elements(lanes->bytes, (uint64_t)from->start.at, dtype_size(from->start.dtype),
                      mask->lanes);
    else
        transfer(core, from, repeat, mask, lanes, VECTOR_READ);
}

void repeat_store(Core *core, const aclshimVector *to, int64_t repeat, const LaneMask *mask,
                  Repeat *lanes)
{
    transfer(core, to, repeat, mask, lanes, VECTOR_WRITE);
}

/* The spans are those of the operands. A scalar's has no marks. */
static void spread_marks(Core *core, const Instruction *instruction, const LaneFunction *function,
                         const Span *spans, int64_t count)
{
    const aclshimVector *operands = instruction->operands;
    uint8_t worst = WRITTEN;
    for (int i = 1; i < instruction->operand_count; i++)
        if (spans[i].marks)
            worst |= marks_worst(spans[i].marks, element_bytes(operands[i].start.dtype, count));
    const int64_t size = element_bytes(operands[0].start.dtype, count);
    if (worst == WRITTEN) {
        memset(spans[0].marks, WRITTEN, (size_t)size);
        return;
    }
    const uint8_t here = mark_new_origin(core, false);
    int bits[MAX_OPERANDS];
    for (int i = 0; i < instruction->operand_count; i++)
        bits[i] = function->is_bytewise ? 8 : element_bits(operands[i].start.dtype);
    for (int64_t unit = 0; unit < (function->is_bytewise ? size : count); unit++) {
        uint8_t mark = WRITTEN;
        for (int i = 1; mark == WRITTEN && i < instruction->operand_count; i++)
            if (spans[i].marks)
                mark = marks_worst(spans[i].marks + unit * bits[i] / 8, ceil_div(bits[i], 8));
        memset(spans[0].marks + unit * bits[0] / 8, mark == UNWRITTEN ? here : mark,
               (size_t)ceil_div(bits[0], 8));
    }
}

static void map_repeat(Core *core, const Instruction *instruction, const LaneFunction *function,
                       int64_t repeat)
{
    const LaneMask mask = mask_of_repeat(instruction, repeat);
    Repeat lanes[MAX_OPERANDS];
    Span spans[MAX_OPERANDS] = {span_of(&lanes[0])};
    const void *sources[MAX_OPERANDS - 1] = {0};
    for (int i = 1; i < instruction->operand_count; i++) {
        repeat_load(core, &instruction->operands[i], repeat, &mask, &lanes[i]);
        spans[i] = span_of(&lanes[i]);
        sources[i - 1] = lanes[i].bytes;
    }
    memset(&lanes[0], 0, sizeof lanes[0]);
    function->compute(instruction, function->code, lanes[0].bytes, sources, mask_extent(&mask));
    if (core->is_checking)
        spread_marks(core, instruction, function, spans, mask_extent(&mask));
    repeat_store(core, &instruction->operands[0], repeat, &mask, &lanes[0]);
}

/* How many elements there are, if they can be taken in one run; and else -1. */
static int64_t dense_count(const Instruction *instruction)
{
    const int lanes = instruction->mask.lanes;
    const int extent = mask_extent(&instruction->mask);
    if (find_lane(&instruction->mask, 0, false) < extent ||
        (instruction->repeats > 1 && extent < lanes))
        return -1;
    const int64_t count =
        instruction->elements < 0 ? instruction->repeats * extent : instruction->elements;
    const aclshimLocal *target = &instruction->operands[0].start;
    const int64_t target_size = element_bytes(target->dtype, count);
    for (int i = 0; i < instruction->operand_count; i++) {
        const aclshimVector *operand = &instruction->operands[i];
        const int64_t at = operand->start.at;
        const int64_t size = element_bytes(operand->start.dtype, count);
        if (operand->start.buffer == ACLSHIM_IMMEDIATE)
            continue;
        if (operand->blockStride != 1 ||
            (instruction->repeats > 1 && operand->repeatStride != dense_stride(operand, lanes)) ||
            ((at != target->at || size != target_size) && at < target->at + target_size &&
             target->at < at + size))
            return -1;
    }
    return count;
}

static void map_dense(Core *core, const Instruction *instruction, const LaneFunction *function,
                      int64_t count)
{
    uint64_t scalars[MAX_OPERANDS][CHUNK];
    Span spans[MAX_OPERANDS] = {0};
    int64_t steps[MAX_OPERANDS] = {0};
    for (int i = instruction->operand_count - 1; i >= 0; i--) {
        const aclshimLocal *start = &instruction->operands[i].start;
        if (start->buffer == ACLSHIM_IMMEDIATE) {
            spans[i].bytes = (uint8_t *)scalars[i];
            fill_elements(scalars[i], (uint64_t)start->at, dtype_size(start->dtype),
                          min_i64(count, CHUNK));
            continue;
        }
        spans[i] = local_use(core, start, 0, element_bytes(start->dtype, count),
                             i == 0 ? VECTOR_WRITE : VECTOR_READ);
        steps[i] = element_bytes(start->dtype, CHUNK);
    }
    for (int64_t chunk = 0; chunk * CHUNK < count; chunk++) {
        const void *sources[MAX_OPERANDS - 1] = {0};
        for (int i = 1; i < instruction->operand_count; i++)
            sources[i - 1] = spans[i].bytes + chunk * steps[i];
        function->compute(instruction, function->code, spans[0].bytes + chunk * steps[0], sources,
                          min_i64(count - chunk * CHUNK, CHUNK));
    }
    if (core->is_checking)
        spread_marks(core, instruction, function, spans, count);
}

void instruction_map(Core *core, const Instruction *instruction, const LaneFunction *function)
{
    const int64_t count = dense_count(instruction);
    if (count >= 0)
        map_dense(core, instruction, function, count);
    for (int64_t repeat = 0; count < 0 && repeat < instruction->repeats; repeat++)
        map_repeat(core, instruction, function, repeat);
}
