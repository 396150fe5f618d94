/* Convolution by im2col and GEMM, for any shape and dtype. A tile of positions at a time becomes a
 * matrix of columns, which is multiplied with the weight or with the output's gradient. The input's
 * gradient goes the other way: a GEMM gives the columns, and col2im adds them to the images. */
#include "ops/conv/algorithms.h"

#include "engine/float_product.h"
#include "ops/conv/blocking.h"
#include "ops/conv/columns.h"
#include "plan/elementwise.h"
#include "plan/product.h"
#include "plan/reduce.h"
#include "plan/slots.h"

enum { BIAS = WEIGHT + 1, SLOTS, OPERAND_COUNT };
/* A slot has a block of each of the first three operands in the compute dtype, and then
 * these. */
enum { UNCONVERTED = BIAS, PLANES, PACKED, BUFFER_COUNT };
enum { MAX_GEMM_SLOTS = 32 };

typedef struct {
    Window windows[2]; /* for INPUT and OUTPUT, where the latter is pointwise */
    int64_t groups;
    int64_t taps;
    Blocking channels[2]; /* of a group */
    /* A tile is a block of images by a block of positions. At most one of the two is partial. */
    Blocking images;
    Blocking positions;
    int64_t splits; /* of the tiles, into partial sums of the weight (split-K) */
    int64_t units;
    int64_t buffer_at[BUFFER_COUNT];
    aclDataType dtype;
    aclDataType compute_dtype;
    Conversion widen;
    Conversion round;
    const ColumnKernels *kernels;
    const FloatKernels *floats; /* if the compute dtype is FLOAT */
} Program;

/* A unit of work: a block of input and of output channels, in one group and tile. */
typedef struct {
    const Program *program;
    const Tensor *operands;
    char *slot;
    int64_t group;
    int64_t blocks[2];
    int64_t tile;
} Unit;

static char *buffer(const Unit *unit, int which)
{
    return unit->slot + unit->program->buffer_at[which];
}

static int64_t first_channel(const Unit *unit, int operand)
{
    const Blocking *blocking = &unit->program->channels[operand];
    return unit->group * blocking->extent + unit->blocks[operand] * blocking->size;
}

static Patch patch_of(const Unit *unit, int operand)
{
    const Program *program = unit->program;
    const Range images = block_of(program->images, unit->tile / program->positions.count);
    const int64_t plane = WINDOW_PRODUCT(&program->windows[operand], input);
    const int64_t image_step = program->groups * program->channels[operand].extent * plane;
    const int64_t offset = images.begin * image_step + first_channel(unit, operand) * plane;
    return (Patch){&program->windows[operand],
                   unit->operands[operand].data + offset * dtype_size(program->dtype),
                   image_step,
                   length_of(images),
                   length_of(block_of(program->channels[operand], unit->blocks[operand])),
                   block_of(program->positions, unit->tile % program->positions.count)};
}

/* Where a patch's columns go: in the images themselves if they are laid out so, or in a buffer. */
static Matrix columns_of(const Unit *unit, int operand, const Patch *patch)
{
    const aclDataType compute_dtype = unit->program->compute_dtype;
    const int64_t plane = WINDOW_PRODUCT(patch->window, input);
    if (patch->images == 1 && unit->program->dtype == compute_dtype && plane <= INT32_MAX &&
        is_pointwise(patch->window))
        return matrix_columns(matrix_dense(patch->planes, compute_dtype, patch->channels, plane),
                              patch->positions.begin, length_of(patch->positions));
    return matrix_dense(buffer(unit, operand), compute_dtype,
                        patch->channels * WINDOW_PRODUCT(patch->window, size),
                        patch->images * length_of(patch->positions));
}

static Matrix unconverted(const Unit *unit, Matrix like)
{
    return matrix_dense(buffer(unit, UNCONVERTED), unit->program->dtype, like.rows, like.columns);
}

static Matrix load_columns(const Unit *unit, int operand)
{
    const Program *program = unit->program;
    const Patch patch = patch_of(unit, operand);
    const Matrix columns = columns_of(unit, operand, &patch);
    if (program->dtype != program->compute_dtype) {
        program->kernels->im2col(buffer(unit, UNCONVERTED), &patch, dtype_size(program->dtype));
        matrix_read(columns, &program->widen, unconverted(unit, columns));
    } else if (columns.data == buffer(unit, operand))
        program->kernels->im2col(columns.data, &patch, dtype_size(program->dtype));
    return columns;
}

