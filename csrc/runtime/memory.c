/* Allocating, freeing and borrowing memory. */
#include "runtime/memory.h"

#include <unistd.h>

#include "api_ascendcl.h"
#include "runtime/finding.h"
#include "runtime/inject.h"
#include "runtime/listener.h"
#include "runtime/registration.h"
#include "runtime/settings.h"

enum { GRANULE = 32 };

static uint64_t host_capacity(void)
{
    static uint64_t bytes;
    if (bytes == 0)
        bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return bytes;
}

/* By default no more than the host has, so that a full device is a status and not a kill. */
uint64_t device_capacity(void)
{
    static const uint64_t by_soc[SOC_COUNT] = {SOC_MEMORY_BYTES};
    const Settings *settings = shim_settings_now();
    if (settings->memory)
        return settings->memory;
    return (uint64_t)min_i64((int64_t)by_soc[settings->soc], (int64_t)host_capacity());
}

static uint64_t free_bytes(const Device *device)
{
    const uint64_t capacity = device_capacity();
    return capacity > device->used_bytes ? capacity - device->used_bytes : 0;
}

aclError memory_check_room(const Device *device, size_t asked, size_t needed)
{
    const uint64_t room = free_bytes(device);
    if (asked > room || needed > room)
        return shim_fail(RULE_DEVICE_MEMORY,
                         "Cannot allocate %zu bytes: device %d has %" PRIu64 " of %" PRIu64
                         " free. ACLNN_SHIM_MEMORY sets its capacity.",
                         asked, device->id, room, device_capacity());
    return ACL_SUCCESS;
}

void memory_quiesce(Block *block)
{
    queue_await_device(block->device, WAIT_NOT_AT_ALL);
    queue_retire_memory(block->span.begin, block->span.end);
    ANNOUNCE(block_released, block);
}

static aclError allocate(void **pointer, BlockKind kind, size_t size, size_t padding,
                         bool is_open_to_host)
{
    REQUIRE(pointer, RULE_RUNTIME_ARGUMENT);
    *pointer = NULL;
    if (size == 0)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "size is 0.");
    Context *context = NULL;
    TRY(context_current(&context));
    TRY(shim_inject(INJECT_MALLOC, "malloc"));
    Device *device = context->device;
    const size_t usable = kind == BLOCK_DEVICE ? round_up(size, GRANULE) + padding : size;
    if (kind == BLOCK_DEVICE)
        TRY(memory_check_room(device, size, usable));
    else if (size > host_capacity())
        return shim_fail(RULE_HOST_MEMORY, "%zu bytes are more than the host has.", size);
    /* The spare byte keeps a pointer just past the end from naming the next block. */
    const size_t room =
        kind == BLOCK_HOST ? round_up(size + PINNED_SLACK, page_size()) : usable + 1;
    Block *block = arena_take(room, is_open_to_host);
    if (!block)
        return OUT_OF_MEMORY;
    block->kind = kind;
    block->size = size;
    block->usable = usable;
    block->device = device;
    block->origin = shim_call_origin();
    block->serial = call_serial();
    ANNOUNCE(block_opened, block);
    if (kind == BLOCK_DEVICE) {
        device->used_bytes += usable;
        ANNOUNCE(block_allocated, block);
    }
    *pointer = (void *)block->span.begin;
    return ACL_SUCCESS;
}

aclError api_aclrtMalloc(void **devPtr, size_t size, aclrtMemMallocPolicy policy)
{
    /* Any other policy picks a page size. */
    return allocate(devPtr, BLOCK_DEVICE, size, GRANULE, policy == ACLSHIM_MEM_MALLOC_OPEN_TO_HOST);
}

aclError api_aclrtMallocCached(void **devPtr, size_t size, aclrtMemMallocPolicy policy)
{
    return api_aclrtMalloc(devPtr, size, policy);
}

aclError api_aclrtMallocAlign32(void **devPtr, size_t size, aclrtMemMallocPolicy policy)
{
    return allocate(devPtr, BLOCK_DEVICE, size, 0, policy == ACLSHIM_MEM_MALLOC_OPEN_TO_HOST);
}

aclError api_aclrtMallocHost(void **hostPtr, size_t size)
{
    return allocate(hostPtr, BLOCK_HOST, size, 0, true);
}

