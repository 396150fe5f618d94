/* The room that aclnnTransMatmulWeight needs. It leaves a weight as it is, so there is no padding.
 */
#include "api_nnopbase.h"
#include "descriptors/descriptor.h"

aclnnStatus api_aclnnCalculateMatmulWeightSize(const aclIntArray *tensorShape,
                                               uint64_t *weightTensorSize)
{
    const ArrayDescriptor *shape = NULL;
    TRY(shim_descriptor_find(HANDLE_INT_ARRAY, tensorShape, "tensorShape", (void *)&shape));
    REQUIRE(weightTensorSize, RULE_NULL_ARGUMENT);
    if (shape->length < 2 || shape->length > MAX_RANK)
        return shim_fail(RULE_ARRAY_LENGTH, "tensorShape has %" PRId64 " values, expected 2 to %d.",
                         shape->length, MAX_RANK);
    const int64_t *dims = (const int64_t *)shape->items;
    int64_t count = 1;
    for (int axis = 0; axis < shape->length; axis++) {
        if (dims[axis] < 0)
            return shim_fail(RULE_SHAPE_NEGATIVE, "tensorShape is %s, with a negative extent.",
                             list_text(dims, shape->length).chars);
        if (__builtin_mul_overflow(count, dims[axis], &count))
            return shim_fail(RULE_SIZE_OVERFLOW, "tensorShape is %s, which overflows.",
                             list_text(dims, shape->length).chars);
    }
    *weightTensorSize = (uint64_t)count;
    return ACLNN_SUCCESS;
}

aclnnStatus api_aclnnCalculateMatmulWeightSizeV2(const aclIntArray *tensorShape,
                                                 aclDataType dataType, uint64_t *weightTensorSize)
{
    (void)dataType; /* the result counts elements */
    return api_aclnnCalculateMatmulWeightSize(tensorShape, weightTensorSize);
}
