#include "ops/random/parameters.h"

#include <float.h>
#include <math.h>

#include "engine/cursor.h"
#include "engine/isa.h"
#include "ops/random/kernels.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"

ISA_DECLARE(RandomKernels, random_kernels);

typedef struct {
    double lowest;
    double highest;
    Conversion load;
    const RandomKernels *kernels;
} RangeCheck;

static void check_elements(const Job *job)
{
    const RangeCheck *check = job->params;
    const Tensor *parameter = &job->operands[0];
    const int64_t total = tensor_count(parameter);
    Cursor cursor;
    cursor_start(&cursor, parameter, &check->load, 0);
    for (int64_t at = 0; at < total; at += TILE) {
        double values[TILE];
        const int64_t count = min_i64(TILE, total - at);
        cursor_read(&cursor, values, sizeof(double), count);
        if (check->kernels->are_within(values, count, check->lowest, check->highest))
            continue;
        for (int64_t i = 0; i < count; i++) {
            if (values[i] >= check->lowest && values[i] <= check->highest)
                continue;
            job->fault->rule = RULE_DISTRIBUTION_INVALID;
            text_add(&job->fault->message, "Element %" PRId64 " of %s is %g, expected %g to %g.",
                     at + i, parameter->name, values[i], check->lowest, check->highest);
            return;
        }
    }
}

aclnnStatus plan_parameter_check(Plan *plan, const Tensor *parameter, double lowest, double highest)
{
    TRY(check_not_complex(parameter, ACL_DOUBLE));
    if (tensor_is_constant(parameter))
        return check_real_range(parameter->name, creal(scalar_value(parameter)), lowest, highest);
    const RangeCheck check = {lowest, highest, conversion_between(parameter->dtype, ACL_DOUBLE),
                              ISA_PICK(random_kernels)};
    return plan_step(plan, &(StepSpec){check_elements, PARAMS(check), .is_safe_in_place = true,
                                       USES(READS(parameter))});
}

double rounded_to(aclDataType dtype, double value)
{
    Conversion there_and_back = conversion_between(ACL_DOUBLE, dtype);
    conversion_append(&there_and_back, dtype, ACL_DOUBLE);
    if (there_and_back.count > 0)
        conversion_apply(&there_and_back, &value, &value, 1);
    return value;
}

static int digits_of(aclDataType dtype)
{
    return dtype == ACL_BF16 ? 8 : dtype == ACL_FLOAT16 ? 11 : dtype == ACL_FLOAT ? 24 : 53;
}

/* The first gap to make a difference is at most one unit in the last place. */
double largest_below(aclDataType dtype, double bound)
{
    const double held = rounded_to(dtype, bound);
    if (held < bound)
        return held;
    double gap = fmax(ldexp(fabs(bound), -1 - digits_of(dtype)),
                      dtype == ACL_DOUBLE ? DBL_TRUE_MIN : FLT_TRUE_MIN);
    while (rounded_to(dtype, bound - gap) >= bound)
        gap *= 2;
    return rounded_to(dtype, bound - gap);
}

IntegerRange whole_numbers_of(aclDataType dtype)
{
    const int bits = 8 * dtype_size(dtype);
    if (dtype_kind(dtype) == KIND_FLOAT) {
        const int digits = digits_of(dtype);
        return (IntegerRange){-(INT64_C(1) << digits), INT64_C(1) << digits};
    }
    if (dtype == ACL_BOOL)
        return (IntegerRange){0, 1};
    if (dtype_info(dtype)->is_unsigned)
        return (IntegerRange){0, INT64_MAX >> max_i64(63 - bits, 0)};
    return (IntegerRange){-(INT64_MAX >> (64 - bits)) - 1, INT64_MAX >> (64 - bits)};
}
