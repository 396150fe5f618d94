/* A device runs a block's pipes at once. Here they run in program order, and vector clocks tell
 * which of that order the kernel has asked for. */
#pragma once

#include "ascendc/machine.h"
#include "catalog.h"
#include "common/text.h"

typedef struct Core Core;

enum {
    BLOCK_BYTES = 32,
    MAX_UNIFIED_BYTES = 256 << 10,
    PIPE_COUNT = ACLSHIM_PIPE_ALL,
    EVENT_COUNT = 8,
    REMEMBERED_SITES = 1024,
};

/* The ways to use the unified buffer. */
typedef enum { VECTOR_READ, VECTOR_WRITE, COPY_IN, COPY_OUT, SCALAR_READ, SCALAR_WRITE } LocalUse;

/* For each pipe, the time of its last instruction that comes before. */
typedef struct {
    int32_t after[PIPE_COUNT];
} Clock;

typedef struct {
    int count; /* of sets that no wait has taken */
    Clock clock;
    aclshimSite site;
} Flag;

typedef struct {
    int32_t now; /* counts instructions, and goes on from one block to the next */
    Clock clocks[PIPE_COUNT];
    bool has_flags;
    uint8_t allocated_events[PIPE_COUNT][PIPE_COUNT];
    Flag flags[PIPE_COUNT][PIPE_COUNT][EVENT_COUNT];
    aclshimSite sites[REMEMBERED_SITES]; /* by time */
    int32_t last_used[SCALAR_READ][MAX_UNIFIED_BYTES / BLOCK_BYTES];
} Pipes;

void pipes_start(Pipes *pipes);
void pipes_tick(Core *core);
void pipes_check_flags(Core *core);

/* Either pipe may be ACLSHIM_PIPE_ALL. */
Clock pipes_release(const Pipes *pipes, aclshimPipe from);
void pipes_acquire(Pipes *pipes, aclshimPipe to, const Clock *clock);
void pipes_order_all(Pipes *pipes);

/* Records a use of the unified buffer, and reports a race. */
void pipes_use(Core *core, int64_t at, int64_t size, LocalUse use);
/* "Add at file.cpp:12", for the instruction of that time. */
Text pipes_instruction_text(const Pipes *pipes, int32_t time);
