/* The weights' gradient, from patches. It is the forward product with the two tables of offsets
 * swapped: a row is a weight, and the terms are the positions. */
#include "common/walk.h"
#include "ops/conv/patches.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plan/slots.h"

/* One position in each row. */
static Matrix read_gradients(const Unit *unit)
{
    Tensor part = output_part(unit);
    const Matrix all =
        matrix_dense(buffer(unit, GRADIENTS), ACL_FLOAT, unit->positions, length_of(unit->output));
    part.shape.rank--;
    Walk walk;
    walk_start(&walk, &part, 0);
    for (int64_t row = 0; row < all.rows; row += walk.dims[0])
        unit->program->floats->widen((float *)all.data + row * all.columns, all.columns,
                                     &(Matrix){walk_take(&walk, walk.dims[0]), part.dtype,
                                               walk.dims[0], all.columns, walk.steps[0] / walk.size,
                                               part.strides[AXES]});
    return all;
}

static void sum_split(Unit *unit, Range input, int64_t split)
{
    const Program *program = unit->program;
    const Range tiles = block_of(program->splits, split);
    const Matrix sums = matrix_dense(buffer(unit, SUMS), ACL_FLOAT,
                                     length_of(input) * program->taps, length_of(unit->output));
    for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
        Unit next = *unit;
        move_to_tile(&next, min_i64(tile + 1, tiles.end - 1));
        move_to_tile(unit, tile);
        find_positions(unit);
        read_patch(unit, input);
        program->floats->multiply(&(FloatProduct){
            sums, matrix_dense(buffer(unit, PATCH), ACL_FLOAT, sums.rows, unit->positions),
            read_gradients(unit), 1, tile > tiles.begin, buffer(unit, PACKED),
            .row_at = buffer(unit, DEPTH_AT), .depth_at = buffer(unit, ROW_AT),
            .wanted = rows_read(&next, input), .patch_size = patch_size(unit)});
    }
    const int64_t length = program->channels[INPUT].extent * program->taps;
    const int64_t filter =
        split * program->groups * program->channels[OUTPUT].extent + first_output_channel(unit);
    const Matrix transposed = matrix_transposed(sums);
    program->floats->widen((float *)unit->operands[WEIGHT].data + filter * length +
                               input.begin * program->taps,
                           length, &transposed);
}

/* Each tile's sums go into PACKED, from the zeros in TRANSPOSED, and are then added. */
static void sum_depthwise_split(Unit *unit, int64_t split)
{
    const Program *program = unit->program;
    const Range tiles = block_of(program->splits, split);
    const int64_t channels = length_of(unit->output);
    const int64_t count = program->taps * channels;
    const float *of_tile = buffer(unit, PACKED);
    float *sums = memset(buffer(unit, SUMS), 0, (size_t)count * sizeof(float));
    for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
        move_to_tile(unit, tile);
        find_positions(unit);
        read_patch(unit, unit->output);
        program->depthwise->run(&(DepthwiseSums){
            buffer(unit, PACKED), buffer(unit, PATCH), (const float *)read_gradients(unit).data,
            buffer(unit, TRANSPOSED), buffer(unit, DEPTH_AT), buffer(unit, ROW_AT), program->taps,
            unit->positions, .channels = channels});
        for (int64_t i = 0; i < count; i++)
            sums[i] += of_tile[i];
    }
    const Matrix filters =
        matrix_transposed(matrix_dense(sums, ACL_FLOAT, program->taps, channels));
    const int64_t first = split * program->channels[OUTPUT].extent + unit->output.begin;
    program->floats->widen((float *)unit->operands[WEIGHT].data + first * program->taps,
                           program->taps, &filters);
}

static int64_t block_count(const Program *program)
{
    return program->groups * program->channels[OUTPUT].count *
           (program->is_depthwise ? 1 : program->channels[INPUT].count);
}

static void sum_splits(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const Blocking input = program->channels[INPUT];
    const Blocking output = program->channels[OUTPUT];
    Unit unit = {.program = program, .operands = job->operands, .slot = slot};
    find_taps(&unit);
    for (int64_t index = begin; index < end; index++) {
        unit.output = block_of(output, index / input.count % output.count);
        unit.group = index / input.count / output.count % program->groups;
        sum_split(&unit, block_of(input, index % input.count), index / block_count(program));
    }
}

