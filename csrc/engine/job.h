/* What a kernel is given. Kernels run outside the lock, allocate nothing and return nothing. */
#pragma once

#include "engine/tensor.h"
#include "runtime/task.h"

typedef struct {
    const Tensor *operands; /* in the order that the step gave; aligned; no output is empty */
    const void *params;
    int threads;
    Fault *fault;        /* for bad data; later steps then do not run */
    Shape *result_shape; /* for an output whose shape depends on data */
} Job;

typedef void Kernel(const Job *job);

/* Calls `work` on [0, count) in pieces of `grain`, from up to job->threads threads. One thread
 * may get it all in one call, so a result must not depend on where the pieces end. */
typedef void RangeWork(const Job *job, int64_t begin, int64_t end);
void parallel_for(const Job *job, int64_t count, int64_t grain, RangeWork *work);

/* Elements in a piece: enough cheap work to outweigh waking a thread. */
enum { PARALLEL_GRAIN = 1 << 16 };

static inline int64_t rows_per_piece(int64_t row_length)
{
    return ceil_div(PARALLEL_GRAIN, max_i64(row_length, 1));
}
