/* What the conditions of catalog/known_failures.toml ask about a call that its plan has accepted.
 */
#pragma once

#include "plan/plan.h"
#include "plan/product.h"

/* Reports may-fail-on-device, with the shape of `tensor` if there is one. */
aclnnStatus plan_known_failure(Plan *plan, const char *argument, const Tensor *tensor,
                               const char *summary, const char *source);
/* A watch must be the last step, since it speaks through the job's fault. */
aclnnStatus watch_strided_in_place(Plan *plan, const Tensor *in, const Tensor *out,
                                   const char *message);
aclnnStatus watch_int32_above(Plan *plan, const Tensor *values, int32_t highest,
                              const char *message);
aclnnStatus watch_equal_infinities(Plan *plan, const Tensor *a, const Tensor *b,
                                   const char *message);

/* The extent of the last axis for 1, and so on. An axis that is missing has 1. */
static inline int64_t from_end(const Tensor *tensor, int place)
{
    return place <= tensor->shape.rank ? tensor->shape.dims[tensor->shape.rank - place] : 1;
}

static inline int64_t row_bytes(const Tensor *tensor)
{
    return from_end(tensor, 1) * dtype_size(tensor->dtype);
}

int64_t longest_list(const Plan *plan);
bool reads_float(const Plan *plan, const Argument *arguments);

bool is_slice_of_rows(const Tensor *tensor);
bool has_slice_of_rows(TensorList list);
bool has_step(const Tensor *tensor);
bool has_first_axes_swapped(const Tensor *tensor);
bool picks_only_columns(TensorList indices);

/* Attention. A layout names axes as in ops/attention/problem.h, and null stands for BSH. */
typedef struct {
    int64_t batches;
    int64_t heads;
    int64_t positions;
    int64_t channels;
} HeadLimits;

bool is_packed(const char *layout);
/* The extent of the axis with that letter, or 0 if the layout has none. */
int64_t along(const Tensor *tensor, const char *layout, char letter);
int64_t head_size(const Tensor *tensor, const char *layout, int64_t heads);
bool passes(const Tensor *tensor, const char *layout, int64_t heads, HeadLimits limits);
bool has_packed_head_sizes(const Tensor *query, const Tensor *out);

/* Rotary embedding, whose layout shows only in the axes that `cos` is broadcast over. */
bool has_heads_first(const Tensor *x, const Tensor *cos);
bool passes_rotary_limits(const Tensor *x, const Tensor *cos, int64_t mode);
int64_t rotary_heads(const Tensor *x, int64_t layout);
