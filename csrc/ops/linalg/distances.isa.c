#include "ops/linalg/distances.h"

#include <math.h>

#include "engine/doubles.h"

enum { VECTORS = WIDTH == 16 ? 4 : 2 }; /* of others, which all points meet in registers */

/* Those past the last repeat it. */
ALWAYS_INLINE const double *line_at(const Matrix *m, int64_t row)
{
    return (const double *)m->data + min_i64(row, m->rows - 1) * m->row_step;
}

ALWAYS_INLINE Doubles sizes_of(Doubles values)
{
    return (Doubles)((DoubleMask)values & INT64_MAX);
}

ALWAYS_INLINE Doubles roots_of(Doubles values)
{
#ifdef INTRINSIC
    return INTRINSIC(sqrt_pd)(values);
#else
    return (Doubles){sqrt(values[0]), sqrt(values[1])};
#endif
}

/* The bits of sizes are in the order of their values, with NaN last. */
ALWAYS_INLINE Doubles with_gap(Doubles totals, Doubles gap, double p)
{
    if (p == 2)
        return doubles_multiply_add(gap, gap, totals);
    const Doubles size = sizes_of(gap);
    return p == 1 ? totals + size
                  : doubles_where((DoubleMask)size > (DoubleMask)totals, size, totals);
}

ALWAYS_INLINE void total_tile(PairValues *totals, const PointBlock *block, int64_t first,
                              int vectors, double p)
{
    const double *points[BLOCK_POINTS];
    Doubles sums[BLOCK_POINTS][VECTORS];
    UNROLLED(row, BLOCK_POINTS)
    {
        points[row] = line_at(&block->points, row);
        UNROLLED(v, vectors) sums[row][v] = doubles_of(0);
    }
#pragma GCC unroll 2
    for (int64_t i = 0; i < block->others.rows; i++) {
        const Doubles *others = (const Doubles *)((const double *)block->others.data +
                                                  i * block->others.row_step + first);
        UNROLLED(row, BLOCK_POINTS)
        UNROLLED(v, vectors) sums[row][v] = with_gap(sums[row][v], points[row][i] - others[v], p);
    }
    UNROLLED(row, BLOCK_POINTS)
    UNROLLED(v, vectors)
    *(Doubles *)&totals->of[row][first + v * LANES] =
        p == 2 ? roots_of(sums[row][v]) : sums[row][v];
}

/* Returns how many others fill whole vectors. */
ALWAYS_INLINE int64_t total_vectors(PairValues *totals, const PointBlock *block, double p)
{
    const int64_t tile = (int64_t)VECTORS * LANES;
    int64_t first = 0;
    for (; first + tile <= block->others.columns; first += tile)
        total_tile(totals, block, first, VECTORS, p);
    for (; first + LANES <= block->others.columns; first += LANES)
        total_tile(totals, block, first, 1, p);
    return first;
}

static double total_of(const double *point, const Matrix *others, int64_t column, double p)
{
    double total = 0;
    for (int64_t i = 0; i < others->rows; i++) {
        const double gap =
            fabs(point[i] - ((const double *)others->data)[i * others->row_step + column]);
        if (p == 2)
            total += gap * gap;
        else if (isinf(p))
            total = gap > total || isnan(gap) ? gap : total;
        else
            total += p == 1 ? gap : p == 0 ? gap != 0 : pow(gap, p);
    }
    return total;
}

static void measure(PairValues *distances, const PointBlock *block)
{
    const double p = block->p;
    const int64_t count = block->others.columns;
    const int64_t done = p == 2     ? total_vectors(distances, block, 2)
                         : p == 1   ? total_vectors(distances, block, 1)
                         : isinf(p) ? total_vectors(distances, block, INFINITY)
                                    : 0;
    for (int64_t row = 0; row < block->points.rows; row++) {
        double *totals = distances->of[row];
        for (int64_t j = done; j < count; j++)
            totals[j] = total_of(line_at(&block->points, row), &block->others, j, p);
        if (p == 2)
            for (int64_t j = done; j < count; j++)
                totals[j] = sqrt(totals[j]);
        else if (p != 0 && p != 1 && !isinf(p))
            for (int64_t j = 0; j < count; j++)
                totals[j] = pow(totals[j], 1 / p);
    }
}

