/* The result is cut into blocks by its shape alone, and each block is summed by one thread. */
#include "plan/product.h"

#include "engine/float_product.h"
#include "engine/lookahead.h"
#include "executor/soc.h"
#include "plan/attributes.h"
#include "plan/promote.h"
#include "plan/slots.h"

enum { OUT, A, B, ADDEND, SLOTS, RANGE };
enum { PACKED = ADDEND }; /* a buffer; an addend is converted into that of OUT */
enum { MAX_PRODUCT_SLOTS = 32 };

typedef struct {
    aclDataType compute_dtype;
    const FloatKernels *floats; /* for FLOAT; the others use gemm */
    bool has_few_rows;
    int64_t rows; /* of a block */
    int64_t columns;
    int64_t depth;
    int64_t buffer_at[SLOTS]; /* where each operand's converted block lies in a slot, in bytes */
    Conversion conversions[SLOTS];
    double alpha;
    double beta;
    bool is_range_inner;
} Program;

/* Whether the block's product can use an operand where it lies. A dense copy, which a launch may
 * put in its place, then can be too. */
static bool is_direct(const Program *program, int operand, Matrix m)
{
    if (!program->floats)
        return matrix_is_ready(m, program->compute_dtype);
    if (operand == B || (operand == A && !program->has_few_rows))
        return is_float_factor(m.dtype);
    return m.dtype == ACL_FLOAT && m.column_step == 1;
}

static Matrix load(const Program *program, int operand, Matrix m, char *slot)
{
    char *buffer = slot + program->buffer_at[operand];
    if (is_direct(program, operand, m))
        return m;
    if (!program->floats)
        return matrix_load(m, &program->conversions[operand], program->compute_dtype, buffer);
    const Matrix packed = matrix_dense(buffer, ACL_FLOAT, m.rows, m.columns);
    matrix_read(packed, &program->conversions[operand], m);
    return packed;
}

/* Whether the sums are kept in the result itself. */
static bool is_in_place(const Program *program, Matrix out, Matrix addend)
{
    return is_direct(program, OUT, out) &&
           (program->beta == 0 || (program->floats && is_direct(program, ADDEND, addend)));
}

/* `blocks` are the operands' parts that make one block of the result. */
static void multiply_block(const Program *program, const Matrix *blocks, char *slot)
{
    const Matrix out = blocks[OUT];
    const bool in_place = is_in_place(program, out, blocks[ADDEND]);
    const Matrix sums = in_place ? out
                                 : matrix_dense(slot + program->buffer_at[OUT],
                                                program->compute_dtype, out.rows, out.columns);
    if (program->beta != 0 && !in_place)
        matrix_read(sums, &program->conversions[ADDEND], blocks[ADDEND]);
    for (int64_t k = 0; k < blocks[A].columns; k += program->depth) {
        const Matrix a = load(program, A, matrix_columns(blocks[A], k, program->depth), slot);
        const Matrix b = load(program, B, matrix_rows(blocks[B], k, program->depth), slot);
        const double beta = k == 0 ? program->beta : 1;
        const Matrix addend = k == 0 && in_place ? blocks[ADDEND] : sums;
        if (program->floats)
            program->floats->multiply(&(FloatProduct){
                sums, a, b, (float)program->alpha, (float)beta,
                .buffer = (float *)(slot + program->buffer_at[PACKED]),
                .addend = (const float *)addend.data, .addend_step = addend.row_step});
        else
            gemm(sums, a, b, program->alpha, beta);
    }
    if (!in_place)
        matrix_write(out, &program->conversions[OUT], sums);
}

static int64_t block_count(const Program *program, const Tensor *out)
{
    const Matrix m = matrix_at(out, 0);
    return tensor_count(out) / (m.rows * m.columns) * ceil_div(m.rows, program->rows) *
           ceil_div(m.columns, program->columns);
}

