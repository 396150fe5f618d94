/* What the quantising operators share. */
#pragma once

#include "plan/elementwise.h"

/* The inputs of a kernel that makes codes. `scale` and `offset` broadcast to `x`. */
typedef struct {
    const MapKernel *kernel;
    const Tensor *x;
    const Tensor *scale;
    const Tensor *offset; /* null is 0 */
    double lowest;
    double highest;
} Coding;

/* Refuses any of these options that is not null. */
aclnnStatus check_all_null(const Tensor *const *tensors, int count);
/* The tensor, or that number if it is null. */
aclnnStatus plan_or_number(Plan *plan, const Tensor *tensor, double number, Tensor *operand);
/* Lays a vector of one value, or one for each position, along a `dim` of x. A tensor of higher rank
 * must broadcast as it is. A null one becomes 0. */
aclnnStatus plan_along(Plan *plan, const Tensor *values, const Tensor *x, int64_t dim,
                       Tensor *view);
/* A FLOAT matrix with the row of `table` for each of `rows` rows. `ends` has each group's end. */
aclnnStatus plan_group_rows(Plan *plan, const Tensor *table, const Tensor *ends, int64_t rows,
                            Tensor *expanded);

aclnnStatus plan_coding(Plan *plan, const Coding *coding, const Tensor *out);
/* Sets the range of codes: that of INT8, or for INT32, which packs eight of them, that of INT4. */
aclnnStatus check_code_type(int64_t type, Coding *coding);
/* plan_coding for such a range. It states the output too. */
aclnnStatus plan_signed_codes(Plan *plan, const Coding *coding, Tensor *out);

/* x times a factor for each column, or with `group_ends`, times a row of factors for each group of
 * rows. Without factors it is x itself. */
aclnnStatus plan_smoothed(Plan *plan, const Tensor *x, const Tensor *factors,
                          const Tensor *group_ends, Tensor *smoothed);
