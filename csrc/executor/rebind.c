/* What a program can do with an executor besides running it. */
#include "api_nnopbase.h"
#include "executor/plan.h"
#include "runtime/finding.h"

static aclnnStatus executor_find(aclOpExecutor *handle, Plan **executor)
{
    return shim_descriptor_find(HANDLE_EXECUTOR, handle, "executor", (void *)executor);
}

aclnnStatus api_aclSetAclOpExecutorRepeatable(aclOpExecutor *executor)
{
    Plan *found = NULL;
    TRY(executor_find(executor, &found));
    found->repeatable = true;
    return ACLNN_SUCCESS;
}

aclnnStatus api_aclDestroyAclOpExecutor(aclOpExecutor *executor)
{
    Plan *found = NULL;
    TRY(executor_find(executor, &found));
    shim_handle_close(executor);
    found->has_handle = false;
    plan_release(found);
    return ACLNN_SUCCESS;
}

static const char *side_name(AccessMode side)
{
    return side == ACCESS_UPDATE ? "" : side == ACCESS_READ ? "input " : "output ";
}

static aclnnStatus bind(Binding *binding, const void *tensor, void *addr)
{
    TensorDescriptor *descriptor = NULL;
    TRY(shim_descriptor_find(HANDLE_TENSOR, tensor, "tensor", (void *)&descriptor));
    if (tensor != binding->tensor)
        TRY(shim_refuse((Finding){.rule = RULE_REBIND_FOREIGN, .argument = binding->view.name},
                        "tensor is not the aclTensor that phase 1 got as %s.", binding->view.name));
    binding->address = descriptor->data = addr;
    return ACLNN_SUCCESS;
}

/* With no executor only the descriptor moves. InfiniCore relies on that, before phase 1. */
static aclnnStatus move_descriptor(const void *tensor, void *addr)
{
    TensorDescriptor *descriptor = NULL;
    TRY(shim_descriptor_find(HANDLE_TENSOR, tensor, "tensor", (void *)&descriptor));
    descriptor->data = addr;
    return ACLNN_SUCCESS;
}

/* The index counts the tensors on one side. One that is changed in place is on both. */
static aclnnStatus rebind(aclOpExecutor *handle, AccessMode side, size_t index, aclTensor *tensor,
                          void *addr)
{
    REQUIRE(addr, RULE_NULL_ARGUMENT);
    if (!handle)
        return move_descriptor(tensor, addr);
    Plan *executor = NULL;
    TRY(executor_find(handle, &executor));
    size_t count = 0;
    for (int i = 0; i < executor->binding_count; i += executor->bindings[i].siblings) {
        Binding *first = &executor->bindings[i];
        const size_t siblings = first->mode & side ? (size_t)first->siblings : 0;
        if (index - count < siblings)
            return bind(first + (index - count), tensor, addr);
        count += siblings;
    }
    return shim_fail(RULE_REBIND_INDEX, "index is %zu, and the executor has %zu %stensors.", index,
                     count, side_name(side));
}

/* Here the first index counts parameters, and the second the members of that one. */
static aclnnStatus rebind_member(aclOpExecutor *handle, AccessMode side, size_t irIndex,
                                 size_t relativeIndex, aclTensorList *tensors, void *addr)
{
    REQUIRE(addr, RULE_NULL_ARGUMENT);
    Plan *executor = NULL;
    const ArrayDescriptor *list = NULL;
    if (handle)
        TRY(executor_find(handle, &executor));
    TRY(shim_descriptor_find(HANDLE_TENSOR_LIST, tensors, "tensors", (void *)&list));
    const void *const *members = (const void *const *)list->items;
    if (!handle && relativeIndex < (size_t)list->length)
        return move_descriptor(members[relativeIndex], addr);
    size_t parameters = 0;
    for (int i = 0; executor && i < executor->binding_count; i += executor->bindings[i].siblings) {
        Binding *first = &executor->bindings[i];
        if ((first->mode & side) && parameters++ == irIndex &&
            relativeIndex < (size_t)min_i64(first->siblings, list->length))
            return bind(first + relativeIndex, members[relativeIndex], addr);
    }
    return shim_fail(RULE_REBIND_INDEX, "There is no member %zu of %sparameter %zu.", relativeIndex,
                     side_name(side), irIndex);
}

#define DEFINE_REBINDING(prefix, Side, side)                                                       \
    aclnnStatus api_##prefix##Set##Side##TensorAddr(aclOpExecutor *executor, const size_t index,   \
                                                    aclTensor *tensor, void *addr)                 \
    {                                                                                              \
        return rebind(executor, side, index, tensor, addr);                                        \
    }                                                                                              \
    aclnnStatus api_##prefix##SetDynamic##Side##TensorAddr(                                        \
        aclOpExecutor *executor, size_t irIndex, const size_t relativeIndex,                       \
        aclTensorList *tensors, void *addr)                                                        \
    {                                                                                              \
        return rebind_member(executor, side, irIndex, relativeIndex, tensors, addr);               \
    }

DEFINE_REBINDING(acl, Input, ACCESS_READ)
DEFINE_REBINDING(acl, Output, ACCESS_WRITE)
DEFINE_REBINDING(acl, , ACCESS_UPDATE)
DEFINE_REBINDING(Acl, Input, ACCESS_READ)
DEFINE_REBINDING(Acl, Output, ACCESS_WRITE)
DEFINE_REBINDING(Acl, , ACCESS_UPDATE)