static Matrix weight_block(const Unit *unit, int64_t split)
{
    const Program *program = unit->program;
    const Blocking *output = &program->channels[OUTPUT];
    const Blocking *input = &program->channels[INPUT];
    const Tensor *weight = &unit->operands[WEIGHT];
    Matrix m = matrix_dense(weight->data, weight->dtype,
                            program->splits * program->groups * output->extent,
                            input->extent * program->taps);
    m = matrix_rows(m, (split * program->groups + unit->group) * output->extent, output->extent);
    m = matrix_rows(m, unit->blocks[OUTPUT] * output->size, output->size);
    return matrix_columns(m, unit->blocks[INPUT] * input->size * program->taps,
                          input->size * program->taps);
}

static Matrix load_weight(const Unit *unit)
{
    return matrix_load(weight_block(unit, 0), &unit->program->widen, unit->program->compute_dtype,
                       buffer(unit, WEIGHT));
}

static void multiply(const Unit *unit, Matrix c, Matrix a, Matrix b, bool accumulates)
{
    if (unit->program->floats)
        unit->program->floats->multiply(
            &(FloatProduct){c, a, b, 1, accumulates, .buffer = (float *)buffer(unit, PACKED)});
    else
        gemm(c, a, b, 1, accumulates);
}

/* Gives each row its channel's bias, or zero. */
static void fill_with_bias(const Unit *unit, int operand, Matrix rows)
{
    const Tensor *bias = &unit->operands[BIAS];
    const bool has_bias = tensor_count(bias) > 0;
    for (int64_t i = 0; i < rows.rows; i++) {
        const int64_t channel = first_channel(unit, operand) + i;
        char *row = matrix_rows(rows, i, 1).data;
        if (!has_bias)
            memset(row, 0, (size_t)(rows.columns * dtype_size(rows.dtype)));
        else if (rows.dtype == ACL_FLOAT) {
            const float value = ((const float *)bias->data)[channel];
            for (int64_t j = 0; j < rows.columns; j++)
                ((float *)row)[j] = value;
        } else
            for (int64_t j = 0; j < rows.columns; j++)
                ((double *)row)[j] = ((const double *)bias->data)[channel];
    }
}

static void compute_output(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const int64_t blocks = program->channels[OUTPUT].count;
    const int64_t tiles = program->images.count * program->positions.count;
    const bool has_bias = tensor_count(&job->operands[BIAS]) > 0;
    for (int64_t index = begin; index < end; index++) {
        Unit unit = {program,
                     job->operands,
                     slot,
                     index / tiles / blocks,
                     {[OUTPUT] = index / tiles % blocks},
                     index % tiles};
        const Patch patch = patch_of(&unit, OUTPUT);
        const Matrix sums = columns_of(&unit, OUTPUT, &patch);
        if (has_bias)
            fill_with_bias(&unit, OUTPUT, sums);
        for (; unit.blocks[INPUT] < program->channels[INPUT].count; unit.blocks[INPUT]++)
            multiply(&unit, sums, load_weight(&unit), load_columns(&unit, INPUT),
                     has_bias || unit.blocks[INPUT] > 0);
        if (program->dtype != program->compute_dtype) {
            matrix_write(unconverted(&unit, sums), &program->round, sums);
            program->kernels->store(buffer(&unit, UNCONVERTED), &patch, dtype_size(program->dtype));
        } else if (sums.data == buffer(&unit, OUTPUT))
            program->kernels->store(sums.data, &patch, dtype_size(program->dtype));
    }
}

static Matrix planes_of(const Patch *patch, int64_t image, aclDataType dtype)
{
    return matrix_dense(patch->planes + image * patch->image_step * dtype_size(dtype), dtype,
                        patch->channels, WINDOW_PRODUCT(patch->window, input));
}

/* Windows overlap, so a unit takes whole planes. 16-bit ones are summed in the slot. */
static void compute_input(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const int64_t blocks = program->channels[INPUT].count;
    const int64_t batches = program->images.count;
    for (int64_t index = begin; index < end; index++) {
        Unit unit = {program,
                     job->operands,
                     slot,
                     index / batches / blocks,
                     {[INPUT] = index / batches % blocks},
                     index % batches * program->positions.count};
        const Patch out = patch_of(&unit, INPUT);
        Patch sums = out;
        if (program->dtype != program->compute_dtype) {
            sums.planes = buffer(&unit, PLANES);
            sums.image_step = sums.channels * WINDOW_PRODUCT(sums.window, input);
        }
        for (int64_t image = 0; image < sums.images; image++)
            fill_with_bias(&unit, INPUT, planes_of(&sums, image, program->compute_dtype));
        for (int64_t part = 0; part < program->positions.count; part++, unit.tile++) {
            sums.positions = block_of(program->positions, part);
            const Matrix columns = matrix_dense(buffer(&unit, INPUT), program->compute_dtype,
                                                sums.channels * program->taps,
                                                sums.images * length_of(sums.positions));
            for (int64_t block = 0; block < program->channels[OUTPUT].count; block++) {
                unit.blocks[OUTPUT] = block;
                multiply(&unit, columns, matrix_transposed(load_weight(&unit)),
                         load_columns(&unit, OUTPUT), block > 0);
            }
            program->kernels->col2im(columns.data, &sums, dtype_size(program->compute_dtype));
        }
        for (int64_t image = 0; image < sums.images && sums.planes != out.planes; image++)
            matrix_write(planes_of(&out, image, program->dtype), &program->round,
                         planes_of(&sums, image, program->compute_dtype));
    }
}

