/* Operators on the diagonals and triangles of matrices. */
#include "common/walk.h"
#include "engine/nontemporal.h"
#include "ops/shape/stepping.h"
#include "plan/attributes.h"
#include "plan/views.h"
#include "plans/shape.h"

/* The diagonal of a matrix, so many places above the main one. */
static Tensor diagonal_of(Tensor matrix, int64_t above)
{
    const int axis = above > 0;
    const int64_t extent = matrix.shape.dims[axis];
    const int64_t skipped = above > 0 ? min_i64(above, extent) : -max_i64(above, -extent);
    tensor_slice(&matrix, axis, skipped, extent - skipped, 1);
    matrix.strides[0] += matrix.strides[1];
    matrix.shape = (Shape){1, {min_i64(matrix.shape.dims[0], matrix.shape.dims[1])}};
    return matrix;
}

aclnnStatus plan_eye(Plan *plan, const EyeArgs *args)
{
    TRY(check_range("n", args->n, 0, MAX_ELEMENTS));
    TRY(check_range("m", args->m, 0, MAX_ELEMENTS));
    TRY(plan_output(plan, args->out, &(Shape){2, {args->n, args->m}},
                    dtype_or(args->out, ACL_FLOAT)));
    const Tensor diagonal = diagonal_of(*args->out, 0);
    TRY(plan_zeros(plan, args->out));
    return plan_fill(plan, 1, &diagonal);
}

aclnnStatus plan_diag_flat(Plan *plan, const DiagFlatArgs *args)
{
    TRY(check_range("diagonal", args->diagonal, -MAX_ELEMENTS, MAX_ELEMENTS));
    const int64_t side = tensor_count(args->self) + imaxabs(args->diagonal);
    TRY(plan_output(plan, args->out, &(Shape){2, {side, side}}, args->self->dtype));
    const Tensor diagonal = diagonal_of(*args->out, args->diagonal);
    TRY(plan_zeros(plan, args->out));
    return plan_copy_in_order(plan, args->self, &diagonal);
}

aclnnStatus plan_diag(Plan *plan, const DiagArgs *args)
{
    TRY(check_rank(args->self, 1, 2));
    if (args->self->shape.rank == 1)
        return plan_diag_flat(plan, &(DiagFlatArgs){args->self, args->diagonal, args->out});
    const Tensor diagonal = diagonal_of(*args->self, args->diagonal);
    return plan_view_output(plan, &diagonal, args->out);
}

/* In a tall matrix the diagonal starts again after one row's gap. */
static aclnnStatus plan_wrapped_diagonal(Plan *plan, const Tensor *matrix, const Tensor *value)
{
    const int64_t period = matrix->shape.dims[1] + 1;
    const int64_t whole = matrix->shape.dims[0] / period;
    Tensor blocks = *matrix;
    blocks.strides[1] += matrix->strides[0];
    tensor_slice(&blocks, 0, 0, whole, period);
    TRY(plan_copy(plan, value, &blocks));
    Tensor rest = *matrix;
    tensor_slice(&rest, 0, whole * period, matrix->shape.dims[0] % period, 1);
    rest = diagonal_of(rest, 0);
    return plan_copy(plan, value, &rest);
}

aclnnStatus plan_inplace_fill_diagonal(Plan *plan, const InplaceFillDiagonalArgs *args)
{
    const Tensor *self = args->selfRef;
    TRY(check_rank(self, 2, MAX_RANK));
    if (args->wrap && self->shape.rank == 2)
        return plan_wrapped_diagonal(plan, self, args->fillValue);
    Shape cube = self->shape;
    for (int axis = 1; cube.rank > 2 && axis < cube.rank; axis++)
        cube.dims[axis] = cube.dims[0];
    TRY(check_same_shape(self, &cube));
    Tensor diagonal = diagonal_of(*self, 0);
    for (int axis = 2; axis < cube.rank; axis++)
        diagonal.strides[0] += self->strides[axis];
    return plan_copy(plan, args->fillValue, &diagonal);
}

typedef struct {
    bool is_upper;
    int64_t first_edge; /* the column in the first row where zeros and kept elements meet */
} Triangle;

static int64_t edge_at(const Triangle *triangle, int64_t row, int64_t width)
{
    return min_i64(max_i64(triangle->first_edge + row, 0), width);
}

static void start_rows(Walk *walk, Tensor tensor, int64_t row)
{
    tensor.shape.rank--;
    walk_start(walk, &tensor, row);
}

