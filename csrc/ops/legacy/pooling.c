/* The legacy forms of pooling and resizing. */
#include "legacy_types.h"
#include "ops/legacy/type.h"
#include "ops/legacy/window.h"
#include "plan/product.h"

#define MAX_OPTIONS(window, ceil_mode)                                                             \
    INTS((window)->size, 2), INTS((window)->stride, 2), INTS((window)->padding, 2),                \
        INTS((window)->dilation, 2), INTEGER(ceil_mode)

static aclnnStatus plan_maxima(Plan *plan, const LegacyMaxPoolArgs *args, LegacyWindow *window,
                               Tensor *indices)
{
    TRY(read_spatial("ksize", args->ksize, 4, 1, window->size));
    TRY(read_spatial("strides", args->strides, 4, 1, window->stride));
    TRY(read_spatial("pads", args->pads, 4, 1, window->padding));
    TRY(read_spatial("dilation", args->dilation, 4, 1, window->dilation));
    return CALL(plan, "MaxPool2dWithIndices", TENSOR(args->x), MAX_OPTIONS(window, args->ceil_mode),
                TENSOR(args->y), TENSOR(indices));
}

aclnnStatus plan_legacy_max_pool(Plan *plan, const LegacyMaxPoolArgs *args)
{
    LegacyWindow window;
    TRY(plan_maxima(plan, args, &window, &OPEN_SCRATCH));
    return plan_fill(plan, 0, args->argmax);
}

aclnnStatus plan_legacy_max_pool_grad(Plan *plan, const LegacyMaxPoolGradArgs *args)
{
    LegacyWindow window;
    Tensor maxima = OPEN_SCRATCH;
    Tensor indices = OPEN_SCRATCH;
    Tensor grad;
    const LegacyMaxPoolArgs forward = {args->x,         &maxima,        NULL,
                                       args->ksize,     args->strides,  args->pads,
                                       args->dilations, args->ceil_mode};
    TRY(plan_maxima(plan, &forward, &window, &indices));
    TRY(view_as(args->grad, &maxima.shape, &grad));
    return CALL(plan, "MaxPool2dWithIndicesBackward", TENSOR(&grad), TENSOR(args->x),
                TENSOR(&indices), MAX_OPTIONS(&window, args->ceil_mode), TENSOR(args->y));
}

static aclnnStatus read_window(IntArray ksize, IntArray strides, IntArray pads,
                               LegacyWindow *window)
{
    TRY(read_spatial("ksize", ksize, 4, 2, window->size));
    TRY(read_spatial("strides", strides, 4, 2, window->stride));
    return read_pads(pads, 2, window->padding);
}

#define AVERAGE_OPTIONS(window, args)                                                              \
    INTS((window).size, 2), INTS((window).stride, 2), INTS((window).padding, 2),                   \
        INTEGER((args)->ceil_mode), INTEGER(!(args)->exclusive),                                   \
        INTEGER((args)->divisor_override), INTEGER(CUBE_ALLOW_LESS)

aclnnStatus plan_legacy_average_pool(Plan *plan, const LegacyAveragePoolArgs *args)
{
    LegacyWindow window;
    TRY(read_window(args->ksize, args->strides, args->pads, &window));
    return CALL(plan, "AvgPool2d", TENSOR(args->x), AVERAGE_OPTIONS(window, args), TENSOR(args->y));
}

aclnnStatus plan_legacy_average_pool_grad(Plan *plan, const LegacyAveragePoolGradArgs *args)
{
    LegacyWindow window;
    Tensor x;
    TRY(read_window(args->ksize, args->strides, args->pads, &window));
    TRY(plan_unread_input(plan, "input_size", args->input_size, args->grad->dtype, &x));
    return CALL(plan, "AvgPool2dBackward", TENSOR(args->grad), TENSOR(&x),
                AVERAGE_OPTIONS(window, args), TENSOR(args->y));
}

aclnnStatus plan_legacy_adaptive_pool_grad(Plan *plan, const LegacyAdaptivePoolGradArgs *args)
{
    Tensor x;
    TRY(plan_unread_input(plan, "orig_input_shape", args->orig_input_shape, args->grad->dtype, &x));
    return CALL(plan, "AdaptiveAvgPool2dBackward", TENSOR(args->grad), TENSOR(&x), TENSOR(args->y));
}

aclnnStatus plan_legacy_nearest_grad(Plan *plan, const LegacyNearestGradArgs *args)
{
    TRY(check_rank(args->grad, 4, 4));
    TRY(check_array_length("size", args->size.length, 2, 2));
    const int64_t *dims = args->grad->shape.dims;
    const int64_t input_size[] = {dims[0], dims[1], args->size.values[0], args->size.values[1]};
    return CALL(plan, "UpsampleNearest2dBackward", TENSOR(args->grad), INTS(dims + 2, 2),
                INTS(input_size, 4), {.real = 0}, {.real = 0}, TENSOR(args->y));
}
