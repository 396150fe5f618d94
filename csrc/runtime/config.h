#pragma once

#include "runtime/call.h"

/* Reads the JSON file of aclInit. The device is -1 unless the file names a default_device. */
aclError config_read(const char *path, int *default_device);
