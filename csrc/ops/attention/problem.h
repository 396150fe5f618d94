/* Checks the arguments that attention operators share, and gathers them into a Problem. */
#pragma once

#include "ops/attention/attention.h"

/* A layout names axes: Batch, N for head, Sequence, T for packed sequences, D for channel, and H
 * for heads and channels together. */
static inline bool layout_is_packed(const char *layout)
{
    return strchr(layout, 'T') != NULL;
}

/* Gives a tensor the engine's four axes. `heads` is what it must have. */
aclnnStatus view_heads(const Tensor *tensor, const char *layout, int64_t heads, Tensor *view);
/* The same for a tensor that must be like `model`, but for an axis that `differs`, or -1. */
aclnnStatus view_like(const Tensor *tensor, const char *layout, const Tensor *model, int differs,
                      Tensor *view);
/* The same for an output that has the positions of `model`, and `channels`. */
aclnnStatus plan_heads_output(Plan *plan, Tensor *out, const char *layout, const Tensor *model,
                              int64_t channels, aclDataType dtype, Tensor *view);
/* A view of some positions of the last axis. */
static inline Tensor channel_range(const Tensor *tensor, int64_t first, int64_t count)
{
    Tensor view = *tensor;
    tensor_slice(&view, view.shape.rank - 1, first, count, 1);
    return view;
}
aclnnStatus check_heads(int64_t heads, int64_t key_heads);
/* Holds an axis of a view to an extent. */
aclnnStatus check_extent(const Tensor *view, int axis, int64_t expected);

typedef struct {
    const char *name;
    IntArray values;  /* with none, each sequence is whole */
    int64_t capacity; /* positions in the tensor */
    bool is_cumulative;
    bool may_end_early; /* running totals need not reach `capacity`, and may end with zeros */
} Lengths;

/* Needs QUERY. */
aclnnStatus plan_sequences(Plan *plan, Problem *problem, const Lengths *queries,
                           const Lengths *keys);

typedef enum {
    SPARSE_DEFAULT,
    SPARSE_FULL_MASK,
    SPARSE_CAUSAL_FROM_START,
    SPARSE_CAUSAL_FROM_END,
    SPARSE_BAND,
    SPARSE_PREFIX,
    SPARSE_COMPRESSED_PREFIX,
    SPARSE_LAST = 8,
} SparseMode;

/* These two need the sequences. With `may_be_larger`, the last two axes may have spare capacity. */
aclnnStatus set_bias(Problem *problem, const Tensor *bias, bool may_be_larger);
aclnnStatus set_mask(Problem *problem, const Tensor *mask, bool may_be_larger, SparseMode mode,
                     int64_t before, int64_t after);

/* torch_npu passes an empty tensor or array where it means none. */
static inline bool is_given(const Tensor *tensor)
{
    return tensor && tensor_count(tensor) > 0;
}

aclnnStatus check_absent(const Tensor *tensor);
