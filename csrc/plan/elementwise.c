#include "plan/elementwise.h"

#include "engine/map_program.h"
#include "plan/fusion.h"
#include "plan/promote.h"

static aclDataType wider(aclDataType dtype)
{
    switch (dtype_kind(dtype)) {
    case KIND_BOOL:
    case KIND_INTEGER:
        return dtype_size(dtype) < 4 ? ACL_INT32 : dtype != ACL_INT64 ? ACL_INT64 : ACL_DOUBLE;
    case KIND_FLOAT:
        return dtype_is_half(dtype) ? ACL_FLOAT : dtype == ACL_FLOAT ? ACL_DOUBLE : ACL_COMPLEX128;
    default: return ACL_COMPLEX128;
    }
}

static aclDataType widen_to_loop(const MapKernel *kernel, aclDataType compute_dtype)
{
    while (!kernel->loops[compute_dtype] && compute_dtype != ACL_COMPLEX128)
        compute_dtype = wider(compute_dtype);
    return compute_dtype;
}

static bool is_logical(const Map *map)
{
    return map->kernel->bool_inputs == (1U << map->count) - 1;
}

/* Whitelists hold the tensors to what a kernel has, but a scalar may promote them past it. */
static aclnnStatus check_has_loop(const Map *map, aclDataType dtype)
{
    if (is_logical(map) || map->kernel->loops[widen_to_loop(map->kernel, dtype)])
        return ACLNN_SUCCESS;
    for (int i = 0; i < map->count; i++)
        if (map->inputs[i]->is_scalar && dtype_kind(map->inputs[i]->dtype) == dtype_kind(dtype))
            return shim_fail(RULE_SCALAR_KIND, "%s is %s, a kind that the operator does not take.",
                             map->inputs[i]->name, dtype_name(map->inputs[i]->dtype));
    return shim_fail(RULE_INTERNAL, "The whitelist admits %s, which the kernel lacks.",
                     dtype_name(dtype));
}

/* The dtype of the loop. A 16-bit result is rounded once, on its way to the output. */
static aclDataType choose_compute_dtype(const Map *map, aclDataType dtype, const Tensor *out)
{
    if (is_logical(map))
        return ACL_BOOL;
    aclDataType compute_dtype = dtype;
    if (dtype_is_half(dtype) && !map->kernel->is_exact) {
        bool needs_precision = out->dtype != dtype;
        for (int i = 0; i < map->count; i++)
            needs_precision |= map->inputs[i]->is_scalar;
        if (needs_precision)
            compute_dtype = ACL_FLOAT;
        if (map->kernel->tabulates && dtype_is_half(out->dtype))
            compute_dtype = ACL_DOUBLE;
    }
    return widen_to_loop(map->kernel, compute_dtype);
}

/* Puts the axes in the order of the output's memory. */
static void sort_axes(Tensor *operands, int count)
{
    const Tensor *out = &operands[0];
    for (int axis = 1; axis < out->shape.rank; axis++) {
        int place = axis;
        while (place > 0 && imaxabs(out->strides[place - 1]) < imaxabs(out->strides[axis]))
            place--;
        for (int i = 0; place != axis && i < count; i++)
            tensor_move_axis(&operands[i], axis, place);
    }
}

static aclnnStatus add_step(Plan *plan, MapProgram *program, const Tensor *const *inputs,
                            const Tensor *out)
{
    program->fetches_long_rows = shim_settings()->isa == ISA_AVX512;
    Tensor operands[1 + MAX_MAP_INPUTS];
    Use uses[1 + MAX_MAP_INPUTS];
    const int count = 1 + program->input_count;
    for (int i = 0; i < count; i++) {
        operands[i] = i == 0 ? *out : *inputs[i - 1];
        tensor_broadcast(&operands[i], &out->shape);
        uses[i] = (Use){&operands[i], i == 0 ? ACCESS_WRITE : ACCESS_READ};
    }
    sort_axes(operands, count);
    program->is_plain = program->loop && !program->table;
    for (int i = 0; i < count; i++)
        program->is_plain &= program->conversions[i].count == 0 && tensor_is_dense(&operands[i]);
    return plan_step(plan,
                     &(StepSpec){map_run, PARAMS(*program), .is_safe_in_place = true,
                                 .fusion = &elementwise_fusion, .uses = uses, .use_count = count});
}

