/* The gated delta rule. A unit of work is one value head, which takes the sequences in turn. */
#include <math.h>

#include "engine/matrix.h"
#include "plan/elementwise.h"
#include "plan/indices.h"
#include "plan/slots.h"
#include "plans/attention.h"

/* The inputs from QUERY to CHANNEL_GATE are dense FLOAT, and the next three dense INT64. */
enum { OUT, STATE, QUERY, KEY, VALUE, BETA, GATE, CHANNEL_GATE, LENGTHS, ACCEPTED, PLACES, SLOTS };

typedef struct {
    float scale;
    Conversion to_float;
    Conversion from_float;
} Rules;

static const float *row_of(const Job *job, int operand, int64_t token, int64_t head)
{
    const Tensor *tensor = &job->operands[operand];
    const int64_t group = job->operands[VALUE].shape.dims[1] / max_i64(tensor->shape.dims[1], 1);
    return tensor->data ? (const float *)tensor->data + token * tensor->strides[0] +
                              head / group * tensor->strides[1]
                        : NULL;
}

static void take_token(const Job *job, int64_t token, int64_t head, Matrix state, float *decays)
{
    const float *query = row_of(job, QUERY, token, head);
    const float *key = row_of(job, KEY, token, head);
    const float *value = row_of(job, VALUE, token, head);
    const float *beta = row_of(job, BETA, token, head);
    const float *gate = row_of(job, GATE, token, head);
    const float *channel_gates = row_of(job, CHANNEL_GATE, token, head);
    float *out = (float *)row_of(job, OUT, token, head);
    for (int64_t i = 0; i < state.columns; i++)
        decays[i] = expf((gate ? *gate : 0) + (channel_gates ? channel_gates[i] : 0));
    for (int64_t channel = 0; channel < state.rows; channel++) {
        float *row = (float *)state.data + channel * state.columns;
        double recalled = 0;
        double read = 0;
        for (int64_t i = 0; i < state.columns; i++) {
            row[i] *= decays[i];
            recalled += (double)row[i] * key[i];
        }
        const float correction = (beta ? *beta : 1) * (float)(value[channel] - recalled);
        for (int64_t i = 0; i < state.columns; i++) {
            row[i] += correction * key[i];
            read += (double)row[i] * query[i];
        }
        out[channel] = (float)(read * ((const Rules *)job->params)->scale);
    }
}

static int64_t accepted_in(const Job *job, int64_t sequence)
{
    const int64_t *accepted = (const int64_t *)job->operands[ACCEPTED].data;
    return accepted ? accepted[sequence] : 1;
}

static void run_heads(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Rules *rules = job->params;
    const Tensor *states = &job->operands[STATE];
    const int64_t *dims = states->shape.dims;
    const int64_t *lengths = (const int64_t *)job->operands[LENGTHS].data;
    const int64_t *places = (const int64_t *)job->operands[PLACES].data;
    const Matrix state = matrix_dense(slot, ACL_FLOAT, dims[2], dims[3]);
    for (int64_t head = begin; head < end; head++)
        for (int64_t sequence = 0, token = 0; token < job->operands[OUT].shape.dims[0];
             sequence++) {
            const int64_t start = places[token + accepted_in(job, sequence) - 1];
            matrix_read(state, &rules->to_float, matrix_at(states, start * dims[1] + head));
            for (const int64_t last = token + lengths[sequence]; token < last; token++) {
                take_token(job, token, head, state, (float *)slot + dims[2] * dims[3]);
                matrix_write(matrix_at(states, places[token] * dims[1] + head), &rules->from_float,
                             state);
            }
        }
}

static void run(const Job *job)
{
    const int64_t *lengths = (const int64_t *)job->operands[LENGTHS].data;
    const int64_t count = tensor_count(&job->operands[LENGTHS]);
    int64_t left = job->operands[OUT].shape.dims[0];
    for (int64_t i = 0; i < count; left -= lengths[i++]) {
        const int64_t accepted = accepted_in(job, i);
        if (accepted >= 1 && accepted <= lengths[i] &&
            (i == count - 1 ? lengths[i] == left : lengths[i] < left))
            continue;
        job->fault->rule = RULE_INDEX_RANGE;
        text_add(&job->fault->message,
                 "Sequence %" PRId64 " of %" PRId64 " has %" PRId64 " tokens, with %" PRId64
                 " accepted, and %" PRId64 " are left in query.",
                 i, count, lengths[i], accepted, left);
        return;
    }
    parallel_slots(job, &job->operands[SLOTS], job->operands[OUT].shape.dims[1], run_heads);
}

