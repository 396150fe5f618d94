#include "ops/reduce/scan.h"

#include "engine/compensated.h"
#include "engine/cursor.h"
#include "plan/rows.h"

ISA_DECLARE(RowKernel, running_sum_kernel);
ISA_DECLARE(RowKernel, running_half_sum_kernel);

enum { OUT, IN, POSITIONS, PORT_COUNT };
enum { SHORT_RUN = 8, LONGEST_COPIED_LINE = 1 << 20 };

/* Turns elements into results in place. They follow each other in one line, which has the first
 * state, or else they lie side by side at one position, and each has its own. */
typedef struct {
    bool is_across;
    int64_t count;
    int64_t position;
    Tile values;
    int64_t positions[TILE];
    CompensatedComplex states[TILE]; /* or any smaller type */
} Scan;

typedef void ScanLoop(Scan *scan);

/* `step` updates `state`, and may set `found`, from the element x at position `at`. */
#define SCAN_LOOP(name, Element, State, identity, step, result)                                    \
    ALWAYS_INLINE State name##_next(State state, Element *value, int64_t *found, int64_t at)       \
    {                                                                                              \
        const Element x = *value;                                                                  \
        (void)found, (void)at;                                                                     \
        step;                                                                                      \
        *value = (result);                                                                         \
        return state;                                                                              \
    }                                                                                              \
    static void name(Scan *scan)                                                                   \
    {                                                                                              \
        State *restrict states = (State *)scan->states;                                            \
        Element *restrict values = (Element *)&scan->values;                                       \
        const int64_t count = scan->count;                                                         \
        const int64_t at = scan->position;                                                         \
        for (int64_t i = 0; at == 0 && i < (scan->is_across ? count : 1); i++)                     \
            states[i] = (identity);                                                                \
        if (scan->is_across) {                                                                     \
            for (int64_t i = 0; i < count; i++)                                                    \
                states[i] = name##_next(states[i], &values[i], &scan->positions[i], at);           \
            return;                                                                                \
        }                                                                                          \
        State state = states[0];                                                                   \
        for (int64_t i = 0; i < count; i++)                                                        \
            state = name##_next(state, &values[i], &scan->positions[i], at + i);                   \
        states[0] = state;                                                                         \
    }

/* As in PyTorch, the later of two equal elements wins, and so does the later NaN. */
#define EXTREME_LOOP(name, Element, identity, wins)                                                \
    typedef struct {                                                                               \
        Element best;                                                                              \
        int64_t position;                                                                          \
    } name##_State;                                                                                \
    SCAN_LOOP(name, Element, name##_State, ((name##_State){identity, 0}),                          \
              state = (wins) ? ((name##_State){x, at}) : state;                                    \
              *found = state.position, state.best)

SCAN_LOOP(sum_integer, uint64_t, uint64_t, 0, state += x, state)
SCAN_LOOP(sum_wide, double, double, 0, state += x, state)
SCAN_LOOP(sum_double, double, Compensated, (Compensated){0}, state = compensated_add(state, x),
          compensated_value(state))
SCAN_LOOP(sum_complex, double complex, CompensatedComplex, (CompensatedComplex){0},
          state = compensated_complex_add(state, x),
          __builtin_complex(compensated_value(state.real), compensated_value(state.imaginary)))
SCAN_LOOP(product_integer, uint64_t, uint64_t, 1, state *= x, state)
SCAN_LOOP(product_double, double, double, 1, state *= x, state)
SCAN_LOOP(product_complex, double complex, double complex, 1, state *= x, state)
EXTREME_LOOP(max_integer, int64_t, INT64_MIN, x >= state.best)
EXTREME_LOOP(max_double, double, -INFINITY, x >= state.best || isnan(x))
EXTREME_LOOP(min_integer, int64_t, INT64_MAX, x <= state.best)
EXTREME_LOOP(min_double, double, INFINITY, x <= state.best || isnan(x))

typedef struct {
    ScanLoop *loop;
    bool is_across;
    int port_count;
    int compute_size;
    Conversion conversions[PORT_COUNT];
} ScanProgram;

static void advance(const ScanProgram *program, Cursor *cursors, Scan *scan)
{
    cursor_read(&cursors[IN], &scan->values, program->compute_size, scan->count);
    program->loop(scan);
    cursor_write(&cursors[OUT], &scan->values, program->compute_size, scan->count);
    if (program->port_count > POSITIONS)
        cursor_write(&cursors[POSITIONS], scan->positions, sizeof(int64_t), scan->count);
}

/* The operands have the scanned axis last. */
static int64_t line_length(const Job *job)
{
    return job->operands[IN].shape.dims[job->operands[IN].shape.rank - 1];
}

static void scan_along(const Job *job, int64_t begin, int64_t end)
{
    const ScanProgram *program = job->params;
    const int64_t length = line_length(job);
    Cursor cursors[PORT_COUNT];
    for (int p = 0; p < program->port_count; p++)
        cursor_start(&cursors[p], &job->operands[p], &program->conversions[p], begin * length);
    Scan scan;
    scan.is_across = false;
    for (int64_t line = begin; line < end; line++)
        for (scan.position = 0; scan.position < length; scan.position += TILE) {
            scan.count = min_i64(TILE, length - scan.position);
            advance(program, cursors, &scan);
        }
}

static void scan_across(const Job *job, int64_t begin, int64_t end)
{
    const ScanProgram *program = job->params;
    const int last = job->operands[IN].shape.rank - 1;
    Scan scan;
    scan.is_across = true;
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
            advance(program, cursors, &scan);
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

static ScanLoop *choose_loop(ScanKind kind, aclDataType dtype, aclDataType *compute_dtype)
{
    static ScanLoop *const loops[][3] = {
        [SCAN_SUM] = {sum_integer, sum_double, sum_complex},
        [SCAN_PRODUCT] = {product_integer, product_double, product_complex},
        [SCAN_MAX] = {max_integer, max_double},
        [SCAN_MIN] = {min_integer, min_double}};
    const int column = (int)max_i64(dtype_kind(dtype), KIND_INTEGER) - KIND_INTEGER;
    *compute_dtype = (aclDataType[]){ACL_INT64, ACL_DOUBLE, ACL_COMPLEX128}[column];
    ScanLoop *loop = loops[kind][column];
    return loop == sum_double && dtype != ACL_DOUBLE ? sum_wide : loop;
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
    aclDataType compute_dtype = ACL_DT_UNDEFINED;
    ScanProgram program = {.loop = choose_loop(kind, out->dtype, &compute_dtype),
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
