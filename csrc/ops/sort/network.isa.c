#include "ops/sort/network.h"

#include "ops/sort/narrow_keys.h"

/* An entry has a key above a position, so no two are equal. Its top bits make it a normal double,
 * since doubles have the minimum and maximum that 64-bit integers lack. */
#define ENTRY_BASE (UINT64_C(1) << 61)
#define LAST_ENTRY (UINT64_C(1) << 62)

enum {
    HELD = 8, /* registers that are worked on at a time */
    SHORTEST_LINE = 8,
    MOST_ENTRIES = 4096,
    POSITION_BITS = 29,
};

ALWAYS_INLINE void order(Doubles *low, Doubles *high)
{
    const Doubles a = *low;
    const Doubles b = *high;
#ifdef INTRINSIC
    *low = INTRINSIC(min_pd)(a, b);
    *high = INTRINSIC(max_pd)(a, b);
#elif defined(__x86_64__)
    *low = _mm_min_pd(a, b);
    *high = _mm_max_pd(a, b);
#else
    *low = doubles_where(a < b, a, b);
    *high = doubles_where(a < b, b, a);
#endif
}

/* The stages of a bitonic merge among `count` registers, `step` apart. */
ALWAYS_INLINE void merge_held(Doubles *first, int64_t step, int count)
{
    Doubles held[HELD];
    UNROLLED(i, count) held[i] = first[i * step];
    UNROLLED(level, __builtin_ctz((unsigned)count))
    UNROLLED(i, count)
    {
        const int distance = count / 2 >> level;
        if (!(i & distance))
            order(&held[i], &held[i + distance]);
    }
    UNROLLED(i, count) first[i * step] = held[i];
}

ALWAYS_INLINE void merge_pass(Doubles *all, int64_t count, int64_t span, int held)
{
    for (int64_t base = 0; base < count; base += span)
        for (int64_t i = 0; i < span / held; i++)
            merge_held(all + base + i, span / held, held);
}

/* Sorts each run of `span` registers, which is bitonic in each lane. */
static void merge(Doubles *all, int64_t count, int64_t span)
{
    const int odd_stages = __builtin_ctzll((uint64_t)span) % 3;
    if (odd_stages == 1)
        merge_pass(all, count, span, 2);
    if (odd_stages == 2)
        merge_pass(all, count, span, 4);
    for (span >>= odd_stages; span > 1; span /= HELD)
        merge_pass(all, count, span, HELD);
}

/* Batcher's network for 8. */
ALWAYS_INLINE void sort_held(Doubles *first)
{
    static const uint8_t pairs[][2] = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {0, 2}, {1, 3}, {4, 6},
                                       {5, 7}, {1, 2}, {5, 6}, {0, 4}, {1, 5}, {2, 6}, {3, 7},
                                       {2, 4}, {3, 5}, {1, 2}, {3, 4}, {5, 6}};
    Doubles held[HELD];
    UNROLLED(i, HELD) held[i] = first[i];
#pragma GCC unroll 19
    for (int i = 0; i < COUNT_OF(pairs); i++)
        order(&held[pairs[i][0]], &held[pairs[i][1]]);
    UNROLLED(i, HELD) first[i] = held[i];
}

/* Orders each lane of `a` with another of `b`. The upper lanes of `a` get the larger entry. */
ALWAYS_INLINE void order_lanes(Doubles *a, Doubles *b, int64_t flipped_bits)
{
    Doubles low = *a;
    Doubles high = swap_lanes(*b, flipped_bits);
    const DoubleMask is_upper = upper_lanes(flipped_bits);
    order(&low, &high);
    *b = swap_lanes(doubles_where(is_upper, low, high), flipped_bits);
    *a = doubles_where(is_upper, high, low);
}

/* A bitonic sort whose order runs down one lane of all registers and then down the next, so that
 * few of its stages move entries between lanes. */
static void sort_registers(Doubles *all, int64_t count)
{
    for (int64_t base = 0; base < count; base += HELD)
        sort_held(all + base);
    for (int64_t half = HELD; half < count; half *= 2) {
        for (int64_t base = 0; base < count; base += 2 * half)
            for (int64_t i = 0; i < half; i++)
                order(&all[base + i], &all[base + 2 * half - 1 - i]);
        merge(all, count, half);
    }
    UNROLLED(level, __builtin_ctz(LANES))
    {
        for (int64_t i = 0; i < count / 2; i++) {
            Doubles pair[] = {all[i], all[count - 1 - i]};
            order_lanes(&pair[0], &pair[1], (2 << level) - 1);
            UNROLLED(lower, level)
            UNROLLED(side, 2) order_lanes(&pair[side], &pair[side], 1 << (level - 1 - lower));
            all[i] = pair[0];
            all[count - 1 - i] = pair[1];
        }
        merge(all, count, count);
    }
}

