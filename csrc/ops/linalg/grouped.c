/* One product for each group, as a layer of experts needs. */
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/product.h"
#include "plans/linalg.h"

enum { BY_LISTS = -1, BY_ROWS = 0, BY_DEPTH = 2 };
enum { FIRST_JOINED_SPLIT = 2, MAX_GROUPS = 1024 };

/* weight has a matrix for each group and bias a vector, as members or stacked in one tensor. */
typedef struct {
    TensorList x;
    TensorList weight;
    TensorList bias;
    TensorList out;
    bool is_joined;
    bool is_stacked;
    int64_t count;
} Groups;

static Tensor layer_of(const Tensor *stack, int64_t index)
{
    Tensor view = *stack;
    tensor_slice(&view, 0, index, 1, 1);
    tensor_keep_axes(&view, 1, view.shape.rank);
    return view;
}

static Tensor of_group(const Groups *groups, TensorList list, int64_t group)
{
    return groups->is_stacked ? layer_of(list.members, group) : list.members[group];
}

static aclnnStatus not_implemented(const char *what)
{
    return shim_fail(RULE_ATTRIBUTE_RANGE, "%s is not implemented.", what);
}

static aclnnStatus check_unused(const TensorList *lists, int count)
{
    for (int i = 0; i < count; i++)
        if (lists[i].length > 0)
            return not_implemented(lists[i].members[0].name);
    return ACLNN_SUCCESS;
}

static aclnnStatus check_groups(Groups *groups, int64_t split_item)
{
    if (groups->x.length == 0 || groups->weight.length == 0)
        return shim_fail(RULE_LIST_LENGTH, "%s is empty.", groups->x.length ? "weight" : "x");
    TRY(check_range("splitItem", split_item, 0, 3));
    const Tensor *first = groups->weight.members;
    groups->is_joined = split_item >= FIRST_JOINED_SPLIT;
    groups->is_stacked = groups->weight.length == 1 && first->shape.rank == 3;
    groups->count = groups->is_stacked ? first->shape.dims[0] : groups->weight.length;
    TRY(check_range("The number of groups", groups->count, 1, MAX_GROUPS));
    TRY(check_list_length("The output", groups->out.length, groups->is_joined ? 1 : groups->count));
    if (groups->bias.length > 0)
        TRY(check_list_length("bias", groups->bias.length, groups->weight.length));
    for (int64_t i = 0; i < groups->x.length; i++) {
        TRY(check_rank(&groups->x.members[i], 2, groups->is_joined ? 2 : MAX_RANK));
        TRY(check_same_dtype(&groups->x.members[i], first));
    }
    for (int64_t i = 0; i < groups->weight.length; i++) {
        const Tensor *weight = &groups->weight.members[i];
        TRY(check_rank(weight, 2 + groups->is_stacked, 2 + groups->is_stacked));
        TRY(check_same_dtype(weight, first));
        Shape columns = weight->shape;
        columns.dims[columns.rank - 2] = columns.dims[columns.rank - 1];
        columns.rank--;
        if (groups->bias.length > 0)
            TRY(check_same_shape(&groups->bias.members[i], &columns));
    }
    return ACLNN_SUCCESS;
}

static int64_t columns_of(const Tensor *tensor)
{
    return tensor->shape.dims[tensor->shape.rank - 1];
}

static aclnnStatus plan_group(Plan *plan, const Groups *groups, int64_t group, const Tensor *x,
                              const Tensor *rows, const Tensor *out)
{
    const bool has_bias = groups->bias.length > 0;
    const Tensor weight = of_group(groups, groups->weight, group);
    const Tensor bias = has_bias ? of_group(groups, groups->bias, group) : weight;
    TRY(check_same_shape(&weight, &(Shape){2, {columns_of(x), columns_of(out)}}));
    return plan_product_part(plan, &(Product){x, &weight, 1, &bias, has_bias},
                             (ProductPart){rows, false}, out);
}

static aclnnStatus plan_joined_output(Plan *plan, const Groups *groups)
{
    Shape shape = {2, {0, columns_of(groups->weight.members)}};
    for (int64_t i = 0; i < groups->x.length; i++)
        shape.dims[0] += groups->x.members[i].shape.dims[0];
    return plan_output(plan, groups->out.members, &shape, groups->x.members->dtype);
}

