/* A 16-bit function of one input has few enough results to look them up. */
#include <stdatomic.h>

#include "engine/map_program.h"

enum { TABLE_SIZE = 1 << 16, WORTH_A_TABLE = 1 << 12 };

typedef struct Table {
    struct Table *next;
    MapLoop *loop;
    aclDataType dtype;
    uint16_t results[TABLE_SIZE];
} Table;

/* Planners run on many threads at once. A table joins the list when it is whole, and never changes
 * or leaves. Threads that miss the same table at the same moment each add one, with equal bytes. */
static _Atomic(Table *) tables;

/* Runs the program's own loop and conversions, so that a small job without the table gets the same
 * bytes. map_range would do that too, but needs more stack than a planner may use. */
static void fill_table(Table *table, const MapProgram *program)
{
    enum { COUNT = 4 * BLOCK };
    const Conversion *store = &program->conversions[0];
    const Conversion *load = &program->conversions[1];
    _Alignas(CACHE_LINE) double arguments[COUNT];
    _Alignas(CACHE_LINE) double results[COUNT];
    for (int first = 0; first < TABLE_SIZE; first += COUNT) {
        uint16_t *entries = table->results + first;
        for (int i = 0; i < COUNT; i++)
            entries[i] = (uint16_t)(first + i);
        if (load->count > 0)
            conversion_apply(load, arguments, entries, COUNT);
        const void *inputs[MAX_MAP_INPUTS] = {load->count > 0 ? (void *)arguments : entries};
        program->loop(store->count > 0 ? (void *)results : entries, inputs, COUNT);
        if (store->count > 0)
            conversion_apply(store, entries, results, COUNT);
    }
}

static Table *add_table(const MapProgram *program, aclDataType dtype)
{
    Table *table = shim_realloc_permanent(NULL, sizeof *table);
    if (!table)
        return NULL;
    table->loop = program->loop;
    table->dtype = dtype;
    fill_table(table, program);
    table->next = tables;
    while (!atomic_compare_exchange_weak(&tables, &table->next, table))
        continue;
    return table;
}

bool map_use_table(MapProgram *program, aclDataType dtype, int64_t count)
{
    const Table *table = tables;
    while (table && (table->loop != program->loop || table->dtype != dtype))
        table = table->next;
    if (!table && count < WORTH_A_TABLE)
        return true;
    if (!table)
        table = add_table(program, dtype);
    if (!table)
        return false;
    program->table = table->results;
    for (int operand = 0; operand < 2; operand++) {
        program->conversions[operand].count = 0;
        program->compute_sizes[operand] = 2;
    }
    return true;
}
