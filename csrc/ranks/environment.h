/* The vendor's HCCL_* variables that we honour. */
#pragma once

#include <netinet/in.h>

#include "common/support.h"

/* The address that HCCL_IF_IP or HCCL_SOCKET_IFNAME names. It is 0 if neither is set. */
int named_interface(struct in_addr *address);

typedef struct {
    const char *variable; /* that set it, or would */
    int64_t seconds;      /* 0: none */
} TimeLimit;

/* For a call, and for the other ranks to join. The second defaults to the first. */
int time_limits(TimeLimit *call, TimeLimit *join);
bool is_join_limit_set(void);
