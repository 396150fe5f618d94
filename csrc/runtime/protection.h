/* Pages that the host's own code may not touch. An access to one is announced as host_trapped from
 * a handler of SIGSEGV, and then goes on. Every other signal is passed to the host's handler. */
#pragma once

#include "runtime/task.h"

typedef struct {
    uintptr_t address;
    const char *verb; /* "reads" or "writes", or "touches" where the CPU does not say */
    Origin origin;
} Trap;

/* The name of its origin. */
#define HOST_CODE "host code"

/* Makes sure that our handler is the first to get the signal, and returns whether it is. Only with
 * `insists` does it step in front of a handler of the host's, or start under a debugger. */
bool protection_is_armed(bool insists);

size_t page_size(void);

/* These two work on every page that the range meets. Keyed pages are closed to all code but that of
 * tasks, which takes memory protection keys: not every CPU has them. */
bool protection_has_key(void);
void pages_set_keyed(uintptr_t begin, uintptr_t end, bool is_keyed);
/* These are closed to tasks as well. `allowed` is as for mprotect. */
void pages_restrict(uintptr_t begin, uintptr_t end, int allowed);
void pages_unrestrict(uintptr_t begin, uintptr_t end);

/* Opens keyed pages to this thread, and to those that it starts. Returns whether they were closed,
 * and so must be closed again. Neither needs the lock. */
bool keyed_pages_open(void);
void keyed_pages_close(void);
