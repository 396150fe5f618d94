#include "executor/plan.h"

#include "executor/cache.h"

enum { CHUNK_SIZE = 3072, SCRATCH_ALIGNMENT = 64 };

#define MAX_WORKSPACE (UINT64_C(1) << 56)

struct Chunk {
    Chunk *next;
    size_t total_size; /* of this one and the older ones */
    _Alignas(16) char bytes[];
};

void plan_destroy(Plan *plan)
{
    /* The plan lives in its own oldest chunk. */
    for (Chunk *chunk = plan->chunks, *next = NULL; chunk; chunk = next) {
        next = chunk->next;
        shim_free(chunk);
    }
}

size_t plan_size(const Plan *plan)
{
    return plan->chunks->total_size;
}

void *plan_alloc(Plan *plan, size_t size)
{
    size = round_up(size, 16);
    if (size > plan->spare_size || !plan->spare) {
        const size_t capacity = size > CHUNK_SIZE ? size : CHUNK_SIZE;
        if (plan->is_unlocked)
            shim_lock();
        Chunk *chunk = shim_alloc(sizeof *chunk + capacity);
        if (plan->is_unlocked)
            shim_unlock();
        if (!chunk)
            return NULL;
        chunk->next = plan->chunks;
        chunk->total_size = capacity + (plan->chunks ? plan_size(plan) : 0);
        plan->chunks = chunk;
        plan->spare = chunk->bytes;
        plan->spare_size = capacity;
    }
    plan->spare += size;
    plan->spare_size -= size;
    return plan->spare - size;
}

Plan *plan_new(const OperatorSpec *spec)
{
    Plan blank = {.references = 1, .owner = spec, .spec = spec, .skips_cache = spec->skips_cache};
    Plan *plan = plan_alloc(&blank, sizeof *plan);
    if (plan) {
        *plan = blank;
        plan->next_step = &plan->first_step;
    }
    return plan;
}

aclnnStatus check_size(const char *name, const Shape *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0)
            return shim_fail(RULE_SHAPE_NEGATIVE, "%s has shape %s, with a negative extent.", name,
                             shape_text(shape).chars);
    for (int axis = 0; axis < shape->rank; axis++)
        if (__builtin_mul_overflow(count, max_i64(shape->dims[axis], 1), &count) ||
            count > MAX_ELEMENTS)
            return shim_fail(RULE_SIZE_OVERFLOW,
                             "%s has shape %s, past the limit of 2^48 elements.", name,
                             shape_text(shape).chars);
    return ACLNN_SUCCESS;
}

