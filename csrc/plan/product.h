/* Batched matrix products, as one step. */
#pragma once

#include "engine/matrix.h"
#include "plan/plan.h"

/* out[..., M, N] = alpha a[..., M, K] b[..., K, N] + beta addend. The caller has checked the
 * shapes: the leading axes of a and b, and all of addend, broadcast to those of out. Operands have
 * any strides and dtypes, and are converted block by block. The result is rounded once. */
typedef struct {
    const Tensor *a;
    const Tensor *b;
    double alpha;
    const Tensor *addend; /* it may be null, or `out`; it is not read if beta is 0 */
    double beta;
} Product;

aclnnStatus plan_product(Plan *plan, const Product *product, const Tensor *out);

/* A part of a product of two matrices, which only phase 2 knows. An empty one leaves `out` alone.
 */
typedef struct {
    const Tensor *range; /* dense INT64 scratch: the first row and the end */
    bool is_inner;       /* they are those of the inner axis instead */
} ProductPart;

aclnnStatus plan_product_part(Plan *plan, const Product *product, ProductPart part,
                              const Tensor *out);

/* The dtype that products of this one are summed in. */
aclDataType product_compute_dtype(aclDataType dtype);

/* Refuses a cubeMathType that is none, or that this SoC lacks for operands of this dtype. Every
 * mode computes in full precision. */
typedef enum {
    CUBE_KEEP_DTYPE,
    CUBE_ALLOW_LESS,
    CUBE_USE_FLOAT16,
    CUBE_USE_HF32,
    CUBE_ADD_IN_FLOAT
} CubeMathType;
aclnnStatus check_cube_math_type(int64_t mode, const Tensor *a, const Tensor *b);
bool soc_multiplies_float(void);
