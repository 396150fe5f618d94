/* The keys of multi-head latent attention, on their way into the cache. */
#include "ops/attention/problem.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/elementwise.h"
#include "plans/attention.h"
#include "plans/norm.h"

enum { TILE_WIDTH = 16 };

typedef struct {
    bool is_paged;
    bool is_tiled;
    bool is_by_block; /* an index names a block for a run of tokens */
    int64_t blocks;   /* with no pages, each batch is one */
    int64_t block_slots;
} Paging;

static aclnnStatus check_paging(const LatentCacheArgs *args, Paging *paging)
{
    static const char *const modes[] = {"Norm",        "PA",        "PA_BNSD", "PA_NZ",
                                        "PA_BLK_BNSD", "PA_BLK_NZ", NULL};
    const Tensor *const scales[] = {args->kRopeScale, args->ckvScale, args->kRopeOffset,
                                    args->ckvOffset};
    int mode = 0;
    for (int i = 0; i < COUNT_OF(scales); i++)
        if (scales[i])
            return NOT_BUILT("the quantised cache that %s asks for.", scales[i]->name);
    TRY(check_choice("cacheMode", args->cacheMode, modes, &mode));
    TRY(check_rank(args->kv, 4, 4));
    TRY(check_extent(args->kv, HEAD, 1));
    TRY(check_rank(args->kCacheRef, 4, 4));
    *paging = (Paging){mode > 0, strstr(modes[mode], "NZ"), strstr(modes[mode], "BLK"),
                       extent(mode > 0 ? args->kCacheRef : args->kv, 0),
                       extent(args->kCacheRef, mode > 0 ? 1 : 2)};
    TRY(check_range("The number of slots in a block", paging->block_slots, 1, INT64_MAX));
    const int64_t batches = extent(args->kv, BATCH);
    const int64_t entries =
        ceil_div(extent(args->kv, POSITION), paging->is_by_block ? paging->block_slots : 1);
    return check_same_shape(args->index, mode > 0 ? &(Shape){1, {batches * entries}}
                                                  : &(Shape){2, {batches, entries}});
}

static void list_slots(const Job *job)
{
    const Paging *paging = job->params;
    const int64_t *dims = job->operands[0].shape.dims;
    const int64_t *index = (const int64_t *)job->operands[1].data;
    const int64_t run = paging->is_by_block ? paging->block_slots : 1;
    const int64_t limit = paging->block_slots * (paging->is_paged ? paging->blocks : 1);
    int64_t *slots = (int64_t *)job->operands[0].data;
    for (int64_t batch = 0; batch < dims[0]; batch++) {
        for (int64_t position = 0; position < dims[1]; position++) {
            const int64_t entry = index[batch * ceil_div(dims[1], run) + position / run];
            if (entry >= limit) {
                job->fault->rule = RULE_INDEX_RANGE;
                text_add(&job->fault->message,
                         "index holds %" PRId64 ", expected less than %" PRId64 ".", entry, limit);
                return;
            }
            const int64_t first = paging->is_paged ? 0 : batch * paging->block_slots;
            *slots++ = entry < 0 ? -1 : first + entry / run * run + position % run;
        }
    }
}

static aclnnStatus plan_norm(Plan *plan, const LatentCacheArgs *args, const Tensor *in, Tensor *out)
{
    Tensor rstd = OPEN_SCRATCH;
    TRY(plan_scratch(plan, &in->shape, ACL_FLOAT, out));
    return plan_rms_norm(plan,
                         &(RmsNormArgs){in, args->gamma, args->epsilon, out, .rstdOut = &rstd});
}

/* Turns FLOAT channels in place. */
static aclnnStatus plan_turn(Plan *plan, const LatentCacheArgs *args, Tensor *turned)
{
    Tensor cos;
    Tensor sin;
    TRY(plan_dense(plan, args->cos, ACL_FLOAT, &cos));
    TRY(plan_dense(plan, args->sin, ACL_FLOAT, &sin));
    cos.name = args->cos->name;
    sin.name = args->sin->name;
    return plan_interleave_rope(
        plan, &(InterleaveRopeArgs){turned, &cos, &sin, turned, .has_limits = false});
}

