/* A handle is a kind, a generation and a slot. It is never followed as a pointer, because malloc
 * hands a freed address straight back and a stale pointer would name someone else's object. */
#include "runtime/finding.h"

enum {
    FIELD_BITS = 28,
    FIELD_MASK = (1 << FIELD_BITS) - 1,
    FIRST_TAG = 0x40, /* no user address has this top byte, and the value stays positive */
};

typedef struct {
    uintptr_t handle; /* the latest one issued for this slot */
    void *object;     /* null while the slot is free */
    uint32_t next_free;
    bool is_excused;
    uint64_t serial; /* of the call that opened it */
    Origin origin;   /* the call that opened it, or once it is free the one that closed it */
} Slot;

static Slot *slots;
static uint32_t slot_count;
static uint32_t slot_capacity;
static uint32_t first_free; /* a slot index plus one, or 0 */

static const HandleType TYPES[HANDLE_KIND_COUNT] = {HANDLE_ROWS};

static uintptr_t kind_of(uintptr_t handle)
{
    return (handle >> (2 * FIELD_BITS)) - FIRST_TAG;
}

static uintptr_t generation_of(uintptr_t handle)
{
    return (handle >> FIELD_BITS) & FIELD_MASK;
}

static bool add_free_slot(void)
{
    if (slot_count == FIELD_MASK) {
        shim_fail(RULE_HOST_MEMORY, "%d handles are live, which is the limit.", FIELD_MASK);
        return false;
    }
    if (slot_count == slot_capacity) {
        const uint32_t capacity = slot_capacity ? 2 * slot_capacity : 256;
        Slot *grown = shim_realloc_permanent(slots, capacity * sizeof(Slot));
        if (!grown)
            return false;
        slots = grown;
        slot_capacity = capacity;
    }
    slots[slot_count++] = (Slot){0};
    first_free = slot_count;
    return true;
}

void *shim_handle_open(HandleKind kind, void *object)
{
    if (!first_free && !add_free_slot())
        return NULL;
    const uint32_t index = first_free - 1;
    Slot *slot = &slots[index];
    first_free = slot->next_free;
    slot->object = object;
    slot->is_excused = false;
    const Call *call = call_thread()->call;
    slot->origin = call->origin;
    slot->serial = call->serial;
    slot->handle = (uintptr_t)(FIRST_TAG + kind) << (2 * FIELD_BITS) |
                   (generation_of(slot->handle) + 1) << FIELD_BITS | index;
    return (void *)slot->handle;
}

void *shim_handle_find(HandleKind kind, const void *handle)
{
    const uintptr_t value = (uintptr_t)handle;
    const uintptr_t index = value & FIELD_MASK;
    if (kind_of(value) != kind || index >= slot_count || slots[index].handle != value)
        return NULL;
    return slots[index].object;
}

void shim_handle_close(const void *handle)
{
    const uint32_t index = (uintptr_t)handle & FIELD_MASK;
    slots[index].object = NULL;
    slots[index].origin = shim_call_origin();
    if (generation_of(slots[index].handle) == FIELD_MASK)
        return; /* retired: its next generation would repeat an old one */
    slots[index].next_free = first_free;
    first_free = index + 1;
}

int shim_handle_fail(Rule rule, HandleKind kind, const void *handle, const char *name)
{
    const uintptr_t actual = kind_of((uintptr_t)handle);
    if (actual >= HANDLE_KIND_COUNT)
        return shim_fail(rule, "%s (%p) is no %s of this library.", name, handle, TYPES[kind].name);
    if (actual != kind)
        return shim_fail(rule, "%s is an %s, expected an %s.", name, TYPES[actual].name,
                         TYPES[kind].name);
    return shim_fail(rule, "%s is an %s that was already %s.", name, TYPES[kind].name,
                     kind == HANDLE_EXECUTOR ? "run or destroyed" : "destroyed");
}

bool shim_handle_is_stale(HandleKind kind, const void *handle)
{
    const uintptr_t value = (uintptr_t)handle;
    const uintptr_t index = value & FIELD_MASK;
    return kind_of(value) == kind && index < slot_count &&
           generation_of(value) <= generation_of(slots[index].handle) &&
           !shim_handle_find(kind, handle);
}

int shim_handle_refuse_stale(Rule rule, const void *handle, const char *name)
{
    const uintptr_t kind = kind_of((uintptr_t)handle);
    const Slot *slot = &slots[(uintptr_t)handle & FIELD_MASK];
    const bool knows_end = slot->handle == (uintptr_t)handle;
    return shim_refuse((Finding){.rule = rule, .argument = name},
                       "%s is an %s that was already %s%s%.200s.", name, TYPES[kind].name,
                       kind == HANDLE_EXECUTOR ? "run or destroyed" : "destroyed",
                       knows_end ? ", by " : "", knows_end ? origin_text(slot->origin).chars : "");
}

void shim_handle_excuse(const void *handle)
{
    const uintptr_t index = (uintptr_t)handle & FIELD_MASK;
    if (index < slot_count && slots[index].handle == (uintptr_t)handle)
        slots[index].is_excused = true;
}

void handles_visit(uint64_t serial, void (*visit)(const HandleType *type, Origin origin))
{
    for (const Slot *slot = slots; slot < slots + slot_count; slot++)
        if (slot->object && !slot->is_excused && slot->serial > serial)
            visit(&TYPES[kind_of(slot->handle)], slot->origin);
}
