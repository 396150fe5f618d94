/* What a plan function uses: it states the outputs, reserves scratch and adds steps. Nulls, dtype
 * whitelists, rank 8, formats and size overflow have been checked before it is called. */
#pragma once

#include "engine/isa.h"
#include "executor/operator.h"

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
    /* Where the next piece goes. Setting it back gives up the pieces since, for later steps. */
    uint64_t scratch_end;
    int trim_count;
    Trim trims[MAX_TRIMS];
    Rule late_failure; /* for quirks: what phase 2 fails with */

    Chunk *chunks;
    char *spare;
    size_t spare_size;
};

/* In one tensor. Far above real use, and safe to multiply by an element size. */
#define MAX_ELEMENTS (INT64_C(1) << 48)

Plan *plan_new(const OperatorSpec *spec);
/* Memory that lives as long as the plan. Null when out of memory. */
void *plan_alloc(Plan *plan, size_t size);

/* States an output's shape and dtype, and holds the caller's tensor to them. A null one passes,
 * and OPEN_SCRATCH becomes such a piece of the workspace, so one plan can call another. */
aclnnStatus plan_output(Plan *plan, Tensor *out, const Shape *shape, aclDataType dtype);
#define OPEN_SCRATCH                                                                               \
    ((Tensor){.name = "workspace", .dtype = ACL_DT_UNDEFINED, .buffer = BUFFER_WORKSPACE})
/* For an operator whose output decides the dtype, which Python may leave open. */
static inline aclDataType dtype_or(const Tensor *out, aclDataType otherwise)
{
    return out->dtype == ACL_DT_UNDEFINED ? otherwise : out->dtype;
}
/* For an output that a mask asks for or not. If not, it is left alone and `*out` becomes null. */
aclnnStatus plan_output_if(Plan *plan, bool is_wanted, const char *name, Tensor **out,
                           const Shape *shape, aclDataType dtype);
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
#define UPDATES(tensor) {(tensor), ACCESS_UPDATE}
#define USES(...) .uses = (Use[]){__VA_ARGS__}, .use_count = COUNT_OF(((Use[]){__VA_ARGS__}))
#define PARAMS(value) .params = &(value), .params_size = sizeof(value)

/* The step is left out if its first operand and all that it writes are empty. A null tensor
 * becomes an empty operand.
 *
 * A launch may hand the kernel a dense copy of any operand, so strides must come from the job and
 * never from params. READS of an input gives its values from before the launch. Outputs may overlap
 * each other, so what a later step needs belongs in scratch. */
aclnnStatus plan_step(Plan *plan, const StepSpec *spec);

/* Runs a planner once for each member of the operator's lists. A tensor that stands where the
 * planner takes a scalar has one element, or one for each member. */
aclnnStatus plan_foreach(Plan *plan, const Argument *arguments, Planner *member_planner);

/* Checks, each of which refuses with its own rule. */
aclnnStatus check_dtype(const Plan *plan, int parameter, aclDataType dtype);
aclnnStatus check_same_dtype(const Tensor *tensor, const Tensor *like); /* a null tensor passes */
aclnnStatus check_list_length(const char *name, int64_t length, int64_t expected);
aclnnStatus check_size(const char *name, const Shape *shape);
aclnnStatus check_rank(const Tensor *tensor, int lowest, int highest);
/* Resolves a `dim` that may count from the end. */
aclnnStatus check_dim(const Tensor *tensor, int64_t dim, int *axis);
aclnnStatus check_broadcast(const Tensor *const *tensors, int count, Shape *shape);
aclnnStatus check_broadcast_to(const Tensor *tensor, const Tensor *target);
aclnnStatus check_single(const Tensor *tensor, int highest_rank); /* it has one element */
aclnnStatus check_same_shape(const Tensor *tensor, const Shape *shape);
