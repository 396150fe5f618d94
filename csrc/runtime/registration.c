#include "runtime/registration.h"

#include "api_ascendcl.h"
#include "runtime/listener.h"

typedef struct {
    Interval span;
    bool is_mapped;
    bool was_pageable; /* otherwise it lies in a block from aclrtMallocHost */
    Block block;       /* if it was */
} Registration;

static Interval *registrations;

static Registration *registration_in(uintptr_t begin, uintptr_t end)
{
    Interval *span = interval_find(registrations, begin, end, NULL, NULL);
    return span ? CONTAINER_OF(span, Registration, span) : NULL;
}

bool host_memory_is_mapped(const Footprint *bytes)
{
    const Registration *found = registration_in(bytes->begin, bytes->begin + 1);
    return found && found->is_mapped && bytes->end <= found->span.end;
}

static aclError check_host_range(void *ptr, uint64_t size, bool *is_pageable)
{
    REQUIRE(ptr, RULE_RUNTIME_ARGUMENT);
    const uintptr_t begin = (uintptr_t)ptr;
    if (begin + size <= begin)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "size is %" PRIu64 ".", size);
    if (registration_in(begin, begin + size))
        return shim_fail(RULE_RUNTIME_ARGUMENT,
                         "Some of the %" PRIu64 " bytes at %p are registered already.", size, ptr);
    Access access = {.mode = ACCESS_READ, .residence = ON_HOST, .base = ptr};
    footprint_of_range(&access.bytes, ptr, size);
    const Place place = memory_locate(&access, &access.block);
    *is_pageable = place == PLACE_UNTRACKED;
    if (*is_pageable ? !memory_is_accessible(&access)
                     : place != PLACE_INSIDE || access.block->kind != BLOCK_HOST)
        return shim_fail(RULE_RUNTIME_ARGUMENT,
                         "ptr (%p) is not %" PRIu64 " bytes of live host memory.", ptr, size);
    return ACL_SUCCESS;
}

aclError api_aclrtHostRegisterV2(void *ptr, uint64_t size, uint32_t flag)
{
    if (flag & ~(uint32_t)(ACL_HOST_REG_MAPPED | ACL_HOST_REG_PINNED))
        return shim_fail(RULE_RUNTIME_ARGUMENT,
                         "flag is %#x, expected ACL_HOST_REG_MAPPED, ACL_HOST_REG_PINNED or both.",
                         flag);
    Context *context = NULL;
    bool is_pageable = false;
    TRY(context_current(&context));
    TRY(check_host_range(ptr, size, &is_pageable));
    Registration *made = shim_alloc(sizeof *made);
    if (!made)
        return OUT_OF_MEMORY;
    const uintptr_t begin = (uintptr_t)ptr;
    *made = (Registration){.span = {.begin = begin, .end = begin + size},
                           .is_mapped = flag & ACL_HOST_REG_MAPPED,
                           .was_pageable = is_pageable};
    interval_insert(&registrations, &made->span);
    if (is_pageable)
        block_open(&made->block, BLOCK_REGISTERED, begin, size, context->device);
    return ACL_SUCCESS;
}

aclError api_aclrtHostRegister(void *ptr, uint64_t size, aclrtHostRegisterType type, void **devPtr)
{
    REQUIRE(devPtr, RULE_RUNTIME_ARGUMENT);
    if (type != ACL_HOST_REGISTER_MAPPED)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "type is %d, expected 0.", (int)type);
    TRY(api_aclrtHostRegisterV2(ptr, size, ACL_HOST_REG_MAPPED));
    *devPtr = ptr;
    return ACL_SUCCESS;
}

aclError api_aclrtHostUnregister(void *ptr)
{
    Registration *found = registration_in((uintptr_t)ptr, (uintptr_t)ptr + 1);
    if (!found || found->span.begin != (uintptr_t)ptr)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "No registered memory starts at ptr (%p).", ptr);
    interval_remove(&registrations, &found->span);
    if (found->was_pageable) { /* its owner may free it next, and we would not know */
        block_unregister(&found->block);
        queue_retire_memory(found->span.begin, found->span.end);
        ANNOUNCE(block_released, &found->block);
    }
    shim_free(found);
    return ACL_SUCCESS;
}

void registrations_drop(uintptr_t begin, uintptr_t end)
{
    for (Registration *found; (found = registration_in(begin, end));) {
        interval_remove(&registrations, &found->span);
        shim_free(found);
    }
}
