#include "ops/conv/tiles.h"

#include "engine/float_product.h"
#include "ops/conv/columns.h"
#include "ops/conv/cut.h"
#include "plan/elementwise.h"
#include "plan/product.h"
#include "plan/reduce.h"
#include "plan/slots.h"

enum { BIAS = WEIGHT + 1, SLOTS, OPERAND_COUNT };
/* A slot has a block of each of the first three operands in the lane's dtype, and then these. */
enum { UNCONVERTED = BIAS, PLANES, PACKED, ROOM_COUNT };
enum { MAX_TILE_SLOTS = 32 };

typedef struct {
    Window windows[2]; /* for WIDE and NARROW, where the latter covers one element */
    int64_t groups;
    int64_t taps;
    Cut channels[2]; /* of a group */
    /* A tile is a block of images by a block of positions. At most one of the two is partial. */
    Cut images;
    Cut positions;
    int64_t splits; /* of the tiles, into partial sums of the weight */
    int64_t units;
    int64_t room_at[ROOM_COUNT];
    aclDataType dtype;
    aclDataType lane;
    Conversion widen;
    Conversion round;
    const ColumnKernels *kernels;
    const FloatKernels *floats; /* for that lane */
} Program;

/* What a worker is at: a block of channels on each side, in one group and tile. */
typedef struct {
    const Program *program;
    const Tensor *operands;
    char *slot;
    int64_t group;
    int64_t blocks[2];
    int64_t tile;
} Place;

static char *room(const Place *place, int which)
{
    return place->slot + place->program->room_at[which];
}

static int64_t first_channel(const Place *place, int side)
{
    const Cut *cut = &place->program->channels[side];
    return place->group * cut->extent + place->blocks[side] * cut->size;
}

static Patch patch_of(const Place *place, int side)
{
    const Program *program = place->program;
    const Range images = block_of(program->images, place->tile / program->positions.count);
    const int64_t plane = WINDOW_PRODUCT(&program->windows[side], input);
    const int64_t image_step = program->groups * program->channels[side].extent * plane;
    const int64_t offset = images.begin * image_step + first_channel(place, side) * plane;
    return (Patch){&program->windows[side],
                   place->operands[side].data + offset * dtype_size(program->dtype),
                   image_step,
                   length_of(images),
                   length_of(block_of(program->channels[side], place->blocks[side])),
                   block_of(program->positions, place->tile % program->positions.count)};
}

/* Where a patch's columns go: in the images themselves if they are laid out so, or in a room. */
static Matrix columns_of(const Place *place, int side, const Patch *patch)
{
    const aclDataType lane = place->program->lane;
    const int64_t plane = WINDOW_PRODUCT(patch->window, input);
    if (patch->images == 1 && place->program->dtype == lane && plane <= INT32_MAX &&
        covers_one_element(patch->window))
        return matrix_columns(matrix_dense(patch->planes, lane, patch->channels, plane),
                              patch->positions.begin, length_of(patch->positions));
    return matrix_dense(room(place, side), lane,
                        patch->channels * WINDOW_PRODUCT(patch->window, size),
                        patch->images * length_of(patch->positions));
}

static Matrix unconverted(const Place *place, Matrix like)
{
    return matrix_dense(room(place, UNCONVERTED), place->program->dtype, like.rows, like.columns);
}

static Matrix load_columns(const Place *place, int side)
{
    const Program *program = place->program;
    const Patch patch = patch_of(place, side);
    const Matrix columns = columns_of(place, side, &patch);
    if (program->dtype != program->lane) {
        program->kernels->unfold(room(place, UNCONVERTED), &patch, dtype_size(program->dtype));
        matrix_read(columns, &program->widen, unconverted(place, columns));
    } else if (columns.data == room(place, side))
        program->kernels->unfold(columns.data, &patch, dtype_size(program->dtype));
    return columns;
}

static Matrix weight_block(const Place *place, int64_t split)
{
    const Program *program = place->program;
    const Cut *narrow = &program->channels[NARROW];
    const Cut *wide = &program->channels[WIDE];
    const Tensor *weight = &place->operands[WEIGHT];
    Matrix m = matrix_dense(weight->data, weight->dtype,
                            program->splits * program->groups * narrow->extent,
                            wide->extent * program->taps);
    m = matrix_rows(m, (split * program->groups + place->group) * narrow->extent, narrow->extent);
    m = matrix_rows(m, place->blocks[NARROW] * narrow->size, narrow->size);
    return matrix_columns(m, place->blocks[WIDE] * wide->size * program->taps,
                          wide->size * program->taps);
}

