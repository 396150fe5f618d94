#include "engine/loop.h"

FLOAT_KERNEL(sum_of_products, 4, (a * b) + (c * d), .is_exact = false);
FLOAT_KERNEL(difference_of_products, 4, (a * b) - (c * d), .is_exact = false);
