/* Elementwise steps in float64, for the arithmetic between the larger steps of a fused operator. */
#pragma once

#include <math.h>

#include "engine/loop.h"
#include "plan/elementwise.h"

/* The expression names its inputs a, b, c and so on. */
#define FORMULA(name, arity, expression)                                                           \
    MAP_LOOP(name##_loop, arity, SCALAR, double, double, expression)                               \
    static const MapKernel name = {.loops[ACL_DOUBLE] = name##_loop}

#define SHARED_FORMULA(name, arity, expression)                                                    \
    MAP_LOOP(name##_loop, arity, SCALAR, double, double, expression)                               \
    const MapKernel name = {.loops[ACL_DOUBLE] = name##_loop}
extern const MapKernel formula_sum, formula_product, formula_quotient, formula_maximum;
extern const MapKernel formula_add_product; /* a + b c */

/* The inputs have any real dtypes and broadcast to `out`, which is rounded once. */
#define PLAN_FORMULA(plan, out, formula, ...)                                                      \
    plan_map(plan, &(Map){&(formula), COUNT_OF(((const Tensor *[]){__VA_ARGS__})), {__VA_ARGS__}}, \
             ACL_DOUBLE, out)

/* The larger of two, where NaN wins. */
static inline double larger(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

/* The view with one more axis, of extent 1. Its rank must be below the limit. */
static inline Tensor with_axis(const Tensor *tensor, int axis)
{
    Tensor view = *tensor;
    view.shape.dims[view.shape.rank] = 1;
    view.strides[view.shape.rank++] = 1;
    tensor_move_axis(&view, view.shape.rank - 1, axis);
    return view;
}

/* The view without an axis, at one position of it. */
static inline Tensor at_position(const Tensor *tensor, int axis, int64_t position)
{
    Tensor view = *tensor;
    tensor_slice(&view, axis, position, 1, 1);
    tensor_move_axis(&view, axis, view.shape.rank - 1);
    view.shape.rank--;
    return view;
}
