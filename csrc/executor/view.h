/* The caller's descriptors, as the checks and the trace see them. */
#pragma once

#include "executor/operator.h"

static inline HandleKind handle_kind_of(ParamKind kind)
{
    static const HandleKind HANDLE_OF[] = {
        [PARAM_TENSOR] = HANDLE_TENSOR,           [PARAM_SCALAR] = HANDLE_SCALAR,
        [PARAM_TENSOR_LIST] = HANDLE_TENSOR_LIST, [PARAM_SCALAR_LIST] = HANDLE_SCALAR_LIST,
        [PARAM_INT_ARRAY] = HANDLE_INT_ARRAY,     [PARAM_FLOAT_ARRAY] = HANDLE_FLOAT_ARRAY,
        [PARAM_BOOL_ARRAY] = HANDLE_BOOL_ARRAY};
    return HANDLE_OF[kind];
}

static inline size_t array_item_size(ParamKind kind)
{
    return kind == PARAM_INT_ARRAY     ? sizeof(int64_t)
           : kind == PARAM_FLOAT_ARRAY ? sizeof(float)
                                       : sizeof(bool);
}

/* `tensor` is the descriptor as resolved, before any planner has changed it. */
void view_describe(View *view, const Tensor *tensor, const TensorDescriptor *descriptor);
