/* An equation becomes a chain of batched products, from left to right. */
#include "plan/elementwise.h"
#include "plan/product.h"
#include "plan/reduce.h"
#include "plan/reshape.h"
#include "plans/linalg.h"

/* Labels below MAX_RANK are the axes of an ellipsis, aligned at the last. Letters follow. */
enum { LABEL_COUNT = MAX_RANK + 52 };
typedef uint64_t LabelSet;
#define LABEL(label) (UINT64_C(1) << (label))

typedef struct {
    int count;
    int labels[MAX_RANK];
} Subscripts;

/* An operand without its axes of extent 1. A label that it lacks has stride 0. */
typedef struct {
    Tensor tensor;
    LabelSet labels;
    int64_t strides[LABEL_COUNT];
} Term;

typedef struct {
    const char *text;
    LabelSet seen;
    LabelSet repeated;
    int64_t extents[LABEL_COUNT];
    int64_t last_use[LABEL_COUNT]; /* the last operand with more than one position there */
    int ellipsis_rank;
} Equation;

static aclnnStatus malformed(const Equation *equation, const char *why)
{
    return shim_fail(RULE_EQUATION, "The equation \"%.80s\" %s.", equation->text, why);
}

/* Reads up to a comma, an arrow or the end. An ellipsis fills up to `rank`, or for the output,
 * where that is -1, stands for the widest that the operands had. */
