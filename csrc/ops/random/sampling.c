/* The top-k and top-p filters of a language model's logits. */
#include <math.h>

#include "ops/random/parameters.h"
#include "ops/sort/rank.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/picks.h"
#include "plan/rows.h"
#include "plan/slots.h"
#include "plans/random.h"
#include "plans/sort.h"

static aclnnStatus check_logits(const Tensor *logits, const Tensor *const *settings, int count)
{
    TRY(check_rank(logits, 2, 2));
    if (logits->shape.dims[1] == 0)
        return shim_fail(RULE_EMPTY_AXIS, "logits has shape %s, and so no token.",
                         shape_text(&logits->shape).chars);
    for (int i = 0; i < count; i++)
        if (settings[i])
            TRY(check_same_shape(settings[i], &(Shape){1, {logits->shape.dims[0]}}));
    return ACLNN_SUCCESS;
}

enum { FILTER_K, FILTER_P }; /* a row's values, and the constants that say which are given */

static void drop_unlikely(double *rising, int64_t length, double dropped_share)
{
    const double peak = rising[length - 1];
    double total = 0;
    double share = 0;
    for (int64_t i = 0; i < length; i++)
        total += exp(rising[i] - peak);
    for (int64_t i = 0; i < length - 1; i++) {
        share += exp(rising[i] - peak) / total;
        if (!(share <= dropped_share))
            return;
        rising[i] = -INFINITY;
    }
}

static void filter_rows(Batch *batch)
{
    for (int64_t row = 0; row < batch->count; row++) {
        const double *rising = batch->sources[0][row];
        double *kept = batch->targets[row];
        const double least = batch->constants[FILTER_K] != 0
                                 ? rising[batch->length - (int64_t)batch->values[FILTER_K][row]]
                                 : -INFINITY;
        for (int64_t i = 0; i < batch->length; i++)
            kept[i] = rising[i] < least ? -INFINITY : rising[i];
        if (batch->constants[FILTER_P] != 0)
            drop_unlikely(kept, batch->length, 1 - batch->values[FILTER_P][row]);
    }
}

aclnnStatus plan_apply_top_k_top_p(Plan *plan, const ApplyTopKTopPArgs *args)
{
    static const RowKernel kernel = {.in_double = filter_rows};
    const Tensor *logits = args->logits;
    Tensor rising = OPEN_SCRATCH;
    Tensor order = OPEN_SCRATCH;
    Picks picks;
    TRY(check_same_dtype(args->p, logits));
    TRY(check_logits(logits, (const Tensor *[]){args->p, args->k}, 2));
    TRY(plan_output(plan, args->out, &logits->shape, logits->dtype));
    if (tensor_count(logits) == 0)
        return ACLNN_SUCCESS;
    if (args->k)
        TRY(plan_parameter_check(plan, args->k, 1, (double)logits->shape.dims[1]));
    TRY(plan_sort(plan, &(SortArgs){logits, true, 1, false, &rising, &order}));
    TRY(plan_rows(plan, &(Rows){&kernel, 1, .inputs = {&rising}, .outputs = {&rising},
                                .value_inputs = {args->k, args->p},
                                .constants = {args->k != NULL, args->p != NULL}}));
    TRY(pick_elements(plan, args->out, 1, &order, false, &picks));
    TRY(plan_copy(plan, logits, args->out)); /* an update reads what it then replaces */
    return plan_updates(plan, args->out, &picks, &rising, COMBINE_REPLACE);
}

enum {
    LOGITS,
    TOP_K,
    TOP_P,
    NOISE,
    MIN_P,
    PICKED,
    KEPT_LOGITS,
    TOKENS,
    CHANCES,
    SCRATCH,
    OPERANDS
};
enum { LARGEST_K = 1024, K_STEP = 8 };

typedef struct {
    int64_t length;
    int64_t largest_k;
    int64_t rank_words;
    double epsilon;
    bool are_logits;
} Sampler;

/* The tokens of one row that are still in the running. */
typedef struct {
    int64_t *tokens;
    double *chances;
    int64_t count;
} Candidates;

