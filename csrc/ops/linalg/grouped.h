/* The operands of a grouped product. */
#pragma once

#include "ops/quantize/products.h"
#include "plan/groups.h"

enum { MAX_GROUPS = 1024 };

/* weight has a matrix for each group, as members or stacked in one tensor, and the lists after it
 * are laid out like it. */
typedef struct {
    TensorList x;
    TensorList weight;
    TensorList bias;
    TensorList scale;
    TensorList antiquant_scale;
    TensorList antiquant_offset;
    TensorList by_token; /* laid out like x */
    TensorList out;
    const MapKernel *activation;
    bool is_joined;
    bool is_stacked;
    bool is_split; /* an 8-bit x meets 4-bit weights, and the bias makes up for that */
    int64_t count;
    aclDataType dtype; /* of the result */
} Groups;

static inline Tensor of_group(const Groups *groups, TensorList list, int64_t group)
{
    return groups->is_stacked ? layer_of(list.members, group) : list.members[group];
}

static inline int64_t columns_of(const Tensor *tensor)
{
    return tensor->shape.dims[tensor->shape.rank - 1];
}

/* Whether x has codes too, and not the weights alone. */
static inline bool has_codes(const Groups *groups)
{
    return dtype_kind(groups->x.members->dtype) == KIND_INTEGER;
}

/* Checks the operands against each other, unpacks 4-bit codes and scales, and fills in the rest. */
aclnnStatus plan_group_operands(Plan *plan, Groups *groups, int64_t split_item);
/* A group's matrix, restored into new scratch if it has antiquant_scale. */
aclnnStatus plan_group_weight(Plan *plan, const Groups *groups, int64_t group, Tensor *weight);
/* New scratch with the vector of a list for each row's group. */
aclnnStatus plan_group_vectors(Plan *plan, const Groups *groups, TensorList list,
                               const Tensor *row_groups, Tensor *rows);
