/* The legacy forms of products, convolution, pooling and dropout. */
#include "legacy_types.h"
#include "ops/legacy/shape.h"
#include "ops/legacy/type.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/product.h"

static Tensor transposed_if(bool is_wanted, Tensor matrices)
{
    tensor_move_axis(&matrices, matrices.shape.rank - 1, matrices.shape.rank - 1 - is_wanted);
    return matrices;
}

aclnnStatus plan_legacy_batch_matmul(Plan *plan, const LegacyBatchMatmulArgs *args)
{
    TRY(check_rank(args->x1, 2, MAX_RANK));
    TRY(check_rank(args->x2, 2, MAX_RANK));
    const Tensor a = transposed_if(args->adj_x1, *args->x1);
    const Tensor b = transposed_if(args->adj_x2, *args->x2);
    if (a.shape.dims[a.shape.rank - 1] != b.shape.dims[b.shape.rank - 2])
        return shim_fail(RULE_SHAPE_MISMATCH, "x1 as %s cannot be multiplied by x2 as %s.",
                         shape_text(&a.shape).chars, shape_text(&b.shape).chars);
    Tensor rows = a;
    Tensor columns = b;
    Shape shape;
    rows.shape.dims[a.shape.rank - 1] = columns.shape.dims[b.shape.rank - 2] = 1;
    TRY(check_broadcast((const Tensor *[]){&rows, &columns}, 2, &shape));
    TRY(plan_float_output(plan, args->y, &shape));
    if (args->addend)
        TRY(check_broadcast_to(args->addend, args->y));
    return plan_product(plan, &(Product){&a, &b, 1, args->addend, args->addend != NULL}, args->y);
}

aclnnStatus plan_legacy_matmul(Plan *plan, const LegacyMatmulArgs *args)
{
    TRY(check_rank(args->x1, 2, 2));
    TRY(check_rank(args->x2, 2, 2));
    return plan_legacy_batch_matmul(plan, &(LegacyBatchMatmulArgs){args->x1, args->x2, args->bias,
                                                                   args->y, args->transpose_x1,
                                                                   args->transpose_x2});
}

/* Of four values, the two for height and width, from `first` on. The others must be 1. */
static aclnnStatus read_pair(const char *name, IntArray array, int first, int64_t *pair)
{
    TRY(check_array_length(name, array.length, 4, 4));
    if (array.values[0] != 1 || array.values[first == 1 ? 3 : 1] != 1)
        return shim_fail(RULE_ATTRIBUTE_RANGE, "%s is %s, expected 1 for the batch and channels.",
                         name, list_text(array.values, 4).chars);
    memcpy(pair, array.values + first, 2 * sizeof *pair);
    return ACLNN_SUCCESS;
}

typedef struct {
    int64_t size[2];
    int64_t stride[2];
    int64_t padding[2];
    int64_t dilation[2];
    int64_t groups;
} Geometry;

static const int64_t NO_PADDING[] = {0, 0};

static aclnnStatus read_convolution(IntArray strides, IntArray pads, IntArray dilations,
                                    int64_t groups, Geometry *geometry)
{
    TRY(read_pair("strides", strides, 2, geometry->stride));
    TRY(read_pair("dilations", dilations, 2, geometry->dilation));
    TRY(check_array_length("pads", pads.length, 4, 4));
    if (pads.values[0] != pads.values[1] || pads.values[2] != pads.values[3])
        return shim_fail(RULE_OPTION_UNSUPPORTED,
                         "aclnn-py has not built pads = %s, with unequal ends of an axis.",
                         list_text(pads.values, 4).chars);
    geometry->padding[0] = pads.values[0];
    geometry->padding[1] = pads.values[2];
    geometry->groups = groups;
    return ACLNN_SUCCESS;
}

#define READ_CONVOLUTION(args, geometry)                                                           \
    read_convolution((args)->strides, (args)->pads, (args)->dilations, (args)->groups, geometry)
