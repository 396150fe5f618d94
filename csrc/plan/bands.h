/* For operators that treat every plane of an image alike. A unit of work is a band: some rows of a
 * group of planes, laid out as [position][plane], so that loops vectorise across the planes
 * whatever they do along the axes. */
#pragma once

#include "engine/convert.h"
#include "engine/window.h"
#include "plan/slots.h"

enum {
    MAX_LANES = 32,  /* planes in a group */
    BAND_SLACK = 16, /* elements after a buffer, for a last vector that is partly idle */
};

/* The source rows that some result rows need, along one of the WINDOW_RANK axes. */
typedef Range Reach(const void *context, int axis, Range rows);

typedef struct {
    int64_t source[WINDOW_RANK]; /* the extents of a plane */
    int64_t result[WINDOW_RANK];
    int64_t lanes;
    Reach *reach;

    /* plan_banding sets the rest. */
    int axis;           /* the one that counts rows: the first that is not 1 */
    int64_t source_row; /* positions in a row */
    int64_t result_row;
    int64_t source_rows; /* the most in a band */
    int64_t result_rows;
    int64_t bands; /* in a plane */
    int64_t groups;
    int64_t units;
} Banding;

typedef struct {
    int64_t image;
    int64_t plane; /* the first */
    int64_t lanes;
    Range source; /* rows */
    Range result;
} Band;

/* The operands as [images, planes, positions]. Either result may be absent. */
typedef struct {
    Tensor source;
    Tensor results[2];
    Tensor wholes[2]; /* each result in its own shape */
    const Tensor *outs[2];
} BandViews;

/* The planes are the last `rank` axes, and no operand is empty. `context` is for the Reach. */
aclnnStatus plan_banding(Plan *plan, const Tensor *source, int rank, const void *context,
                         Banding *banding, BandViews *views);
/* Scratch for parallel_slots, of `bytes` for each worker. */
aclnnStatus plan_band_slots(Plan *plan, const Banding *banding, int64_t bytes, Tensor *slots);
/* Follows the step, and copies results that had no such view. */
aclnnStatus plan_band_results(Plan *plan, const BandViews *views);

/* The size of a buffer, in whole cache lines. */
static inline int64_t band_bytes(const Banding *banding, int64_t positions, int size)
{
    return (int64_t)round_up((size_t)((positions * banding->lanes + BAND_SLACK) * size), 64);
}

Band band_at(const Banding *banding, const void *context, const Tensor *view, int64_t unit);

/* The part of a view that a band covers, as [position][plane]. */
typedef struct {
    char *data;
    int size;
    int64_t positions;
    int64_t lanes;
    int64_t position_step; /* in bytes */
    int64_t lane_step;
    bool is_large; /* its tensor */
} Patch;

Patch band_patch(const Tensor *view, const Band *band, Range rows, int64_t row_length);

static inline bool patch_is_dense(const Patch *patch)
{
    return (patch->lanes == 1 || patch->lane_step == patch->size) &&
           patch->position_step == patch->lanes * patch->size;
}

/* A dense buffer's dtype, with the way from a view's or to it. */
typedef struct {
    int size;
    Conversion conversion;
} Staging;

static inline Staging staging_from(aclDataType view, aclDataType buffer)
{
    return (Staging){dtype_size(buffer), conversion_between(view, buffer)};
}

static inline Staging staging_to(aclDataType view, aclDataType buffer)
{
    return (Staging){dtype_size(buffer), conversion_between(buffer, view)};
}

/* If they convert, `spare` must be able to hold the patch in the view's dtype. */
void patch_read(const Patch *patch, const Staging *staging, void *buffer, void *spare);
void patch_write(const Patch *patch, const Staging *staging, const void *buffer, void *spare);
