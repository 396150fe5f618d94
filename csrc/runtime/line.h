/* One line of JSON at a time, for the trace and the file of findings. docs/trace.md has the format.
 */
#pragma once

#include "runtime/log.h"

/* Opens an object with the fields that all lines have. */
void line_begin(void);
SHARED PRINTF_LIKE(1) void shim_line_add(const char *format, ...);
SHARED void shim_line_string(const char *text, size_t length);
/* A comma, a name and a string. */
SHARED void shim_line_field(const char *name, const char *text);
SHARED void shim_line_real(double value);
void line_end(void);
void line_write(Log log);
