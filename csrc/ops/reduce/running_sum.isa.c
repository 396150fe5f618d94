/* The running sum of rows of floats, in doubles. */
#include "engine/runs.h"
#include "plan/rows.h"

/* Gives each lane the sum of those up to it, and returns that of all in every lane. The halves of
 * each block are summed apart, so that terms of one sign give sums that never turn back. */
ALWAYS_INLINE Doubles take_prefixes(Doubles *terms)
{
    Doubles totals = *terms;
    UNROLLED(level, __builtin_ctz(LANES))
    {
        const Doubles others = swap_lanes(totals, 1 << level);
        totals = doubles_add(totals, 1, others);
        *terms = level == 0 ? doubles_where(upper_lanes(1), totals, *terms)
                            : *terms + (Doubles)((DoubleMask)others & upper_lanes(1 << level));
    }
    return totals;
}

/* As float_to_odd. A sum of 16-bit floats that is a subnormal float is one exactly. */
ALWAYS_INLINE Doubles rounded_to_odd(Doubles sums)
{
    typedef uint64_t Bits __attribute__((vector_size(sizeof(Doubles))));
    const uint64_t dropped = (1U << 29) - 1;
    return (Doubles)(((Bits)sums | (((Bits)sums & dropped) + dropped)) & ~dropped);
}

ALWAYS_INLINE void sum_rows(const Batch *batch, bool is_half)
{
    const int64_t length = batch->length;
    for (int64_t row = 0; row < batch->count; row++) {
        const float *x = batch->sources[0][row];
        float *y = batch->targets[row];
        Doubles carried = {0};
        int64_t at = 0;
#pragma GCC unroll 2
        for (; at + LANES <= length; at += LANES) {
            Doubles prefix = doubles_at(x + at);
            const Doubles total = take_prefixes(&prefix);
            const Doubles sums = doubles_add(carried, 1, prefix);
            *(Narrow *)(y + at) =
                __builtin_convertvector(is_half ? rounded_to_odd(sums) : sums, Narrow);
            carried += total;
        }
        for (double sum = carried[0]; at < length; at++) {
            sum += x[at];
            y[at] = is_half ? float_to_odd(sum) : (float)sum;
        }
    }
}

static void sum_floats(Batch *batch)
{
    sum_rows(batch, false);
}

static void sum_halves(Batch *batch)
{
    sum_rows(batch, true);
}

const RowKernel ISA_SYMBOL(running_sum_kernel) = {.in_float = sum_floats};
const RowKernel ISA_SYMBOL(running_half_sum_kernel) = {.in_float = sum_halves};