#define CONVOLUTION_OPTIONS(geometry)                                                              \
    INTS((geometry)->stride, 2), INTS((geometry)->padding, 2), INTS((geometry)->dilation, 2),      \
        INTEGER(false), INTS(NO_PADDING, 2), INTEGER((geometry)->groups)

/* The operands of a legacy convolution and its result may differ in dtype. */
static aclDataType common_dtype(const Tensor *a, const Tensor *b, const Tensor *out)
{
    const bool are_floats =
        dtype_kind(a->dtype) == KIND_FLOAT && dtype_kind(b->dtype) == KIND_FLOAT;
    return are_floats && (a->dtype != b->dtype || a->dtype != out->dtype) ? ACL_FLOAT : a->dtype;
}

static aclnnStatus plan_image(Plan *plan, const Tensor *given, aclDataType dtype, Tensor *image)
{
    TRY(check_rank(given, 4, 4));
    TRY(plan_dense(plan, given, dtype, image));
    image->name = given->name;
    image->format = given->format;
    return ACLNN_SUCCESS;
}

aclnnStatus plan_legacy_conv2d(Plan *plan, const LegacyConv2DArgs *args)
{
    const aclDataType dtype = common_dtype(args->x, args->filter, args->y);
    Geometry geometry;
    Tensor x;
    Tensor filter;
    Tensor bias;
    Tensor wide = OPEN_SCRATCH;
    Tensor *result = args->y->dtype == dtype ? args->y : &wide;
    TRY(READ_CONVOLUTION(args, &geometry));
    TRY(plan_image(plan, args->x, dtype, &x));
    TRY(plan_image(plan, args->filter, dtype, &filter));
    if (args->bias)
        TRY(plan_dense(plan, args->bias, dtype, &bias));
    TRY(CALL(plan, "Convolution", TENSOR(&x), TENSOR(&filter), TENSOR(args->bias ? &bias : NULL),
             CONVOLUTION_OPTIONS(&geometry), TENSOR(result), INTEGER(CUBE_ALLOW_LESS)));
    return result == &wide ? plan_float_result(plan, &wide, args->y) : ACLNN_SUCCESS;
}

/* The operand whose gradient is wanted is known only by its shape, and is not read. */
static aclnnStatus plan_backprop(Plan *plan, const Geometry *geometry, bool is_of_filter,
                                 const Tensor *known, IntArray size, const Tensor *out_backprop,
                                 Tensor *y)
{
    const aclDataType dtype = common_dtype(known, out_backprop, y);
    const char *name = is_of_filter ? "filter_size" : "input_size";
    const bool mask[] = {!is_of_filter, is_of_filter, false};
    Tensor operands[2];
    Tensor gradient;
    Tensor wide = OPEN_SCRATCH;
    Tensor *result = y->dtype == dtype ? y : &wide;
    Shape shape;
    TRY(check_array_length(name, size.length, 4, 4));
    TRY(read_shape(name, size, &shape));
    TRY(plan_image(plan, known, dtype, &operands[!is_of_filter]));
    TRY(plan_image(plan, out_backprop, dtype, &gradient));
    TRY(plan_scratch(plan, &shape, dtype, &operands[is_of_filter]));
    operands[is_of_filter].name = name;
    operands[is_of_filter].format = ACL_FORMAT_NCHW;
    TRY(CALL(plan, "ConvolutionBackward", TENSOR(&gradient), TENSOR(&operands[0]),
             TENSOR(&operands[1]), INTS(NULL, 0), CONVOLUTION_OPTIONS(geometry),
             {.bools = {mask, 3}}, INTEGER(CUBE_ALLOW_LESS), TENSOR(is_of_filter ? NULL : result),
             TENSOR(is_of_filter ? result : NULL), TENSOR(NULL)));
    return result == &wide ? plan_float_result(plan, &wide, y) : ACLNN_SUCCESS;
}

