/* The legacy forms of convolution over two and three axes. */
#include "legacy_types.h"
#include "ops/legacy/type.h"
#include "ops/legacy/window.h"
#include "ops/recurrent/lstm_cell.h"
#include "plan/product.h"

typedef struct {
    int rank;
    int64_t groups;
    LegacyWindow window;
} Geometry;

static const int64_t NO_PADDING[3];

static aclnnStatus read_geometry(int rank, IntArray strides, IntArray pads, IntArray dilations,
                                 int64_t groups, Geometry *geometry)
{
    *geometry = (Geometry){.rank = rank, .groups = groups};
    TRY(read_spatial("strides", strides, rank, 2, geometry->window.stride));
    TRY(read_spatial("dilations", dilations, rank, 2, geometry->window.dilation));
    return read_pads(pads, rank - 2, geometry->window.padding);
}

#define READ_GEOMETRY(args, geometry)                                                              \
    read_geometry((args)->rank, (args)->strides, (args)->pads, (args)->dilations, (args)->groups,  \
                  geometry)
#define OPTIONS(geometry)                                                                          \
    INTS((geometry)->window.stride, (geometry)->rank - 2),                                         \
        INTS((geometry)->window.padding, (geometry)->rank - 2),                                    \
        INTS((geometry)->window.dilation, (geometry)->rank - 2), INTEGER(false),                   \
        INTS(NO_PADDING, (geometry)->rank - 2), INTEGER((geometry)->groups)

/* The operands of a legacy convolution and its result may differ in dtype. */
static aclDataType common_dtype(const Tensor *a, const Tensor *b, const Tensor *out)
{
    const bool are_floats =
        dtype_kind(a->dtype) == KIND_FLOAT && dtype_kind(b->dtype) == KIND_FLOAT;
    return are_floats && (a->dtype != b->dtype || a->dtype != out->dtype) ? ACL_FLOAT : a->dtype;
}

static aclnnStatus plan_image(Plan *plan, const Tensor *given, int rank, aclDataType dtype,
                              Tensor *image)
{
    TRY(check_rank(given, rank, rank));
    TRY(plan_dense(plan, given, dtype, image));
    image->name = given->name;
    image->format = given->format == ACL_FORMAT_ND ? channels_first(rank) : given->format;
    return ACLNN_SUCCESS;
}

aclnnStatus plan_legacy_conv(Plan *plan, const LegacyConvArgs *args)
{
    const aclDataType dtype = common_dtype(args->x, args->filter, args->y);
    Geometry geometry;
    Tensor x;
    Tensor filter;
    Tensor bias;
    Tensor wide = OPEN_SCRATCH;
    Tensor *result = args->y->dtype == dtype ? args->y : &wide;
    TRY(READ_GEOMETRY(args, &geometry));
    TRY(plan_image(plan, args->x, args->rank, dtype, &x));
    TRY(plan_image(plan, args->filter, args->rank, dtype, &filter));
    if (args->bias)
        TRY(plan_dense(plan, args->bias, dtype, &bias));
    TRY(CALL(plan, "Convolution", TENSOR(&x), TENSOR(&filter), TENSOR(args->bias ? &bias : NULL),
             OPTIONS(&geometry), TENSOR(result), INTEGER(CUBE_ALLOW_LESS)));
    return result == &wide ? plan_float_result(plan, &wide, args->y) : ACLNN_SUCCESS;
}

/* The gradient of the operand that is known only by its size. */
static aclnnStatus plan_backprop(Plan *plan, const Geometry *geometry, bool is_of_filter,
                                 const Tensor *known, IntArray size, const Tensor *out_backprop,
                                 Tensor *y)
{
    const aclDataType dtype = common_dtype(known, out_backprop, y);
    const char *name = is_of_filter ? "filter_size" : "input_size";
    const bool mask[] = {!is_of_filter, is_of_filter, false};
    const int rank = geometry->rank;
    Tensor operands[2];
    Tensor gradient;
    Tensor wide = OPEN_SCRATCH;
    Tensor *result = y->dtype == dtype ? y : &wide;
    TRY(check_array_length(name, size.length, rank, rank));
    TRY(plan_image(plan, known, rank, dtype, &operands[!is_of_filter]));
    TRY(plan_image(plan, out_backprop, rank, dtype, &gradient));
    TRY(plan_unread_input(plan, name, size, dtype, &operands[is_of_filter]));
    TRY(CALL(plan, "ConvolutionBackward", TENSOR(&gradient), TENSOR(&operands[0]),
             TENSOR(&operands[1]), INTS(NULL, 0), OPTIONS(geometry), {.bools = {mask, 3}},
             INTEGER(CUBE_ALLOW_LESS), TENSOR(is_of_filter ? NULL : result),
             TENSOR(is_of_filter ? result : NULL), TENSOR(NULL)));
    return result == &wide ? plan_float_result(plan, &wide, y) : ACLNN_SUCCESS;
}

aclnnStatus plan_legacy_conv_transpose(Plan *plan, const LegacyConvTransposeArgs *args)
{
    Geometry geometry;
    Tensor sums = OPEN_SCRATCH;
    TRY(READ_GEOMETRY(args, &geometry));
    TRY(plan_backprop(plan, &geometry, false, args->filter, args->input_size, args->x,
                      args->bias ? &sums : args->y));
    if (!args->bias)
        return ACLNN_SUCCESS;
    Tensor bias;
    TRY(view_as(args->bias, &(Shape){args->rank - 1, {sums.shape.dims[1], 1, 1, 1}}, &bias));
    TRY(plan_float_output(plan, args->y, &sums.shape));
    return plan_sum_of(plan, (const Tensor *[]){&sums, &bias}, 2, args->y);
}

aclnnStatus plan_legacy_conv_backprop_filter(Plan *plan, const LegacyConvBackpropFilterArgs *args)
{
    Geometry geometry;
    TRY(READ_GEOMETRY(args, &geometry));
    return plan_backprop(plan, &geometry, true, args->x, args->filter_size, args->out_backprop,
                         args->y);
}
