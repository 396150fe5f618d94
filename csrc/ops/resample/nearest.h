/* Enlarging by the nearest element moves bytes of any dtype: each row is shuffled out of its
 * source.
 */
#pragma once

#include "ops/resample/passes.h"

enum { SHUFFLE_BYTES = 16 };

/* One piece of every row. Offsets are in bytes. */
typedef struct {
    uint8_t picks[SHUFFLE_BYTES];
    int32_t from;
    int32_t to;
} Shuffle;

/* Dense rows, of which each has its source in a span. */
typedef struct {
    char *to;
    const char *from;
    const Span *spans;
    int64_t rows;
    int64_t to_bytes; /* of a row */
    int64_t from_bytes;
    const Shuffle *shuffles;
} NearestRows;

typedef struct {
    void (*enlarge)(const NearestRows *rows);
} NearestKernel;

ISA_DECLARE(NearestKernel, nearest_kernel);

bool suits_nearest_rows(const Passes *passes, const Tensor *from, const Tensor *to);
aclnnStatus plan_nearest_rows(Plan *plan, const Passes *passes, const Tensor *from,
                              const Tensor *to);
