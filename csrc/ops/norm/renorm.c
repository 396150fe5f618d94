#include <math.h>

#include "ops/norm/norm.h"
#include "plan/elementwise.h"
#include "plans/norm.h"

/* Measured against the largest element, so that no power overflows. */
static double norm_of(const double *x, int64_t count, double p)
{
    double peak = 0;
    for (int64_t i = 0; i < count; i++)
        peak = fabs(x[i]) > peak || isnan(x[i]) ? fabs(x[i]) : peak;
    if (isinf(p) || peak == 0 || !isfinite(peak))
        return peak;
    double total = 0;
    for (int64_t i = 0; i < count; i++) {
        const double share = fabs(x[i]) / peak;
        total += p == 2 ? share * share : p == 1 ? share : pow(share, p);
    }
    return peak * pow(total, 1 / p);
}

static void renorm(Batch *batch)
{
    const double limit = batch->constants[RENORM_LIMIT];
    for (int64_t row = 0; row < batch->count; row++) {
        const double *x = batch->sources[0][row];
        double *y = batch->targets[row];
        const double norm = norm_of(x, batch->length, batch->constants[RENORM_P]);
        const double scale = norm > limit ? limit / (norm + 1e-7) : 1; /* PyTorch's margin */
        for (int64_t i = 0; i < batch->length; i++)
            y[i] = x[i] * scale;
    }
}

aclnnStatus plan_renorm(Plan *plan, const RenormArgs *args)
{
    static const RowKernel kernel = {.in_double = renorm};
    int axis = 0;
    TRY(check_not_complex(args->p, args->self->dtype));
    TRY(check_not_complex(args->maxNorm, args->self->dtype));
    const double p = creal(scalar_value(args->p));
    const double limit = creal(scalar_value(args->maxNorm));
    if (!(p > 0) || !(limit >= 0))
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "p is %g and maxNorm is %g, expected p > 0 and maxNorm >= 0.", p, limit);
    TRY(check_rank(args->self, 2, MAX_RANK));
    TRY(check_dim(args->self, args->dim, &axis));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    Tensor self = *args->self;
    Tensor out = *args->out;
    tensor_move_axis(&self, axis, 0);
    tensor_move_axis(&out, axis, 0);
    return plan_rows(plan, &(Rows){&kernel, 1, self.shape.rank - 1, .inputs = {&self},
                                   .outputs = {&out}, .constants = {p, limit}});
}
