/* The quirk reduced-precision-matmul: FLOAT factors lose the bits that cubeMathType lets them. */
#include "engine/loop.h"
#include "ops/quirks/quirks.h"
#include "plan/elementwise.h"
#include "plan/product.h"

/* Keeps 11 of the 23 bits of the fraction, rounding to even. */
ALWAYS_INLINE float round_to_hf32(float value)
{
    const uint32_t bits = float_bits(value);
    return value != value ? value : float_from_bits((bits + 0x7ffU + (bits >> 12 & 1U)) & ~0xfffU);
}

LOOP1(as_hf32, VECTOR, float, float, round_to_hf32(a))
LOOP1(as_float16, VECTOR, float, float, f16_to_float(f16_from_float(a)))

static int find_param(const OperatorSpec *spec, const char *name)
{
    for (int at = 0; at < spec->param_count; at++)
        if (strcmp(spec->params[at].name, name) == 0)
            return at;
    return -1;
}

/* What is only added keeps its bits: a bias, and whatever beta scales. */
static bool is_factor(const OperatorSpec *spec, int at)
{
    const ParamSpec *param = &spec->params[at];
    const bool is_addend = at == find_param(spec, "bias") || at == find_param(spec, "C") ||
                           (at == find_param(spec, "self") && find_param(spec, "beta") >= 0);
    return param->kind == PARAM_TENSOR && param->mode == ACCESS_READ && !is_addend;
}

aclnnStatus quirk_reduced_precision_matmul(Plan *plan, const Argument *arguments, Planner *planner)
{
    static const MapKernel hf32 = {.loops[ACL_FLOAT] = as_hf32};
    static const MapKernel float16 = {.loops[ACL_FLOAT] = as_float16};
    const OperatorSpec *spec = plan->spec;
    const int64_t mode = arguments[find_param(spec, "cubeMathType")].integer;
    const MapKernel *kernel =
        mode == CUBE_USE_FLOAT16 || !soc_multiplies_float() ? &float16 : &hf32;
    Argument replaced[MAX_PARAMS];
    for (int at = 0; at < spec->param_count; at++) {
        replaced[at] = arguments[at];
        const Tensor *factor = is_factor(spec, at) ? arguments[at].tensor : NULL;
        if (mode == CUBE_KEEP_DTYPE || mode == CUBE_ADD_IN_FLOAT || !factor ||
            factor->dtype != ACL_FLOAT)
            continue;
        Tensor *rounded = replaced[at].tensor = plan_alloc(plan, sizeof *rounded);
        if (!rounded)
            return OUT_OF_MEMORY;
        TRY(plan_scratch(plan, &factor->shape, ACL_FLOAT, rounded));
        TRY(plan_map(plan, &(Map){kernel, 1, {factor}}, ACL_FLOAT, rounded));
        rounded->name = factor->name;
        rounded->format = factor->format;
    }
    return planner(plan, replaced);
}