static Matrix load_weight(const Place *place)
{
    return matrix_load(weight_block(place, 0), &place->program->widen, place->program->lane,
                       room(place, WEIGHT));
}

static void multiply(const Place *place, Matrix c, Matrix a, Matrix b, bool accumulates)
{
    if (place->program->floats)
        place->program->floats->multiply(
            &(FloatProduct){c, a, b, 1, accumulates, .buffer = (float *)room(place, PACKED)});
    else
        gemm(c, a, b, 1, accumulates);
}

/* Gives each row its channel's bias, or zero. */
static void fill_with_bias(const Place *place, int side, Matrix rows)
{
    const Tensor *bias = &place->operands[BIAS];
    const bool has_bias = tensor_count(bias) > 0;
    for (int64_t i = 0; i < rows.rows; i++) {
        const int64_t channel = first_channel(place, side) + i;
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

static void compute_narrow(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const int64_t blocks = program->channels[NARROW].count;
    const int64_t tiles = program->images.count * program->positions.count;
    const bool has_bias = tensor_count(&job->operands[BIAS]) > 0;
    for (int64_t unit = begin; unit < end; unit++) {
        Place place = {program,
                       job->operands,
                       slot,
                       unit / tiles / blocks,
                       {[NARROW] = unit / tiles % blocks},
                       unit % tiles};
        const Patch patch = patch_of(&place, NARROW);
        const Matrix sums = columns_of(&place, NARROW, &patch);
        if (has_bias)
            fill_with_bias(&place, NARROW, sums);
        for (; place.blocks[WIDE] < program->channels[WIDE].count; place.blocks[WIDE]++)
            multiply(&place, sums, load_weight(&place), load_columns(&place, WIDE),
                     has_bias || place.blocks[WIDE] > 0);
        if (program->dtype != program->lane) {
            matrix_write(unconverted(&place, sums), &program->round, sums);
            program->kernels->put(room(&place, UNCONVERTED), &patch, dtype_size(program->dtype));
        } else if (sums.data == room(&place, NARROW))
            program->kernels->put(sums.data, &patch, dtype_size(program->dtype));
    }
}

static Matrix planes_of(const Patch *patch, int64_t image, aclDataType dtype)
{
    return matrix_dense(patch->planes + image * patch->image_step * dtype_size(dtype), dtype,
                        patch->channels, WINDOW_PRODUCT(patch->window, input));
}

/* Windows overlap, so a unit takes whole planes. 16-bit ones are summed in the slot. */
static void compute_wide(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const int64_t blocks = program->channels[WIDE].count;
    const int64_t batches = program->images.count;
    for (int64_t unit = begin; unit < end; unit++) {
        Place place = {program,
                       job->operands,
                       slot,
                       unit / batches / blocks,
                       {[WIDE] = unit / batches % blocks},
                       unit % batches * program->positions.count};
        const Patch out = patch_of(&place, WIDE);
        Patch sums = out;
        if (program->dtype != program->lane) {
            sums.planes = room(&place, PLANES);
            sums.image_step = sums.channels * WINDOW_PRODUCT(sums.window, input);
        }
        for (int64_t image = 0; image < sums.images; image++)
            fill_with_bias(&place, WIDE, planes_of(&sums, image, program->lane));
        for (int64_t part = 0; part < program->positions.count; part++, place.tile++) {
            sums.positions = block_of(program->positions, part);
            const Matrix columns =
                matrix_dense(room(&place, WIDE), program->lane, sums.channels * program->taps,
                             sums.images * length_of(sums.positions));
            for (int64_t block = 0; block < program->channels[NARROW].count; block++) {
                place.blocks[NARROW] = block;
                multiply(&place, columns, matrix_transposed(load_weight(&place)),
                         load_columns(&place, NARROW), block > 0);
            }
            program->kernels->add(columns.data, &sums, dtype_size(program->lane));
        }
        for (int64_t image = 0; image < sums.images && sums.planes != out.planes; image++)
            matrix_write(planes_of(&out, image, program->dtype), &program->round,
                         planes_of(&sums, image, program->lane));
    }
}

static void compute_weight(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const int64_t tiles = program->images.count * program->positions.count;
    const Cut shares = {tiles, ceil_div(tiles, program->splits), program->splits};
    for (int64_t unit = begin; unit < end; unit++) {
        Place place = {.program = program, .operands = job->operands, .slot = slot};
        int64_t rest = unit;
        for (int side = WIDE; side <= NARROW; rest /= program->channels[side++].count)
            place.blocks[side] = rest % program->channels[side].count;
        place.group = rest % program->groups;
        const Range share = block_of(shares, rest / program->groups);
        const Matrix out = weight_block(&place, rest / program->groups);
        /* The second factor is packed, so that should be the smaller, unless it fills no vector. */
        const bool turns = out.rows > FEW_ROWS && out.rows < out.columns;
        const Matrix like = turns ? matrix_transposed(out) : out;
        Matrix sums = matrix_dense(room(&place, WEIGHT), program->lane, like.rows, like.columns);
        for (place.tile = share.begin; place.tile < share.end; place.tile++)
            multiply(&place, sums, load_columns(&place, turns ? WIDE : NARROW),
                     matrix_transposed(load_columns(&place, turns ? NARROW : WIDE)),
                     place.tile > share.begin);
        sums = turns ? matrix_transposed(sums) : sums;
        matrix_write(out, out.dtype == sums.dtype ? &(Conversion){0} : &program->round, sums);
    }
}

/* A block of columns stays in the second cache, and is wide enough to outweigh a pass over the
 * weights. */
static void choose_tiles(Program *program, const Convolution *convolution, int target)
{
    enum { DEPTH = 320, TILE_ELEMENTS = 1 << 17, NARROWEST = 16, WIDEST = 1024, WANTED_UNITS = 8 };
    const int64_t groups = program->groups;
    program->channels[WIDE] = cut(convolution->wide->shape.dims[1] / groups, DEPTH / program->taps);
    program->channels[NARROW] = cut(convolution->narrow->shape.dims[1] / groups, 256);
    const int64_t depth = program->channels[WIDE].size * program->taps;
    const int64_t fitting = TILE_ELEMENTS / depth / (program->channels[NARROW].size < 128 ? 2 : 1);
    const int64_t width = fitting < PACKED_COLUMNS
                              ? max_i64(fitting, NARROWEST)
                              : min_i64(fitting / PACKED_COLUMNS * PACKED_COLUMNS, WIDEST);
    program->positions = cut_vectors(WINDOW_PRODUCT(&convolution->window, output), width);
    program->images = cut(convolution->wide->shape.dims[0], width / program->positions.extent);

    const int64_t tiles = program->images.count * program->positions.count;
    const int64_t blocks = groups * program->channels[WIDE].count * program->channels[NARROW].count;
    program->splits = 1;
    if (target == NARROW)
        program->units = groups * program->channels[NARROW].count * tiles;
    else if (target == WIDE)
        program->units = groups * program->channels[WIDE].count * program->images.count;
    else {
        program->splits = cut(tiles, ceil_div(tiles, ceil_div(WANTED_UNITS, blocks))).count;
        program->units = blocks * program->splits;
    }
}

static aclnnStatus plan_rooms(Plan *plan, Program *program, int target, Tensor *slots)
{
    const bool converts = program->dtype != program->lane;
    const int64_t depth = program->channels[WIDE].size * program->taps;
    const int64_t height = program->channels[NARROW].size;
    const int64_t width = program->images.size * program->positions.size;
    const int64_t planes = program->images.size * program->channels[WIDE].size *
                           WINDOW_PRODUCT(&program->windows[WIDE], input);
    if (depth > INT32_MAX)
        return shim_fail(RULE_SIZE_OVERFLOW, "The kernel has over 2^31 elements.");
    const int64_t counts[] = {
        [WIDE] = depth * width,
        [NARROW] = height * width,
        [WEIGHT] = height * depth,
        [UNCONVERTED] = converts ? max_i64(depth, height) * width : 0,
        [PLANES] = converts && target == WIDE ? planes : 0,
        [PACKED] = program->floats
                       ? float_product_buffer_size(max_i64(max_i64(depth, height), width),
                                                   max_i64(max_i64(depth, height), width))
                       : 0};
    int64_t size = 0;
    for (int which = 0; which < ROOM_COUNT; which++) {
        program->room_at[which] = size;
        size += (int64_t)round_up((size_t)(counts[which] * dtype_size(program->lane)), 64);
    }
    const int64_t count = slot_count(program->units, counts[WIDE] * (1 + height / 16));
    return plan_slots(plan, min_i64(count, MAX_TILE_SLOTS), size, ACL_UINT8, slots);
}

static Window flat_window(int64_t length)
{
    const WindowAxis unit = {1, 1, 1, 1, 1, 0};
    return (Window){{unit, unit, {length, length, 1, 1, 1, 0}}};
}

static aclnnStatus plan_program(const Convolution *convolution, int target, Program *program)
{
    const aclDataType dtype = convolution->weight->dtype;
    const aclDataType lane = product_compute_dtype(dtype);
    const Window *window = &convolution->window;
    const Window flat = flat_window(WINDOW_PRODUCT(window, output));
    *program = (Program){.windows = {covers_one_element(window) ? flat : *window, flat},
                         .groups = convolution->groups,
                         .taps = WINDOW_PRODUCT(window, size),
                         .dtype = dtype,
                         .lane = lane,
                         .widen = conversion_between(dtype, lane),
                         .round = conversion_between(lane, dtype),
                         .kernels = ISA_PICK(column_kernels),
                         .floats = lane == ACL_FLOAT ? ISA_PICK(float_kernels) : NULL};
    choose_tiles(program, convolution, target);
    return program->floats ? ACLNN_SUCCESS : gemm_prepare();
}

#define TILE_KERNEL(name, work)                                                                    \
    static void name(const Job *job)                                                               \
    {                                                                                              \
        parallel_slots(job, &job->operands[SLOTS], ((const Program *)job->params)->units, work);   \
    }
TILE_KERNEL(run_wide, compute_wide)
TILE_KERNEL(run_narrow, compute_narrow)
TILE_KERNEL(run_weight, compute_weight)

/* For a result with no terms. */
static aclnnStatus plan_bias_alone(Plan *plan, const Tensor *bias, const Tensor *out)
{
    if (!bias)
        return plan_fill(plan, 0, out);
    Tensor channels_last = *out;
    tensor_move_axis(&channels_last, 1, out->shape.rank - 1);
    return plan_copy(plan, bias, &channels_last);
}

aclnnStatus plan_tiles(Plan *plan, const Convolution *convolution, int target)
{
    static Kernel *const kernels[] = {run_wide, run_narrow, run_weight};
    static const struct {
        bool (*suits)(const Convolution *);
        aclnnStatus (*plan)(Plan *, const Convolution *);
    } shortcuts[] = {[WIDE] = {suits_mirrored, plan_mirrored},
                     [NARROW] = {suits_direct, plan_direct},
                     [WEIGHT] = {suits_direct_weights, plan_direct_weights}};
    const Tensor *given[] = {convolution->wide, convolution->narrow, convolution->weight};
    const Tensor *bias = convolution->bias;
    const Tensor *out = given[target];
    if (!tensor_count(given[WIDE]) || !tensor_count(given[NARROW]) || !tensor_count(given[WEIGHT]))
        return plan_bias_alone(plan, bias, out);

    const uint64_t scratch_mark = plan_scratch_mark(plan);
    if (shortcuts[target].suits(convolution)) {
        TRY(shortcuts[target].plan(plan, convolution));
        plan_scratch_release(plan, scratch_mark);
        return ACLNN_SUCCESS;
    }
    Program program;
    Tensor operands[OPERAND_COUNT];
    Use uses[] = {READS(&operands[WIDE]), READS(&operands[NARROW]), READS(&operands[WEIGHT]),
                  READS(bias ? &operands[BIAS] : NULL), WRITES(&operands[SLOTS])};
    uses[target].mode = ACCESS_WRITE;
    TRY(plan_program(convolution, target, &program));
    for (int i = WIDE; i <= WEIGHT; i++)
        if (i != target)
            TRY(plan_dense(plan, given[i], program.dtype, &operands[i]));
    Shape partials = {out->shape.rank + 1, {program.splits}};
    memcpy(partials.dims + 1, out->shape.dims, (size_t)out->shape.rank * sizeof(int64_t));
    TRY(program.splits > 1 ? plan_scratch(plan, &partials, program.lane, &operands[target])
                           : plan_result(plan, out, program.dtype, &operands[target]));
    if (bias)
        TRY(plan_dense(plan, bias, program.lane, &operands[BIAS]));
    TRY(plan_rooms(plan, &program, target, &operands[SLOTS]));
    TRY(plan_step(plan, &(StepSpec){kernels[target], PARAMS(program), .uses = uses,
                                    .use_count = OPERAND_COUNT}));
    TRY(program.splits > 1 ? plan_reduce(plan, REDUCE_SUM, &operands[target], AXIS(0), out)
                           : plan_copy(plan, &operands[target], out));
    plan_scratch_release(plan, scratch_mark);
    return ACLNN_SUCCESS;
}