/* For groups that phase 1 knows: the members of x, or rows of its one member up to `ends`. */
static aclnnStatus plan_known_groups(Plan *plan, const Groups *groups, const int64_t *ends)
{
    TRY(check_list_length("x", groups->x.length, ends ? 1 : groups->count));
    if (groups->is_joined)
        TRY(plan_joined_output(plan, groups));
    for (int64_t group = 0, row = 0; group < groups->count; group++) {
        Tensor x = groups->x.members[ends ? 0 : group];
        if (ends) {
            const int64_t rows = x.shape.dims[0];
            TRY(check_rank(&x, 2, 2));
            TRY(check_range("An end in groupList", ends[group],
                            group + 1 < groups->count ? row : rows, rows));
            tensor_slice(&x, 0, row, ends[group] - row, 1);
        }
        Tensor part = groups->out.members[0];
        Tensor *out = groups->is_joined ? &part : &groups->out.members[group];
        Shape shape = x.shape;
        shape.dims[shape.rank - 1] =
            columns_of(&groups->weight.members[groups->is_stacked ? 0 : group]);
        if (groups->is_joined)
            tensor_slice(out, 0, row, shape.dims[0], 1);
        else
            TRY(plan_output(plan, out, &shape, x.dtype));
        TRY(plan_group(plan, groups, group, &x, NULL, out));
        row += shape.dims[0];
    }
    return ACLNN_SUCCESS;
}

aclnnStatus plan_grouped_matmul(Plan *plan, const GroupedMatmulArgs *args)
{
    const TensorList unused[] = {args->scale, args->offset, args->antiquantScale,
                                 args->antiquantOffset};
    Groups groups = {.x = args->x, .weight = args->weight, .bias = args->bias, .out = args->y};
    TRY(check_unused(unused, COUNT_OF(unused)));
    TRY(check_groups(&groups, args->splitItem));
    if (args->groupList.length == 0 || args->x.length > 1)
        return plan_known_groups(plan, &groups, NULL);
    TRY(check_list_length("groupList", args->groupList.length, groups.count));
    return plan_known_groups(plan, &groups, args->groupList.values);
}

typedef struct {
    int64_t extent;
    bool has_sizes;
} Bounds;

static void check_bounds(const Job *job)
{
    const Bounds *rules = job->params;
    int64_t *bounds = (int64_t *)job->operands[0].data;
    bounds[0] = 0;
    for (int64_t i = 1; i < tensor_count(&job->operands[0]); i++) {
        const int64_t base = rules->has_sizes ? bounds[i - 1] : 0;
        if (bounds[i] < bounds[i - 1] - base || bounds[i] > rules->extent - base) {
            job->fault->rule = RULE_INDEX_RANGE;
            text_add(&job->fault->message,
                     "Element %" PRId64 " of groupList is %" PRId64 ", expected %" PRId64
                     " to %" PRId64 ".",
                     i - 1, bounds[i], bounds[i - 1] - base, rules->extent - base);
            return;
        }
        bounds[i] += base;
    }
}

/* Where each group starts, and then where the last ends. */
static aclnnStatus plan_bounds(Plan *plan, const Tensor *list, Bounds rules, Tensor *bounds)
{
    TRY(check_rank(list, 1, 1));
    TRY(check_range("The number of groups", tensor_count(list), 1, MAX_GROUPS));
    TRY(plan_scratch(plan, &(Shape){1, {tensor_count(list) + 1}}, ACL_INT64, bounds));
    Tensor ends = *bounds;
    tensor_slice(&ends, 0, 1, tensor_count(list), 1);
    TRY(plan_copy(plan, list, &ends));
    return plan_step(plan, &(StepSpec){check_bounds, PARAMS(rules), USES(UPDATES(bounds))});
}

static Tensor range_of(const Tensor *bounds, int64_t group)
{
    Tensor range = *bounds;
    tensor_slice(&range, 0, group, 2, 1);
    return range;
}

static aclnnStatus plan_by_rows(Plan *plan, const Groups *groups, const Tensor *list,
                                bool has_sizes)
{
    const Tensor *x = groups->x.members;
    Tensor bounds;
    Tensor result;
    TRY(check_same_shape(list, &(Shape){1, {groups->count}}));
    TRY(plan_joined_output(plan, groups));
    TRY(plan_bounds(plan, list, (Bounds){x->shape.dims[0], has_sizes}, &bounds));
    TRY(plan_result(plan, groups->out.members, x->dtype, &result));
    TRY(plan_fill(plan, 0, &result));
    for (int64_t group = 0; group < groups->count; group++) {
        const Tensor range = range_of(&bounds, group);
        TRY(plan_group(plan, groups, group, x, &range, &result));
    }
    return plan_copy(plan, &result, groups->out.members);
}

