/* One run of a kernel over all its blocks. */
#pragma once

#include <pthread.h>

#include "ascendc/core.h"
#include "runtime/settings.h"
#include "runtime/task.h"

enum { MAX_NOTES = 24, MAX_WAITING_BLOCKS = 256, SIGNALS_PER_BLOCK = 8 };

/* A finding, kept until the run is over. */
typedef struct {
    Rule rule;
    aclshimSite site;
    int64_t block;
    Text message;
} Note;

typedef struct {
    int64_t count;
    uint32_t epoch; /* the latest of the blocks that changed it */
} BlockFlag;

struct Grid {
    const aclshimKernelCall *call;
    Settings settings;
    Origin origin;
    pthread_mutex_t lock; /* for all that follows, and for atomic copies */

    Region regions[ACLSHIM_MAX_REGIONS];
    _Atomic int region_count;
    TouchLog touches;

    Core *waiting[MAX_WAITING_BLOCKS];
    int waiting_count;
    BlockFlag arrivals[BLOCK_FLAG_COUNT];
    BlockFlag signals[MAX_WAITING_BLOCKS][SIGNALS_PER_BLOCK];

    _Atomic int64_t faulted_block; /* the lowest, so that threads do not change the report */
    Note fault;
    int note_count;
    Note notes[MAX_NOTES];
};

void grid_run(Grid *grid);
void grid_note(Grid *grid, Rule rule, const aclshimSite *site, int64_t block, const Text *what);
/* Under the runtime's lock: turns the notes into findings. */
void grid_publish(const Grid *grid, Fault *fault);

/* Between rounds, when no block runs. */
bool wait_try_to_end(Core *core);
Text wait_text(const Core *core);
