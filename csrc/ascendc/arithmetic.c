/* Instructions whose every lane depends on the same lane of its sources. */
#include "ascendc/repeats.h"
#include "engine/float_math.h"

#define ANY_DTYPE (~(DtypeSet)0)
#define SHIFTABLE (DTYPE_BIT(INT16) | DTYPE_BIT(UINT16) | DTYPE_BIT(INT32) | DTYPE_BIT(UINT32))

ALWAYS_INLINE float larger(float a, float b)
{
    return a > b || a != a ? a : b;
}

ALWAYS_INLINE float smaller(float a, float b)
{
    return a < b || a != a ? a : b;
}

/* The operation, the dtypes that a chip has it for, and its value as a float. */
#define REAL_OPERATIONS(ROW)                                                                       \
    ROW(ADD, VECTOR_NUMBERS, a + b)                                                                \
    ROW(SUB, VECTOR_NUMBERS, a - b)                                                                \
    ROW(MUL, VECTOR_NUMBERS, (a * b))                                                              \
    ROW(MAX, VECTOR_NUMBERS, larger(a, b))                                                         \
    ROW(MIN, VECTOR_NUMBERS, smaller(a, b))                                                        \
    ROW(RELU, VECTOR_NUMBERS, larger(a, 0))                                                        \
    ROW(ADD_RELU, VECTOR_NUMBERS, larger(a + b, 0))                                                \
    ROW(SUB_RELU, VECTOR_NUMBERS, larger(a - b, 0))                                                \
    ROW(MUL_ADD, VECTOR_REALS, (a * b) + c)                                                        \
    ROW(MUL_ADD_RELU, VECTOR_REALS, larger((a * b) + c, 0))                                        \
    ROW(ABS, VECTOR_REALS, fabsf(a))                                                               \
    ROW(DIV, VECTOR_REALS, a / b)                                                                  \
    ROW(LEAKY_RELU, VECTOR_REALS, a < 0 ? a * b : a)                                               \
    ROW(RECIPROCAL, VECTOR_REALS, 1 / a)                                                           \
    ROW(SQRT, VECTOR_REALS, sqrtf(a))                                                              \
    ROW(RSQRT, VECTOR_REALS, 1 / sqrtf(a))                                                         \
    ROW(EXP, VECTOR_REALS, exp_f32(a))                                                             \
    ROW(LN, VECTOR_REALS, log_f32(a))                                                              \
    ROW(LOG2, VECTOR_REALS, log2f(a))                                                              \
    ROW(LOG10, VECTOR_REALS, log10f(a))                                                            \
    ROW(POWER, VECTOR_REALS, powf(a, b))                                                           \
    ROW(FMOD, VECTOR_REALS, fmodf(a, b))                                                           \
    ROW(SIN, VECTOR_REALS, sinf(a))                                                                \
    ROW(COS, VECTOR_REALS, cosf(a))                                                                \
    ROW(TAN, VECTOR_REALS, tanf(a))                                                                \
    ROW(ASIN, VECTOR_REALS, asinf(a))                                                              \
    ROW(ACOS, VECTOR_REALS, acosf(a))                                                              \
    ROW(ATAN, VECTOR_REALS, atanf(a))                                                              \
    ROW(SINH, VECTOR_REALS, sinhf(a))                                                              \
    ROW(COSH, VECTOR_REALS, coshf(a))                                                              \
    ROW(TANH, VECTOR_REALS, tanh_f32(a))                                                           \
    ROW(ERF, VECTOR_REALS, erf_f32(a))                                                             \
    ROW(SIGMOID, VECTOR_REALS, sigmoid_f32(a))                                                     \
    ROW(SILU, VECTOR_REALS, (a * sigmoid_f32(a)))                                                  \
    ROW(SWIGLU, VECTOR_REALS, (a * b * sigmoid_f32(c * b)))                                        \
    ROW(SIGN, VECTOR_REALS, (float)((a > 0) - (a < 0)))                                            \
    ROW(FLOOR, VECTOR_REALS, floorf(a))                                                            \
    ROW(CEIL, VECTOR_REALS, ceilf(a))                                                              \
    ROW(ROUND, VECTOR_REALS, rintf(a))                                                             \
    ROW(TRUNC, VECTOR_REALS, truncf(a))

#define DEFINE_LOOP(name, dtypes, value)                                                           \
    static void loop_##name(float *out, const float *const *in, int64_t count)                     \
    {                                                                                              \
        const float *const first = in[0], *const second = in[1], *const third = in[2];             \
        for (int64_t i = 0; i < count; i++) {                                                      \
            __attribute__((unused)) const float a = first[i], b = second[i], c = third[i];         \
            out[i] = (value);                                                                      \
        }                                                                                          \
    }
REAL_OPERATIONS(DEFINE_LOOP)

#define TABLE_ROW(name, dtypes, value) [ACLSHIM_OP_##name] = {dtypes, loop_##name},
static const struct {
    DtypeSet dtypes;
    void (*loop)(float *out, const float *const *in, int64_t count);
} OPERATIONS[ACLSHIM_OP_COUNT] = {
    [ACLSHIM_OP_COPY] = {ANY_DTYPE, NULL},        [ACLSHIM_OP_NOT] = {ANY_DTYPE, NULL},
    [ACLSHIM_OP_AND] = {ANY_DTYPE, NULL},         [ACLSHIM_OP_OR] = {ANY_DTYPE, NULL},
    [ACLSHIM_OP_XOR] = {ANY_DTYPE, NULL},         [ACLSHIM_OP_SHIFT_LEFT] = {SHIFTABLE, NULL},
    [ACLSHIM_OP_SHIFT_RIGHT] = {SHIFTABLE, NULL}, REAL_OPERATIONS(TABLE_ROW)};

