/* An operator library that is right until the file $DEFECT_FILE names a way to be wrong. It stands
 * in for a vendor's libopapi, and relies on the shim's device memory being host memory. To write an
 * operator of your own, see examples/custom_operator instead. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "aclnn/acl_meta.h"

enum { MAX_RANK = 8, NULL_ARGUMENT = 161001, BAD_ARGUMENT = 161002, INTERNAL = 561103 };

typedef struct {
    int64_t dims[MAX_RANK], strides[MAX_RANK], count;
    uint64_t rank;
    aclDataType dtype;
    char *data;
} View;

struct aclOpExecutor {
    View self, out;
    bool is_root, is_repeatable;
    int launches;
};

static bool has_fault;

static char chosen[32];

/* Read anew for each call, so that one process serves many tests. */
static void read_defect(void)
{
    FILE *file = getenv("DEFECT_FILE") ? fopen(getenv("DEFECT_FILE"), "r") : NULL;
    if (!file || !fgets(chosen, sizeof chosen, file))
        chosen[0] = '\0';
    if (file)
        fclose(file);
}

static bool defect(const char *name)
{
    return strcmp(chosen, name) == 0;
}

static int64_t item_size(const View *view)
{
    return view->dtype == ACL_DOUBLE ? 8 : view->dtype == ACL_FLOAT ? 4 : 1;
}

static bool read_view(const aclTensor *tensor, View *view)
{
    int64_t *dims = NULL, *strides = NULL, offset = 0;
    aclGetViewShape(tensor, &dims, &view->rank);
    aclGetViewStrides(tensor, &strides, &view->rank);
    aclGetViewOffset(tensor, &offset);
    aclGetDataType(tensor, &view->dtype);
    aclGetRawTensorAddr(tensor, (void **)&view->data);
    view->data += offset * item_size(view);
    view->count = 1;
    for (uint64_t axis = 0; axis < view->rank && axis < MAX_RANK; axis++) {
        view->count *= view->dims[axis] = dims[axis];
        view->strides[axis] = strides[axis];
    }
    free(dims);
    free(strides);
    const bool is_listed = view->dtype == ACL_FLOAT ||
                           (view->dtype == ACL_DOUBLE && !defect("lacks-double")) ||
                           (view->dtype == ACL_INT8 && defect("takes-int8"));
    return is_listed && view->rank <= MAX_RANK;
}

static char *element(const View *view, int64_t index)
{
    int64_t at = 0;
    for (int axis = (int)view->rank - 1; axis >= 0; axis--) {
        at += index % view->dims[axis] * view->strides[axis];
        index /= view->dims[axis];
    }
    return view->data + at * item_size(view);
}

static double load(const View *view, const char *at)
{
    return view->dtype == ACL_DOUBLE  ? *(const double *)at
           : view->dtype == ACL_FLOAT ? *(const float *)at
                                      : *at;
}

static void store(const View *view, char *at, double value)
{
    if (view->dtype == ACL_DOUBLE)
        *(double *)at = value;
    else if (view->dtype == ACL_FLOAT)
        *(float *)at = (float)value;
    else
        *at = (char)value;
}

static aclnnStatus plan(const aclTensor *self, const aclTensor *out, bool is_root, uint64_t *size,
                        aclOpExecutor **executor)
{
    aclOpExecutor job = {.is_root = is_root};
    read_defect();
    if (!self || !out)
        return defect("internal-code") ? INTERNAL : NULL_ARGUMENT;
    if (!read_view(self, &job.self) || !read_view(out, &job.out) || job.self.dtype != job.out.dtype)
        return BAD_ARGUMENT;
    const bool is_same_shape = job.self.rank == job.out.rank &&
                               memcmp(job.self.dims, job.out.dims, sizeof job.out.dims) == 0;
    if (!is_same_shape && !(defect("any-output") && job.out.count > job.self.count))
        return BAD_ARGUMENT;
    if (job.self.rank == 3 && defect("refuses-rank-3"))
        return BAD_ARGUMENT;
    *size = (uint64_t)job.self.count * sizeof(double);
    *executor = memcpy(malloc(sizeof job), &job, sizeof job);
    return 0;
}

