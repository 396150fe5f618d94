#include <math.h>

#include "plan/plan.h"
#include "plans/optimizer.h"

enum { SCALE, TRACKER, FOUND, NEXT_SCALE, NEXT_TRACKER };

typedef struct {
    double growth;
    double backoff;
    int64_t interval;
} Schedule;

static void update_scale(const Job *job)
{
    const Schedule *schedule = job->params;
    float scale = *(const float *)job->operands[SCALE].data;
    int64_t good_steps = (int64_t)*(const int32_t *)job->operands[TRACKER].data + 1;
    if (*(const float *)job->operands[FOUND].data != 0) {
        scale = (float)(scale * schedule->backoff);
        good_steps = 0;
    } else if (good_steps == schedule->interval) {
        const float grown = (float)(scale * schedule->growth);
        scale = isfinite(grown) ? grown : scale;
        good_steps = 0;
    }
    *(float *)job->operands[NEXT_SCALE].data = scale;
    *(int32_t *)job->operands[NEXT_TRACKER].data = (int32_t)good_steps;
}

aclnnStatus plan_update_scale(Plan *plan, const UpdateScaleArgs *args)
{
    const Tensor *const inputs[] = {args->currentScale, args->growthTracker, args->foundInf};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        if (tensor_count(inputs[i]) != 1)
            return check_same_shape(inputs[i], &(Shape){1, {1}});
    TRY(plan_output(plan, args->updatedScale, &args->currentScale->shape, ACL_FLOAT));
    TRY(plan_output(plan, args->updatedGrowthTracker, &args->growthTracker->shape, ACL_INT32));
    const Schedule schedule = {args->growthFactor, args->backoffFactor, args->growthInterval};
    return plan_step(
        plan, &(StepSpec){update_scale, PARAMS(schedule), .is_safe_in_place = true,
                          USES(READS(inputs[SCALE]), READS(inputs[TRACKER]), READS(inputs[FOUND]),
                               WRITES(args->updatedScale), WRITES(args->updatedGrowthTracker))});
}
