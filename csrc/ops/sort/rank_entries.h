/* Included by rank.c once for each width. An Entry has a key in its upper half and a position in
 * its lower one, so no two are equal and any order of them is stable. */

#define KEY_SHIFT (4 * (int)sizeof(Entry))
#define DIGIT(entry, place) ((uint8_t)((uint64_t)((entry) >> KEY_SHIFT) >> 8 * (place)))

static void WIDTH(insertion_sort)(Entry *entries, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        const Entry entry = entries[i];
        int64_t at = i;
        for (; at > 0 && entries[at - 1] > entry; at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

/* The entries must be in the order of their positions. Returns whichever array has the result. */
static Entry *WIDTH(sort)(Entry *entries, Entry *spare, int64_t count, int digits)
{
    if (count <= FEW_PER_DIGIT * digits) {
        WIDTH(insertion_sort)(entries, count);
        return entries;
    }
    for (int place = 0; place < digits; place++) {
        int64_t starts[RADIX] = {0};
        for (int64_t i = 0; i < count; i++)
            starts[DIGIT(entries[i], place)]++;
        if (starts[DIGIT(entries[0], place)] == count)
            continue;
        for (int64_t digit = 0, start = 0; digit < RADIX; digit++) {
            const int64_t tally = starts[digit];
            starts[digit] = start;
            start += tally;
        }
        for (int64_t i = 0; i < count; i++) {
            const Entry entry = entries[i];
            spare[starts[DIGIT(entry, place)]++] = entry;
        }
        Entry *sorted = spare;
        spare = entries;
        entries = sorted;
    }
    return entries;
}

/* Narrows the candidates digit by digit, from the top, and leaves the entries as they are. */
static Entry WIDTH(select)(const Entry *entries, Entry *spare, int64_t count, int64_t rank,
                           int digits)
{
    for (int place = digits - 1; place >= 0; place--) {
        if (count <= FEW_PER_DIGIT) {
            memmove(spare, entries, (size_t)count * sizeof(Entry));
            WIDTH(insertion_sort)(spare, count);
            return spare[rank];
        }
        int64_t tallies[RADIX] = {0};
        for (int64_t i = 0; i < count; i++)
            tallies[DIGIT(entries[i], place)]++;
        int digit = 0;
        for (; rank >= tallies[digit]; digit++)
            rank -= tallies[digit];
        int64_t kept = 0;
        for (int64_t i = 0; i < count; i++) {
            const Entry entry = entries[i];
            spare[kept] = entry;
            kept += DIGIT(entry, place) == digit;
        }
        entries = spare;
        count = kept;
    }
    return entries[rank];
}

/* Keeps the first `wanted` in the order of their positions, and returns the last of them by key. */
static Entry WIDTH(cut)(Entry *entries, Entry *spare, int64_t count, int64_t wanted, int digits)
{
    const Entry bound = WIDTH(select)(entries, spare, count, wanted - 1, digits);
    for (int64_t i = 0, kept = 0; kept < wanted; i++) {
        const Entry entry = entries[i];
        entries[kept] = entry;
        kept += entry <= bound;
    }
    return bound;
}

/* Reads the line into entries, and returns how many. Whenever they fill the scratch it cuts them
 * down, and from then on it passes over elements that cannot be among the first `wanted`. */
ALWAYS_INLINE int64_t WIDTH(load_sized)(const Line *given, Entry *entries, int64_t wanted, int size)
{
    const Line line = *given;
    const int64_t capacity = capacity_for(line.length, wanted);
    const uint64_t flip = line.descends ? line.format.highest : 0;
    Entry bound = ~(Entry)0;
    int64_t count = 0;
    for (int64_t i = 0; i < line.length; i++) {
        const uint64_t key = key_at(&line.format, line.first + i * line.step, size) ^ flip;
        const Entry entry = (Entry)key << KEY_SHIFT | (Entry)i;
        if (entry > bound)
            continue;
        if (count == capacity) {
            bound = WIDTH(cut)(entries, entries + capacity, count, wanted, size);
            count = wanted;
        }
        entries[count++] = entry;
    }
    return count;
}

static int64_t WIDTH(load)(const Line *line, Entry *entries, int64_t wanted)
{
    return WITH_CONSTANT_SIZE(line->format.size, WIDTH(load_sized), line, entries, wanted);
}

static int64_t WIDTH(position)(Entry entry)
{
    return (int64_t)(entry << KEY_SHIFT >> KEY_SHIFT);
}

static const int64_t *WIDTH(first)(const Line *line, int64_t wanted, Entry *entries)
{
    Entry *spare = entries + capacity_for(line->length, wanted);
    const int64_t count = WIDTH(load)(line, entries, wanted);
    if (count > wanted)
        WIDTH(cut)(entries, spare, count, wanted, line->format.size);
    Entry *sorted = WIDTH(sort)(entries, spare, wanted, line->format.size);
    int64_t *positions = (int64_t *)sorted;
    for (int64_t i = 0; i < wanted; i++)
        positions[i] = WIDTH(position)(sorted[i]);
    return positions;
}

static int64_t WIDTH(nth)(const Line *line, int64_t rank, Entry *entries)
{
    Entry *spare = entries + capacity_for(line->length, rank + 1);
    const int64_t count = WIDTH(load)(line, entries, rank + 1);
    return WIDTH(position)(WIDTH(select)(entries, spare, count, rank, line->format.size));
}

#undef KEY_SHIFT
#undef DIGIT
#undef Entry
#undef WIDTH