/* Each group's product goes into its own matrix of `out`, on top of the addend, if any. */
static aclnnStatus plan_by_depth(Plan *plan, Product product, const Tensor *list, bool has_sizes,
                                 const Tensor *out)
{
    const int64_t depth = product.a->shape.dims[1];
    Tensor bounds;
    Tensor result;
    TRY(check_same_shape(product.b, &(Shape){2, {depth, columns_of(product.b)}}));
    TRY(plan_bounds(plan, list, (Bounds){depth, has_sizes}, &bounds));
    TRY(plan_scratch(plan, &out->shape, out->dtype, &result));
    TRY(product.addend ? plan_copy(plan, product.addend, &result) : plan_fill(plan, 0, &result));
    for (int64_t group = 0; group < out->shape.dims[0]; group++) {
        const Tensor range = range_of(&bounds, group);
        const Tensor sums = layer_of(&result, group);
        const Product part = {product.a, product.b, 1, &sums, product.addend != NULL};
        TRY(plan_product_part(plan, &part, (ProductPart){&range, true}, &sums));
    }
    return plan_copy(plan, &result, out);
}

static Shape stack_shape(const Tensor *list, const Tensor *a, const Tensor *b)
{
    return (Shape){3, {tensor_count(list), a->shape.dims[0], columns_of(b)}};
}

aclnnStatus plan_grouped_matmul_weight_nz(Plan *plan, const GroupedMatmulWeightNzArgs *args)
{
    const TensorList unused[] = {args->scale,
                                 args->offset,
                                 args->antiquantScale,
                                 args->antiquantOffset,
                                 args->perTokenScale,
                                 args->activationInput,
                                 args->activationQuantScale,
                                 args->activationQuantOffset};
    Groups groups = {.x = args->x, .weight = args->weight, .bias = args->bias, .out = args->out};
    const Tensor *list = args->groupList;
    TRY(check_unused(unused, COUNT_OF(unused)));
    if (args->actType != 0 || args->quantGroupSize != 0)
        return not_implemented(args->actType ? "An actType other than 0" : "A quantGroupSize");
    if (args->groupType != BY_LISTS && args->groupType != BY_ROWS && args->groupType != BY_DEPTH)
        return not_implemented("A groupType other than -1, 0 and 2");
    TRY(check_range("groupListType", args->groupListType, 0, 1));
    TRY(check_groups(&groups, args->splitItem));
    if (args->groupType == BY_LISTS ||
        (args->groupType == BY_ROWS && (!list || args->x.length > 1)))
        return plan_known_groups(plan, &groups, NULL);
    if (!groups.is_joined)
        return not_implemented("A splitItem of 0 or 1 with groups that groupList gives");
    if (args->groupType == BY_ROWS)
        return plan_by_rows(plan, &groups, list, args->groupListType == 1);

    if (!list || args->x.length > 1 || args->weight.length > 1 || args->bias.length > 0)
        return not_implemented("groupType 2 with a bias, several operands or no groupList");
    const Product product = {.a = args->x.members, .b = args->weight.members};
    const Shape shape = stack_shape(list, product.a, product.b);
    TRY(plan_output(plan, args->out.members, &shape, product.a->dtype));
    return plan_by_depth(plan, product, list, args->groupListType == 1, args->out.members);
}

aclnnStatus plan_grouped_matmul_add(Plan *plan, const GroupedMatmulAddArgs *args)
{
    Tensor x = *args->x;
    if (!args->transposeX || args->transposeWeight || args->groupType != BY_DEPTH)
        return not_implemented("Any form but transposeX, no transposeWeight and groupType 2");
    TRY(check_rank(&x, 2, 2));
    TRY(check_rank(args->weight, 2, 2));
    TRY(check_same_dtype(args->weight, &x));
    tensor_move_axis(&x, 0, 1);
    const Shape shape = stack_shape(args->groupList, &x, args->weight);
    TRY(check_same_shape(args->yRef, &shape));
    const Product product = {.a = &x, .b = args->weight, .addend = args->yRef};
    return plan_by_depth(plan, product, args->groupList, false, args->yRef);
}
