/* Virtual memory: reserved addresses, physical pieces, and mappings of one onto the other. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api_ascendcl.h"
#include "runtime/host_io.h"
#include "runtime/inject.h"
#include "runtime/listener.h"

enum { GRANULARITY = 1 << 21 };
#define MAX_RESERVATION ((size_t)1 << 46)

/* A range of one sparse file, since a file for each piece would use up the descriptors. */
typedef struct {
    int references; /* its handle, and each mapping */
    Device *device;
    size_t size;
    bool was_mapped;
    OwnFile file;
    pid_t file_owner;
    off_t offset;
} Physical;

typedef struct {
    Block block;
    Physical *physical;
} Mapping;

static aclError check_property(const aclrtPhysicalMemProp *prop, Device **device)
{
    REQUIRE(prop, RULE_RUNTIME_ARGUMENT);
    if (prop->location.type != ACL_MEM_LOCATION_TYPE_DEVICE)
        return shim_fail(RULE_RUNTIME_ARGUMENT,
                         "prop->location.type is %d, expected ACL_MEM_LOCATION_TYPE_DEVICE.",
                         (int)prop->location.type);
    return device_find((int32_t)prop->location.id, device);
}

aclError api_aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp *prop,
                                              aclrtMemGranularityOptions option,
                                              size_t *granularity)
{
    REQUIRE(granularity, RULE_RUNTIME_ARGUMENT);
    TRY(check_property(prop, &(Device *){NULL}));
    if ((unsigned)option > ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "option is %d, expected 0 or 1.", (int)option);
    *granularity = GRANULARITY;
    return ACL_SUCCESS;
}

static aclError check_size(size_t size)
{
    if (size == 0 || size > MAX_RESERVATION)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "size is %zu, expected 1 to 2^46.", size);
    return ACL_SUCCESS;
}

static void *map_nothing(uintptr_t at, size_t size)
{
    return mmap((void *)at, size, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
}

aclError api_aclrtReserveMemAddress(void **virPtr, size_t size, size_t alignment, void *expectPtr,
                                    uint64_t flags)
{
    (void)expectPtr, (void)flags; /* a hint, and a page size */
    REQUIRE(virPtr, RULE_RUNTIME_ARGUMENT);
    *virPtr = NULL;
    TRY(check_size(size));
    if ((alignment & (alignment - 1)) || alignment > MAX_RESERVATION)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "alignment is %zu, expected 0 or a power of two.",
                         alignment);
    alignment = alignment > GRANULARITY ? alignment : GRANULARITY;
    const size_t usable = round_up(size, GRANULARITY);
    Block *block = shim_alloc(sizeof *block);
    if (!block)
        return OUT_OF_MEMORY;
    char *loose = map_nothing(0, usable + alignment);
    if (loose == MAP_FAILED) {
        shim_free(block);
        return shim_fail(RULE_HOST_MEMORY, "The host cannot reserve %zu bytes of addresses.", size);
    }
    const size_t skipped = round_up((uintptr_t)loose, alignment) - (uintptr_t)loose;
    if (skipped > 0)
        munmap(loose, skipped);
    munmap(loose + skipped + usable, alignment - skipped);
    *virPtr = loose + skipped;
    block_open(block, BLOCK_RESERVED, (uintptr_t)*virPtr, usable, NULL);
    return ACL_SUCCESS;
}

static aclError find_start(void *pointer, BlockKind kind, const char *maker, Block **block)
{
    *block = block_find_kind((uintptr_t)pointer, (uintptr_t)pointer + 1, kind);
    if (!*block || (*block)->span.begin != (uintptr_t)pointer)
        return shim_fail(RULE_MAPPING_INVALID, "virPtr (%p) is not where a range from %s starts.",
                         pointer, maker);
    return ACL_SUCCESS;
}

aclError api_aclrtReleaseMemAddress(void *virPtr)
{
    Block *block = NULL;
    TRY(find_start(virPtr, BLOCK_RESERVED, "aclrtReserveMemAddress", &block));
    const Block *mapped = block_find_kind(block->span.begin, block->span.end, BLOCK_MAPPED);
    if (mapped)
        return shim_fail(RULE_MAPPING_INVALID, "%zu bytes at byte %zu of it are still mapped.",
                         mapped->size, (size_t)(mapped->span.begin - block->span.begin));
    block_unregister(block);
    munmap(virPtr, block->size);
    shim_free(block);
    return ACL_SUCCESS;
}

/* A forked child starts a file of its own, or its new pieces would be its parent's. */
static aclError place_in_file(Physical *physical)
{
    static OwnFile file;
    static pid_t owner;
    static off_t end;
    GUARD_IO;
    if (!own_file_is_ours(&file) || owner != getpid()) {
        file = own_file(memfd_create("aclnn-physical", MFD_CLOEXEC));
        owner = getpid();
        end = 0;
    }
    if (!file.is_open || ftruncate(file.fd, end + (off_t)physical->size) != 0)
        return shim_fail(RULE_HOST_MEMORY, "The host cannot back %zu bytes: %s.", physical->size,
                         strerror(errno));
    physical->file = file;
    physical->file_owner = owner;
    physical->offset = end;
    end += (off_t)physical->size;
    return ACL_SUCCESS;
}