static bool is_owned(Interval *span, void *unused)
{
    (void)unused;
    return CONTAINER_OF(span, Block, span)->kind != BLOCK_BORROWED;
}

static aclError find_to_free(void *pointer, BlockKind kind, Block **found)
{
    const char *maker = kind == BLOCK_DEVICE ? "aclrtMalloc" : "aclrtMallocHost";
    Block *block = *found = block_find((uintptr_t)pointer, is_owned, NULL);
    Finding finding = {.rule = RULE_FREE_INVALID,
                       .argument = kind == BLOCK_DEVICE ? "devPtr" : "hostPtr"};
    if (!block)
        return shim_refuse(finding, "%p did not come from %s.", pointer, maker);
    Footprint whole;
    footprint_of_range(&whole, (const void *)block->span.begin, block->size);
    finding.base = pointer;
    finding.bytes = &whole;
    if (block->span.begin != (uintptr_t)pointer)
        return shim_refuse(finding, "%p is %zu bytes into a block from %s.", pointer,
                           (size_t)((uintptr_t)pointer - block->span.begin), block->origin.name);
    if (block->kind == BLOCK_FREED) {
        finding.rule = RULE_DOUBLE_FREE;
        return shim_refuse(finding, "%p (%zu bytes from %s) was already freed.", pointer,
                           block->size, block->origin.name);
    }
    if (block->kind != kind)
        return shim_refuse(finding, "%p came from %s, not from %s.", pointer, block->origin.name,
                           maker);
    return ACL_SUCCESS;
}

/* Needs no context: clients free after a reset, and from threads that never set a device. */
static aclError release(void *pointer, BlockKind kind)
{
    Block *block = NULL;
    TRY(find_to_free(pointer, kind, &block));
    ANNOUNCE(block_freeing, block);
    block->kind = BLOCK_FREED; /* first, because draining lets other threads in */
    memory_quiesce(block);
    if (kind == BLOCK_DEVICE)
        block->device->used_bytes -= block->usable;
    else
        registrations_drop(block->span.begin, block->span.end);
    arena_give_back(block);
    return ACL_SUCCESS;
}

aclError api_aclrtFree(void *devPtr)
{
    REQUIRE(devPtr, RULE_RUNTIME_ARGUMENT);
    return release(devPtr, BLOCK_DEVICE);
}

aclError api_aclrtFreeHost(void *hostPtr)
{
    REQUIRE(hostPtr, RULE_RUNTIME_ARGUMENT);
    return release(hostPtr, BLOCK_HOST);
}

aclError api_aclrtGetMemInfo(aclrtMemAttr attr, size_t *free, size_t *total)
{
    REQUIRE(free, RULE_RUNTIME_ARGUMENT);
    REQUIRE(total, RULE_RUNTIME_ARGUMENT);
    if ((unsigned)attr > ACL_HBM_MEM_P2P_HUGE1G)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "attr is %d, which is no aclrtMemAttr.", (int)attr);
    Context *context = NULL;
    TRY(context_current(&context));
    *free = free_bytes(context->device);
    *total = device_capacity();
    return ACL_SUCCESS;
}

aclError api_aclshimBorrowMemory(void *ptr, size_t size)
{
    REQUIRE(ptr, RULE_RUNTIME_ARGUMENT);
    const uintptr_t begin = (uintptr_t)ptr;
    if (begin + size <= begin)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "size is %zu.", size);
    Block *block = shim_alloc(sizeof *block);
    if (!block)
        return OUT_OF_MEMORY;
    block_open(block, BLOCK_BORROWED, begin, size, NULL);
    ANNOUNCE(block_lent, block);
    return ACL_SUCCESS;
}

static bool is_loan(Interval *span, void *wanted)
{
    const Interval *loan = wanted;
    return !is_owned(span, NULL) && span->begin == loan->begin && span->end == loan->end;
}

aclError api_aclshimReturnMemory(void *ptr, size_t size)
{
    Interval loan = {.begin = (uintptr_t)ptr, .end = (uintptr_t)ptr + size};
    Block *block = block_find(loan.begin, is_loan, &loan);
    if (!block)
        return shim_fail(RULE_FREE_INVALID, "%zu bytes at %p are not on loan.", size, ptr);
    block_unregister(block);
    queue_retire_memory(loan.begin, loan.end);
    ANNOUNCE(block_released, block);
    shim_free(block);
    return ACL_SUCCESS;
}