static int64_t network_size(int64_t count)
{
    return count <= HELD * LANES ? HELD * LANES
                                 : INT64_C(2) << (63 - __builtin_clzll((uint64_t)count - 1));
}

/* Gives the first `wanted` of `count` entries in order, each masked. */
static void sort_entries(uint64_t *entries, int64_t count, uint64_t *sorted, int64_t wanted,
                         uint64_t mask)
{
    const int64_t size = network_size(count);
    const int64_t registers = size / LANES;
    for (int64_t i = count; i < size; i++)
        entries[i] = LAST_ENTRY;
    sort_registers((Doubles *)entries, registers);
    for (int64_t lane = 0; wanted > 0; lane++, wanted -= registers, sorted += registers)
        for (int64_t i = 0; i < min_i64(wanted, registers); i++)
            sorted[i] = entries[i * LANES + lane] & mask;
}

ALWAYS_INLINE uint64_t entry_of(uint32_t key, int64_t position)
{
    return ENTRY_BASE | (uint64_t)key << POSITION_BITS | (uint64_t)position;
}

static void enter_keys(uint64_t *entries, const uint32_t *keys, int64_t count)
{
    EACH(i, count) entries[i] = entry_of(keys[i], i);
}

/* Deals the line out to groups. At least `wanted` keys are no larger than that many groups' lowest,
 * and seldom many more. Makes entries of them, and returns how many, or 0 if they outnumber the
 * groups. */
static int64_t enter_candidates(const Line *line, int64_t wanted, int64_t groups, uint64_t *entries,
                                uint32_t *keys, uint64_t *spare)
{
    uint32_t lowest[MOST_ENTRIES];
    memset(lowest, 0xff, (size_t)groups * sizeof *lowest);
    for (int64_t at = 0; at < line->length; at += MOST_ENTRIES) {
        const int64_t count = min_i64(MOST_ENTRIES, line->length - at);
        read_keys(keys, line, at, count);
        for (int64_t base = 0; base < count; base += groups) {
            const int64_t dealt = min_i64(groups, count - base);
            EACH(i, dealt) lowest[i] = keys[base + i] < lowest[i] ? keys[base + i] : lowest[i];
        }
    }
    enter_keys(entries, lowest, groups);
    sort_entries(entries, groups, spare, wanted, ~ENTRY_BASE);
    const uint32_t bound = (uint32_t)(spare[wanted - 1] >> POSITION_BITS);
    uint32_t *leaders = lowest; /* the groups that have such keys */
    int64_t leader_count = 0;
    for (int64_t i = 0; i < groups; i++) {
        const bool leads = lowest[i] <= bound;
        leaders[leader_count] = (uint32_t)i;
        leader_count += leads;
    }
    int64_t found = 0;
    for (int64_t at = 0; at < line->length; at += MOST_ENTRIES) {
        const int64_t count = min_i64(MOST_ENTRIES, line->length - at);
        if (count < line->length)
            read_keys(keys, line, at, count);
        for (int64_t leader = 0; leader < leader_count; leader++)
            for (int64_t i = leaders[leader]; i < count; i += groups) {
                if (found == groups)
                    return 0;
                entries[found] = entry_of(keys[i], at + i);
                found += keys[i] <= bound;
            }
    }
    return found;
}

static const int64_t *first(const Line *line, int64_t wanted, void *scratch)
{
    const int64_t length = line->length;
    if (!has_narrow_keys(line) || length < SHORTEST_LINE || length > INT64_C(1) << POSITION_BITS)
        return NULL;
    _Alignas(64) uint64_t entries[MOST_ENTRIES];
    _Alignas(64) uint32_t keys[MOST_ENTRIES];
    uint64_t *positions = scratch;
    /* More groups take longer to sort, and fewer to search. */
    int64_t groups = network_size(4 * wanted);
    while (groups < MOST_ENTRIES && 4 * groups * groups <= wanted * length)
        groups *= 2;
    int64_t count = 0;
    if (groups <= MOST_ENTRIES && 2 * groups < length)
        count = enter_candidates(line, wanted, groups, entries, keys, positions);
    if (count == 0) {
        if (length > MOST_ENTRIES)
            return NULL;
        read_keys(keys, line, 0, count = length);
        enter_keys(entries, keys, count);
    }
    sort_entries(entries, count, positions, wanted, (UINT64_C(1) << POSITION_BITS) - 1);
    return (const int64_t *)positions;
}

const Network ISA_SYMBOL(network) = {first};
