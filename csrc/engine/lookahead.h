/* Reading matrices at the speed of memory. */
#pragma once

#include "engine/matrix.h"

/* Memory is read fastest as a few long runs, far apart: twice as fast as neighbouring lines in
 * step. The hardware follows them, unless they are short runs with gaps, for which this asks for a
 * later run. That may lie past the operand: nothing is read. */
ALWAYS_INLINE void fetch_later_run(const void *run, int64_t size, int64_t step)
{
    enum { LONG_RUN = 2048, LEAD = 2 };
    for (int64_t at = 0; size != step && size <= LONG_RUN && at < size; at += CACHE_LINE)
        __builtin_prefetch(
            (const void *)((intptr_t)run + LEAD * step + at)); // NOLINT(performance-no-int-to-ptr)
}

/* How many of `count` lines make a piece of work: enough for long runs, in a number of pieces
 * that threads can share evenly. */
static inline int64_t lines_per_piece(int64_t count, int64_t length)
{
    enum { SHORTEST = 1 << 16, LONGEST = 1 << 18, FEWEST_LINES = 32 };
    int64_t lines = count;
    for (int halvings = 0; lines >= 2 * FEWEST_LINES &&
                           lines > (halvings < 2 ? SHORTEST : LONGEST) / max_i64(length, 1);
         halvings++)
        lines = ceil_div(lines, 2);
    return lines;
}

/* Asks for a matrix that is needed next, a cache line at a time. The hardware would not, since the
 * runs are short; and asking for many lines at once stalls the sums. */
typedef struct {
    const char *run;
    int64_t runs;
    int64_t run_size; /* these three are in bytes */
    int64_t step;
    int64_t at;
} Lookahead;

static inline Lookahead look_ahead(Matrix m)
{
    if (m.column_step != 1)
        m = matrix_transposed(m);
    const int64_t size = dtype_size(m.dtype);
    return (Lookahead){m.data, m.column_step == 1 ? m.rows : 0, m.columns * size, m.row_step * size,
                       0};
}

ALWAYS_INLINE void fetch_line(Lookahead *ahead)
{
    if (ahead->runs == 0)
        return;
    __builtin_prefetch(ahead->run + ahead->at, 0, 2);
    ahead->at += CACHE_LINE;
    if (ahead->at >= ahead->run_size && --ahead->runs > 0) {
        ahead->at = 0;
        ahead->run += ahead->step;
    }
}
