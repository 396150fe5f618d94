/* Direct convolution: the forward pass as an implicit GEMM over patches, or depthwise. */
#include "engine/cursor.h"
#include "engine/nontemporal.h"
#include "ops/conv/patches.h"
#include "plan/elementwise.h"
#include "plan/slots.h"

/* Neighbours read neighbouring memory. */
static void move_to(Unit *unit, int64_t index)
{
    const Program *program = unit->program;
    const Blocking output = program->channels[OUTPUT];
    const int64_t per_image = program->tile_count / program->tiles[0].count;
    const int64_t inner = program->is_depthwise && program->is_planar ? per_image : 1;
    unit->output = block_of(output, index / inner % output.count);
    index = index / inner / output.count * inner + index % inner;
    move_to_tile(unit, index % program->tile_count);
    unit->group = index / program->tile_count;
}

/* The unit's filters, one in each column. */
static Matrix filters_of(const Unit *unit)
{
    const Tensor *weight = &unit->operands[WEIGHT];
    const int64_t count = weight->shape.dims[0];
    const Matrix all =
        matrix_dense(weight->data, weight->dtype, count, tensor_count(weight) / count);
    return matrix_transposed(matrix_rows(all, first_output_channel(unit), length_of(unit->output)));
}

static const float *bias_of(const Unit *unit)
{
    const Tensor *bias = &unit->operands[BIAS];
    return tensor_count(bias) > 0 ? (const float *)bias->data + first_output_channel(unit) : NULL;
}

static void sum_products(const Unit *unit, const Unit *next, Matrix sums)
{
    const Program *program = unit->program;
    const float *bias = bias_of(unit);
    for (int64_t block = 0; block < program->channels[INPUT].count; block++) {
        const Range input = block_of(program->channels[INPUT], block);
        const int64_t depth = length_of(input) * program->taps;
        const int64_t later = (block + 1) % program->channels[INPUT].count;
        read_patch(unit, input);
        program->floats->multiply(&(FloatProduct){
            sums, matrix_dense(buffer(unit, PATCH), ACL_FLOAT, sums.rows, depth),
            matrix_rows(filters_of(unit), input.begin * program->taps, depth), 1, bias || block > 0,
            buffer(unit, PACKED), .addend = block == 0 ? bias : NULL, .addend_step = 0,
            .row_at = buffer(unit, ROW_AT), .depth_at = buffer(unit, DEPTH_AT),
            .wanted = rows_read(later ? unit : next, block_of(program->channels[INPUT], later)),
            .patch_size = patch_size(unit)});
    }
}

static void sum_depthwise(const Unit *unit, const Unit *next, Matrix sums)
{
    const Program *program = unit->program;
    const Matrix filters = filters_of(unit);
    float *weights = buffer(unit, PACKED);
    float *bias = weights + program->taps * sums.columns;
    program->floats->widen(weights, sums.columns, &filters);
    memset(bias, 0, (size_t)(sums.columns + CHANNEL_SLACK) * sizeof(float));
    if (bias_of(unit))
        memcpy(bias, bias_of(unit), (size_t)sums.columns * sizeof(float));
    read_patch(unit, unit->output);
    program->depthwise->run(&(DepthwiseSums){(float *)sums.data, buffer(unit, PATCH), weights, bias,
                                             buffer(unit, ROW_AT), buffer(unit, DEPTH_AT),
                                             sums.rows, program->taps, sums.columns,
                                             rows_read(next, next->output)});
}

static void write_run(const Program *program, Cursor *cursor, const float *sums, int64_t count)
{
    for (int64_t run = 0; count > 0; sums += run, count -= run) {
        run = min_i64(min_i64(walk_dense_run(&cursor->walk), count), TILE);
        if (!program->is_nontemporal || run < BLOCK) {
            run = program->is_nontemporal ? min_i64(count, TILE) : count;
            cursor_write(cursor, sums, sizeof(float), run);
            continue;
        }
        Tile rounded;
        if (program->round.count > 0)
            conversion_apply(&program->round, &rounded, sums, run);
        nontemporal_copy(walk_take(&cursor->walk, run),
                         program->round.count > 0 ? (const void *)&rounded : sums,
                         (size_t)(run * cursor->walk.size));
    }
}

static void write_sums(const Unit *unit, Matrix sums)
{
    const Program *program = unit->program;
    Tensor out = output_part(unit);
    const bool transposes = out.strides[AXES] != 1;
    if (transposes)
        tensor_move_axis(&out, AXES, 0);
    Cursor cursor;
    cursor_start(&cursor, &out, &program->round, 0);
    if (!transposes)
        write_run(program, &cursor, (const float *)sums.data, sums.rows * sums.columns);
    float *transposed = buffer(unit, TRANSPOSED);
    const int64_t step = sums.rows + (sums.rows % 128 == 0 ? CHANNEL_SLACK : 0); /* cache sets */
    for (int64_t channel = 0; transposes && channel < sums.columns; channel += CHANNEL_SLACK) {
        const Matrix planes = matrix_rows(matrix_transposed(sums), channel, CHANNEL_SLACK);
        program->floats->widen(transposed, step, &planes);
        for (int64_t i = 0; i < planes.rows; i++)
            write_run(program, &cursor, transposed + i * step, sums.rows);
    }
}

