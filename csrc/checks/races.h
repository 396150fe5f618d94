/* What the check of races knows of the order of work, for other checks. Their listeners must run
 * after its own, and so their files' names come later. */
#pragma once

#include "checks/history.h"

/* Whether the host has yet to wait for the stream's task of that ticket. */
bool races_is_unawaited(const Stream *stream, uint64_t ticket);
/* Keeps one more access of the task that has just taken its place. */
void races_admit(Stream *stream, const Task *task, const Access *access);
/* Reports what an access would race with, if that stream or else the host made it now. */
void races_find(const Stream *stream, const Access *access, RaceReport *report,
                const void *context);
