#include "engine/convert.h"

#include "engine/isa.h"

ISA_DECLARE(ConverterTable, converters);

Filler *pick_filler(void)
{
    return ISA_PICK(converters)->fill;
}

void conversion_append(Conversion *conversion, aclDataType from, aclDataType to)
{
    if (from == to)
        return;
    const ConverterTable *table = ISA_PICK(converters);
    if (!table->direct[from][to]) {
        conversion->stages[conversion->count++] = table->direct[from][table->wider[from]];
        from = table->wider[from];
    }
    conversion->stages[conversion->count++] = table->direct[from][to];
}

void conversion_apply_stages(const Conversion *conversion, void *to, const void *from,
                             int64_t count)
{
    Tile between[2];
    const int last = conversion->count - 1;
    for (int stage = 0; stage < last; stage++) {
        conversion->stages[stage](&between[stage % 2], from, count);
        from = &between[stage % 2];
    }
    conversion->stages[last](to, from, count);
}
