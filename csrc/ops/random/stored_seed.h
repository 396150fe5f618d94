/* Random operators whose seed and offset lie in device memory, so that each replay of a captured
 * graph can draw anew. `state` holds those two as dense INT64, or is null for the ones in `args`.
 */
#pragma once

#include "ops/random/philox.h"
#include "plans/random.h"

aclnnStatus plan_uniform_from(Plan *plan, const InplaceUniformArgs *args, const Tensor *state);
aclnnStatus plan_normal_from(Plan *plan, const InplaceNormalArgs *args, const Tensor *state);
aclnnStatus plan_random_from(Plan *plan, const InplaceRandomArgs *args, const Tensor *state);
aclnnStatus plan_multinomial_from(Plan *plan, const MultinomialArgs *args, const Tensor *state);
aclnnStatus plan_mask_from(Plan *plan, const DropoutGenMaskArgs *args, const Tensor *state);

/* For a kernel. The offset that was planned counts from the stored one. */
static inline PhiloxState rng_from(const Tensor *state, PhiloxState planned)
{
    const uint64_t *stored = (const uint64_t *)state->data;
    return tensor_count(state) > 0 ? (PhiloxState){stored[0], stored[1] + planned.offset} : planned;
}
