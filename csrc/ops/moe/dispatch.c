/* The start of a layer of experts: each token is copied once for each of its experts, and the
 * copies are put in the order of the experts. */
#include "ops/moe/order.h"
#include "ops/quantize/codes.h"
#include "plan/attributes.h"
#include "plan/groups.h"
#include "plan/indices.h"
#include "plan/reshape.h"
#include "plans/moe.h"
#include "plans/quantize.h"

enum { UNQUANTIZED = -1, STATIC, DYNAMIC };
enum { MOST_EXPERTS = 10240, MOST_PAIRED_EXPERTS = 5120 };

typedef struct {
    int64_t first; /* the experts that get copies */
    int64_t end;
    int64_t capacity; /* rows for each expert, or 0 for as many as it needs */
    bool lists_sources;
} Placing;

typedef struct {
    const Tensor *x;
    const Tensor *experts;
    const Tensor *scale;
    const Tensor *offset;
    int64_t active;
    bool is_padded;
    int64_t quant_mode;
    Placing placing;
    bool has_counts;
    Tensor *expanded;
    Tensor *row_index;
    Tensor *expanded_scale;
} Dispatch;

/* SOURCES has the copy in each row and OWNERS its expert, counted from the first. */
enum { ROW_INDEX, SOURCES, OWNERS, COUNTS, SORTED, ORDER };

static bool is_active(const Placing *placing, int64_t expert)
{
    return expert >= placing->first && expert < placing->end;
}

static void place_copies(const Job *job)
{
    const Placing *placing = job->params;
    const int64_t *sorted = int64_operand(job, SORTED);
    const int64_t *order = int64_operand(job, ORDER);
    const int64_t count = tensor_count(&job->operands[SORTED]);
    int64_t taken = 0;
    for (int64_t i = 0, rank = 0; i < count; i++) {
        if (!is_active(placing, sorted[i]))
            continue;
        const int64_t expert = sorted[i] - placing->first;
        rank = i > 0 && sorted[i] == sorted[i - 1] ? rank + 1 : 0;
        if (tensor_count(&job->operands[COUNTS]) > 0)
            int64_operand(job, COUNTS)[expert]++;
        if (placing->capacity > 0 && rank >= placing->capacity)
            continue;
        const int64_t row = placing->capacity > 0 ? expert * placing->capacity + rank : taken++;
        if (placing->lists_sources)
            int64_operand(job, ROW_INDEX)[row] = order[i];
        else
            int64_operand(job, ROW_INDEX)[order[i]] = row;
        if (row < tensor_count(&job->operands[SOURCES])) {
            int64_operand(job, SOURCES)[row] = order[i];
            int64_operand(job, OWNERS)[row] = expert;
        }
    }
    /* The manual leaves the rest open, and op-plugin's test expects the other copies there. */
    for (int64_t i = 0; placing->lists_sources && i < count; i++)
        if (!is_active(placing, sorted[i]))
            int64_operand(job, ROW_INDEX)[taken++] = order[i];
}

static aclnnStatus plan_places(Plan *plan, const Dispatch *dispatch, int64_t rows, Tensor *lists)
{
    const Placing *placing = &dispatch->placing;
    const int64_t lengths[] = {tensor_count(dispatch->experts), rows, rows,
                               dispatch->has_counts ? placing->end - placing->first : 0};
    TRY(plan_sorted_keys(plan, dispatch->experts, &lists[SORTED], &lists[ORDER]));
    for (int i = ROW_INDEX; i <= COUNTS; i++) {
        TRY(plan_scratch(plan, &(Shape){1, {lengths[i]}}, ACL_INT64, &lists[i]));
        TRY(plan_fill(plan, i == COUNTS ? 0 : -1, &lists[i]));
    }
    return plan_step(plan, &(StepSpec){place_copies, PARAMS(*placing),
                                       USES(UPDATES(&lists[ROW_INDEX]), UPDATES(&lists[SOURCES]),
                                            UPDATES(&lists[OWNERS]), UPDATES(&lists[COUNTS]),
                                            READS(&lists[SORTED]), READS(&lists[ORDER]))});
}

static aclnnStatus plan_static_copies(Plan *plan, const Dispatch *dispatch, RowMap tokens)
{
    Tensor codes = OPEN_SCRATCH;
    if (!dispatch->scale || !dispatch->offset)
        return shim_fail(RULE_NULL_ARGUMENT, "quantMode 0 needs scaleOptional and offsetOptional.");
    TRY(check_same_shape(dispatch->scale, &(Shape){1, {1}}));
    TRY(check_same_shape(dispatch->offset, &(Shape){1, {1}}));
    TRY(plan_static_codes(plan, dispatch->x, dispatch->scale, dispatch->offset, false, ACL_INT8,
                          &codes));
    return plan_take_rows(plan, &codes, tokens, dispatch->expanded);
}