static aclDataType dtype_of(const Instruction *instruction, int operand)
{
    return instruction->operands[operand].start.dtype;
}

static void compute_reals(const Instruction *instruction, int operation, void *target,
                          const void *const *sources, int64_t count)
{
    float room[MAX_OPERANDS][CHUNK];
    const float *in[MAX_OPERANDS - 1] = {0};
    for (int i = 0; i < MAX_OPERANDS - 1; i++)
        in[i] = sources[i]
                    ? widen_to_floats(room[i + 1], dtype_of(instruction, i + 1), sources[i], count)
                    : in[0];
    const aclDataType dtype = dtype_of(instruction, 0);
    OPERATIONS[operation].loop(dtype == ACL_FLOAT ? target : room[0], in, count);
    if (dtype != ACL_FLOAT)
        narrow_floats(target, dtype, room[0], count);
}

/* Kernels call it on the bits of integers, so a NaN must keep its payload. */
static void clear_half_signs(const Instruction *instruction, int operation, void *target,
                             const void *const *sources, int64_t count)
{
    (void)instruction, (void)operation;
    for (int64_t i = 0; i < count; i++)
        ((uint16_t *)target)[i] = ((const uint16_t *)sources[0])[i] & 0x7fffU;
}

static void compute_bits(const Instruction *instruction, int operation, void *target,
                         const void *const *sources, int64_t count)
{
    const int64_t size = element_bytes(dtype_of(instruction, 0), count);
    const uint8_t *a = sources[0];
    const uint8_t *b = sources[1];
    if (operation == ACLSHIM_OP_COPY) {
        memmove(target, a, (size_t)size);
        return;
    }
    for (int64_t i = 0; i < size; i++)
        ((uint8_t *)target)[i] = operation == ACLSHIM_OP_NOT   ? ~a[i]
                                 : operation == ACLSHIM_OP_AND ? a[i] & b[i]
                                 : operation == ACLSHIM_OP_OR  ? a[i] | b[i]
                                                               : a[i] ^ b[i];
}

static int64_t integer_result(int operation, int64_t a, int64_t b)
{
    const uint64_t x = (uint64_t)a;
    const uint64_t y = (uint64_t)b;
    switch (operation) {
    case ACLSHIM_OP_SHIFT_LEFT: return y < 64 ? (int64_t)(x << y) : 0;
    case ACLSHIM_OP_SHIFT_RIGHT: return a >> (y < 64 ? y : 63);
    case ACLSHIM_OP_ADD: return (int64_t)(x + y);
    case ACLSHIM_OP_SUB: return (int64_t)(x - y);
    case ACLSHIM_OP_MUL: return (int64_t)(x * y);
    case ACLSHIM_OP_MAX: return max_i64(a, b);
    case ACLSHIM_OP_MIN: return min_i64(a, b);
    case ACLSHIM_OP_ADD_RELU: return max_i64((int64_t)(x + y), 0);
    case ACLSHIM_OP_SUB_RELU: return max_i64((int64_t)(x - y), 0);
    case ACLSHIM_OP_ABS: return a < 0 ? (int64_t)-x : a;
    default: return max_i64(a, 0);
    }
}

static void compute_integers(const Instruction *instruction, int operation, void *target,
                             const void *const *sources, int64_t count)
{
    const aclDataType dtype = dtype_of(instruction, 0);
    for (int64_t i = 0; i < count; i++)
        integer_put(dtype, target, i,
                    integer_result(operation, integer_at(dtype, sources[0], i),
                                   sources[1] ? integer_at(dtype, sources[1], i) : 0));
}

static LaneFunction function_of(aclshimOperation operation, aclDataType dtype)
{
    if (operation <= ACLSHIM_OP_XOR)
        return (LaneFunction){compute_bits, operation, true};
    if (operation == ACLSHIM_OP_ABS && dtype_is_half(dtype))
        return (LaneFunction){clear_half_signs, operation, false};
    const bool has_integers = operation <= ACLSHIM_OP_SUB_RELU || operation == ACLSHIM_OP_ABS;
    const bool is_integer = !OPERATIONS[operation].loop || (has_integers && !is_real(dtype));
    return (LaneFunction){is_integer ? compute_integers : compute_reals, operation, false};
}

void aclshimCoreMap(const aclshimSite *site, aclshimOperation operation,
                    const aclshimVector *operands, int32_t count, const aclshimMask *mask)
{
    Core *core = core_at(site);
    if (!core)
        return;
    require_dtype(core, operands[0].start.dtype, OPERATIONS[operation].dtypes);
    const Instruction instruction = instruction_open(core, operands, count, 0, mask);
    const LaneFunction function = function_of(operation, operands[0].start.dtype);
    instruction_map(core, &instruction, &function);
}

void aclshimCoreSequence(const aclshimSite *site, const aclshimVector operands[3],
                         const aclshimMask *mask)
{
    Core *core = core_at(site);
    if (!core)
        return;
    const Instruction instruction = instruction_open(core, operands, 3, 0, mask);
    const aclDataType dtype = operands[0].start.dtype;
    const double first = number_at(dtype, &operands[1].start.at, 0);
    const double step = number_at(dtype, &operands[2].start.at, 0);
    for (int64_t repeat = 0; repeat < instruction.repeats; repeat++) {
        const LaneMask selected = mask_of_repeat(&instruction, repeat);
        const int extent = mask_extent(&selected);
        const int64_t before = repeat * (instruction.elements < 0 ? extent : selected.lanes);
        Repeat lanes = {0};
        for (int lane = 0; lane < extent; lane++)
            number_put(dtype, lanes.bytes, lane, first + step * (double)(before + lane));
        repeat_store(core, &instruction.operands[0], repeat, &selected, &lanes);
    }
}