/* Lists where the pieces of the rows start, and returns their count. A row's last one overlaps. */
static int64_t find_pieces(const Unit *unit, int32_t *starts)
{
    const int64_t width = length_of(unit->tile[LAST]);
    int64_t count = 0;
    for (int64_t row = 0; row < unit->positions; row += width)
        for (int64_t at = 0; at < width; at += CHANNEL_SLACK)
            starts[count++] = (int32_t)(row + min_i64(at, width - CHANNEL_SLACK));
    return count;
}

/* Each channel's sums go straight to the output, if that has a run of floats for them. */
static void sum_planes(const Unit *unit, const Unit *next, int64_t pieces)
{
    const Program *program = unit->program;
    const Matrix filters = matrix_transposed(filters_of(unit));
    const float *bias = bias_of(unit);
    float *weights = buffer(unit, PACKED);
    program->floats->widen(weights, program->taps, &filters);
    read_patch(unit, unit->output);
    Tensor out = output_part(unit);
    tensor_move_axis(&out, AXES, 0);
    Cursor cursor;
    cursor_start(&cursor, &out, &program->round, 0);
    Lookahead wanted = look_ahead(rows_read(next, next->output));
    const bool is_direct =
        !program->is_nontemporal && cursor_direct_run(&cursor) >= unit->positions;
    for (int64_t channel = 0; channel < filters.rows; channel++) {
        float *sums =
            is_direct ? (float *)walk_take(&cursor.walk, unit->positions) : buffer(unit, SUMS);
        program->depthwise->run_plane(&(PlaneSums){
            sums, (float *)buffer(unit, PATCH) + channel * program->plane_step,
            weights + channel * program->taps, bias ? bias[channel] : 0, buffer(unit, ROW_AT),
            buffer(unit, DEPTH_AT), buffer(unit, TRANSPOSED), pieces, program->taps, &wanted});
        if (!is_direct)
            write_run(program, &cursor, sums, unit->positions);
    }
}

static bool have_one_outline(const Unit *a, const Unit *b)
{
    return length_of(a->tile[0]) == length_of(b->tile[0]) &&
           memcmp(a->tile + 1, b->tile + 1, WINDOW_RANK * sizeof *a->tile) == 0;
}

static void compute_planes(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    Unit unit = {.program = program, .operands = job->operands, .slot = slot};
    find_taps(&unit);
    for (int64_t index = begin, pieces = 0; index < end; index++) {
        Unit other = unit;
        move_to(&unit, index);
        if (!have_one_outline(&unit, &other)) {
            memset(buffer(&unit, PATCH), 0, (size_t)program->buffer_at[PATCH + 1] * sizeof(float));
            find_positions(&unit);
            pieces = find_pieces(&unit, buffer(&unit, TRANSPOSED));
        }
        move_to(&other, min_i64(index + 1, end - 1));
        sum_planes(&unit, &other, pieces);
    }
    if (program->is_nontemporal)
        nontemporal_fence();
}

static void compute_units(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    Unit unit = {.program = program, .operands = job->operands, .slot = slot};
    find_taps(&unit);
    /* Spare lanes read what no channel has filled, and subnormals there would slow them down. */
    if (program->is_depthwise && program->channels[INPUT].extent % CHANNEL_SLACK != 0)
        memset(buffer(&unit, PATCH), 0, (size_t)program->buffer_at[PATCH + 1] * sizeof(float));
    for (int64_t index = begin; index < end; index++) {
        Unit next = unit;
        move_to(&next, min_i64(index + 1, end - 1));
        move_to(&unit, index);
        find_positions(&unit);
        const Matrix sums =
            matrix_dense(buffer(&unit, SUMS), ACL_FLOAT, unit.positions, length_of(unit.output));
        if (program->is_depthwise)
            sum_depthwise(&unit, &next, sums);
        else
            sum_products(&unit, &next, sums);
        write_sums(&unit, sums);
    }
    if (program->is_nontemporal)
        nontemporal_fence();
}

static int64_t unit_count(const Program *program)
{
    return program->groups * program->tile_count * program->channels[OUTPUT].count;
}

static void run_direct(const Job *job)
{
    const Program *program = job->params;
    parallel_slots(job, &job->operands[SLOTS], unit_count(program),
                   program->plane_step ? compute_planes : compute_units);
}

