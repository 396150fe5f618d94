/* ONNX's Resize, as far as it is an Upsample. */
#include "ops/resample/taps.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plans/resample.h"

enum { IMAGE_RANK = 4, FIRST_SCALED = 2 };

aclnnStatus plan_resize(Plan *plan, const ResizeArgs *args)
{
    int is_bilinear = 0;
    int64_t sizes[IMAGE_RANK];
    TRY(check_choice("mode", args->mode, (const char *[]){"nearest", "bilinear", NULL},
                     &is_bilinear));
    if (is_bilinear)
        return NOT_BUILT("the mode bilinear.");
    if (args->self->format == ACL_FORMAT_NHWC)
        return NOT_BUILT("the format NHWC.");
    TRY(check_rank(args->self, IMAGE_RANK, IMAGE_RANK));
    TRY(check_array_length("scales", args->scales.length, IMAGE_RANK, IMAGE_RANK));
    for (int axis = 0; axis < IMAGE_RANK; axis++) {
        const float scale = args->scales.values[axis];
        const float extent = (float)args->self->shape.dims[axis] * scale;
        if (axis < FIRST_SCALED)
            TRY(check_real_range("The scale of the samples or the channels", scale, 1, 1));
        else
            TRY(check_real_range("A scaled extent", extent, 1, MAX_EXTENT));
        sizes[axis] = (int64_t)extent;
    }
    return plan_upsample(plan, &(UpsampleArgs){.self = args->self,
                                               .outputSize = {sizes + FIRST_SCALED, 2},
                                               .out = args->out,
                                               .rank = 2,
                                               .filter = FILTER_NEAREST});
}
