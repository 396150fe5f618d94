#include "ops/linalg/matrix_step.h"

#include <fenv.h>

#include "plan/slots.h"

enum { SLOTS = MAX_STEP_OPERANDS };

typedef struct {
    MatrixMethod method;
    aclDataType compute_dtype;
    int64_t matrix_count;
    bool is_given[MAX_STEP_OPERANDS];
    Conversion conversions[MAX_STEP_OPERANDS];
} Program;

static bool is_empty(Matrix m)
{
    return m.rows == 0 || m.columns == 0;
}

void load_operand(const MatrixWork *work, int operand, Matrix buffer)
{
    if (!is_empty(work->operands[operand]))
        matrix_read(buffer, &work->conversions[operand], work->operands[operand]);
}

void store_operand(const MatrixWork *work, int operand, Matrix buffer)
{
    if (!is_empty(work->operands[operand]))
        matrix_write(work->operands[operand], &work->conversions[operand], buffer);
}

void set_identity(Matrix buffer)
{
    memset(buffer.data, 0, (size_t)(buffer.rows * buffer.columns * dtype_size(buffer.dtype)));
    for (int64_t i = 0; i < min_i64(buffer.rows, buffer.columns); i++)
        *element_of(buffer, i, i) = 1;
}

const Tensor *as_matrices(const Tensor *tensor, int rank, Tensor *view)
{
    if (!tensor)
        return NULL;
    for (*view = *tensor; view->shape.rank < rank; view->shape.rank++)
        view->shape.dims[view->shape.rank] = view->strides[view->shape.rank] = 1;
    return view;
}

static void take_buffers(SlotLayout *layout, const Program *program, Matrix *buffers)
{
    for (int i = 0; i < MAX_STEP_BUFFERS; i++) {
        const Extents extents = program->method.buffers[i];
        void *data = slot_take(layout, extents.rows * extents.columns, program->compute_dtype);
        buffers[i] = matrix_transposed(
            matrix_dense(data, program->compute_dtype, extents.columns, extents.rows));
    }
}

static void run_matrices(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    MatrixWork work = {.blas = blas_enter(),
                       .options = program->method.options,
                       .conversions = program->conversions};
    /* Some OpenBLAS loops add in an order that follows the alignment, and the workspace has any. */
    take_buffers(&(SlotLayout){(char *)slot + -(uintptr_t)slot % CACHE_LINE, 0}, program,
                 work.buffers);
    /* Its norms use the x87 unit, whose rounding and traps float_mode_enter leaves alone. */
    fenv_t host;
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    for (int64_t position = begin; position < end; position++) {
        for (int i = 0; i < MAX_STEP_OPERANDS; i++)
            if (program->is_given[i])
                work.operands[i] = matrix_at(&job->operands[i], position);
        program->method.method(&work);
    }
    fesetenv(&host);
    blas_leave();
}

static void run_batch(const Job *job)
{
    const Program *program = job->params;
    parallel_slots(job, &job->operands[SLOTS], program->matrix_count, run_matrices);
}

static aclnnStatus check_lapack_size(const Tensor *input, const MatrixMethod *method)
{
    for (int i = 0; i < MAX_STEP_BUFFERS; i++) {
        const Extents extents = method->buffers[i];
        if (max_i64(extents.rows, 1) > INT32_MAX / max_i64(extents.columns, 1))
            return shim_fail(RULE_SIZE_OVERFLOW,
                             "%s has shape %s, for which LAPACK needs an array of %" PRId64
                             " by %" PRId64 ". Its limit is 2^31 - 1 elements.",
                             input->name, shape_text(&input->shape).chars, extents.rows,
                             extents.columns);
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_matrix_step(Plan *plan, const MatrixMethod *method, int input_count,
                             const Tensor *const operands[MAX_STEP_OPERANDS])
{
    const Tensor *input = operands[0];
    const Shape batch = batch_of(input);
    Program program = {*method,
                       dtype_kind(input->dtype) == KIND_COMPLEX ? ACL_COMPLEX128 : ACL_DOUBLE,
                       .matrix_count = shape_count(&batch)};
    Tensor slots;
    Use uses[SLOTS + 1];
    uses[SLOTS] = (Use)WRITES(&slots);
    bool has_results = false;
    for (int i = 0; i < MAX_STEP_OPERANDS; i++) {
        uses[i] = (Use){operands[i], i < input_count ? ACCESS_READ : ACCESS_WRITE};
        if (!operands[i])
            continue;
        program.is_given[i] = true;
        program.conversions[i] =
            i < input_count ? conversion_between(operands[i]->dtype, program.compute_dtype)
                            : conversion_between(program.compute_dtype, operands[i]->dtype);
        has_results |= i >= input_count && tensor_count(operands[i]) > 0;
    }
    if (!has_results)
        return ACLNN_SUCCESS;
    TRY(check_lapack_size(input, method));
    TRY(blas_prepare());
    SlotLayout layout = {0};
    take_buffers(&layout, &program, (Matrix[MAX_STEP_BUFFERS]){0});
    /* A matrix takes about as long as an element of a map for each of these bytes. */
    TRY(plan_slots(plan, slot_count(program.matrix_count, layout.size), layout.size + CACHE_LINE,
                   ACL_UINT8, &slots));
    return plan_step(
        plan, &(StepSpec){run_batch, PARAMS(program), .uses = uses, .use_count = COUNT_OF(uses)});
}
