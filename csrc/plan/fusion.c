/* In a graph, a chain of elementwise launches runs tile by tile, so that each finds in the cache
 * what the last one left. The same loops write every output, and so the bytes are the same. */
#include "plan/fusion.h"

#include "common/float_mode.h"
#include "common/walk.h"
#include "engine/map_program.h"
#include "executor/launch.h"

enum { SHORTEST_FUSED = 1 << 16, FUSED_TILE = 1 << 15 };

typedef struct {
    int length;
    Job jobs[MAX_CHAIN];
    bool is_nontemporal[MAX_CHAIN];
} Chain;

static int operand_count(const Job *job)
{
    return 1 + ((const MapProgram *)job->params)->input_count;
}

/* Whether element i of one is element i of the other, whatever their shapes. */
static bool walk_alike(const Tensor *a, const Tensor *b)
{
    Walk first;
    Walk second;
    walk_start(&first, a, 0);
    walk_start(&second, b, 0);
    bool same = first.at == second.at && first.size == second.size && first.rank == second.rank;
    for (int axis = 0; same && axis < first.rank; axis++)
        same = first.dims[axis] == second.dims[axis] && first.steps[axis] == second.steps[axis];
    return same;
}

static Footprint footprint_of(const Tensor *tensor)
{
    Footprint bytes;
    (void)footprint_of_view(&bytes, (uintptr_t)tensor->data, dtype_size(tensor->dtype),
                            tensor->shape.rank, tensor->shape.dims, tensor->strides);
    return bytes;
}

/* Whether `other` meets the output of `writer` only element for element. */
static bool keeps_step(const Job *writer, const Job *other)
{
    const Footprint written = footprint_of(writer->operands);
    for (int i = 0; i < operand_count(other); i++) {
        const Footprint used = footprint_of(&other->operands[i]);
        if (!walk_alike(writer->operands, &other->operands[i]) &&
            footprints_overlap(&written, &used) != OVERLAP_NO)
            return false;
    }
    return true;
}

static bool is_fusable(const Task *task, Job *job)
{
    return launch_as_job(task, map_run, job) && tensor_count(job->operands) >= SHORTEST_FUSED &&
           !map_has_crossed_input(job);
}

static bool can_follow(const Task *earlier, const Task *later)
{
    Job first;
    Job second;
    return is_fusable(earlier, &first) && is_fusable(later, &second) &&
           tensor_count(first.operands) == tensor_count(second.operands) &&
           keeps_step(&first, &second) && keeps_step(&second, &first);
}

static bool is_output_shared(const Chain *chain, const Job *writer)
{
    for (const Job *job = chain->jobs; job < chain->jobs + chain->length; job++)
        for (int i = 0; job != writer && i < operand_count(job); i++)
            if (job->operands[i].data == writer->operands->data)
                return true;
    return false;
}

static void run_tiles(const Job *whole, int64_t begin, int64_t end)
{
    const Chain *chain = whole->params;
    for (int64_t at = begin; at < end; at += FUSED_TILE)
        for (int i = 0; i < chain->length; i++)
            map_range(chain->jobs[i].params, chain->jobs[i].operands, at,
                      min_i64(at + FUSED_TILE, end), chain->is_nontemporal[i]);
}

static void run_chain(const Task *task, int count)
{
    Chain chain = {.length = count};
    for (int i = 0; i < count; i++, task = task->next)
        (void)launch_as_job(task, map_run, &chain.jobs[i]);
    for (int i = 0; i < count; i++)
        chain.is_nontemporal[i] =
            map_is_nontemporal(chain.jobs[i].params, chain.jobs[i].operands) &&
            !is_output_shared(&chain, &chain.jobs[i]);
    const FloatMode host = float_mode_enter();
    parallel_for(&(Job){.params = &chain, .threads = chain.jobs->threads},
                 tensor_count(chain.jobs->operands), PARALLEL_GRAIN, run_tiles);
    float_mode_leave(host);
}

const Fusion elementwise_fusion = {can_follow, run_chain};
