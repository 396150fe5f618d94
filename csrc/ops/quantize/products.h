/* What the products of codes share. */
#pragma once

#include "ops/quantize/codes.h"

/* Whether it holds 4-bit codes: INT4, or INT32 with eight each. */
static inline bool is_packed(const Tensor *tensor)
{
    return tensor->is_int4 || tensor->dtype == ACL_INT32;
}

static inline bool is_split(const Tensor *x, const Tensor *weight)
{
    return !is_packed(x) && is_packed(weight);
}

/* The shape of a value for each column of each matrix. */
static inline Shape by_column_shape(const Tensor *weights)
{
    Shape shape = weights->shape;
    shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
    shape.rank--;
    return shape;
}

/* Each of these gives the tensor itself, or INT8 scratch if it is packed. */
aclnnStatus plan_row_codes(Plan *plan, const Tensor *x, Tensor *codes);
/* An INT32 is packed along the columns of its matrices if they fall short of `depth`. */
aclnnStatus plan_weight_codes(Plan *plan, const Tensor *weight, int64_t depth, Tensor *codes);

/* The numbers in a tensor of scales, which may be results of TransQuantParam. `offset` may be
 * null. */
aclnnStatus plan_scale_values(Plan *plan, const Tensor *given, Tensor *scale, Tensor *offset);
/* Lays along the sums a vector, or a matrix of one row, with a value for each column or for all. */
aclnnStatus plan_by_column(Plan *plan, const Tensor *given, const Tensor *sums, Tensor *view);
/* Both of those. An offset tensor, which may be null, replaces that in the words of a scale. */
aclnnStatus plan_column_scaling(Plan *plan, const Tensor *given_scale, const Tensor *given_offset,
                                const Tensor *sums, Tensor *scale, Tensor *offset);
/* Drops the middle axis of [experts, 1, n], and refuses a longer one. */
aclnnStatus check_one_scale_per_column(Tensor *scales);

/* Matrices of weights may have a scale for each column, or for each of some equal runs down it. */
aclnnStatus check_weight_scales(const Tensor *weights, const Tensor *scales);
/* New scratch with one matrix of (codes + offset) * scale, for such scales. A null offset is 0. */
aclnnStatus plan_restored(Plan *plan, const Tensor *codes, const Tensor *scale,
                          const Tensor *offset, aclDataType dtype, Tensor *weights);
/* New scratch with x - 8. That is what 4-bit weights meet of an 8-bit x, which is split into two
 * signed halves. The caller's bias makes up for it. */
aclnnStatus plan_split_codes(Plan *plan, const Tensor *x, Tensor *codes);
/* New DOUBLE scratch with each row of codes times its group's matrix, or zeros. Any `scales` are
 * those of plan_restored for each matrix. */
aclnnStatus plan_grouped_sums(Plan *plan, const Tensor *x, const Tensor *weights,
                              const Tensor *scales, const Tensor *ranges, Tensor *sums);

/* What turns exact sums into a result. All broadcast to the sums, and may be null. */
typedef struct {
    const Tensor *bias; /* an integer one is added before scaling, and any other after */
    const Tensor *by_column;
    const Tensor *by_row;
    const Tensor *offset;
    const MapKernel *activation;
    bool is_bias_early; /* whatever its dtype */
} Scaling;

/* An INT8 result is rounded and held to its range. An INT32 one is not scaled. The sums are
 * scratch, and are overwritten. */
aclnnStatus plan_scaled_sums(Plan *plan, const Tensor *sums, const Scaling *scaling,
                             const Tensor *out);
