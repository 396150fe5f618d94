/* Running sums, products and extremes. */
#include "ops/reduce/scan.h"
#include "plan/elementwise.h"
#include "plan/outputs.h"
#include "plans/reduce.h"

static aclnnStatus plan_running(Plan *plan, ScanKind kind, const Tensor *self, int64_t dim,
                                aclDataType dtype, Tensor *out)
{
    int axis = 0;
    TRY(check_dim(self, dim, &axis));
    TRY(plan_output(plan, out, &self->shape, dtype));
    return plan_scan(plan, kind, self, axis, out, NULL);
}

aclnnStatus plan_cumsum(Plan *plan, const CumsumArgs *args)
{
    return plan_running(plan, SCAN_SUM, args->self, args->dim, args->dtype, args->out);
}

aclnnStatus plan_cumprod(Plan *plan, const CumprodArgs *args)
{
    int64_t dim = 0;
    Conversion conversion = conversion_between(args->dim->dtype, ACL_INT64);
    if (conversion.count > 0)
        conversion_apply(&conversion, &dim, args->dim->data, 1);
    else
        memcpy(&dim, args->dim->data, sizeof dim);
    const aclDataType dtype = args->dtype == ACL_DT_UNDEFINED ? args->input->dtype : args->dtype;
    return plan_running(plan, SCAN_PRODUCT, args->input, dim, dtype, args->out);
}

aclnnStatus plan_cumsum_v2(Plan *plan, const CumsumV2Args *args)
{
    int axis = 0;
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    if (tensor_count(args->self) == 0)
        return ACLNN_SUCCESS;
    Tensor in = *args->self;
    Tensor out = *args->out;
    tensor_ensure_axis(&in);
    tensor_ensure_axis(&out);
    const int64_t length = in.shape.dims[axis];
    if (args->reverse) {
        tensor_slice(&in, axis, length - 1, length, -1);
        tensor_slice(&out, axis, length - 1, length, -1);
    }
    if (args->exclusive) {
        Tensor head = out;
        tensor_slice(&head, axis, 0, 1, 1);
        TRY(plan_fill(plan, 0, &head));
        tensor_slice(&in, axis, 0, length - 1, 1);
        tensor_slice(&out, axis, 1, length - 1, 1);
    }
    return plan_scan(plan, SCAN_SUM, &in, axis, &out, NULL);
}

aclnnStatus plan_cummax(Plan *plan, const CummaxArgs *args)
{
    const Tensor *self = args->self;
    int axis = 0;
    TRY(check_dim(self, args->dim, &axis));
    TRY(plan_output(plan, args->valuesOut, &self->shape, self->dtype));
    TRY(plan_positions_output(plan, args->indicesOut, &self->shape,
                              reduced_count(&self->shape, AXIS(axis))));
    return plan_scan(plan, args->seeks_min ? SCAN_MIN : SCAN_MAX, self, axis, args->valuesOut,
                     args->indicesOut);
}
