/* Operators that draw each element by itself. Element i, in row-major order, gets variate i of the
 * random sequence, so a result depends on neither the threads nor the strides. */
#include <float.h>
#include <math.h>

#include "engine/cursor.h"
#include "ops/random/dropout_mask.h"
#include "ops/random/parameters.h"
#include "ops/random/stored_seed.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plans/random.h"

ISA_DECLARE(MapKernel, leaky_relu_kernel);

enum { MAX_PARAMETERS = 2, STATE = 1 + MAX_PARAMETERS, LARGEST_F16 = 65504 };

typedef struct Distribution Distribution;

/* Elements from `first` on, and their parameters. */
typedef struct {
    int64_t first;
    int64_t count;
    double parameters[MAX_PARAMETERS][TILE];
    union {
        double reals[2 * TILE]; /* two for each complex element */
        float floats[TILE];
        int64_t integers[TILE];
    };
} Batch;

typedef void Sampler(const Distribution *distribution, Batch *batch);

struct Distribution {
    Sampler *sampler;
    PhiloxState rng;
    aclDataType compute_dtype; /* what the sampler writes */
    bool is_wide;              /* its variates have the precision of a double */
    Spread spread;
    bool is_half;
    int64_t least_integer;
    uint64_t integer_count;

    const RandomKernels *kernels;
    int parameter_count;
    Conversion conversions[1 + MAX_PARAMETERS];
};

static void draw_range(const Job *job, int64_t begin, int64_t end)
{
    const Distribution *distribution = job->params;
    Cursor cursors[1 + MAX_PARAMETERS];
    Batch batch;
    for (int i = 0; i <= distribution->parameter_count; i++)
        cursor_start(&cursors[i], &job->operands[i], &distribution->conversions[i], begin);
    for (batch.first = begin; batch.first < end; batch.first += TILE) {
        batch.count = min_i64(TILE, end - batch.first);
        for (int i = 0; i < distribution->parameter_count; i++)
            if (batch.first == begin || !tensor_is_constant(&job->operands[1 + i]))
                cursor_read(&cursors[1 + i], batch.parameters[i], sizeof(double), batch.count);
        distribution->sampler(distribution, &batch);
        cursor_write(&cursors[0], batch.reals, dtype_size(distribution->compute_dtype),
                     batch.count);
    }
}

static void draw(const Job *job)
{
    Distribution seeded = *(const Distribution *)job->params;
    Job inner = *job;
    seeded.rng = rng_from(&job->operands[STATE], seeded.rng);
    inner.params = &seeded;
    parallel_for(&inner, tensor_count(&job->operands[0]), PARALLEL_GRAIN / 2, draw_range);
}

/* The parameters, which may be null, broadcast to the output. */
static aclnnStatus plan_draw(Plan *plan, Distribution *distribution, const Tensor *out,
                             const Tensor *first, const Tensor *second, const Tensor *state)
{
    Tensor operands[1 + MAX_PARAMETERS] = {*out};
    const Use uses[] = {WRITES(out), READS(first ? &operands[1] : NULL),
                        READS(second ? &operands[2] : NULL), READS(state)};
    const int count = second ? 2 : first ? 1 : 0;
    distribution->kernels = ISA_PICK(random_kernels);
    distribution->parameter_count = count;
    distribution->conversions[0] = conversion_between(distribution->compute_dtype, out->dtype);
    for (int i = 1; i <= count; i++) {
        operands[i] = i == 1 ? *first : *second;
        tensor_broadcast(&operands[i], &out->shape);
        distribution->conversions[i] = conversion_between(operands[i].dtype, ACL_DOUBLE);
    }
    return plan_step(plan, &(StepSpec){draw, PARAMS(*distribution), .is_safe_in_place = true,
                                       .uses = uses, .use_count = COUNT_OF(uses)});
}

static void draw_units(const Distribution *distribution, Batch *batch)
{
    distribution->kernels->uniform[distribution->is_wide](distribution->rng, batch->first,
                                                          batch->count, batch->reals);
}

static void sample_uniform(const Distribution *distribution, Batch *batch)
{
    const Spread spread = distribution->spread;
    draw_units(distribution, batch);
    for (int64_t i = 0; i < batch->count; i++)
        batch->reals[i] = spread_at(spread, batch->reals[i]);
}

static void sample_uniform_floats(const Distribution *distribution, Batch *batch)
{
    distribution->kernels->uniform_floats(distribution->rng, batch->first, batch->count,
                                          distribution->spread, distribution->is_half,
                                          batch->floats);
}

static double largest_finite(aclDataType dtype)
{
    switch (dtype) {
    case ACL_FLOAT16: return LARGEST_F16;
    case ACL_BF16: return 0x1.fep127;
    case ACL_FLOAT: return FLT_MAX;
    default: return DBL_MAX;
    }
}

