/* Moves elements by their indices, one plane at a time. Sums are in doubles. */
#include "engine/cursor.h"
#include "ops/pool/pooling.h"
#include "plan/elementwise.h"
#include "plan/indices.h"
#include "plan/slots.h"

enum { TO, FROM, INDICES, SLOTS };
enum { MAX_PLANE_SLOTS = 16 };
/* From so many wide elements for each narrow one, only the sums that an index names are visited. */
enum { SPARSE = 6 };

typedef struct {
    IndexedMove move;
    int64_t planes;
    int64_t wide; /* elements in a plane */
    int64_t narrow;
    Conversion load;
    Conversion store;
} Moves;

ALWAYS_INLINE void move_elements(char *to, const char *from, const int64_t *indices, int64_t count,
                                 bool gathers, int64_t size)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        if (gathers)
            memcpy(to + i * size, from + indices[i] * size, (size_t)size);
        else if (indices[i] != NO_INDEX)
            memcpy(to + indices[i] * size, from + i * size, (size_t)size);
}

ALWAYS_INLINE void move_plane(const Job *job, int64_t plane, const char *from, bool gathers)
{
    const Moves *moves = job->params;
    const int64_t count = moves->narrow;
    const int64_t size = dtype_size(job->operands[TO].dtype);
    const int64_t *indices = (const int64_t *)job->operands[INDICES].data + plane * count;
    char *to = job->operands[TO].data + plane * (gathers ? count : moves->wide) * size;
    if (!gathers)
        memset(to, 0, (size_t)(moves->wide * size));
    switch (size) {
    case 2: move_elements(to, from, indices, count, gathers, 2); break;
    case 4: move_elements(to, from, indices, count, gathers, 4); break;
    case 8: move_elements(to, from, indices, count, gathers, 8); break;
    default: move_elements(to, from, indices, count, gathers, size);
    }
}

static void copy_planes(const Job *job, int64_t begin, int64_t end)
{
    const Moves *moves = job->params;
    const Tensor *from = &job->operands[FROM];
    const int64_t size = dtype_size(from->dtype);
    for (int64_t plane = begin; plane < end; plane++)
        if (moves->move == INDEXED_GATHER)
            move_plane(job, plane, from->data + plane * moves->wide * size, true);
        else
            move_plane(job, plane, from->data + plane * moves->narrow * size, false);
}

static void run_copies(const Job *job)
{
    const Moves *moves = job->params;
    parallel_for(job, moves->planes, rows_per_piece(moves->wide + moves->narrow), copy_planes);
}

static void add_planes(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Moves *moves = job->params;
    const int64_t count = moves->narrow;
    const bool is_sparse = moves->wide >= SPARSE * count;
    double *sums = (double *)((char *)slot + CACHE_LINE); /* NO_INDEX has a place too */
    double *terms = sums + moves->wide;
    const Tensor rounded = {.data = (char *)(terms + count),
                            .dtype = job->operands[TO].dtype,
                            .shape = {1, {count}},
                            .strides = {1}};
    Cursor reader;
    Cursor writer;
    cursor_start(&reader, &job->operands[FROM], &moves->load, begin * count);
    cursor_start(&writer, &job->operands[TO], &moves->store, begin * moves->wide);
    for (int64_t plane = begin; plane < end; plane++) {
        const int64_t *indices = (const int64_t *)job->operands[INDICES].data + plane * count;
        cursor_read(&reader, terms, sizeof(double), count);
        if (!is_sparse || plane == begin)
            memset(slot, 0, (size_t)((char *)terms - (char *)slot));
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            sums[indices[i]] += terms[i];
        if (!is_sparse) {
            cursor_write(&writer, sums, sizeof(double), moves->wide);
            continue;
        }
        for (int64_t i = 0; i < count; i++)
            terms[i] = sums[indices[i]];
        for (int64_t i = 0; i < count; i++)
            sums[indices[i]] = 0;
        cursor_start(&writer, &rounded, &moves->store, 0);
        cursor_write(&writer, terms, sizeof(double), count);
        move_plane(job, plane, rounded.data, false);
    }
}

/* Each sum is written as it grows, which saves a pass. */
static void add_float_planes(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Moves *moves = job->params;
    const int64_t count = moves->narrow;
    const bool is_sparse = moves->wide >= SPARSE * count;
    double *sums = slot;
    for (int64_t plane = begin; plane < end; plane++) {
        const int64_t *indices = (const int64_t *)job->operands[INDICES].data + plane * count;
        const float *terms = (const float *)job->operands[FROM].data + plane * count;
        float *to = (float *)job->operands[TO].data + plane * moves->wide;
        memset(to, 0, (size_t)moves->wide * sizeof *to);
        if (!is_sparse || plane == begin)
            memset(sums, 0, (size_t)moves->wide * sizeof *sums);
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            if (indices[i] != NO_INDEX)
                to[indices[i]] = (float)(sums[indices[i]] += terms[i]);
        for (int64_t i = 0; is_sparse && i < count; i++)
            sums[max_i64(indices[i], 0)] = 0;
    }
}

static void run_sums(const Job *job)
{
    parallel_slots(job, &job->operands[SLOTS], ((const Moves *)job->params)->planes,
                   job->operands[TO].dtype == ACL_FLOAT ? add_float_planes : add_planes);
}

static aclnnStatus plan_sums(Plan *plan, Moves *moves, const Tensor *from, const Tensor *indices,
                             const Tensor *to)
{
    const aclDataType nearest = dtype_is_half(to->dtype) ? ACL_FLOAT : to->dtype;
    const int64_t size = CACHE_LINE / (int64_t)sizeof(double) + moves->wide + 2 * moves->narrow;
    Tensor slots;
    moves->load = conversion_between(from->dtype, ACL_DOUBLE);
    moves->store = conversion_between(ACL_DOUBLE, nearest);
    conversion_append(&moves->store, nearest, to->dtype);
    TRY(plan_slots(plan, min_i64(slot_count(moves->planes, size), MAX_PLANE_SLOTS), size,
                   ACL_DOUBLE, &slots));
    return plan_step(plan,
                     &(StepSpec){run_sums, PARAMS(*moves),
                                 USES(WRITES(to), READS(from), READS(indices), WRITES(&slots))});
}

aclnnStatus plan_indexed_move(Plan *plan, IndexedMove move, const Window *window,
                              const Tensor *from, const Tensor *indices, const Tensor *to)
{
    Moves moves = {move, .wide = WINDOW_PRODUCT(window, input),
                   .narrow = WINDOW_PRODUCT(window, output)};
    const IndexRange range = {
        .extent = moves.wide, .has_ignored = move == INDEXED_ADD, .ignored = NO_INDEX};
    Tensor checked;
    TRY(plan_indices(plan, indices, range, &checked));
    if (tensor_count(from) == 0 || tensor_count(to) == 0)
        return plan_fill(plan, 0, to);

    Tensor source;
    Tensor result;
    moves.planes = tensor_count(indices) / moves.narrow;
    TRY(plan_dense(plan, from, to->dtype, &source));
    TRY(plan_result(plan, to, to->dtype, &result));
    if (move == INDEXED_ADD)
        TRY(plan_sums(plan, &moves, &source, &checked, &result));
    else
        TRY(plan_step(plan, &(StepSpec){run_copies, PARAMS(moves),
                                        USES(WRITES(&result), READS(&source), READS(&checked))}));
    return plan_copy(plan, &result, to);
}