/* Where the distance has no derivative, this is PyTorch's choice. */
static double chained(double gradient, double gap, double distance, double p)
{
    if (distance == 0 || (gap == 0 && p <= 1))
        return p == 1 || isinf(p) ? gradient * 0 : 0;
    if (p == 2 || isnan(gap))
        return gradient * (gap / distance);
    const double share = fabs(gap) / distance;
    return gradient * copysign(isinf(p) ? floor(share) : p == 1 ? 1 : pow(share, p - 1), gap);
}

/* Zero and NaN stay. */
ALWAYS_INLINE Doubles signs_of(Doubles values)
{
    return doubles_where(values > 0, doubles_of(1),
                         doubles_where(values < 0, doubles_of(-1), values));
}

/* For the first `count` others, which fill pairs of vectors. */
ALWAYS_INLINE void add_weighted_gaps(double *sums, const PairValues *weights,
                                     const PointBlock *block, int64_t count, bool takes_signs)
{
    const int64_t length = block->points.columns;
    for (int64_t i = 0; i < length; i++) {
        const double *others = line_at(&block->others, i);
        double x[BLOCK_POINTS];
        Doubles totals[BLOCK_POINTS][2] = {0};
        UNROLLED(row, BLOCK_POINTS) x[row] = line_at(&block->points, row)[i];
        for (int64_t j = 0; j < count; j += WIDTH)
            UNROLLED(row, BLOCK_POINTS) UNROLLED(v, 2)
            {
                const Doubles gap = x[row] - *(const Doubles *)&others[j + v * LANES];
                totals[row][v] =
                    doubles_multiply_add(*(const Doubles *)&weights->of[row][j + v * LANES],
                                         takes_signs ? signs_of(gap) : gap, totals[row][v]);
            }
        UNROLLED(row, BLOCK_POINTS)
        if (row < block->points.rows)
            sums[row * length + i] += doubles_total(totals[row][0] + totals[row][1]);
    }
}

static void differentiate(double *sums, PairValues *gradients, const PairValues *distances,
                          const PointBlock *block)
{
    const double p = block->p;
    const int64_t count = block->others.columns;
    const int64_t length = block->points.columns;
    const int64_t whole = p == 1 || p == 2 ? count / WIDTH * WIDTH : 0;
    for (int64_t row = block->points.rows; row < BLOCK_POINTS; row++)
        memset(gradients->of[row], 0, (size_t)whole * sizeof(double));
    for (int64_t row = 0; p == 2 && row < block->points.rows; row++)
        for (int64_t j = 0; j < whole; j += LANES) {
            const Doubles distance = *(const Doubles *)&distances->of[row][j];
            Doubles *weight = (Doubles *)&gradients->of[row][j];
            *weight = doubles_where(distance == 0, doubles_of(0), *weight / distance);
        }
    if (whole > 0 && p == 2)
        add_weighted_gaps(sums, gradients, block, whole, false);
    else if (whole > 0)
        add_weighted_gaps(sums, gradients, block, whole, true);
    for (int64_t row = 0; whole < count && row < block->points.rows; row++)
        for (int64_t i = 0; i < length; i++) {
            const double x = line_at(&block->points, row)[i];
            const double *others = line_at(&block->others, i);
            double sum = 0;
            for (int64_t j = whole; j < count; j++)
                sum += chained(gradients->of[row][j], x - others[j], distances->of[row][j], p);
            sums[row * length + i] += sum;
        }
}

const DistanceKernels ISA_SYMBOL(distance_kernels) = {measure, differentiate};
