/* Host memory that the caller has registered: pinned, and perhaps mapped for the device. */
#pragma once

#include "common/footprint.h"

/* Whether operators may use these bytes of the host. */
bool host_memory_is_mapped(const Footprint *bytes);
/* For pinned memory that is being freed. */
void registrations_drop(uintptr_t begin, uintptr_t end);
