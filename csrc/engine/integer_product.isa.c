#include "engine/integer_product.h"

#include "engine/doubles.h"

#ifdef __AVX2__
typedef uint64_t Longs __attribute__((vector_size(8 * LANES), aligned(8)));
enum { LONGS = LANES };
#else
typedef uint64_t Longs;
enum { LONGS = 1 };
#endif

/* For short factors, which fit 32 bits, AVX2 takes one instruction in place of seven. */
ALWAYS_INLINE Longs times(uint64_t a, Longs b, bool are_short)
{
#if defined(__AVX2__) && !defined(__AVX512F__)
    if (are_short)
        return (Longs)_mm256_mul_epi32(_mm256_set1_epi64x((int64_t)a), (__m256i)b);
#endif
    (void)are_short;
    return a * b;
}

enum { TILE_ROWS = 4, TILE_VECTORS = 2, TILE_COLUMNS = TILE_VECTORS * LONGS, STRIP_DEPTH = 128 };

typedef struct {
    Matrix c;
    Matrix a;
    Matrix b;
    uint64_t alpha;
    uint64_t beta;
} IntegerProduct;

ALWAYS_INLINE uint64_t *integer_at(const Matrix *m, int64_t row, int64_t column)
{
    return (uint64_t *)m->data + row * m->row_step + column * m->column_step;
}

ALWAYS_INLINE void put(const IntegerProduct *p, int64_t row, int64_t column, uint64_t sum)
{
    uint64_t *result = integer_at(&p->c, row, column);
    *result = p->alpha * sum + (p->beta ? p->beta * *result : 0);
}

static void multiply_by_dots(IntegerProduct p)
{
    const bool are_dense = p.a.column_step == 1 && p.b.row_step == 1;
    for (int64_t i = 0; i < p.c.rows; i++)
        for (int64_t j = 0; j < p.c.columns; j++) {
            const uint64_t *row = integer_at(&p.a, i, 0);
            const uint64_t *column = integer_at(&p.b, 0, j);
            uint64_t sum = 0;
            if (are_dense)
                for (int64_t k = 0; k < p.a.columns; k++)
                    sum += row[k] * column[k];
            else
                for (int64_t k = 0; k < p.a.columns; k++)
                    sum += row[k * p.a.column_step] * column[k * p.b.row_step];
            put(&p, i, j, sum);
        }
}

/* b is one tile wide. Its copy stays in the nearest cache while all rows of a meet it. */
ALWAYS_INLINE void multiply_strip(IntegerProduct p, bool are_short)
{
    _Alignas(CACHE_LINE) uint64_t strip[STRIP_DEPTH][TILE_COLUMNS];
    for (int64_t k = 0; k < p.b.rows; k++)
        for (int j = 0; j < TILE_COLUMNS; j++)
            strip[k][j] = *integer_at(&p.b, k, j);
    for (int64_t top = 0; top < p.c.rows; top += TILE_ROWS) {
        const uint64_t *rows[TILE_ROWS];
        Longs sums[TILE_ROWS][TILE_VECTORS] = {0};
        UNROLLED(i, TILE_ROWS) rows[i] = integer_at(&p.a, min_i64(top + i, p.c.rows - 1), 0);
        for (int64_t k = 0; k < p.b.rows; k++) {
            const Longs *factors = (const Longs *)strip[k];
            UNROLLED(i, TILE_ROWS)
            {
                const uint64_t factor = rows[i][k * p.a.column_step];
                UNROLLED(v, TILE_VECTORS) sums[i][v] += times(factor, factors[v], are_short);
            }
        }
        uint64_t totals[TILE_ROWS][TILE_COLUMNS];
        UNROLLED(i, TILE_ROWS) UNROLLED(v, TILE_VECTORS)((Longs *)totals[i])[v] = sums[i][v];
        for (int64_t i = 0; i < min_i64(TILE_ROWS, p.c.rows - top); i++)
            for (int j = 0; j < TILE_COLUMNS; j++)
                put(&p, top + i, j, totals[i][j]);
    }
}

static bool is_short(Matrix m)
{
    uint64_t bits = 0;
    for (int64_t i = 0; i < m.rows; i++)
        for (int64_t j = 0; j < m.columns; j++)
            bits |= *integer_at(&m, i, j) + (UINT64_C(1) << 31);
    return bits <= UINT32_MAX;
}

static void multiply(Matrix c, Matrix a, Matrix b, int64_t alpha, int64_t beta)
{
    const int64_t whole = c.rows < TILE_ROWS ? 0 : c.columns - c.columns % TILE_COLUMNS;
    const bool are_short = LONGS == 4 && whole > 0 && is_short(a) && is_short(b);
    for (int64_t j = 0; j < whole; j += TILE_COLUMNS)
        for (int64_t k = 0; k < b.rows; k += STRIP_DEPTH) {
            const IntegerProduct strip = {
                matrix_columns(c, j, TILE_COLUMNS), matrix_columns(a, k, STRIP_DEPTH),
                matrix_rows(matrix_columns(b, j, TILE_COLUMNS), k, STRIP_DEPTH), (uint64_t)alpha,
                k == 0 ? (uint64_t)beta : 1};
            if (are_short)
                multiply_strip(strip, true);
            else
                multiply_strip(strip, false);
        }
    if (whole < c.columns)
        multiply_by_dots((IntegerProduct){matrix_columns(c, whole, c.columns), a,
                                          matrix_columns(b, whole, c.columns), (uint64_t)alpha,
                                          (uint64_t)beta});
}

const IntegerKernel ISA_SYMBOL(integer_kernel) = {multiply};
