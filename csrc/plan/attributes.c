#include "plan/attributes.h"

aclnnStatus check_range(const char *name, int64_t value, int64_t lowest, int64_t highest)
{
    if (value < lowest || value > highest)
        return shim_fail(RULE_ATTRIBUTE_RANGE,
                         "%s is %" PRId64 ", expected %" PRId64 " to %" PRId64 ".", name, value,
                         lowest, highest);
    return ACLNN_SUCCESS;
}

aclnnStatus check_real_range(const char *name, double value, double lowest, double highest)
{
    if (value >= lowest && value <= highest)
        return ACLNN_SUCCESS;
    return shim_fail(RULE_ATTRIBUTE_RANGE, "%s is %g, expected %g to %g.", name, value, lowest,
                     highest);
}

aclnnStatus check_array_length(const char *name, int64_t length, int64_t lowest, int64_t highest)
{
    if (length >= lowest && length <= highest)
        return ACLNN_SUCCESS;
    Text expected = {""};
    text_add(&expected, "%" PRId64, lowest);
    if (highest > lowest)
        text_add(&expected, " to %" PRId64, highest);
    return shim_fail(RULE_ARRAY_LENGTH, "%s has %" PRId64 " values, expected %s.", name, length,
                     expected.chars);
}

aclnnStatus check_int_array(const char *name, IntArray array, int count, int64_t lowest,
                            int64_t *values)
{
    if (array.length != 1 && array.length != count)
        return shim_fail(RULE_ARRAY_LENGTH, "%s has %" PRId64 " values, expected 1 or %d.", name,
                         array.length, count);
    for (int i = 0; i < count; i++) {
        values[i] = array.values[array.length == 1 ? 0 : i];
        if (values[i] < lowest || values[i] > MAX_EXTENT)
            return shim_fail(RULE_ATTRIBUTE_RANGE,
                             "%s is %s, expected values of %" PRId64 " to %d.", name,
                             list_text(array.values, array.length).chars, lowest, MAX_EXTENT);
    }
    return ACLNN_SUCCESS;
}

aclnnStatus check_choice(const char *name, const char *value, const char *const *choices,
                         int *index)
{
    for (*index = 0; choices[*index]; ++*index)
        if (!value || strcmp(value, choices[*index]) == 0)
            return ACLNN_SUCCESS;
    Text known = {""};
    for (int i = 0; choices[i]; i++)
        text_add(&known, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    return shim_fail(RULE_ATTRIBUTE_RANGE, "%s is \"%.80s\", expected %s.", name, value,
                     known.chars);
}
