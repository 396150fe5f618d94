/* Checks of the attributes that many operators share. Each refuses with its own rule. */
#pragma once

#include "plan/plan.h"

aclnnStatus check_range(const char *name, int64_t value, int64_t lowest, int64_t highest);
/* The range is closed, and NaN is outside it. */
aclnnStatus check_real_range(const char *name, double value, double lowest, double highest);
aclnnStatus check_array_length(const char *name, int64_t length, int64_t lowest, int64_t highest);
/* Reads `count` values from `lowest` to MAX_EXTENT. One value stands for all. */
aclnnStatus check_int_array(const char *name, IntArray array, int count, int64_t lowest,
                            int64_t *values);
/* Finds a string among the choices, which a null ends. A null string is the first. */
aclnnStatus check_choice(const char *name, const char *value, const char *const *choices,
                         int *index);

/* The bound on a window's size, stride, padding or dilation. A product of two cannot overflow. */
#define MAX_EXTENT INT32_MAX