static void multiply_blocks(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const Matrix whole = matrix_at(&job->operands[OUT], 0);
    const int64_t down = ceil_div(whole.rows, program->rows);
    const int64_t across = ceil_div(whole.columns, program->columns);
    const int count = program->beta != 0 ? SLOTS : ADDEND;
    const int last_batch = job->operands[OUT].shape.rank - 3;
    /* Small matrices are one block each, and a step along the batch finds the next cheaply. */
    const int64_t run =
        down * across == 1 && last_batch >= 0 ? job->operands[OUT].shape.dims[last_batch] : 1;
    Matrix blocks[SLOTS] = {0};
    for (int64_t block = begin, run_end = begin; block < end; block++) {
        for (int operand = OUT; operand < count; operand++) {
            const Tensor *tensor = &job->operands[operand];
            Matrix *m = &blocks[operand];
            if (block < run_end) {
                m->data += tensor->strides[last_batch] * dtype_size(tensor->dtype);
                continue;
            }
            *m = matrix_at(tensor, block / down / across);
            if (operand != B)
                *m = matrix_rows(*m, block % down * program->rows, program->rows);
            if (operand != A)
                *m = matrix_columns(*m, block / down % across * program->columns, program->columns);
        }
        if (block == run_end)
            run_end = (block / run + 1) * run;
        multiply_block(program, blocks, slot);
    }
}

static void run_product(const Job *job)
{
    parallel_slots(job, &job->operands[SLOTS], block_count(job->params, &job->operands[OUT]),
                   multiply_blocks);
}

static void run_part(const Job *job)
{
    const Program *program = job->params;
    const int64_t *range = (const int64_t *)job->operands[RANGE].data;
    const int64_t length = range[1] - range[0];
    Tensor operands[RANGE];
    memcpy(operands, job->operands, sizeof operands);
    tensor_slice(&operands[A], program->is_range_inner, range[0], length, 1);
    tensor_slice(&operands[program->is_range_inner ? B : OUT], 0, range[0], length, 1);
    if (!program->is_range_inner && program->beta != 0)
        tensor_slice(&operands[ADDEND], 0, range[0], length, 1);
    if (length > 0)
        run_product(&(Job){.operands = operands, .params = program, .threads = job->threads});
}

/* Even parts of at most about `limit`, in whole vectors. */
static int64_t part_size(int64_t extent, int64_t limit)
{
    const int64_t size = ceil_div(extent, ceil_div(extent, limit));
    return min_i64(ceil_div(size, BLOCK) * BLOCK, extent);
}

/* A block reads all of its rows of a and columns of b, so large ones read less. They shrink only to
 * leave work for several threads. */
static void choose_blocks(Program *program, const Tensor *operands)
{
    enum { LARGEST = 1024, NARROWEST = 192, WANTED_BLOCKS = 4, WORTH_A_THREAD = 1 << 22 };
    const Matrix out = matrix_at(&operands[OUT], 0);
    const Matrix b = matrix_at(&operands[B], 0);
    if (program->has_few_rows) {
        const bool is_by_columns = is_read_by_columns(b);
        program->rows = out.rows;
        program->depth = part_size(b.rows, is_by_columns ? 4096 : 512);
        program->columns =
            part_size(out.columns, is_by_columns ? lines_per_piece(out.columns, b.rows)
                                                 : min_i64(max_i64(512, out.columns / 2), 2048));
        return;
    }
    const bool converts =
        !program->floats || !is_float_factor(b.dtype) || !is_float_factor(operands[A].dtype);
    program->depth = converts ? part_size(b.rows, 512) : b.rows;
    program->rows = part_size(out.rows, LARGEST / 2);
    program->columns = part_size(out.columns, LARGEST);
    while (block_count(program, &operands[OUT]) < WANTED_BLOCKS &&
           program->rows * program->columns > WORTH_A_THREAD / b.rows) {
        /* Each block packs its own part of b, so parting the rows costs more. */
        int64_t *longer = program->columns >= NARROWEST ? &program->columns : &program->rows;
        if (*longer < NARROWEST)
            return;
        *longer = part_size(*longer, ceil_div(*longer, 2));
    }
}

