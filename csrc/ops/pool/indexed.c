/* Moves elements by their indices, one plane at a time, in doubles. */
#include "engine/cursor.h"
#include "ops/pool/pooling.h"
#include "plan/elementwise.h"
#include "plan/indices.h"
#include "plan/slots.h"

enum { TO, FROM, INDICES, SLOTS };
enum { MAX_PLANE_SLOTS = 16 };

typedef struct {
    IndexedMove move;
    int64_t planes;
    int64_t wide; /* elements in a plane */
    int64_t narrow;
    Conversion load;
    Conversion store;
} Moves;

static void move_planes(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Moves *moves = job->params;
    const bool gathers = moves->move == INDEXED_GATHER;
    const int64_t count = moves->narrow;
    const int64_t from_count = gathers ? moves->wide : count;
    const int64_t to_count = gathers ? count : moves->wide;
    double *from = slot;
    double *to = from + from_count + 1; /* which leaves NO_INDEX a place to add to */
    Cursor reader;
    Cursor writer;
    cursor_start(&reader, &job->operands[FROM], &moves->load, begin * from_count);
    cursor_start(&writer, &job->operands[TO], &moves->store, begin * to_count);
    for (int64_t plane = begin; plane < end; plane++) {
        const int64_t *indices = (const int64_t *)job->operands[INDICES].data + plane * count;
        cursor_read(&reader, from, sizeof(double), from_count);
        memset(to + NO_INDEX, 0, (size_t)(to_count + 1) * sizeof *to);
        if (moves->move == INDEXED_ADD)
            for (int64_t i = 0; i < count; i++)
                to[indices[i]] += from[i];
        else
            for (int64_t i = 0; i < count; i++)
                to[gathers ? i : indices[i]] = from[gathers ? indices[i] : i];
        cursor_write(&writer, to, sizeof(double), to_count);
    }
}

static void run_moves(const Job *job)
{
    parallel_slots(job, &job->operands[SLOTS], ((const Moves *)job->params)->planes, move_planes);
}

aclnnStatus plan_indexed_move(Plan *plan, IndexedMove move, const Window *window,
                              const Tensor *from, const Tensor *indices, const Tensor *to)
{
    Moves moves = {move, .wide = WINDOW_PRODUCT(window, input),
                   .narrow = WINDOW_PRODUCT(window, output),
                   .load = conversion_between(from->dtype, ACL_DOUBLE),
                   .store = conversion_between(ACL_DOUBLE, to->dtype)};
    const IndexRange range = {
        .extent = moves.wide, .has_ignored = move == INDEXED_ADD, .ignored = NO_INDEX};
    Tensor checked;
    TRY(plan_indices(plan, indices, range, &checked));
    if (tensor_count(from) == 0 || tensor_count(to) == 0)
        return plan_fill(plan, 0, to);

    const int64_t size = moves.wide + moves.narrow + 1;
    Tensor source;
    Tensor result;
    Tensor slots;
    moves.planes = tensor_count(indices) / moves.narrow;
    TRY(plan_dense(plan, from, from->dtype, &source));
    TRY(plan_result(plan, to, to->dtype, &result));
    TRY(plan_slots(plan, min_i64(slot_count(moves.planes, size), MAX_PLANE_SLOTS), size, ACL_DOUBLE,
                   &slots));
    TRY(plan_step(
        plan, &(StepSpec){run_moves, PARAMS(moves),
                          USES(WRITES(&result), READS(&source), READS(&checked), WRITES(&slots))}));
    return plan_copy(plan, &result, to);
}
