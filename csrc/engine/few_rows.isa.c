/* Products of a few rows with a large matrix, whose time is that of reading the matrix once. */
#include "engine/float_product.h"
#include "engine/floats.h"
#include "engine/lookahead.h"

enum { INTERLEAVE = 4, GROUP = 4, SPAN = 2048 };

/* A group that reaches past the last row repeats it, and its sums are dropped. */
ALWAYS_INLINE const char *row_or_last(const Matrix *m, int64_t row, int size)
{
    return m->data + min_i64(row, m->rows - 1) * m->row_step * size;
}

/* The terms of one sum from `first` on, which fill no vector. */
static float last_terms(const FloatProduct *p, int64_t row, int64_t column, int64_t first)
{
    const float *x = (const float *)p->a.data + row * p->a.row_step;
    float sum = 0;
    for (int64_t k = first; k < p->b.rows; k++)
        sum +=
            x[k] * float_at(p->b.data, k * p->b.row_step + column * p->b.column_step, p->b.dtype);
    return sum;
}

static void put(const FloatProduct *p, int64_t row, const float *sums)
{
    float *results = (float *)p->c.data + row * p->c.row_step;
    const float *addend = p->addend + row * p->addend_step;
    const float alpha = p->alpha;
    const float beta = p->beta;
    for (int64_t j = 0; j < p->c.columns; j++)
        results[j] = alpha * sums[j] + (beta == 0 ? 0 : beta * addend[j]);
}

ALWAYS_INLINE void add_dot_terms(Floats (*sums)[INTERLEAVE], const char *const *x,
                                 const char *const *w, int64_t k, int rows, int columns,
                                 aclDataType dtype)
{
    for (int j = 0; j < columns; j++) {
        const Floats weights = floats_at(w[j], k, dtype);
        for (int i = 0; i < rows; i++)
            sums[i][j] = multiply_add(floats_at(x[i], k, ACL_FLOAT), weights, sums[i][j]);
    }
}

/* `rows` by `columns` dot products, over the whole vectors of b's dense columns, `gap` apart. */
ALWAYS_INLINE void dot_tile(const FloatProduct *p, float (*totals)[SPAN], int64_t row,
                            int64_t column, int64_t gap, int rows, int columns, aclDataType dtype)
{
    const int size = dtype == ACL_FLOAT ? 4 : 2;
    const Matrix lines = matrix_transposed(p->b);
    const char *x[GROUP];
    const char *w[INTERLEAVE];
    Floats sums[GROUP][INTERLEAVE];
    for (int j = 0; j < columns; j++) {
        w[j] = row_or_last(&lines, column + j * gap, size);
        fetch_later_run(w[j], lines.columns * size, lines.row_step * size);
    }
    for (int i = 0; i < rows; i++) {
        x[i] = row_or_last(&p->a, row + i, sizeof(float));
        for (int j = 0; j < columns; j++)
            sums[i][j] = floats_of(0);
    }
#pragma GCC unroll 2
    for (int64_t k = 0; k + WIDTH <= lines.columns; k += WIDTH)
        add_dot_terms(sums, x, w, k, rows, columns, dtype);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            totals[i][column + j * gap] = floats_total(sums[i][j]);
}

/* Adds `interleave` dense rows of b from `k` on, `gap` apart and weighted by a, to the whole
 * vectors of the sums. */
ALWAYS_INLINE void add_rows(const FloatProduct *p, float (*sums)[SPAN], int64_t row, int64_t k,
                            int64_t gap, int rows, int interleave, aclDataType dtype)
{
    const int size = dtype == ACL_FLOAT ? 4 : 2;
    const int64_t step = p->b.row_step;
    const int64_t length = p->b.columns;
    const char *w[INTERLEAVE];
    for (int s = 0; s < interleave; s++) {
        w[s] = p->b.data + (k + s * gap) * step * size;
        fetch_later_run(w[s], length * size, step * size);
    }
    float x[GROUP][INTERLEAVE];
    for (int i = 0; i < rows; i++)
        for (int s = 0; s < interleave; s++)
            x[i][s] = float_at(row_or_last(&p->a, row + i, sizeof(float)), k + s * gap, ACL_FLOAT);
    for (int64_t j = 0; j + WIDTH <= length; j += WIDTH) {
        Floats partial[GROUP] = {0};
        for (int s = 0; s < interleave; s++) {
            const Floats weights = floats_at(w[s], j, dtype);
            for (int i = 0; i < rows; i++)
                partial[i] = multiply_add(floats_of(x[i][s]), weights, partial[i]);
        }
        for (int i = 0; i < rows; i++)
            *(Floats *)&sums[i][j] += partial[i];
    }
}

