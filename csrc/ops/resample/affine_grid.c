#include "ops/resample/reals.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plans/resample.h"

/* The centre of an element, where the axis runs from -1 to 1. */
static double centre_of(int64_t index, int64_t extent, bool aligns_corners)
{
    return extent > 1 ? (double)(2 * index + 1 - extent) / (double)(extent - aligns_corners) : 0;
}

static void map_points(const Job *job, int64_t begin, int64_t end)
{
    const bool aligns_corners = *(const bool *)job->params;
    const Tensor *grid = &job->operands[0];
    const Tensor *theta = &job->operands[1];
    const int rank = grid->shape.rank - 2;
    for (int64_t point = begin; point < end; point++) {
        double centres[3];
        int64_t rest = point;
        for (int axis = 0; axis < rank; axis++) {
            const int64_t extent = grid->shape.dims[rank - axis];
            centres[axis] = centre_of(rest % extent, extent, aligns_corners);
            rest /= extent;
        }
        for (int row = 0; row < rank; row++) {
            const int64_t first = (rest * rank + row) * (rank + 1);
            double sum = real_at(theta, first + rank);
            for (int axis = 0; axis < rank; axis++)
                sum += real_at(theta, first + axis) * centres[axis];
            set_real(grid, point * rank + row, sum);
        }
    }
}

static void map_grid(const Job *job)
{
    const Tensor *grid = &job->operands[0];
    parallel_for(job, tensor_count(grid) / (grid->shape.rank - 2), rows_per_piece(16), map_points);
}

aclnnStatus plan_affine_grid(Plan *plan, const AffineGridArgs *args)
{
    int64_t size[5];
    TRY(check_array_length("size", args->size.length, 4, 5));
    const int rank = (int)args->size.length - 2;
    TRY(check_int_array("size", args->size, rank + 2, 0, size));
    TRY(check_same_shape(args->theta, &(Shape){3, {size[0], rank, rank + 1}}));
    Shape shape = {rank + 2, {size[0]}};
    memcpy(shape.dims + 1, size + 2, (size_t)rank * sizeof *size);
    shape.dims[rank + 1] = rank;
    TRY(check_size("The grid", &shape));
    TRY(plan_output(plan, args->out, &shape, args->theta->dtype));
    const bool aligns_corners = args->alignCorners;
    Tensor theta;
    Tensor grid;
    TRY(plan_dense(plan, args->theta, ACL_DOUBLE, &theta));
    TRY(plan_result(plan, args->out, real_dtype(args->theta->dtype), &grid));
    TRY(plan_step(
        plan, &(StepSpec){map_grid, PARAMS(aligns_corners), USES(WRITES(&grid), READS(&theta))}));
    return plan_copy(plan, &grid, args->out);
}
