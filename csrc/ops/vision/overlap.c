/* How much pairs of boxes overlap. */
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plans/vision.h"

enum { LEFT, TOP, RIGHT, BOTTOM, CORNERS };

FORMULA(area, 5, (c - a + e) * (d - b + e));
FORMULA(times_shared_span, 6, (f * larger(-larger(-c, -d) - larger(a, b) + e, 0)));
FORMULA(over_union, 3, a / (b + c - a));

/* The coordinates and the areas of boxes that run along one axis of the result. */
static aclnnStatus plan_boxes(Plan *plan, const Tensor *boxes, int axis, const Tensor *margin,
                              Tensor *corners, Tensor *areas)
{
    TRY(check_rank(boxes, 2, 2));
    TRY(check_same_shape(boxes, &(Shape){2, {boxes->shape.dims[0], CORNERS}}));
    for (int i = 0; i < CORNERS; i++) {
        const Tensor column = at_position(boxes, 1, i);
        corners[i] = with_axis(&column, 1 - axis);
    }
    TRY(plan_scratch(plan, &corners->shape, ACL_DOUBLE, areas));
    return PLAN_FORMULA(plan, areas, area, &corners[LEFT], &corners[TOP], &corners[RIGHT],
                        &corners[BOTTOM], margin);
}

aclnnStatus plan_iou(Plan *plan, const IouArgs *args)
{
    int is_over_second = 0;
    Tensor margin;
    Tensor first[CORNERS];
    Tensor second[CORNERS];
    Tensor areas[2];
    Tensor shared;
    TRY(check_choice("mode", args->mode, (const char *[]){"iou", "iof", NULL}, &is_over_second));
    if (args->aligned)
        return NOT_BUILT("aligned boxes.");
    TRY(check_same_dtype(args->gtBoxes, args->bBoxes));
    TRY(plan_real_scalar(plan, "eps", args->eps, &margin));
    TRY(plan_boxes(plan, args->bBoxes, 0, &margin, first, &areas[0]));
    TRY(plan_boxes(plan, args->gtBoxes, 1, &margin, second, &areas[1]));
    const Shape shape = {2, {args->bBoxes->shape.dims[0], args->gtBoxes->shape.dims[0]}};
    TRY(plan_output(plan, args->overlap, &shape, args->bBoxes->dtype));
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &shared));
    TRY(plan_fill(plan, 1, &shared));
    for (int low = LEFT; low <= TOP; low++)
        TRY(PLAN_FORMULA(plan, &shared, times_shared_span, &first[low], &second[low],
                         &first[low + RIGHT], &second[low + RIGHT], &margin, &shared));
    return is_over_second
               ? PLAN_FORMULA(plan, args->overlap, formula_quotient, &shared, &areas[1])
               : PLAN_FORMULA(plan, args->overlap, over_union, &shared, &areas[0], &areas[1]);
}