static void sum_depthwise_splits(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const Blocking channels = program->channels[OUTPUT];
    Unit unit = {.program = program, .operands = job->operands, .slot = slot};
    /* Spare lanes read what no channel has filled, and subnormals there would slow them down. */
    const int cleared = channels.extent % CHANNEL_SLACK != 0 ? PATCH : TRANSPOSED;
    memset(buffer(&unit, cleared), 0,
           (size_t)(program->buffer_at[PACKED] - program->buffer_at[cleared]) * sizeof(float));
    find_taps(&unit);
    for (int64_t index = begin; index < end; index++) {
        unit.output = block_of(channels, index % channels.count);
        sum_depthwise_split(&unit, index / channels.count);
    }
}

static void run_weights(const Job *job)
{
    const Program *program = job->params;
    parallel_slots(job, &job->operands[SLOTS], block_count(program) * program->splits.count,
                   program->is_depthwise ? sum_depthwise_splits : sum_splits);
}

static bool choose_program(Program *program, const Convolution *convolution)
{
    enum { FEWEST_FILTERS = 8, MOST_POSITIONS = 512, MOST_CHANNELS = 32, WANTED_UNITS = 8 };
    const int64_t output = convolution->output->shape.dims[1] / convolution->groups;
    start_program(program, convolution);
    if (!is_float_factor(convolution->weight->dtype) ||
        (program->is_depthwise ? convolution->groups : output) < FEWEST_FILTERS ||
        program->taps == 1 || !choose_tiles(program, MOST_POSITIONS))
        return false;
    program->channels[OUTPUT] = vector_blocks(output, PACKED_COLUMNS);
    program->channels[INPUT] = vector_blocks(convolution->weight->shape.dims[1],
                                             min_i64(MAX_PATCH / program->pixels, MOST_CHANNELS));
    if (program->is_depthwise)
        program->channels[INPUT] = program->channels[OUTPUT] =
            vector_blocks(convolution->groups, min_i64(MAX_PATCH / program->pixels,
                                                       program->is_planar ? CHANNEL_SLACK : 64));
    program->splits =
        even_blocks(program->tile_count,
                    ceil_div(program->tile_count, ceil_div(WANTED_UNITS, block_count(program))));
    return true;
}

bool suits_direct_weights(const Convolution *convolution)
{
    Program program;
    return choose_program(&program, convolution);
}

aclnnStatus plan_direct_weights(Plan *plan, const Convolution *convolution)
{
    const Tensor input = input_view(convolution);
    const Tensor output = channels_last(convolution->output);
    const Tensor *out = convolution->weight;
    Program program;
    Tensor sums;
    Tensor slots;
    choose_program(&program, convolution);
    program.floats = ISA_PICK(float_kernels);
    const int64_t filters = program.channels[OUTPUT].size;
    program.depthwise = ISA_PICK(depthwise_kernel);
    const int64_t weights =
        (program.is_depthwise ? 1 : program.channels[INPUT].size) * program.taps;
    const int64_t counts[BUFFER_COUNT] = {
        [PATCH] = program.pixels * program.channels[INPUT].size,
        [SUMS] = weights * filters,
        [GRADIENTS] = program.positions * filters,
        [TRANSPOSED] = program.is_depthwise ? filters : 0,
        [PACKED] = program.is_depthwise ? weights * filters
                                        : float_product_buffer_size(program.positions, filters),
        [ROW_AT] = program.positions,
        [DEPTH_AT] = weights};
    const int64_t count =
        slot_count(block_count(&program) * program.splits.count,
                   counts[SUMS] * (1 + program.positions * program.splits.size / 16));
    Shape partials = {out->shape.rank + 1, {program.splits.count}};
    memcpy(partials.dims + 1, out->shape.dims, (size_t)out->shape.rank * sizeof(int64_t));
    const bool is_split = program.splits.count > 1;
    TRY(is_split ? plan_scratch(plan, &partials, ACL_FLOAT, &sums)
                 : plan_result(plan, out, ACL_FLOAT, &sums));
    TRY(plan_slots(plan, min_i64(count, MAX_DIRECT_SLOTS), lay_out_buffers(&program, counts),
                   ACL_FLOAT, &slots));
    TRY(plan_step(plan, &(StepSpec){run_weights, PARAMS(program),
                                    USES(READS(&input), READS(&output), WRITES(&sums), READS(NULL),
                                         WRITES(&slots))}));
    return is_split ? plan_reduce(plan, REDUCE_SUM, &sums, AXIS(0), out)
                    : plan_copy(plan, &sums, out);
}