/* Whether the input has one value for each long row of whole blocks, as a weight per channel has.
 */
static bool is_constant_along_rows(const Tensor *input, const Shape *shape)
{
    Tensor view = *input;
    int64_t row = 1;
    tensor_broadcast(&view, shape);
    for (int axis = shape->rank - 1;
         axis >= 0 && (view.strides[axis] == 0 || shape->dims[axis] == 1); axis--)
        row *= shape->dims[axis];
    return row >= 4 * BLOCK && row % BLOCK == 0;
}

/* Null unless the kernel has a loop that takes these very scalars. Among dense operands, an input
 * that is constant along rows will do for one. */
static MapLoop *loop_with_scalars(const Map *map, aclDataType compute_dtype, const Tensor *out)
{
    const MapKernel *kernel = map->kernel;
    bool needs_rows = false;
    bool has_rows = tensor_is_dense(out);
    for (int i = 0; i < map->count; i++) {
        const Tensor *input = map->inputs[i];
        if (!(kernel->scalar_inputs >> i & 1U)) {
            if (input->is_scalar)
                return NULL;
            has_rows &= tensor_is_dense(input);
        } else if (!input->is_scalar) {
            needs_rows = true;
            has_rows &= is_constant_along_rows(input, &out->shape);
        }
    }
    const bool takes_all = kernel->scalar_inputs >> map->count == 0;
    return takes_all && (has_rows || !needs_rows) ? kernel->loops_with_scalars[compute_dtype]
                                                  : NULL;
}

static aclDataType produced_dtype(const MapKernel *kernel, aclDataType compute_dtype)
{
    if (kernel->complex_output)
        return compute_dtype == ACL_FLOAT ? ACL_COMPLEX64 : ACL_COMPLEX128;
    return kernel->bool_output ? ACL_BOOL : compute_dtype;
}

static aclnnStatus plan_loop(Plan *plan, const Map *map, aclDataType dtype, const Tensor *out)
{
    const MapKernel *kernel = map->kernel;
    const bool stays_half =
        dtype_is_half(dtype) && out->dtype == dtype && loop_with_scalars(map, dtype, out);
    const aclDataType compute_dtype = stays_half ? dtype : choose_compute_dtype(map, dtype, out);
    MapLoop *const mixed = loop_with_scalars(map, compute_dtype, out);
    MapProgram program = {.loop = mixed ? mixed : kernel->loops[compute_dtype],
                          .single_inputs = mixed ? kernel->scalar_inputs : 0,
                          .input_count = map->count};
    TRY(check_has_loop(map, dtype));

    for (int i = 0; i < map->count; i++) {
        const Tensor *input = map->inputs[i];
        const bool is_bool = kernel->bool_inputs >> i & 1U;
        const bool is_widened = program.single_inputs >> i & 1U && dtype_is_half(compute_dtype);
        const aclDataType target = is_bool ? ACL_BOOL : is_widened ? ACL_FLOAT : compute_dtype;
        /* As in PyTorch, an input takes the result's dtype first, but a scalar gets no coarser
         * than FLOAT. */
        const bool stays_wide = input->is_scalar && dtype_is_half(dtype) && !kernel->is_exact;
        const aclDataType first = is_bool ? target : stays_wide ? ACL_FLOAT : dtype;
        conversion_append(&program.conversions[1 + i], input->dtype, first);
        conversion_append(&program.conversions[1 + i], first, target);
        program.compute_sizes[1 + i] = dtype_size(target);
    }

    /* An integer result wraps in its own width before it goes to a wider output. */
    const aclDataType produced = produced_dtype(kernel, compute_dtype);
    const bool wraps = !kernel->bool_output && dtype_kind(dtype) <= KIND_INTEGER;
    conversion_append(&program.conversions[0], produced, wraps ? dtype : produced);
    conversion_append(&program.conversions[0], wraps ? dtype : produced, out->dtype);
    program.compute_sizes[0] = dtype_size(produced);

    if (kernel->tabulates && map->count == 1 && dtype_is_half(dtype) && out->dtype == dtype &&
        map->inputs[0]->dtype == dtype && !map_use_table(&program, dtype, tensor_count(out)))
        return OUT_OF_MEMORY;
    return add_step(plan, &program, map->inputs, out);
}

