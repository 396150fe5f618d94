/* From one projection to the queries, keys and values of each head. */
#include <math.h>

#include "engine/isa.h"
#include "ops/attention/problem.h"
#include "plan/rows.h"
#include "plans/attention.h"

ISA_DECLARE(RowKernel, biased_heads_kernel);

aclnnStatus plan_split_heads(Plan *plan, const SplitHeadsArgs *args)
{
    Tensor *const outputs[] = {args->qOut, args->kOut, args->vOut};
    TRY(check_same_dtype(args->qkvBias, args->qkv));
    TRY(check_rank(args->qkv, 3, 3));
    const int64_t width = extent(args->qkv, 2) / COUNT_OF(outputs);
    if (width * COUNT_OF(outputs) != extent(args->qkv, 2))
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "qkv has shape %s, whose last extent 3 does not divide.",
                         shape_text(&args->qkv->shape).chars);
    TRY(check_same_shape(args->qkvBias, &(Shape){1, {extent(args->qkv, 2)}}));
    TRY(check_heads(args->numHeads, 1));
    for (int part = 0; part < COUNT_OF(outputs); part++) {
        Tensor terms = *args->qkv;
        Tensor bias = *args->qkvBias;
        Tensor heads;
        tensor_slice(&terms, 2, part * width, width, 1);
        tensor_slice(&bias, 0, part * width, width, 1);
        TRY(view_heads(&terms, "BSH", args->numHeads, &heads));
        TRY(plan_output(plan, outputs[part], &heads.shape, args->qkv->dtype));
        Tensor out = *outputs[part];
        tensor_move_axis(&heads, 1, 2);
        tensor_move_axis(&out, 1, 2);
        const int64_t channels = extent(&heads, CHANNEL);
        TRY(plan_rows(plan, &(Rows){ISA_PICK(biased_heads_kernel), 2, 2, .piece = channels,
                                    .inputs = {&heads}, .outputs = {&out}, .weights = {&bias},
                                    .constants = {part == 0 ? 1 / sqrt((double)channels) : 1}}));
    }
    return ACLNN_SUCCESS;
}
