/* Attributes of the masked vector instructions, which aclnn_shim/vector.h declares. */
#ifndef ACLNN_SHIM_VECTOR_TYPES_H
#define ACLNN_SHIM_VECTOR_TYPES_H

/* Both forms select lanes within every 256-byte repeat. */
typedef enum {
    ACLSHIM_MASK_BITS = 0,  /* bit i of mask is lane i; maskHigh has lanes 64 to 127 */
    ACLSHIM_MASK_COUNT = 1, /* the first `mask` lanes; maskHigh is 0 */
} aclshimMaskMode;

typedef enum {
    ACLSHIM_CAST_NONE = 0,  /* as RINT between floating types; refused into an integer */
    ACLSHIM_CAST_RINT = 1,  /* to nearest, ties to even */
    ACLSHIM_CAST_FLOOR = 2, /* down */
    ACLSHIM_CAST_CEIL = 3,  /* up */
    ACLSHIM_CAST_ROUND = 4, /* to nearest, ties away from zero */
    ACLSHIM_CAST_TRUNC = 5, /* towards zero */
} aclshimRoundMode;

#endif
