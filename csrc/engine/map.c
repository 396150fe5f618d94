#include "engine/map.h"

#include "engine/cursor.h"

enum { TABLE_SIZE = 1 << 16, WORTH_A_TABLE = 1 << 12 };

/* One operand as a loop meets it. */
typedef struct {
    Cursor cursor;
    int size;
    bool is_uniform; /* one value throughout, which its tile already holds */
    Tile tile;
} Lane;

static void start_lane(Lane *lane, const Job *job, int operand, int64_t begin, int64_t count)
{
    const MapProgram *program = job->params;
    cursor_start(&lane->cursor, &job->operands[operand], &program->conversions[operand], begin);
    lane->size = program->lane_sizes[operand];
    lane->is_uniform = operand > 0 && lane->cursor.walk.rank == 1 && !lane->cursor.walk.steps[0];
    if (lane->is_uniform) {
        cursor_read(&lane->cursor, &lane->tile, lane->size, 1);
        copy_run(lane->tile.bytes + lane->size, lane->size, lane->tile.bytes, 0,
                 min_i64(TILE, (int64_t)round_up((size_t)count, BLOCK)) - 1, lane->size);
    }
}

static bool is_direct(const Lane *lane, int64_t count)
{
    return count % BLOCK == 0 && cursor_direct_run(&lane->cursor) >= count;
}

static const void *read_lane(Lane *lane, int64_t count)
{
    if (lane->is_uniform)
        return &lane->tile;
    if (is_direct(lane, count))
        return walk_take(&lane->cursor.walk, count);
    cursor_read(&lane->cursor, &lane->tile, lane->size, count);
    if (count % BLOCK != 0)
        memset(lane->tile.bytes + count * lane->size, 0,
               (size_t)((BLOCK - count % BLOCK) * lane->size));
    return &lane->tile;
}

/* As many whole blocks as every operand has in place, or else a tile. */
static int64_t next_count(const Lane *lanes, int lane_count, int64_t left)
{
    int64_t direct = left;
    for (int i = 0; i < lane_count; i++)
        direct = min_i64(direct, cursor_direct_run(&lanes[i].cursor));
    return direct >= TILE ? direct - direct % BLOCK : min_i64(left, TILE);
}

static void look_up(const uint16_t *table, uint16_t *out, const uint16_t *in, int64_t count)
{
    typedef uint16_t Eight __attribute__((vector_size(16), aligned(2))); /* one store for all */
    for (const uint16_t *end = in + count; in < end; in += 8, out += 8)  /* a tile has the room */
        *(Eight *)out = (Eight){table[in[0]], table[in[1]], table[in[2]], table[in[3]],
                                table[in[4]], table[in[5]], table[in[6]], table[in[7]]};
}

static void map_range(const Job *job, int64_t begin, int64_t end)
{
    const MapProgram *program = job->params;
    const int lane_count = 1 + program->input_count;
    Lane lanes[1 + MAX_MAP_INPUTS];
    Lane *out = &lanes[0];
    start_lane(out, job, 0, begin, end - begin);
    for (int i = 1; i < lane_count; i++)
        start_lane(&lanes[i], job, i, begin, end - begin);

    for (int64_t left = end - begin, count = 0; left > 0; left -= count) {
        count = next_count(lanes, lane_count, left);
        const void *inputs[MAX_MAP_INPUTS] = {0};
        for (int i = 1; i < lane_count; i++)
            inputs[i - 1] = read_lane(&lanes[i], count);
        const bool in_place = is_direct(out, count);
        void *target = in_place ? walk_take(&out->cursor.walk, count) : out->tile.bytes;
        if (program->table)
            look_up(program->table, target, inputs[0], count);
        else
            program->loop(target, inputs, count);
        if (!in_place)
            cursor_write(&out->cursor, target, out->size, count);
    }
}

/* With no loop in between, the input converts straight into the output. */
static void convert_range(const Job *job, int64_t begin, int64_t end)
{
    const MapProgram *program = job->params;
    Walk out;
    Cursor in;
    walk_start(&out, &job->operands[0], begin);
    cursor_start(&in, &job->operands[1], &program->conversions[1], begin);
    if (in.conversion->count == 0) {
        walk_copy(&out, &in.walk, end - begin);
        return;
    }
    for (int64_t left = end - begin, count = 0; left > 0; left -= count) {
        count = min_i64(left, walk_dense_run(&out));
        if (count >= BLOCK) {
            cursor_read(&in, walk_take(&out, count), out.size, count);
        } else {
            Tile tile;
            count = min_i64(left, TILE);
            cursor_read(&in, &tile, out.size, count);
            walk_write(&out, &tile, count);
        }
    }
}

void map_run(const Job *job)
{
    const MapProgram *program = job->params;
    parallel_for(job, tensor_count(&job->operands[0]), PARALLEL_GRAIN,
                 program->loop ? map_range : convert_range);
}

typedef struct Table {
    struct Table *next;
    MapLoop *loop;
    aclDataType dtype;
    uint16_t results[TABLE_SIZE];
} Table;

/* Runs the program itself, so that a small job without the table gets the same bytes. */
static void fill_table(Table *table, const MapProgram *program)
{
    for (int i = 0; i < TABLE_SIZE; i++)
        table->results[i] = (uint16_t)i;
    const Tensor all = {.data = (char *)table->results,
                        .dtype = table->dtype,
                        .shape = {1, {TABLE_SIZE}},
                        .strides = {1}};
    map_range(&(Job){.operands = (Tensor[]){all, all}, .params = program}, 0, TABLE_SIZE);
}

bool map_use_table(MapProgram *program, aclDataType dtype, int64_t count)
{
    static Table *tables;
    Table *table = tables;
    while (table && (table->loop != program->loop || table->dtype != dtype))
        table = table->next;
    if (!table && count < WORTH_A_TABLE)
        return true;
    if (!table) {
        table = shim_realloc_permanent(NULL, sizeof *table);
        if (!table)
            return false;
        table->next = tables;
        table->loop = program->loop;
        table->dtype = dtype;
        fill_table(table, program);
        tables = table;
    }
    program->table = table->results;
    for (int operand = 0; operand < 2; operand++) {
        program->conversions[operand].count = 0;
        program->lane_sizes[operand] = 2;
    }
    return true;
}
