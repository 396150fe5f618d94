/* Connectionist temporal classification. A sample's states are its labels with a blank on each side
 * of every one, and alpha and beta are the log-probabilities of the paths up to and from a state.
 */
#include <math.h>

#include "ops/loss/log_space.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/slots.h"
#include "plans/loss.h"

/* All are dense. The last three are the backward step's. */
enum { SPANS, LABELS, LOG_PROBS, LOSSES, ALPHAS, GRADIENTS, OUT, BETAS };

typedef struct {
    int64_t steps;
    int64_t first_label;
    int64_t label_count;
} Span;

typedef struct {
    int64_t steps;
    int64_t samples;
    int64_t classes;
    int64_t width; /* of a row of alphas */
    int64_t blank;
    bool zeroes_infinity;
    const LogSpaceLoops *loops;
} Ctc;

typedef struct {
    const int64_t *labels;
    int64_t steps;
    int64_t states;
    int64_t blank;
} Sample;

static double *doubles(const Job *job, int operand, int64_t index)
{
    return (double *)job->operands[operand].data + index;
}

static Sample sample_at(const Job *job, int64_t index)
{
    const Span span = ((const Span *)job->operands[SPANS].data)[index];
    const int64_t *labels = (const int64_t *)job->operands[LABELS].data;
    return (Sample){span.label_count > 0 ? labels + span.first_label : NULL, span.steps,
                    2 * span.label_count + 1, ((const Ctc *)job->params)->blank};
}

static int64_t class_of(const Sample *sample, int64_t state)
{
    return state % 2 == 1 && sample->labels ? sample->labels[state / 2] : sample->blank;
}

/* What reaches the states from `begin` on from the neighbouring step's row, going forward (-1) or
 * back (1). A path may pass over a blank between two different labels. */
static void find_inflows(const Ctc *ctc, Sample sample, const double *row, int64_t direction,
                         int64_t begin, double *inflows)
{
    LogTerms run;
    for (int64_t first = begin; first < sample.states; first += LOG_RUN) {
        const int64_t count = min_i64(LOG_RUN, sample.states - first);
        for (int64_t i = 0; i < count; i++) {
            const int64_t near = first + i + direction;
            const int64_t far = near + direction;
            const bool skips = far % 2 == 1 && far < sample.states &&
                               class_of(&sample, far) != class_of(&sample, first + i);
            run.terms[0][i] = row[first + i];
            run.terms[1][i] = near >= 0 && near < sample.states ? row[near] : -INFINITY;
            run.terms[2][i] = skips ? row[far] : -INFINITY;
        }
        ctc->loops->add(&run, count);
        memcpy(inflows + (first - begin), run.terms[0], (size_t)count * sizeof *inflows);
    }
}

/* Padding past a sample's length may hold anything, so plan_indices cannot judge the targets. */
static void check_labels(const Job *job)
{
    const Ctc *ctc = job->params;
    for (int64_t n = 0; n < ctc->samples; n++) {
        const Sample sample = sample_at(job, n);
        for (int64_t state = 1; state < sample.states; state += 2) {
            const int64_t label = class_of(&sample, state);
            if (label >= 0 && label < ctc->classes)
                continue;
            job->fault->rule = RULE_INDEX_RANGE;
            text_add(&job->fault->message,
                     "Index %" PRId64 " out of range[0 %" PRId64 ")! It is in sample %" PRId64
                     " of targets.",
                     label, ctc->classes, n);
            return;
        }
    }
}

static void forward_samples(const Job *job, int64_t begin, int64_t end)
{
    const Ctc *ctc = job->params;
    for (int64_t n = begin; n < end; n++) {
        const Sample sample = sample_at(job, n);
        double likelihood = sample.states == 1 ? 0 : -INFINITY;
        for (int64_t t = 0; t < ctc->steps; t++) {
            const double *log_probs =
                doubles(job, LOG_PROBS, (t * ctc->samples + n) * ctc->classes);
            double *alpha = doubles(job, ALPHAS, (n * ctc->steps + t) * ctc->width);
            const int64_t reached = t >= sample.steps ? 0
                                    : t > 0           ? sample.states
                                                      : min_i64(sample.states, 2);
            if (t > 0 && reached > 0)
                find_inflows(ctc, sample, alpha - ctc->width, -1, 0, alpha);
            for (int64_t state = 0; state < reached; state++)
                alpha[state] = log_probs[class_of(&sample, state)] + (t > 0 ? alpha[state] : 0);
            for (int64_t state = reached; state < ctc->width; state++)
                alpha[state] = -INFINITY;
            if (t == sample.steps - 1)
                find_inflows(ctc, sample, alpha, -1, sample.states - 1, &likelihood);
        }
        *doubles(job, LOSSES, n) = -likelihood;
    }
}

static void ctc_forward(const Job *job)
{
    const Ctc *ctc = job->params;
    parallel_for(job, ctc->samples, rows_per_piece(ctc->steps * ctc->width), forward_samples);
}

