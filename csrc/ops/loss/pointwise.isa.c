/* The terms of the losses that compare element with element, and their gradients. */
#include "engine/float_math.h"
#include "engine/guarded_loop.h"
#include "engine/runs.h"
#include "plan/rows.h"

/* The context is the kernel of a term of two rows, and constant 0 divides their total. */
static void term_sum(Batch *batch)
{
    MapLoop *loop = ((const MapKernel *)batch->context)->loops[ACL_FLOAT];
    _Alignas(64) float terms[TILE];
    float padded[2][BLOCK];
    double total = 0;
    for (int64_t row = 0; row < batch->count; row++)
        for (int64_t at = 0, count = 0; at < batch->length; at += count) {
            const int64_t left = batch->length - at;
            count = left < BLOCK ? left : min_i64(left - left % BLOCK, TILE);
            const void *inputs[MAX_MAP_INPUTS] = {0};
            for (int i = 0; i < 2; i++) {
                inputs[i] = (const float *)batch->sources[i][row] + at;
                fetch_ahead((const float *)inputs[i] + TILE, count);
                if (count < BLOCK)
                    inputs[i] = memcpy(memset(padded[i], 0, sizeof padded[i]), inputs[i],
                                       (size_t)count * sizeof(float));
            }
            loop(terms, inputs, count);
            total += sum_of(terms, count);
        }
    *batch->totals[0] += total / batch->constants[0];
}

const RowKernel ISA_SYMBOL(term_sum_kernel) = {.in_float = term_sum};

ALWAYS_INLINE float softplus(float x)
{
    return (x < 0 ? 0 : x) + log1p_unit_f32(exp_nonpositive_f32(-fabsf(x)));
}

/* NaN gives 0, as in PyTorch. */
ALWAYS_INLINE float sign_of(float x)
{
    return (x > 0 ? 1.0F : 0.0F) - (x < 0 ? 1.0F : 0.0F);
}

ALWAYS_INLINE float at_least(float x, float lowest)
{
    return x < lowest ? lowest : x;
}

ALWAYS_INLINE float smooth_l1(float distance, float beta)
{
    return distance < beta ? 0.5F * distance * (distance / beta) : distance - 0.5F * beta;
}

ALWAYS_INLINE float smooth_l1_slope(float difference, float beta)
{
    return fabsf(difference) >= beta ? sign_of(difference) : difference / beta;
}

#define TERM(name, arity, expression)                                                              \
    MAP_LOOP(name##_float, arity, VECTOR, float, float, expression)                                \
    MAP_KERNEL(name, .loops[ACL_FLOAT] = name##_float)

/* a is the prediction and b the target. Weights or beta follow. */
TERM(mse_loss, 2, (a - b) * (a - b));
TERM(smooth_l1_loss, 3, smooth_l1(fabsf(a - b), c));
TERM(soft_margin_loss, 2, softplus(-(a *b)));
TERM(kl_div, 2, (b == 0 ? 0 : b * log_f32(b)) - b * a);
TERM(kl_div_of_logs, 2, exp_f32(b) * (b - a));
TERM(bce, 3, ((b - 1) * at_least(log1p_f32(-a), -100) - b * at_least(log_f32(a), -100)) * c);
TERM(bce_with_logits, 4, ((1 - b) * softplus(a) + d * b * softplus(-a)) * c);

LOOP2(l1_loss_float, VECTOR, float, float, fabsf(a - b))
LOOP2(l1_loss_int64, VECTOR, uint64_t, uint64_t, (int64_t)(a - b) < 0 ? b - a : a - b)
MAP_KERNEL(l1_loss, .loops[ACL_FLOAT] = l1_loss_float, .loops[ACL_INT64] = l1_loss_int64);

/* a is the incoming gradient, b the share of one term in the result, and the rest as above. */
TERM(mse_loss_backward, 4, (a * b) * 2 * (c - d));
TERM(l1_loss_backward, 4, (a * b) * sign_of(c - d));
TERM(smooth_l1_loss_backward, 5, (a * b) * smooth_l1_slope(c - d, e));
TERM(soft_margin_loss_backward, 4, (a * b) * -d * sigmoid_f32(-(c * d)));
/* A slope of up to 1e12 would magnify what a product of tiny factors loses in float. */
TERM(bce_backward, 5, (float)((double)a * b * e * ((c - d) / at_least((1 - c) * c, 1e-12F))));
TERM(bce_with_logits_backward, 6,
     (a * b) * e * ((1 - d) * sigmoid_f32(c) - f * d * sigmoid_f32(-c)));
SPLIT_LOOP(bce_with_logits_target_backward_float, 6, 6, f == 1, (a * b) * e * -c,
           (a * b) * e * (f * softplus(-c) - softplus(c)))
MAP_KERNEL(bce_with_logits_target_backward,
           .loops[ACL_FLOAT] = bce_with_logits_target_backward_float);
TERM(kl_div_backward, 4, ((void)c, (a * b) * -d));
TERM(kl_div_of_logs_backward, 4, ((void)c, (a * b) * -exp_f32(d)));

/* Of a log-probability and its label. */
TERM(cross_entropy, 2, -(a *b));
TERM(cross_entropy_backward, 2, exp_f32(a) - b);