static void compute_weight(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const int64_t tiles = program->images.count * program->positions.count;
    const Blocking splits = {tiles, ceil_div(tiles, program->splits), program->splits};
    for (int64_t index = begin; index < end; index++) {
        Unit unit = {.program = program, .operands = job->operands, .slot = slot};
        int64_t rest = index;
        for (int operand = INPUT; operand <= OUTPUT; rest /= program->channels[operand++].count)
            unit.blocks[operand] = rest % program->channels[operand].count;
        unit.group = rest % program->groups;
        const Range split = block_of(splits, rest / program->groups);
        const Matrix out = weight_block(&unit, rest / program->groups);
        /* The second factor is packed, so that should be the smaller, unless it fills no vector. */
        const bool transposes = out.rows > FEW_ROWS && out.rows < out.columns;
        const Matrix like = transposes ? matrix_transposed(out) : out;
        Matrix sums =
            matrix_dense(buffer(&unit, WEIGHT), program->compute_dtype, like.rows, like.columns);
        for (unit.tile = split.begin; unit.tile < split.end; unit.tile++)
            multiply(&unit, sums, load_columns(&unit, transposes ? INPUT : OUTPUT),
                     matrix_transposed(load_columns(&unit, transposes ? OUTPUT : INPUT)),
                     unit.tile > split.begin);
        sums = transposes ? matrix_transposed(sums) : sums;
        matrix_write(out, out.dtype == sums.dtype ? &(Conversion){0} : &program->round, sums);
    }
}

/* A block of columns stays in the second cache, and is wide enough to outweigh a pass over the
 * weights. */
static void choose_tiles(Program *program, const Convolution *convolution, int target)
{
    enum {
        DEPTH = 320,
        TILE_ELEMENTS = 1 << 17,
        FEWEST_COLUMNS = 16,
        MOST_COLUMNS = 1024,
        WANTED_UNITS = 8
    };
    const int64_t groups = program->groups;
    program->channels[INPUT] =
        even_blocks(convolution->input->shape.dims[1] / groups, DEPTH / program->taps);
    program->channels[OUTPUT] = even_blocks(convolution->output->shape.dims[1] / groups, 256);
    const int64_t depth = program->channels[INPUT].size * program->taps;
    const int64_t fitting = TILE_ELEMENTS / depth / (program->channels[OUTPUT].size < 128 ? 2 : 1);
    const int64_t width = fitting < PACKED_COLUMNS
                              ? max_i64(fitting, FEWEST_COLUMNS)
                              : min_i64(fitting / PACKED_COLUMNS * PACKED_COLUMNS, MOST_COLUMNS);
    program->positions = vector_blocks(WINDOW_PRODUCT(&convolution->window, output), width);
    program->images =
        even_blocks(convolution->input->shape.dims[0], width / program->positions.extent);

    const int64_t tiles = program->images.count * program->positions.count;
    const int64_t blocks =
        groups * program->channels[INPUT].count * program->channels[OUTPUT].count;
    program->splits = 1;
    if (target == OUTPUT)
        program->units = groups * program->channels[OUTPUT].count * tiles;
    else if (target == INPUT)
        program->units = groups * program->channels[INPUT].count * program->images.count;
    else {
        program->splits = even_blocks(tiles, ceil_div(tiles, ceil_div(WANTED_UNITS, blocks))).count;
        program->units = blocks * program->splits;
    }
}