static aclnnStatus plan_dynamic_copies(Plan *plan, const Dispatch *dispatch, RowMap tokens,
                                       const Tensor *owners)
{
    const Tensor *scale = dispatch->scale;
    Tensor copies;
    Tensor codes = OPEN_SCRATCH;
    TRY(plan_taken_rows(plan, dispatch->x, tokens, tensor_count(owners), &copies));
    if (scale) {
        const bool is_shared = scale->shape.rank == 2 && scale->shape.dims[0] == 1;
        const int64_t experts = dispatch->placing.end - dispatch->placing.first;
        const Tensor plain = copies;
        const RowMap rows = {owners, is_shared ? INT64_MAX : 1}; /* padding gets zeros */
        Tensor factors;
        TRY(check_same_shape(scale, &(Shape){2, {is_shared ? 1 : experts, plain.shape.dims[1]}}));
        TRY(plan_taken_rows(plan, scale, rows, tensor_count(owners), &factors));
        TRY(plan_times(plan, &plain, &factors, &copies));
    }
    TRY(plan_dynamic_codes(plan, &copies, ACL_INT8, &codes, dispatch->expanded_scale));
    (void)tensor_reshape(&codes, &dispatch->expanded->shape);
    return plan_copy(plan, &codes, dispatch->expanded);
}

static aclnnStatus plan_plain_copies(Plan *plan, const Dispatch *dispatch, RowMap tokens)
{
    TRY(plan_take_rows(plan, dispatch->x, tokens, dispatch->expanded));
    if (!dispatch->scale)
        return ACLNN_SUCCESS;
    TRY(check_same_shape(dispatch->scale, &(Shape){1, {dispatch->x->shape.dims[0]}}));
    TRY(plan_output(plan, dispatch->expanded_scale, &tokens.indices->shape, ACL_FLOAT));
    return plan_take_rows(plan, dispatch->scale, tokens, dispatch->expanded_scale);
}

static aclnnStatus check_tokens(const Tensor *x, const Tensor *experts)
{
    TRY(check_rank(x, 2, 2));
    TRY(check_rank(experts, 2, 2));
    return check_same_shape(experts, &(Shape){2, {x->shape.dims[0], experts->shape.dims[1]}});
}

/* `counts` gets how many copies each expert has, before any are dropped. */
static aclnnStatus plan_dispatch(Plan *plan, Dispatch *dispatch, Tensor *counts)
{
    TRY(check_tokens(dispatch->x, dispatch->experts));
    TRY(check_range("activeNum", dispatch->active, -1, INT64_MAX));
    const int64_t *dims = dispatch->x->shape.dims;
    const int64_t copies = tensor_count(dispatch->experts);
    Placing *placing = &dispatch->placing;
    int64_t rows = dispatch->active > 0 ? min_i64(dispatch->active, copies) : copies;
    Shape shape = {2, {rows, dims[1]}};
    if (dispatch->is_padded) {
        TRY(check_range("expertNum", placing->end, 1, INT32_MAX));
        TRY(check_range("expertCapacity", placing->capacity, 1, INT32_MAX / placing->end));
        TRY(DOCUMENTED_LIMIT(plan, "npu_moe_init_routing_v2", "expertCapacity", "expertCapacity",
                             placing->capacity, dims[0]));
        rows = placing->end * placing->capacity;
        shape = (Shape){3, {placing->end, placing->capacity, dims[1]}};
    } else
        placing->capacity = 0;
    TRY(plan_output(plan, dispatch->expanded, &shape,
                    dispatch->quant_mode == UNQUANTIZED ? dispatch->x->dtype : ACL_INT8));
    TRY(plan_output(plan, dispatch->row_index, &(Shape){1, {copies}}, ACL_INT32));

    Tensor lists[ORDER + 1];
    const RowMap tokens = {&lists[SOURCES], dispatch->experts->shape.dims[1]};
    TRY(plan_places(plan, dispatch, rows, lists));
    TRY(dispatch->quant_mode == STATIC ? plan_static_copies(plan, dispatch, tokens)
        : dispatch->quant_mode == DYNAMIC
            ? plan_dynamic_copies(plan, dispatch, tokens, &lists[OWNERS])
            : plan_plain_copies(plan, dispatch, tokens));
    *counts = lists[COUNTS];
    return plan_copy(plan, &lists[ROW_INDEX], dispatch->row_index);
}

typedef struct {
    int64_t form;
    int64_t first;
} Listing;

static void list_groups(const Job *job)
{
    const Listing *listing = job->params;
    int64_t *list = int64_operand(job, 0);
    for (int64_t i = 0, total = 0; i < tensor_count(&job->operands[1]); i++) {
        const int64_t count = int64_operand(job, 1)[i];
        total += count;
        if (listing->form != GROUP_PAIRS)
            list[i] = listing->form == GROUP_ENDS ? total : count;
        else if (count > 0) {
            *list++ = listing->first + i;
            *list++ = count;
        }
    }
}

