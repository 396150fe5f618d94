#include "plan/bands.h"

#include "common/walk.h"
#include "engine/transpose.h"
#include "plan/reshape.h"

enum {
    BAND_ELEMENTS = 1 << 13, /* a band this large stays near the core */
    MAX_BANDS = 256,         /* in a plane, since phase 1 looks at each */
    MAX_BAND_SLOTS = 16,
    FAR_BYTES = 1 << 21, /* a tensor this large is not in the core's own cache */
};

static Shape planes_shape(const Shape *shape, int rank)
{
    const int channels = shape->rank - rank - 1;
    Shape planes = {3, {1, 1, 1}};
    for (int axis = 0; axis < shape->rank; axis++)
        planes.dims[(axis >= channels) + (axis > channels)] *= shape->dims[axis];
    return planes;
}

/* Groups are fuller if they can run on from one image into the next. */
static void merge_images(BandViews *views)
{
    Tensor merged[] = {views->source, views->results[0], views->results[1]};
    for (int i = 0; i < COUNT_OF(merged); i++) {
        const int64_t *dims = merged[i].shape.dims;
        if ((i == 0 || views->outs[i - 1]) &&
            !tensor_reshape(&merged[i], &(Shape){3, {1, dims[0] * dims[1], dims[2]}}))
            return;
    }
    views->source = merged[0];
    memcpy(views->results, merged + 1, sizeof views->results);
}

static aclnnStatus plan_views(Plan *plan, const Tensor *source, int rank, BandViews *views)
{
    Shape shape = planes_shape(&source->shape, rank);
    views->source = *source;
    TRY(plan_reshape(plan, &views->source, &shape));
    for (int i = 0; i < COUNT_OF(views->outs); i++) {
        const Tensor *out = views->outs[i];
        if (!out)
            continue;
        shape = planes_shape(&out->shape, rank);
        views->results[i] = views->wholes[i] = *out;
        if (tensor_reshape(&views->results[i], &shape))
            continue;
        TRY(plan_scratch(plan, &out->shape, out->dtype, &views->wholes[i]));
        views->results[i] = views->wholes[i];
        (void)tensor_reshape(&views->results[i], &shape);
    }
    if (shape.dims[0] > 1)
        merge_images(views);
    return ACLNN_SUCCESS;
}

static Range rows_of(const Banding *banding, int64_t band)
{
    const int64_t begin = band * banding->result_rows;
    return (Range){begin, min_i64(begin + banding->result_rows, banding->result[banding->axis])};
}

/* Returns how many source rows they read in all. */
static int64_t measure_bands(Banding *banding, const void *context, int64_t rows)
{
    int64_t total = 0;
    banding->result_rows = min_i64(rows, banding->result[banding->axis]);
    banding->bands = ceil_div(banding->result[banding->axis], rows);
    banding->source_rows = 0;
    for (int64_t band = 0; band < banding->bands; band++) {
        const Range reach = banding->reach(context, banding->axis, rows_of(banding, band));
        banding->source_rows = max_i64(banding->source_rows, reach.end - reach.begin);
        total += reach.end - reach.begin;
    }
    return total;
}

aclnnStatus plan_banding(Plan *plan, const Tensor *source, int rank, const void *context,
                         Banding *banding, BandViews *views)
{
    TRY(plan_views(plan, source, rank, views));
    int axis = 0;
    while (axis < WINDOW_RANK - 1 && banding->source[axis] == 1 && banding->result[axis] == 1)
        axis++;
    banding->axis = axis;
    banding->source_row = banding->result_row = 1;
    for (int inner = axis + 1; inner < WINDOW_RANK; inner++) {
        banding->source_row *= banding->source[inner];
        banding->result_row *= banding->result[inner];
    }
    const int64_t *dims = views->source.shape.dims;
    const int64_t extent = banding->result[axis];
    banding->lanes = min_i64(banding->lanes, dims[1]);
    const int64_t row = max_i64(banding->result_row, dims[2] / extent) * banding->lanes;
    int64_t rows = max_i64(ceil_div(BAND_ELEMENTS, row), ceil_div(extent, MAX_BANDS));
    /* Neighbours share rows, and those should be few. One band alone passes. */
    while (measure_bands(banding, context, rows) > banding->source[axis] * 4 / 3)
        rows *= 2;
    banding->groups = ceil_div(dims[1], banding->lanes);
    banding->units = dims[0] * banding->groups * banding->bands;
    return ACLNN_SUCCESS;
}

aclnnStatus plan_band_slots(Plan *plan, const Banding *banding, int64_t bytes, Tensor *slots)
{
    const int64_t count = slot_count(banding->units, bytes / (int64_t)sizeof(double));
    return plan_slots(plan, min_i64(count, MAX_BAND_SLOTS), bytes, ACL_UINT8, slots);
}

aclnnStatus plan_band_results(Plan *plan, const BandViews *views)
{
    TRY(plan_copy(plan, &views->wholes[0], views->outs[0]));
    return plan_copy(plan, &views->wholes[1], views->outs[1]);
}

