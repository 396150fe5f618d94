#include "ops/reduce/scan.h"

#include "engine/cursor.h"
#include "ops/reduce/scan_loops.h"
#include "plan/rows.h"

ISA_DECLARE(RowKernel, running_sum_kernel);
ISA_DECLARE(RowKernel, running_half_sum_kernel);

enum { OUT, IN, POSITIONS, PORT_COUNT };
enum { SHORT_RUN = 8, LONGEST_COPIED_LINE = 1 << 20 };

typedef struct {
    const Scanner *scanner;
    bool is_across;
    int port_count;
    int compute_size;
    Conversion conversions[PORT_COUNT];
} ScanProgram;

/* Where the next elements lie, if a loop can use them there. */
static void *take_direct(Cursor *cursor, int64_t count)
{
    return cursor_direct_run(cursor) >= count ? walk_take(&cursor->walk, count) : NULL;
}

/* Each of the ways has its own cursors. */
static void advance(const ScanProgram *program, ScanLoop *loop, Cursor (*cursors)[PORT_COUNT],
                    int ways, Scan *scan)
{
    const int size = program->compute_size;
    const bool has_positions = program->port_count > POSITIONS;
    Tile tiles[SCAN_WAYS];
    _Alignas(CACHE_LINE) int64_t positions[TILE];
    for (int way = 0; way < ways; way++) {
        const void *in = take_direct(&cursors[way][IN], scan->count);
        void *out = take_direct(&cursors[way][OUT], scan->count);
        if (!in)
            cursor_read(&cursors[way][IN], &tiles[way], size, scan->count);
        scan->in[way] = in ? in : &tiles[way];
        scan->out[way] = out ? out : &tiles[way];
    }
    int64_t *found = has_positions ? take_direct(&cursors[0][POSITIONS], scan->count) : NULL;
    scan->found = found ? found : positions;
    loop(scan);
    for (int way = 0; way < ways; way++)
        if (scan->out[way] == &tiles[way])
            cursor_write(&cursors[way][OUT], &tiles[way], size, scan->count);
    if (has_positions && !found)
        cursor_write(&cursors[0][POSITIONS], positions, sizeof *positions, scan->count);
}

/* The operands have the scanned axis last. */
static int64_t line_length(const Job *job)
{
    return job->operands[IN].shape.dims[job->operands[IN].shape.rank - 1];
}

/* Takes `lines` lines in each of the ways, from line `first` on. */
static void scan_lines(const Job *job, ScanLoop *loop, int ways, int64_t first, int64_t lines)
{
    const ScanProgram *program = job->params;
    const int64_t length = line_length(job);
    Cursor cursors[SCAN_WAYS][PORT_COUNT];
    for (int way = 0; way < ways; way++)
        for (int p = 0; p < program->port_count; p++)
            cursor_start(&cursors[way][p], &job->operands[p], &program->conversions[p],
                         (first + way * lines) * length);
    Scan scan;
    for (int64_t line = 0; line < lines; line++)
        for (scan.position = 0; scan.position < length; scan.position += TILE) {
            scan.count = min_i64(TILE, length - scan.position);
            advance(program, loop, cursors, ways, &scan);
        }
}

static void scan_along(const Job *job, int64_t begin, int64_t end)
{
    const Scanner *scanner = ((const ScanProgram *)job->params)->scanner;
    const int64_t share = scanner->along_several ? (end - begin) / SCAN_WAYS : 0;
    if (share > 0)
        scan_lines(job, scanner->along_several, SCAN_WAYS, begin, share);
    begin += share * SCAN_WAYS;
    if (begin < end)
        scan_lines(job, scanner->along, 1, begin, end - begin);
}

static void scan_across(const Job *job, int64_t begin, int64_t end)
{
    const ScanProgram *program = job->params;
    const int last = job->operands[IN].shape.rank - 1;
    Scan scan;
    for (int64_t line = begin; line < end; line += TILE) {
        Cursor starts[PORT_COUNT];
        for (int p = 0; p < program->port_count; p++) {
            Tensor heads = job->operands[p];
            tensor_keep_axes(&heads, 0, last);
            cursor_start(&starts[p], &heads, &program->conversions[p], line);
        }
        scan.count = min_i64(TILE, end - line);
        for (scan.position = 0; scan.position < line_length(job); scan.position++) {
            Cursor cursors[PORT_COUNT];
            for (int p = 0; p < program->port_count; p++) {
                cursors[p] = starts[p];
                cursors[p].walk.at +=
                    scan.position * job->operands[p].strides[last] * starts[p].walk.size;
            }
            advance(program, program->scanner->across, &cursors, 1, &scan);
        }
    }
}

