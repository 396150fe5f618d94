/* The files that JSON lines are appended to. Child processes inherit the settings, and share them.
 */
#pragma once

#include "common/text.h"

typedef enum { LOG_TRACE, LOG_FINDINGS, LOG_VERDICT, LOG_COUNT } Log;

/* An empty path closes it. On failure it changes nothing, and adds the cause to `why`. */
bool log_open(Log log, const char *path, Text *why);
bool log_is_open(Log log);
/* One system call, so that a crash loses no earlier line. Null stands for a line that was lost. */
void log_append(Log log, const char *line, size_t length);
/* Leaves an empty file beside the log, which needs no room on a disk and no descriptor. */
void log_leave_marker(Log log, const char *name);
