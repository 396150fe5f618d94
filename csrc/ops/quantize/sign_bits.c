/* One bit for each sign, the first in the lowest bit of a byte. */
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plans/quantize.h"

static void pack(const Job *job)
{
    uint8_t *bytes = (uint8_t *)job->operands[0].data;
    const float *values = (const float *)job->operands[1].data;
    const int64_t count = tensor_count(&job->operands[1]);
    for (int64_t first = 0; first < count; first += 8) {
        unsigned byte = 0;
        for (int bit = 0; bit < min_i64(count - first, 8); bit++)
            byte |= (values[first + bit] < 0 ? 0U : 1U) << bit;
        bytes[first / 8] = (uint8_t)byte;
    }
}

static void unpack(const Job *job)
{
    int8_t *signs = (int8_t *)job->operands[0].data;
    const uint8_t *bytes = (const uint8_t *)job->operands[1].data;
    const int64_t count = tensor_count(&job->operands[0]);
    for (int64_t i = 0; i < count; i++)
        signs[i] = (int8_t)(2 * (bytes[i / 8] >> i % 8 & 1) - 1);
}

/* The output's `count` elements are cut into `size` rows. */
static aclnnStatus check_rows(const Tensor *self, int64_t count, int64_t size, Shape *shape)
{
    TRY(check_rank(self, 1, 1));
    TRY(check_range("size", size, 1, MAX_EXTENT));
    if (count % size != 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "size is %" PRId64 ", and does not divide the %" PRId64
                         " elements of the result.",
                         size, count);
    *shape = (Shape){2, {size, count / size}};
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_bits(Plan *plan, Kernel *kernel, const Tensor *self, aclDataType from,
                             const Tensor *out, aclDataType to)
{
    Tensor source;
    Tensor result;
    TRY(plan_dense(plan, self, from, &source));
    TRY(plan_result(plan, out, to, &result));
    TRY(plan_step(plan, &(StepSpec){kernel, USES(WRITES(&result), READS(&source))}));
    return plan_copy(plan, &result, out);
}

aclnnStatus plan_sign_bits_pack(Plan *plan, const SignBitsPackArgs *args)
{
    Shape shape;
    TRY(check_rows(args->self, ceil_div(tensor_count(args->self), 8), args->size, &shape));
    TRY(plan_output(plan, args->out, &shape, ACL_UINT8));
    return plan_bits(plan, pack, args->self, ACL_FLOAT, args->out, ACL_UINT8);
}

aclnnStatus plan_sign_bits_unpack(Plan *plan, const SignBitsUnpackArgs *args)
{
    Shape shape;
    TRY(check_rows(args->self, 8 * tensor_count(args->self), args->size, &shape));
    TRY(plan_output(plan, args->out, &shape, args->dtype));
    return plan_bits(plan, unpack, args->self, ACL_UINT8, args->out, ACL_INT8);
}
