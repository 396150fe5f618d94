#include "ops/shape/progression.h"

static void wholes(uint64_t *to, uint64_t first, uint64_t step, int count)
{
    for (int i = 0; i < count; i++, first += step)
        to[i] = first;
}

static void reals(double *to, double origin, double position, double step, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = origin + (position + i) * step;
}

const Progression ISA_SYMBOL(progression) = {wholes, reals};
