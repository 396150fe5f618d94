/* What the benchmarks in C share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "acl/acl.h"

static inline void require(int status)
{
    if (status != 0) {
        (void)fprintf(stderr, "%s\n", aclGetRecentErrMsg());
        exit(1);
    }
}

/* Of this thread's own work, so that other programs on the machine count for less. */
static inline double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