/* From `from` up to `to`, which no value reaches even by rounding. */
static aclnnStatus make_uniform(PhiloxState rng, const char *const names[2], double from, double to,
                                aclDataType dtype, Distribution *uniform)
{
    const aclDataType real = dtype_kind(dtype) == KIND_FLOAT ? dtype : ACL_DOUBLE;
    const double largest = largest_finite(real);
    TRY(check_real_range(names[0], from, -largest, largest));
    TRY(check_real_range(names[1], to, from, fmin(largest, from + DBL_MAX)));
    *uniform = (Distribution){sample_uniform,
                              rng,
                              ACL_DOUBLE,
                              dtype_size(dtype) == 8,
                              .spread = {from, to - from, fmax(largest_below(real, to), from)},
                              .is_half = dtype_is_half(dtype)};
    return ACLNN_SUCCESS;
}

aclnnStatus plan_uniform_from(Plan *plan, const InplaceUniformArgs *args, const Tensor *state)
{
    Distribution uniform;
    TRY(make_uniform(RNG_OF(args), (const char *[]){"from", "to"}, args->from, args->to,
                     args->selfRef->dtype, &uniform));
    if (uniform.is_half || args->selfRef->dtype == ACL_FLOAT) {
        uniform.sampler = sample_uniform_floats;
        uniform.compute_dtype = ACL_FLOAT;
    }
    return plan_draw(plan, &uniform, args->selfRef, NULL, NULL, state);
}

aclnnStatus plan_inplace_uniform(Plan *plan, const InplaceUniformArgs *args)
{
    return plan_uniform_from(plan, args, NULL);
}

static void sample_slopes(const Distribution *distribution, Batch *batch)
{
    sample_uniform(distribution, batch);
    for (int64_t i = 0; i < batch->count; i++)
        batch->reals[i] = batch->parameters[0][i] <= 0 ? batch->reals[i] : 1;
}

aclnnStatus plan_r_relu_with_noise(Plan *plan, const RReluWithNoiseArgs *args)
{
    const Tensor *self = args->self;
    const double lower = creal(scalar_value(args->lower));
    const double upper = creal(scalar_value(args->upper));
    Distribution slopes;
    Tensor slope;
    TRY(check_not_complex(args->lower, self->dtype));
    TRY(check_not_complex(args->upper, self->dtype));
    TRY(make_uniform(RNG_OF(args), (const char *[]){"lower", "upper"}, lower, upper, self->dtype,
                     &slopes));
    TRY(check_same_dtype(args->noise, self));
    if (args->training) {
        slopes.sampler = sample_slopes;
        TRY(check_same_shape(args->noise, &self->shape));
        TRY(plan_scratch(plan, &self->shape, self->dtype, &slope));
        TRY(plan_draw(plan, &slopes, &slope, self, NULL, NULL));
        TRY(plan_copy(plan, &slope, args->noise));
    } else {
        TRY(plan_real_scalar(plan, "slope", (lower + upper) / 2, &slope));
    }
    return plan_elementwise_in(plan, &(Map){ISA_PICK(leaky_relu_kernel), 2, {self, &slope}},
                               self->dtype, args->out);
}

static void sample_bernoulli(const Distribution *distribution, Batch *batch)
{
    uint32_t words[TILE];
    distribution->kernels->words(distribution->rng, batch->first, batch->count, words);
    for (int64_t i = 0; i < batch->count; i++)
        batch->reals[i] = words[i] >> 1 >= keep_threshold(batch->parameters[0][i]);
}

aclnnStatus plan_bernoulli_tensor(Plan *plan, const BernoulliTensorArgs *args)
{
    TRY(check_broadcast_to(args->prob, args->self));
    TRY(plan_parameter_check(plan, args->prob, 0, 1));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    Distribution bernoulli = {sample_bernoulli, RNG_OF(args), .compute_dtype = ACL_DOUBLE};
    return plan_draw(plan, &bernoulli, args->out, args->prob, NULL, NULL);
}

static void sample_normal(const Distribution *distribution, Batch *batch)
{
    distribution->kernels->normal[distribution->is_wide](distribution->rng, batch->first,
                                                         batch->count, batch->reals);
    for (int64_t i = 0; i < batch->count; i++)
        batch->reals[i] = batch->parameters[0][i] + batch->parameters[1][i] * batch->reals[i];
}

