/* The narrow side of a convolution, from patches. */
#include "engine/cursor.h"
#include "engine/nontemporal.h"
#include "ops/conv/patches.h"
#include "plan/elementwise.h"
#include "plan/slots.h"

/* Neighbours read neighbouring memory. */
static void move_to(Unit *unit, int64_t index)
{
    const Program *program = unit->program;
    const Cut narrow = program->channels[NARROW];
    const int64_t per_image = program->box_count / program->boxes[0].count;
    const int64_t inner = program->is_depthwise && program->is_planar ? per_image : 1;
    unit->narrow = block_of(narrow, index / inner % narrow.count);
    index = index / inner / narrow.count * inner + index % inner;
    move_to_box(unit, index % program->box_count);
    unit->group = index / program->box_count;
}

/* The unit's filters, one in each column. */
static Matrix filters_of(const Unit *unit)
{
    const Tensor *weight = &unit->operands[WEIGHT];
    const int64_t count = weight->shape.dims[0];
    const Matrix all =
        matrix_dense(weight->data, weight->dtype, count, tensor_count(weight) / count);
    return matrix_transposed(matrix_rows(all, first_narrow(unit), length_of(unit->narrow)));
}

static const float *bias_of(const Unit *unit)
{
    const Tensor *bias = &unit->operands[BIAS];
    return tensor_count(bias) > 0 ? (const float *)bias->data + first_narrow(unit) : NULL;
}

static void sum_products(const Unit *unit, const Unit *next, Matrix sums)
{
    const Program *program = unit->program;
    const float *bias = bias_of(unit);
    for (int64_t block = 0; block < program->channels[WIDE].count; block++) {
        const Range wide = block_of(program->channels[WIDE], block);
        const int64_t depth = length_of(wide) * program->taps;
        const int64_t later = (block + 1) % program->channels[WIDE].count;
        read_patch(unit, wide);
        program->floats->multiply(&(FloatProduct){
            sums, matrix_dense(room(unit, PATCH), ACL_FLOAT, sums.rows, depth),
            matrix_rows(filters_of(unit), wide.begin * program->taps, depth), 1, bias || block > 0,
            room(unit, PACKED), .addend = block == 0 ? bias : NULL, .addend_step = 0,
            .row_at = room(unit, ROW_AT), .depth_at = room(unit, DEPTH_AT),
            .wanted = rows_read(later ? unit : next, block_of(program->channels[WIDE], later)),
            .patch_size = patch_size(unit)});
    }
}

static void sum_depthwise(const Unit *unit, const Unit *next, Matrix sums)
{
    const Program *program = unit->program;
    const Matrix filters = filters_of(unit);
    float *weights = room(unit, PACKED);
    float *bias = weights + program->taps * sums.columns;
    program->floats->widen(weights, sums.columns, &filters);
    memset(bias, 0, (size_t)(sums.columns + CHANNEL_SLACK) * sizeof(float));
    if (bias_of(unit))
        memcpy(bias, bias_of(unit), (size_t)sums.columns * sizeof(float));
    read_patch(unit, unit->narrow);
    program->depthwise->run(&(DepthwiseSums){(float *)sums.data, room(unit, PATCH), weights, bias,
                                             room(unit, ROW_AT), room(unit, DEPTH_AT), sums.rows,
                                             program->taps, sums.columns,
                                             rows_read(next, next->narrow)});
}