static aclnnStatus plan_buffers(Plan *plan, Program *program, int target, Tensor *slots)
{
    const bool converts = program->dtype != program->compute_dtype;
    const int64_t depth = program->channels[INPUT].size * program->taps;
    const int64_t height = program->channels[OUTPUT].size;
    const int64_t width = program->images.size * program->positions.size;
    const int64_t planes = program->images.size * program->channels[INPUT].size *
                           WINDOW_PRODUCT(&program->windows[INPUT], input);
    if (depth > INT32_MAX)
        return shim_fail(RULE_SIZE_OVERFLOW, "The kernel has over 2^31 elements.");
    const int64_t counts[] = {
        [INPUT] = depth * width,
        [OUTPUT] = height * width,
        [WEIGHT] = height * depth,
        [UNCONVERTED] = converts ? max_i64(depth, height) * width : 0,
        [PLANES] = converts && target == INPUT ? planes : 0,
        [PACKED] = program->floats
                       ? float_product_buffer_size(max_i64(max_i64(depth, height), width),
                                                   max_i64(max_i64(depth, height), width))
                       : 0};
    SlotLayout layout = {0};
    for (int which = 0; which < BUFFER_COUNT; which++)
        program->buffer_at[which] = slot_reserve(&layout, counts[which], program->compute_dtype);
    const int64_t count = slot_count(program->units, counts[INPUT] * (1 + height / 16));
    return plan_slots(plan, min_i64(count, MAX_GEMM_SLOTS), layout.size, ACL_UINT8, slots);
}

static Window flat_window(int64_t length)
{
    const WindowAxis single = {1, 1, 1, 1, 1, 0};
    return (Window){{single, single, {length, length, 1, 1, 1, 0}}};
}

static aclnnStatus plan_program(const Convolution *convolution, int target, Program *program)
{
    const aclDataType dtype = convolution->weight->dtype;
    const aclDataType compute_dtype = product_compute_dtype(dtype);
    const Window *window = &convolution->window;
    const Window flat = flat_window(WINDOW_PRODUCT(window, output));
    *program = (Program){.windows = {is_pointwise(window) ? flat : *window, flat},
                         .groups = convolution->groups,
                         .taps = WINDOW_PRODUCT(window, size),
                         .dtype = dtype,
                         .compute_dtype = compute_dtype,
                         .widen = conversion_between(dtype, compute_dtype),
                         .round = conversion_between(compute_dtype, dtype),
                         .kernels = ISA_PICK(column_kernels),
                         .floats = compute_dtype == ACL_FLOAT ? ISA_PICK(float_kernels) : NULL};
    choose_tiles(program, convolution, target);
    return program->floats ? ACLNN_SUCCESS : gemm_prepare();
}

#define TILE_KERNEL(name, work)                                                                    \
    static void name(const Job *job)                                                               \
    {                                                                                              \
        parallel_slots(job, &job->operands[SLOTS], ((const Program *)job->params)->units, work);   \
    }
TILE_KERNEL(run_input, compute_input)
TILE_KERNEL(run_output, compute_output)
TILE_KERNEL(run_weight, compute_weight)

aclnnStatus plan_im2col_gemm(Plan *plan, const Convolution *convolution, int target)
{
    static Kernel *const kernels[] = {run_input, run_output, run_weight};
    const Tensor *given[] = {convolution->input, convolution->output, convolution->weight};
    const Tensor *bias = convolution->bias;
    const Tensor *out = given[target];
    Program program;
    Tensor operands[OPERAND_COUNT];
    Use uses[] = {READS(&operands[INPUT]), READS(&operands[OUTPUT]), READS(&operands[WEIGHT]),
                  READS(bias ? &operands[BIAS] : NULL), WRITES(&operands[SLOTS])};
    uses[target].mode = ACCESS_WRITE;
    TRY(plan_program(convolution, target, &program));
    for (int i = INPUT; i <= WEIGHT; i++)
        if (i != target)
            TRY(plan_dense(plan, given[i], program.dtype, &operands[i]));
    Shape partials = {out->shape.rank + 1, {program.splits}};
    memcpy(partials.dims + 1, out->shape.dims, (size_t)out->shape.rank * sizeof(int64_t));
    TRY(program.splits > 1 ? plan_scratch(plan, &partials, program.compute_dtype, &operands[target])
                           : plan_result(plan, out, program.dtype, &operands[target]));
    if (bias)
        TRY(plan_dense(plan, bias, program.compute_dtype, &operands[BIAS]));
    TRY(plan_buffers(plan, &program, target, &operands[SLOTS]));
    TRY(plan_step(plan, &(StepSpec){kernels[target], PARAMS(program), .uses = uses,
                                    .use_count = OPERAND_COUNT}));
    return program.splits > 1 ? plan_reduce(plan, REDUCE_SUM, &operands[target], AXIS(0), out)
                              : plan_copy(plan, &operands[target], out);
}
