/* The global memory that a kernel may use, and what its blocks have done to it. */
#pragma once

#include "ascendc/pipes.h"
#include "runtime/memory.h"

typedef struct Grid Grid;

typedef struct {
    uintptr_t begin;
    uintptr_t end;
} Range;

typedef enum { GLOBAL_READ, GLOBAL_WRITE, GLOBAL_ATOMIC, GLOBAL_USE_COUNT } GlobalUse;

typedef struct {
    const char *name;
    uintptr_t pointer; /* the argument */
    Range tensor;
    Range allocation; /* an access that stays inside does not fault */
    bool is_scratch;
    bool is_host;
    _Atomic bool was_referred_to; /* by a reference, through which a write is not seen */
    Range hulls[2];               /* of all reads, and of all writes */
} Region;

/* Consecutive bytes that one line of one block used. */
typedef struct {
    Range bytes;
    aclshimSite site;
    int32_t block;
    uint32_t epoch;
    int16_t region;
    int16_t use;
} Touch;

typedef struct {
    Touch *touches;
    size_t count;
    size_t capacity;
} TouchLog;

enum { OPEN_TOUCHES = 16, RECENT_WRITES = 16 };

/* A core's own part of the record. */
typedef struct {
    int open_count;
    Touch open[OPEN_TOUCHES]; /* these may still grow */
    unsigned write_count;
    struct {
        Range bytes;
        int32_t time;
    } writes[RECENT_WRITES]; /* copies out, which a copy in may overtake */
} Traffic;

/* Under the runtime's lock. A pointer that is in no memory gives no region. */
void regions_add(Grid *grid, const aclshimRegion *given);

/* The part of an access that lies inside its tensor: the rest must not be touched. */
typedef struct {
    uint8_t *bytes;
    int64_t skipped; /* before that part */
    int64_t size;
    const Region *region;
} Window;

typedef struct {
    GlobalUse use;
    aclshimPipe pipe;
    bool may_be_rounded_up; /* a read of whole blocks, whose last bytes may be of no interest */
    const uint8_t *addends; /* of an atomic add; zeros among them change nothing */
} GlobalAccess;

Window global_use(Core *core, aclshimGlobal place, int64_t size, GlobalAccess access);

void traffic_start(Traffic *traffic);
void traffic_record(Core *core, const Region *region, Range bytes, GlobalAccess access);
void traffic_flush(Core *core);
/* Also frees the log. */
void touches_find_races(Grid *grid);
