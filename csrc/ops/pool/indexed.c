/* Moves elements by their indices, one plane at a time. Sums are in doubles. */
#include "common/half.h"
#include "engine/convert.h"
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
    Converter *widen;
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

/* Each sum is rounded as it grows, which saves a pass. `sums` is zero, and is left so. */
ALWAYS_INLINE void add_plane(const Moves *moves, void *to, double *sums, const float *terms,
                             const int64_t *indices, aclDataType dtype)
{
    const int64_t count = moves->narrow;
    memset(to, 0, (size_t)(moves->wide * dtype_size(dtype)));
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        const int64_t index = indices[i];
        if (index == NO_INDEX)
            continue;
        const float sum = (float)(sums[index] += terms[i]);
        if (dtype == ACL_FLOAT)
            ((float *)to)[index] = sum;
        else
            ((uint16_t *)to)[index] =
                dtype == ACL_BF16 ? bf16_from_float(sum) : f16_from_float(sum);
    }
    if (moves->wide < SPARSE * count) {
        memset(sums, 0, (size_t)moves->wide * sizeof *sums);
        return;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        sums[max_i64(indices[i], 0)] = 0;
}

static void add_planes(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Moves *moves = job->params;
    const aclDataType dtype = job->operands[TO].dtype;
    double *sums = memset(slot, 0, (size_t)moves->wide * sizeof *sums);
    float *widened = (float *)(sums + moves->wide);
    for (int64_t plane = begin; plane < end; plane++) {
        const int64_t first = plane * moves->narrow;
        const int64_t *indices = (const int64_t *)job->operands[INDICES].data + first;
        const void *terms = job->operands[FROM].data + first * dtype_size(dtype);
        void *to = job->operands[TO].data + plane * moves->wide * dtype_size(dtype);
        if (dtype == ACL_FLOAT) {
            add_plane(moves, to, sums, terms, indices, ACL_FLOAT);
            continue;
        }
        moves->widen(widened, terms, moves->narrow);
        if (dtype == ACL_BF16)
            add_plane(moves, to, sums, widened, indices, ACL_BF16);
        else
            add_plane(moves, to, sums, widened, indices, ACL_FLOAT16);
    }
}

static void run_sums(const Job *job)
{
    parallel_slots(job, &job->operands[SLOTS], ((const Moves *)job->params)->planes, add_planes);
}

static aclnnStatus plan_sums(Plan *plan, Moves *moves, const Tensor *from, const Tensor *indices,
                             const Tensor *to)
{
    const int64_t size = moves->wide + ceil_div(moves->narrow, 2);
    Tensor slots;
    moves->widen = float_widener(from->dtype);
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