aclnnStatus plan_legacy_conv2d_backprop_input(Plan *plan, const LegacyConv2DBackpropInputArgs *args)
{
    Geometry geometry;
    TRY(READ_CONVOLUTION(args, &geometry));
    return plan_backprop(plan, &geometry, false, args->filter, args->input_size, args->out_backprop,
                         args->y);
}

aclnnStatus plan_legacy_conv2d_backprop_filter(Plan *plan,
                                               const LegacyConv2DBackpropFilterArgs *args)
{
    Geometry geometry;
    TRY(READ_CONVOLUTION(args, &geometry));
    return plan_backprop(plan, &geometry, true, args->x, args->filter_size, args->out_backprop,
                         args->y);
}

#define POOL_OPTIONS(geometry, ceil_mode)                                                          \
    INTS((geometry)->size, 2), INTS((geometry)->stride, 2), INTS((geometry)->padding, 2),          \
        INTS((geometry)->dilation, 2), INTEGER(ceil_mode)

static aclnnStatus plan_maxima(Plan *plan, const LegacyMaxPoolArgs *args, Geometry *geometry,
                               Tensor *indices)
{
    TRY(read_pair("ksize", args->ksize, 1, geometry->size));
    TRY(read_pair("strides", args->strides, 1, geometry->stride));
    TRY(read_pair("pads", args->pads, 1, geometry->padding));
    TRY(read_pair("dilation", args->dilation, 1, geometry->dilation));
    return CALL(plan, "MaxPool2dWithIndices", TENSOR(args->x),
                POOL_OPTIONS(geometry, args->ceil_mode), TENSOR(args->y), TENSOR(indices));
}

aclnnStatus plan_legacy_max_pool(Plan *plan, const LegacyMaxPoolArgs *args)
{
    Geometry geometry;
    TRY(plan_maxima(plan, args, &geometry, &OPEN_SCRATCH));
    return plan_fill(plan, 0, args->argmax);
}

aclnnStatus plan_legacy_max_pool_grad(Plan *plan, const LegacyMaxPoolGradArgs *args)
{
    Geometry geometry;
    Tensor maxima = OPEN_SCRATCH;
    Tensor indices = OPEN_SCRATCH;
    Tensor grad;
    const LegacyMaxPoolArgs forward = {args->x,         &maxima,        NULL,
                                       args->ksize,     args->strides,  args->pads,
                                       args->dilations, args->ceil_mode};
    TRY(plan_maxima(plan, &forward, &geometry, &indices));
    TRY(view_as(args->grad, &maxima.shape, &grad));
    return CALL(plan, "MaxPool2dWithIndicesBackward", TENSOR(&grad), TENSOR(args->x),
                TENSOR(&indices), POOL_OPTIONS(&geometry, args->ceil_mode), TENSOR(args->y));
}

/* torch_npu passes the upper halves of the seed and of the offset as 0. */
aclnnStatus plan_legacy_dropout_mask(Plan *plan, const LegacyDropoutMaskArgs *args)
{
    const IntArray offset = args->offset;
    TRY(check_real_range("keep_prob", args->keep_prob, 0, 1));
    TRY(legacy_require("seed1", (double)args->seed1, 0));
    TRY(check_array_length("offset", offset.length, 0, 2));
    TRY(legacy_require("offset[0]", offset.length == 2 ? (double)offset.values[0] : 0, 0));
    return CALL(plan, "DropoutGenMask", {.ints = args->shape}, {.real = 1 - args->keep_prob},
                INTEGER(args->seed), INTEGER(offset.length ? offset.values[offset.length - 1] : 0),
                TENSOR(args->y));
}

aclnnStatus plan_legacy_dropout(Plan *plan, const LegacyDropoutArgs *args)
{
    TRY(check_real_range("keep_prob", args->keep_prob, 0, 1));
    return CALL(plan, "DropoutBackward", TENSOR(args->x), TENSOR(args->mask),
                {.real = args->keep_prob > 0 ? 1 / args->keep_prob : 0}, TENSOR(args->y));
}