/* Vectors can then run along the output's rows, and the sums need no transposing. */
static bool suits_planes(const Program *program, const Convolution *convolution)
{
    const Tensor *out = convolution->output;
    const Blocking along_rows = program->tiles[LAST];
    return program->is_depthwise && program->axes[LAST].stride == 1 &&
           out->strides[out->shape.rank - 1] == 1 &&
           length_of(block_of(along_rows, along_rows.count - 1)) >= CHANNEL_SLACK;
}

/* A large tile outweighs its pass over the weights, and is written in long runs. */
static bool choose_blocks(Program *program, const Convolution *convolution)
{
    enum { MOST_POSITIONS = 512, FEWEST_POSITIONS = 128, WANTED_UNITS = 2 };
    const int64_t output = convolution->output->shape.dims[1] / program->groups;
    const int64_t input = convolution->input->shape.dims[1] / program->groups;
    program->channels[OUTPUT] = vector_blocks(output, 2 * PACKED_COLUMNS);
    int64_t positions = program->is_depthwise ? 2 * MOST_POSITIONS : MOST_POSITIONS;
    while (!choose_tiles(program, positions) ||
           (unit_count(program) < WANTED_UNITS && program->positions >= 2 * FEWEST_POSITIONS)) {
        positions /= 2;
        if (positions < FEWEST_POSITIONS / 4)
            return false;
    }
    const int64_t most = min_i64(MAX_PATCH / program->pixels, 256);
    if (suits_planes(program, convolution)) /* an odd number of lines, for the cache's sets */
        program->plane_step = (ceil_div(program->pixels, CHANNEL_SLACK) | 1) * CHANNEL_SLACK;
    const bool is_narrow = program->is_planar || program->plane_step;
    program->channels[INPUT] = vector_blocks(
        input, program->is_depthwise ? min_i64(most, is_narrow ? CHANNEL_SLACK : 32) : most);
    if (program->is_depthwise)
        program->channels[OUTPUT] = program->channels[INPUT];
    return true;
}

static bool choose_program(Program *program, const Convolution *convolution)
{
    enum { FEWEST_FILTERS = 8, FEWEST_DEPTHWISE = 4 }; /* vectors run along these */
    const Tensor *weight = convolution->weight;
    const int64_t filters = weight->shape.dims[0] / convolution->groups;
    start_program(program, convolution);
    if (!is_float_factor(weight->dtype) ||
        (program->is_depthwise ? convolution->groups < FEWEST_DEPTHWISE : filters < FEWEST_FILTERS))
        return false;
    /* Such planes are their own columns. */
    if (is_pointwise(&convolution->window) && !program->is_depthwise &&
        tensor_is_dense(convolution->input))
        return false;
    return choose_blocks(program, convolution);
}

bool suits_direct(const Convolution *convolution)
{
    Program program;
    return choose_program(&program, convolution);
}

static aclnnStatus plan_buffers(Plan *plan, Program *program, Tensor *slots)
{
    const int64_t input = program->channels[INPUT].size;
    const int64_t output = program->channels[OUTPUT].size;
    const int64_t depth = program->taps * (program->is_depthwise ? 1 : input);
    const int64_t counts[] = {[PATCH] = max_i64(program->pixels, program->plane_step) * input,
                              [SUMS] = program->positions * output,
                              [TRANSPOSED] = (program->positions + CHANNEL_SLACK) * CHANNEL_SLACK,
                              [PACKED] = program->is_depthwise
                                             ? (depth + 1) * output
                                             : float_product_buffer_size(depth, output),
                              [ROW_AT] = program->positions,
                              [DEPTH_AT] = depth};
    const int64_t count = slot_count(unit_count(program), counts[SUMS] * (1 + depth / 16));
    return plan_slots(plan, min_i64(count, MAX_DIRECT_SLOTS), lay_out_buffers(program, counts),
                      ACL_FLOAT, slots);
}

aclnnStatus plan_direct(Plan *plan, const Convolution *convolution)
{
    const Tensor input = input_view(convolution);
    const Tensor output = channels_last(convolution->output);
    const bool has_bias = convolution->bias != NULL;
    Program program;
    Tensor weight;
    Tensor bias;
    Tensor slots;
    choose_program(&program, convolution);
    program.round = conversion_between(ACL_FLOAT, output.dtype);
    program.is_nontemporal = tensor_count(&output) * dtype_size(output.dtype) >= NONTEMPORAL_SIZE;
    program.floats = ISA_PICK(float_kernels);
    program.depthwise = ISA_PICK(depthwise_kernel);
    TRY(plan_dense(plan, convolution->weight, convolution->weight->dtype, &weight));
    if (has_bias)
        TRY(plan_dense(plan, convolution->bias, ACL_FLOAT, &bias));
    TRY(plan_buffers(plan, &program, &slots));
    return plan_step(plan, &(StepSpec){run_direct, PARAMS(program),
                                       USES(READS(&input), WRITES(&output), READS(&weight),
                                            READS(has_bias ? &bias : NULL), WRITES(&slots))});
}