static double result(const aclOpExecutor *job, double x)
{
    has_fault |= job->is_root && x < 0 && !defect("no-fault");
    if (job->is_root)
        return sqrt(x);
    if (defect("one-ulp") && job->self.dtype == ACL_FLOAT && x > 1 && x < 4)
        return nextafterf(2 * (float)x, 0);
    if (defect("unsigned-zero") && x == 0)
        return 0;
    return defect("second-launch") && job->launches > 1 ? x : 2 * x;
}

static void compute(const aclOpExecutor *job, double *scratch)
{
    const View *self = &job->self, *out = &job->out;
    for (int64_t i = 0; defect("clears-output") && i < self->count; i++)
        store(out, element(out, i), 0);
    for (int64_t i = 0; i < self->count; i++) {
        const bool is_gapped = self->rank == 1 && self->strides[0] == 2;
        const bool is_misread = defect("ignores-strides") && (is_gapped || self->rank == 2);
        const char *at = is_misread ? self->data + i * item_size(self) : element(self, i);
        const double value = result(job, load(self, at));
        scratch[i] = defect("dirty-workspace") ? value - scratch[i] : value;
    }
    for (int64_t i = 0; i < self->count - defect("skips-last"); i++)
        store(out, element(out, i), scratch[i]);
}

static void scribble(const aclOpExecutor *job, double *scratch)
{
    const View *self = &job->self, *out = &job->out;
    if (defect("overruns-output"))
        store(out, element(out, out->count - 1) + item_size(out), 1);
    if (defect("overruns-workspace"))
        scratch[self->count] = 1;
    if (defect("changes-input") && self->data != out->data)
        store(self, self->data, 99);
    if (defect("fills-gap") && out->count > 1 && out->strides[out->rank - 1] == 2 &&
        out->strides[0] != 1)
        store(out, out->data + item_size(out), 1);
}

static aclnnStatus launch(void *workspace, aclOpExecutor *job)
{
    if (job->self.rank == 8 && job->self.dtype == ACL_FLOAT) {
        if (defect("late-failure"))
            return INTERNAL;
        has_fault |= defect("stream-failure") || defect("stuck-device");
        if (defect("crash"))
            raise(SIGSEGV);
        if (defect("exit"))
            exit(0);
        while (defect("hang"))
            pause();
    }
    job->launches++;
    if (job->self.count > 0) {
        compute(job, workspace);
        scribble(job, workspace);
    }
    if (!job->is_repeatable)
        free(job);
    return 0;
}

#define OPERATOR(name, is_root)                                                                    \
    aclnnStatus name##GetWorkspaceSize(const aclTensor *self, aclTensor *out, uint64_t *size,      \
                                       aclOpExecutor **executor)                                   \
    {                                                                                              \
        return plan(self, out, is_root, size, executor);                                           \
    }                                                                                              \
    aclnnStatus name(void *workspace, uint64_t size, aclOpExecutor *executor, aclrtStream stream)  \
    {                                                                                              \
        return launch(workspace, executor);                                                        \
    }

OPERATOR(aclnnTwice, false)
OPERATOR(aclnnRoot, true)

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *executor)
{
    executor->is_repeatable = true;
    return 0;
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *executor)
{
    free(executor);
    return 0;
}

aclError aclrtSynchronizeStream(aclrtStream stream)
{
    return has_fault ? 507035 : 0;
}

aclError aclrtResetDevice(int32_t device)
{
    has_fault &= defect("stuck-device");
    return 0;
}

aclError aclrtCreateStream(aclrtStream *stream)
{
    *stream = NULL;
    return has_fault ? 507035 : 0;
}

aclError aclrtDestroyStream(aclrtStream stream)
{
    return 0;
}
