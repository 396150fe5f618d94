/* One run of a plan, at the addresses that it had when phase 2 was called. */
#pragma once

#include "executor/plan.h"

/* The task keeps the plan alive. Returns null when out of memory. */
Task *launch_new(Plan *plan, void *workspace);
/* False unless the launch is one step of that kernel, on operands where they lie. */
bool launch_as_job(const Task *task, Kernel *kernel, Job *job) SHARED_AS(launch_as_job);