aclnnStatus plan_map(Plan *plan, const Map *map, aclDataType dtype, const Tensor *out)
{
    Map chosen = *map;
    const MapKernel *as_numbers = map->kernel->as_numbers;
    if (map->kernel->keeps_integers && dtype_kind(dtype) == KIND_INTEGER &&
        map->inputs[0]->dtype == dtype)
        return plan_copy(plan, map->inputs[0], out);
    if (as_numbers && out->dtype == dtype && as_numbers->loops[dtype])
        chosen.kernel = as_numbers;
    return plan_loop(plan, &chosen, dtype, out);
}

aclnnStatus plan_elementwise_in(Plan *plan, const Map *map, aclDataType dtype, Tensor *out)
{
    Shape shape;
    TRY(check_broadcast(map->inputs, map->count, &shape));
    TRY(check_has_loop(map, dtype));
    TRY(plan_output(plan, out, &shape, map->kernel->bool_output ? ACL_BOOL : dtype));
    return plan_map(plan, map, dtype, out);
}

aclnnStatus plan_elementwise(Plan *plan, const Map *map, ResultRule rule, Tensor *out)
{
    const Tensor *deciding[MAX_MAP_INPUTS];
    int count = 0;
    for (int i = 0; i < map->count; i++)
        if (rule != RESULT_TENSORS || !map->inputs[i]->is_scalar)
            deciding[count++] = map->inputs[i];
    aclDataType dtype = result_dtype(deciding, count);
    for (int i = 0; count < map->count && i < map->count; i++)
        TRY(check_not_complex(map->inputs[i], dtype));
    if (rule == RESULT_FLOAT && dtype_kind(dtype) < KIND_FLOAT)
        dtype = ACL_FLOAT;
    return plan_elementwise_in(plan, map, dtype, out);
}

aclnnStatus plan_copy(Plan *plan, const Tensor *from, const Tensor *to)
{
    if (!to || tensors_coincide(from, to))
        return ACLNN_SUCCESS;
    const int size = dtype_size(to->dtype);
    MapProgram program = {.fill = pick_filler(), .input_count = 1, .compute_sizes = {size, size}};
    conversion_append(&program.conversions[1], from->dtype, to->dtype);
    return add_step(plan, &program, &from, to);
}

aclnnStatus plan_fill(Plan *plan, double value, const Tensor *to)
{
    Tensor scalar;
    TRY(plan_real_scalar(plan, "value", value, &scalar));
    return plan_copy(plan, &scalar, to);
}

aclnnStatus plan_result(Plan *plan, const Tensor *out, aclDataType dtype, Tensor *result)
{
    if (out->dtype != dtype || !tensor_is_dense(out))
        return plan_scratch(plan, &out->shape, dtype, result);
    *result = tensor_as_output(out);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_constants(Plan *plan, const char *name, IntArray array, Tensor *constants)
{
    int64_t *copy = plan_alloc(plan, (size_t)array.length * sizeof *copy);
    if (!copy)
        return OUT_OF_MEMORY;
    for (int64_t i = 0; i < array.length; i++)
        copy[i] = array.values[i];
    *constants = (Tensor){.data = (char *)copy,
                          .dtype = ACL_INT64,
                          .shape = {1, {array.length}},
                          .strides = {1},
                          .name = name,
                          .buffer = BUFFER_CONSTANT};
    return ACLNN_SUCCESS;
}

aclnnStatus plan_dense(Plan *plan, const Tensor *tensor, aclDataType dtype, Tensor *dense)
{
    if (tensor->dtype == dtype && tensor_is_dense(tensor)) {
        *dense = *tensor;
        return ACLNN_SUCCESS;
    }
    TRY(plan_scratch(plan, &tensor->shape, dtype, dense));
    return plan_copy(plan, tensor, dense);
}

aclnnStatus check_not_complex(const Tensor *scalar, aclDataType dtype)
{
    if (dtype_kind(scalar->dtype) == KIND_COMPLEX && dtype_kind(dtype) != KIND_COMPLEX)
        return shim_fail(RULE_SCALAR_KIND, "%s is complex, and the result is %s.", scalar->name,
                         dtype_name(dtype));
    return ACLNN_SUCCESS;
}

double complex scalar_value(const Tensor *scalar)
{
    double complex value = 0;
    const Conversion conversion = conversion_between(scalar->dtype, ACL_COMPLEX128);
    if (conversion.count == 0)
        return *(const double complex *)scalar->data;
    conversion_apply(&conversion, &value, scalar->data, 1);
    return value;
}
