/* Ascend C on the CPU, by aclnn-py. docs/ascend-c.md lists the names, and what each rests on.
 * These templates only describe an instruction: libascendc_runtime checks and runs it. */
#pragma once

#include "ascendc/arithmetic.h"
#include "ascendc/copies.h"
#include "ascendc/frame.h"
#include "ascendc/launch.h"
#include "ascendc/moves.h"
#include "ascendc/operators.h"
#include "ascendc/queues.h"
#include "ascendc/reductions.h"
#include "ascendc/scalars.h"
#include "ascendc/selections.h"
#include "ascendc/sorts.h"
#include "ascendc/sync.h"