aclnnStatus check_same_shape(const Tensor *tensor, const Shape *shape)
{
    if (!shapes_equal(&tensor->shape, shape))
        return shim_fail(RULE_SHAPE_MISMATCH, "%s has shape %s, expected %s.", tensor->name,
                         shape_text(&tensor->shape).chars, shape_text(shape).chars);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_scalar(Plan *plan, const char *name, aclDataType dtype, const void *value,
                        Tensor *scalar)
{
    char *copy = plan_alloc(plan, (size_t)dtype_size(dtype));
    if (!copy)
        return OUT_OF_MEMORY;
    memcpy(copy, value, (size_t)dtype_size(dtype));
    *scalar = (Tensor){
        .name = name, .dtype = dtype, .data = copy, .buffer = BUFFER_CONSTANT, .is_scalar = true};
    return ACLNN_SUCCESS;
}

bool plan_may_write(const Plan *plan, const Tensor *tensor)
{
    return tensor->buffer == BUFFER_WORKSPACE ||
           (tensor->buffer >= 0 && (plan->bindings[tensor->buffer].mode & ACCESS_WRITE));
}

static aclnnStatus check_result_dtype(const Tensor *out, aclDataType dtype, bool is_castable)
{
    if (is_castable && !can_cast(dtype, out->dtype))
        return shim_fail(RULE_DTYPE_CAST, "The result is %s, which cannot be cast to %s for %s.",
                         dtype_name(dtype), dtype_name(out->dtype), out->name);
    if (!is_castable && dtype != out->dtype)
        return shim_fail(RULE_DTYPE_MISMATCH, "%s is %s, expected %s.", out->name,
                         dtype_name(out->dtype), dtype_name(dtype));
    return ACLNN_SUCCESS;
}

static aclnnStatus check_capacity(const Tensor *out, const Shape *worst_case)
{
    bool fits = out->shape.rank == worst_case->rank;
    for (int axis = 0; fits && axis < worst_case->rank; axis++)
        fits = out->shape.dims[axis] >= worst_case->dims[axis];
    if (!fits)
        return shim_fail(RULE_SHAPE_MISMATCH, "%s has shape %s, and needs room for %s.", out->name,
                         shape_text(&out->shape).chars, shape_text(worst_case).chars);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_output(Plan *plan, Tensor *out, const Shape *shape, aclDataType dtype)
{
    if (!out)
        return ACLNN_SUCCESS;
    if (out->buffer == BUFFER_WORKSPACE && out->dtype == ACL_DT_UNDEFINED)
        return plan_scratch(plan, shape, dtype, out);
    if (out->buffer == BUFFER_WORKSPACE) {
        if (out->is_callee_output)
            TRY(check_result_dtype(out, dtype, out->is_castable));
        return check_same_shape(out, shape);
    }
    const int parameter = plan->bindings[out->buffer].parameter;
    const ParamSpec *param = &plan->owner->params[parameter];
    TRY(check_size(out->name, shape));
    if (out->dtype == ACL_DT_UNDEFINED) { /* only an open output gets past the whitelist so */
        TRY(check_dtype(plan, plan->owner, parameter, dtype));
        out->dtype = dtype;
        out->shape = *shape;
        tensor_make_dense(out);
    }
    TRY(check_result_dtype(out, dtype,
                           out->is_callee_output ? out->is_castable : param->is_castable));
    if (param->is_same_count && tensor_count(out) == shape_count(shape))
        (void)tensor_reshape(out, shape); /* if it cannot, the next check refuses */
    if (!param->is_data_dependent)
        return check_same_shape(out, shape);
    plan->trims[plan->trim_count++] =
        (Trim){.buffer = out->buffer, .is_packed = tensor_is_dense(out)};
    return check_capacity(out, shape);
}

aclnnStatus plan_output_if(Plan *plan, bool is_wanted, const char *name, Tensor **out,
                           const Shape *shape, aclDataType dtype)
{
    if (is_wanted && !*out)
        return shim_fail(RULE_NULL_ARGUMENT, "%s is null, and the mask asks for it.", name);
    if (!is_wanted)
        *out = NULL;
    return plan_output(plan, *out, shape, dtype);
}

aclnnStatus plan_scratch(Plan *plan, const Shape *shape, aclDataType dtype, Tensor *scratch)
{
    TRY(check_size("The workspace", shape));
    *scratch = (Tensor){.name = "workspace",
                        .dtype = dtype,
                        .shape = *shape,
                        .buffer = BUFFER_WORKSPACE,
                        .offset = (int64_t)round_up(plan->scratch_end, SCRATCH_ALIGNMENT)};
    tensor_make_dense(scratch);
    if (tensor_count(scratch) > 0)
        plan->scratch_end = (uint64_t)(scratch->offset + tensor_count(scratch) * dtype_size(dtype));
    if (plan->scratch_end > plan->workspace_size)
        plan->workspace_size = plan->scratch_end;
    if (plan->workspace_size > MAX_WORKSPACE)
        return shim_fail(RULE_SIZE_OVERFLOW, "The workspace would pass the limit of 2^56 bytes.");
    return ACLNN_SUCCESS;
}

static bool has_work(const StepSpec *spec)
{
    for (int i = 0; i < spec->use_count; i++) {
        const Use *use = &spec->uses[i];
        if ((i == 0 || use->mode != ACCESS_READ) && use->tensor && tensor_count(use->tensor) > 0)
            return true;
    }
    return false;
}

aclnnStatus plan_step(Plan *plan, const StepSpec *spec)
{
    static const Tensor absent = {.shape = {1, {0}}, .name = "", .buffer = BUFFER_CONSTANT};
    if (!has_work(spec))
        return ACLNN_SUCCESS;
    const size_t operands_size = (size_t)spec->use_count * sizeof(Operand);
    Step *step = plan_alloc(plan, sizeof *step + operands_size + spec->params_size);
    if (!step)
        return OUT_OF_MEMORY;
    *step = (Step){.kernel = spec->kernel,
                   .is_safe_in_place = spec->is_safe_in_place,
                   .needs_dense = spec->needs_dense,
                   .fusion = spec->fusion,
                   .operand_count = spec->use_count};
    for (int i = 0; i < spec->use_count; i++) {
        step->operands[i].tensor = spec->uses[i].tensor ? *spec->uses[i].tensor : absent;
        step->operands[i].mode = spec->uses[i].mode;
    }
    if (spec->params)
        step->params = memcpy(step->operands + spec->use_count, spec->params, spec->params_size);
    *plan->next_step = step;
    plan->next_step = &step->next;
    plan->operand_count += spec->use_count;
    plan->may_wait |= spec->may_wait;
    return ACLNN_SUCCESS;
}

void plan_start_over(Plan *plan)
{
    plan->first_step = NULL;
    plan->next_step = &plan->first_step;
    plan->operand_count = 0;
    plan->workspace_size = plan->scratch_end = 0;
}

aclnnStatus plan_may_fail(Plan *plan, const char *argument, const char *source, const char *format,
                          ...)
{
    Text message = {""};
    va_list values;
    va_start(values, format);
    text_vadd(&message, format, values);
    va_end(values);
    text_add(&message, " Source: %s.", source);
    if (shim_settings()->quirks >> QUIRK_DOUBTFUL_CALLS_REFUSED & 1U)
        return shim_fail(RULE_DOUBTFUL_CALL, "%s", message.chars);
    argument = argument ? argument : "";
    Doubt **link = &plan->doubts;
    for (; *link; link = &(*link)->next) /* the members of a list count as one argument */
        if (strncmp((*link)->argument, argument, strcspn(argument, "[") + 1) == 0)
            return ACLNN_SUCCESS;
    const size_t size = strlen(message.chars) + 1;
    *link = plan_alloc(plan, sizeof **link + size);
    if (!*link)
        return OUT_OF_MEMORY;
    **link = (Doubt){.argument = argument};
    memcpy((*link)->message, message.chars, size);
    return ACLNN_SUCCESS;
}