/* Writes counts as a groupList of that form. */
static aclnnStatus plan_group_list(Plan *plan, const Tensor *counts, Listing listing,
                                   const Shape *shape, aclDataType dtype, Tensor *out)
{
    Tensor list;
    if (!out)
        return shim_fail(RULE_NULL_ARGUMENT, "The output for the counts of tokens is null.");
    TRY(plan_output(plan, out, shape, dtype_or(out, dtype)));
    TRY(plan_scratch(plan, shape, ACL_INT64, &list));
    TRY(plan_fill(plan, 0, &list));
    TRY(plan_step(plan,
                  &(StepSpec){list_groups, PARAMS(listing), USES(UPDATES(&list), READS(counts))}));
    return plan_copy(plan, &list, out);
}

static aclnnStatus check_active_range(const InitRoutingV3Args *args, Placing *placing)
{
    const IntArray range = args->activeExpertRangeOptional;
    TRY(check_range("expertNum", args->expertNum, range.length ? -1 : 0, INT32_MAX));
    if (range.length == 0)
        return ACLNN_SUCCESS;
    /* torch_npu passes its default of -1 beside a range. */
    const bool is_counted =
        args->expertNum > 0 || args->dropPadMode || args->expertTokensNumType == GROUP_PAIRS;
    TRY(check_array_length("activeExpertRangeOptional", range.length, 2, 2));
    placing->first = range.values[0];
    placing->end = range.values[1];
    TRY(check_range("The end of activeExpertRangeOptional", placing->end,
                    args->dropPadMode ? max_i64(args->expertNum, 0) : 0,
                    is_counted ? args->expertNum : INT32_MAX));
    return check_range("The start of activeExpertRangeOptional", placing->first, 0,
                       args->dropPadMode ? 0 : placing->end);
}

aclnnStatus plan_init_routing_v3(Plan *plan, const InitRoutingV3Args *args)
{
    const bool has_pairs = args->expertTokensNumType == GROUP_PAIRS;
    Dispatch dispatch = {args->x,
                         args->expertIdx,
                         args->scaleOptional,
                         args->offsetOptional,
                         args->activeNum,
                         args->dropPadMode,
                         args->quantMode,
                         {0, args->expertNum, args->expertCapacity, args->rowIdxType},
                         args->expertTokensNumFlag,
                         args->expandedXOut,
                         args->expandedRowIdxOut,
                         args->expandedScaleOut};
    Tensor counts;
    if (args->quantMode > DYNAMIC)
        return NOT_BUILT("a quantMode above 1 (8-bit floats, and 4-bit codes).");
    TRY(check_range("quantMode", args->quantMode, UNQUANTIZED, DYNAMIC));
    TRY(check_range("dropPadMode", args->dropPadMode, 0, 1));
    TRY(check_range("rowIdxType", args->rowIdxType, 0, 1));
    TRY(check_range("expertTokensNumType", args->expertTokensNumType, GROUP_ENDS, GROUP_PAIRS));
    if (args->dropPadMode && (args->rowIdxType || (args->expertTokensNumFlag && has_pairs)))
        return NOT_BUILT("dropPadMode 1 with rowIdxType 1 or expertTokensNumType 2.");
    TRY(check_active_range(args, &dispatch.placing));
    TRY(DOCUMENTED_LIMIT(plan, "npu_moe_init_routing_v2", "expertNum", "expertNum", args->expertNum,
                         has_pairs ? MOST_PAIRED_EXPERTS : MOST_EXPERTS));
    TRY(plan_dispatch(plan, &dispatch, &counts));
    if (!args->expertTokensNumFlag)
        return ACLNN_SUCCESS;
    const Listing listing = {args->dropPadMode ? GROUP_SIZES : args->expertTokensNumType,
                             dispatch.placing.first};
    const Shape shape = has_pairs ? (Shape){2, {args->expertNum, 2}} : counts.shape;
    return plan_group_list(plan, &counts, listing, &shape, ACL_INT64,
                           args->expertTokensCountOrCumsumOut);
}

