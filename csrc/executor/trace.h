/* The trace's lines for the two phases. */
#pragma once

#include "executor/operator.h"

void trace_phase1(const Call *call, int status, const OperatorSpec *spec, const Argument *given,
                  const uint64_t *workspaceSize, aclOpExecutor *const *executor);
void trace_phase2(const Call *call, int status, const void *workspace, uint64_t workspaceSize,
                  const aclOpExecutor *executor, aclrtStream stream);
void trace_both_phases(const Call *call, int status, const OperatorSpec *spec,
                       const Argument *given, int64_t planning_ns, aclrtStream stream);
