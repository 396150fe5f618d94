#include "engine/cursor.h"
#include "engine/map_program.h"
#include "engine/nontemporal.h"

/* A shorter row is cheaper gathered with its neighbours than given a call of its own. */
enum { LONG_ROW = 2 * BLOCK };

/* One operand as a loop meets it. */
typedef struct {
    Cursor cursor;
    int size;
    int period; /* if not 0, the input repeats after so many elements, and its tile holds them */
    int phase;
    bool is_single; /* the loop reads just one element */
    Tile tile;
} TileBuffer;

/* The length of the one value or short row that an input repeats, or 0. */
static int period_of(const Walk *walk, int size, int64_t count, int64_t span)
{
    if (walk->rank > 2 || walk->steps[walk->rank - 1] != 0)
        return 0;
    if (walk->rank == 1)
        return 1;
    const int64_t row = walk->dims[0];
    return 4 * row <= count && (row + span) * size <= (int64_t)sizeof(Tile) ? (int)row : 0;
}

static void hold_periods(TileBuffer *buffer, int64_t needed)
{
    char *tile = buffer->tile.bytes;
    const int64_t size = buffer->size;
    cursor_read(&buffer->cursor, tile, buffer->size, buffer->period);
    buffer->phase = 0;
    if (buffer->period == 1)
        copy_run(tile + size, size, tile, 0, needed - 1, buffer->size);
    else
        for (int64_t held = buffer->period; held < needed; held *= 2)
            memcpy(tile + held * size, tile, (size_t)(min_i64(held, needed - held) * size));
}

static bool is_direct(const TileBuffer *buffer, int64_t count)
{
    return count % BLOCK == 0 && cursor_direct_run(&buffer->cursor) >= count;
}

/* The hardware does not follow short rows that lie far apart. */
ALWAYS_INLINE void fetch_later_tile(const Walk *walk, int64_t count, bool fetches_long_rows)
{
    enum { SHORT_ROW = 2048, FAR_APART = 4096, LEAD = 2048 };
    const int64_t row = walk->dims[0] * walk->size;
    int64_t lead = LEAD;
    if (count > 2 * TILE || walk->steps[0] != walk->size)
        return;
    if (row <= SHORT_ROW && walk->rank > 1 && walk->steps[1] >= FAR_APART)
        lead = 4 * walk->steps[1];
    else if (row < NONTEMPORAL_SIZE || !fetches_long_rows)
        return;
    for (int64_t at = 0; at < min_i64(count * walk->size, row); at += CACHE_LINE)
        __builtin_prefetch(walk->at + lead + at);
}

static const void *read_tile(TileBuffer *buffer, int64_t count, bool fetches_long_rows)
{
    if (buffer->period) {
        const char *values = buffer->tile.bytes + (int64_t)buffer->phase * buffer->size;
        if (buffer->period > 1)
            buffer->phase = (buffer->phase + (int)count) % buffer->period;
        return values;
    }
    if (buffer->is_single) {
        const void *value = walk_take(&buffer->cursor.walk, count);
        if (buffer->cursor.conversion->count == 0)
            return value;
        conversion_apply(buffer->cursor.conversion, &buffer->tile, value, 1);
        return &buffer->tile;
    }
    fetch_later_tile(&buffer->cursor.walk, count, fetches_long_rows);
    if (is_direct(buffer, count))
        return walk_take(&buffer->cursor.walk, count);
    if (count % BLOCK != 0)
        memset(buffer->tile.bytes + count * buffer->size, 0,
               (size_t)((BLOCK - count % BLOCK) * buffer->size));
    cursor_read(&buffer->cursor, &buffer->tile, buffer->size, count);
    return &buffer->tile;
}

static void write_tile(TileBuffer *buffer, const void *values, int64_t count, bool is_nontemporal)
{
    Cursor *cursor = &buffer->cursor;
    if (!is_nontemporal || !walk_dense_run(&cursor->walk)) {
        cursor_write(cursor, values, buffer->size, count);
        return;
    }
    Tile converted;
    if (cursor->conversion->count > 0) {
        conversion_apply(cursor->conversion, &converted, values, count);
        values = &converted;
    }
    Walk *walk = &cursor->walk;
    for (int64_t done = 0, run = 0; done < count; done += run) {
        run = min_i64(count - done, walk_left_in_row(walk));
        nontemporal_copy(walk_take(walk, run), (const char *)values + done * walk->size,
                         (size_t)(run * walk->size));
    }
}