static void run_scan(const Job *job)
{
    const ScanProgram *program = job->params;
    const int64_t lines = tensor_count(&job->operands[IN]) / line_length(job);
    const int64_t grain = rows_per_piece(line_length(job));
    if (program->is_across)
        parallel_for(job, lines, (int64_t)round_up((size_t)grain, TILE), scan_across);
    else
        parallel_for(job, lines, grain, scan_along);
}

static aclDataType compute_dtype_of(ScanKind kind, aclDataType dtype)
{
    if (dtype_kind(dtype) == KIND_COMPLEX)
        return ACL_COMPLEX128;
    if (dtype_is_half(dtype) && kind == SCAN_PRODUCT) /* rounding to odd is slow one by one */
        return ACL_DOUBLE;
    if (dtype_kind(dtype) == KIND_FLOAT)
        return dtype == ACL_DOUBLE ? dtype : ACL_FLOAT;
    const bool is_narrow =
        dtype == ACL_BOOL ? kind != SCAN_SUM : dtype_size(dtype) < 4 || dtype == ACL_INT32;
    return is_narrow ? ACL_INT32 : ACL_INT64;
}

/* Whether neighbouring lines lie closer together than the elements of one. */
static bool prefers_across(const Tensor *in)
{
    const int last = in->shape.rank - 1;
    int inner = last - 1;
    while (inner >= 0 && in->shape.dims[inner] == 1)
        inner--;
    if (inner < 0 || in->shape.dims[inner] < SHORT_RUN)
        return false;
    return in->shape.dims[last] < SHORT_RUN ||
           imaxabs(in->strides[inner]) < imaxabs(in->strides[last]);
}

/* Whether the faster loop for whole lines will do. It may need a copy of a line. */
static bool sums_whole_lines(const Tensor *in, const Tensor *out)
{
    const int last = in->shape.rank - 1;
    const int64_t length = in->shape.dims[last];
    const bool is_direct =
        in->dtype == ACL_FLOAT && in->strides[last] == 1 && out->strides[last] == 1;
    return in->dtype == out->dtype && (in->dtype == ACL_FLOAT || dtype_is_half(in->dtype)) &&
           (in->strides[last] == 1 || !prefers_across(in) || !prefers_across(out)) &&
           (is_direct || length <= LONGEST_COPIED_LINE);
}

aclnnStatus plan_scan(Plan *plan, ScanKind kind, const Tensor *in, int axis, const Tensor *out,
                      const Tensor *positions)
{
    Tensor operands[] = {*out, *in, positions ? *positions : *out};
    for (int p = 0; p < PORT_COUNT; p++) {
        tensor_ensure_axis(&operands[p]);
        tensor_move_axis(&operands[p], axis, operands[p].shape.rank - 1);
    }
    if (kind == SCAN_SUM && sums_whole_lines(&operands[IN], &operands[OUT]))
        return plan_rows(plan, &(Rows){out->dtype == ACL_FLOAT ? ISA_PICK(running_sum_kernel)
                                                               : ISA_PICK(running_half_sum_kernel),
                                       operands[IN].shape.rank - 1, .inputs = {&operands[IN]},
                                       .outputs = {&operands[OUT]}});
    const aclDataType compute_dtype = compute_dtype_of(kind, out->dtype);
    const bool rounds_to_odd = kind == SCAN_SUM && dtype_is_half(out->dtype);
    ScanProgram program = {
        .scanner = &ISA_PICK(scanners)->of[kind][rounds_to_odd ? ACL_FLOAT16 : compute_dtype],
        .is_across = prefers_across(&operands[IN]),
        .port_count = positions ? PORT_COUNT : POSITIONS};
    program.compute_size = dtype_size(compute_dtype);
    conversion_append(&program.conversions[IN], in->dtype, out->dtype);
    conversion_append(&program.conversions[IN], out->dtype, compute_dtype);
    conversion_append(&program.conversions[OUT], compute_dtype, out->dtype);
    if (positions)
        conversion_append(&program.conversions[POSITIONS], ACL_INT64, positions->dtype);
    const Use uses[] = {WRITES(&operands[OUT]), READS(&operands[IN]), WRITES(&operands[POSITIONS])};
    return plan_step(plan, &(StepSpec){run_scan, PARAMS(program), .is_safe_in_place = true,
                                       .uses = uses, .use_count = program.port_count});
}
