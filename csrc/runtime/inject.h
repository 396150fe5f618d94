/* Faults on demand: ACLNN_SHIM_FAULTS. */
#pragma once

#include "runtime/call.h"

typedef enum { INJECT_PHASE1, INJECT_PHASE2, INJECT_SYNC, INJECT_MALLOC, INJECT_FUNCTION } Stage;

/* Counts one passing of a stage by an operator ("Add") or a function. Returns the status that it
 * is to fail with, or 0. */
SHARED int shim_inject_status(Stage stage, const char *name);
/* The same, and keeps a reason for aclGetRecentErrMsg. */
SHARED int shim_inject(Stage stage, const char *name);

/* Replaces the faults, and starts their counts afresh. On failure it changes nothing. */
bool inject_parse(const char *text, Text *why);
/* A fault that never fired is likely a misspelt name, and its test has shown nothing. */
void inject_print_unused(void);
