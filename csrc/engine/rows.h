/* The engine behind operators that work on whole rows. A loop gets several rows at a time, so that
 * it can do one pass over all of them before the next, and need not wait for each row's sums. */
#pragma once

#include "engine/cursor.h"
#include "executor/job.h"

enum { MAX_ROW_OPERANDS = 4, MAX_ROW_VALUES = 11, MAX_BATCH = 64 };

/* The last index of each array is the row. A pointer for an absent operand is null. */
typedef struct {
    int64_t count;
    int64_t length; /* 1 or more */
    int64_t index;  /* of the first row */
    /* The inputs, and where output 0 goes. Each is the caller's own memory if that will do, and
     * else the buffer. The target may be any of the row's sources. */
    const void *sources[MAX_ROW_OPERANDS][MAX_BATCH];
    void *targets[MAX_BATCH];
    const void *upcoming[MAX_ROW_OPERANDS]; /* for prefetching only: where an input goes on */
    /* They are dense for `piece` elements, and their pieces begin this many elements apart. */
    int64_t piece;
    int64_t source_steps[MAX_ROW_OPERANDS];
    int64_t target_step;
    void *buffers[MAX_ROW_OPERANDS][MAX_BATCH]; /* where the other outputs go */
    const void *weights[MAX_ROW_OPERANDS];
    double *totals[MAX_ROW_OPERANDS]; /* to add to */
    double values[MAX_ROW_VALUES][MAX_BATCH];
    const double *constants;
    const void *context;
} Batch;

typedef void RowLoop(Batch *batch);

/* In the order in which a batch meets them. */
typedef enum {
    PORT_WEIGHT,
    PORT_ROW_IN,
    PORT_VALUE_IN,
    PORT_ROW_OUT,
    PORT_VALUE_OUT,
    PORT_TOTAL
} RowRole;

/* Ties an operand to a member of Batch. Port p has operand 1 + p, and operand 0 is the scratch, of
 * shape [slots, buffers, elements]. */
typedef struct {
    RowRole role;
    int index;
    Conversion conversion;
} RowPort;

enum { MAX_ROW_PORTS = 4 * MAX_ROW_OPERANDS + 2 * MAX_ROW_VALUES };

/* The params of rows_run. */
typedef struct {
    RowLoop *loop;
    int64_t row_count;
    int64_t batch_size;
    int64_t length;
    int64_t piece;
    double constants[MAX_ROW_OPERANDS];
    const void *context;
    int buffer_count;
    int buffers[MAX_ROW_OPERANDS]; /* each one's place in a slot from 1, or 0 */
    int port_count;
    RowPort ports[MAX_ROW_PORTS];
} RowProgram;

/* Whether the loop can work on the port's rows where they lie. It then can on a dense copy too. */
bool rows_are_direct(const RowProgram *program, const RowPort *port, const Walk *walk);

void rows_run(const Job *job);