/* A row of a dense operand, or null if that is absent. */
static void *row_of(const Job *job, int operand, int64_t row)
{
    const Tensor *tensor = &job->operands[operand];
    const int64_t count = tensor_count(tensor);
    return count > 0
               ? tensor->data + row * (count / tensor->shape.dims[0]) * dtype_size(tensor->dtype)
               : NULL;
}

/* The first of the largest, where NaN wins. */
static int64_t find_largest(const double *values, int64_t count)
{
    int64_t best = 0;
    for (int64_t i = 1; i < count && !isnan(values[best]); i++)
        best = values[i] <= values[best] ? best : i;
    return best;
}

static void find_chances(const Candidates *left, const float *logits, bool are_logits)
{
    for (int64_t i = 0; i < left->count; i++)
        left->chances[i] = logits[left->tokens[i]];
    if (!are_logits)
        return;
    const double peak = left->chances[find_largest(left->chances, left->count)];
    double total = 0;
    for (int64_t i = 0; i < left->count; i++)
        total += left->chances[i] = exp(left->chances[i] - peak);
    for (int64_t i = 0; i < left->count; i++)
        left->chances[i] /= total;
}

static void keep_top_p(Candidates *left, double top_p, bool are_logits)
{
    int64_t count = 1;
    double share = left->chances[0];
    while (top_p > 0 && count < left->count && !(share >= top_p))
        share += left->chances[count++];
    left->count = count;
    if (top_p <= 0 && are_logits)
        left->chances[0] = 1;
}

static void keep_min_p(Candidates *left, double min_p)
{
    const int64_t best = find_largest(left->chances, left->count);
    const double least = left->chances[best] * min_p;
    int64_t count = 0;
    for (int64_t i = 0; i < left->count; i++) {
        if (i == best || (min_p < 1 && !(left->chances[i] < least))) {
            left->tokens[count] = left->tokens[i];
            left->chances[count++] = left->chances[i];
        }
    }
    left->count = count;
}

static Candidates find_candidates(const Job *job, int64_t row, int64_t *slot)
{
    const Sampler *sampler = job->params;
    const float *logits = row_of(job, LOGITS, row);
    const int32_t top_k = *(const int32_t *)row_of(job, TOP_K, row);
    const float top_p = *(const float *)row_of(job, TOP_P, row);
    const float *min_p = row_of(job, MIN_P, row);
    const bool has_k = top_k >= 1 && top_k <= sampler->largest_k;
    int64_t *tokens = slot + sampler->rank_words;
    Candidates left = {tokens, (double *)(tokens + sampler->length),
                       has_k ? top_k : sampler->length};
    const Line line = {(const char *)logits, sizeof *logits, sampler->length, key_format(ACL_FLOAT),
                       .descends = true};
    const int64_t *order = has_k || top_p < 1 ? rank_first(&line, left.count, slot) : NULL;
    for (int64_t i = 0; i < left.count; i++)
        tokens[i] = order ? order[i] : i;
    find_chances(&left, logits, sampler->are_logits);
    if (top_p < 1)
        keep_top_p(&left, top_p, sampler->are_logits);
    if (min_p && *min_p > 0)
        keep_min_p(&left, *min_p);
    return left;
}

static void sample_rows(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Sampler *sampler = job->params;
    for (int64_t row = begin; row < end; row++) {
        const Candidates left = find_candidates(job, row, slot);
        const float *logits = row_of(job, LOGITS, row);
        const float *noise = row_of(job, NOISE, row);
        float *kept = row_of(job, KEPT_LOGITS, row);
        int64_t *tokens = row_of(job, TOKENS, row);
        float *chances = row_of(job, CHANCES, row);
        for (int64_t i = 0; kept && i < sampler->length; i++)
            kept[i] = sampler->are_logits ? -INFINITY : 0;
        for (int64_t i = 0; kept && i < left.count; i++)
            kept[left.tokens[i]] = logits[left.tokens[i]];
        for (int64_t i = 0; tokens && chances && i < sampler->length; i++) {
            tokens[i] = i < left.count ? left.tokens[i] : 0;
            chances[i] = i < left.count ? (float)left.chances[i] : 0;
        }
        for (int64_t i = 0; noise && i < left.count; i++)
            left.chances[i] /= fabsf(noise[i]) + sampler->epsilon;
        ((int64_t *)job->operands[PICKED].data)[row] =
            left.tokens[find_largest(left.chances, left.count)];
    }
}

