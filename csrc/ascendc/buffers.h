/* The unified buffer, the buffers and queues that are cut from it, and which bytes hold nothing.
 *
 * Kernels compute on unwritten lanes all the time, and drop the results. So a mark follows such a
 * value through each instruction, and is reported only when it leaves the vector unit. */
#pragma once

#include "ascendc/pipes.h"

enum { MAX_BUFFERS = 256, MAX_QUEUE_BUFFERS = 64 };

/* A byte's mark: one of these, or the number of the origin that made it. */
enum { WRITTEN, UNWRITTEN, FIRST_ORIGIN, ORIGIN_LIMIT = 256 };

typedef struct {
    aclshimSite site;
    bool is_overread; /* it read outside a global tensor, and not unwritten local bytes */
} MarkOrigin;

typedef struct {
    aclshimBuffer place;
    enum { BUFFER_PLAIN, BUFFER_IDLE, BUFFER_HELD, BUFFER_QUEUED } state;
    Clock clock;      /* of its last EnQue or FreeTensor */
    aclshimSite site; /* where it was last allocated or queued */
} Buffer;

typedef struct {
    aclshimQueueSpec spec;
    int first_buffer;
    int next_buffer; /* the search for an idle one starts here */
    int head;
    int length;
    int16_t queued[MAX_QUEUE_BUFFERS];
} Queue;

typedef struct {
    int64_t capacity;
    int64_t used;
    int64_t cleared; /* the bytes from here on are still those of an earlier block */
    int buffer_count;
    int queue_count;
    int origin_count;
    Buffer buffers[MAX_BUFFERS + 1];
    Queue queues[MAX_BUFFERS + 1];
    MarkOrigin origins[ORIGIN_LIMIT];
    _Alignas(CACHE_LINE) uint8_t bytes[MAX_UNIFIED_BYTES];
    uint8_t marks[MAX_UNIFIED_BYTES];
    /* For an instruction whose target may overlap its source. */
    uint8_t staged_bytes[MAX_UNIFIED_BYTES];
    uint8_t staged_marks[MAX_UNIFIED_BYTES];
} Buffers;

void buffers_start(Buffers *buffers, Soc soc);
Buffer *buffer_new(Core *core, int64_t size);
void queues_check_empty(Core *core);

/* Bytes of the unified buffer, and their marks, which mean nothing while the checks are off. */
typedef struct {
    uint8_t *bytes;
    uint8_t *marks;
} Span;

/* Checks and records a use of `size` bytes, `offset` bytes into a tensor. */
Span local_use(Core *core, const aclshimLocal *tensor, int64_t offset, int64_t size, LocalUse use);
void local_require_aligned(Core *core, const aclshimLocal *tensor, int alignment);

static inline Span span_after(Span span, int64_t offset)
{
    return (Span){span.bytes + offset, span.marks + offset};
}

static inline void span_copy(Span to, Span from, int64_t size)
{
    memmove(to.bytes, from.bytes, (size_t)size);
    memmove(to.marks, from.marks, (size_t)size);
}

/* The highest of them, and so WRITTEN only if all are. */
static inline uint8_t marks_worst(const uint8_t *marks, int64_t size)
{
    uint8_t worst = WRITTEN;
    for (int64_t i = 0; i < size; i++)
        worst = marks[i] > worst ? marks[i] : worst;
    return worst;
}

uint8_t mark_new_origin(Core *core, bool is_overread);

/* The mark of a result, given the worst among what it was computed from. */
static inline uint8_t mark_of_result(Core *core, uint8_t worst)
{
    return worst == UNWRITTEN ? mark_new_origin(core, false) : worst;
}

/* For bytes that leave the vector unit. */
void marks_require_written(Core *core, const uint8_t *marks, int64_t size, const char *verb);