static aclnnStatus check_shapes(const DeltaRuleArgs *args)
{
    if (!args->actualSeqLengths || !args->ssmStateIndices)
        return shim_fail(RULE_NULL_ARGUMENT, "%s is null.",
                         args->actualSeqLengths ? "ssmStateIndices" : "actualSeqLengths");
    TRY(check_rank(args->query, 3, 3));
    TRY(check_rank(args->value, 3, 3));
    TRY(check_rank(args->stateRef, 4, 4));
    TRY(check_rank(args->actualSeqLengths, 1, 1));
    const int64_t *query = args->query->shape.dims;
    const int64_t tokens = query[0];
    const int64_t heads = args->value->shape.dims[1];
    const int64_t width = args->value->shape.dims[2];
    if (query[1] == 0 || heads % query[1] != 0)
        return shim_fail(RULE_HEAD_COUNT,
                         "value has %" PRId64 " heads, expected a multiple of query's %" PRId64 ".",
                         heads, query[1]);
    if (tokens > 0 && (query[2] == 0 || tensor_count(args->actualSeqLengths) == 0))
        return shim_fail(RULE_EMPTY_AXIS, "query has tokens, and no channels or no sequences.");
    const struct {
        const Tensor *tensor;
        Shape shape;
    } expected[] = {{args->key, args->query->shape},
                    {args->value, {3, {tokens, heads, width}}},
                    {args->stateRef, {4, {args->stateRef->shape.dims[0], heads, width, query[2]}}},
                    {args->beta, {2, {tokens, heads}}},
                    {args->g, {2, {tokens, heads}}},
                    {args->gk, {3, {tokens, heads, query[2]}}},
                    {args->ssmStateIndices, {1, {tokens}}},
                    {args->numAcceptedTokens, args->actualSeqLengths->shape}};
    for (int i = 0; i < COUNT_OF(expected); i++)
        if (expected[i].tensor)
            TRY(check_same_shape(expected[i].tensor, &expected[i].shape));
    return ACLNN_SUCCESS;
}

aclnnStatus plan_delta_rule(Plan *plan, const DeltaRuleArgs *args)
{
    TRY(check_shapes(args));
    TRY(plan_output(plan, args->out, &args->value->shape, args->value->dtype));
    if (tensor_count(args->out) == 0)
        return ACLNN_SUCCESS;
    const Tensor *const inputs[] = {[QUERY] = args->query,
                                    args->key,
                                    args->value,
                                    args->beta,
                                    args->g,
                                    args->gk,
                                    args->actualSeqLengths,
                                    args->numAcceptedTokens};
    const int64_t *states = args->stateRef->shape.dims;
    Tensor operands[SLOTS + 1];
    Use uses[SLOTS + 1];
    uses[OUT] = (Use)WRITES(&operands[OUT]);
    uses[STATE] = (Use)UPDATES(args->stateRef);
    uses[PLACES] = (Use)READS(&operands[PLACES]);
    uses[SLOTS] = (Use)WRITES(&operands[SLOTS]);
    for (int i = QUERY; i <= ACCEPTED; i++) {
        uses[i] = (Use)READS(inputs[i] ? &operands[i] : NULL);
        if (inputs[i])
            TRY(plan_dense(plan, inputs[i], i < LENGTHS ? ACL_FLOAT : ACL_INT64, &operands[i]));
    }
    TRY(plan_indices(plan, args->ssmStateIndices, (IndexRange){.extent = states[0]},
                     &operands[PLACES]));
    TRY(plan_result(plan, args->out, ACL_FLOAT, &operands[OUT]));
    const int64_t size = (states[2] + 1) * states[3];
    TRY(plan_slots(plan, slot_count(states[1], size * min_i64(args->out->shape.dims[0], 1024)),
                   size, ACL_FLOAT, &operands[SLOTS]));
    const aclDataType dtype = args->stateRef->dtype;
    const Rules rules = {(float)args->scaleValue, conversion_between(dtype, ACL_FLOAT),
                         conversion_between(ACL_FLOAT, dtype)};
    TRY(plan_step(plan,
                  &(StepSpec){run, PARAMS(rules), .uses = uses, .use_count = COUNT_OF(uses)}));
    return plan_copy(plan, &operands[OUT], args->out);
}
