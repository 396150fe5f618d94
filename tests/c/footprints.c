/* The overlap test decides whether a result is safe, so it is held against brute force. */
#include "common/footprint.h"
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
        shim_footprint_of_view(&footprint, (uintptr_t)first, size, rank, shape, strides);
    CHECK(self == (repeats ? OVERLAP_YES : OVERLAP_NO));
    CHECK(touched[footprint.begin] && touched[footprint.end - 1]);
    return footprint;
}

int main(void)
{
    static bool first[SPACE];
    static bool second[SPACE];
    int interleaved = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const Footprint a = random_view(first);
        const Footprint b = random_view(second);
        bool shared = false;
        for (uintptr_t at = a.begin; at < a.end; at++)
            shared |= first[at] && second[at];
        CHECK(shim_footprints_overlap(&a, &b) == (shared ? OVERLAP_YES : OVERLAP_NO));
        interleaved += !shared && a.begin < b.end && b.begin < a.end;
    }
    CHECK(interleaved > ROUNDS / 20);
    return 0;
}
