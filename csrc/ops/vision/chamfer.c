/* The gradient of the squared distance from each point of a set to its match in another. */
#include "plan/elementwise.h"
#include "plan/indices.h"
#include "plans/vision.h"

enum { SUMS, OTHER_SUMS, POINTS, OTHERS, MATCHES, GRADIENTS };
enum { COORDINATES = 2 };

static void pull_matches(const Job *job)
{
    const Tensor *operands = job->operands;
    const int64_t count = operands[POINTS].shape.dims[1];
    const int64_t other_count = operands[OTHERS].shape.dims[1];
    for (int64_t point = 0; point < tensor_count(&operands[MATCHES]); point++) {
        const int64_t match =
            point / count * other_count + ((const int64_t *)operands[MATCHES].data)[point];
        for (int i = 0; i < COORDINATES; i++) {
            const int64_t own = point * COORDINATES + i;
            const int64_t other = match * COORDINATES + i;
            const double gap = (double)((const float *)operands[POINTS].data)[own] -
                               ((const float *)operands[OTHERS].data)[other];
            const double pull = 2 * gap * ((const float *)operands[GRADIENTS].data)[point];
            ((double *)operands[SUMS].data)[own] += pull;
            ((double *)operands[OTHER_SUMS].data)[other] -= pull;
        }
    }
}

aclnnStatus plan_chamfer_backward(Plan *plan, const ChamferBackwardArgs *args)
{
    const Tensor *const sets[] = {args->xyz1, args->xyz2};
    const Tensor *const indices[] = {args->idx1, args->idx2};
    const Tensor *const gradients[] = {args->gradDist1, args->gradDist2};
    Tensor *const outs[] = {args->gradXyz1, args->gradXyz2};
    Tensor points[2];
    Tensor sums[2];
    for (int i = 0; i < 2; i++) {
        TRY(check_rank(sets[i], 3, 3));
        Shape shape = {3, {args->xyz1->shape.dims[0], sets[i]->shape.dims[1], COORDINATES}};
        TRY(check_same_shape(sets[i], &shape));
        TRY(check_same_dtype(sets[i], args->xyz1));
        TRY(check_same_dtype(gradients[i], args->xyz1));
        TRY(plan_output(plan, outs[i], &shape, args->xyz1->dtype));
        TRY(plan_dense(plan, sets[i], ACL_FLOAT, &points[i]));
        TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &sums[i]));
        TRY(plan_fill(plan, 0, &sums[i]));
        shape.rank--;
        TRY(check_same_shape(indices[i], &shape));
        TRY(check_same_shape(gradients[i], &shape));
    }
    for (int i = 0; i < 2; i++) {
        Tensor matches;
        Tensor dense;
        TRY(plan_indices(plan, indices[i], (IndexRange){.extent = sets[!i]->shape.dims[1]},
                         &matches));
        TRY(plan_dense(plan, gradients[i], ACL_FLOAT, &dense));
        TRY(plan_step(plan, &(StepSpec){pull_matches, USES(UPDATES(&sums[i]), UPDATES(&sums[!i]),
                                                           READS(&points[i]), READS(&points[!i]),
                                                           READS(&matches), READS(&dense))}));
    }
    TRY(plan_copy(plan, &sums[0], outs[0]));
    return plan_copy(plan, &sums[1], outs[1]);
}
