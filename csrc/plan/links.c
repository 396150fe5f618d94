#include "plan/links.h"

enum { RESULT, ROWS, FROM, TO, WEIGHTS, LEFT = WEIGHTS };
enum { COLUMN_BLOCK = 512 };

typedef struct {
    int64_t count;
    int64_t width;
    int64_t to_divisor;
    int64_t from_divisor;
} Linking;

static Linking linking_of(Links links, const Tensor *rows)
{
    Tensor row = *rows;
    tensor_keep_axes(&row, 1, row.shape.rank);
    return (Linking){links.count, tensor_count(&row), max_i64(links.to.divisor, 1),
                     max_i64(links.from.divisor, 1)};
}

/* Negative for a dropped copy. */
static int64_t linked_row(const Job *job, int end, int64_t link, int rows)
{
    const Linking *linking = job->params;
    const int64_t index = tensor_count(&job->operands[end]) ? int64_operand(job, end)[link] : link;
    const int64_t row = index / (end == TO ? linking->to_divisor : linking->from_divisor);
    return index >= 0 && row < job->operands[rows].shape.dims[0] ? row : -1;
}

static void take_some(const Job *job, int64_t begin, int64_t end)
{
    const Linking *linking = job->params;
    const int64_t size = linking->width * dtype_size(job->operands[RESULT].dtype);
    for (int64_t link = begin; link < end; link++) {
        const int64_t from = linked_row(job, FROM, link, ROWS);
        char *to = job->operands[RESULT].data + link * size;
        if (from < 0)
            memset(to, 0, (size_t)size);
        else
            memcpy(to, job->operands[ROWS].data + from * size, (size_t)size);
    }
}

static void take_rows(const Job *job)
{
    const int64_t width = ((const Linking *)job->params)->width;
    parallel_for(job, tensor_count(&job->operands[RESULT]) / width, rows_per_piece(width),
                 take_some);
}

aclnnStatus plan_take_rows(Plan *plan, const Tensor *table, RowMap from, const Tensor *out)
{
    if (!out)
        return ACLNN_SUCCESS;
    const Linking linking = linking_of((Links){.from = from}, table);
    Tensor rows;
    Tensor result;
    TRY(plan_dense(plan, table, out->dtype, &rows));
    TRY(plan_result(plan, out, out->dtype, &result));
    TRY(plan_step(plan, &(StepSpec){take_rows, PARAMS(linking),
                                    USES(WRITES(&result), READS(&rows), READS(from.indices))}));
    return plan_copy(plan, &result, out);
}

aclnnStatus plan_taken_rows(Plan *plan, const Tensor *table, RowMap from, int64_t count,
                            Tensor *taken)
{
    Shape shape = table->shape;
    shape.dims[0] = count;
    TRY(check_size(table->name, &shape));
    TRY(plan_scratch(plan, &shape, table->dtype, taken));
    return plan_take_rows(plan, table, from, taken);
}

aclnnStatus plan_zero_sums(Plan *plan, const Shape *shape, Tensor *sums)
{
    TRY(plan_scratch(plan, shape, ACL_DOUBLE, sums));
    return plan_fill(plan, 0, sums);
}

/* The range counts columns, so that each sum has one order. */
static void add_columns(const Job *job, int64_t begin, int64_t end)
{
    const Linking *linking = job->params;
    const Tensor *weights = &job->operands[WEIGHTS];
    for (int64_t link = 0; link < linking->count; link++) {
        const int64_t to = linked_row(job, TO, link, RESULT);
        const int64_t from = linked_row(job, FROM, link, ROWS);
        if (to < 0 || from < 0)
            continue;
        const double weight = tensor_count(weights) ? ((const double *)weights->data)[link] : 1;
        double *sums = (double *)job->operands[RESULT].data + to * linking->width;
        const float *row = (const float *)job->operands[ROWS].data + from * linking->width;
        for (int64_t j = begin; j < end; j++)
            sums[j] += weight * row[j];
    }
}

static void add_rows(const Job *job)
{
    const Linking *linking = job->params;
    parallel_for(job, linking->width, max_i64(rows_per_piece(linking->count), COLUMN_BLOCK),
                 add_columns);
}

aclnnStatus plan_add_rows(Plan *plan, Links links, const Tensor *weights, const Tensor *rows,
                          const Tensor *sums)
{
    const Linking linking = linking_of(links, rows);
    Tensor floats;
    Tensor factors;
    TRY(plan_dense(plan, rows, ACL_FLOAT, &floats));
    if (weights)
        TRY(plan_dense(plan, weights, ACL_DOUBLE, &factors));
    return plan_step(plan,
                     &(StepSpec){add_rows, PARAMS(linking),
                                 USES(UPDATES(sums), READS(&floats), READS(links.from.indices),
                                      READS(links.to.indices), READS(weights ? &factors : NULL))});
}

aclnnStatus plan_sum_rows(Plan *plan, Links links, const Tensor *weights, const Tensor *rows,
                          const Tensor *out)
{
    Tensor sums;
    TRY(plan_zero_sums(plan, &out->shape, &sums));
    TRY(plan_add_rows(plan, links, weights, rows, &sums));
    return plan_copy(plan, &sums, out);
}

static void dot_some(const Job *job, int64_t begin, int64_t end)
{
    const int64_t width = ((const Linking *)job->params)->width;
    const float *left = (const float *)job->operands[LEFT].data;
    const float *right = (const float *)job->operands[ROWS].data;
    for (int64_t link = begin; link < end; link++) {
        const int64_t to = linked_row(job, TO, link, LEFT);
        const int64_t from = linked_row(job, FROM, link, ROWS);
        double sum = 0;
        for (int64_t j = 0; to >= 0 && from >= 0 && j < width; j++)
            sum += (double)left[to * width + j] * right[from * width + j];
        ((double *)job->operands[RESULT].data)[link] = sum;
    }
}

static void dot_rows(const Job *job)
{
    const Linking *linking = job->params;
    parallel_for(job, linking->count, rows_per_piece(linking->width), dot_some);
}

aclnnStatus plan_dot_rows(Plan *plan, Links links, const Tensor *left, const Tensor *right,
                          Tensor *dots)
{
    const Linking linking = linking_of(links, right);
    Tensor floats[2];
    TRY(plan_dense(plan, left, ACL_FLOAT, &floats[0]));
    TRY(plan_dense(plan, right, ACL_FLOAT, &floats[1]));
    TRY(plan_scratch(plan, &(Shape){1, {links.count}}, ACL_DOUBLE, dots));
    return plan_step(plan,
                     &(StepSpec){dot_rows, PARAMS(linking),
                                 USES(WRITES(dots), READS(&floats[1]), READS(links.from.indices),
                                      READS(links.to.indices), READS(&floats[0]))});
}