static void sample(const Job *job)
{
    parallel_slots(job, &job->operands[SCRATCH], job->operands[LOGITS].shape.dims[0], sample_rows);
}

static aclnnStatus plan_sample_outputs(Plan *plan, const SampleTokensArgs *args, Tensor **outputs)
{
    const Shape *shape = &args->logits->shape;
    outputs[PICKED] = args->logitsSelectIdx;
    outputs[KEPT_LOGITS] = args->logitsTopKPSelect;
    outputs[TOKENS] = args->logitsIdx;
    outputs[CHANCES] = args->logitsSortMasked;
    TRY(plan_output(plan, outputs[PICKED], &args->topK->shape, ACL_INT64));
    TRY(plan_output_if(plan, args->isNeedLogits, "logitsTopKPSelect", &outputs[KEPT_LOGITS], shape,
                       ACL_FLOAT));
    TRY(plan_output_if(plan, args->isNeedSampleResult, "logitsIdx", &outputs[TOKENS], shape,
                       ACL_INT64));
    return plan_output_if(plan, args->isNeedSampleResult, "logitsSortMasked", &outputs[CHANCES],
                          shape, ACL_FLOAT);
}

aclnnStatus plan_sample_tokens(Plan *plan, const SampleTokensArgs *args)
{
    const Tensor *noise = args->isNeedSampleResult ? NULL : args->q; /* then it holds seeds */
    const Tensor *const inputs[] = {args->logits, args->topK, args->topP, noise, args->minPs};
    Tensor *outputs[SCRATCH];
    TRY(check_same_dtype(args->topP, args->logits));
    TRY(check_logits(args->logits, (const Tensor *[]){args->topK, args->topP, args->minPs}, 3));
    TRY(check_range("ksMax", args->ksMax, 1, INT64_MAX));
    TRY(check_same_dtype(noise, &(Tensor){.name = "noise", .dtype = ACL_FLOAT}));
    if (noise)
        TRY(check_same_shape(noise, &args->logits->shape));
    TRY(plan_sample_outputs(plan, args, outputs));
    const int64_t rows = args->logits->shape.dims[0];
    const int64_t length = args->logits->shape.dims[1];
    if (rows == 0)
        return ACLNN_SUCCESS;

    const int64_t largest_k =
        min_i64(ceil_div(min_i64(args->ksMax, LARGEST_K), K_STEP) * K_STEP, length);
    const Sampler sampler = {length, largest_k, rank_scratch_words(sizeof(float), length, length),
                             args->eps, args->inputIsLogits};
    Tensor dense[OPERANDS];
    Use uses[OPERANDS];
    for (int i = LOGITS; i < PICKED; i++) {
        uses[i] = (Use)READS(inputs[i] ? &dense[i] : NULL);
        if (inputs[i])
            TRY(plan_dense(plan, inputs[i], i == TOP_K ? ACL_INT32 : ACL_FLOAT, &dense[i]));
    }
    for (int i = PICKED; i < SCRATCH; i++) {
        uses[i] = (Use)WRITES(outputs[i] ? &dense[i] : NULL);
        if (outputs[i])
            TRY(plan_result(plan, outputs[i], outputs[i]->dtype, &dense[i]));
    }
    uses[SCRATCH] = (Use)WRITES(&dense[SCRATCH]);
    TRY(plan_slots(plan, slot_count(rows, length), sampler.rank_words + 2 * length, ACL_INT64,
                   &dense[SCRATCH]));
    TRY(plan_step(plan, &(StepSpec){sample, PARAMS(sampler), .uses = uses, .use_count = OPERANDS}));
    for (int i = PICKED; i < SCRATCH; i++)
        if (outputs[i])
            TRY(plan_copy(plan, &dense[i], outputs[i]));
    return ACLNN_SUCCESS;
}
