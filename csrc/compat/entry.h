/* The functions of this folder that no header declares have no generated entry point. */
#pragma once

#include "api_runtime.h"
#include "runtime/call.h"

#define EXPORTED __attribute__((visibility("default")))

/* Holds the lock until the function returns. */
#define API_CALL                                                                                   \
    __attribute__((cleanup(shim_call_end))) Call call;                                             \
    shim_call_begin(&call, __func__, CALLER)
