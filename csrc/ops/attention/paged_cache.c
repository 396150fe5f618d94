/* Moving tokens into and out of a paged cache of keys or values. The cost follows the tokens. */
#include "common/walk.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/elementwise.h"
#include "plans/attention.h"

enum { TOKENS, CACHE, SLOTS, ZEROS };
enum { BLOCKS, BLOCK_SLOTS }; /* the first axes of a cache's view */

static int64_t token_width(const Tensor *cache)
{
    return cache->shape.dims[2] * cache->shape.dims[3];
}

/* Gives a cache the view in which its slots follow each other in row-major order. */
static aclnnStatus view_slots(const Tensor *cache, const char *mode, const Tensor *tokens,
                              int64_t count, Tensor *view)
{
    int is_tiled = 0;
    TRY(check_choice("cacheMode", mode, (const char *[]){"Norm", "PA_NZ", NULL}, &is_tiled));
    TRY(check_same_dtype(tokens, cache));
    TRY(check_rank(cache, 4, 4));
    TRY(check_rank(tokens, is_tiled ? 2 : 3, 3));
    *view = *cache;
    if (!is_tiled)
        return check_same_shape(tokens,
                                &(Shape){3, {count, view->shape.dims[2], view->shape.dims[3]}});
    tensor_move_axis(view, 2, BLOCK_SLOTS);
    const int64_t *dims = tokens->shape.dims;
    if (dims[0] != count || dims[1] * (tokens->shape.rank == 3 ? dims[2] : 1) != token_width(view))
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "%s has shape %s, expected %" PRId64 " tokens of the %" PRId64
                         " elements that a slot of %s holds.",
                         tokens->name, shape_text(&tokens->shape).chars, count, token_width(view),
                         cache->name);
    return ACLNN_SUCCESS;
}

static aclnnStatus check_alike(const Tensor *values, const Tensor *keys)
{
    Shape shape = values->shape;
    shape.dims[BLOCKS] = keys->shape.dims[BLOCKS];
    shape.dims[BLOCK_SLOTS] = keys->shape.dims[BLOCK_SLOTS];
    if (!shapes_equal(&shape, &values->shape))
        return shim_fail(RULE_SHAPE_MISMATCH, "%s and %s differ in their blocks or slots.",
                         keys->name, values->name);
    return ACLNN_SUCCESS;
}

static void copy_token(const Tensor *to, int64_t to_row, const Tensor *from, int64_t from_row,
                       int64_t width)
{
    Walk target;
    Walk source;
    walk_start(&target, to, to_row * width);
    walk_start(&source, from, from_row * width);
    walk_copy(&target, &source, width);
}

static void write_tokens(const Job *job)
{
    const Tensor *cache = &job->operands[CACHE];
    const int64_t *slots = (const int64_t *)job->operands[SLOTS].data;
    const int64_t count = tensor_count(&job->operands[SLOTS]);
    const int64_t room = cache->shape.dims[BLOCKS] * cache->shape.dims[BLOCK_SLOTS];
    for (int64_t token = 0; token < count; token++) {
        if (slots[token] >= room) {
            job->fault->rule = RULE_INDEX_RANGE;
            text_add(&job->fault->message,
                     "Element %" PRId64 " of slotMapping is %" PRId64 ", and the cache has %" PRId64
                     " slots.",
                     token, slots[token], room);
            return;
        }
    }
    for (int64_t token = 0; token < count && token_width(cache) > 0; token++)
        if (slots[token] >= 0)
            copy_token(cache, slots[token], &job->operands[TOKENS], token, token_width(cache));
}

static aclnnStatus plan_writes(Plan *plan, const ScatterPaCacheArgs *args, Tensor *cache)
{
    const Tensor *const compression[] = {args->compressLens, args->compressSeqOffset,
                                         args->seqLens};
    for (int i = 0; i < COUNT_OF(compression); i++)
        if (compression[i])
            return NOT_BUILT("the compressed cache, which %s asks for.", compression[i]->name);
    Tensor slots;
    TRY(check_rank(args->slotMapping, 1, 1));
    TRY(view_slots(args->keyCacheRef, args->cacheMode, args->key, tensor_count(args->slotMapping),
                   cache));
    TRY(plan_dense(plan, args->slotMapping, ACL_INT64, &slots));
    return plan_step(
        plan, &(StepSpec){write_tokens, USES(READS(args->key), UPDATES(cache), READS(&slots))});
}

aclnnStatus plan_scatter_pa_cache(Plan *plan, const ScatterPaCacheArgs *args)
{
    Tensor cache;
    return plan_writes(plan, args, &cache);
}

