#include "executor/cache.h"

#include "executor/view.h"
#include "runtime/cache.h"

enum { ENTRY_BITS = 9, LARGEST_KEPT_PLAN = 16 << 10, SCALAR_WORDS = 3 };

typedef struct {
    KeptPlan kept;
    const uint64_t *words; /* in the plan's memory */
    int length;
    uint64_t candidate; /* the hash of the latest call that found no plan here */
} Entry;

static Entry entries[1 << ENTRY_BITS];
static int kept_count;

/* Each argument starts with a word that tells how many follow, so no two calls share a key. */
typedef struct {
    PlanKey *key;
    uint64_t *next;
    uint64_t hash;
} Writer;

ALWAYS_INLINE bool has_room(const Writer *writer, size_t words)
{
    return words <= (size_t)(writer->key->words + MAX_KEY_WORDS - writer->next);
}

ALWAYS_INLINE void add_word(Writer *writer, uint64_t word)
{
    *writer->next++ = word;
    writer->hash = (writer->hash << 5 | writer->hash >> 59) + word;
}

ALWAYS_INLINE bool add_number(Writer *writer, uint64_t number)
{
    if (!has_room(writer, 1))
        return false;
    add_word(writer, number);
    return true;
}

ALWAYS_INLINE bool add_bytes(Writer *writer, const char *bytes, size_t size)
{
    if (!has_room(writer, 2 + size / sizeof(uint64_t)))
        return false;
    add_word(writer, size + 1);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, (size_t)min_i64((int64_t)(size - at), sizeof word));
        add_word(writer, word);
    }
    return true;
}

ALWAYS_INLINE void add_item(PlanKey *key, const void *handle, TensorDescriptor *tensor)
{
    key->items[key->item_count].handle = handle;
    key->items[key->item_count++].tensor = tensor;
}

ALWAYS_INLINE bool add_tensor(Writer *writer, const void *handle)
{
    TensorDescriptor *tensor = shim_handle_find(HANDLE_TENSOR, handle);
    if (!tensor)
        return false;
    const size_t rank = (size_t)tensor->rank;
    const size_t storage_rank = (size_t)tensor->storage_rank;
    if (!has_room(writer, 3 + 2 * rank + storage_rank))
        return false;
    add_word(writer, 1U + 2U * tensor->is_open + 4U * tensor->declares_storage +
                         8U * (tensor->constant_size > 0) + (rank << 8) + (storage_rank << 16));
    add_word(writer, (uint64_t)(uint32_t)tensor->dtype << 32 | (uint32_t)tensor->format);
    add_word(writer, (uint64_t)tensor->offset);
    for (size_t axis = 0; axis < rank; axis++) {
        add_word(writer, (uint64_t)tensor->dims[axis]);
        add_word(writer, (uint64_t)tensor->strides[axis]);
    }
    for (size_t axis = 0; axis < storage_rank; axis++)
        add_word(writer, (uint64_t)tensor->storage_dims[axis]);
    add_item(writer->key, handle, tensor->constant_size ? NULL : tensor);
    return !tensor->constant_size || add_bytes(writer, tensor->data, tensor->constant_size);
}

ALWAYS_INLINE bool add_scalar(Writer *writer, const void *handle)
{
    const ScalarDescriptor *scalar = shim_handle_find(HANDLE_SCALAR, handle);
    if (!scalar || !has_room(writer, SCALAR_WORDS))
        return false;
    uint64_t halves[2];
    memcpy(halves, scalar->value, sizeof halves);
    add_word(writer, (uint64_t)(uint32_t)scalar->dtype + 1);
    add_word(writer, halves[0]);
    add_word(writer, halves[1]);
    add_item(writer->key, handle, NULL);
    return true;
}

ALWAYS_INLINE bool add_array(Writer *writer, const ParamSpec *param, const void *handle)
{
    const ArrayDescriptor *array = shim_handle_find(handle_kind_of(param->kind), handle);
    if (!array)
        return false;
    const size_t length = (size_t)array->length;
    if (!param_is_list(param))
        return add_bytes(writer, array->items, length * array_item_size(param->kind));
    const void *const *members = (const void *const *)array->items;
    bool fits = add_number(writer, length + 1);
    for (size_t i = 0; fits && i < length; i++)
        fits = param->kind == PARAM_TENSOR_LIST ? add_tensor(writer, members[i])
                                                : add_scalar(writer, members[i]);
    return fits;
}

ALWAYS_INLINE bool add_argument(Writer *writer, const ParamSpec *param, const Argument *given)
{
    if (param->kind > PARAM_STRING || !given->handle)
        return add_number(writer, (uint64_t)given->integer);
    if (param->kind == PARAM_TENSOR)
        return add_tensor(writer, given->handle);
    if (param->kind == PARAM_SCALAR)
        return add_scalar(writer, given->handle);
    if (param->kind == PARAM_STRING)
        return add_bytes(writer, given->string, strnlen(given->string, MAX_STRING_LENGTH));
    return add_array(writer, param, given->handle);
}

void plan_key_read(PlanKey *key, const OperatorSpec *spec, const Argument *given)
{
    Writer writer = {key, key->words, 0};
    key->length = key->item_count = 0;
    key->generation = shim_settings_now()->generation;
    add_word(&writer, (uintptr_t)spec);
    for (int at = 0; at < spec->param_count; at++)
        if (!add_argument(&writer, &spec->params[at], &given[at]))
            return;
    key->length = (int)(writer.next - key->words);
    key->hash = writer.hash;
}

static Entry *entry_of(const PlanKey *key)
{
    return &entries[key->hash * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ENTRY_BITS)];
}

/* Launches share a plan, as those of a graph do for long. Only one with a data-dependent shape
 * looks at the bindings again. */
static bool is_free(const Plan *plan)
{
    return plan->references == 1 || (!plan->has_handle && plan->trim_count == 0);
}

const KeptPlan *plan_cache_find(const PlanKey *key)
{
    if (key->length == 0)
        return NULL;
    const Entry *entry = entry_of(key);
    const bool found =
        entry->length == key->length && is_free(entry->kept.plan) &&
        memcmp(entry->words, key->words, (size_t)key->length * sizeof(uint64_t)) == 0;
    return found ? &entry->kept : NULL;
}

static void empty_entry(Entry *entry)
{
    if (entry->length == 0)
        return;
    plan_release(entry->kept.plan);
    entry->length = 0;
    kept_count--;
}

static void empty_cache(void)
{
    for (Entry *entry = entries; kept_count > 0; entry++)
        empty_entry(entry);
}

aclnnStatus plan_cache_keep(const PlanKey *key, KeptPlan kept)
{
    if (key->length == 0 || kept.plan->skips_cache ||
        key->generation != shim_settings_now()->generation ||
        plan_size(kept.plan) > LARGEST_KEPT_PLAN)
        return ACLNN_SUCCESS;
    /* Keeping a plan costs about as much as making it, so a call must come twice first. */
    Entry *entry = entry_of(key);
    if (entry->candidate != key->hash) {
        entry->candidate = key->hash;
        return ACLNN_SUCCESS;
    }
    const size_t size = (size_t)key->length * sizeof(uint64_t);
    uint64_t *words = plan_alloc(kept.plan, size);
    if (!words)
        return OUT_OF_MEMORY;
    empty_entry(entry);
    *entry = (Entry){kept, memcpy(words, key->words, size), key->length, key->hash};
    kept.plan->references++;
    if (kept_count++ == 0)
        shim_cache_register(empty_cache);
    return ACLNN_SUCCESS;
}