/* As in PyTorch, each part gets the mean, and half of the variance. */
static void sample_complex_normal(const Distribution *distribution, Batch *batch)
{
    const int64_t parts = 2 * batch->count;
    for (int64_t at = 0; at < parts; at += TILE)
        distribution->kernels->normal[distribution->is_wide](
            distribution->rng, 2 * batch->first + at, min_i64(TILE, parts - at), batch->reals + at);
    for (int64_t i = 0; i < parts; i++)
        batch->reals[i] =
            batch->parameters[0][i / 2] + M_SQRT1_2 * batch->parameters[1][i / 2] * batch->reals[i];
}

static aclnnStatus plan_normal(Plan *plan, PhiloxState rng, const Tensor *mean, const Tensor *std,
                               const Tensor *out, const Tensor *state)
{
    const bool is_complex = dtype_kind(out->dtype) == KIND_COMPLEX;
    Distribution normal = {is_complex ? sample_complex_normal : sample_normal, rng,
                           .compute_dtype = is_complex ? ACL_COMPLEX128 : ACL_DOUBLE,
                           .is_wide = dtype_size(out->dtype) == (is_complex ? 16 : 8)};
    TRY(plan_parameter_check(plan, std, 0, INFINITY));
    return plan_draw(plan, &normal, out, mean, std, state);
}

aclnnStatus plan_normal_tensor_tensor(Plan *plan, const NormalTensorTensorArgs *args)
{
    Shape shape;
    TRY(check_broadcast((const Tensor *[]){args->mean, args->std}, 2, &shape));
    TRY(plan_output(plan, args->out, &shape,
                    args->mean->is_scalar ? args->std->dtype : args->mean->dtype));
    return plan_normal(plan, RNG_OF(args), args->mean, args->std, args->out, NULL);
}

aclnnStatus plan_normal_from(Plan *plan, const InplaceNormalArgs *args, const Tensor *state)
{
    Tensor mean;
    Tensor std;
    TRY(plan_real_scalar(plan, "mean", args->mean, &mean));
    TRY(plan_real_scalar(plan, "std", args->std, &std));
    return plan_normal(plan, RNG_OF(args), &mean, &std, args->selfRef, state);
}

aclnnStatus plan_inplace_normal(Plan *plan, const InplaceNormalArgs *args)
{
    return plan_normal_from(plan, args, NULL);
}

/* Scaling 64 bits to the range favours no value by more than 2^-64. */
static void sample_integers(const Distribution *distribution, Batch *batch)
{
    uint32_t words[2 * TILE];
    distribution->kernels->words(distribution->rng, 2 * batch->first, 2 * batch->count, words);
    for (int64_t i = 0; i < batch->count; i++) {
        const unsigned __int128 scaled =
            (unsigned __int128)philox_pair(&words[2 * i]) * distribution->integer_count;
        batch->integers[i] =
            (int64_t)((uint64_t)distribution->least_integer + (uint64_t)(scaled >> 64));
    }
}

/* Past its last gapless integer, a floating dtype would round the ends of a range out of it.
 * `sign` is 1 for the upper end, and -1 for the lower. */
static int64_t held_inwards(aclDataType dtype, int64_t bound, int sign)
{
    double held = rounded_to(dtype, (double)bound);
    if (sign * ((long double)held - (long double)bound) > 0)
        held = sign * largest_below(dtype, sign * held);
    return held >= 0x1p63 ? INT64_MAX : (int64_t)held;
}

aclnnStatus plan_random_from(Plan *plan, const InplaceRandomArgs *args, const Tensor *state)
{
    const aclDataType dtype = args->selfRef->dtype;
    const bool is_float = dtype_kind(dtype) == KIND_FLOAT;
    const IntegerRange allowed = dtype == ACL_FLOAT16
                                     ? (IntegerRange){-LARGEST_F16, LARGEST_F16}
                                     : whole_numbers_of(is_float ? ACL_INT64 : dtype);
    if (args->from >= args->to || args->from < allowed.lowest || args->to - 1 > allowed.highest)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "from is %" PRId64 " and to is %" PRId64 ", expected %" PRId64
                         " <= from <= to - 1 <= %" PRId64 " for %s.",
                         args->from, args->to, allowed.lowest, allowed.highest, dtype_name(dtype));
    const int64_t least = is_float ? held_inwards(dtype, args->from, -1) : args->from;
    const int64_t most = is_float ? held_inwards(dtype, args->to - 1, 1) : args->to - 1;
    if (least > most)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "%s has no value from %" PRId64 " up to %" PRId64 ".", dtype_name(dtype),
                         args->from, args->to);
    Distribution integers = {sample_integers, RNG_OF(args), ACL_INT64, .least_integer = least,
                             .integer_count = (uint64_t)most - (uint64_t)least + 1};
    return plan_draw(plan, &integers, args->selfRef, NULL, NULL, state);
}

aclnnStatus plan_inplace_random(Plan *plan, const InplaceRandomArgs *args)
{
    return plan_random_from(plan, args, NULL);
}
