#include "engine/loop.h"

FLOAT_KERNEL(biased_score, 2, a + b);
/* A score, the total of the chosen ones, an epsilon and a factor. */
DOUBLE_KERNEL(scaled_share, 4, a / (b + c) * d);
DOUBLE_KERNEL(unless_finished, 3, b != 0 ? c : a);
/* An index, the group of its row, and what stands in where there is none. */
MAP_LOOP(if_claimed_int64, 3, VECTOR, int64_t, int64_t, b < 0 ? c : a)
MAP_KERNEL(if_claimed, .loops[ACL_INT64] = if_claimed_int64);
/* A sum, its scale, a term, and two factors of another. */
DOUBLE_KERNEL(expert_value, 5, (a * b) + c + (d * e));
