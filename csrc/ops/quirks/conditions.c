#include "ops/quirks/conditions.h"

#include "common/walk.h"

aclnnStatus plan_known_failure(Plan *plan, const char *argument, const Tensor *tensor,
                               const char *summary, const char *source)
{
    if (plan->call_depth > 0) /* the source speaks of calls that a client makes */
        return ACLNN_SUCCESS;
    if (!tensor)
        return plan_may_fail(plan, argument, source, "%s", summary);
    return plan_may_fail(plan, argument, source, "%s has shape %s. %s", tensor->name,
                         shape_text(&tensor->shape).chars, summary);
}

typedef struct {
    const char *message;
    int32_t highest;
} Watch;

static void speak_if(bool is_found, const Job *job)
{
    if (!is_found)
        return;
    job->fault->rule = RULE_MAY_FAIL_ON_DEVICE;
    text_add(&job->fault->message, "%s", ((const Watch *)job->params)->message);
}

static void find_same_address(const Job *job)
{
    speak_if(job->operands[0].data == job->operands[1].data, job);
}

aclnnStatus watch_strided_in_place(Plan *plan, const Tensor *in, const Tensor *out,
                                   const char *message)
{
    if (tensor_is_dense(in) || tensor_is_dense(out) || plan->call_depth > 0)
        return ACLNN_SUCCESS;
    const Tensor uncopied = tensor_as_output(in);
    const Watch watch = {.message = message};
    return plan_step(
        plan, &(StepSpec){find_same_address, PARAMS(watch), USES(READS(&uncopied), READS(out))});
}

static void find_int32_above(const Job *job)
{
    Walk walk;
    int32_t largest = INT32_MIN;
    walk_start(&walk, &job->operands[0], 0);
    for (int64_t left = tensor_count(&job->operands[0]); left > 0; left--) {
        int32_t value = 0;
        walk_read(&walk, &value, 1);
        largest = value > largest ? value : largest;
    }
    speak_if(largest > ((const Watch *)job->params)->highest, job);
}

aclnnStatus watch_int32_above(Plan *plan, const Tensor *values, int32_t highest,
                              const char *message)
{
    if (!values || values->dtype != ACL_INT32 || plan->call_depth > 0)
        return ACLNN_SUCCESS;
    const Watch watch = {message, highest};
    return plan_step(plan, &(StepSpec){find_int32_above, PARAMS(watch), USES(READS(values))});
}

static void find_equal_infinities(const Job *job)
{
    enum { RUN = 256, MAGNITUDE = 0x7fff };
    const uint16_t infinity = job->operands[0].dtype == ACL_FLOAT16 ? 0x7c00 : 0x7f80;
    Walk walks[2];
    uint16_t bits[2][RUN];
    uint16_t is_found = 0; /* as wide as the elements, so that the loop vectorises */
    for (int i = 0; i < 2; i++)
        walk_start(&walks[i], &job->operands[i], 0);
    for (int64_t left = tensor_count(&job->operands[0]); left > 0 && !is_found; left -= RUN) {
        const int64_t count = min_i64(left, RUN);
        for (int i = 0; i < 2; i++)
            walk_read(&walks[i], bits[i], count);
        for (int64_t at = 0; at < count; at++)
            is_found |= (bits[0][at] == bits[1][at]) & ((bits[0][at] & MAGNITUDE) == infinity);
    }
    speak_if(is_found, job);
}

aclnnStatus watch_equal_infinities(Plan *plan, const Tensor *a, const Tensor *b,
                                   const char *message)
{
    if (!dtype_is_half(a->dtype) || a->dtype != b->dtype || plan->call_depth > 0)
        return ACLNN_SUCCESS;
    Tensor both[] = {*a, *b};
    Shape shape;
    TRY(check_broadcast((const Tensor *[]){a, b}, 2, &shape));
    for (int i = 0; i < COUNT_OF(both); i++)
        tensor_broadcast(&both[i], &shape);
    const Watch watch = {.message = message};
    return plan_step(plan, &(StepSpec){find_equal_infinities, PARAMS(watch),
                                       USES(READS(&both[0]), READS(&both[1]))});
}

int64_t longest_list(const Plan *plan)
{
    int64_t longest = 0;
    for (int i = 0; i < plan->binding_count; i += plan->bindings[i].siblings)
        longest = max_i64(longest, plan->bindings[i].siblings);
    return longest;
}

