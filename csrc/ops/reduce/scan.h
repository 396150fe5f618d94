/* The engine behind the running sums, products and extremes. */
#pragma once

#include "plan/plan.h"

typedef enum { SCAN_SUM, SCAN_PRODUCT, SCAN_MAX, SCAN_MIN } ScanKind;

/* The input is cast to the dtype of `out` first. All three have one shape, with the axis in it.
 * `positions` is for the extremes, and null otherwise. */
aclnnStatus plan_scan(Plan *plan, ScanKind kind, const Tensor *in, int axis, const Tensor *out,
                      const Tensor *positions);
