/* What the quantising operators share. */
#pragma once

#include "plan/documented.h"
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

/* Refuses a rounding other than "rint", for which null stands too. */
aclnnStatus check_rint(const char *mode);
/* The tensor, or that number if it is null. */
aclnnStatus plan_or_number(Plan *plan, const Tensor *tensor, double number, Tensor *operand);
/* Lays a vector of one value, or one for each position, along a `dim` of x. A tensor of higher rank
 * must broadcast as it is. A null one becomes 0. */
aclnnStatus plan_along(Plan *plan, const Tensor *values, const Tensor *x, int64_t dim,
                       Tensor *view);
/* A matrix with the row of `table` for each of `rows` rows. `ends` has each group's end. */
aclnnStatus plan_group_rows(Plan *plan, const Tensor *table, const Tensor *ends, int64_t rows,
                            Tensor *expanded);
/* What broadcasts a table to x: for each of `count` groups it has one value, or a row. `groups` has
 * the group of each row of x, and may be null if there is one. */
aclnnStatus plan_group_factors(Plan *plan, const Tensor *table, int64_t count, const Tensor *groups,
                               const Tensor *x, Tensor *factors);
/* New FLOAT scratch with x times factors, which broadcast to it. */
aclnnStatus plan_times(Plan *plan, const Tensor *x, const Tensor *factors, Tensor *product);
/* Views of the two halves of the last axis, or of its even and odd positions. */
aclnnStatus check_halves(const Tensor *x, bool alternates, Tensor *halves);

aclnnStatus plan_coding(Plan *plan, const Coding *coding, const Tensor *out);
/* Sets the range of codes: that of INT8, or for INT32, which packs eight of them, that of INT4. */
aclnnStatus check_code_type(int64_t type, Coding *coding);
/* plan_coding for such a range. It states the output too. */
aclnnStatus plan_signed_codes(Plan *plan, const Coding *coding, Tensor *out);
/* The codes of x * scale + offset, or of x / scale + offset. `type` is as for check_code_type. */
aclnnStatus plan_static_codes(Plan *plan, const Tensor *x, const Tensor *scale,
                              const Tensor *offset, bool divides, int64_t type, Tensor *out);
/* The codes of each row by its largest magnitude, and what restores them, which may be null. */
aclnnStatus plan_dynamic_codes(Plan *plan, const Tensor *values, int64_t type, Tensor *codes,
                               Tensor *scale);
/* New INT8 scratch with the codes of an INT4, or of an INT32 that packs eight along that axis. */
aclnnStatus plan_unpacked(Plan *plan, const Tensor *x, int axis, Tensor *codes);

/* x times a factor for each column, or with `group_ends`, times a row of factors for each group of
 * rows. Without factors it is x itself. */
aclnnStatus plan_smoothed(Plan *plan, const Tensor *x, const Tensor *factors,
                          const Tensor *group_ends, Tensor *smoothed);