/* Whole blocks up to the end of the nearest long row, so that it can be used where it lies. One
 * block then crosses that end. */
static int64_t next_count(const TileBuffer *buffers, int buffer_count, int64_t most, int64_t span)
{
    int64_t count = most;
    for (int i = 0; i < buffer_count; i++) {
        const Walk *walk = &buffers[i].cursor.walk;
        if (!buffers[i].period && walk->dims[0] >= LONG_ROW)
            count = min_i64(count, walk_left_in_row(walk));
    }
    return count < BLOCK                   ? min_i64(most, BLOCK)
           : most <= span && count == most ? most
                                           : count - count % BLOCK;
}

static bool needs_tile(const TileBuffer *buffer)
{
    const Walk *walk = &buffer->cursor.walk;
    return !buffer->is_single &&
           (buffer->period || !cursor_direct_run(&buffer->cursor) || walk->dims[0] < LONG_ROW);
}

static void look_up(const uint16_t *table, uint16_t *out, const uint16_t *in, int64_t count)
{
    typedef uint16_t Eight __attribute__((vector_size(16), aligned(2))); /* one store for all */
    for (const uint16_t *end = in + count; in < end; in += 8, out += 8) /* a tile is large enough */
        *(Eight *)out = (Eight){table[in[0]], table[in[1]], table[in[2]], table[in[3]],
                                table[in[4]], table[in[5]], table[in[6]], table[in[7]]};
}

/* The elements of a tile. Longer ones save calls where the output needs no conversion, but one that
 * is stored non-temporally should be no more than 2 KiB. */
static int64_t span_of(const MapProgram *program, bool is_nontemporal)
{
    bool is_long =
        program->conversions[0].count == 0 && program->compute_sizes[0] <= (is_nontemporal ? 2 : 4);
    for (int i = 1; i <= program->input_count; i++)
        is_long &= program->compute_sizes[i] <= 4;
    return is_long ? 2 * TILE : TILE;
}

static void run_loop(const MapProgram *program, TileBuffer *buffers, int64_t left, int64_t span,
                     bool is_nontemporal)
{
    const int buffer_count = 1 + program->input_count;
    TileBuffer *out = &buffers[0];
    for (TileBuffer *buffer = out + 1; buffer < buffers + buffer_count; buffer++)
        if (buffer->period && buffer->is_single)
            hold_periods(buffer, 1);
        else if (buffer->period)
            hold_periods(
                buffer, min_i64(buffer->period - 1 + span, (int64_t)round_up((size_t)left, BLOCK)));
    int64_t most = is_nontemporal ? span : left;
    for (int i = 0; i < buffer_count && most > span; i++)
        most = needs_tile(&buffers[i]) ? span : most;
    const void *inputs[MAX_MAP_INPUTS] = {0};
    for (int64_t count = 0; left > 0; left -= count) {
        count = left <= BLOCK ? left : next_count(buffers, buffer_count, min_i64(left, most), span);
        for (int i = 1; i < buffer_count; i++)
            inputs[i - 1] = read_tile(&buffers[i], count, program->fetches_long_rows);
        if (!program->loop) {
            write_tile(out, inputs[0], count, is_nontemporal);
            continue;
        }
        const bool in_place = !is_nontemporal && is_direct(out, count);
        void *target = in_place ? walk_take(&out->cursor.walk, count) : out->tile.bytes;
        if (program->table)
            look_up(program->table, target, inputs[0], count);
        else
            program->loop(target, inputs, count);
        if (!in_place)
            write_tile(out, target, count, is_nontemporal);
    }
}

/* One value, into long dense rows. */
static void fill(Filler *filler, Walk *out, TileBuffer *in, int64_t left)
{
    hold_periods(in, CACHE_LINE / in->size);
    for (int64_t run = 0; left > 0; left -= run) {
        run = min_i64(left, walk_left_in_row(out));
        filler(walk_take(out, run), &in->tile, run * in->size);
    }
}

