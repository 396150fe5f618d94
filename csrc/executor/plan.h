/* A plan, and how a plan function builds one: it states the outputs, reserves scratch and adds
 * steps. Nulls, dtype whitelists, rank 8, formats and size overflow have been checked before it is
 * called. It runs outside the lock, perhaps on many threads at once. */
#pragma once

#include "executor/operator.h"
#include "executor/settings.h"

typedef struct {
    Tensor tensor;
    AccessMode mode;
} Operand;

typedef struct Step {
    struct Step *next;
    Kernel *kernel;
    const void *params;
    bool is_safe_in_place;
    bool needs_dense;
    const Fusion *fusion;
    int operand_count;
    Operand operands[];
} Step;

/* Why a device may refuse the call, or get it wrong. */
typedef struct Doubt {
    struct Doubt *next;
    const char *argument;
    char message[];
} Doubt;

typedef struct Chunk Chunk;

/* A plan that phase 1 has accepted is the executor, and never changes but for its bindings. */
struct Plan {
    int references;  /* its handle, the cache, and each launch still queued */
    bool has_handle; /* its bindings are a caller's, so the cache cannot hand it out */
    bool repeatable;
    bool must_stay_finite;
    uint64_t workspace_asked; /* what phase 1 returned, which may be a token */
    const void **handles;     /* for each parameter, the descriptor that it was given, or null */
    int binding_count;
    Binding *bindings; /* in the order of the signature */

    const OperatorSpec *owner; /* the operator whose phase 1 made it */
    const OperatorSpec *spec;  /* the same, or while that calls another, the other */
    int call_depth;
    bool skips_cache;
    Step *first_step;
    Step **next_step;
    int operand_count;
    bool only_moves; /* see Task */
    bool may_wait;
    bool has_user_kernel;
    const void *communicator; /* the handle, if a step is a collective */
    uint64_t workspace_size;
    uint64_t scratch_end; /* where the next piece goes */
    int trim_count;
    Trim trims[MAX_TRIMS];
    Rule late_failure; /* for quirks: what phase 2 fails with */
    Doubt *doubts;

    bool is_unlocked; /* its plan function is running */
    Chunk *chunks;
    char *spare;
    size_t spare_size;
};

/* In one tensor. Far above real use, and safe to multiply by an element size. */
#define MAX_ELEMENTS (INT64_C(1) << 48)

Plan *plan_new(const OperatorSpec *spec);
void plan_destroy(Plan *plan);
static inline void plan_release(Plan *plan)
{
    if (--plan->references == 0)
        plan_destroy(plan);
}

/* Memory that lives as long as the plan. Null when out of memory. */
void *plan_alloc(Plan *plan, size_t size) SHARED_AS(plan_alloc);

/* A scalar operand with a copy of `value`. */
aclnnStatus plan_scalar(Plan *plan, const char *name, aclDataType dtype, const void *value,
                        Tensor *scalar) SHARED_AS(plan_scalar);

/* States an output's shape and dtype, and holds the caller's tensor to them. A null one passes,
 * and OPEN_SCRATCH becomes such a piece of the workspace, so one plan can call another. */
aclnnStatus plan_output(Plan *plan, Tensor *out, const Shape *shape, aclDataType dtype)
    SHARED_AS(plan_output);
#define OPEN_SCRATCH                                                                               \
    ((Tensor){.name = "workspace", .dtype = ACL_DT_UNDEFINED, .buffer = BUFFER_WORKSPACE})
/* For an operator whose output decides the dtype, which Python may leave open. */
static inline aclDataType dtype_or(const Tensor *out, aclDataType otherwise)
{
    return out->dtype == ACL_DT_UNDEFINED ? otherwise : out->dtype;
}
/* For an output that a mask asks for or not. If not, it is left alone and `*out` becomes null. */
aclnnStatus plan_output_if(Plan *plan, bool is_wanted, const char *name, Tensor **out,
                           const Shape *shape, aclDataType dtype) SHARED_AS(plan_output_if);
/* Both sizes and places a dense piece of the workspace. */
aclnnStatus plan_scratch(Plan *plan, const Shape *shape, aclDataType dtype, Tensor *scratch)
    SHARED_AS(plan_scratch);
/* Whether it is scratch, or an argument that the operator writes. */
bool plan_may_write(const Plan *plan, const Tensor *tensor);

/* The pieces that are reserved between these two are free again for later steps. */
static inline uint64_t plan_scratch_mark(const Plan *plan)
{
    return plan->scratch_end;
}

static inline void plan_scratch_release(Plan *plan, uint64_t mark)
{
    plan->scratch_end = mark;
}

typedef struct {
    const Tensor *tensor;
    AccessMode mode;
} Use;

typedef struct {
    Kernel *kernel;
    const void *params; /* copied */
    size_t params_size;
    bool is_safe_in_place; /* an input may be the very same view as an output */
    const Use *uses;
    int use_count;
    bool needs_dense;     /* the launch copies any operand that is not */
    bool may_wait;        /* the kernel may leave its job's attempt unfinished */
    const Fusion *fusion; /* for a plan of this step alone; may be null */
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
aclnnStatus plan_step(Plan *plan, const StepSpec *spec) SHARED_AS(plan_step);

/* Drops the steps and the scratch so far. */
void plan_start_over(Plan *plan) SHARED_AS(plan_start_over);

/* Adds the steps of another operator, after the checks of its own phase 1. Its outputs are
 * scratch, OPEN_SCRATCH or outputs of this plan. */
aclnnStatus plan_call(Plan *plan, const OperatorSpec *callee, const Argument *arguments)
    SHARED_AS(plan_call);

/* For a call that runs here, and that a source says a device may refuse or get wrong. Phase 1 then
 * reports may-fail-on-device; or this refuses, under the quirk. `argument` may be null. */
PRINTF_LIKE(4)
aclnnStatus plan_may_fail(Plan *plan, const char *argument, const char *source, const char *format,
                          ...) SHARED_AS(plan_may_fail);

/* Checks, each of which refuses with its own rule. */
aclnnStatus check_dtype(Plan *plan, const OperatorSpec *spec, int parameter, aclDataType dtype);
/* The same answer, and no word of it. */
bool whitelist_has(const OperatorSpec *spec, int parameter, aclDataType dtype);
aclnnStatus check_size(const char *name, const Shape *shape) SHARED_AS(check_size);
aclnnStatus check_same_shape(const Tensor *tensor, const Shape *shape) SHARED_AS(check_same_shape);
