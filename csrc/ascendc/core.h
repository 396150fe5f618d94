/* An AI Core that runs one block of a kernel. Nothing in this folder holds the runtime's lock
 * unless it says so. */
#pragma once

#include <ucontext.h>

#include "ascendc/buffers.h"
#include "ascendc/pipes.h"
#include "ascendc/regions.h"

typedef struct Grid Grid;

/* What a parked block waits for. */
typedef struct {
    enum { WAIT_NONE, WAIT_TURN, WAIT_ALL, WAIT_SIGNAL_UP, WAIT_SIGNAL_DOWN } kind;
    int id;
    int64_t block;
} Wait;

enum { BLOCK_FLAG_COUNT = ACLSHIM_SYNC_ALL_FLAG + 1 };

struct Core {
    aclshimBlock block;
    Grid *grid;
    bool is_checking;
    aclshimSite site; /* of the current instruction */
    ucontext_t own;
    ucontext_t *scheduler;

    Wait wait;
    int64_t waits_passed[BLOCK_FLAG_COUNT];
    uint32_t global_reads;
    uint32_t epoch; /* a Lamport clock: blocks are unordered while theirs are equal */

    aclshimMask mask;
    bool is_counter_mode;
    aclshimFold atomic_fold;
    aclDataType atomic_dtype;
    uint64_t spare_element[2]; /* stands in for one that lies outside its tensor */

    Pipes pipes;
    Traffic traffic;
    Buffers buffers;
};

/* Starts an instruction. Returns null, after a finding, outside a kernel. */
Core *core_at(const aclshimSite *site);

/* Messages go on from the place and the function's name. */
PRINTF_LIKE(3) void core_report(Core *core, Rule rule, const char *format, ...);
/* Ends the block. */
PRINTF_LIKE(3) _Noreturn void core_fault(Core *core, Rule rule, const char *format, ...);
/* A fault, unless the rule is muted or the checks are off: then the caller does as a device may. */
PRINTF_LIKE(3) void core_object(Core *core, Rule rule, const char *format, ...);
void core_require_range(Core *core, const char *name, int64_t value, int64_t low, int64_t high);

/* Goes back to the scheduler until core->wait is over, perhaps on another thread. */
void core_park(Core *core);
/* Before a read of global memory, which the block may be polling for another that has no thread. */
void core_take_turns(Core *core);
_Noreturn void core_exit(Core *core);

/* "file.cpp:12" */
Text site_text(const aclshimSite *site);