static aclnnStatus check_all_are(const char *name, IntArray array, int64_t plain)
{
    for (int64_t i = 0; i < array.length; i++)
        if (array.values[i] != plain)
            return NOT_BUILT("%s other than %" PRId64 ".", name, plain);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_scatter_pa_kv_cache(Plan *plan, const ScatterPaKvCacheArgs *args)
{
    if (args->scatterMode && strcmp(args->scatterMode, "None") != 0)
        return NOT_BUILT("a scatterMode other than None.");
    TRY(check_all_are("strides", args->strides, 1));
    TRY(check_all_are("offsets", args->offsets, 0));
    TRY(check_same_dtype(args->value, args->key));
    ScatterPaCacheArgs one = {args->key,          args->keyCacheRef,       args->slotMapping,
                              args->compressLens, args->compressSeqOffset, args->seqLens,
                              args->cacheMode};
    Tensor keys;
    Tensor values;
    TRY(plan_writes(plan, &one, &keys));
    one.key = args->value;
    one.keyCacheRef = args->valueCacheRef;
    TRY(plan_writes(plan, &one, &values));
    return check_alike(&values, &keys);
}

/* What stands in the list of slots for a token that has none. */
enum { SLOT_MISSING = -1, SLOT_PAST_END = -2 };
enum { LIST, TABLES, LENGTHS, OFFSETS };

typedef struct {
    int64_t blocks;
    int64_t block_slots;
    bool is_cumulative;
} Paging;

static void list_slots(const Job *job)
{
    const Paging *paging = job->params;
    int64_t *slots = (int64_t *)job->operands[LIST].data;
    const int64_t *tables = (const int64_t *)job->operands[TABLES].data;
    const int64_t *lengths = (const int64_t *)job->operands[LENGTHS].data;
    const int64_t *offsets = (const int64_t *)job->operands[OFFSETS].data;
    const int64_t *table_dims = job->operands[TABLES].shape.dims;
    const int64_t room = tensor_count(&job->operands[LIST]);
    int64_t token = 0;
    for (int64_t at = 0; at < table_dims[0]; at++) {
        const int64_t start = paging->is_cumulative ? lengths[at] : 0;
        const int64_t end = lengths[at + paging->is_cumulative];
        const int64_t offset = tensor_count(&job->operands[OFFSETS]) > 0 ? offsets[at] : 0;
        if (start < 0 || end < start || offset < 0) {
            job->fault->rule = RULE_INDEX_RANGE;
            text_add(&job->fault->message,
                     "Sequence %" PRId64 " has a negative length in seqLens, or seqOffset.", at);
            return;
        }
        const int64_t first_page = min_i64(offset / paging->block_slots, table_dims[1]);
        for (int64_t i = 0; i < end - start && token < room; i++) {
            const int64_t page = first_page + i / paging->block_slots;
            const int64_t block = page < table_dims[1] ? tables[at * table_dims[1] + page] : -1;
            slots[token++] = block < 0 || block >= paging->blocks
                                 ? SLOT_MISSING
                                 : block * paging->block_slots + i % paging->block_slots;
        }
    }
    while (token < room)
        slots[token++] = SLOT_PAST_END;
}

static void read_tokens(const Job *job)
{
    const int64_t *slots = (const int64_t *)job->operands[SLOTS].data;
    for (int64_t token = 0; token < tensor_count(&job->operands[SLOTS]); token++)
        if (slots[token] != SLOT_PAST_END)
            copy_token(&job->operands[TOKENS], token,
                       &job->operands[slots[token] == SLOT_MISSING ? ZEROS : CACHE],
                       max_i64(slots[token], 0), token_width(&job->operands[CACHE]));
}

static aclnnStatus plan_reads(Plan *plan, const Tensor *cache, const Tensor *slots,
                              const Tensor *tokens)
{
    Tensor zeros;
    TRY(plan_scratch(plan, &(Shape){1, {token_width(cache)}}, cache->dtype, &zeros));
    TRY(plan_fill(plan, 0, &zeros));
    return plan_step(plan, &(StepSpec){read_tokens, USES(UPDATES(tokens), READS(cache),
                                                         READS(slots), READS(&zeros))});
}

static aclnnStatus plan_slot_list(Plan *plan, const GatherPaKvCacheArgs *args, const Tensor *cache,
                                  Tensor *slots)
{
    const Paging paging = {cache->shape.dims[BLOCKS], cache->shape.dims[BLOCK_SLOTS],
                           args->isSeqLensCumsum};
    Tensor tables;
    Tensor lengths;
    Tensor offsets;
    TRY(check_range("The number of slots in a block", paging.block_slots, 1, INT64_MAX));
    TRY(check_rank(args->blockTables, 2, 2));
    const int64_t sequences = args->blockTables->shape.dims[0];
    TRY(check_same_shape(args->seqLens, &(Shape){1, {sequences + paging.is_cumulative}}));
    TRY(plan_dense(plan, args->blockTables, ACL_INT64, &tables));
    TRY(plan_dense(plan, args->seqLens, ACL_INT64, &lengths));
    if (args->seqOffset) {
        TRY(check_same_shape(args->seqOffset, &(Shape){1, {sequences}}));
        TRY(plan_dense(plan, args->seqOffset, ACL_INT64, &offsets));
    }
    TRY(plan_scratch(plan, &(Shape){1, {args->keyRef->shape.dims[0]}}, ACL_INT64, slots));
    return plan_step(plan, &(StepSpec){list_slots, PARAMS(paging),
                                       USES(WRITES(slots), READS(&tables), READS(&lengths),
                                            READS(args->seqOffset ? &offsets : NULL))});
}

aclnnStatus plan_gather_pa_kv_cache(Plan *plan, const GatherPaKvCacheArgs *args)
{
    Tensor keys;
    Tensor values;
    Tensor slots;
    TRY(check_rank(args->keyRef, 2, 3));
    const int64_t count = args->keyRef->shape.dims[0];
    TRY(view_slots(args->keyCache, args->cacheMode, args->keyRef, count, &keys));
    TRY(view_slots(args->valueCache, args->cacheMode, args->valueRef, count, &values));
    TRY(check_alike(&values, &keys));
    TRY(plan_slot_list(plan, args, &keys, &slots));
    TRY(plan_reads(plan, &keys, &slots, args->keyRef));
    return plan_reads(plan, &values, &slots, args->valueRef);
}
