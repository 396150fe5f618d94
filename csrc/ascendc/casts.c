#include "ascendc/grid.h"
#include "ascendc/repeats.h"
#include "common/rounding.h"

static void convert(aclDataType to, void *target, aclDataType from, const void *source, int mode,
                    int64_t count)
{
    float room[CHUNK];
    const Rounding rounding = rounding_of_cast(from, to, mode);
    const bool is_plain = to == ACL_FLOAT
                              ? dtype_is_half(from)
                              : dtype_is_half(to) && from == ACL_FLOAT && mode <= ACLSHIM_CAST_RINT;
    if (is_plain)
        narrow_floats(target, to, widen_to_floats(room, from, source, count), count);
    else if (!is_real(from) && !is_real(to))
        for (int64_t i = 0; i < count; i++)
            integer_put(to, target, i, integer_clamped(to, integer_at(from, source, i)));
    else
        for (int64_t i = 0; i < count; i++)
            number_put(to, target, i, round_value(number_at(from, source, i), &rounding));
}

static void compute(const Instruction *instruction, int mode, void *target,
                    const void *const *sources, int64_t count)
{
    convert(instruction->operands[0].start.dtype, target, instruction->operands[1].start.dtype,
            sources[0], mode, count);
}

/* Kernels take these pairs in two steps. Returns the dtype between, or ACL_DT_UNDEFINED. */
static aclDataType needed_between(aclDataType from, aclDataType to)
{
    if (from != ACL_FLOAT16 && to != ACL_FLOAT16 &&
        (element_bits(from) <= 8 || element_bits(to) <= 8))
        return ACL_FLOAT16;
    return dtype_is_half(from) && dtype_is_half(to) && from != to ? ACL_FLOAT : ACL_DT_UNDEFINED;
}

static void check_pair(Core *core, aclDataType from, aclDataType to)
{
    const Settings *settings = &core->grid->settings;
    const aclDataType between = needed_between(from, to);
    if ((from == ACL_BF16 || to == ACL_BF16) && !(TRAIT_BFLOAT16 >> settings->soc & 1))
        core_object(core, RULE_KERNEL_INSTRUCTION, "is given DT_BF16, which the %s lacks.",
                    settings->chip);
    if (between != ACL_DT_UNDEFINED && settings->soc != SOC_950)
        core_object(core, RULE_KERNEL_INSTRUCTION,
                    "cannot go from %s to %s on the %s. Cast to %s first.", dtype_name(from),
                    dtype_name(to), settings->chip, dtype_name(between));
}

void aclshimCoreCast(const aclshimSite *site, int mode, const aclshimVector operands[2],
                     const aclshimMask *mask)
{
    Core *core = core_at(site);
    if (!core)
        return;
    const aclDataType to = operands[0].start.dtype;
    const aclDataType from = operands[1].start.dtype;
    core_require_range(core, "its round mode", mode, 0, CAST_ODD);
    check_pair(core, from, to);
    const Instruction instruction = instruction_open(core, operands, 2, 0, mask);
    if (!cast_is_ignored(from, to, mode))
        instruction_map(core, &instruction, &(LaneFunction){compute, mode, false});
    else if (!(core->grid->settings.quirks >> QUIRK_CAST_NONE_SILENT & 1))
        core_object(core, RULE_KERNEL_INSTRUCTION,
                    "with CAST_NONE from %s to %s does nothing on a device. Use CAST_RINT, "
                    "CAST_FLOOR, CAST_CEIL, CAST_ROUND or CAST_TRUNC.",
                    dtype_name(from), dtype_name(to));
}

uint64_t aclshimCoreCastScalar(int mode, aclshimLocal value, aclDataType to)
{
    uint64_t bits = 0;
    convert(to, &bits, value.dtype, &value.at, mode, 1);
    return bits;
}