static void zero_run(char *to, int64_t step, int64_t count, int size, bool is_nontemporal)
{
    static const char zeros[1024];
    if (step != size)
        copy_run(to, step, zeros, 0, count, size);
    else if (!is_nontemporal)
        memset(to, 0, (size_t)(count * size));
    else
        for (int64_t at = 0; at < count * size; at += sizeof zeros)
            nontemporal_copy(to + at, zeros, (size_t)min_i64(sizeof zeros, count * size - at));
}

static void triangle_rows(const Job *job, int64_t begin, int64_t end)
{
    const Triangle *triangle = job->params;
    const Tensor *out = &job->operands[0];
    const Tensor *self = &job->operands[1];
    const int last = out->shape.rank - 1;
    const int64_t height = out->shape.dims[last - 1];
    const int64_t width = out->shape.dims[last];
    const int size = dtype_size(out->dtype);
    const int64_t to_step = out->strides[last] * size;
    const int64_t from_step = self->strides[last] * size;
    const bool is_nontemporal = to_step == size && tensor_count(out) * size >= NONTEMPORAL_SIZE &&
                                width * size >= SHORTEST_NONTEMPORAL_RUN;
    Walk out_rows;
    Walk self_rows;
    start_rows(&out_rows, *out, begin);
    start_rows(&self_rows, *self, begin);
    for (int64_t row = begin % height; begin < end; begin++, row = row + 1 < height ? row + 1 : 0) {
        char *to = walk_take(&out_rows, 1);
        const char *from = walk_take(&self_rows, 1);
        const int64_t edge = edge_at(triangle, row, width);
        const int64_t first = triangle->is_upper ? edge : 0;
        const int64_t kept = to == from ? 0 : triangle->is_upper ? width - edge : edge;
        zero_run(to + (edge - first) * to_step, to_step, triangle->is_upper ? edge : width - edge,
                 size, is_nontemporal);
        if (is_nontemporal && from_step == size)
            nontemporal_copy_fetching(to + first * size, from + first * size, kept * size,
                                      self_rows.at + first * size);
        else
            copy_run(to + first * to_step, to_step, from + first * from_step, from_step, kept,
                     size);
    }
    if (is_nontemporal)
        nontemporal_fence();
}

static void keep_triangle(const Job *job)
{
    const Tensor *out = &job->operands[0];
    const int64_t width = out->shape.dims[out->shape.rank - 1];
    parallel_for(job, tensor_count(out) / width, rows_per_piece(width), triangle_rows);
}

/* Copies bands of rows, each no wider than what it keeps. */
static aclnnStatus plan_staircase(Plan *plan, const Triangle *triangle, const Tensor *self,
                                  const Tensor *out)
{
    enum { MOST_STAIRS = 8, LOWEST_STAIR = 64 };
    const int last = self->shape.rank - 1;
    const int64_t height = self->shape.dims[last - 1];
    const int64_t width = self->shape.dims[last];
    const int64_t stair = ceil_div(ceil_div(height, MOST_STAIRS), LOWEST_STAIR) * LOWEST_STAIR;
    for (int64_t row = 0; row < height; row += stair) {
        const int64_t rows = min_i64(stair, height - row);
        const int64_t edge = edge_at(triangle, triangle->is_upper ? row : row + rows, width);
        Tensor parts[] = {*self, *out};
        for (Tensor *part = parts; part < parts + 2; part++) {
            tensor_slice(part, last - 1, row, rows, 1);
            tensor_slice(part, last, triangle->is_upper ? edge : 0,
                         triangle->is_upper ? width - edge : edge, 1);
        }
        TRY(plan_copy(plan, &parts[0], &parts[1]));
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_triangle(Plan *plan, const TriangleArgs *args)
{
    TRY(check_rank(args->self, 2, MAX_RANK));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    const int64_t diagonal = min_i64(max_i64(args->diagonal, -MAX_ELEMENTS), MAX_ELEMENTS);
    const Triangle triangle = {args->upper, args->upper ? diagonal : diagonal + 1};
    Tensor self = *args->self;
    if (has_scattered_rows(&self)) {
        TRY(plan_staircase(plan, &triangle, &self, args->out));
        self = tensor_as_output(args->out);
    }
    return plan_step(plan, &(StepSpec){keep_triangle, PARAMS(triangle), .is_safe_in_place = true,
                                       USES(WRITES(args->out), READS(&self))});
}
