/* Lists of indices in which a member may be a BOOL mask, over as many axes as it has.
 */
#pragma once

#include "plan/picks.h"

typedef enum { PICKS_READ, PICKS_REPLACED, PICKS_ADDED } PicksUse;

/* `other` is what the picks are read into or written from. Only phase 2 can count a mask, so the
 * count is taken from its shape and those of the indices, and any other count is a stream fault.
 * Where they allow any count, the picks have room for the largest. */
aclnnStatus pick_by_masks(Plan *plan, const Tensor *table, TensorList list, const Tensor *other,
                          PicksUse use, Picks *picks);
