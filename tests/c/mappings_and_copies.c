/* Virtual memory, copies of rows, and copies between devices. */
#include "aclnnop/aclnn_abs.h"
#include "runtime/call.h"
#include "support.h"

static aclrtPhysicalMemProp on_device_0 = {.memAttr = ACL_HBM_MEM_HUGE,
                                           .location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};

static int take_abs(void *memory, int64_t count)
{
    aclTensor *x = vector_over(memory, count, ACL_INT32);
    aclOpExecutor *executor = NULL;
    CHECK_OK(aclnnAbsGetWorkspaceSize(x, x, &(uint64_t){0}, &executor));
    CHECK_OK(aclnnAbs(NULL, 0, executor, NULL) | aclDestroyTensor(x));
    return aclrtSynchronizeStream(NULL);
}

static size_t free_bytes(void)
{
    size_t bytes = 0;
    CHECK_OK(aclrtGetMemInfo(ACL_HBM_MEM, &bytes, &(size_t){0}));
    return bytes;
}

static void test_mappings(void)
{
    size_t granule = 0;
    char *range = NULL;
    aclrtDrvMemHandle pieces[2];
    const size_t before = free_bytes();
    CHECK_OK(aclrtMemGetAllocationGranularity(&on_device_0,
                                              ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED, &granule));
    CHECK_OK(aclrtReserveMemAddress((void **)&range, before, 0, NULL, 1));
    for (int i = 0; i < 2; i++) {
        CHECK_OK(aclrtMallocPhysical(&pieces[i], granule, &on_device_0, 0));
        CHECK_OK(aclrtMapMem(range + i * granule, granule, 0, pieces[i], 0));
    }
    CHECK(free_bytes() == before - 2 * granule);

    int32_t values[] = {-1, -2};
    char *seam = range + granule - 4;
    CHECK_OK(aclrtMemcpy(seam, 8, values, 8, ACL_MEMCPY_HOST_TO_DEVICE));
    CHECK_OK(take_abs(seam, 2));
    download(values, seam, 8);
    CHECK(values[0] == 1 && values[1] == 2);

    CHECK_FAILS(aclrtMapMem(range, granule, 0, pieces[1], 0), 107000, "mapping-invalid");
    CHECK_FAILS(aclrtMapMem(range + 2 * granule + 1, granule, 0, pieces[1], 0), 107000,
                "mapping-invalid");
    CHECK_FAILS(aclrtMapMem(range + 2 * granule, 2 * granule, 0, pieces[1], 0), 107000,
                "mapping-invalid");
    CHECK_FAILS(aclrtReleaseMemAddress(range), 107000, "mapping-invalid");
    CHECK_FAILS(aclrtFree(range), 107000, "free-invalid");
    CHECK_FAILS(aclrtMallocPhysical(&(void *){0}, before, &on_device_0, 0), 207001,
                "device-memory");

    /* A piece keeps its bytes when it moves, and leaves a hole. */
    CHECK_OK(aclrtUnmapMem(range + granule));
    CHECK_FAILS(aclrtUnmapMem(range + granule), 107000, "mapping-invalid");
    CHECK_OK(aclrtMapMem(range + 2 * granule, granule, 0, pieces[1], 0));
    CHECK_OK(aclrtFreePhysical(pieces[0]) | aclrtFreePhysical(pieces[1]));
    download(values, range + 2 * granule, 4);
    CHECK(values[0] == 2);
    CHECK_FAILS(aclrtMemset(seam, 8, 0, 8), 107000, "copy-past-end");
    CHECK_FAILS(take_abs(seam, 2), 507035, "view-past-allocation");
    CHECK_OK(aclrtSetDevice(0) | aclrtResetDevice(0));

    CHECK_OK(aclrtUnmapMem(range) | aclrtUnmapMem(range + 2 * granule));
    CHECK_OK(aclrtReleaseMemAddress(range));
    CHECK(free_bytes() == before);
}

