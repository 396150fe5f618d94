/* The softmax and its gradient along an axis of floats whose lines lie side by side. */
#include "ops/activation/softmax_columns.h"
#include "engine/float_math.h"
#include "engine/runs.h"

/* It is in `spare` if it had to be widened. */
static const float *read_row(const Columns *columns, int input, int64_t row, float *spare)
{
    const void *data = columns->inputs[input] + row * columns->input_steps[input];
    if (!columns->widen)
        return data;
    columns->widen(spare, data, columns->count);
    return spare;
}

static float *out_row(const Columns *columns, int64_t row)
{
    return (float *)(columns->out + row * columns->out_step);
}

static void forward(const Columns *columns, bool is_log)
{
    const int64_t count = columns->count;
    float peaks[MAX_COLUMNS];
    float lasts[MAX_COLUMNS]; /* what the last pass multiplies by, or subtracts */
    double totals[MAX_COLUMNS];
    memcpy(peaks, columns->inputs[0], (size_t)count * sizeof *peaks);
    memset(totals, 0, (size_t)count * sizeof *totals);
    for (int64_t row = 1; row < columns->length; row++) {
        const float *x = read_row(columns, 0, row, NULL);
        EACH(i, count) peaks[i] = x[i] > peaks[i] ? x[i] : peaks[i];
    }
    for (int64_t row = 0; row < columns->length; row++) {
        const float *x = read_row(columns, 0, row, NULL);
        float *powers = is_log ? lasts : out_row(columns, row);
        EACH(i, count) powers[i] = exp_nonpositive_f32(x[i] - peaks[i]);
        EACH(i, count) totals[i] += powers[i];
    }
    if (is_log) {
        EACH(i, count) lasts[i] = log_f32((float)totals[i]);
    } else {
        EACH(i, count) lasts[i] = (float)(1 / totals[i]);
    }
    for (int64_t row = 0; row < columns->length; row++) {
        const float *x = read_row(columns, 0, row, NULL);
        float *y = out_row(columns, row);
        EACH(i, count) y[i] = is_log ? (x[i] - peaks[i]) - lasts[i] : y[i] * lasts[i];
    }
}

/* Input 0 is the gradient, and input 1 the forward result. */
static void backward(const Columns *columns, bool is_log)
{
    const int64_t count = columns->count;
    _Alignas(CACHE_LINE) float spares[2][MAX_COLUMNS];
    float sums[MAX_COLUMNS];
    double totals[MAX_COLUMNS];
    memset(totals, 0, (size_t)count * sizeof *totals);
    for (int64_t row = 0; row < columns->length; row++) {
        const float *dy = read_row(columns, 0, row, spares[0]);
        const float *y = read_row(columns, 1, row, spares[1]);
        EACH(i, count) totals[i] += is_log ? dy[i] : dy[i] * y[i];
    }
    EACH(i, count) sums[i] = (float)totals[i];
    for (int64_t row = 0; row < columns->length; row++) {
        const float *dy = read_row(columns, 0, row, spares[0]);
        const float *y = read_row(columns, 1, row, spares[1]);
        float *dx = columns->narrow ? spares[0] : out_row(columns, row);
        if (is_log) {
            EACH(i, count) dx[i] = dy[i] - exp_f32(y[i]) * sums[i];
        } else {
            EACH(i, count) dx[i] = (dy[i] - sums[i]) * y[i];
        }
        if (columns->narrow)
            columns->narrow(out_row(columns, row), dx, count);
    }
}

const ColumnLoops ISA_SYMBOL(softmax_columns) = {forward, backward};
