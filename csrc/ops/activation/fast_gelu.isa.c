#include <math.h>

#include "engine/loop.h"

static const double STEEPNESS = 1.702;

static double logistic(double x)
{
    return 1 / (1 + exp(-STEEPNESS * x));
}

DOUBLE_KERNEL(fast_gelu, 1, (a * logistic(a)));
DOUBLE_KERNEL(fast_gelu_backward, 2, (a * logistic(b) * (1 + STEEPNESS * b * logistic(-b))));
