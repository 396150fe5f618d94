/* Steps that reduce a tensor over some of its axes. They take any strides and dtypes, sum floats
 * in doubles and integers in 64 bits, and round once on the way to the output. A group without
 * elements gives the identity: 0, 1, true, an infinity, or NaN for a mean. */
#pragma once

#include "engine/reduce.h"
#include "plan/plan.h"

/* A bit for each axis. Those past a tensor's rank are ignored. */
typedef unsigned AxisSet;
#define AXIS(axis) (1U << (axis))
#define ALL_AXES (AXIS(MAX_RANK) - 1)

/* Resolves a list of dims, each given once. An empty list stands for all. */
aclnnStatus check_axes(const Tensor *tensor, IntArray dims, AxisSet *axes);
Shape reduced_shape(const Shape *shape, AxisSet axes, bool keeps_axes);
/* How many elements go into each result. */
int64_t reduced_count(const Shape *shape, AxisSet axes);

/* In these, `out` has the reduced shape, give or take axes of extent 1. */
aclnnStatus plan_reduce(Plan *plan, ReduceKind kind, const Tensor *in, AxisSet axes,
                        const Tensor *out);
aclnnStatus plan_average(Plan *plan, const Tensor *in, AxisSet axes, const Tensor *out);
/* Undoes a broadcast, as a gradient must: `out` has any shape that broadcasts to that of `in`. */
aclnnStatus plan_sum_to(Plan *plan, const Tensor *in, const Tensor *out);

/* The general form. Only `kind` and `axes` need be set. */
typedef struct {
    ReduceKind kind;
    AxisSet axes;
    const aclDataType *dtype; /* the input is cast to it first */
    const Tensor *references; /* shaped like `out` */
    double exponent;
    /* These two make it compute in floats, and are for the kinds that add or multiply. */
    const double *divisor;
    ReduceFinish *finish; /* after the division */
} Reduction;

aclnnStatus plan_reduction(Plan *plan, const Reduction *reduction, const Tensor *in,
                           const Tensor *out);
