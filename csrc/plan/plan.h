/* What a plan function uses: it states the outputs, reserves scratch and adds steps. Nulls, dtype
 * whitelists, rank 8, formats and size overflow have been checked before it is called. */
#pragma once

#include "engine/isa.h"
#include "plan/operator.h"

typedef struct {
    Tensor tensor;
    AccessMode mode;
} Operand;

typedef struct Step {
    struct Step *next;
    Kernel *kernel;
    const void *params;
    bool is_safe_in_place; /* an input may be the very same view as an output */
    int operand_count;
    Operand operands[];
} Step;

typedef struct Chunk Chunk;

/* A plan that phase 1 has accepted is the executor, and never changes but for its bindings. */
struct Plan {
    Executor executor;
    const OperatorSpec *spec;
    Step *first_step;
    Step **next_step;
    int operand_count;
    uint64_t workspace_size;
    int trim_count;
    Trim trims[MAX_TRIMS];
    Rule late_failure; /* for quirks: what phase 2 fails with */

    Chunk *chunks;
    char *spare;
    size_t spare_size;
};

/* Elements in a tensor and bytes in the workspace. Far above real use, and safe to multiply by
 * an element size. */
#define MAX_ELEMENTS (INT64_C(1) << 48)

Plan *plan_new(const OperatorSpec *spec);
/* Memory that lives as long as the plan. Null when out of memory. */
void *plan_alloc(Plan *plan, size_t size);

/* States an output's shape and dtype, and holds the caller's tensor to them. */
aclnnStatus plan_output(Plan *plan, Tensor *out, const Shape *shape, aclDataType dtype);
/* Both sizes and places a dense piece of the workspace. */
aclnnStatus plan_scratch(Plan *plan, const Shape *shape, aclDataType dtype, Tensor *scratch);

typedef struct {
    const Tensor *tensor;
    AccessMode mode;
} Use;

typedef struct {
    Kernel *kernel;
    const void *params; /* copied */
    size_t params_size;
    bool is_safe_in_place;
    const Use *uses;
    int use_count;
} StepSpec;

#define READS(tensor) {(tensor), ACCESS_READ}
#define WRITES(tensor) {(tensor), ACCESS_WRITE}
#define USES(...) .uses = (Use[]){__VA_ARGS__}, .use_count = COUNT_OF(((Use[]){__VA_ARGS__}))
#define PARAMS(value) .params = &(value), .params_size = sizeof(value)

/* The first operand is the step's output. If that is empty, the step is left out. */
aclnnStatus plan_step(Plan *plan, const StepSpec *spec);

/* Runs a planner once for each member of the operator's lists. A tensor that stands where the
 * planner takes a scalar has one element, or one for each member. */
aclnnStatus plan_foreach(Plan *plan, const Argument *arguments, Planner *member_planner);

/* Checks, each of which refuses with its own rule. */
aclnnStatus check_dtype(const Plan *plan, int parameter, aclDataType dtype);
aclnnStatus check_list_length(const char *name, int64_t length, int64_t expected);
aclnnStatus check_size(const char *name, const Shape *shape);
aclnnStatus check_rank(const Tensor *tensor, int lowest, int highest);
/* Resolves a `dim` that may count from the end. */
aclnnStatus check_dim(const Tensor *tensor, int64_t dim, int *axis);
aclnnStatus check_broadcast(const Tensor *const *tensors, int count, Shape *shape);
aclnnStatus check_broadcast_to(const Tensor *tensor, const Tensor *target);
aclnnStatus check_same_shape(const Tensor *tensor, const Shape *shape);
