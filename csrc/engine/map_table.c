/* A 16-bit function of one input has few enough results to look them up. */
#include "engine/map_program.h"

enum { TABLE_SIZE = 1 << 16, WORTH_A_TABLE = 1 << 12 };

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
    map_range(program, (Tensor[]){all, all}, 0, TABLE_SIZE, false);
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
        program->compute_sizes[operand] = 2;
    }
    return true;
}
