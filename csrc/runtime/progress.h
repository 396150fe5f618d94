/* The progress thread. It watches what parked tasks wait for, and runs them while the host is
 * outside the API. It starts when first needed, and ends after a second with nothing to watch. */
#pragma once

#include "runtime/queue.h"

/* Makes the thread look at the streams again. Returns false if it cannot start. */
bool progress_poke(void);
/* In a forked child, which has no such thread. */
void progress_forget(void);