bool reads_float(const Plan *plan, const Argument *arguments)
{
    for (int at = 0; at < plan->spec->param_count; at++) {
        const ParamSpec *param = &plan->spec->params[at];
        if (param->kind == PARAM_TENSOR && param->mode == ACCESS_READ && arguments[at].tensor &&
            arguments[at].tensor->dtype == ACL_FLOAT)
            return true;
    }
    return false;
}

/* The least stride of the axes before the last that have one, or 0. */
static int64_t row_stride(const Tensor *tensor)
{
    int64_t least = 0;
    for (int axis = 0; axis < tensor->shape.rank - 1; axis++)
        if (tensor->shape.dims[axis] > 1 && (least == 0 || tensor->strides[axis] < least))
            least = tensor->strides[axis];
    return least;
}

bool is_slice_of_rows(const Tensor *tensor)
{
    return tensor_count(tensor) > 0 && from_end(tensor, 1) > 1 &&
           tensor->strides[tensor->shape.rank - 1] == 1 && row_stride(tensor) > from_end(tensor, 1);
}

bool has_slice_of_rows(TensorList list)
{
    for (int64_t i = 0; i < list.length; i++)
        if (is_slice_of_rows(&list.members[i]))
            return true;
    return false;
}

/* No two elements lie side by side. */
bool has_step(const Tensor *tensor)
{
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (tensor->shape.dims[axis] > 1 && tensor->strides[axis] <= 1)
            return false;
    return tensor_count(tensor) > 1;
}

bool has_first_axes_swapped(const Tensor *tensor)
{
    if (tensor->shape.rank < 3 || tensor_count(tensor) == 0 || tensor_is_dense(tensor))
        return false;
    Tensor swapped = *tensor;
    tensor_move_axis(&swapped, 1, 0);
    return tensor_is_dense(&swapped);
}

bool picks_only_columns(TensorList indices)
{
    return indices.length == 2 && tensor_count(&indices.members[0]) == 0 &&
           indices.members[1].shape.rank == 1 && indices.members[1].dtype != ACL_BOOL;
}

bool is_packed(const char *layout)
{
    return layout && strncmp(layout, "TND", 3) == 0;
}

int64_t along(const Tensor *tensor, const char *layout, char letter)
{
    layout = layout ? layout : "BSH";
    for (int axis = 0; axis < tensor->shape.rank && layout[axis]; axis++)
        if (layout[axis] == letter)
            return tensor->shape.dims[axis];
    return 0;
}

int64_t head_size(const Tensor *tensor, const char *layout, int64_t heads)
{
    return along(tensor, layout, 'D') + along(tensor, layout, 'H') / heads;
}

bool passes(const Tensor *tensor, const char *layout, int64_t heads, HeadLimits limits)
{
    return along(tensor, layout, 'B') > limits.batches || heads > limits.heads ||
           along(tensor, layout, 'S') + along(tensor, layout, 'T') > limits.positions ||
           head_size(tensor, layout, heads) > limits.channels;
}

bool has_packed_head_sizes(const Tensor *query, const Tensor *out)
{
    const int64_t keys = from_end(query, 1);
    const int64_t values = from_end(out, 1);
    return keys == values ? keys == 64 || keys == 128 || keys == 192 : keys == 192 && values == 128;
}

bool has_heads_first(const Tensor *x, const Tensor *cos)
{
    return x->shape.rank == 4 && cos->shape.dims[1] == 1 && cos->shape.dims[2] > 1;
}

bool passes_rotary_limits(const Tensor *x, const Tensor *cos, int64_t mode)
{
    enum { CHANNELS = 896, SHARERS = 1000 };
    /* An axis that cos is broadcast over counts batches or heads, and never positions. */
    int64_t largest = 1;
    int64_t product = 1;
    for (int place = 2; place <= x->shape.rank; place++) {
        const int64_t sharers = from_end(cos, place) == 1 ? from_end(x, place) : 1;
        largest = max_i64(largest, sharers);
        product *= sharers;
    }
    return from_end(x, 1) >= CHANNELS || (mode == 1 ? product : largest) >= SHARERS;
}

int64_t rotary_heads(const Tensor *x, int64_t layout)
{
    enum { LAYOUT_BNSD = 3 };
    return from_end(x, layout == LAYOUT_BNSD ? 3 : 2);
}
