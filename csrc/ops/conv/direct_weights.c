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
    Tensor part = narrow_part(unit);
    const Matrix all =
        matrix_dense(room(unit, GRADIENTS), ACL_FLOAT, unit->positions, length_of(unit->narrow));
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

static void sum_share(Unit *unit, Range wide, int64_t share)
{
    const Program *program = unit->program;
    const Range boxes = block_of(program->shares, share);
    const Matrix sums = matrix_dense(room(unit, SUMS), ACL_FLOAT, length_of(wide) * program->taps,
                                     length_of(unit->narrow));
    for (int64_t box = boxes.begin; box < boxes.end; box++) {
        Unit next = *unit;
        move_to_box(&next, min_i64(box + 1, boxes.end - 1));
        move_to_box(unit, box);
        find_positions(unit);
        read_patch(unit, wide);
        program->floats->multiply(&(FloatProduct){
            sums, matrix_dense(room(unit, PATCH), ACL_FLOAT, sums.rows, unit->positions),
            read_gradients(unit), 1, box > boxes.begin, room(unit, PACKED),
            .row_at = room(unit, DEPTH_AT), .depth_at = room(unit, ROW_AT),
            .wanted = rows_read(&next, wide), .patch_size = patch_size(unit)});
    }
    const int64_t length = program->channels[WIDE].extent * program->taps;
    const int64_t filter =
        share * program->groups * program->channels[NARROW].extent + first_narrow(unit);
    const Matrix turned = matrix_transposed(sums);
    program->floats->widen((float *)unit->operands[WEIGHT].data + filter * length +
                               wide.begin * program->taps,
                           length, &turned);
}

static int64_t block_count(const Program *program)
{
    return program->groups * program->channels[NARROW].count * program->channels[WIDE].count;
}

static void sum_shares(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Program *program = job->params;
    const Cut wide = program->channels[WIDE];
    const Cut narrow = program->channels[NARROW];
    Unit unit = {.program = program, .operands = job->operands, .slot = slot};
    find_taps(&unit);
    for (int64_t index = begin; index < end; index++) {
        unit.narrow = block_of(narrow, index / wide.count % narrow.count);
        unit.group = index / wide.count / narrow.count % program->groups;
        sum_share(&unit, block_of(wide, index % wide.count), index / block_count(program));
    }
}

static void run_weights(const Job *job)
{
    const Program *program = job->params;
    parallel_slots(job, &job->operands[SLOTS], block_count(program) * program->shares.count,
                   sum_shares);
}

static bool choose_program(Program *program, const Convolution *convolution)
{
    enum { FEWEST_FILTERS = 8, MOST_POSITIONS = 512, MOST_CHANNELS = 32, WANTED_UNITS = 8 };
    const int64_t narrow = convolution->narrow->shape.dims[1] / convolution->groups;
    start_program(program, convolution);
    if (!is_float_factor(convolution->weight->dtype) || narrow < FEWEST_FILTERS ||
        program->taps == 1 || !choose_boxes(program, MOST_POSITIONS))
        return false;
    program->channels[NARROW] = cut_vectors(narrow, PACKED_COLUMNS);
    program->channels[WIDE] = cut_vectors(convolution->weight->shape.dims[1],
                                          min_i64(MAX_PATCH / program->pixels, MOST_CHANNELS));
    program->shares =
        cut(program->box_count,
            ceil_div(program->box_count, ceil_div(WANTED_UNITS, block_count(program))));
    return true;
}

bool suits_direct_weights(const Convolution *convolution)
{
    Program program;
    return choose_program(&program, convolution);
}

aclnnStatus plan_direct_weights(Plan *plan, const Convolution *convolution)
{
    const Tensor wide = wide_view(convolution);
    const Tensor narrow = channels_last(convolution->narrow);
    const Tensor *out = convolution->weight;
    Program program;
    Tensor sums;
    Tensor slots;
    choose_program(&program, convolution);
    program.floats = ISA_PICK(float_kernels);
    const int64_t filters = program.channels[NARROW].size;
    const int64_t weights = program.channels[WIDE].size * program.taps;
    const int64_t counts[ROOM_COUNT] = {[PATCH] = program.pixels * program.channels[WIDE].size,
                                        [SUMS] = weights * filters,
                                        [GRADIENTS] = program.positions * filters,
                                        [PACKED] =
                                            float_product_buffer_size(program.positions, filters),
                                        [ROW_AT] = program.positions,
                                        [DEPTH_AT] = weights};
    const int64_t count =
        slot_count(block_count(&program) * program.shares.count,
                   counts[SUMS] * (1 + program.positions * program.shares.size / 16));
    Shape partials = {out->shape.rank + 1, {program.shares.count}};
    memcpy(partials.dims + 1, out->shape.dims, (size_t)out->shape.rank * sizeof(int64_t));
    const bool is_shared = program.shares.count > 1;
    TRY(is_shared ? plan_scratch(plan, &partials, ACL_FLOAT, &sums)
                  : plan_result(plan, out, ACL_FLOAT, &sums));
    TRY(plan_slots(plan, min_i64(count, MAX_DIRECT_SLOTS), place_rooms(&program, counts), ACL_FLOAT,
                   &slots));
    TRY(plan_step(plan, &(StepSpec){run_weights, PARAMS(program),
                                    USES(READS(&wide), READS(&narrow), WRITES(&sums), READS(NULL),
                                         WRITES(&slots))}));
    return is_shared ? plan_reduce(plan, REDUCE_SUM, &sums, AXIS(0), out)
                     : plan_copy(plan, &sums, out);
}
