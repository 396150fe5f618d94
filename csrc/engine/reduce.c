#include "engine/reduce.h"

#include "engine/block.h"
#include "engine/compensated.h"

/* A group is read in pieces of this size, wherever its runs end. */
enum { PIECE_BYTES = MAX_ALONG_BYTES };
enum { NARROW = 16, STACKED = 32 };

/* Neighbouring groups, which are reduced together. */
typedef struct {
    int64_t first;
    int64_t count;
    union {
        double reals[MAX_GROUPS];
        char bytes[MAX_GROUPS * 8];
    } references;
    _Alignas(64) char states[MAX_GROUPS / 2 * MAX_STATE_SIZE];
} Groups;

static int64_t group_count(const Job *job)
{
    return tensor_count(&job->operands[REDUCE_OUT]);
}

static int64_t group_length(const Job *job)
{
    return tensor_count(&job->operands[REDUCE_IN]) / group_count(job);
}

/* How many groups make one piece of work. Complex elements and states take twice the space. */
static int64_t batch_width(const Job *job)
{
    const ReduceProgram *program = job->params;
    const int64_t most = program->compute_size > 8 ? MAX_GROUPS / 2 : MAX_GROUPS;
    return program->is_across ? most : min_i64(most, rows_per_piece(group_length(job)));
}

static void start_groups(const Job *job, int64_t batch, Groups *groups)
{
    const ReduceProgram *program = job->params;
    const int size = dtype_size(program->reducer->reference);
    const int64_t width = batch_width(job);
    groups->first = batch * width;
    groups->count = min_i64(width, group_count(job) - groups->first);
    program->reducer->start(groups->states, groups->count);
    if (!program->has_reference) {
        memset(&groups->references, 0, (size_t)(groups->count * size));
        return;
    }
    Cursor reader;
    cursor_start(&reader, &job->operands[REDUCE_REFERENCES], &program->load_reference,
                 groups->first);
    cursor_read(&reader, &groups->references, size, groups->count);
}

static void fold_along(const Job *job, Groups *groups, int64_t begin, int64_t end)
{
    const ReduceProgram *program = job->params;
    const Reducer *reducer = program->reducer;
    const int64_t length = group_length(job);
    const int64_t piece = PIECE_BYTES / program->compute_size;
    const int reference_size = dtype_size(reducer->reference);
    _Alignas(64) char gathered[PIECE_BYTES];
    _Alignas(64) char fresh[BLOCK * MAX_STATE_SIZE];
    reducer->start(fresh, BLOCK);
    Fold fold = {.exponent = program->exponent, .fresh = fresh};
    Cursor reader;
    for (int64_t i = 0; i < groups->count; i += fold.depth) {
        if (i == 0 || end - begin < length)
            cursor_start(&reader, &job->operands[REDUCE_IN], &program->load,
                         (groups->first + i) * length + begin);
        fold.references = groups->references.bytes + i * reference_size;
        for (fold.position = begin; fold.position < end; fold.position += fold.count) {
            const int64_t run = cursor_direct_run(&reader);
            fold.count = min_i64(piece, end - fold.position);
            fold.step = fold.count * program->compute_size;
            const bool is_direct = run >= fold.count;
            fold.depth = fold.count < length
                             ? 1
                             : min_i64(groups->count - i, (is_direct ? run : piece) / length);
            fold.first = gathered;
            if (is_direct)
                fold.first = walk_take(&reader.walk, fold.depth * fold.count);
            else
                block_read(&reader, gathered, program->compute_size, fold.depth * fold.count);
            reducer->along(groups->states + i * reducer->state_size, &fold);
        }
    }
}

/* Makes dense rows of a fold whose first row begins where `start` would if it were at fold->first.
 */
