/* Runs an update on operands of any layout and float dtype. */
#include "engine/cursor.h"
#include "ops/optimizer/optimizer.h"
#include "plan/elementwise.h"

enum { MAX_ARRAYS = MAX_UPDATE_OPERANDS - 1 };

typedef struct {
    Update update;
    int count;
    bool is_direct; /* all arrays are dense, and of the loop's dtype */
    bool reads[MAX_ARRAYS];
    bool writes[MAX_ARRAYS];
    Conversion loads[MAX_ARRAYS];
    Conversion stores[MAX_ARRAYS];
} UpdateProgram;

static void run_in_tiles(const Job *job, void **operands, int64_t begin, int64_t end)
{
    const UpdateProgram *program = job->params;
    const Update *update = &program->update;
    const int size = dtype_size(update->dtype);
    _Alignas(CACHE_LINE) char tiles[MAX_ARRAYS][TILE * sizeof(double)];
    Cursor readers[MAX_ARRAYS];
    Cursor writers[MAX_ARRAYS];
    for (int i = 0; i < update->arrays; i++) {
        if (!operands[i])
            continue;
        operands[i] = tiles[i];
        cursor_start(&readers[i], &job->operands[i], &program->loads[i], begin);
        cursor_start(&writers[i], &job->operands[i], &program->stores[i], begin);
    }
    for (int64_t at = begin, count = 0; at < end; at += count) {
        count = min_i64(end - at, (int64_t)sizeof tiles[0] / size);
        for (int i = 0; i < update->arrays; i++)
            if (operands[i] && program->reads[i])
                cursor_read(&readers[i], tiles[i], size, count);
        update->loop(&update->settings, operands, count);
        for (int i = 0; i < update->arrays; i++)
            if (operands[i] && program->writes[i])
                cursor_write(&writers[i], tiles[i], size, count);
    }
}

static void run_range(const Job *job, int64_t begin, int64_t end)
{
    const UpdateProgram *program = job->params;
    const Update *update = &program->update;
    void *operands[MAX_UPDATE_OPERANDS] = {0};
    for (int i = 0; i < program->count; i++) {
        const bool advances = program->is_direct && i < update->arrays;
        if (tensor_count(&job->operands[i]) > 0)
            operands[i] =
                job->operands[i].data + (advances ? begin * dtype_size(update->dtype) : 0);
    }
    if (program->is_direct)
        update->loop(&update->settings, operands, end - begin);
    else
        run_in_tiles(job, operands, begin, end);
}

static void run_update(const Job *job)
{
    if (tensor_count(job->operands) > 0)
        parallel_for(job, tensor_count(job->operands), PARALLEL_GRAIN, run_range);
}

aclnnStatus plan_update(Plan *plan, const Update *update, const Use *uses, int count)
{
    const uint64_t scratch_mark = plan_scratch_mark(plan);
    UpdateProgram program = {*update, count, .is_direct = true};
    Tensor singles[MAX_UPDATE_OPERANDS];
    Use used[MAX_UPDATE_OPERANDS];
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = uses[i].tensor;
        used[i] = uses[i];
        if (tensor && i < update->arrays) {
            program.is_direct &= tensor->dtype == update->dtype && tensor_is_dense(tensor);
            program.reads[i] = uses[i].mode != ACCESS_WRITE;
            program.writes[i] = uses[i].mode != ACCESS_READ;
            program.loads[i] = conversion_between(tensor->dtype, update->dtype);
            program.stores[i] = conversion_between(update->dtype, tensor->dtype);
        } else if (tensor) {
            TRY(plan_dense(plan, tensor, update->dtype, &singles[i]));
            used[i].tensor = &singles[i];
        }
    }
    TRY(plan_step(plan,
                  &(StepSpec){run_update, PARAMS(program), .uses = used, .use_count = count}));
    for (int i = update->arrays; i < count; i++)
        if (uses[i].tensor && uses[i].mode != ACCESS_READ)
            TRY(plan_copy(plan, &singles[i], uses[i].tensor));
    plan_scratch_release(plan, scratch_mark);
    return ACLNN_SUCCESS;
}