aclnnStatus plan_init_routing_v2(Plan *plan, const InitRoutingV2Args *args)
{
    const int64_t flag = args->expertTokensCountOrCumsumFlag;
    const bool has_counts = args->dropPadMode ? args->expertTokensBeforeCapacityFlag : flag != 0;
    const bool takes_all = args->expertNum == 0 && !args->dropPadMode;
    Dispatch dispatch = {args->x,
                         args->expertIdx,
                         args->scaleOptional,
                         args->offsetOptional,
                         args->activeNum,
                         args->dropPadMode,
                         args->quantMode,
                         {0, takes_all ? INT32_MAX : args->expertNum, args->expertCapacity, false},
                         has_counts,
                         args->expandedXOut,
                         args->expandedRowIdxOut,
                         args->dynamicQuantScaleOutOptional};
    Tensor counts;
    TRY(check_range("quantMode", args->quantMode, args->lowest_mode, DYNAMIC));
    TRY(check_range("dropPadMode", args->dropPadMode, 0, 1));
    TRY(check_range("expertTokensCountOrCumsumFlag", flag, 0, 2));
    TRY(check_range("expertNum", args->expertNum, has_counts, INT32_MAX));
    TRY(plan_dispatch(plan, &dispatch, &counts));
    if (!has_counts)
        return ACLNN_SUCCESS;
    const Listing listing = {args->dropPadMode || flag == 2 ? GROUP_SIZES : GROUP_ENDS, 0};
    return plan_group_list(plan, &counts, listing, &counts.shape, ACL_INT32,
                           args->dropPadMode ? args->expertTokensBeforeCapacityOutOptional
                                             : args->expertTokensCountOrCumsumOutOptional);
}

static void wrap_indices(const Job *job)
{
    for (int64_t i = 0; i < tensor_count(&job->operands[0]); i++)
        int64_operand(job, 0)[i] %= *(const int64_t *)job->params;
}

aclnnStatus plan_init_routing(Plan *plan, const InitRoutingArgs *args)
{
    TRY(check_tokens(args->x, args->expertIdx));
    TRY(check_same_shape(args->rowIdx, &args->expertIdx->shape));
    TRY(check_range("activeNum", args->activeNum, 0, INT64_MAX));
    const int64_t tokens = args->x->shape.dims[0];
    const int64_t rows = min_i64(args->activeNum, tokens) * args->rowIdx->shape.dims[1];
    const Shape copies = {1, {tensor_count(args->rowIdx)}};
    Tensor sorted;
    Tensor order;
    Tensor numbers;
    Tensor sources;
    Tensor places;
    TRY(plan_output(plan, args->expandedXOut, &(Shape){2, {rows, args->x->shape.dims[1]}},
                    args->x->dtype));
    TRY(plan_output(plan, args->expandedRowIdxOut, &copies, ACL_INT32));
    TRY(plan_output(plan, args->expandedExpertIdxOut, &copies, ACL_INT32));
    TRY(plan_sorted_keys(plan, args->expertIdx, &sorted, &order));
    TRY(plan_indices(plan, args->rowIdx, (IndexRange){.extent = copies.dims[0]}, &numbers));
    (void)tensor_reshape(&numbers, &copies);
    TRY(plan_taken_rows(plan, &numbers, (RowMap){&order, 1}, copies.dims[0], &sources));
    TRY(plan_inverse_order(plan, &sources, &places));
    TRY(plan_step(plan, &(StepSpec){wrap_indices, PARAMS(tokens), USES(UPDATES(&sources))}));
    TRY(plan_take_rows(plan, args->x, (RowMap){&sources, 1}, args->expandedXOut));
    TRY(plan_copy(plan, &places, args->expandedRowIdxOut));
    return plan_copy(plan, &sorted, args->expandedExpertIdxOut);
}

static void find_ends(const Job *job)
{
    const int64_t *sorted = int64_operand(job, 1);
    for (int64_t expert = 0, end = 0; expert < tensor_count(&job->operands[0]); expert++) {
        while (end < tensor_count(&job->operands[1]) && sorted[end] <= expert)
            end++;
        int64_operand(job, 0)[expert] = end;
    }
}

aclnnStatus plan_expert_ends(Plan *plan, const ExpertEndsArgs *args)
{
    const Shape shape = {1, {args->numExperts}};
    Tensor sorted;
    Tensor ends;
    TRY(check_rank(args->sortedExperts, 1, 1));
    TRY(check_range("numExperts", args->numExperts, 1, INT32_MAX));
    TRY(DOCUMENTED_LIMIT(plan, "npu_moe_compute_expert_tokens", "numExperts", "numExperts",
                         args->numExperts, 2048));
    TRY(DOCUMENTED_LIMIT(plan, "npu_moe_compute_expert_tokens", "sortedExperts",
                         "The length of sortedExperts", tensor_count(args->sortedExperts),
                         (1 << 24) - 1));
    TRY(plan_output(plan, args->out, &shape, ACL_INT32));
    TRY(plan_dense(plan, args->sortedExperts, ACL_INT64, &sorted));
    TRY(plan_scratch(plan, &shape, ACL_INT64, &ends));
    TRY(plan_step(plan, &(StepSpec){find_ends, USES(WRITES(&ends), READS(&sorted))}));
    return plan_copy(plan, &ends, args->out);
}