/* Adds each state's share of all paths to its class. */
static void add_paths(const Ctc *ctc, Sample sample, const double *alpha, const double *beta,
                      double loss, double *shares)
{
    LogTerms run;
    for (int64_t first = 0; first < sample.states; first += LOG_RUN) {
        const int64_t count = min_i64(LOG_RUN, sample.states - first);
        for (int64_t i = 0; i < count; i++)
            run.terms[0][i] = alpha[first + i] + beta[first + i] + loss;
        ctc->loops->exponentiate(&run, count);
        for (int64_t i = 0; i < count; i++)
            shares[class_of(&sample, first + i)] += run.terms[0][i];
    }
}

static void subtract_from_probabilities(const Ctc *ctc, const double *log_probs, double factor,
                                        double *shares)
{
    LogTerms run;
    for (int64_t first = 0; first < ctc->classes; first += LOG_RUN) {
        const int64_t count = min_i64(LOG_RUN, ctc->classes - first);
        memcpy(run.terms[0], log_probs + first, (size_t)count * sizeof *log_probs);
        ctc->loops->exponentiate(&run, count);
        for (int64_t i = 0; i < count; i++)
            shares[first + i] = (run.terms[0][i] - shares[first + i]) * factor;
    }
}

/* Here beta leaves out its own step's probability, so that alpha + beta is a whole path's. */
static void backward_sample(const Job *job, int64_t n, double *beta, double *later)
{
    const Ctc *ctc = job->params;
    const Sample sample = sample_at(job, n);
    const double loss = *doubles(job, LOSSES, n);
    const double gradient = *doubles(job, GRADIENTS, n);
    for (int64_t t = ctc->steps - 1; t >= 0; t--) {
        const int64_t at = (t * ctc->samples + n) * ctc->classes;
        const double *log_probs = doubles(job, LOG_PROBS, at);
        const double *alpha = doubles(job, ALPHAS, (n * ctc->steps + t) * ctc->width);
        double *out = memset(doubles(job, OUT, at), 0, (size_t)ctc->classes * sizeof *out);
        if (t >= sample.steps || (ctc->zeroes_infinity && loss == INFINITY))
            continue;
        if (t < sample.steps - 1)
            find_inflows(ctc, sample, later, 1, 0, beta);
        for (int64_t state = 0; t == sample.steps - 1 && state < sample.states; state++)
            beta[state] = state >= sample.states - 2 ? 0 : -INFINITY;
        for (int64_t state = 0; state < sample.states; state++)
            later[state] = beta[state] + log_probs[class_of(&sample, state)];
        add_paths(ctc, sample, alpha, beta, loss, out);
        subtract_from_probabilities(ctc, log_probs, loss == INFINITY ? NAN : gradient, out);
    }
}

static void backward_samples(const Job *job, void *slot, int64_t begin, int64_t end)
{
    for (int64_t n = begin; n < end; n++)
        backward_sample(job, n, slot, (double *)slot + ((const Ctc *)job->params)->width);
}

static void ctc_backward(const Job *job)
{
    parallel_slots(job, &job->operands[BETAS], ((const Ctc *)job->params)->samples,
                   backward_samples);
}

/* Targets are padded rows, or all samples' labels end to end. Sets the least width. */
static aclnnStatus plan_spans(Plan *plan, const CtcLossArgs *args, Ctc *ctc, Tensor *spans)
{
    const Shape *targets = &args->targets->shape;
    TRY(check_rank(args->targets, 1, 2));
    if (args->inputLengths.length != ctc->samples || args->targetlengths.length != ctc->samples)
        return shim_fail(RULE_ARRAY_LENGTH,
                         "There are %" PRId64 " input lengths and %" PRId64
                         " target lengths, expected %" PRId64 " of each.",
                         args->inputLengths.length, args->targetlengths.length, ctc->samples);
    Span *values = plan_alloc(plan, (size_t)ctc->samples * sizeof *values);
    if (!values)
        return OUT_OF_MEMORY;
    const bool is_padded = targets->rank == 2;
    const int64_t capacity = targets->dims[is_padded];
    int64_t first = 0;
    ctc->width = 1;
    for (int64_t n = 0; n < ctc->samples; n++) {
        values[n] = (Span){args->inputLengths.values[n], first, args->targetlengths.values[n]};
        TRY(check_range("An input length", values[n].steps, 0, ctc->steps));
        TRY(check_range("A target length", values[n].label_count, 0,
                        is_padded ? capacity : capacity - first));
        ctc->width = max_i64(ctc->width, 2 * values[n].label_count + 1);
        if (is_padded && n == 0)
            TRY(check_same_shape(args->targets, &(Shape){2, {ctc->samples, capacity}}));
        first += is_padded ? capacity : values[n].label_count;
    }
    if (!is_padded)
        TRY(check_same_shape(args->targets, &(Shape){1, {first}}));
    return plan_constants(plan, "lengths", (IntArray){(int64_t *)values, 3 * ctc->samples}, spans);
}

