/* The overlap test decides whether a result is safe, so it is held against brute force. */
#include "common/interval.h"
#include "support.h"

enum { SPACE = 4096, ROUNDS = 50000 };

static int64_t draw(int64_t low, int64_t high)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)(state >> 33) % (high - low + 1);
}

/* Makes a random view, and marks its bytes. */
static Footprint random_view(bool *touched)
{
    const int rank = (int)draw(0, 3);
    const int size = 1 << draw(0, 3);
    const int64_t first = SPACE / 2 + draw(-24, 24);
    int64_t shape[3] = {1, 1, 1};
    int64_t strides[3] = {0};
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = draw(1, 5);
        strides[axis] = draw(-12, 12);
    }
    bool repeats = false;
    memset(touched, 0, SPACE);
    for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; i++) {
        const int64_t element = i % shape[0] * strides[0] + i / shape[0] % shape[1] * strides[1] +
                                i / shape[0] / shape[1] * strides[2];
        repeats |= touched[first + element * size];
        memset(touched + first + element * size, true, (size_t)size);
    }
    Footprint footprint;
    const Overlap self =
        footprint_of_view(&footprint, (uintptr_t)first, size, rank, shape, strides);
    CHECK(self == (repeats ? OVERLAP_YES : OVERLAP_NO));
    CHECK(touched[footprint.begin] && touched[footprint.end - 1]);
    return footprint;
}

typedef struct {
    Interval span;
    Footprint bytes;
    int visits;
} Member;

static bool count_visit(Interval *span, void *unused)
{
    (void)unused;
    CONTAINER_OF(span, Member, span)->visits++;
    return false;
}

/* Columns of matrices with 61 in a row, and other views across them. */
static void test_a_search_finds_every_overlap(void)
{
    enum { COUNT = 200 };
    static Member members[COUNT];
    static bool touched[SPACE];
    Interval *root = NULL;
    for (Member *member = members; member < members + COUNT; member++) {
        footprint_of_view(&member->bytes, (uintptr_t)draw(SPACE / 4, SPACE / 2 + 99), 1, 2,
                          (int64_t[]){draw(2, 20), draw(1, 3)}, (int64_t[]){61, 1});
        interval_cover(&member->span, &member->bytes);
        interval_insert(&root, &member->span);
    }
    for (int round = 0; round < 2 * COUNT; round++) {
        const Footprint query = round < COUNT ? members[round].bytes : random_view(touched);
        interval_find_near(root, &query, count_visit, NULL);
        for (Member *member = members; member < members + COUNT; member++) {
            CHECK(member->visits == 1 || footprints_overlap(&member->bytes, &query) == OVERLAP_NO);
            member->visits = 0;
        }
    }
}

int main(void)
{
    static bool first[SPACE];
    static bool second[SPACE];
    int interleaved = 0;
    int told_apart = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const Footprint a = random_view(first);
        const Footprint b = random_view(second);
        bool shared = false;
        for (uintptr_t at = a.begin; at < a.end; at++)
            shared |= first[at] && second[at];
        CHECK(footprints_overlap(&a, &b) == (shared ? OVERLAP_YES : OVERLAP_NO));
        const Stripe stripe = footprint_narrowest_stripe(&a);
        const Stripe other = stripe.period ? footprint_stripe(&b, stripe.period) : stripe;
        const bool is_apart = !stripes_meet(&stripe, &other);
        CHECK(!(shared && is_apart));
        told_apart += is_apart;
        interleaved += !shared && a.begin < b.end && b.begin < a.end;
    }
    CHECK(interleaved > ROUNDS / 20 && told_apart > ROUNDS / 200);
    test_a_search_finds_every_overlap();
    return 0;
}
