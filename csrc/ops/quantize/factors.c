/* The factors of a product, from the codes that hold them. */
#include "ops/quantize/products.h"
#include "plan/groups.h"
#include "plan/product.h"

ISA_DECLARE(MapKernel, dequantized_kernel);
ISA_DECLARE(MapKernel, less_eight_kernel);
ISA_DECLARE(MapKernel, shifted_kernel);

aclnnStatus plan_row_codes(Plan *plan, const Tensor *x, Tensor *codes)
{
    *codes = *x;
    return is_packed(x) ? plan_unpacked(plan, x, x->shape.rank - 1, codes) : ACLNN_SUCCESS;
}

aclnnStatus plan_weight_codes(Plan *plan, const Tensor *weight, int64_t depth, Tensor *codes)
{
    const int last = weight->shape.rank - 1;
    *codes = *weight;
    if (!is_packed(weight))
        return ACLNN_SUCCESS;
    return plan_unpacked(plan, weight, last - (weight->shape.dims[last - 1] != depth), codes);
}

aclnnStatus plan_split_codes(Plan *plan, const Tensor *x, Tensor *codes)
{
    TRY(plan_scratch(plan, &x->shape, ACL_INT16, codes));
    return plan_map(plan, &(Map){ISA_PICK(less_eight_kernel), 1, {x}}, ACL_INT32, codes);
}

aclnnStatus check_weight_scales(const Tensor *weights, const Tensor *scales)
{
    const int axis = weights->shape.rank - 2;
    const int64_t runs = scales->shape.rank == weights->shape.rank ? scales->shape.dims[axis] : 0;
    Shape shape = by_column_shape(weights);
    if (runs > 0 && weights->shape.dims[axis] % runs == 0) {
        shape = weights->shape;
        shape.dims[axis] = runs;
    }
    return check_same_shape(scales, &shape);
}

/* Gives a matrix or a row an axis for its runs. */
static Tensor in_runs(Tensor matrix, int64_t runs)
{
    const Shape *shape = &matrix.shape;
    const int64_t rows = shape->rank == 2 ? shape->dims[0] : 1;
    (void)tensor_reshape(&matrix, &(Shape){3, {runs, rows / runs, shape->dims[shape->rank - 1]}});
    return matrix;
}

aclnnStatus plan_restored(Plan *plan, const Tensor *codes, const Tensor *scale,
                          const Tensor *offset, aclDataType dtype, Tensor *weights)
{
    const int64_t runs = scale->shape.rank == 2 ? scale->shape.dims[0] : 1;
    const Tensor factors = in_runs(*scale, runs);
    Tensor terms = in_runs(*codes, runs);
    Tensor shift;
    TRY(plan_scratch(plan, &codes->shape, dtype, weights));
    weights->name = codes->name;
    const Tensor restored = in_runs(*weights, runs);
    TRY(plan_or_number(plan, NULL, 0, &shift));
    if (offset && dtype == ACL_FLOAT16) { /* op-plugin's tests round the sum in this dtype alone */
        const Tensor early = in_runs(*offset, runs);
        TRY(plan_map(plan, &(Map){ISA_PICK(shifted_kernel), 2, {&terms, &early}}, ACL_FLOAT,
                     &restored));
        terms = restored;
    } else if (offset)
        shift = in_runs(*offset, runs);
    return plan_map(plan, &(Map){ISA_PICK(dequantized_kernel), 3, {&terms, &factors, &shift}},
                    ACL_FLOAT, &restored);
}

aclnnStatus plan_grouped_sums(Plan *plan, const Tensor *x, const Tensor *weights,
                              const Tensor *scales, const Tensor *ranges, Tensor *sums)
{
    const Shape shape = {2, {x->shape.dims[0], weights->shape.dims[2]}};
    TRY(check_size("The product", &shape));
    TRY(plan_zero_sums(plan, &shape, sums));
    for (int64_t group = 0; group < weights->shape.dims[0]; group++) {
        const uint64_t mark = plan_scratch_mark(plan);
        const Tensor codes = layer_of(weights, group);
        const Tensor range = layer_of(ranges, group);
        Tensor weight = codes;
        if (scales) {
            const Tensor scale = layer_of(scales, group);
            TRY(plan_restored(plan, &codes, &scale, NULL, ACL_FLOAT, &weight));
        }
        TRY(plan_product_part(plan, &(Product){x, &weight, .alpha = 1},
                              (ProductPart){&range, false}, sums));
        plan_scratch_release(plan, mark);
    }
    return ACLNN_SUCCESS;
}