static void gather_rows(const Cursor *start, const Fold *fold, char *gathered, int size)
{
    const Walk *walk = &start->walk;
    if (walk_left_in_row(walk) >= fold->count) {
        Cursor reader = {{(char *)fold->first, walk->size, 2, .dims = {fold->count, fold->depth},
                          .steps = {walk->steps[0], fold->step}},
                         start->conversion};
        if (fold->step == fold->count * walk->steps[0]) {
            reader.walk.rank = 1;
            reader.walk.dims[0] *= fold->depth;
        }
        block_read(&reader, gathered, size, fold->depth * fold->count);
        return;
    }
    for (int64_t row = 0; row < fold->depth; row++) {
        Cursor reader = *start;
        reader.walk.at = (char *)fold_row(fold, row);
        cursor_read(&reader, gathered + row * fold->count * size, size, fold->count);
    }
}

/* Folds rows of fold.count groups, of which the first is at `start`, up to position `end`. The
 * positions' addresses count from `origin`. */
static void fold_rows(const ReduceProgram *program, void *states, Fold fold, const Cursor *start,
                      Walk positions, const char *origin, int64_t end)
{
    const bool is_direct = cursor_direct_run(start) >= fold.count;
    const int64_t pitch = fold.count * program->compute_size;
    const int64_t deepest =
        is_direct ? MAX_DEPTH : max_i64(PIECE_BYTES / pitch & -FUSED_ROWS, FUSED_ROWS);
    _Alignas(64) char gathered[FUSED_ROWS * MAX_GROUPS * 8];
    for (; fold.position < end; fold.position += fold.depth) {
        fold.depth = min_i64(min_i64(deepest, end - fold.position), walk_left_in_row(&positions));
        fold.step = positions.steps[0];
        fold.first = start->walk.at + (walk_take(&positions, fold.depth) - origin);
        if (!is_direct) {
            gather_rows(start, &fold, gathered, program->compute_size);
            fold.first = gathered;
            fold.step = pitch;
        }
        program->reducer->across(states, &fold);
    }
}

/* Narrow rows that follow each other go STACKED at a time, as one wide row. Returns how many. */
static int64_t fold_stacked(const ReduceProgram *program, Groups *groups, Cursor start,
                            Walk positions, const char *origin, int64_t rows)
{
    const Reducer *reducer = program->reducer;
    const int64_t stacks = rows / STACKED;
    if (program->has_reference || reducer->settle || groups->count >= NARROW || stacks < NARROW ||
        start.walk.rank > 1 || start.walk.dims[0] != groups->count || positions.rank > 1 ||
        positions.steps[0] != groups->count * start.walk.steps[0])
        return 0;
    Groups wide;
    wide.count = start.walk.dims[0] = groups->count * STACKED;
    reducer->start(wide.states, wide.count);
    memset(&wide.references, 0, (size_t)wide.count * sizeof(double));
    positions.steps[0] *= STACKED;
    positions.dims[0] = stacks + 1;
    positions.index[0] = 0;
    const Fold fold = {
        .count = wide.count, .references = &wide.references, .exponent = program->exponent};
    fold_rows(program, wide.states, fold, &start, positions, origin, stacks);
    for (int64_t at = 0; at < wide.count; at += groups->count)
        reducer->merge(groups->states, wide.states + at * reducer->state_size, groups->count);
    return stacks * STACKED;
}

