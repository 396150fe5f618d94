/* The single checks, which checks.c calls. */
#pragma once

#include "checks/checks.h"
#include "checks/finding.h"

/* A null stream stands for the host in each. */
void placement_judge(const Stream *stream, const Task *task);
void views_judge(const Task *task);

void order_judge(const Stream *stream, const Task *task);
/* Adds a task to its stream's history. Its wait, if it has one, is for a stamped mark. */
void order_admit(Stream *stream, const Task *task);
void order_forget_range(uintptr_t begin, uintptr_t end);

void unwritten_judge(const Task *task);
void unwritten_admit(const Task *task);
void unwritten_watch(Block *block);
void unwritten_unwatch(Block *block);
void unwritten_fill(const Footprint *bytes);

void leaks_report(void);
