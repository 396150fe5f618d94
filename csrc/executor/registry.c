/* Operators by name. */
#include "executor/registry.h"

#include <dlfcn.h>

enum { TABLE_SIZE = 2 * MAX_OPERATORS };

static const OperatorSpec *table[TABLE_SIZE];
static int operator_count;
static _Atomic bool has_built_ins;

static size_t hash_of(const char *name)
{
    size_t hash = 0;
    for (; *name; name++)
        hash = hash * 31 + (unsigned char)*name;
    return hash;
}

/* The entry of that name and kind, or the empty one where it would go. */
static const OperatorSpec **entry_for(const char *name, bool is_custom)
{
    for (size_t at = hash_of(name);; at++) {
        const OperatorSpec **entry = &table[at % TABLE_SIZE];
        if (!*entry ||
            (((*entry)->custom != NULL) == is_custom && strcmp((*entry)->name, name) == 0))
            return entry;
    }
}

bool registry_add(const OperatorSpec *spec)
{
    if (operator_count == MAX_OPERATORS)
        return false;
    *entry_for(spec->name, spec->custom != NULL) = spec;
    operator_count++;
    return true;
}

void registry_add_built_in(const OperatorSpec *const *specs, int count)
{
    shim_lock();
    for (int i = 0; i < count; i++)
        registry_add(specs[i]);
    shim_unlock();
}

const OperatorSpec *registry_find_custom(const char *name)
{
    return *entry_for(name, true);
}

const OperatorSpec *registry_find(const char *name)
{
    if (!has_built_ins) /* a linker drops a library of which no symbol is used */
        has_built_ins = dlopen("libopapi.so", RTLD_NOW) != NULL;
    shim_lock();
    const OperatorSpec *spec = *entry_for(name, false);
    spec = spec ? spec : registry_find_custom(name);
    shim_unlock();
    return spec;
}
