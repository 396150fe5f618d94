/* Random choices of positions: permutations, and samples by weight. */
#include <float.h>
#include <math.h>

#include "engine/cursor.h"
#include "engine/isa.h"
#include "ops/random/kernels.h"
#include "ops/random/parameters.h"
#include "ops/random/stored_seed.h"
#include "ops/sort/rank.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plan/slots.h"
#include "plans/random.h"

ISA_DECLARE(RandomKernels, random_kernels);

static uint64_t pair_at(const PhiloxState *rng, int64_t index)
{
    const PhiloxBlock block = philox_block(*rng, (uint64_t)index / 2);
    return philox_pair(&block.words[index % 2 * 2]);
}

/* Fisher and Yates's shuffle, in the form that fills the array as it goes. */
static void shuffle(const Job *job)
{
    int64_t *order = (int64_t *)job->operands[0].data;
    const int64_t count = tensor_count(&job->operands[0]);
    for (int64_t i = 0; i < count; i++) {
        const int64_t place =
            (int64_t)((unsigned __int128)pair_at(job->params, i) * (uint64_t)(i + 1) >> 64);
        order[i] = place < i ? order[place] : i;
        order[place] = i;
    }
}

aclnnStatus plan_randperm(Plan *plan, const RandpermArgs *args)
{
    const aclDataType dtype = dtype_or(args->out, ACL_INT64);
    const PhiloxState rng = RNG_OF(args);
    Tensor order;
    TRY(check_range("n", args->n, 0, min_i64(whole_numbers_of(dtype).highest, MAX_ELEMENTS) + 1));
    TRY(plan_output(plan, args->out, &(Shape){1, {args->n}}, dtype));
    TRY(plan_result(plan, args->out, ACL_INT64, &order));
    TRY(plan_step(plan, &(StepSpec){shuffle, PARAMS(rng), USES(WRITES(&order))}));
    return plan_copy(plan, &order, args->out);
}

enum { OUT, WEIGHTS, PEAKS, SCRATCH, STATE };

typedef struct {
    PhiloxState rng;
    int64_t categories;
    int64_t samples;
    bool replaces;
    Conversion load;
    Variates *uniform;
} Sampling;

enum { UNITS = TILE - BLOCK };

/* Up to UNITS uniform variates, from any place in the stream. */
static const double *draw_units(const Sampling *sampling, int64_t first, int64_t count,
                                double tile[TILE])
{
    const int64_t skipped = first % BLOCK;
    sampling->uniform(sampling->rng, first - skipped, skipped + count, tile);
    return tile + skipped;
}

static int64_t first_to_reach(const double *rising, int64_t count, double share)
{
    int64_t low = 0;
    for (; count > 1; count -= count / 2)
        low += count / 2 & -(int64_t)(rising[low + count / 2 - 1] < share);
    return low;
}

/* Each sample is the first category whose running sum passes a uniform share of the total. */
static void sample_with_replacement(const Sampling *sampling, int64_t row, double peak,
                                    double *weights, Walk *out)
{
    const int64_t categories = sampling->categories;
    double total = 0;
    for (int64_t i = 0; i < categories; i++)
        weights[i] /= peak; /* so that the total cannot overflow */
    for (int64_t i = 0; i < categories; i++)
        weights[i] = total += weights[i];
    for (int64_t at = 0; at < sampling->samples; at += UNITS) {
        double tile[TILE];
        int64_t picks[UNITS];
        const int64_t count = min_i64(sampling->samples - at, UNITS);
        const double *units = draw_units(sampling, row * sampling->samples + at, count, tile);
        for (int64_t i = 0; i < count; i++)
            picks[i] = first_to_reach(weights, categories, total * units[i]);
        walk_write(out, picks, count);
    }
}

/* A time by which enough categories have surely arrived, or else infinity. The wait for a variate u
 * is -ln(u) / weight, and -ln(u) lies between 1 - u and (1 - u) / u. */
static double find_deadline(const Sampling *sampling, int64_t row, double peak,
                            const double *weights)
{
    const int64_t categories = sampling->categories;
    double total = 0;
    for (int64_t i = 0; i < categories; i++)
        total += weights[i] / peak;
    const double deadline = (double)(2 * sampling->samples + 16) / total / peak;
    int64_t arrived = 0;
    for (int64_t at = 0; at < categories && arrived < sampling->samples; at += UNITS) {
        double tile[TILE];
        const int64_t count = min_i64(categories - at, UNITS);
        const double *units = draw_units(sampling, row * categories + at, count, tile);
        for (int64_t i = 0; i < count; i++)
            arrived += 1 - units[i] < 0.999 * units[i] * (deadline * weights[at + i]);
    }
    return arrived >= sampling->samples ? deadline : INFINITY;
}

