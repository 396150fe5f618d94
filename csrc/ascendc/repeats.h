/* How a vector instruction walks its operands: repeat by repeat, under a mask. */
#pragma once

#include "ascendc/core.h"
#include "ascendc/elements.h"
#include "common/lanes.h"

enum { MAX_REPEATS = 255, MAX_OPERANDS = 4, MAX_ELEMENTS = 1 << 30 };

typedef struct {
    LaneMask mask;
    int64_t repeats;
    int64_t elements; /* in all repeats together, or -1 if each has the whole mask */
    int operand_count;
    aclshimVector operands[MAX_OPERANDS]; /* the target first */
} Instruction;

/* The operands before `first_strided` are the caller's to place, and do not decide the lanes. */
Instruction instruction_open(Core *core, const aclshimVector *operands, int count,
                             int first_strided, const aclshimMask *mask);

static inline LaneMask mask_of_repeat(const Instruction *instruction, int64_t repeat)
{
    const int lanes = instruction->mask.lanes;
    return instruction->elements < 0 ? instruction->mask
                                     : mask_of_first(lanes, instruction->elements - repeat * lanes);
}

/* One more than the last lane that it selects. */
static inline int mask_extent(const LaneMask *mask)
{
    return mask->bits[1]   ? 128 - __builtin_clzll(mask->bits[1])
           : mask->bits[0] ? 64 - __builtin_clzll(mask->bits[0])
                           : 0;
}

/* An operand's lanes, side by side. */
typedef struct {
    _Alignas(CACHE_LINE) uint8_t bytes[REPEAT_BYTES];
    uint8_t marks[REPEAT_BYTES];
} Repeat;

static inline Span span_of(Repeat *repeat)
{
    return (Span){repeat->bytes, repeat->marks};
}

void repeat_load(Core *core, const aclshimVector *from, int64_t repeat, const LaneMask *mask,
                 Repeat *lanes);
void repeat_store(Core *core, const aclshimVector *to, int64_t repeat, const LaneMask *mask,
                  Repeat *lanes);

typedef struct {
    /* On up to CHUNK elements. The target is one of the sources exactly, or apart from all. */
    void (*compute)(const Instruction *instruction, int code, void *target,
                    const void *const *sources, int64_t count);
    int code;
    bool is_bytewise; /* a byte of the result depends only on the bytes in the same place */
} LaneFunction;

void instruction_map(Core *core, const Instruction *instruction, const LaneFunction *function);

/* Objects to a dtype outside the set, on any chip but the 950, of which too little is known. */
void require_dtype(Core *core, aclDataType dtype, DtypeSet supported);

#define DTYPE_BIT(name) ACLSHIM_DTYPE_BIT(ACL_##name)
#define VECTOR_REALS (DTYPE_BIT(FLOAT16) | DTYPE_BIT(FLOAT))
#define VECTOR_NUMBERS (VECTOR_REALS | DTYPE_BIT(INT16) | DTYPE_BIT(INT32))
