/* A finding is a caller's bug that a device lets through, or reports far from its cause. */
#pragma once

#include "runtime/origin.h"
#include "runtime/task.h"

typedef struct {
    Rule rule;
    const char *argument;
    const void *base;       /* the caller's pointer, if it is about memory */
    const Footprint *bytes; /* and what was touched from there */
    Origin call;            /* where it happened, if not in the current call */
    Origin origin;          /* what made the object, if that is no memory */
} Finding;

static inline Finding finding_about(Rule rule, const Task *task, const Access *access)
{
    return (Finding){.rule = rule,
                     .argument = access->name,
                     .base = access->base,
                     .bytes = &access->bytes,
                     .call = task->origin};
}

/* Counts, keeps and prints it, unless its rule is muted or the checks are off. */
SHARED PRINTF_LIKE(2) void shim_report(Finding finding, const char *format, ...);
/* The same, and returns what the call must: the rule's status, or a failure under strict. */
SHARED PRINTF_LIKE(2) int shim_refuse(Finding finding, const char *format, ...);

/* Under strict, the first finding between these two that has no status of its own fails the call.
 */
void verdict_open(void);
int verdict_close(void);

void findings_clear(void);
void findings_print_summary(void);