/* Finds what goes into each cache. */
static aclnnStatus plan_tokens(Plan *plan, const LatentCacheArgs *args, Tensor *keys,
                               Tensor *latents)
{
    const Tensor *const alike[] = {args->gamma, args->cos, args->sin, args->v};
    for (int i = 0; i < COUNT_OF(alike); i++)
        TRY(check_same_dtype(alike[i], args->kv));
    TRY(check_rank(args->cos, 4, 4));
    const int64_t width = extent(args->kv, CHANNEL);
    const int64_t turned = min_i64(extent(args->cos, CHANNEL), width);
    const int64_t normed = args->v ? width : width - turned;
    const Tensor front = channel_range(args->kv, 0, normed);
    TRY(check_same_shape(args->gamma, &(Shape){1, {normed}}));
    TRY(DOCUMENTED_SIZE(plan, "npu_kv_rmsnorm_rope_cache", "cos", "The number of turned channels",
                        turned, 64, 64, 1));
    if (!args->v)
        TRY(DOCUMENTED_SIZE(plan, "npu_kv_rmsnorm_rope_cache", "gamma", "The length of gamma",
                            normed, 512, 512, 1));
    TRY(plan_norm(plan, args, &front, args->v ? keys : latents));
    if (args->v) {
        *latents = *args->v;
        TRY(check_rank(latents, 4, 4));
        for (int axis = BATCH; axis < CHANNEL; axis++)
            TRY(check_extent(latents, axis, extent(args->kv, axis)));
    } else {
        const Tensor back = channel_range(args->kv, normed, turned);
        TRY(plan_dense(plan, &back, ACL_FLOAT, keys));
    }
    Tensor first_channels = channel_range(keys, 0, turned);
    return plan_turn(plan, args, &first_channels);
}

static aclnnStatus plan_cached(Plan *plan, const Paging *paging, const Tensor *tokens,
                               const Tensor *slots, const Tensor *given)
{
    const int64_t width = extent(tokens, CHANNEL);
    Shape shape = {4, {paging->blocks, 1, 1, width}};
    Tensor cache = *given;
    Tensor rows;
    shape.dims[paging->is_paged ? 1 : 2] = paging->block_slots;
    TRY(check_same_shape(given, &shape));
    if (!paging->is_paged)
        tensor_move_axis(&cache, 2, 1);
    if (paging->is_tiled && width % TILE_WIDTH != 0)
        return shim_fail(RULE_SHAPE_MISMATCH, "%s has shape %s, and its tiles are %d wide.",
                         given->name, shape_text(&shape).chars, TILE_WIDTH);
    if (paging->is_tiled) /* the tiles lie in the row-major order of its elements */
        TRY(plan_dense(plan, given, given->dtype, &cache));
    Tensor view = cache;
    if (paging->is_tiled)
        (void)tensor_reshape(
            &view,
            &(Shape){4, {paging->blocks, width / TILE_WIDTH, paging->block_slots, TILE_WIDTH}});
    TRY(plan_dense(plan, tokens, given->dtype, &rows));
    (void)tensor_reshape(&rows, &(Shape){3, {tensor_count(slots), 1, width}});
    TRY(plan_scatter_pa_cache(
        plan, &(ScatterPaCacheArgs){&rows, &view, slots,
                                    .cacheMode = paging->is_tiled ? "PA_NZ" : "Norm"}));
    return paging->is_tiled ? plan_copy(plan, &cache, given) : ACLNN_SUCCESS;
}

aclnnStatus plan_latent_cache(Plan *plan, const LatentCacheArgs *args)
{
    const Tensor *const caches[] = {args->kCacheRef, args->ckvCacheRef};
    Tensor *outputs[] = {args->kRopeOut, args->ckvOut};
    Paging paging = {0};
    Tensor tokens[2];
    Tensor index;
    Tensor slots;
    TRY(check_paging(args, &paging));
    TRY(plan_tokens(plan, args, &tokens[0], &tokens[1]));
    TRY(plan_dense(plan, args->index, ACL_INT64, &index));
    TRY(plan_scratch(plan, &(Shape){2, {extent(args->kv, BATCH), extent(args->kv, POSITION)}},
                     ACL_INT64, &slots));
    TRY(plan_step(plan,
                  &(StepSpec){list_slots, PARAMS(paging), USES(WRITES(&slots), READS(&index))}));
    (void)tensor_reshape(&slots, &(Shape){1, {tensor_count(&slots)}});
    for (int i = 0; i < COUNT_OF(caches); i++) {
        TRY(check_same_dtype(caches[i], args->kv));
        TRY(plan_cached(plan, &paging, &tokens[i], &slots, caches[i]));
        TRY(plan_output_if(plan, args->isOutputKv && paging.is_paged, i ? "ckvOut" : "kRopeOut",
                           &outputs[i], &tokens[i].shape, args->kv->dtype));
        TRY(plan_copy(plan, &tokens[i], outputs[i]));
    }
    return ACLNN_SUCCESS;
}
