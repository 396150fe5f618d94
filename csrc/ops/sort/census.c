#include "ops/sort/census.h"

#include "common/walk.h"

enum { FEWEST_VALUES = 8, MOST_VALUES = 1 << 16 };

ALWAYS_INLINE int64_t tally_line(Line line, int64_t most, int64_t *numbers, Tally *values, int size)
{
    const int bits = 65 - __builtin_clzll((uint64_t)most); /* 2 to 4 buckets for each value */
    const uint64_t last_bucket = (UINT64_C(1) << bits) - 1;
    int32_t *buckets = (int32_t *)(values + most);
    memset(buckets, 0xff, sizeof *buckets << bits);
    int64_t count = 0;
    int64_t collisions = 0;
    for (int64_t i = 0; i < line.length; i++) {
        const uint64_t key = key_at(&line.format, line.first + i * line.step, size);
        const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
        const uint64_t mixed = key * golden;
        uint64_t bucket = (mixed ^ mixed >> 32) * golden >> (64 - bits);
        for (; buckets[bucket] >= 0 && values[buckets[bucket]].key != key; collisions++)
            bucket = (bucket + 1) & last_bucket;
        if (collisions > 2 * line.length)
            return 0;
        if (buckets[bucket] < 0) {
            if (count == most || key_is_nan(&line.format, key))
                return 0;
            values[count] = (Tally){key, i, 0};
            buckets[bucket] = (int32_t)count++;
        }
        const int64_t number = buckets[bucket];
        values[number].count++;
        numbers[i] = number;
    }
    return count;
}

Census take_census(const Line *line, int64_t *numbers, void *scratch)
{
    const int64_t most = min_i64(line->length / 8, MOST_VALUES);
    if (most < FEWEST_VALUES)
        return (Census){0};
    return (Census){
        scratch, WITH_CONSTANT_SIZE(line->format.size, tally_line, *line, most, numbers, scratch)};
}
