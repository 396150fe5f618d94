/* An HCCL function returns an HcclResult, also where the runtime below it has failed. */
#pragma once

#include "hccl/hccl_types.h"
#include "runtime/call.h"

static inline int hccl_result(int status)
{
    if (status <= HCCL_E_REMOTE)
        return status;
    return status == OUT_OF_MEMORY ? HCCL_E_MEMORY : HCCL_E_RUNTIME;
}
