/* A null, destroyed or foreign handle gets a status, also after its slot has been reused. */
#include "aclnnop/aclnn_abs.h"
#include "aclnnop/aclnn_exp.h"
#include "support.h"

static void check_descriptor_refused(void *handle, int status, const char *rule)
{
    int64_t *dims = NULL;
    uint64_t size = 0;
    int64_t offset = 0;
    void *address = NULL;
    aclFormat format = ACL_FORMAT_ND;
    aclDataType dtype = ACL_FLOAT;
    aclOpExecutor *executor = handle;
    CHECK_FAILS(aclGetViewShape(handle, &dims, &size), status, rule);
    CHECK_FAILS(aclGetStorageShape(handle, &dims, &size), status, rule);
    CHECK_FAILS(aclGetViewStrides(handle, &dims, &size), status, rule);
    CHECK_FAILS(aclGetViewOffset(handle, &offset), status, rule);
    CHECK_FAILS(aclGetFormat(handle, &format), status, rule);
    CHECK_FAILS(aclGetDataType(handle, &dtype), status, rule);
    CHECK_FAILS(aclGetRawTensorAddr(handle, &address), status, rule);
    CHECK_FAILS(aclSetRawTensorAddr(handle, NULL), status, rule);
    CHECK_FAILS(aclGetIntArraySize(handle, &size), status, rule);
    CHECK_FAILS(aclGetFloatArraySize(handle, &size), status, rule);
    CHECK_FAILS(aclGetBoolArraySize(handle, &size), status, rule);
    CHECK_FAILS(aclGetTensorListSize(handle, &size), status, rule);
    CHECK_FAILS(aclGetScalarListSize(handle, &size), status, rule);
    CHECK_FAILS(aclSetAclOpExecutorRepeatable(handle), status, rule);
    CHECK_FAILS(aclSetTensorAddr(handle, 0, handle, &size), status, rule);
    CHECK_FAILS(aclnnAbs(NULL, 0, handle, NULL), status, handle ? rule : "executor-missing");
    CHECK_FAILS(aclnnAbsGetWorkspaceSize(handle, handle, &size, &executor), status, rule);
    CHECK(executor == NULL);
}

static void check_unknown(void *handle)
{
    check_descriptor_refused(handle, 161002, "handle-invalid");
    CHECK(aclDestroyTensor(handle) == 161002 && aclDestroyScalar(handle) == 161002);
    CHECK(aclDestroyIntArray(handle) == 161002 && aclDestroyTensorList(handle) == 161002);
    CHECK(aclDestroyAclOpExecutor(handle) == 161002);
    CHECK_FAILS(aclrtSynchronizeStream(handle), 107003, "stream-context");
    CHECK(aclrtSynchronizeEvent(handle) != 0 && aclrtSetCurrentContext(handle) != 0);
}

static void test_stale_after_reuse(void)
{
    aclTensor *stale = vector_over(NULL, 1, ACL_FLOAT);
    CHECK_OK(aclDestroyTensor(stale));
    for (int i = 0; i < 70000; i++) { /* more than 16 bits of generation could tell apart */
        aclTensor *successor = vector_over(NULL, 2, ACL_FLOAT);
        CHECK(successor != stale && aclGetViewOffset(stale, &(int64_t){0}) == 161002);
        CHECK_OK(aclDestroyTensor(successor));
    }
    aclTensor *live = vector_over(NULL, 2, ACL_FLOAT);
    check_unknown(stale);
    CHECK_OK(aclDestroyTensor(live));
}

static void test_executor_lifetime(void)
{
    float values[] = {-1, -2};
    void *memory = upload(values, sizeof values);
    aclTensor *x = vector_over(memory, 2, ACL_FLOAT);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    CHECK_OK(aclnnAbsGetWorkspaceSize(x, x, &size, &executor));
    CHECK_OK(aclDestroyAclOpExecutor(executor)); /* it never ran */
    CHECK_OK(aclnnAbsGetWorkspaceSize(x, x, &size, &executor));
    CHECK_OK(aclDestroyTensor(x)); /* the executor has its own copy */
    CHECK_FAILS(aclnnExp(NULL, 0, executor, NULL), 161002, "executor-foreign");
    CHECK(aclnnAbs(NULL, 0, executor, (aclrtStream)&size) == 161002);
    CHECK_OK(aclnnAbs(NULL, 0, executor, NULL));
    CHECK(aclnnAbs(NULL, 0, executor, NULL) == 161002);
    CHECK_OK(aclrtSynchronizeStream(NULL));
    download(values, memory, sizeof values);
    CHECK(values[0] == 1 && values[1] == 2);
    CHECK_OK(aclrtFree(memory));
}

static void test_list_owns_members(void)
{
    const aclTensor *member = vector_over(NULL, 1, ACL_FLOAT);
    CHECK_OK(aclDestroyTensorList(aclCreateTensorList((const aclTensor *[]){member, member}, 2)));
    CHECK(aclDestroyTensor(member) == 161002);
}

int main(void)
{
    CHECK_OK(aclshimSetSetting("checks", "off"));
    CHECK_OK(aclrtSetDevice(0));
    check_descriptor_refused(NULL, 161001, "null-argument");
    int local = 0;
    check_unknown(&local);
    check_unknown((void *)1);
    check_unknown((void *)UINTPTR_MAX);

    aclScalar *other_kind = aclCreateScalar(&local, ACL_INT32);
    check_descriptor_refused(other_kind, 161002, "handle-invalid");
    CHECK_OK(aclDestroyScalar(other_kind));

    test_stale_after_reuse();
    test_executor_lifetime();
    test_list_owns_members();
    return 0;
}
