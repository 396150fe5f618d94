/* Registered host memory is pinned, and operators may use it if it is mapped too. */
#include "aclnnop/aclnn_neg.h"
#include "runtime/call.h"
#include "support.h"

#define CHECK_REFUSED(call) CHECK_FAILS(call, 100000, "runtime-argument")

enum { COUNT = 16, SIZE = COUNT * sizeof(float) };

static aclrtMemLocationType location_of(const void *pointer)
{
    aclrtPtrAttributes attributes;
    CHECK_OK(aclrtPointerGetAttributes(pointer, &attributes));
    CHECK(attributes.pageSize >= 4096);
    return attributes.location.type;
}

/* Returns whether that was free of findings. */
static bool negate(float *memory, int64_t count)
{
    aclTensor *x = vector_over(memory, count, ACL_FLOAT);
    aclOpExecutor *executor = NULL;
    CHECK_OK(aclnnInplaceNegGetWorkspaceSize(x, &(uint64_t){0}, &executor));
    CHECK_OK(aclnnInplaceNeg(NULL, 0, executor, NULL));
    CHECK_OK(aclDestroyTensor(x));
    const bool is_clean = aclshimGetFindingCount() == 0;
    aclshimClearFindings();
    return is_clean;
}

static void test_pageable_memory(void)
{
    float values[COUNT] = {1, 2};
    void *mapped = NULL;
    CHECK(location_of(values) == ACL_MEM_LOCATION_TYPE_UNREGISTERED);
    shim_heap_fail_at(1, false);
    CHECK_FAILS(aclrtHostRegisterV2(values, SIZE, ACL_HOST_REG_PINNED), 207001, "host-memory");
    CHECK_OK(aclrtHostRegisterV2(values, SIZE, ACL_HOST_REG_PINNED));
    CHECK(location_of(values + 1) == ACL_MEM_LOCATION_TYPE_HOST && !negate(values, COUNT));
    CHECK_REFUSED(aclrtHostRegisterV2(values + 1, 4, ACL_HOST_REG_PINNED));
    CHECK_REFUSED(aclrtHostUnregister(values + 1));
    CHECK_FAILS(aclrtFreeHost(values), 107000, "free-invalid");
    aclshimClearFindings();
    CHECK_OK(aclrtHostUnregister(values));
    CHECK(values[1] == -2 && location_of(values) == ACL_MEM_LOCATION_TYPE_UNREGISTERED);
    CHECK_REFUSED(aclrtHostUnregister(values));

    CHECK_OK(aclrtHostRegister(values, SIZE, ACL_HOST_REGISTER_MAPPED, &mapped));
    CHECK(negate(mapped, COUNT));
    CHECK_OK(aclrtHostUnregister(values));
    CHECK(values[1] == 2);
}

static void test_part_of_a_pinned_block(void)
{
    float *pinned = NULL;
    CHECK_OK(aclrtMallocHost((void **)&pinned, SIZE));
    CHECK_OK(aclrtMemset(pinned, SIZE, 0, SIZE));
    CHECK_REFUSED(aclrtHostRegisterV2(pinned + 8, SIZE, ACL_HOST_REG_MAPPED));
    CHECK_OK(aclrtHostRegisterV2(pinned + 8, 16, ACL_HOST_REG_MAPPED | ACL_HOST_REG_PINNED));
    CHECK(location_of(pinned) == ACL_MEM_LOCATION_TYPE_HOST);
    CHECK(negate(pinned + 8, 4) && !negate(pinned + 8, 5) && !negate(pinned, 4));
    CHECK_OK(aclrtFreeHost(pinned));
    CHECK(location_of(pinned) == ACL_MEM_LOCATION_TYPE_UNREGISTERED);
    CHECK_REFUSED(aclrtHostUnregister(pinned + 8));
    CHECK_REFUSED(aclrtHostRegisterV2(pinned, SIZE, ACL_HOST_REG_PINNED));
}

static void test_refusals(void)
{
    float values[COUNT] = {0};
    void *device = upload(values, SIZE);
    CHECK(location_of(device) == ACL_MEM_LOCATION_TYPE_DEVICE);
    CHECK_REFUSED(aclrtHostRegisterV2(device, SIZE, ACL_HOST_REG_PINNED));
    CHECK_REFUSED(aclrtHostRegisterV2((void *)16, SIZE, ACL_HOST_REG_PINNED));
    CHECK_REFUSED(aclrtHostRegisterV2(NULL, SIZE, ACL_HOST_REG_PINNED));
    CHECK_REFUSED(aclrtHostRegisterV2(values, 0, ACL_HOST_REG_PINNED));
    CHECK_REFUSED(aclrtHostRegisterV2(values, UINT64_MAX, ACL_HOST_REG_PINNED));
    CHECK_REFUSED(aclrtHostRegisterV2(values, SIZE, 1));
    CHECK_REFUSED(aclrtHostRegister(values, SIZE, 1, &(void *){NULL}));
    CHECK_REFUSED(aclrtHostRegister(values, SIZE, ACL_HOST_REGISTER_MAPPED, NULL));
    CHECK_REFUSED(aclrtPointerGetAttributes(values, NULL));
    CHECK_OK(aclrtFree(device));
}

int main(void)
{
    CHECK_OK(aclrtSetDevice(0));
    CHECK_OK(aclshimSetSetting("schedule", "deferred"));
    const int64_t live = shim_heap_live_count();
    test_pageable_memory();
    test_part_of_a_pinned_block();
    test_refusals();
    CHECK(shim_heap_live_count() == live);
    return 0;
}
