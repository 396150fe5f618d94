/* For loops that move many runs of one length, which may be too short to be worth a call. */
#pragma once

#include "common/support.h"

/* The first and the last `part` bytes, which meet or overlap. */
ALWAYS_INLINE void move_ends(char *to, const char *from, int64_t count, int part)
{
    char head[16];
    char tail[16];
    memcpy(head, from, (size_t)part);
    memcpy(tail, from + count - part, (size_t)part);
    memcpy(to, head, (size_t)part);
    memcpy(to + count - part, tail, (size_t)part);
}

/* Like memmove. */
ALWAYS_INLINE void move_bytes(char *to, const char *from, int64_t count)
{
    if (count > 32 || count < 4)
        memmove(to, from, (size_t)count);
    else if (count >= 16)
        move_ends(to, from, count, 16);
    else if (count >= 8)
        move_ends(to, from, count, 8);
    else
        move_ends(to, from, count, 4);
}