/* Checks what both directions take, and fills in the operands up to the log-probabilities. */
static aclnnStatus plan_inputs(Plan *plan, const CtcLossArgs *args, const Tensor *alphas, Ctc *ctc,
                               Tensor *operands)
{
    const Shape *shape = &args->logProbs->shape;
    TRY(check_rank(args->logProbs, 2, 3));
    *ctc = (Ctc){shape->dims[0],
                 shape->rank == 3 ? shape->dims[1] : 1,
                 shape->dims[shape->rank - 1],
                 .blank = args->blank,
                 .zeroes_infinity = args->zeroInfinity,
                 .loops = ISA_PICK(log_space_loops)};
    if (shape_count(shape) == 0)
        return shim_fail(RULE_EMPTY_AXIS, "logProbs has shape %s, with no elements.",
                         shape_text(shape).chars);
    TRY(check_range("blank", args->blank, 0, ctc->classes - 1));
    TRY(plan_spans(plan, args, ctc, &operands[SPANS]));
    /* torch_npu pads the rows to a multiple of 8 on every SoC but the 950. */
    const int64_t padded = (int64_t)round_up((size_t)ctc->width, 8);
    if (alphas->shape.rank == 3 && alphas->shape.dims[2] == padded)
        ctc->width = padded;
    TRY(plan_dense(plan, args->targets, ACL_INT64, &operands[LABELS]));
    TRY(plan_step(plan, &(StepSpec){check_labels, PARAMS(*ctc),
                                    USES(READS(&operands[SPANS]), READS(&operands[LABELS]))}));
    return plan_dense(plan, args->logProbs, ACL_DOUBLE, &operands[LOG_PROBS]);
}

static Shape losses_shape(const Tensor *log_probs, const Ctc *ctc)
{
    return (Shape){log_probs->shape.rank - 2, {ctc->samples}};
}

aclnnStatus plan_ctc_loss(Plan *plan, const CtcLossArgs *args)
{
    Ctc ctc;
    Tensor operands[ALPHAS + 1];
    TRY(plan_inputs(plan, args, args->logAlphaOut, &ctc, operands));
    const Shape losses = losses_shape(args->logProbs, &ctc);
    const Shape alphas = {3, {ctc.samples, ctc.steps, ctc.width}};
    TRY(plan_output(plan, args->negLogLikelihoodOut, &losses, args->logProbs->dtype));
    TRY(plan_output(plan, args->logAlphaOut, &alphas, args->logProbs->dtype));
    TRY(plan_scratch(plan, &losses, ACL_DOUBLE, &operands[LOSSES]));
    TRY(plan_scratch(plan, &alphas, ACL_DOUBLE, &operands[ALPHAS]));
    TRY(plan_step(plan, &(StepSpec){ctc_forward, PARAMS(ctc),
                                    USES(READS(&operands[SPANS]), READS(&operands[LABELS]),
                                         READS(&operands[LOG_PROBS]), WRITES(&operands[LOSSES]),
                                         WRITES(&operands[ALPHAS]))}));
    TRY(plan_copy(plan, &operands[LOSSES], args->negLogLikelihoodOut));
    return plan_copy(plan, &operands[ALPHAS], args->logAlphaOut);
}

aclnnStatus plan_ctc_loss_backward(Plan *plan, const CtcLossBackwardArgs *args)
{
    const CtcLossArgs forward = {args->logProbs,     args->targets,
                                 args->inputLengths, args->targetLengths,
                                 args->blank,        .zeroInfinity = args->zeroInfinity};
    Ctc ctc;
    Tensor operands[BETAS + 1];
    TRY(plan_inputs(plan, &forward, args->logAlpha, &ctc, operands));
    const Shape losses = losses_shape(args->logProbs, &ctc);
    const Tensor *const given[] = {
        [LOSSES] = args->negLogLikelihood, [ALPHAS] = args->logAlpha, [GRADIENTS] = args->gradOut};
    TRY(check_same_shape(args->logAlpha, &(Shape){3, {ctc.samples, ctc.steps, ctc.width}}));
    for (int i = LOSSES; i <= GRADIENTS; i++) {
        if (i != ALPHAS && tensor_count(given[i]) != ctc.samples)
            TRY(check_same_shape(given[i], &losses));
        TRY(plan_dense(plan, given[i], ACL_DOUBLE, &operands[i]));
    }
    TRY(plan_output(plan, args->out, &args->logProbs->shape, args->logProbs->dtype));
    TRY(plan_result(plan, args->out, ACL_DOUBLE, &operands[OUT]));
    TRY(plan_slots(plan, slot_count(ctc.samples, ctc.steps * ctc.width), 2 * ctc.width, ACL_DOUBLE,
                   &operands[BETAS]));
    Use uses[BETAS + 1];
    for (int i = 0; i <= BETAS; i++)
        uses[i] = (Use){&operands[i], i < OUT ? ACCESS_READ : ACCESS_WRITE};
    TRY(plan_step(plan,
                  &(StepSpec){ctc_backward, PARAMS(ctc), .uses = uses, .use_count = BETAS + 1}));
    return plan_copy(plan, &operands[OUT], args->out);
}
