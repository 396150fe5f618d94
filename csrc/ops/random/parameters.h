/* What the plans of the random operators share. */
#pragma once

#include "ops/random/kernels.h"
#include "plan/plan.h"

ISA_DECLARE(RandomKernels, random_kernels);

#define RNG_OF(args) ((PhiloxState){(uint64_t)(args)->seed, (uint64_t)(args)->offset})

/* Holds a parameter to a closed range: a scalar now, and a tensor by a stream fault. */
aclnnStatus plan_parameter_check(Plan *plan, const Tensor *parameter, double lowest,
                                 double highest);

/* The value as the dtype holds it. */
double rounded_to(aclDataType dtype, double value);
/* The largest value of a floating dtype below a bound within its range. */
double largest_below(aclDataType dtype, double bound);

typedef struct {
    int64_t lowest;
    int64_t highest;
} IntegerRange;

/* The whole numbers that a dtype holds, as far as INT64 does, and for floats without a gap. */
IntegerRange whole_numbers_of(aclDataType dtype);

/* The end of the range of PyTorch's random_(), as far as INT64 holds it. */
static inline int64_t whole_range_end(aclDataType dtype)
{
    return min_i64(whole_numbers_of(dtype).highest, INT64_MAX - 1) + 1;
}
