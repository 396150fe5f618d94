/* Programs repeat their calls, so recent plans are kept. A plan depends on the settings and on what
 * its arguments describe, and never on an address, on data or on which descriptor was used. */
#pragma once

#include "executor/plan.h"

/* A call with more to describe than this is planned afresh each time. */
enum { MAX_KEY_WORDS = 256, MAX_KEY_ITEMS = MAX_KEY_WORDS / 2 };

/* All that a call's arguments describe. */
typedef struct {
    int length; /* 0 if the call cannot be kept */
    uint64_t hash;
    uint64_t generation; /* of the settings */
    uint64_t words[MAX_KEY_WORDS];
    /* No part of the key: the call's own tensors and scalars, members of lists included. */
    int item_count;
    struct {
        const void *handle;
        TensorDescriptor *tensor; /* null for a scalar or a constant */
    } items[MAX_KEY_ITEMS];
} PlanKey;

typedef struct {
    Plan *plan;
    const Tensor *items; /* as the plan function left them */
} KeptPlan;

/* Fails nothing: a call with a bad argument gets no key. */
void plan_key_read(PlanKey *key, const OperatorSpec *spec, const Argument *given);
/* A plan that nothing else is using, or null. It is good until the next plan is kept. */
const KeptPlan *plan_cache_find(const PlanKey *key);
/* If the plan is worth keeping, the cache takes a reference. Fails only for want of memory. */
aclnnStatus plan_cache_keep(const PlanKey *key, KeptPlan kept);

/* The bytes that a plan holds. */
size_t plan_size(const Plan *plan);