Band band_at(const Banding *banding, const void *context, const Tensor *view, int64_t unit)
{
    const int64_t group = unit / banding->bands;
    const int64_t plane = group % banding->groups * banding->lanes;
    const Range rows = rows_of(banding, unit % banding->bands);
    return (Band){group / banding->groups, plane,
                  min_i64(banding->lanes, view->shape.dims[1] - plane),
                  banding->reach(context, banding->axis, rows), rows};
}

Patch band_patch(const Tensor *view, const Band *band, Range rows, int64_t row_length)
{
    const int size = dtype_size(view->dtype);
    const int64_t *strides = view->strides;
    const int64_t first =
        band->image * strides[0] + band->plane * strides[1] + rows.begin * row_length * strides[2];
    return (Patch){view->data + first * size,
                   size,
                   (rows.end - rows.begin) * row_length,
                   band->lanes,
                   strides[2] * size,
                   strides[1] * size,
                   tensor_count(view) * size >= FAR_BYTES};
}

static void convert_all(const Conversion *conversion, char *to, int to_size, const char *from,
                        int from_size, int64_t count)
{
    for (int64_t at = 0; at < count; at += TILE)
        conversion_apply(conversion, to + at * to_size, from + at * from_size,
                         min_i64(TILE, count - at));
}

static Patch dense_patch(const Patch *like, const void *data)
{
    Patch patch = *like;
    patch.data = (char *)data;
    patch.lane_step = like->size;
    patch.position_step = like->lanes * like->size;
    return patch;
}

/* The processor cannot follow so many planes by itself. A prefetch may pass the operand's end. */
static void fetch_planes(const Patch *planar, int64_t lane, int64_t lanes, int64_t at,
                         int64_t positions)
{
    for (int64_t i = lane; i < lane + lanes; i++) {
        const char *run = planar->data + i * planar->lane_step + at * planar->size;
        for (int64_t done = 0; done < positions * planar->size; done += CACHE_LINE)
            __builtin_prefetch(run + done, 0, 2);
    }
}

/* Planes often lie a power of two apart, and then share one set of the cache. So a few are finished
 * at a time, over as many positions as keep the other side in the cache. */
static void turn_patch(const Patch *planar, const Patch *packed, bool packs)
{
    enum { POSITIONS = 128 };
    const int size = planar->size;
    const int64_t together = 16 / size;
    for (int64_t at = 0; at < planar->positions; at += POSITIONS)
        for (int64_t lane = 0; lane < planar->lanes; lane += together) {
            const int64_t positions = min_i64(POSITIONS, planar->positions - at);
            const int64_t lanes = min_i64(together, planar->lanes - lane);
            char *apart = planar->data + lane * planar->lane_step + at * size;
            char *beside = packed->data + at * packed->position_step + lane * size;
            if (planar->is_large && lane + together < planar->lanes)
                fetch_planes(planar, lane + together, together, at, positions);
            else if (planar->is_large)
                fetch_planes(planar, 0, together, at + positions, positions);
            if (packs)
                transpose_block(beside, packed->position_step, apart, planar->lane_step, lanes,
                                positions, size);
            else
                transpose_block(apart, planar->lane_step, beside, packed->position_step, positions,
                                lanes, size);
        }
}

static void start_patch(Walk *walk, const Patch *patch)
{
    *walk = (Walk){patch->data, patch->size, 2, .dims = {patch->lanes, patch->positions},
                   .steps = {patch->lane_step, patch->position_step}};
}

static void patch_copy(const Patch *to, const Patch *from)
{
    const int size = to->size;
    if (patch_is_dense(to) && patch_is_dense(from)) {
        memcpy(to->data, from->data, (size_t)(to->positions * to->lanes * size));
    } else if (from->position_step == size && to->lane_step == size) {
        turn_patch(from, to, true);
    } else if (from->lane_step == size && to->position_step == size) {
        turn_patch(to, from, false);
    } else {
        Walk target;
        Walk source;
        start_patch(&target, to);
        start_patch(&source, from);
        walk_copy(&target, &source, to->positions * to->lanes);
    }
}

void patch_read(const Patch *patch, const Staging *staging, void *buffer, void *spare)
{
    const bool converts = staging->conversion.count > 0;
    Patch dense = *patch;
    if (!converts || !patch_is_dense(patch)) {
        dense = dense_patch(patch, converts ? spare : buffer);
        patch_copy(&dense, patch);
    }
    if (converts)
        convert_all(&staging->conversion, buffer, staging->size, dense.data, patch->size,
                    patch->positions * patch->lanes);
}

void patch_write(const Patch *patch, const Staging *staging, const void *buffer, void *spare)
{
    const bool converts = staging->conversion.count > 0;
    const Patch dense = dense_patch(patch, !converts               ? buffer
                                           : patch_is_dense(patch) ? patch->data
                                                                   : spare);
    if (converts)
        convert_all(&staging->conversion, dense.data, patch->size, buffer, staging->size,
                    patch->positions * patch->lanes);
    if (dense.data != patch->data)
        patch_copy(patch, &dense);
}
