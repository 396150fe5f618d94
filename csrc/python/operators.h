/* The operators, as the extension module calls them. The build generates the table. */
#pragma once

#include "acl/acl.h"
#include "aclnn/acl_meta.h"
#include "common/support.h"

enum { MAX_PARAMS = 64 };

typedef enum {
    KIND_TENSOR,
    KIND_SCALAR,
    KIND_TENSOR_LIST,
    KIND_SCALAR_LIST,
    KIND_INT_ARRAY,
    KIND_FLOAT_ARRAY,
    KIND_BOOL_ARRAY,
    KIND_STRING,
    KIND_DTYPE,
    KIND_INTEGER,
    KIND_UNSIGNED,
    KIND_BOOLEAN,
    KIND_REAL,
} Kind;

typedef enum { DIRECTION_IN, DIRECTION_OUT, DIRECTION_INOUT } Direction;

typedef struct {
    const char *name; /* in Python */
    const char *ctype;
    Kind kind;
    Direction direction;
    bool is_data_dependent;
    int64_t lowest, highest; /* integers between these surely fit the ctype */
} Param;

typedef union {
    void *pointer;
    int64_t integer;
    double real;
} Value;

typedef struct {
    const char *symbol;
    aclnnStatus (*plan)(const Value *values, uint64_t *workspaceSize, aclOpExecutor **executor);
    aclnnStatus (*launch)(void *workspace, uint64_t size, aclOpExecutor *executor,
                          aclrtStream stream);
    const Param *params;
    int param_count;
    int leader; /* the parameter that decides between Tensors and arrays as results, or -1 */
} Operator;

extern const Operator OPERATORS[];
extern const int OPERATOR_COUNT;