/* Each category waits an exponential time with its weight as the rate, and the first to arrive are
 * a sample in order. The keys are logarithms, so that no weight overflows. */
static void sample_without_replacement(const Sampling *sampling, int64_t row, double peak,
                                       double *weights, Walk *out)
{
    const int64_t categories = sampling->categories;
    const double deadline = find_deadline(sampling, row, peak, weights);
    for (int64_t at = 0; at < categories; at += UNITS) {
        double tile[TILE];
        double *keys = weights + at;
        const int64_t count = min_i64(categories - at, UNITS);
        const double *units = draw_units(sampling, row * categories + at, count, tile);
        for (int64_t i = 0; i < count; i++)
            keys[i] =
                1 - units[i] > deadline * keys[i] ? INFINITY : log(-log(units[i])) - log(keys[i]);
    }
    const Line line = {(char *)weights, sizeof(double), categories, key_format(ACL_DOUBLE), false};
    walk_write(out, rank_first(&line, sampling->samples, weights + round_up((size_t)categories, 2)),
               sampling->samples);
}

static void sample_rows(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Sampling *sampling = job->params;
    const double *peaks = (const double *)job->operands[PEAKS].data;
    Cursor weights;
    Walk out;
    cursor_start(&weights, &job->operands[WEIGHTS], &sampling->load, begin * sampling->categories);
    walk_start(&out, &job->operands[OUT], begin * sampling->samples);
    for (int64_t row = begin; row < end; row++) {
        cursor_read(&weights, slot, sizeof(double), sampling->categories);
        if (sampling->replaces)
            sample_with_replacement(sampling, row, peaks[row], slot, &out);
        else
            sample_without_replacement(sampling, row, peaks[row], slot, &out);
    }
}

static void sample(const Job *job)
{
    const double *peaks = (const double *)job->operands[PEAKS].data;
    const int64_t rows = tensor_count(&job->operands[PEAKS]);
    for (int64_t row = 0; row < rows; row++) {
        if (peaks[row] == 0) {
            job->fault->rule = RULE_DISTRIBUTION_INVALID;
            text_add(&job->fault->message, "Every weight in row %" PRId64 " of self is 0.", row);
            return;
        }
    }
    Sampling seeded = *(const Sampling *)job->params;
    Job inner = *job;
    seeded.rng = rng_from(&job->operands[STATE], seeded.rng);
    inner.params = &seeded;
    parallel_slots(&inner, &job->operands[SCRATCH], rows, sample_rows);
}

aclnnStatus plan_multinomial_from(Plan *plan, const MultinomialArgs *args, const Tensor *state)
{
    const Tensor *self = args->self;
    TRY(check_rank(self, 1, 2));
    const int axis = self->shape.rank - 1;
    const int64_t categories = self->shape.dims[axis];
    if (categories == 0)
        return shim_fail(RULE_EMPTY_AXIS, "self has shape %s, and so no category to draw.",
                         shape_text(&self->shape).chars);
    TRY(check_range("numsamples", args->numsamples, 1,
                    args->replacement ? MAX_ELEMENTS : categories));
    Shape shape = self->shape;
    shape.dims[axis] = args->numsamples;
    TRY(plan_output(plan, args->out, &shape, ACL_INT64));
    const int64_t rows = tensor_count(self) / categories;
    if (rows == 0)
        return ACLNN_SUCCESS;

    const Sampling sampling = {RNG_OF(args),
                               categories,
                               args->numsamples,
                               args->replacement || args->numsamples == 1,
                               conversion_between(self->dtype, ACL_DOUBLE),
                               ISA_PICK(random_kernels)->uniform[1]};
    const int64_t ranking =
        sampling.replaces ? 0 : rank_scratch_words(sizeof(double), categories, sampling.samples);
    Tensor peaks;
    Tensor slots;
    TRY(plan_parameter_check(plan, self, 0, DBL_MAX));
    TRY(plan_scratch(plan, &(Shape){1, {rows}}, ACL_DOUBLE, &peaks));
    TRY(plan_reduce(plan, REDUCE_MAX, self, AXIS(axis), &peaks));
    TRY(plan_slots(plan, slot_count(rows, categories + sampling.samples), categories + 1 + ranking,
                   ACL_DOUBLE, &slots));
    return plan_step(plan, &(StepSpec){sample, PARAMS(sampling),
                                       USES(WRITES(args->out), READS(self), READS(&peaks),
                                            WRITES(&slots), READS(state))});
}

aclnnStatus plan_multinomial(Plan *plan, const MultinomialArgs *args)
{
    return plan_multinomial_from(plan, args, NULL);
}
