/* What the steps behind picks.h share. A unit of work is one position, with the slice of trailing
 * axes that it holds for. */
#pragma once

#include "common/walk.h"
#include "plan/picks.h"

enum { PICKED, TABLE, POSITIONS };

/* The params of each such step begin with it. */
typedef struct {
    int table_axes[MAX_RANK];
    AxisSet indexed;
    int slice_axis; /* the first */
    int64_t length; /* of a slice */
    int64_t units;
    int64_t block; /* units that stay on one thread, since they may write the same element */
    bool is_scatter;
} Transfer;

Transfer transfer_of(const Picks *picks);
/* Makes it one that writes the table. */
void transfer_to_table(Transfer *transfer, const Picks *picks);
/* The table in the shape of the picks, as if every position were 0. */
Tensor table_origin(const Job *job);
void start_axes(Walk *walk, Tensor tensor, int first, int end, int64_t position);

/* Finds the place in the table of one unit after another. */
typedef struct {
    Walk origin;
    Walk positions;
    Walk indexed; /* it never moves: only its merged axes are of use */
} Locator;

void locator_start(Locator *locator, const Job *job, int64_t unit);

/* Returns null for a position of -1. */
static inline char *locator_take(Locator *locator)
{
    int64_t position = *(const int64_t *)walk_take(&locator->positions, 1);
    char *at = walk_take(&locator->origin, 1);
    if (position < 0)
        return NULL;
    const Walk *indexed = &locator->indexed;
    for (int axis = 0; axis < indexed->rank - 1; axis++) {
        at += position % indexed->dims[axis] * indexed->steps[axis];
        position /= indexed->dims[axis];
    }
    return at + position * indexed->steps[indexed->rank - 1];
}

/* Units over which all three walks step evenly. For a table whose indexed axes merge into one. */
typedef struct {
    int64_t count;
    char *picked;
    char *origin;
    const char *positions;
    int64_t picked_step;
    int64_t origin_step;
    int64_t position_step;
    int64_t indexed_step;
} UnitRun;

static inline UnitRun take_units(Walk *picked, Locator *locator, int64_t most)
{
    const int64_t count =
        min_i64(min_i64(most, walk_left_in_row(picked)),
                min_i64(walk_left_in_row(&locator->origin), walk_left_in_row(&locator->positions)));
    return (UnitRun){count,
                     walk_take(picked, count),
                     walk_take(&locator->origin, count),
                     walk_take(&locator->positions, count),
                     picked->steps[0],
                     locator->origin.steps[0],
                     locator->positions.steps[0],
                     locator->indexed.steps[0]};
}

/* Along the last axis of dense operands, every step is a constant. The sizes are those of a picked
 * element and of one in the table. */
ALWAYS_INLINE bool is_along_dense_rows(const UnitRun *run, int64_t picked_size, int64_t size)
{
    return run->picked_step == picked_size && run->origin_step == 0 &&
           run->position_step == sizeof(int64_t) && run->indexed_step == size;
}

ALWAYS_INLINE UnitRun along_dense_rows(const UnitRun *run, int64_t first, int64_t count,
                                       int64_t picked_size, int64_t size)
{
    return (UnitRun){count,           run->picked + first * picked_size,
                     run->origin,     run->positions + first * (int64_t)sizeof(int64_t),
                     picked_size,     0,
                     sizeof(int64_t), size};
}

ALWAYS_INLINE int64_t unit_position(const UnitRun *run, int64_t unit)
{
    return *(const int64_t *)(run->positions + unit * run->position_step);
}

ALWAYS_INLINE char *unit_place(const UnitRun *run, int64_t unit)
{
    return run->origin + unit * run->origin_step + unit_position(run, unit) * run->indexed_step;
}

/* Calls `body` for the units of a run along dense rows, with constant steps. The hardware cannot
 * follow picks within a row, so this fetches what is likely to be the next row meanwhile. */
#define EACH_ALONG_DENSE_ROWS(given, picked_size, size, body, ...)                                 \
    do {                                                                                           \
        enum { PIECE = 16 };                                                                       \
        const UnitRun whole = *(given);                                                            \
        int64_t done = 0;                                                                          \
        for (; done + PIECE <= whole.count; done += PIECE) {                                       \
            for (int64_t at = 0; at < PIECE * (int64_t)(size); at += CACHE_LINE)                   \
                __builtin_prefetch(whole.origin + (whole.count + done) * (int64_t)(size) + at);    \
            body(along_dense_rows(&whole, done, PIECE, picked_size, size), ##__VA_ARGS__);         \
        }                                                                                          \
        body(                                                                                      \
            along_dense_rows(&whole, done, whole.count - done, picked_size, size), ##__VA_ARGS__); \
    } while (0)

/* plan_updates, for all but COMBINE_REPLACE. The updates have the shape of the picks. */
aclnnStatus plan_accumulate(Plan *plan, const Tensor *table, const Picks *picks,
                            const Tensor *updates, Combine combine);
