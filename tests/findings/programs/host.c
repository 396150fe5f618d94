/* Mistakes in the host's own code. The line of each that a finding must name is marked HERE. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "program.h"

enum { LARGE = 1 << 17 }; /* whole pages, whatever their size */

static volatile float sink;

static float *pinned(size_t size)
{
    void *memory = NULL;
    aclrtMallocHost(&memory, size);
    return memset(memory, 0, size);
}

PROGRAM(host_access, by_a_load)
{
    aclrtMemcpy(host, SIZE, input, SIZE, ACL_MEMCPY_DEVICE_TO_HOST);
    sink = (faulty ? input : host)[3]; /* HERE */
}

PROGRAM(host_access, by_a_store)
{
    (faulty ? input : host)[3] = 2; /* HERE */
    run_abs(input, output, stream);
}

PROGRAM(host_access, by_memcpy)
{
    static char bytes[LARGE];
    float *memory = allocate(LARGE);
    if (faulty)
        memcpy(memory, bytes, LARGE); /* HERE */
    else
        aclrtMemcpy(memory, LARGE, bytes, LARGE, ACL_MEMCPY_HOST_TO_DEVICE);
    aclrtFree(memory);
}

PROGRAM(host_access, through_the_api)
{
    aclDestroyScalar(aclCreateScalar(faulty ? input : host, ACL_FLOAT)); /* HERE */
}

static void *load(void *memory)
{
    sink = *(float *)memory; /* HERE */
    return NULL;
}

static void load_in_order(void *memory)
{
    load(memory);
}

PROGRAM(host_access, in_a_host_function)
{
    aclrtLaunchHostFunc(stream, load_in_order, faulty ? input : host);
}

PROGRAM(host_access, on_another_thread)
{
    pthread_t thread;
    pthread_create(&thread, NULL, load, faulty ? input : host);
    pthread_join(thread, NULL);
}

PROGRAM(host_access, of_mapped_memory)
{
    enum { GRANULE = 1 << 21 };
    const aclrtPhysicalMemProp where = {.location.type = ACL_MEM_LOCATION_TYPE_DEVICE};
    aclrtDrvMemHandle piece = NULL;
    void *range = NULL;
    aclrtMallocPhysical(&piece, GRANULE, &where, 0);
    aclrtReserveMemAddress(&range, GRANULE, 0, NULL, 0);
    aclrtMapMem(range, GRANULE, 0, piece, 0);
    run_abs(input, range, stream);
    aclrtSynchronizeStream(stream);
    load(faulty ? range : host);
    aclrtUnmapMem(range);
    aclrtReleaseMemAddress(range);
    aclrtFreePhysical(piece);
}

PROGRAM(pinned_in_flight, by_a_refill)
{
    float *staging = pinned(SIZE);
    for (int batch = 0; batch < 2; batch++) {
        staging[1] = (float)batch; /* HERE */
        aclrtMemcpyAsync(input, SIZE, staging, SIZE, ACL_MEMCPY_HOST_TO_DEVICE, stream);
        sink = staging[1];
        if (!faulty)
            aclrtSynchronizeStream(stream);
    }
    aclrtSynchronizeStream(stream);
    aclrtFreeHost(staging);
}

/* The other half may be used meanwhile, by a system call too, though the two share a page. */
PROGRAM(pinned_in_flight, in_the_wrong_half)
{
    enum { HALF = LARGE + 100 };
    char *halves = (char *)pinned(2 * HALF);
    float *memory = allocate(HALF);
    const int zeros = open("/dev/zero", O_RDONLY);
    aclrtMemcpyAsync(memory, HALF, halves, HALF, ACL_MEMCPY_HOST_TO_DEVICE, stream);
    if (read(zeros, halves + HALF, HALF) != HALF)
        _exit(3);
    memset(halves + (faulty ? 0 : HALF), 1, HALF); /* HERE */
    aclrtSynchronizeStream(stream);
    close(zeros);
    aclrtFree(memory);
    aclrtFreeHost(halves);
}

PROGRAM(pinned_in_flight, target_read_early)
{
    float *result = pinned(SIZE);
    run_abs(input, output, stream);
    if (faulty)
        aclrtRecordEvent(event, stream);
    aclrtMemcpyAsync(result, SIZE, output, SIZE, ACL_MEMCPY_DEVICE_TO_HOST, stream);
    if (!faulty)
        aclrtRecordEvent(event, stream);
    aclrtSynchronizeEvent(event);
    sink = result[0]; /* HERE */
    aclrtSynchronizeStream(stream);
    if (result[0] != 1)
        _exit(3);
    aclrtFreeHost(result);
}

/* A stream may take the same buffer there and back without the host's waiting in between. */
PROGRAM(pinned_in_flight, target_of_a_round_trip)
{
    float *staging = pinned(SIZE);
    for (int trip = 0; trip < 2; trip++) {
        aclrtMemcpyAsync(staging, SIZE, input, SIZE, ACL_MEMCPY_DEVICE_TO_HOST, stream);
        aclrtMemcpyAsync(output, SIZE, staging, SIZE, ACL_MEMCPY_HOST_TO_DEVICE, stream);
        run_abs(output, input, stream);
    }
    aclrtSynchronizeStream(faulty ? other_stream : stream);
    sink = staging[0]; /* HERE */
    aclrtSynchronizeStream(stream);
    aclrtFreeHost(staging);
}

PROGRAM(pinned_overrun, by_an_element)
{
    float *memory = pinned(SIZE);
    for (int i = 0; i < COUNT + faulty; i++)
        memory[i] = 1;
    aclrtFreeHost(memory);
}

PROGRAM(pinned_overrun, of_whole_pages)
{
    float *memory = pinned(LARGE);
    memory[LARGE / sizeof(float) - !faulty] = 1; /* HERE */
    aclrtFreeHost(memory);
}

PROGRAM(free_in_flight, of_a_source)
{
    float *staging = pinned(SIZE);
    aclrtMemcpyAsync(input, SIZE, staging, SIZE, ACL_MEMCPY_HOST_TO_DEVICE, stream);
    aclrtSynchronizeStream(faulty ? other_stream : stream);
    aclrtFreeHost(staging); /* HERE */
}

PROGRAM(free_in_flight, of_a_target)
{
    float *result = pinned(SIZE);
    aclrtMemcpyAsync(result, SIZE, input, SIZE, ACL_MEMCPY_DEVICE_TO_HOST, stream);
    aclrtSynchronizeStream(faulty ? other_stream : stream);
    aclrtFreeHost(result); /* HERE */
}
