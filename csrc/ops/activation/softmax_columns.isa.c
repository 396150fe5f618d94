/* The softmax and its gradient along an axis of floats whose lines lie side by side. */
#include "ops/activation/softmax_columns.h"
#include "engine/float_math.h"
#include "engine/runs.h"

static void forward(const Columns *columns, bool is_log)
{
    const int64_t count = columns->count;
    float peaks[MAX_COLUMNS];
    float lasts[MAX_COLUMNS]; /* what the last pass multiplies by, or subtracts */
    double totals[MAX_COLUMNS];
    memcpy(peaks, columns->inputs[0], (size_t)count * sizeof *peaks);
    memset(totals, 0, (size_t)count * sizeof *totals);
    for (int64_t row = 1; row < columns->length; row++) {
        const float *x = columns->inputs[0] + row * columns->input_steps[0];
        EACH(i, count) peaks[i] = x[i] > peaks[i] ? x[i] : peaks[i];
    }
    for (int64_t row = 0; row < columns->length; row++) {
        const float *x = columns->inputs[0] + row * columns->input_steps[0];
        float *powers = is_log ? lasts : columns->out + row * columns->out_step;
        EACH(i, count) powers[i] = exp_nonpositive_f32(x[i] - peaks[i]);
        EACH(i, count) totals[i] += powers[i];
    }
    if (is_log) {
        EACH(i, count) lasts[i] = log_f32((float)totals[i]);
    } else {
        EACH(i, count) lasts[i] = (float)(1 / totals[i]);
    }
    for (int64_t row = 0; row < columns->length; row++) {
        const float *x = columns->inputs[0] + row * columns->input_steps[0];
        float *y = columns->out + row * columns->out_step;
        EACH(i, count) y[i] = is_log ? (x[i] - peaks[i]) - lasts[i] : y[i] * lasts[i];
    }
}

/* Input 0 is the gradient, and input 1 the forward result. */
static void backward(const Columns *columns, bool is_log)
{
    const int64_t count = columns->count;
    float sums[MAX_COLUMNS];
    double totals[MAX_COLUMNS];
    memset(totals, 0, (size_t)count * sizeof *totals);
    for (int64_t row = 0; row < columns->length; row++) {
        const float *dy = columns->inputs[0] + row * columns->input_steps[0];
        const float *y = columns->inputs[1] + row * columns->input_steps[1];
        EACH(i, count) totals[i] += is_log ? dy[i] : dy[i] * y[i];
    }
    EACH(i, count) sums[i] = (float)totals[i];
    for (int64_t row = 0; row < columns->length; row++) {
        const float *dy = columns->inputs[0] + row * columns->input_steps[0];
        const float *y = columns->inputs[1] + row * columns->input_steps[1];
        float *dx = columns->out + row * columns->out_step;
        if (is_log) {
            EACH(i, count) dx[i] = dy[i] - exp_f32(y[i]) * sums[i];
        } else {
            EACH(i, count) dx[i] = (dy[i] - sums[i]) * y[i];
        }
    }
}

const ColumnLoops ISA_SYMBOL(softmax_columns) = {forward, backward};