ALWAYS_INLINE void sum_vectors(const FloatProduct *p, float (*sums)[SPAN], int64_t row, int rows,
                               aclDataType dtype)
{
    if (is_read_by_columns(p->b)) {
        const int columns = rows == 1 ? INTERLEAVE : 2;
        const int64_t gap = ceil_div(p->b.columns, columns);
        for (int64_t column = 0; column < gap; column++)
            dot_tile(p, sums, row, column, gap, rows, columns, dtype);
        return;
    }
    for (int i = 0; i < rows; i++)
        memset(sums[i], 0, (size_t)p->b.columns * sizeof(float));
    const int64_t gap = p->b.rows / INTERLEAVE;
    for (int64_t k = 0; k < gap; k++)
        add_rows(p, sums, row, k, gap, rows, INTERLEAVE, dtype);
#pragma GCC unroll 1
    for (int64_t k = gap * INTERLEAVE; k < p->b.rows; k++)
        add_rows(p, sums, row, k, 0, rows, 1, dtype);
}

typedef void Summer(const FloatProduct *p, float (*sums)[SPAN], int64_t row);

#define SUMMER(name, rows, dtype)                                                                  \
    static void name(const FloatProduct *p, float (*sums)[SPAN], int64_t row)                      \
    {                                                                                              \
        sum_vectors(p, sums, row, rows, dtype);                                                    \
    }
SUMMER(one_float, 1, ACL_FLOAT)
SUMMER(one_f16, 1, ACL_FLOAT16)
SUMMER(one_bf16, 1, ACL_BF16)
SUMMER(group_float, GROUP, ACL_FLOAT)
SUMMER(group_f16, GROUP, ACL_FLOAT16)
SUMMER(group_bf16, GROUP, ACL_BF16)

/* A group of rows, by at most SPAN columns. */
static void multiply_group(const FloatProduct *p, int64_t row)
{
    static Summer *const summers[][2] = {
        {one_float, group_float}, {one_f16, group_f16}, {one_bf16, group_bf16}};
    _Alignas(CACHE_LINE) float sums[GROUP][SPAN];
    const int64_t rows = min_i64(GROUP, p->c.rows - row);
    const Matrix b = p->b;
    summers[(b.dtype != ACL_FLOAT) + (b.dtype == ACL_BF16)][rows > 1](p, sums, row);
    const int64_t first_term = is_read_by_columns(b) ? b.rows / WIDTH * WIDTH : 0;
    const int64_t first_column = is_read_by_columns(b) ? 0 : b.columns / WIDTH * WIDTH;
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = first_column; first_term < b.rows && j < b.columns; j++)
            sums[i][j] += last_terms(p, row + i, j, first_term);
        put(p, row + i, sums[i]);
    }
}

void ISA_SYMBOL(multiply_few_rows)(const FloatProduct *product)
{
    enum { CACHED = 1 << 15 }; /* elements of b that a second group of rows finds in the cache */
    const Matrix b = product->b;
    const int64_t span = product->c.rows > GROUP && is_read_by_columns(b)
                             ? min_i64(ceil_div(CACHED, b.rows * INTERLEAVE) * INTERLEAVE, SPAN)
                             : SPAN;
    for (int64_t column = 0; column < b.columns; column += span) {
        FloatProduct part = *product;
        part.b = matrix_columns(b, column, span);
        part.c = matrix_columns(part.c, column, span);
        part.addend += column;
        for (int64_t row = 0; row < part.c.rows; row += GROUP)
            multiply_group(&part, row);
    }
}
