/* A legacy operator type, as the build makes it from a row of catalog/legacy. */
#pragma once

#include "plan/plan.h"

/* Where the argument of a parameter comes from. */
typedef enum {
    FROM_INPUT, /* one that is no tensor to the plan is read on the host */
    FROM_OUTPUT,
    FROM_ATTRIBUTE,
    FROM_DEVICE, /* the id of the stream's */
} LegacySource;

typedef struct { /* NOLINT(bugprone-tagged-union-member-count): source is no tag */
    LegacySource source;
    bool is_unused; /* the plan gets null, and no check sees it */
    bool is_required;
    Argument fallback; /* for an attribute that is not set */
} LegacyParam;

/* Its parameters are the inputs, the outputs and the attributes, in that order. */
typedef struct {
    OperatorSpec spec;
    const LegacyParam *params;
} LegacyType;

/* Sorted by name. */
extern const LegacyType legacy_types[];
extern const int legacy_type_count;

/* For the attributes of which only some values are built. A null ends the choices. */
aclnnStatus legacy_choose(const char *name, const char *value, const char *const *choices,
                          int64_t *index);
aclnnStatus legacy_require(const char *name, double value, double built);
/* For a list where the operator that does the work takes one value. */
aclnnStatus legacy_require_single(const char *name, IntArray array);
/* Kernels expect a constant to be a number, so one with more elements goes to the workspace. */
aclnnStatus legacy_stage_constants(Plan *plan, const Argument *arguments);

/* Adds the steps of the aclnn operator of that name. */
aclnnStatus legacy_call(Plan *plan, const char *name, const Argument *arguments, int count);
#define CALL(plan, name, ...)                                                                      \
    legacy_call(plan, name, (Argument[]){__VA_ARGS__}, COUNT_OF(((Argument[]){__VA_ARGS__})))
#define TENSOR(value) {.tensor = (Tensor *)(value)}
#define INTEGER(value) {.integer = (value)}
#define INTS(values, length)                                                                       \
    {                                                                                              \
        .ints = {values, length}                                                                   \
    }
