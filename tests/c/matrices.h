/* Operands whose values a test can read as doubles, in each float dtype and in two layouts. */
#pragma once

#include <math.h>

#include "support.h"

enum { MOST_AXES = 4, MOST_OPERANDS = 16 };

typedef struct {
    aclTensor *tensor;
    void *memory;
    aclDataType dtype;
    int64_t count;
    double *values; /* in row-major order; an output has them after `fetch` */
} Operand;

static Operand operands[MOST_OPERANDS];
static int operand_count;

static int fraction_bits(aclDataType dtype)
{
    return dtype == ACL_FLOAT16 ? 10 : dtype == ACL_BF16 ? 7 : 23;
}

/* From the formats' definitions, and not by the library's conversions. Finite values only. */
static double element_at(const void *bytes, int64_t index, aclDataType dtype)
{
    if (dtype == ACL_FLOAT)
        return ((const float *)bytes)[index];
    if (dtype == ACL_INT64)
        return (double)((const int64_t *)bytes)[index];
    const int bits = ((const uint16_t *)bytes)[index];
    const int fraction = fraction_bits(dtype);
    const int exponent = (bits & 0x7fff) >> fraction;
    const int digits = bits % (1 << fraction) + (exponent ? 1 << fraction : 0);
    const int bias = dtype == ACL_FLOAT16 ? 15 : 127;
    return ldexp(bits >> 15 ? -digits : digits, (exponent ? exponent : 1) - bias - fraction);
}

/* Either sign, and a size from 1/16 up to 4. */
static void draw(void *bytes, int64_t index, aclDataType dtype)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    const uint32_t random = (uint32_t)(state >> 33);
    const int fraction = fraction_bits(dtype);
    const uint32_t smallest = (dtype == ACL_FLOAT16 ? 11U : 123U) << fraction;
    const uint32_t size = smallest + (random >> 1) % (6U << fraction);
    if (dtype == ACL_FLOAT)
        ((uint32_t *)bytes)[index] = size | random << 31;
    else
        ((uint16_t *)bytes)[index] = (uint16_t)(size | (random & 1U) << 15);
}

/* Random values. If it is `transposed`, its second axis (of a matrix, its first) is the dense one.
 * `dims` ends at the first 0. */
static Operand *create(aclDataType dtype, bool transposed, const int64_t *dims)
{
    int rank = 0;
    while (rank < MOST_AXES && dims[rank] > 0)
        rank++;
    const int dense = !transposed ? rank - 1 : rank > 2;
    int64_t strides[MOST_AXES];
    int64_t count = dims[dense];
    for (int axis = rank - 1; axis >= 0; axis--) {
        strides[axis] = axis == dense ? 1 : count;
        count *= axis == dense ? 1 : dims[axis];
    }
    void *bytes = calloc((size_t)count, aclDataTypeSize(dtype));
    double *values = calloc((size_t)count, sizeof *values);
    CHECK(bytes && values && operand_count < MOST_OPERANDS);
    for (int64_t i = 0; dtype != ACL_INT64 && i < count; i++) {
        int64_t place = 0;
        int64_t rest = i;
        for (int axis = rank - 1; axis >= 0; rest /= dims[axis--])
            place += rest % dims[axis] * strides[axis];
        draw(bytes, place, dtype);
        values[i] = element_at(bytes, place, dtype);
    }
    void *memory = upload(bytes, (size_t)count * aclDataTypeSize(dtype));
    free(bytes);
    const aclFormat format = rank == 4 ? ACL_FORMAT_NCHW : ACL_FORMAT_ND;
    aclTensor *tensor =
        aclCreateTensor(dims, (uint64_t)rank, dtype, strides, 0, format, &count, 1, memory);
    operands[operand_count] = (Operand){tensor, memory, dtype, count, values};
    return &operands[operand_count++];
}

#define CREATE(dtype, transposed, ...) create(dtype, transposed, (int64_t[MOST_AXES]){__VA_ARGS__})

/* Reads an output that is not transposed. */
static const double *fetch(const Operand *out)
{
    void *bytes = calloc((size_t)out->count, aclDataTypeSize(out->dtype));
    CHECK(bytes);
    download(bytes, out->memory, (size_t)out->count * aclDataTypeSize(out->dtype));
    for (int64_t i = 0; i < out->count; i++)
        out->values[i] = element_at(bytes, i, out->dtype);
    free(bytes);
    return out->values;
}

static void destroy_operands(void)
{
    while (operand_count > 0) {
        const Operand *operand = &operands[--operand_count];
        CHECK_OK(aclDestroyTensor(operand->tensor));
        CHECK_OK(aclrtFree(operand->memory));
        free(operand->values);
    }
}
