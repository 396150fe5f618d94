/* Products of a few rows with a large matrix, whose time is that of reading the matrix once. */
#include "engine/floats.h"
#include "engine/isa.h"
#include "engine/matrix.h"

enum { MAX_STREAMS = 4, GROUP = 4, SPAN = 2048, LINE = 64 };

typedef struct {
    Matrix c;
    Matrix a;
    Matrix b;
    float alpha;
    float beta;
} Operands;

/* A group that reaches past the last row repeats it, and its sums are dropped. */
ALWAYS_INLINE const char *row_or_last(const Matrix *m, int64_t row, int size)
{
    return m->data + min_i64(row, m->rows - 1) * m->row_step * size;
}

/* Asks for what the next tile will read, once a cache line. The address may lie past the matrix. */
ALWAYS_INLINE void fetch_ahead(const char *const *streams, int count, int64_t at, int64_t ahead)
{
    if (at % LINE != 0)
        return;
    for (int s = 0; s < count; s++)
        __builtin_prefetch(
            (const void *)((intptr_t)streams[s] + at + ahead)); // NOLINT(performance-no-int-to-ptr)
}

ALWAYS_INLINE void put(const Operands *o, float *result, float sum)
{
    *result = o->alpha * sum + (o->beta == 0 ? 0 : o->beta * *result);
}

/* `rows` by `columns` dot products. o->b is transposed, so that its rows are dense. */
ALWAYS_INLINE void dot_tile(const Operands *o, int64_t row, int64_t column, int rows, int columns,
                            aclDataType dtype)
{
    const int size = dtype == ACL_FLOAT ? 4 : 2;
    const int64_t depth = o->a.columns;
    const int64_t next_tile = columns * o->b.row_step * size;
    const char *x[GROUP];
    const char *w[MAX_STREAMS];
    Floats sums[GROUP][MAX_STREAMS];
    for (int j = 0; j < columns; j++)
        w[j] = row_or_last(&o->b, column + j, size);
    for (int i = 0; i < rows; i++) {
        x[i] = row_or_last(&o->a, row + i, sizeof(float));
        for (int j = 0; j < columns; j++)
            sums[i][j] = floats_of(0);
    }
    int64_t k = 0;
    for (; k + WIDTH <= depth; k += WIDTH) {
        fetch_ahead(w, columns, k * size, next_tile);
        for (int j = 0; j < columns; j++) {
            const Floats weights = floats_at(w[j], k, dtype);
            for (int i = 0; i < rows; i++)
                sums[i][j] = multiply_add(floats_at(x[i], k, ACL_FLOAT), weights, sums[i][j]);
        }
    }
    float totals[GROUP][MAX_STREAMS];
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            totals[i][j] = floats_total(sums[i][j]);
    for (int64_t i = 0; i < min_i64(rows, o->c.rows - row); i++)
        for (int64_t j = 0; j < min_i64(columns, o->c.columns - column); j++) {
            float total = totals[i][j];
            for (int64_t tail = k; tail < depth; tail++)
                total += float_at(x[i], tail, ACL_FLOAT) * float_at(w[j], tail, dtype);
            put(o, (float *)o->c.data + (row + i) * o->c.row_step + column + j, total);
        }
}

ALWAYS_INLINE void by_columns(const Operands *o, int rows, int columns, aclDataType dtype)
{
    for (int64_t column = 0; column < o->c.columns; column += columns)
        for (int64_t row = 0; row < o->c.rows; row += rows)
            dot_tile(o, row, column, rows, columns, dtype);
}

/* Adds `streams` rows of b from `k` on, weighted by a, to `rows` rows of sums. */
ALWAYS_INLINE void add_rows(const Operands *o, float (*sums)[SPAN], int64_t row, int64_t k,
                            int rows, int streams, aclDataType dtype)
{
    const int size = dtype == ACL_FLOAT ? 4 : 2;
    const int64_t step = o->b.row_step;
    const int64_t length = o->b.columns;
    const char *w[MAX_STREAMS];
    for (int s = 0; s < streams; s++)
        w[s] = o->b.data + (k + s) * step * size;
    float x[GROUP][MAX_STREAMS];
    for (int i = 0; i < rows; i++)
        for (int s = 0; s < streams; s++)
            x[i][s] = float_at(row_or_last(&o->a, row + i, sizeof(float)), k + s, ACL_FLOAT);
    int64_t j = 0;
    for (; j + WIDTH <= length; j += WIDTH) {
        fetch_ahead(w, streams, j * size, step * size * 2 * streams);
        Floats partial[GROUP] = {0};
        for (int s = 0; s < streams; s++) {
            const Floats weights = floats_at(w[s], j, dtype);
            for (int i = 0; i < rows; i++)
                partial[i] = multiply_add(floats_of(x[i][s]), weights, partial[i]);
        }
        for (int i = 0; i < rows; i++)
            *(Floats *)&sums[i][j] += partial[i];
    }
    for (; j < length; j++)
        _Pragma("GCC unroll 1") for (int s = 0; s < streams; s++)
            _Pragma("GCC unroll 1") for (int i = 0; i < rows; i++) sums[i][j] +=
            x[i][s] * float_at(w[s], j, dtype);
}

/* b has dense rows of at most SPAN elements. */
ALWAYS_INLINE void by_rows(const Operands *o, int rows, aclDataType dtype)
{
    _Alignas(LINE) float sums[GROUP][SPAN];
    const int64_t length = o->c.columns;
    for (int64_t row = 0; row < o->c.rows; row += rows) {
        for (int i = 0; i < rows; i++)
            memset(sums[i], 0, (size_t)length * sizeof(float));
        int64_t k = 0;
        for (; k + MAX_STREAMS <= o->b.rows; k += MAX_STREAMS)
            add_rows(o, sums, row, k, rows, MAX_STREAMS, dtype);
        for (; k < o->b.rows; k++)
            add_rows(o, sums, row, k, rows, 1, dtype);
        for (int64_t i = 0; i < min_i64(rows, o->c.rows - row); i++)
            for (int64_t j = 0; j < length; j++)
                put(o, (float *)o->c.data + (row + i) * o->c.row_step + j, sums[i][j]);
    }
}

ALWAYS_INLINE void multiply_in(Operands o, aclDataType dtype)
{
    if (is_read_by_columns(o.b)) {
        o.b = matrix_transposed(o.b);
        if (o.c.rows == 1)
            by_columns(&o, 1, 4, dtype);
        else
            by_columns(&o, GROUP, 2, dtype);
        return;
    }
    for (int64_t column = 0; column < o.c.columns; column += SPAN) {
        Operands part = o;
        part.c = matrix_columns(o.c, column, SPAN);
        part.b = matrix_columns(o.b, column, SPAN);
        if (o.c.rows == 1)
            by_rows(&part, 1, dtype);
        else
            by_rows(&part, GROUP, dtype);
    }
}

static void multiply(Matrix c, Matrix a, Matrix b, float alpha, float beta)
{
    const Operands operands = {c, a, b, alpha, beta};
    if (b.dtype == ACL_FLOAT)
        multiply_in(operands, ACL_FLOAT);
    else if (b.dtype == ACL_FLOAT16)
        multiply_in(operands, ACL_FLOAT16);
    else
        multiply_in(operands, ACL_BF16);
}

const FewRowsKernel ISA_SYMBOL(few_rows) = {multiply};
