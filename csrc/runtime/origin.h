/* Where in the program a call was made. The site of an Origin is the call's return address, or
 * stands for a whole stack that was recorded. Equal stacks have the same site. */
#pragma once

#include "runtime/call.h"

/* At the start of a call: records its stack, unless that costs more than the level of the checks is
 * worth. The lock may be let go meanwhile. */
void origin_record(Call *call);
/* The same for a call that other ranks may quote, if its thread runs Python. */
SHARED void shim_origin_record_python(void);
/* For a finding. If the origin is that of the call under way, it gets all of this thread's stack.
 */
Origin origin_completed(Origin origin);
/* In a signal handler: the code that was interrupted. */
Origin origin_of_interrupted(const char *name);

/* The return address. All calls through an FFI have the same. */
const void *origin_caller(Origin origin);
/* The path of the shared library that made the call, or "" if none did. */
const char *origin_library(Origin origin);
bool origin_has_python(Origin origin);

/* "script.py:12", or else "program+0x1234" in the form that addr2line takes. */
Text origin_site(Origin origin);
/* A line for each frame, innermost first: "main.c:12", or "program+0x1234" if no line is known. */
Text origin_stack(Origin origin);
/* "aclrtMalloc at main.c:12" */
Text origin_text(Origin origin);