static void test_rows(void)
{
    char *memory = upload("............", 12);
    char rows[] = "ab-cd-ef";
    char result[13] = "";
    CHECK_OK(aclrtMemsetAsync(memory, 12, '_', 12, NULL));
    CHECK_OK(aclrtMemcpy2dAsync(memory + 1, 4, rows, 3, 2, 3, ACL_MEMCPY_HOST_TO_DEVICE, NULL));
    memset(rows, 0, sizeof rows);
    CHECK_OK(aclrtSynchronizeStream(NULL));
    download(result, memory, 12);
    CHECK(strcmp(result, "_ab__cd__ef_") == 0);
    CHECK_OK(aclrtMemcpy2d(rows, 1, memory + 2, 4, 1, 3, ACL_MEMCPY_DEVICE_TO_HOST));
    CHECK(strcmp(rows, "bdf") == 0);

    CHECK_FAILS(aclrtMemcpy2d(rows, 1, memory, 4, 2, 3, 2), 100000, "runtime-argument");
    CHECK_FAILS(aclrtMemcpy2d(rows, 1, memory, SIZE_MAX / 2, 1, 3, 2), 100000, "runtime-argument");
    CHECK_FAILS(aclrtMemcpy2d(rows, 1, memory, 64, 1, 3, 2), 107000, "copy-past-end");
    CHECK_OK(aclrtFree(memory));
}

static void test_peers(void)
{
    int32_t can = -1;
    CHECK(aclrtDeviceCanAccessPeer(&can, 0, 0) == 0 && can == 0);
    CHECK(aclrtDeviceCanAccessPeer(&can, 0, 1) == 0 && can == 1);
    CHECK_FAILS(aclrtDeviceCanAccessPeer(&can, 0, 2), 107001, "device-id");
    CHECK_FAILS(aclrtDeviceEnablePeerAccess(0, 0), 100000, "runtime-argument");
    CHECK_OK(aclrtSetDevice(1));
    void *there = upload(&(int32_t){0}, 4);
    CHECK_OK(aclrtSetDevice(0));
    void *here = upload(&(int32_t){5}, 4);
    CHECK_OK(aclrtDeviceEnablePeerAccess(1, 0) | aclrtDeviceEnablePeerAccess(1, 0));
    CHECK_OK(aclrtMemcpyAsync(there, 4, here, 4, ACL_MEMCPY_DEVICE_TO_DEVICE, NULL));
    CHECK_OK(aclrtSynchronizeStream(NULL));
    download(&can, there, 4);
    CHECK(can == 5);
    CHECK_OK(aclrtDeviceDisablePeerAccess(1) | aclrtFree(here) | aclrtFree(there));
}

static void test_weight_size(void)
{
    uint64_t count = 0;
    aclIntArray *shape = aclCreateIntArray((int64_t[]){5, 7}, 2);
    aclIntArray *flat = aclCreateIntArray((int64_t[]){5}, 1);
    CHECK(aclnnCalculateMatmulWeightSizeV2(shape, ACL_FLOAT16, &count) == 0 && count == 35);
    CHECK_FAILS(aclnnCalculateMatmulWeightSize(flat, &count), 161002, "array-length");
    CHECK_OK(aclDestroyIntArray(shape) | aclDestroyIntArray(flat));
}

int main(void)
{
    CHECK_OK(aclshimSetSetting("devices", "2"));
    CHECK_OK(aclrtSetDevice(1));
    CHECK_OK(aclrtSetDevice(0));
    const int64_t live = shim_heap_live_count();
    for (int deferred = 0; deferred < 2; deferred++) {
        CHECK_OK(aclshimSetSetting("schedule", deferred ? "deferred" : "eager"));
        test_mappings();
        test_rows();
        test_peers();
    }
    test_weight_size();
    CHECK(shim_heap_live_count() == live);
    return 0;
}
