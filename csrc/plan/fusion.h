#pragma once

#include "runtime/task.h"

extern const Fusion elementwise_fusion;
