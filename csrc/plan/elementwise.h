/* Plans for the tiled engine. */
#pragma once

#include <complex.h>

#include "engine/map.h"
#include "plan/plan.h"

typedef enum {
    RESULT_PROMOTED, /* the inputs' common dtype */
    RESULT_FLOAT,    /* the same, but integers and bool become FLOAT */
    RESULT_TENSORS,  /* the tensors' common dtype, to which scalars are converted */
} ResultRule;

typedef struct {
    const MapKernel *kernel;
    int count;
    const Tensor *inputs[MAX_MAP_INPUTS];
} Map;

/* A whole elementwise operator: broadcasts, promotes, states the output and adds the step. */
aclnnStatus plan_elementwise(Plan *plan, const Map *map, ResultRule rule, Tensor *out);
/* The same, with the dtype to compute in already chosen. */
aclnnStatus plan_elementwise_in(Plan *plan, const Map *map, aclDataType dtype, Tensor *out);

/* Steps for larger plans. The inputs must broadcast to the output. */
aclnnStatus plan_map(Plan *plan, const Map *map, aclDataType dtype, const Tensor *out);
/* These two do nothing if `to` is null. */
aclnnStatus plan_copy(Plan *plan, const Tensor *from, const Tensor *to);
aclnnStatus plan_fill(Plan *plan, double value, const Tensor *to);
/* The tensor itself if it is dense and of that dtype, or else such a copy in the workspace. */
aclnnStatus plan_dense(Plan *plan, const Tensor *tensor, aclDataType dtype, Tensor *dense);

/* Where to compute a dense result: in `out` itself if it is dense and of that dtype, or else in the
 * workspace. End with plan_copy(result, out), which adds no step in the first case. */
aclnnStatus plan_result(Plan *plan, const Tensor *out, aclDataType dtype, Tensor *result);

/* An operand of rank 1 with a copy of the values, which an array keeps during phase 1 only. */
aclnnStatus plan_constants(Plan *plan, const char *name, IntArray array, Tensor *constants);
static inline aclnnStatus plan_real_scalar(Plan *plan, const char *name, double value,
                                           Tensor *scalar)
{
    return plan_scalar(plan, name, ACL_DOUBLE, &value, scalar);
}

/* Refuses a complex scalar for a real result. */
aclnnStatus check_not_complex(const Tensor *scalar, aclDataType dtype);
/* For a tensor that is constant. */
double complex scalar_value(const Tensor *scalar);
