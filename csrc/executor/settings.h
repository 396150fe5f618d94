#pragma once

#include "runtime/settings.h"

/* The settings as they were when this thread's phase 1 began. It needs no lock. */
SHARED const Settings *shim_settings(void);
