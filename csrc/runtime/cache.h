/* The operator library keeps plans, which the runtime must be able to discard. */
#pragma once

#include "common/support.h"

SHARED void shim_cache_register(void (*empty)(void));
/* For when a setting changes, and for a test that counts allocations or makes them fail. */
void cache_empty(void);
