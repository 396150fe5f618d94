/* A cast to a blocked format such as FRACTAL_NZ moves no element here. That shows only to a caller
 * who then looks at the storage as blocks, so we keep the shapes of such storage. */
#pragma once

#include "common/support.h"

void format_cast_note(const int64_t *storage_dims, int rank);
SHARED bool shim_format_cast_made(const int64_t *dims, int rank);
