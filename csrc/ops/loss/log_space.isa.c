#include "ops/loss/log_space.h"

#include "engine/runs.h"
#include "engine/wide_exp.h"

/* For x from 1 to 3, by the series of atanh. */
ALWAYS_INLINE double small_log(double x)
{
    const double near_1 = x > 1.5 ? x / 2 : x;
    const double s = (near_1 - 1) / (near_1 + 1);
    double sum = 2.0 / 21;
    UNROLL_FULLY(16)
    for (int power = 19; power > 0; power -= 2)
        sum = wide_mul_add(sum, s * s, 2.0 / power);
    return wide_mul_add(sum, s, x > 1.5 ? M_LN2 : 0);
}

/* Equal infinities are equal shares. */
ALWAYS_INLINE double share_of(double term, double peak)
{
    return exp_f64(term == peak ? 0 : term - peak, FOR_DOUBLE);
}

static int64_t pad(LogTerms *run, int rows, int64_t count)
{
    for (; count % LANES != 0; count++)
        for (int row = 0; row < rows; row++)
            run->terms[row][count] = 0;
    return count;
}

static void add(LogTerms *run, int64_t count)
{
    const int64_t padded = pad(run, 3, count);
    EACH(i, padded)
    {
        const double a = run->terms[0][i];
        const double b = run->terms[1][i];
        const double c = run->terms[2][i];
        const double high = a > b ? a : b; /* a NaN goes to exactly one of each two */
        const double low = a > b ? b : a;
        const double peak = high > c ? high : c;
        const double rest = high > c ? c : high;
        run->terms[0][i] = peak + small_log(1 + (share_of(low, peak) + share_of(rest, peak)));
    }
}

static void exponentiate(LogTerms *run, int64_t count)
{
    const int64_t padded = pad(run, 1, count);
    bool is_extreme = false;
    for (int64_t i = 0; i < count; i++)
        is_extreme |= (fabs(run->terms[0][i]) > 700) & (fabs(run->terms[0][i]) < 750);
    if (is_extreme) {
        for (int64_t i = 0; i < count; i++)
            run->terms[0][i] = exp(run->terms[0][i]);
        return;
    }
    EACH(i, padded) run->terms[0][i] = exp_f64(run->terms[0][i], FOR_DOUBLE);
}

const LogSpaceLoops ISA_SYMBOL(log_space_loops) = {add, exponentiate};