static void write_run(const Program *program, Cursor *cursor, const float *sums, int64_t count)
{
    for (int64_t run = 0; count > 0; sums += run, count -= run) {
        run = min_i64(min_i64(walk_dense_run(&cursor->walk), count), TILE);
        if (!program->streams || run < BLOCK) {
            run = program->streams ? min_i64(count, TILE) : count;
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
    Tensor out = narrow_part(unit);
    const bool turns = out.strides[AXES] != 1;
    if (turns)
        tensor_move_axis(&out, AXES, 0);
    Cursor cursor;
    cursor_start(&cursor, &out, &program->round, 0);
    if (!turns)
        write_run(program, &cursor, (const float *)sums.data, sums.rows * sums.columns);
    float *turned = room(unit, TURNED);
    const int64_t step = sums.rows + (sums.rows % 128 == 0 ? CHANNEL_SLACK : 0); /* cache sets */
    for (int64_t channel = 0; turns && channel < sums.columns; channel += CHANNEL_SLACK) {
        const Matrix planes = matrix_rows(matrix_transposed(sums), channel, CHANNEL_SLACK);
        program->floats->widen(turned, step, &planes);
        for (int64_t i = 0; i < planes.rows; i++)
            write_run(program, &cursor, turned + i * step, sums.rows);
    }
}

static void compute_units(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    Unit unit = {.program = program, .operands = job->operands, .slot = slot};
    find_taps(&unit);
    /* Spare lanes read what no channel has filled, and subnormals there would slow them down. */
    if (program->is_depthwise && program->channels[WIDE].extent % CHANNEL_SLACK != 0)
        memset(room(&unit, PATCH), 0, (size_t)program->room_at[PATCH + 1] * sizeof(float));
    for (int64_t index = begin; index < end; index++) {
        Unit next = unit;
        move_to(&next, min_i64(index + 1, end - 1));
        move_to(&unit, index);
        find_positions(&unit);
        const Matrix sums =
            matrix_dense(room(&unit, SUMS), ACL_FLOAT, unit.positions, length_of(unit.narrow));
        if (program->is_depthwise)
            sum_depthwise(&unit, &next, sums);
        else
            sum_products(&unit, &next, sums);
        write_sums(&unit, sums);
    }
    if (program->streams)
        nontemporal_fence();
}

static int64_t unit_count(const Program *program)
{
    return program->groups * program->box_count * program->channels[NARROW].count;
}

static void run_direct(const Job *job)
{
    parallel_slots(job, &job->operands[SLOTS], unit_count(job->params), compute_units);
}

/* A large box outweighs its pass over the weights. */
static bool choose_blocks(Program *program, const Convolution *convolution)
{
    enum { MOST_POSITIONS = 512, FEWEST_POSITIONS = 128, WANTED_UNITS = 2 };
    const int64_t narrow = convolution->narrow->shape.dims[1] / program->groups;
    const int64_t wide = convolution->wide->shape.dims[1] / program->groups;
    program->channels[NARROW] = cut_vectors(narrow, 2 * PACKED_COLUMNS);
    int64_t positions = MOST_POSITIONS;
    while (!choose_boxes(program, positions) ||
           (unit_count(program) < WANTED_UNITS && program->positions >= 2 * FEWEST_POSITIONS)) {
        positions /= 2;
        if (positions < FEWEST_POSITIONS / 4)
            return false;
    }
    const int64_t most = min_i64(MAX_PATCH / program->pixels, 256);
    program->channels[WIDE] = cut_vectors(
        wide,
        program->is_depthwise ? min_i64(most, program->is_planar ? CHANNEL_SLACK : 64) : most);
    if (program->is_depthwise)
        program->channels[NARROW] = program->channels[WIDE];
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
    if (covers_one_element(&convolution->window) && !program->is_depthwise &&
        tensor_is_dense(convolution->wide))
        return false;
    return choose_blocks(program, convolution);
}

bool suits_direct(const Convolution *convolution)
{
    Program program;
    return choose_program(&program, convolution);
}

static aclnnStatus plan_rooms(Plan *plan, Program *program, Tensor *slots)
{
    const int64_t wide = program->channels[WIDE].size;
    const int64_t narrow = program->channels[NARROW].size;
    const int64_t depth = program->taps * (program->is_depthwise ? 1 : wide);
    const int64_t counts[] = {[PATCH] = program->pixels * wide,
                              [SUMS] = program->positions * narrow,
                              [TURNED] = (program->positions + CHANNEL_SLACK) * CHANNEL_SLACK,
                              [PACKED] = program->is_depthwise
                                             ? (depth + 1) * narrow
                                             : float_product_buffer_size(depth, narrow),
                              [ROW_AT] = program->positions,
                              [DEPTH_AT] = depth};
    const int64_t count = slot_count(unit_count(program), counts[SUMS] * (1 + depth / 16));
    return plan_slots(plan, min_i64(count, MAX_DIRECT_SLOTS), place_rooms(program, counts),
                      ACL_FLOAT, slots);
}

aclnnStatus plan_direct(Plan *plan, const Convolution *convolution)
{
    const Tensor wide = wide_view(convolution);
    const Tensor narrow = channels_last(convolution->narrow);
    const bool has_bias = convolution->bias != NULL;
    Program program;
    Tensor weight;
    Tensor bias;
    Tensor slots;
    choose_program(&program, convolution);
    program.round = conversion_between(ACL_FLOAT, narrow.dtype);
    program.streams = tensor_count(&narrow) * dtype_size(narrow.dtype) >= NONTEMPORAL_SIZE;
    program.floats = ISA_PICK(float_kernels);
    program.depthwise = ISA_PICK(depthwise_kernel);
    TRY(plan_dense(plan, convolution->weight, convolution->weight->dtype, &weight));
    if (has_bias)
        TRY(plan_dense(plan, convolution->bias, ACL_FLOAT, &bias));
    TRY(plan_rooms(plan, &program, &slots));
    return plan_step(plan, &(StepSpec){run_direct, PARAMS(program),
                                       USES(READS(&wide), WRITES(&narrow), READS(&weight),
                                            READS(has_bias ? &bias : NULL), WRITES(&slots))});
}
