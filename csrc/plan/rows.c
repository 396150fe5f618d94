#include "plan/rows.h"

#include "engine/cursor.h"

enum { OUT, IN, SCRATCH };
enum { MAX_SLOTS = 64, SLOT_ELEMENTS = PARALLEL_GRAIN / 2 };

typedef struct {
    RowLoop *loop;
    Conversion load;
    Conversion store;
} RowProgram;

/* Each slot has one row of scratch and a fixed share of the rows. */
static void run_slots(const Job *job, int64_t begin, int64_t end)
{
    const RowProgram *program = job->params;
    const Tensor *in = &job->operands[IN];
    const Tensor *scratch = &job->operands[SCRATCH];
    const int size = dtype_size(scratch->dtype);
    const int64_t length = in->shape.dims[in->shape.rank - 1];
    const int64_t rows = tensor_count(in) / length;
    const int64_t first = rows * begin / scratch->shape.dims[0];
    const int64_t last = rows * end / scratch->shape.dims[0];
    char *row = scratch->data + begin * scratch->strides[0] * size;

    Cursor reader;
    Cursor writer;
    cursor_start(&reader, in, &program->load, first * length);
    cursor_start(&writer, &job->operands[OUT], &program->store, first * length);
    for (int64_t i = first; i < last; i++) {
        cursor_read(&reader, row, size, length);
        program->loop(row, length);
        cursor_write(&writer, row, size, length);
    }
}

static void run_rows(const Job *job)
{
    parallel_for(job, job->operands[SCRATCH].shape.dims[0], 1, run_slots);
}

aclnnStatus plan_rows(Plan *plan, const RowKernel *kernel, const Tensor *in, int axis,
                      const Tensor *out)
{
    const int64_t count = tensor_count(in);
    if (count == 0)
        return ACLNN_SUCCESS;
    Tensor operands[] = {[OUT] = *out, [IN] = *in, [SCRATCH] = {0}};
    for (int i = OUT; i <= IN; i++) {
        tensor_ensure_axis(&operands[i]);
        tensor_move_axis(&operands[i], axis, operands[i].shape.rank - 1);
    }
    const int64_t length = operands[IN].shape.dims[operands[IN].shape.rank - 1];
    const int64_t slots =
        min_i64(min_i64(count / length, MAX_SLOTS), max_i64(count / SLOT_ELEMENTS, 1));
    const bool is_double = in->dtype == ACL_DOUBLE || out->dtype == ACL_DOUBLE;
    const aclDataType lane = is_double ? ACL_DOUBLE : ACL_FLOAT;
    TRY(plan_scratch(plan, &(Shape){2, {slots, (int64_t)round_up((size_t)length, BLOCK)}}, lane,
                     &operands[SCRATCH]));

    const RowProgram program = {.loop = is_double ? kernel->in_double : kernel->in_float,
                                .load = conversion_between(in->dtype, lane),
                                .store = conversion_between(lane, out->dtype)};
    return plan_step(plan, &(StepSpec){run_rows, PARAMS(program), .is_safe_in_place = true,
                                       USES(WRITES(&operands[OUT]), READS(&operands[IN]),
                                            WRITES(&operands[SCRATCH]))});
}