static aclnnStatus place_buffers(Plan *plan, Program *program, Tensor *operands)
{
    Matrix whole[SLOTS];
    for (int operand = OUT; operand < SLOTS; operand++)
        whole[operand] = matrix_at(&operands[operand], 0);
    const bool reads_in_place = program->has_few_rows && is_float_factor(whole[B].dtype) &&
                                (whole[B].row_step == 1 || whole[B].column_step == 1);
    const int64_t counts[] = {[OUT] = program->rows * program->columns,
                              [A] = program->rows * program->depth,
                              [B] = program->depth * program->columns,
                              [PACKED] =
                                  float_product_buffer_size(program->depth, program->columns)};
    const bool is_spared[] = {[OUT] = is_in_place(program, whole[OUT], whole[ADDEND]),
                              [A] = is_direct(program, A, whole[A]),
                              [B] = is_direct(program, B, whole[B]),
                              [PACKED] = !program->floats || reads_in_place};
    SlotLayout layout = {0};
    for (int buffer = OUT; buffer <= PACKED; buffer++)
        program->buffer_at[buffer] =
            slot_reserve(&layout, is_spared[buffer] ? 0 : counts[buffer], program->compute_dtype);
    const int64_t cost = (counts[A] + counts[B]) / 2 +
                         counts[OUT] * min_i64(program->depth, PARALLEL_GRAIN * 32) / 32;
    const int64_t slots = slot_count(block_count(program, &operands[OUT]), cost);
    return plan_slots(plan, min_i64(slots, MAX_PRODUCT_SLOTS), layout.size, ACL_UINT8,
                      &operands[SLOTS]);
}

/* Makes the last batch axis part of the rows, if all its members share b. */
static bool fold_batch_axis(Tensor *operands)
{
    const int axis = operands[OUT].shape.rank - 3;
    if (axis < 0 || (operands[B].shape.dims[axis] > 1 && operands[B].strides[axis] != 0))
        return false;
    Tensor folded[SLOTS];
    for (int operand = OUT; operand < SLOTS; operand++) {
        Tensor *view = &folded[operand];
        *view = operands[operand];
        if (operand == B)
            tensor_slice(view, axis, 0, 1, 1);
        Shape shape = view->shape;
        shape.dims[axis] *= shape.dims[axis + 1];
        shape.dims[axis + 1] = shape.dims[axis + 2];
        shape.rank--;
        if (!tensor_reshape(view, &shape))
            return false;
    }
    memcpy(operands, folded, sizeof folded);
    return true;
}

/* A product of few columns is one of few rows, transposed. */
static void transpose_product(Tensor *operands)
{
    const Tensor a = operands[A];
    operands[A] = operands[B];
    operands[B] = a;
    for (int operand = OUT; operand < SLOTS; operand++)
        tensor_move_axis(&operands[operand], a.shape.rank - 1, a.shape.rank - 2);
}

/* The sum of no terms, as one term of zero. */
static aclnnStatus plan_zero_factors(Plan *plan, Tensor *operands)
{
    char *zero = plan_alloc(plan, sizeof(float));
    if (!zero)
        return OUT_OF_MEMORY;
    memset(zero, 0, sizeof(float));
    operands[A] = operands[B] = (Tensor){.name = "zero",
                                         .data = zero,
                                         .dtype = ACL_FLOAT,
                                         .shape = {2, {1, 1}},
                                         .buffer = BUFFER_CONSTANT};
    return ACLNN_SUCCESS;
}

static void broadcast_operands(Tensor *operands)
{
    const Shape *shape = &operands[OUT].shape;
    Shape left = *shape;
    Shape right = *shape;
    left.dims[shape->rank - 1] = right.dims[shape->rank - 2] = matrix_at(&operands[A], 0).columns;
    tensor_broadcast(&operands[A], &left);
    tensor_broadcast(&operands[B], &right);
    tensor_broadcast(&operands[ADDEND], shape);
}

aclDataType product_compute_dtype(aclDataType dtype)
{
    switch (dtype_kind(dtype)) {
    case KIND_COMPLEX: return ACL_COMPLEX128;
    case KIND_FLOAT: return dtype == ACL_DOUBLE ? ACL_DOUBLE : ACL_FLOAT;
    default: return ACL_INT64;
    }
}