aclError api_aclrtMallocPhysical(aclrtDrvMemHandle *handle, size_t size,
                                 const aclrtPhysicalMemProp *prop, uint64_t flags)
{
    (void)flags;
    REQUIRE(handle, RULE_RUNTIME_ARGUMENT);
    *handle = NULL;
    TRY(check_size(size));
    Physical wanted = {.references = 1, .size = round_up(size, GRANULARITY)};
    TRY(check_property(prop, &wanted.device));
    TRY(shim_inject(INJECT_MALLOC, "malloc"));
    TRY(memory_check_room(wanted.device, size, wanted.size));
    TRY(place_in_file(&wanted));
    Physical *physical = shim_alloc(sizeof *physical);
    *handle = physical ? shim_handle_open(HANDLE_PHYSICAL, physical) : NULL;
    if (!*handle) {
        shim_free(physical);
        return OUT_OF_MEMORY;
    }
    *physical = wanted;
    physical->device->used_bytes += physical->size;
    return ACL_SUCCESS;
}

static void physical_release(Physical *physical)
{
    if (--physical->references > 0)
        return;
    GUARD_IO;
    if (physical->file_owner == getpid() && own_file_is_ours(&physical->file))
        (void)fallocate(physical->file.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                        physical->offset, (off_t)physical->size);
    physical->device->used_bytes -= physical->size;
    shim_free(physical);
}

static aclError physical_find(aclrtDrvMemHandle handle, Physical **physical)
{
    *physical = shim_handle_find(HANDLE_PHYSICAL, handle);
    if (!*physical)
        return shim_handle_fail(RULE_RUNTIME_ARGUMENT, HANDLE_PHYSICAL, handle, "handle");
    return ACL_SUCCESS;
}

/* The memory lives on until its last mapping is gone. */
aclError api_aclrtFreePhysical(aclrtDrvMemHandle handle)
{
    Physical *physical = NULL;
    TRY(physical_find(handle, &physical));
    shim_handle_close(handle);
    physical_release(physical);
    return ACL_SUCCESS;
}

static aclError check_target(uintptr_t begin, size_t size)
{
    const Block *reserved = block_find_kind(begin, begin + 1, BLOCK_RESERVED);
    if (!reserved || size > reserved->span.end - begin)
        return shim_fail(RULE_MAPPING_INVALID, "%zu bytes at %p are not inside a reserved range.",
                         size, (void *)begin);
    if (begin % GRANULARITY != 0)
        return shim_fail(RULE_MAPPING_INVALID, "virPtr (%p) is no multiple of the granularity, %d.",
                         (void *)begin, GRANULARITY);
    if (block_find_kind(begin, begin + size, BLOCK_MAPPED))
        return shim_fail(RULE_MAPPING_INVALID, "Some of the %zu bytes at %p are mapped already.",
                         size, (void *)begin);
    return ACL_SUCCESS;
}

aclError api_aclrtMapMem(void *virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle,
                         uint64_t flags)
{
    (void)flags;
    Physical *physical = NULL;
    TRY(physical_find(handle, &physical));
    TRY(check_size(size));
    size = round_up(size, GRANULARITY);
    if (offset % GRANULARITY != 0 || offset > physical->size || size > physical->size - offset)
        return shim_fail(RULE_MAPPING_INVALID,
                         "%zu bytes from offset %zu are no whole granules of the %zu in handle.",
                         size, offset, physical->size);
    TRY(check_target((uintptr_t)virPtr, size));
    if (!own_file_is_ours(&physical->file))
        return shim_fail(RULE_MAPPING_INVALID,
                         "The program has closed the descriptor behind handle.");
    Mapping *mapping = shim_alloc(sizeof *mapping);
    if (!mapping)
        return OUT_OF_MEMORY;
    if (mmap(virPtr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, physical->file.fd,
             physical->offset + (off_t)offset) == MAP_FAILED) {
        shim_free(mapping);
        return shim_fail(RULE_HOST_MEMORY, "The host cannot map %zu bytes.", size);
    }
    mapping->physical = physical;
    physical->references++;
    block_open(&mapping->block, BLOCK_MAPPED, (uintptr_t)virPtr, size, physical->device);
    ANNOUNCE(block_opened, &mapping->block);
    if (!physical->was_mapped)
        ANNOUNCE(block_allocated, &mapping->block);
    physical->was_mapped = true;
    return ACL_SUCCESS;
}

/* Takes the pages away from a mapping that no task can reach any more. */
static void unmap(Block *block)
{
    block_unregister(block);
    map_nothing(block->span.begin, block->size);
    Mapping *mapping = CONTAINER_OF(block, Mapping, block);
    physical_release(mapping->physical);
    shim_free(mapping);
}

aclError api_aclrtUnmapMem(void *virPtr)
{
    Block *block = NULL;
    TRY(find_start(virPtr, BLOCK_MAPPED, "aclrtMapMem", &block));
    if (block->is_closing)
        return shim_fail(RULE_MAPPING_INVALID, "Another thread is unmapping %p.", virPtr);
    block->is_closing = true; /* first, because draining lets other threads in */
    memory_quiesce(block);
    unmap(block);
    return ACL_SUCCESS;
}
