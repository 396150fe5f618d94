#include "common/footprint.h"

enum { SEARCH_STEPS = 20000, MAX_TERMS = 2 * MAX_RANK };

/* Asks whether a sum of stride * k, with 0 <= k <= limit for each term, can land in a range. */
typedef struct {
    int count;
    int steps_left;
    struct {
        int64_t stride; /* smallest first */
        int64_t limit;
    } terms[MAX_TERMS];
} Search;

static void add_term(Search *search, int64_t stride, int64_t limit)
{
    for (int i = 0; i < search->count; i++) {
        if (search->terms[i].stride == stride) {
            search->terms[i].limit += limit;
            return;
        }
    }
    int at = search->count++;
    for (; at > 0 && search->terms[at - 1].stride > stride; at--)
        search->terms[at] = search->terms[at - 1];
    search->terms[at].stride = stride;
    search->terms[at].limit = limit;
}

static int64_t gcd(int64_t a, int64_t b)
{
    return b == 0 ? a : gcd(b, a % b);
}

static Overlap reaches(Search *search, int count, int64_t low, int64_t high)
{
    if (high < 0)
        return OVERLAP_NO;
    if (low <= 0)
        return OVERLAP_YES;
    if (count == 0)
        return OVERLAP_NO;
    const int64_t stride = search->terms[count - 1].stride;
    int64_t divisor = stride;
    int64_t rest = 0;
    for (int i = 0; i < count - 1; i++) {
        divisor = gcd(divisor, search->terms[i].stride);
        rest += search->terms[i].stride * search->terms[i].limit;
    }
    if (high / divisor * divisor < low)
        return OVERLAP_NO;

    const int64_t last = min_i64(search->terms[count - 1].limit, high / stride);
    for (int64_t k = ceil_div(max_i64(low - rest, 0), stride); k <= last; k++) {
        if (--search->steps_left < 0)
            return OVERLAP_UNKNOWN;
        const Overlap found = reaches(search, count - 1, low - k * stride, high - k * stride);
        if (found != OVERLAP_NO)
            return found;
    }
    return OVERLAP_NO;
}

Overlap footprints_overlap(const Footprint *a, const Footprint *b)
{
    if (a->end <= b->begin || b->end <= a->begin)
        return OVERLAP_NO;
    if (a->rank == 0 && b->rank == 0)
        return OVERLAP_YES;
    Search search = {.steps_left = SEARCH_STEPS};
    for (int i = 0; i < a->rank; i++)
        add_term(&search, a->axes[i].stride, a->axes[i].count - 1);
    for (int i = 0; i < b->rank; i++)
        add_term(&search, b->axes[i].stride, b->axes[i].count - 1);
    /* Count a's bytes up from its first, and b's down from its last, until the two meet. */
    const int64_t distance = (int64_t)(b->end - 1 - a->begin);
    return reaches(&search, search.count, distance - (a->run - 1) - (b->run - 1), distance);
}

/* Two elements coincide if, for some axis, a step along it can be undone by the smaller ones. */
static Overlap overlaps_itself(const Footprint *footprint)
{
    Search search = {.steps_left = SEARCH_STEPS};
    int64_t span = footprint->run - 1;
    for (int i = 0; i < footprint->rank; i++) {
        const int64_t stride = footprint->axes[i].stride;
        const int64_t limit = footprint->axes[i].count - 1;
        if (stride <= span) {
            Search with_axis = search;
            add_term(&with_axis, stride, limit - 1);
            const Overlap found = reaches(&with_axis, with_axis.count,
                                          span - stride - 2 * (footprint->run - 1), span - stride);
            if (found != OVERLAP_NO)
                return found;
        }
        add_term(&search, stride, 2 * limit);
        span += stride * limit;
    }
    return OVERLAP_NO;
}

/* Spreads a footprint of one run along the axes. */
__attribute__((noinline)) static Overlap spread(Footprint *footprint, int element_size, int rank,
                                                const int64_t *shape, const int64_t *strides)
{
    bool repeats = false;
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (shape[axis] == 1)
            continue;
        const int64_t stride = imaxabs(strides[axis]) * element_size;
        repeats |= stride == 0;
        if (stride == 0)
            continue;
        if (strides[axis] < 0)
            footprint->begin -= (uintptr_t)(stride * (shape[axis] - 1));
        else
            footprint->end += (uintptr_t)(stride * (shape[axis] - 1));
        int at = footprint->rank++;
        for (; at > 0 && footprint->axes[at - 1].stride > stride; at--)
            footprint->axes[at] = footprint->axes[at - 1];
        footprint->axes[at].stride = stride;
        footprint->axes[at].count = shape[axis];
    }

    int merged = 0;
    while (merged < footprint->rank && footprint->axes[merged].stride == footprint->run)
        footprint->run *= footprint->axes[merged++].count;
    footprint->rank -= merged;
    for (int i = 0; i < footprint->rank; i++)
        footprint->axes[i] = footprint->axes[i + merged];
    if (repeats)
        return OVERLAP_YES;
    return footprint->rank == 0 ? OVERLAP_NO : overlaps_itself(footprint);
}

Overlap footprint_of_view(Footprint *footprint, uintptr_t first, int element_size, int rank,
                          const int64_t *shape, const int64_t *strides)
{
    int64_t count = 1;
    int axis = rank;
    for (; axis > 0 && (strides[axis - 1] == count || shape[axis - 1] == 1); axis--)
        count *= shape[axis - 1];
    const int64_t run = axis == 0 ? count * element_size : element_size;
    footprint_of_range(footprint, (const void *)first, (size_t)run);
    return axis == 0 ? OVERLAP_NO : spread(footprint, element_size, rank, shape, strides);
}

Stripe footprint_stripe(const Footprint *footprint, int64_t period)
{
    int64_t width = footprint->run;
    for (int i = 0; i < footprint->rank; i++)
        width += footprint->axes[i].stride % period * (footprint->axes[i].count - 1);
    const int64_t low = (int64_t)(footprint->begin % (uintptr_t)period);
    return width < period ? (Stripe){period, low, low + width} : (Stripe){0};
}

Stripe footprint_narrowest_stripe(const Footprint *footprint)
{
    Stripe narrowest = {0};
    double least_share = 1;
    int64_t period = 0;
    for (int i = footprint->rank - 1; i >= 0; i--) {
        period = gcd(period, footprint->axes[i].stride);
        const Stripe stripe = footprint_stripe(footprint, period);
        const double share = (double)(stripe.high - stripe.low) / (double)period;
        if (stripe.period && share < least_share) {
            narrowest = stripe;
            least_share = share;
        }
    }
    return narrowest;
}