static aclnnStatus read_subscripts(Equation *equation, const char **at, int rank, Subscripts *read)
{
    int letters[MAX_RANK];
    int count = 0;
    int ellipsis_at = -1;
    for (; **at && **at != ',' && **at != '-'; ++*at) {
        const char c = **at;
        if (strncmp(*at, "...", 3) == 0 && ellipsis_at < 0) {
            ellipsis_at = count;
            *at += 2;
        } else if ((c | ' ') >= 'a' && (c | ' ') <= 'z') {
            if (count == MAX_RANK)
                return malformed(equation, "has a term of over 8 axes");
            letters[count++] = MAX_RANK + (c >= 'a' ? c - 'a' + 26 : c - 'A');
        } else if (c != ' ')
            return malformed(equation, "has more than letters and one \"...\" in a term");
    }
    const int hidden = ellipsis_at < 0 ? 0 : rank < 0 ? equation->ellipsis_rank : rank - count;
    if (hidden < 0 || count + hidden > MAX_RANK || (rank >= 0 && count + hidden != rank))
        return malformed(equation, "has a term whose length is not its tensor's rank");
    if (hidden > equation->ellipsis_rank)
        equation->ellipsis_rank = hidden;
    read->count = 0;
    for (int i = 0; i <= count; i++) {
        for (int left = hidden; i == ellipsis_at && left > 0; left--)
            read->labels[read->count++] = MAX_RANK - left;
        if (i < count)
            read->labels[read->count++] = letters[i];
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus note_extents(Equation *equation, const Subscripts *subscripts,
                                const Tensor *tensor, int64_t position)
{
    LabelSet own = 0;
    for (int axis = 0; axis < subscripts->count; axis++) {
        const int label = subscripts->labels[axis];
        const int64_t extent = tensor->shape.dims[axis];
        const int64_t known = equation->seen & LABEL(label) ? equation->extents[label] : 1;
        bool fits = extent == known || extent == 1 || known == 1;
        for (int other = 0; own & LABEL(label) && other < axis; other++)
            fits &= subscripts->labels[other] != label || tensor->shape.dims[other] == extent;
        if (!fits)
            return malformed(equation, "gives one label to axes of different extents");
        equation->extents[label] = extent == 1 ? known : extent;
        equation->repeated |= equation->seen & LABEL(label);
        equation->seen |= LABEL(label);
        own |= LABEL(label);
        if (extent != 1)
            equation->last_use[label] = position;
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus read_output(Equation *equation, const char *at, Subscripts *output)
{
    *output = (Subscripts){0};
    if (!*at) { /* the ellipsis, and then each letter that occurs once */
        for (int label = 0; label < LABEL_COUNT; label++) {
            if (!(equation->seen & LABEL(label)) ||
                (label >= MAX_RANK && equation->repeated & LABEL(label)))
                continue;
            if (output->count == MAX_RANK)
                return malformed(equation, "has a result of over 8 axes");
            output->labels[output->count++] = label;
        }
        return ACLNN_SUCCESS;
    }
    if (strncmp(at, "->", 2) != 0)
        return malformed(equation, "needs one term for each tensor, and then \"->\" or its end");
    at += 2;
    TRY(read_subscripts(equation, &at, -1, output));
    LabelSet unused = equation->seen;
    for (int axis = 0; axis < output->count; axis++) {
        if (!(unused & LABEL(output->labels[axis])))
            return malformed(equation, "has a label in its result twice, or in no operand");
        unused &= ~LABEL(output->labels[axis]);
    }
    return *at ? malformed(equation, "has more than one result") : ACLNN_SUCCESS;
}

static aclnnStatus read_equation(Equation *equation, TensorList tensors, Subscripts *output)
{
    const char *at = equation->text;
    for (int64_t i = 0; i < tensors.length; i++) {
        Subscripts subscripts;
        if (i > 0 && *at++ != ',')
            return malformed(equation, "has fewer terms than there are tensors");
        TRY(check_same_dtype(&tensors.members[i], &tensors.members[0]));
        TRY(read_subscripts(equation, &at, tensors.members[i].shape.rank, &subscripts));
        TRY(note_extents(equation, &subscripts, &tensors.members[i], i));
    }
    return read_output(equation, at, output);
}

/* A repeated label takes the diagonal. */
static Term term_of(const Tensor *tensor, const Subscripts *subscripts)
{
    Term term = {.tensor = *tensor};
    for (int axis = 0; axis < subscripts->count; axis++)
        if (tensor->shape.dims[axis] != 1) {
            term.labels |= LABEL(subscripts->labels[axis]);
            term.strides[subscripts->labels[axis]] += tensor->strides[axis];
        }
    return term;
}

static Tensor view_of(const Equation *equation, const Term *term, const Subscripts *subscripts)
{
    Tensor view = term->tensor;
    view.shape.rank = subscripts->count;
    for (int axis = 0; axis < subscripts->count; axis++) {
        view.shape.dims[axis] = equation->extents[subscripts->labels[axis]];
        view.strides[axis] = term->strides[subscripts->labels[axis]];
    }
    return view;
}

/* The labels of three sets, one set after the other. There are at most MAX_RANK. */
static Subscripts in_order(const LabelSet *sets)
{
    Subscripts subscripts = {0};
    for (int set = 0; set < 3; set++)
        for (LabelSet left = sets[set]; left; left &= left - 1)
            subscripts.labels[subscripts.count++] = __builtin_ctzll(left);
    return subscripts;
}

static aclnnStatus plan_term(Plan *plan, const Equation *equation, const LabelSet *sets, Term *term)
{
    if (__builtin_popcountll(sets[0] | sets[1] | sets[2]) > MAX_RANK)
        return shim_fail(RULE_RANK_LIMIT,
                         "The equation \"%.80s\" has a partial result of over 8 axes.",
                         equation->text);
    const Subscripts subscripts = in_order(sets);
    const Shape shape = view_of(equation, term, &subscripts).shape;
    Tensor scratch;
    TRY(plan_scratch(plan, &shape, product_compute_dtype(term->tensor.dtype), &scratch));
    *term = term_of(&scratch, &subscripts);
    return ACLNN_SUCCESS;
}

static aclnnStatus sum_all_but(Plan *plan, const Equation *equation, LabelSet needed, Term *term)
{
    const LabelSet kept = term->labels & needed;
    if (kept == term->labels)
        return ACLNN_SUCCESS;
    const Subscripts subscripts = in_order((LabelSet[]){kept, term->labels & ~kept, 0});
    const Tensor terms = view_of(equation, term, &subscripts);
    TRY(plan_term(plan, equation, (LabelSet[]){kept, 0, 0}, term));
    return plan_reduce(plan, REDUCE_SUM, &terms, ALL_AXES << term->tensor.shape.rank & ALL_AXES,
                       &term->tensor);
}

/* A batch of matrices, with one axis for each set of labels. */
static aclnnStatus as_matrices(Plan *plan, const Equation *equation, const Term *term,
                               const LabelSet *sets, Tensor *matrices)
{
    const Subscripts subscripts = in_order(sets);
    Shape shape = {3, {1, 1, 1}};
    for (int set = 0; set < 3; set++)
        for (LabelSet left = sets[set]; left; left &= left - 1)
            shape.dims[set] *= equation->extents[__builtin_ctzll(left)];
    *matrices = view_of(equation, term, &subscripts);
    return plan_reshape(plan, matrices, &shape);
}

static aclnnStatus contract(Plan *plan, const Equation *equation, LabelSet needed, Term *left,
                            Term *right)
{
    TRY(sum_all_but(plan, equation, needed | right->labels, left));
    TRY(sum_all_but(plan, equation, needed | left->labels, right));
    const LabelSet shared = left->labels & right->labels;
    const LabelSet inner = shared & ~needed;
    const LabelSet kept[] = {shared & needed, left->labels & ~shared, right->labels & ~shared};
    Tensor a;
    Tensor b;
    Tensor product;
    TRY(as_matrices(plan, equation, left, (LabelSet[]){kept[0], kept[1], inner}, &a));
    TRY(as_matrices(plan, equation, right, (LabelSet[]){kept[0], inner, kept[2]}, &b));
    TRY(plan_term(plan, equation, kept, left));
    TRY(as_matrices(plan, equation, left, kept, &product));
    return plan_product(plan, &(Product){.a = &a, .b = &b, .alpha = 1}, &product);
}

aclnnStatus plan_einsum(Plan *plan, const EinsumArgs *args)
{
    Equation equation = {.text = args->equation};
    Subscripts output;
    if (args->tensors.length == 0)
        return shim_fail(RULE_LIST_LENGTH, "tensors is empty.");
    TRY(read_equation(&equation, args->tensors, &output));
    Term result = {0};
    const Shape shape = view_of(&equation, &result, &output).shape;
    TRY(plan_output(plan, args->output, &shape, args->tensors.members[0].dtype));
    LabelSet in_output = 0;
    for (int axis = 0; axis < output.count; axis++)
        in_output |= LABEL(output.labels[axis]);

    const char *at = equation.text;
    for (int64_t i = 0; i < args->tensors.length; i++, at++) {
        const Tensor *tensor = &args->tensors.members[i];
        Subscripts subscripts;
        TRY(read_subscripts(&equation, &at, tensor->shape.rank, &subscripts));
        Term term = term_of(tensor, &subscripts);
        LabelSet needed = in_output;
        for (int label = 0; label < LABEL_COUNT; label++)
            needed |= equation.last_use[label] > i ? LABEL(label) : 0;
        if (i == 0)
            result = term;
        else
            TRY(contract(plan, &equation, needed, &result, &term));
    }
    TRY(sum_all_but(plan, &equation, in_output, &result));
    const Tensor ordered = view_of(&equation, &result, &output);
    return plan_copy(plan, &ordered, args->output);
}
