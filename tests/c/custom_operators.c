/* aclnn_shim/operator.h: every kind of argument, the plan cache, and each way to use it wrongly. */
#include <pthread.h>

#include "aclnn_shim/operator.h"
#include "aclnn_shim/tensor.h"
#include "support.h"

#define FLOATS ACLSHIM_DTYPE_BIT(ACL_FLOAT)

enum { INVALID = 561000, LONG = 1 << 18 };

static const aclshimParam UNARY[] = {{"self", ACLSHIM_TENSOR, ACLSHIM_READ, FLOATS, false},
                                     {"out", ACLSHIM_TENSOR, ACLSHIM_WRITE, FLOATS, false}};

static aclshimPlanFunction chosen;
static int plan_count;

static aclnnStatus plan_chosen(aclshimPlan *plan, const aclshimArgument *arguments)
{
    plan_count++;
    return chosen(plan, arguments);
}

static const aclshimOperator CHOSEN = {1, "Chosen", UNARY, 2, plan_chosen, true};

static aclnnStatus run(const aclshimOperator *op, const aclshimValue *values)
{
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    const aclnnStatus status = aclshimPlanOperator(op, values, &size, &executor);
    if (status != 0)
        return status;
    void *workspace = NULL;
    CHECK_OK(aclrtMalloc(&workspace, size + 1, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK_OK(aclshimLaunchOperator(op, workspace, size, executor, NULL, NULL));
    CHECK_OK(aclrtSynchronizeStream(NULL));
    return aclrtFree(workspace);
}

static aclnnStatus run_unary(aclshimPlanFunction plan, const aclTensor *self, aclTensor *out)
{
    chosen = plan;
    return run(&CHOSEN, (aclshimValue[]){{self}, {out}});
}

static void add_positions(const aclshimJob *job, int64_t begin, int64_t end)
{
    for (int64_t i = begin; i < end; i++)
        ((float *)job->operands[0].data)[i] = ((const float *)job->operands[1].data)[i] + (float)i;
}

static aclshimOutcome add_positions_kernel(aclshimJob *job)
{
    aclshimParallelFor(job, job->operands[0].count, 1024, add_positions);
    return ACLSHIM_DONE;
}

static aclnnStatus step_over(aclshimPlan *plan, const aclshimOperand *to,
                             const aclshimOperand *from)
{
    const aclshimUse uses[] = {{to, ACLSHIM_WRITE}, {from, ACLSHIM_READ}};
    return aclshimPlanStep(
        plan, &(aclshimStep){.kernel = add_positions_kernel, .uses = uses, .useCount = 2});
}

static aclnnStatus plan_positions(aclshimPlan *plan, const aclshimArgument *arguments)
{
    const aclshimOperand *self = arguments[0].operand;
    const aclnnStatus status =
        aclshimPlanOutput(plan, arguments[1].operand, self->rank, self->shape, ACL_FLOAT);
    return status ? status : step_over(plan, arguments[1].operand, self);
}

static aclTensor *strided(void *data, int64_t length, int64_t stride)
{
    return aclCreateTensor(&length, 1, ACL_FLOAT, &stride, 0, ACL_FORMAT_ND, NULL, 0, data);
}

static void test_a_kernel_sees_dense_operands_whatever_their_strides(void)
{
    static float values[2 * LONG];
    void *source = upload(&(float){0.5F}, sizeof(float));
    void *target = upload(values, sizeof values);
    CHECK_OK(run_unary(plan_positions, strided(source, LONG, 0), strided(target, LONG, 2)));
    download(values, target, sizeof values);
    for (int i = 0; i < LONG; i++)
        CHECK(values[2 * i] == (float)i + 0.5F && values[2 * i + 1] == 0);
}

static void test_plans_are_kept_unless_the_operator_opts_out(aclTensor *x)
{
    static const aclshimOperator KEPT = {1, "Kept", UNARY, 2, plan_chosen, false};
    chosen = plan_positions;
    for (int skips = 0; skips < 2; skips++) {
        plan_count = 0;
        for (int i = 0; i < 5; i++)
            CHECK_OK(run(skips ? &CHOSEN : &KEPT, (aclshimValue[]){{x}, {x}}));
        CHECK(plan_count == (skips ? 5 : 2));
    }
}

static aclIntArray *doomed;

static void *destroy_doomed(void *unused)
{
    CHECK_OK(aclDestroyIntArray(doomed));
    CHECK_OK(aclshimSetSetting("soc", "310P"));
    return unused;
}

/* out = cat(list) + alpha * cat(list) */
static aclnnStatus plan_everything(aclshimPlan *plan, const aclshimArgument *arguments)
{
    pthread_t other; /* no lock is held, and the arguments are copies */
    CHECK_OK(pthread_create(&other, NULL, destroy_doomed, NULL));
    CHECK_OK(pthread_join(other, NULL));
    CHECK(arguments[0].length == 2 && arguments[0].operand[1].count == 3);
    CHECK(*(const float *)arguments[1].operand->data == 2);
    CHECK(arguments[2].length == 2 && ((const int64_t *)arguments[2].values)[1] == 9);
    CHECK(strcmp(arguments[3].values, "text") == 0 && arguments[4].real == 0.25);
    CHECK(arguments[5].integer == ACL_FLOAT && !arguments[6].operand);

    const aclshimOperand *joined = NULL;
    CHECK_OK(aclshimPlanScratch(plan, 1, &(int64_t){6}, ACL_FLOAT, &joined));
    CHECK_OK(aclshimPlanCall(
        plan, "Cat", (aclshimArgument[]){arguments[0], {.integer = 0}, {.operand = joined}}, 3));
    const aclshimArgument sum[] = {
        {.operand = joined}, {.operand = joined}, arguments[1], arguments[7]};
    CHECK_OK(aclshimPlanCall(plan, "Add", sum, 4));
    return aclshimPlanCall(plan, "InplaceMuls", (aclshimArgument[]){arguments[7], {.real = 0.5}},
                           2);
}

static void test_every_kind_of_argument_reaches_the_plan_function(void)
{
    static const aclshimParam PARAMS[] = {
        {"list", ACLSHIM_TENSOR_LIST, ACLSHIM_READ, FLOATS, false},
        {.name = "alpha", .kind = ACLSHIM_SCALAR},
        {.name = "sizes", .kind = ACLSHIM_INT_ARRAY},
        {.name = "mode", .kind = ACLSHIM_STRING},
        {.name = "eps", .kind = ACLSHIM_REAL},
        {.name = "dtype", .kind = ACLSHIM_DTYPE, .dtypes = FLOATS},
        {"bias", ACLSHIM_TENSOR, ACLSHIM_READ, FLOATS, true},
        {"out", ACLSHIM_TENSOR, ACLSHIM_WRITE, FLOATS, false}};
    static const aclshimOperator EVERYTHING = {1, "Everything", PARAMS, 8, plan_everything, false};
    float values[6] = {2, 4, 6};
    void *source = upload(values, sizeof values);
    void *target = upload(values, sizeof values);
    const aclTensor *members[] = {strided(source, 3, 1), strided(source, 3, 0)};
    doomed = aclCreateIntArray((int64_t[]){7, 9}, 2);
    const aclshimValue given[] = {{aclCreateTensorList(members, 2)},
                                  {aclCreateScalar(&(float){2}, ACL_FLOAT)},
                                  {doomed},
                                  {"text"},
                                  {.real = 0.25},
                                  {.integer = ACL_FLOAT},
                                  {vector_over(NULL, 0, ACL_INT8)},
                                  {strided(target, 6, 1)}};
    CHECK_OK(run(&EVERYTHING, given));
    download(values, target, sizeof values);
    CHECK(memcmp(values, (float[]){3, 6, 9, 3, 3, 3}, sizeof values) == 0);
    CHECK_OK(aclshimSetSetting("soc", NULL));
}

#define PLAN(name, ...)                                                                            \
    static aclnnStatus name(aclshimPlan *plan, const aclshimArgument *arguments)                   \
    {                                                                                              \
        (void)plan, (void)arguments;                                                               \
        return __VA_ARGS__;                                                                        \
    }

PLAN(refuses, aclshimPlanRefuse(plan, "Not %s today."))
PLAN(refuses_silently, 161002)
PLAN(states_nothing, 0)
PLAN(writes_its_input, step_over(plan, arguments[0].operand, arguments[0].operand))
PLAN(uses_an_open_output, step_over(plan, arguments[1].operand, arguments[0].operand))
PLAN(calls_nobody, aclshimPlanCall(plan, "Nobody", arguments, 2))
PLAN(calls_with_too_few, aclshimPlanCall(plan, "Abs", arguments, 1))
PLAN(calls_itself, aclshimPlanCall(plan, "Chosen", arguments, 2))
PLAN(calls_abs, aclshimPlanCall(plan, "Abs", arguments, 2))
PLAN(calls_backwards,
     aclshimPlanCall(plan, "Abs", (aclshimArgument[]){arguments[1], arguments[0]}, 2))
PLAN(calls_with_another_dtype, aclshimPlanCall(plan, "BitwiseNot", arguments, 2))

static void test_mistakes_are_named(aclTensor *x)
{
    aclTensor *open = aclshimCreateOutputTensor();
    CHECK_FAILS(run_unary(refuses, x, x), 161002, "operator-refused");
    CHECK(strstr(aclGetRecentErrMsg(), "Not %s today. (aclnnChosenGetWorkspaceSize"));
    CHECK_FAILS(run_unary(plan_positions, NULL, x), 161001, "null-argument");
    CHECK_FAILS(run_unary(refuses_silently, x, x), 161002, "operator-refused");
    CHECK_FAILS(run_unary(plan_positions, vector_over(NULL, 4, ACL_INT32), x), 161002,
                "dtype-unsupported");
    CHECK_FAILS(run_unary(plan_positions, strided(NULL, 5, 1), x), 161002, "shape-mismatch");
    CHECK_FAILS(run_unary(states_nothing, x, open), INVALID, "operator-invalid");
    CHECK_FAILS(run_unary(uses_an_open_output, x, open), INVALID, "operator-invalid");
    CHECK_FAILS(run_unary(writes_its_input, x, x), INVALID, "operator-invalid");
    CHECK_FAILS(run_unary(calls_nobody, x, x), INVALID, "operator-invalid");
    CHECK_FAILS(run_unary(calls_with_too_few, x, x), INVALID, "operator-invalid");
    CHECK_FAILS(run_unary(calls_backwards, x, x), INVALID, "operator-invalid");
    CHECK_FAILS(run_unary(calls_itself, x, x), 161002, "limit-exceeded");
    CHECK_FAILS(run_unary(calls_with_another_dtype, x, x), 161002, "dtype-unsupported");

    chosen = calls_abs;
    aclOpExecutor *executor = NULL;
    aclDataType dtype = ACL_DT_UNDEFINED;
    CHECK_OK(
        aclshimPlanOperator(&CHOSEN, (aclshimValue[]){{x}, {open}}, &(uint64_t){0}, &executor));
    CHECK(aclGetDataType(open, &dtype) == 0 && dtype == ACL_FLOAT);
}

static void test_bad_specs_are_refused(void)
{
    static const aclshimParam BAD[] = {
        {"a b", ACLSHIM_TENSOR, ACLSHIM_READ, FLOATS, false},
        {"a", 99, ACLSHIM_READ, FLOATS, false},
        {"a", ACLSHIM_SCALAR, ACLSHIM_WRITE, FLOATS, false},
        {"a", ACLSHIM_TENSOR, 0, FLOATS, false},
        {"a", ACLSHIM_TENSOR, ACLSHIM_READ, 0, false},
        {"a", ACLSHIM_TENSOR, ACLSHIM_READ, ACLSHIM_DTYPE_BIT(ACL_INT4), false}};
    static const aclshimOperator WRONG[] = {{2, "New", UNARY, 2, refuses, false},
                                            {1, "\"", UNARY, 2, refuses, false},
                                            {1, "None", UNARY, 0, refuses, false},
                                            {1, "Bare", UNARY, 2, NULL, false},
                                            {1, "Chosen", UNARY, 2, refuses, false}};
    for (size_t i = 0; i < sizeof BAD / sizeof *BAD; i++)
        CHECK_FAILS(
            aclshimRegisterOperator(&(aclshimOperator){1, "Bad", &BAD[i], 1, refuses, false}),
            INVALID, "operator-invalid");
    for (size_t i = 0; i < sizeof WRONG / sizeof *WRONG; i++)
        CHECK_FAILS(run(&WRONG[i], (aclshimValue[]){{NULL}, {NULL}}), INVALID, "operator-invalid");
    CHECK_FAILS(run(NULL, NULL), INVALID, "operator-invalid");
    CHECK_OK(aclshimRegisterOperator(&CHOSEN));
}

int main(void)
{
    CHECK_OK(aclrtSetDevice(0));
    aclTensor *x = strided(upload((float[4]){0}, 4 * sizeof(float)), 4, 1);
    test_a_kernel_sees_dense_operands_whatever_their_strides();
    test_plans_are_kept_unless_the_operator_opts_out(x);
    test_every_kind_of_argument_reaches_the_plan_function();
    test_mistakes_are_named(x);
    test_bad_specs_are_refused();
    CHECK(aclshimGetFindingCount() == 0);
    return 0;
}
