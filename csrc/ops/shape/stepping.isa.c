#include "ops/shape/stepping.h"

#include "common/walk.h"
#include "engine/runs.h"

/* `stride` counts elements. It is a constant, and so is `length` where rows are very short. */
ALWAYS_INLINE void copy_rows(const SteppedRows *given, int64_t length, int64_t pitch,
                             int64_t stride, int size)
{
    const SteppedRows rows = *given;
#define COPY_AS(Type)                                                                              \
    EACH(row, rows.count)                                                                          \
    {                                                                                              \
        typedef Type Element __attribute__((aligned(sizeof(Type) < 4 ? sizeof(Type) : 4)));        \
        Element *restrict to = (Element *)rows.to + row * length;                                  \
        const Element *restrict from = (const Element *)(rows.from + row * pitch);                 \
        const Element first = *from;                                                               \
        EACH(i, length) to[i] = stride == 0 ? first : from[i * stride];                            \
    }
    if (size == 1)
        COPY_AS(uint8_t)
    else if (size == 2)
        COPY_AS(uint16_t)
    else if (size == 4)
        COPY_AS(uint32_t)
    else if (size == 8)
        COPY_AS(uint64_t)
}

ALWAYS_INLINE void copy_sized(const SteppedRows *rows, int size)
{
    const bool interleaves = rows->step == 0 && rows->pitch == size;
    if (size > 8 || (rows->step != 0 && rows->step != -size && rows->step != 2 * size))
        for (int64_t row = 0; row < rows->count; row++)
            copy_run(rows->to + row * rows->length * size, size, rows->from + row * rows->pitch,
                     rows->step, rows->length, size);
    else if (interleaves && rows->length == 2)
        copy_rows(rows, 2, size, 0, size);
    else if (interleaves && rows->length == 3)
        copy_rows(rows, 3, size, 0, size);
    else if (interleaves && rows->length == 4)
        copy_rows(rows, 4, size, 0, size);
    else if (rows->step == 0)
        copy_rows(rows, rows->length, rows->pitch, 0, size);
    else if (rows->step < 0)
        copy_rows(rows, rows->length, rows->pitch, -1, size);
    else
        copy_rows(rows, rows->length, rows->pitch, 2, size);
}

static void copy(const SteppedRows *rows, int size)
{
    WITH_CONSTANT_SIZE(size, copy_sized, rows);
}

const Stepper ISA_SYMBOL(stepper) = {copy};
