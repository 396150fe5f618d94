/* Each kind of kernel gives what a plain loop in double gives, and allocates nothing. The Python
 * tests go much further, but these also run under an emulator. Extents are odd to leave tails. */
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_argmax.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_cosh.h"
#include "aclnnop/aclnn_layer_norm.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "aclnnop/aclnn_softmax.h"
#include "matrices.h"
#include "runtime/call.h"

enum { ROWS = 67, COLUMNS = 333 };

static aclDataType dtype;
static bool transposed;
static aclrtStream stream;

/* The schedule is deferred, so the kernels run within the synchronise. */
static void finish(aclnnStatus (*launch)(void *, uint64_t, aclOpExecutor *, aclrtStream),
                   uint64_t size, aclOpExecutor *executor)
{
    void *workspace = NULL;
    if (size > 0)
        CHECK_OK(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK_OK(launch(workspace, size, executor, stream));
    shim_heap_fail_at(1, true);
    CHECK_OK(aclrtSynchronizeStream(stream));
    shim_heap_fail_at(0, false);
    if (workspace)
        CHECK_OK(aclrtFree(workspace));
}

#define RUN(name, ...)                                                                             \
    do {                                                                                           \
        uint64_t size = 0;                                                                         \
        aclOpExecutor *executor = NULL;                                                            \
        CHECK_OK(name##GetWorkspaceSize(__VA_ARGS__, &size, &executor));                           \
        finish(name, size, executor);                                                              \
    } while (0)

/* One rounding to the dtype, after float32 arithmetic on terms whose sizes add up to `scale`. */
static bool is_close(double actual, double expected, double scale)
{
    const double rounding = ldexp(fmax(fabs(expected), 0x1p-14), -1 - fraction_bits(dtype));
    return fabs(actual - expected) <= rounding + 0x1p-21 * scale;
}

static void elementwise(void)
{
    const Operand *x = CREATE(dtype, transposed, ROWS, COLUMNS);
    const Operand *row = CREATE(dtype, false, COLUMNS);
    const Operand *sum = CREATE(dtype, false, ROWS, COLUMNS);
    const Operand *curve = CREATE(dtype, false, ROWS, COLUMNS);
    const Operand *wide = CREATE(ACL_FLOAT, false, ROWS, COLUMNS);
    const Operand *floats = CREATE(ACL_FLOAT, transposed, ROWS, COLUMNS);
    const Operand *narrow = CREATE(dtype, false, ROWS, COLUMNS);
    aclScalar *one = aclCreateScalar(&(int64_t){1}, ACL_INT64);
    RUN(aclnnAdd, x->tensor, row->tensor, one, sum->tensor);
    RUN(aclnnCosh, x->tensor, curve->tensor);
    RUN(aclnnCast, x->tensor, ACL_FLOAT, wide->tensor);
    RUN(aclnnCast, floats->tensor, dtype, narrow->tensor);
    const double *results[] = {fetch(sum), fetch(curve), fetch(wide), fetch(narrow)};
    for (int64_t i = 0; i < x->count; i++) {
        CHECK(is_close(results[0][i], x->values[i] + row->values[i % COLUMNS], 0));
        CHECK(is_close(results[1][i], cosh(x->values[i]), cosh(x->values[i]) / 2));
        CHECK(results[2][i] == x->values[i]);
        CHECK(is_close(results[3][i], floats->values[i], 0));
    }
    CHECK_OK(aclDestroyScalar(one));
    destroy_operands();
}

static void reductions(int64_t axis)
{
    const int64_t lines = axis ? ROWS : COLUMNS;
    const int64_t length = axis ? COLUMNS : ROWS;
    const Operand *x = CREATE(dtype, transposed, ROWS, COLUMNS);
    const Operand *sums = CREATE(dtype, false, lines);
    const Operand *places = CREATE(ACL_INT64, false, lines);
    const Operand *shares = CREATE(dtype, false, ROWS, COLUMNS);
    aclIntArray *dims = aclCreateIntArray(&axis, 1);
    RUN(aclnnReduceSum, x->tensor, dims, false, dtype, sums->tensor);
    RUN(aclnnArgMax, x->tensor, axis, false, places->tensor);
    RUN(aclnnSoftmax, x->tensor, axis, shares->tensor);
    const double *results[] = {fetch(sums), fetch(places), fetch(shares)};
    const int64_t step = axis ? 1 : COLUMNS;
    for (int64_t line = 0; line < lines; line++) {
        const int64_t first = axis ? line * COLUMNS : line;
        const double *values = x->values + first;
        double sum = 0;
        double exponentials = 0;
        int64_t best = 0;
        for (int64_t i = 0; i < length; i++) {
            sum += values[i * step];
            exponentials += exp(values[i * step]);
            best = values[i * step] > values[best * step] ? i : best;
        }
        CHECK(is_close(results[0][line], sum, 0) && results[1][line] == (double)best);
        for (int64_t i = 0; i < length; i++) {
            const double share = exp(values[i * step]) / exponentials;
            CHECK(is_close(results[2][first + i * step], share, 2 * share));
        }
    }
    CHECK_OK(aclDestroyIntArray(dims));
    destroy_operands();
}

static void layer_norm(void)
{
    const Operand *x = CREATE(dtype, transposed, ROWS, COLUMNS);
    const Operand *weight = CREATE(dtype, false, COLUMNS);
    const Operand *out = CREATE(dtype, false, ROWS, COLUMNS);
    aclIntArray *shape = aclCreateIntArray(&(int64_t){COLUMNS}, 1);
    RUN(aclnnLayerNorm, x->tensor, shape, weight->tensor, NULL, 1e-5, out->tensor, NULL, NULL);
    const double *result = fetch(out);
    for (const double *row = x->values; row < x->values + x->count; row += COLUMNS) {
        double mean = 0;
        double variance = 0;
        for (int i = 0; i < COLUMNS; i++)
            mean += row[i] / COLUMNS;
        for (int i = 0; i < COLUMNS; i++)
            variance += pow(row[i] - mean, 2) / COLUMNS;
        for (int i = 0; i < COLUMNS; i++) {
            const double factor = weight->values[i] / sqrt(variance + 1e-5);
            CHECK(is_close(*result++, (row[i] - mean) * factor,
                           (fabs(row[i]) + fabs(mean)) * fabs(factor)));
        }
    }
    CHECK_OK(aclDestroyIntArray(shape));
    destroy_operands();
}

static void product(int64_t rows)
{
    enum { DEPTH = 333, WIDE = 149 }; /* more than one packed block each way */
    const Operand *a = CREATE(dtype, false, rows, DEPTH);
    const Operand *b = CREATE(dtype, transposed, DEPTH, WIDE);
    const Operand *out = CREATE(dtype, false, rows, WIDE);
    RUN(aclnnMm, a->tensor, b->tensor, out->tensor, 0);
    const double *result = fetch(out);
    for (int64_t i = 0; i < out->count; i++) {
        double sum = 0;
        double scale = 0;
        for (int64_t k = 0; k < DEPTH; k++) {
            const double term = a->values[i / WIDE * DEPTH + k] * b->values[k * WIDE + i % WIDE];
            sum += term;
            scale += fabs(term);
        }
        CHECK(is_close(result[i], sum, scale));
    }
    destroy_operands();
}

/* 3 by 3, with a padding of 1. */
static void convolution(int64_t channels, int64_t groups)
{
    enum { HEIGHT = 9, WIDE = 21, PIXELS = HEIGHT * WIDE };
    const int64_t members = channels / groups;
    const Operand *x = CREATE(dtype, transposed, 1, channels, HEIGHT, WIDE);
    const Operand *weight = CREATE(dtype, false, channels, members, 3, 3);
    const Operand *out = CREATE(dtype, false, 1, channels, HEIGHT, WIDE);
    aclIntArray *ones = aclCreateIntArray((int64_t[]){1, 1}, 2);
    aclIntArray *zeros = aclCreateIntArray((int64_t[]){0, 0}, 2);
    RUN(aclnnConvolution, x->tensor, weight->tensor, NULL, ones, ones, ones, false, zeros, groups,
        out->tensor, 0);
    const double *result = fetch(out);
    for (int64_t i = 0; i < out->count; i++) {
        const int64_t filter = i / PIXELS;
        double sum = 0;
        double scale = 0;
        for (int64_t k = 0; k < members * 9; k++) {
            const int64_t channel = filter / members * members + k / 9;
            const int64_t row = i % PIXELS / WIDE + k % 9 / 3 - 1;
            const int64_t column = i % WIDE + k % 3 - 1;
            if (row < 0 || row >= HEIGHT || column < 0 || column >= WIDE)
                continue;
            const double term = x->values[channel * PIXELS + row * WIDE + column] *
                                weight->values[filter * members * 9 + k];
            sum += term;
            scale += fabs(term);
        }
        CHECK(is_close(result[i], sum, scale));
    }
    CHECK_OK(aclDestroyIntArray(ones));
    CHECK_OK(aclDestroyIntArray(zeros));
    destroy_operands();
}

int main(void)
{
    CHECK_OK(aclshimSetSetting("schedule", "deferred"));
    CHECK_OK(aclrtSetDevice(0));
    CHECK_OK(aclrtCreateStream(&stream));
    for (int variant = 0; variant < 6; variant++) {
        dtype = (aclDataType[]){ACL_FLOAT, ACL_FLOAT16, ACL_BF16}[variant / 2];
        transposed = variant % 2;
        elementwise();
        reductions(0);
        reductions(1);
        layer_norm();
        product(1);
        product(5);
        product(29);
        convolution(19, 1);
        convolution(19, 19);
    }
    CHECK_OK(aclrtDestroyStream(stream));
    return 0;
}
