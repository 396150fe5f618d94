#include "plan/slots.h"

typedef struct {
    const Job *job;
    const Tensor *scratch;
    int64_t units;
    SlotWork *work;
} Shares;

/* One thread keeps to one slot, which stays in its cache. */
static void run_shares(const Job *outer, int64_t begin, int64_t end)
{
    const Shares *shares = outer->params;
    const Tensor *scratch = shares->scratch;
    const int64_t count = scratch->shape.dims[0];
    char *slot = scratch->data + begin * scratch->strides[0] * dtype_size(scratch->dtype);
    for (int64_t share = begin; share < end; share++)
        shares->work(shares->job, slot, shares->units * share / count,
                     shares->units * (share + 1) / count);
}

void parallel_slots(const Job *job, const Tensor *scratch, int64_t units, SlotWork *work)
{
    const Job outer = {.params = &(Shares){job, scratch, units, work}, .threads = job->threads};
    parallel_for(&outer, scratch->shape.dims[0], 1, run_shares);
}
