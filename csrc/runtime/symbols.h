/* From an address of code to its module, and to its source line. */
#pragma once

#include "common/support.h"

typedef enum {
    MODULE_USER,
    MODULE_SYSTEM,  /* the C library, an interpreter, or one of ours */
    MODULE_FFI,     /* ctypes or cffi, which hold no lock while they call */
    MODULE_BINDING, /* our own extension module, which holds none either */
} ModuleRole;

typedef struct {
    const char *path; /* "" for the program itself, and null if the address is in no module */
    const char *name;
    uintptr_t offset;
    ModuleRole role;
} Module;

Module module_of(uintptr_t address);

/* Gives each address its "file:line\n", after those of the calls that were inlined there; or "". */
void source_lines_find(const uintptr_t *addresses, int count, const char **lines);

/* A copy that lives as long as the process, the same for equal texts. Null when there is no room.
 */
const char *text_intern(const char *text, size_t length);
