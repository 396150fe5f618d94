/* The engine behind every reduction. The order in which it combines elements is fixed when the
 * step is planned, so a result does not depend on the threads. */
#pragma once

#include "engine/convert.h"
#include "executor/job.h"

/* What is made of the elements x of a group. Some need a reference value r for each group. */
typedef enum {
    REDUCE_SUM,
    REDUCE_PRODUCT,
    REDUCE_MAX, /* NaN wins, in MIN and the ABS forms too */
    REDUCE_MIN,
    /* The minimum and then the maximum, as the bytes of one INT64. They are FLOAT for floats, and
     * else INT32, which must hold the input. */
    REDUCE_RANGE,
    REDUCE_ANY,
    REDUCE_ALL,
    /* Positions. The ARG forms are for FLOAT and the 16-bit floats. */
    REDUCE_FIRST_MATCH, /* of the first x that equals r or is NaN */
    REDUCE_ARGMAX,
    REDUCE_ARGMIN,
    /* These compute in floats, whatever the input. */
    REDUCE_NANSUM,
    REDUCE_NONZERO_COUNT,
    REDUCE_ABS_SUM,
    REDUCE_ABS_MAX,
    REDUCE_ABS_MIN,
    REDUCE_SQUARE_SUM, /* of x - r, where r may be left out */
    REDUCE_POWER_SUM,  /* of (|x| / r) ^ exponent */
    REDUCE_EXP_SUM,    /* of e ^ (x - r), where r is the maximum */
    REDUCE_KIND_COUNT,
} ReduceKind;

/* `depth` rows of `count` dense elements. */
typedef struct {
    const char *first;
    int64_t step; /* in bytes */
    int64_t depth;
    int64_t count;
    const void *references; /* one for each state */
    int64_t position;       /* of the first element in its group */
    double exponent;
    const void *fresh; /* for `along`: BLOCK states that are just started */
} Fold;

static inline const void *fold_row(const Fold *fold, int64_t row)
{
    return fold->first + row * fold->step;
}

enum {
    MAX_STATE_SIZE = 32,
    MAX_GROUPS = 1024, /* that are reduced together */
    MAX_DEPTH = 1 << 14,
    MAX_ALONG_BYTES = 16384, /* in a row for `along` */
    FUSED_ROWS = 4,          /* taken in one go, which spares loading and storing the states */
};

/* One kind of reduction, for one dtype of elements. A state is the result so far. */
typedef struct {
    void (*start)(void *states, int64_t count);
    void (*along)(void *states, const Fold *fold);  /* each row goes into its own state */
    void (*across)(void *states, const Fold *fold); /* each column goes into its own */
    void (*merge)(void *states, const void *others, int64_t count);
    int state_size; /* if twice that of a result, each double in it is Compensated */
    aclDataType result;
    aclDataType reference;
    bool takes_short_rows;                       /* `along` costs little to start */
    void (*settle)(void *states, int64_t count); /* if set, turns states into results */
} Reducer;

typedef enum {
    COMPUTE_BOOL,
    COMPUTE_INT32,
    COMPUTE_INT64,
    COMPUTE_FLOAT,
    COMPUTE_DOUBLE,
    COMPUTE_COMPLEX,
    COMPUTE_FLOAT16, /* these two may stand in for FLOAT, with the same states */
    COMPUTE_BF16,
    COMPUTE_WRAPPED, /* it may stand in for INT32, if only 32 bits of the result are kept */
    COMPUTE_TYPE_COUNT,
} ComputeType;

typedef struct {
    const Reducer *reducers[REDUCE_KIND_COUNT][COMPUTE_TYPE_COUNT];
} ReducerTable;

/* The last touch to a real result, while it is still a double. */
typedef double ReduceFinish(double result, double reference, double exponent);

/* The params of reduce_run. */
typedef struct {
    const Reducer *reducer;
    int compute_size;
    bool is_across; /* it moves through many groups at once, which lie side by side */
    int64_t splits; /* parts that a group is cut into, so that threads can share few groups */
    bool has_reference;
    bool divides;
    double divisor;
    double exponent;
    ReduceFinish *finish;
    Conversion load;
    Conversion load_reference;
    Conversion store;
} ReduceProgram;

/* The input has the output's axes, and then the reduced ones. The references are shaped like the
 * output, and the partial states are bytes. Those not needed are empty. */
enum { REDUCE_OUT, REDUCE_IN, REDUCE_REFERENCES, REDUCE_PARTIALS };

void reduce_run(const Job *job);