static void fold_across(const Job *job, Groups *groups, int64_t begin, int64_t end)
{
    const ReduceProgram *program = job->params;
    const Reducer *reducer = program->reducer;
    const int kept_rank = job->operands[REDUCE_OUT].shape.rank;
    Tensor heads = job->operands[REDUCE_IN];
    Tensor group = heads;
    tensor_keep_axes(&heads, 0, kept_rank);
    tensor_keep_axes(&group, kept_rank, group.shape.rank);
    Cursor start;
    Walk positions;
    cursor_start(&start, &heads, &program->load, groups->first);
    walk_start(&positions, &group, begin);
    const int64_t stacked =
        fold_stacked(program, groups, start, positions, group.data, end - begin);
    if (stacked > 0)
        (void)walk_take(&positions, stacked);

    /* Runs of groups are taken where they lie, unless it is quicker to gather many of them. */
    const bool goes_by_runs =
        start.walk.steps[0] == start.walk.size &&
        start.walk.dims[0] >= (end - begin < NARROW ? 2 * NARROW : NARROW / 2);
    Fold fold = {.position = begin + stacked, .exponent = program->exponent};
    for (int64_t done = 0; done < groups->count; done += fold.count) {
        fold.count = groups->count - done;
        if (goes_by_runs)
            fold.count = min_i64(fold.count, walk_left_in_row(&start.walk));
        fold.references = groups->references.bytes + done * dtype_size(reducer->reference);
        fold_rows(program, groups->states + done * reducer->state_size, fold, &start, positions,
                  group.data, end);
        if (goes_by_runs)
            (void)walk_take(&start.walk, fold.count);
    }
}

static void finish_groups(const Job *job, Groups *groups)
{
    const ReduceProgram *program = job->params;
    const int size = dtype_size(program->reducer->result);
    double *results = (double *)groups->states;
    const double *references = groups->references.reals;
    const int64_t parts = groups->count * size / (int)sizeof(double);
    const bool is_compensated = program->reducer->state_size > size && !program->reducer->settle;
    if (program->reducer->settle)
        program->reducer->settle(groups->states, groups->count);
    for (int64_t i = 0; is_compensated && i < parts; i++) {
        const Compensated sum = ((const Compensated *)groups->states)[i];
        results[i] =
            program->divides ? compensated_quotient(sum, program->divisor) : compensated_value(sum);
    }
    for (int64_t i = 0; !is_compensated && program->divides && i < parts; i++)
        results[i] /= program->divisor;
    for (int64_t i = 0; program->finish && i < groups->count; i++)
        results[i] = program->finish(results[i], references[i], program->exponent);
    Cursor writer;
    cursor_start(&writer, &job->operands[REDUCE_OUT], &program->store, groups->first);
    cursor_write(&writer, groups->states, size, groups->count);
}

static char *partial_states(const Job *job, const Groups *groups, int64_t split)
{
    const ReduceProgram *program = job->params;
    return job->operands[REDUCE_PARTIALS].data +
           (split * group_count(job) + groups->first) * program->reducer->state_size;
}

static void fold_batches(const Job *job, int64_t begin, int64_t end)
{
    const ReduceProgram *program = job->params;
    const int64_t length = group_length(job);
    Groups groups;
    for (int64_t item = begin; item < end; item++) {
        const int64_t split = item % program->splits;
        start_groups(job, item / program->splits, &groups);
        if (length > 0)
            (program->is_across ? fold_across : fold_along)(job, &groups,
                                                            length * split / program->splits,
                                                            length * (split + 1) / program->splits);
        if (program->splits == 1)
            finish_groups(job, &groups);
        else
            memcpy(partial_states(job, &groups, split), groups.states,
                   (size_t)(groups.count * program->reducer->state_size));
    }
}

static void merge_splits(const Job *job, int64_t batches)
{
    const ReduceProgram *program = job->params;
    Groups groups;
    for (int64_t batch = 0; batch < batches; batch++) {
        start_groups(job, batch, &groups);
        for (int64_t split = 0; split < program->splits; split++)
            program->reducer->merge(groups.states, partial_states(job, &groups, split),
                                    groups.count);
        finish_groups(job, &groups);
    }
}

void reduce_run(const Job *job)
{
    const ReduceProgram *program = job->params;
    const int64_t width = min_i64(batch_width(job), group_count(job));
    const int64_t batches = ceil_div(group_count(job), width);
    const int64_t grain = rows_per_piece(width * max_i64(group_length(job), 1) / program->splits);
    parallel_for(job, batches * program->splits, grain, fold_batches);
    if (program->splits > 1)
        merge_splits(job, batches);
}