/* Picks the kernel, for which it may transpose the product. */
static aclnnStatus choose_kernel(Program *program, Tensor *operands, bool may_transpose)
{
    const Matrix out = matrix_at(&operands[OUT], 0);
    const int64_t fewest = may_transpose ? min_i64(out.rows, out.columns) : out.rows;
    if (program->compute_dtype != ACL_FLOAT)
        return program->compute_dtype == ACL_INT64 ? ACLNN_SUCCESS : gemm_prepare();
    program->floats = ISA_PICK(float_kernels);
    program->has_few_rows = fewest <= FEW_ROWS;
    if (program->has_few_rows ? fewest < out.rows : may_transpose && is_read_by_columns(out))
        transpose_product(operands);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_product_part(Plan *plan, const Product *product, ProductPart part,
                              const Tensor *out)
{
    const bool has_terms = tensor_count(product->a) > 0 && product->alpha != 0;
    if (tensor_count(out) == 0)
        return ACLNN_SUCCESS;
    const bool adds = product->addend && product->beta != 0;
    Tensor operands[] = {*out, *product->a, *product->b, adds ? *product->addend : *out, *out};
    Program program = {.compute_dtype = product_compute_dtype(
                           result_dtype((const Tensor *[]){product->a, product->b, out}, 3)),
                       .alpha = has_terms ? product->alpha : 1,
                       .beta = adds ? product->beta : 0,
                       .is_range_inner = part.is_inner};
    if (!has_terms)
        TRY(plan_zero_factors(plan, operands));
    broadcast_operands(operands);
    TRY(check_size("The broadcast operand", &operands[A].shape));
    TRY(check_size("The broadcast operand", &operands[B].shape));
    while (fold_batch_axis(operands))
        continue;
    TRY(choose_kernel(&program, operands, !part.range));
    program.conversions[OUT] = conversion_between(program.compute_dtype, out->dtype);
    for (int operand = A; operand < SLOTS; operand++)
        program.conversions[operand] =
            conversion_between(operands[operand].dtype, program.compute_dtype);
    choose_blocks(&program, operands);

    const uint64_t scratch_mark = plan_scratch_mark(plan);
    TRY(place_buffers(plan, &program, operands));
    plan_scratch_release(plan, scratch_mark);
    const Use uses[] = {{&operands[OUT], part.range ? ACCESS_UPDATE : ACCESS_WRITE},
                        READS(&operands[A]),
                        READS(&operands[B]),
                        READS(adds ? &operands[ADDEND] : NULL),
                        WRITES(&operands[SLOTS]),
                        READS(part.range)};
    return plan_step(plan, &(StepSpec){part.range ? run_part : run_product, PARAMS(program),
                                       .uses = uses, .use_count = COUNT_OF(uses)});
}

aclnnStatus plan_product(Plan *plan, const Product *product, const Tensor *out)
{
    return plan_product_part(plan, product, (ProductPart){0}, out);
}

bool soc_multiplies_float(void)
{
    return soc_has(TRAIT_MULTIPLIES_FLOAT);
}

aclnnStatus check_cube_math_type(int64_t mode, const Tensor *a, const Tensor *b)
{
    TRY(check_range("cubeMathType", mode, CUBE_KEEP_DTYPE, CUBE_ADD_IN_FLOAT));
    if (soc_multiplies_float() || (a->dtype != ACL_FLOAT && b->dtype != ACL_FLOAT))
        return ACLNN_SUCCESS;
    if (mode == CUBE_KEEP_DTYPE || mode == CUBE_ADD_IN_FLOAT)
        return shim_observed(
            shim_fail(RULE_CUBE_MATH_TYPE,
                      "Self dtype %s or mat2 dtype %s not support under keep type mode.",
                      dtype_name(a->dtype), dtype_name(b->dtype)),
            "a public report on Matmul, from a 310");
    if (mode == CUBE_USE_HF32)
        return shim_fail(RULE_CUBE_MATH_TYPE, "cubeMathType is 3, and %s has no HF32.",
                         shim_settings()->chip);
    return ACLNN_SUCCESS;
}
