#include "ops/resample/reals.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plans/resample.h"

/* The centre of an element, where the axis runs from -1 to 1. */
static double centre_of(int64_t index, int64_t extent, bool aligns_corners)
{
    return extent > 1 ? (double)(2 * index + 1 - extent) / (double)(extent - aligns_corners) : 0;
}

enum { RUN = 256 }; /* points of a row, whose centres all rows share */

/* A line is a row of the grid. The coordinates are offsets + slopes * the centre along it. */
static void find_line(const Job *job, int64_t line, double *offsets, double *slopes)
{
    const Shape *shape = &job->operands[0].shape;
    const int rank = shape->rank - 2;
    double centres[3];
    for (int axis = 1; axis < rank; axis++) {
        const int64_t extent = shape->dims[rank - axis];
        centres[axis] = centre_of(line % extent, extent, *(const bool *)job->params);
        line /= extent;
    }
    for (int row = 0; row < rank; row++) {
        const double *theta =
            (const double *)job->operands[1].data + (line * rank + row) * (rank + 1);
        slopes[row] = theta[0];
        offsets[row] = theta[rank];
        for (int axis = 1; axis < rank; axis++)
            offsets[row] += theta[axis] * centres[axis];
    }
}

ALWAYS_INLINE void map_lines_of(const Job *job, int64_t begin, int64_t end, int rank)
{
    const Tensor grid = job->operands[0];
    const int64_t width = grid.shape.dims[rank];
    for (int64_t first = 0; first < width; first += RUN) {
        const int64_t count = min_i64(RUN, width - first);
        double centres[RUN];
        for (int64_t i = 0; i < count; i++)
            centres[i] = centre_of(first + i, width, *(const bool *)job->params);
        for (int64_t line = begin; line < end; line++) {
            double offsets[3] = {0};
            double slopes[3] = {0};
            find_line(job, line, offsets, slopes);
            for (int64_t i = 0; i < count; i++)
                for (int row = 0; row < rank; row++)
                    set_real(&grid, (line * width + first + i) * rank + row,
                             offsets[row] + slopes[row] * centres[i]);
        }
    }
}

static void map_lines(const Job *job, int64_t begin, int64_t end)
{
    if (job->operands[0].shape.rank == 4)
        map_lines_of(job, begin, end, 2);
    else
        map_lines_of(job, begin, end, 3);
}

static void map_grid(const Job *job)
{
    const Tensor *grid = &job->operands[0];
    const int rank = grid->shape.rank - 2;
    const int64_t length = grid->shape.dims[rank] * rank;
    if (length > 0)
        parallel_for(job, tensor_count(grid) / length, rows_per_piece(length), map_lines);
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
