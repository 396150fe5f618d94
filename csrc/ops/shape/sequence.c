/* Evenly spaced numbers. Each is computed from its position, so no error adds up. */
#include <math.h>

#include "engine/cursor.h"
#include "engine/loop.h"
#include "ops/shape/progression.h"
#include "plan/attributes.h"
#include "plan/views.h"
#include "plans/shape.h"

typedef struct {
    bool is_whole;
    int64_t whole_start;
    int64_t whole_step;
    double start;
    double step;
    double end;
    int64_t turn; /* positions from here on count back from the end, and so meet it exactly */
    const Progression *progression;
    Conversion to_out;
} Sequence;

static void sequence_range(const Job *job, int64_t begin, int64_t end)
{
    const Sequence sequence = *(const Sequence *)job->params;
    const int64_t last = tensor_count(&job->operands[0]) - 1;
    Cursor out;
    cursor_start(&out, &job->operands[0], &sequence.to_out, begin);
    for (int64_t count = 0; begin < end; begin += count) {
        const bool is_back = begin >= sequence.turn;
        count = min_i64(TILE, (is_back ? end : min_i64(end, sequence.turn)) - begin);
        const double origin = is_back ? sequence.end : sequence.start;
        const double first = (double)(is_back ? begin - last : begin);
        Tile tile;
        const uint64_t whole_step = (uint64_t)sequence.whole_step;
        if (sequence.is_whole)
            sequence.progression->wholes(
                (uint64_t *)&tile, (uint64_t)sequence.whole_start + (uint64_t)begin * whole_step,
                whole_step, (int)count);
        else
            sequence.progression->reals((double *)&tile, origin, first, sequence.step, (int)count);
        cursor_write(&out, &tile, 8, count);
    }
}

static void write_sequence(const Job *job)
{
    parallel_for(job, tensor_count(&job->operands[0]), PARALLEL_GRAIN, sequence_range);
}

static aclnnStatus plan_sequence(Plan *plan, Sequence sequence, int64_t count, aclDataType dtype,
                                 Tensor *out)
{
    TRY(plan_output(plan, out, &(Shape){1, {count}}, dtype));
    sequence.progression = ISA_PICK(progression);
    sequence.to_out = conversion_between(sequence.is_whole ? ACL_INT64 : ACL_DOUBLE, dtype);
    return plan_step(plan, &(StepSpec){write_sequence, PARAMS(sequence), USES(WRITES(out))});
}

static aclnnStatus read_real(const Tensor *scalar, double *value)
{
    *value = creal(scalar_value(scalar));
    return check_not_complex(scalar, ACL_DOUBLE);
}

static int64_t whole_value(const Tensor *scalar)
{
    int64_t value = 0;
    const Conversion conversion = conversion_between(scalar->dtype, ACL_INT64);
    if (conversion.count == 0)
        return *(const int64_t *)scalar->data;
    conversion_apply(&conversion, &value, scalar->data, 1);
    return value;
}

/* Counts come as doubles, which hold every legal one exactly. */
static double real_count(double steps, bool includes_end)
{
    return includes_end ? floor(steps + 1) : ceil(steps);
}

static double whole_count(int64_t start, int64_t end, int64_t step, bool includes_end)
{
    if (step > 0 ? end < start : end > start)
        return -1;
    const uint64_t span =
        step > 0 ? (uint64_t)end - (uint64_t)start : (uint64_t)start - (uint64_t)end;
    const uint64_t stride = step > 0 ? (uint64_t)step : -(uint64_t)step;
    const uint64_t steps = span / stride;
    return (double)steps + (includes_end || span % stride != 0);
}

aclnnStatus plan_arange(Plan *plan, const ArangeArgs *args)
{
    Sequence sequence = {.whole_start = whole_value(args->start),
                         .whole_step = whole_value(args->step),
                         .turn = INT64_MAX};
    TRY(read_real(args->start, &sequence.start));
    TRY(read_real(args->end, &sequence.end));
    TRY(read_real(args->step, &sequence.step));
    const bool are_whole = dtype_kind(args->start->dtype) < KIND_FLOAT &&
                           dtype_kind(args->end->dtype) < KIND_FLOAT &&
                           dtype_kind(args->step->dtype) < KIND_FLOAT;
    const aclDataType dtype =
        dtype_or(args->out, are_whole && !args->includes_end ? ACL_INT64 : ACL_FLOAT);
    sequence.is_whole = dtype_kind(dtype) < KIND_FLOAT;

    const double span = sequence.end - sequence.start;
    const bool moves =
        sequence.is_whole || are_whole ? sequence.whole_step != 0 : sequence.step != 0;
    double count = -1;
    double other_count = -1; /* clients size the output in float, or from truncated scalars */
    if (moves && isfinite(span) && isfinite(sequence.step) && span / sequence.step >= 0) {
        const float steps = ((float)sequence.end - (float)sequence.start) / (float)sequence.step;
        other_count = sequence.is_whole || are_whole
                          ? whole_count(sequence.whole_start, whole_value(args->end),
                                        sequence.whole_step, args->includes_end)
                      : args->step->dtype == ACL_FLOAT ? real_count(steps, args->includes_end)
                                                       : -1;
        count = are_whole ? other_count : real_count(span / sequence.step, args->includes_end);
    }
    if (count < 0)
        return shim_fail(RULE_ATTRIBUTE_RANGE, "A step of %g does not lead from %g to %g in %s.",
                         sequence.step, sequence.start, sequence.end, dtype_name(dtype));
    if (count > (double)MAX_ELEMENTS)
        return shim_fail(RULE_SIZE_OVERFLOW, "The range has %g elements, past the limit of 2^48.",
                         count);
    if (args->out->dtype != ACL_DT_UNDEFINED && (double)tensor_count(args->out) == other_count)
        count = other_count;
    return plan_sequence(plan, sequence, (int64_t)count, dtype, args->out);
}

aclnnStatus plan_linspace(Plan *plan, const LinspaceArgs *args)
{
    const aclDataType dtype = dtype_or(args->out, ACL_FLOAT);
    TRY(check_range("steps", args->steps, 0, MAX_ELEMENTS));
    Sequence sequence = {.turn = max_i64(args->steps / 2, 1)};
    TRY(read_real(args->start, &sequence.start));
    TRY(read_real(args->end, &sequence.end));
    if (dtype_kind(dtype) < KIND_FLOAT) {
        sequence.start = trunc(sequence.start);
        sequence.end = trunc(sequence.end);
    }
    if (args->steps > 1)
        sequence.step = (sequence.end - sequence.start) / (double)(args->steps - 1);
    return plan_sequence(plan, sequence, args->steps, dtype, args->out);
}

LOOP2(raise, SCALAR, double, double, pow(a, b))
static const MapKernel POWER = {.loops[ACL_DOUBLE] = raise};

aclnnStatus plan_log_space(Plan *plan, const LogSpaceArgs *args)
{
    Tensor base;
    Tensor exponents;
    TRY(check_range("steps", args->steps, 0, MAX_ELEMENTS));
    const Shape shape = {1, {args->steps}};
    TRY(plan_output(plan, args->out, &shape, dtype_or(args->out, ACL_FLOAT)));
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &exponents));
    TRY(plan_linspace(plan, &(LinspaceArgs){args->start, args->end, args->steps, &exponents}));
    TRY(plan_real_scalar(plan, "base", args->base, &base));
    return plan_map(plan, &(Map){&POWER, 2, {&base, &exponents}}, ACL_DOUBLE, args->out);
}
