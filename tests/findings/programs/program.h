/* For each finding, a small program that is right unless `faulty` is set. A program goes on after
 * a call has failed, as real ones do, and releases all that it made. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_abs.h"
#include "aclnnop/aclnn_exp.h"

/* Names are the rule's id and a variant, with underscores for hyphens. */
#define PROGRAM(rule, variant) void rule##__##variant(bool faulty)

enum { COUNT = 8, SIZE = COUNT * sizeof(float), WORKSPACE_SIZE = 4096 };

/* These live for the whole run. Both memories hold COUNT times -1. */
extern aclrtStream stream, other_stream;
extern aclrtEvent event;
extern float *input, *output;
extern float host[2 * COUNT];

float *allocate(size_t size);
/* Holds `count` times -1. */
float *filled(int64_t count);
aclTensor *view(void *data, int64_t count, int64_t stride, int64_t storage);
aclTensor *dense(void *data, int64_t count);
/* Memory that is the stream's own to use as a workspace. */
void *workspace_of(aclrtStream owner);

typedef struct {
    aclOpExecutor *executor;
    uint64_t size;
} Planned;

/* Phase 1 of Abs, which destroys both descriptors. */
Planned plan_abs(aclTensor *self, aclTensor *out);
/* Phase 2, which destroys the executor if it is refused. */
void launch_abs(Planned planned, aclrtStream on);
void run_abs(float *from, float *to, aclrtStream on);
