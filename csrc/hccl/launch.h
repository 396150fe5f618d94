/* Turns a call into a task on a stream. */
#pragma once

#include "ranks/collective.h"

/* The caller's arrays of an uneven form, for one buffer. All is null for an even one. */
typedef struct {
    const char *name; /* of the counts */
    const void *counts;
    const void *offsets;
} Uneven;

typedef struct {
    Collective collective;
    Uneven sent;
    Uneven received;
    HcclComm comm;
    aclrtStream stream;
} Request;

/* Checks it, and copies all that it points to but the buffers. */
int launch_request(const Request *request);
/* The checks of one send or receive, which a group makes before it launches them. */
int check_item(const HcclSendRecvItem *item, HcclComm comm, aclrtStream stream);