/* Any other fill, or a copy of one row to many. */
static void repeat(TileBuffer *out, TileBuffer *in, int64_t left, bool is_nontemporal)
{
    const int64_t capacity = (int64_t)sizeof(Tile) / in->size;
    const int64_t held = min_i64(left, capacity - capacity % in->period);
    hold_periods(in, held);
    for (; left > 0; left -= held)
        write_tile(out, &in->tile, min_i64(left, held), is_nontemporal);
}

/* With no loop in between, the input converts straight into the output. */
static void convert(TileBuffer *out, Cursor *in, int64_t left)
{
    Walk *walk = &out->cursor.walk;
    if (in->conversion->count == 0) {
        walk_copy(walk, &in->walk, left);
        return;
    }
    for (int64_t count = 0; left > 0; left -= count) {
        count = min_i64(left, walk_dense_run(walk));
        if (count >= BLOCK) {
            cursor_read(in, walk_take(walk, count), walk->size, count);
        } else {
            count = min_i64(left, TILE);
            cursor_read(in, &out->tile, walk->size, count);
            walk_write(walk, &out->tile, count);
        }
    }
}

void map_range(const MapProgram *program, const Tensor *operands, int64_t begin, int64_t end,
               bool is_nontemporal)
{
    const int64_t count = end - begin;
    const int64_t span = span_of(program, is_nontemporal);
    TileBuffer buffers[1 + MAX_MAP_INPUTS];
    int i = 0;
    do {
        TileBuffer *buffer = &buffers[i];
        cursor_start(&buffer->cursor, &operands[i], &program->conversions[i], begin);
        buffer->size = program->compute_sizes[i];
        buffer->period = i > 0 ? period_of(&buffer->cursor.walk, buffer->size, count, span) : 0;
        buffer->is_single = i > 0 && program->single_inputs >> (i - 1) & 1U;
    } while (++i <= program->input_count);
    if (!program->loop && buffers[1].period == 1 && !is_nontemporal && !needs_tile(&buffers[0]))
        fill(program->fill, &buffers[0].cursor.walk, &buffers[1], count);
    else if (!program->loop && buffers[1].period)
        repeat(&buffers[0], &buffers[1], count, is_nontemporal);
    else if (program->loop || is_nontemporal)
        run_loop(program, buffers, count, span, is_nontemporal);
    else
        convert(&buffers[0], &buffers[1].cursor, count);
    if (is_nontemporal)
        nontemporal_fence();
}

bool map_is_nontemporal(const MapProgram *program, const Tensor *operands)
{
    if (tensor_count(operands) * dtype_size(operands->dtype) < NONTEMPORAL_SIZE)
        return false;
    Walk out;
    walk_start(&out, operands, 0);
    if (walk_dense_run(&out) * out.size < SHORTEST_NONTEMPORAL_RUN)
        return false;
    for (int i = 1; i <= program->input_count; i++)
        if (operands[i].data == operands->data)
            return false;
    return true;
}

static void run_piece(const Job *job, int64_t begin, int64_t end)
{
    map_range(job->params, job->operands, begin, end,
              map_is_nontemporal(job->params, job->operands));
}

/* Setting up cursors would take longer than so few elements do. */
static void run_plain_block(const MapProgram *program, const Tensor *operands, int64_t count)
{
    _Alignas(CACHE_LINE) char blocks[1 + MAX_MAP_INPUTS][BLOCK * sizeof(double[2])];
    const void *inputs[MAX_MAP_INPUTS] = {0};
    for (int i = 1; i <= program->input_count; i++) {
        const size_t size = (size_t)program->compute_sizes[i];
        memset(blocks[i], 0, BLOCK * size);
        inputs[i - 1] = memcpy(blocks[i], operands[i].data, (size_t)count * size);
    }
    program->loop(blocks[0], inputs, count);
    memcpy(operands->data, blocks[0], (size_t)(count * program->compute_sizes[0]));
}

void map_run(const Job *job)
{
    const MapProgram *program = job->params;
    const int64_t count = tensor_count(job->operands);
    if (count <= BLOCK && program->is_plain)
        run_plain_block(program, job->operands, count);
    else if (count <= BLOCK)
        map_range(job->params, job->operands, 0, count, false);
    else if (!map_has_crossed_input(job) || !map_run_in_panels(job))
        parallel_for(job, count, PARALLEL_GRAIN, run_piece);
}
