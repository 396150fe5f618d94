#include "ops/linalg/vectors.h"

#include "engine/runs.h"

#define ARITHMETIC(name, arity, expression)                                                        \
    FOR_FLOATS(name, arity, VECTOR, expression)                                                    \
    FOR_WRAPPING_INTEGERS(name, arity, VECTOR, expression)                                         \
    FOR_COMPLEX(name, arity, expression)
#define ALL_LOOPS(name) FLOAT_LOOPS(name), INTEGER_LOOPS(name), COMPLEX_LOOP(name)

ARITHMETIC(scaled_outer_sum, 5, (a * b + c * d * e))
ARITHMETIC(minor_of, 4, (a * b - c * d))

#define OUTER_LOOP(name, Type)                                                                     \
    static void name(void *out, const void *addend, const void *const *factors, const void *row,   \
                     int64_t count)                                                                \
    {                                                                                              \
        const Type beta = *(const Type *)factors[0];                                               \
        const Type factor = *(const Type *)factors[1] * *(const Type *)factors[2];                 \
        if (addend) {                                                                              \
            EACH(i, count)((Type *)out)[i] =                                                       \
                beta * ((const Type *)addend)[i] + factor * ((const Type *)row)[i];                \
        } else {                                                                                   \
            EACH(i, count)((Type *)out)[i] = factor * ((const Type *)row)[i];                      \
        }                                                                                          \
    }
OUTER_LOOP(outer_float, float)
OUTER_LOOP(outer_double, double)
OUTER_LOOP(outer_int32, uint32_t)
OUTER_LOOP(outer_int64, uint64_t)

/* A few terms at a time are summed in floats, and those sums in doubles. */
ALWAYS_INLINE double dot_of(const void *a, const void *b, int64_t count, aclDataType dtype)
{
    enum { WAYS = 4, STEP = WAYS * WIDTH, SHORT_SUM = 8 * STEP };
    const int64_t whole = count - count % STEP;
    Doubles total = {0};
    for (int64_t first = 0; first < whole; first += SHORT_SUM) {
        Floats sums[WAYS] = {0};
        for (int64_t at = first; at < min_i64(first + SHORT_SUM, whole); at += STEP)
            UNROLLED(i, WAYS)
        sums[i] = multiply_add(floats_at(a, at + i * WIDTH, dtype),
                               floats_at(b, at + i * WIDTH, dtype), sums[i]);
        total += doubles_folded((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
    double sum = doubles_total(total);
    for (int64_t at = whole; at < count; at++)
        sum += float_at(a, at, dtype) * float_at(b, at, dtype);
    return sum;
}

#define DOT_LOOP(name, dtype)                                                                      \
    static void name(void *sum, const void *a, const void *b, int64_t count)                       \
    {                                                                                              \
        *(double *)sum = dot_of(a, b, count, dtype);                                               \
    }
DOT_LOOP(dot_float, ACL_FLOAT)
DOT_LOOP(dot_f16, ACL_FLOAT16)
DOT_LOOP(dot_bf16, ACL_BF16)

static void dot_int32(void *sum, const void *a, const void *b, int64_t count)
{
    uint32_t total = 0;
    for (int64_t i = 0; i < count; i++)
        total += ((const uint32_t *)a)[i] * ((const uint32_t *)b)[i];
    *(int64_t *)sum = total;
}

const VectorKernels ISA_SYMBOL(vector_kernels) = {{[ACL_FLOAT] = outer_float,
                                                   [ACL_DOUBLE] = outer_double,
                                                   [ACL_INT32] = outer_int32,
                                                   [ACL_INT64] = outer_int64},
                                                  {ALL_LOOPS(scaled_outer_sum)},
                                                  {ALL_LOOPS(minor_of)},
                                                  {[ACL_FLOAT] = dot_float,
                                                   [ACL_FLOAT16] = dot_f16,
                                                   [ACL_BF16] = dot_bf16,
                                                   [ACL_INT32] = dot_int32}};
