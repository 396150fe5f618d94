/* What a kernel is given. Kernels run outside the lock, allocate nothing and return nothing. */
#pragma once

#include "common/tensor.h"
#include "runtime/task.h"

/* An output whose shape depends on data. */
typedef struct {
    int buffer;
    bool is_packed; /* it was given dense, and so its result is dense too */
    bool is_known;
    Shape shape;
} Trim;

enum { MAX_TRIMS = 4 };

typedef struct {
    const Tensor *operands; /* in the order that the step gave, and aligned */
    const void *params;
    int threads;
    Fault *fault; /* for bad data, set outside parallel_for; later steps then do not run */
    Trim *trims;
    Attempt *attempt; /* a kernel that must wait leaves it unfinished, and is run again */
    uint64_t retries; /* how often this step has done that */
} Job;

/* Sets the shape that the caller will see for a data-dependent output. Returns the view to write.
 */
static inline Tensor job_trim(const Job *job, int operand, const Shape *shape)
{
    Tensor view = job->operands[operand];
    Trim *trim = job->trims;
    while (trim->buffer != view.buffer)
        trim++;
    trim->is_known = true;
    trim->shape = view.shape = *shape;
    if (trim->is_packed)
        tensor_make_dense(&view);
    return view;
}

typedef void Kernel(const Job *job);

/* Calls `work` on [0, count) in multiples of `grain`, from up to job->threads threads. One thread
 * may get it all in one call, so a result must not depend on where the pieces end. */
typedef void RangeWork(const Job *job, int64_t begin, int64_t end);
void parallel_for(const Job *job, int64_t count, int64_t grain, RangeWork *work)
    SHARED_AS(parallel_for);

/* Elements in a piece: enough cheap work to outweigh waking a thread. */
enum { PARALLEL_GRAIN = 1 << 16 };

static inline int64_t rows_per_piece(int64_t row_length)
{
    return ceil_div(PARALLEL_GRAIN, max_i64(row_length, 1));
}
