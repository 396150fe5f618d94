/* Binds a plan's steps to addresses. Where overlap or misalignment would corrupt a result, the
 * step gets a private copy instead. */
#include "executor/launch.h"

#include "common/float_mode.h"
#include "common/interval.h"
#include "common/walk.h"
#include "runtime/float_status.h"

enum { PRIVATE_ALIGNMENT = 64, WORKSPACE_ALIGNMENT = 16, FEW_OPERANDS = 16 };

typedef enum {
    USED_IN_PLACE,
    COPIED_FIRST,       /* an input that a step would overwrite too early */
    COPIED_AROUND_STEP, /* one that is misaligned, or not dense for a step that needs that */
} Staging;

/* An operand of a step, at its address. */
typedef struct {
    const Step *step;
    const Operand *operand;
    const Access *access; /* null if it is no memory of the caller's */
    char *address;
    Staging staging;
    bool repeats; /* an output whose elements share addresses */
} Bound;

typedef struct {
    Task task;
    Plan *plan;
    int threads;
    bool completed;
    bool is_staged; /* some operand is not used in place */
    Trim *trims;
    void *private_memory;
    Bound *bound;
    Tensor tensors[]; /* what the kernels see, for each operand of each step */
} Launch;

/* What the steps bound so far write. A graph keeps its launches, so this is no part of one. */
typedef struct {
    Interval *tree;
    Interval *spans; /* one for each operand */
} Writes;

/* The operand without the axes that only repeat it, unless its step needs them filled. */
static Tensor distinct_elements(const Bound *bound)
{
    Tensor distinct = bound->operand->tensor;
    for (int axis = 0; !bound->step->needs_dense && axis < distinct.shape.rank; axis++)
        if (distinct.strides[axis] == 0)
            distinct.shape.dims[axis] = 1;
    return distinct;
}

static void transfer(const Bound *bound, const Tensor *copy, bool back)
{
    Tensor original = distinct_elements(bound);
    original.data = bound->address;
    Walk walk;
    walk_start(&walk, &original, 0);
    if (back)
        walk_write(&walk, copy->data, tensor_count(&original));
    else
        walk_read(&walk, copy->data, tensor_count(&original));
}

static void run_step(Launch *launch, Attempt *attempt, Fault *fault)
{
    const int first = attempt->position;
    const Step *step = launch->bound[first].step;
    const int end = first + step->operand_count;
    Job job = {.operands = &launch->tensors[first],
               .params = step->params,
               .threads = launch->threads,
               .fault = fault,
               .trims = launch->trims,
               .attempt = attempt,
               .retries = attempt->retries};
    for (int i = first; job.threads > 1 && i < end; i++)
        if (launch->bound[i].repeats)
            job.threads = 1;
    for (int i = first; launch->is_staged && job.retries == 0 && i < end; i++)
        if (launch->bound[i].staging == COPIED_AROUND_STEP)
            transfer(&launch->bound[i], &launch->tensors[i], false);
    step->kernel(&job);
    if (attempt->is_unfinished) {
        attempt->retries++;
        return;
    }
    attempt->position = end;
    attempt->retries = 0;
    for (int i = first; launch->is_staged && i < end; i++)
        if (launch->bound[i].staging == COPIED_AROUND_STEP &&
            (launch->bound[i].operand->mode & ACCESS_WRITE))
            transfer(&launch->bound[i], &launch->tensors[i], true);
}

static void run_launch(Task *task, Attempt *attempt, Fault *fault)
{
    Launch *launch = (Launch *)task;
    const int count = launch->plan->operand_count;
    const FloatMode host = float_mode_enter();
    for (int i = 0; launch->is_staged && attempt->count == 0 && i < count; i++)
        if (launch->bound[i].staging == COPIED_FIRST)
            transfer(&launch->bound[i], &launch->tensors[i], false);
    while (attempt->position < count && fault->rule == RULE_NONE && !attempt->is_unfinished)
        run_step(launch, attempt, fault);
    float_mode_leave(host);
    if (launch->plan->trim_count > 0) /* such a launch is in no graph, and so runs only once */
        launch->completed = fault->rule == RULE_NONE && !attempt->is_unfinished;
}

/* The caller reads a data-dependent shape from its descriptor, if it has kept that. */
static void report_shape(const Plan *plan, const Trim *trim)
{
    TensorDescriptor *out = shim_handle_find(HANDLE_TENSOR, plan->bindings[trim->buffer].tensor);
    if (!out || !trim->is_known || out->rank != trim->shape.rank)
        return;
    Tensor packed = {.shape = trim->shape};
    tensor_make_dense(&packed);
    memcpy(out->dims, trim->shape.dims, sizeof trim->shape.dims);
    if (trim->is_packed)
        memcpy(out->strides, packed.strides, sizeof packed.strides);
}

static void destroy_launch(Task *task)
{
    Launch *launch = (Launch *)task;
    for (int i = 0; launch->completed && i < launch->plan->trim_count; i++)
        report_shape(launch->plan, &launch->trims[i]);
    plan_release(launch->plan);
    shim_free(launch->private_memory);
    shim_free(launch);
}

static void stage(Launch *launch, Bound *bound, Staging staging)
{
    bound->staging = staging;
    launch->is_staged = true;
}

static void bind_operand(Launch *launch, Writes *writes, int at, const Step *step,
                         const Operand *operand)
{
    Bound *bound = &launch->bound[at];
    Tensor *tensor = &launch->tensors[at];
    bound->step = step;
    bound->operand = operand;
    bound->access = NULL;
    bound->staging = USED_IN_PLACE;
    bound->repeats = false;
    *tensor = operand->tensor;
    if (tensor->buffer < 0 || tensor_count(tensor) == 0)
        return;

    const Binding *binding = &launch->plan->bindings[tensor->buffer];
    const void *base = binding->address;
    const uintptr_t first = (uintptr_t)base + (uintptr_t)tensor->offset;
    const int size = dtype_size(tensor->dtype);
    Access *access = &launch->task.accesses[launch->task.access_count++];
    access->name = tensor->name;
    access->mode = operand->mode;
    access->residence = ON_DEVICE;
    access->base = base;
    access->dtype = tensor->dtype;
    access->is_output = tensor->is_output;
    access->is_updated = binding->mode == ACCESS_UPDATE;
    const Overlap repeats = footprint_of_view(&access->bytes, first, size, tensor->shape.rank,
                                              tensor->shape.dims, tensor->strides);
    bound->access = access;
    bound->address = tensor->data = (char *)first;
    bound->repeats = (operand->mode & ACCESS_WRITE) && repeats != OVERLAP_NO;
    const int alignment = dtype_kind(tensor->dtype) == KIND_COMPLEX ? size / 2 : size;
    if ((first & (uintptr_t)(alignment - 1)) || (step->needs_dense && !tensor_is_dense(tensor)))
        stage(launch, bound, COPIED_AROUND_STEP);
    if (operand->mode & ACCESS_WRITE) {
        interval_cover(&writes->spans[at], &access->bytes);
        interval_insert(&writes->tree, &writes->spans[at]);
    }
}

static bool same_view(const Tensor *a, const Tensor *b)
{
    bool same = a->data == b->data && dtype_size(a->dtype) == dtype_size(b->dtype) &&
                shapes_equal(&a->shape, &b->shape);
    for (int axis = 0; same && axis < a->shape.rank; axis++)
        same = a->strides[axis] == b->strides[axis];
    return same;
}

typedef struct {
    const Launch *launch;
    const Writes *writes;
    int input;
} Read;

static bool clobbers(Interval *span, void *context)
{
    const Launch *launch = ((const Read *)context)->launch;
    const int input = ((const Read *)context)->input;
    const Bound *reader = &launch->bound[input];
    const Bound *writer = &launch->bound[span - ((const Read *)context)->writes->spans];
    if (writer->step == reader->step && reader->step->is_safe_in_place && !writer->repeats &&
        same_view(&launch->tensors[writer - launch->bound], &launch->tensors[input]))
        return false;
    return footprints_overlap(&writer->access->bytes, &reader->access->bytes) != OVERLAP_NO;
}

/* Most steps write one output, which lies apart from their inputs. */
static bool interval_may_meet(const Interval *root, uintptr_t begin, uintptr_t end)
{
    return root && root->reach > begin && (root->child[0] || root->begin < end);
}

/* Whether this step or an earlier one would write over an input before it has been read. */
static bool is_clobbered(const Launch *launch, const Writes *writes, int input)
{
    const Footprint *bytes = &launch->bound[input].access->bytes;
    return interval_may_meet(writes->tree, bytes->begin, bytes->end) &&
           interval_find_near(writes->tree, bytes, clobbers, &(Read){launch, writes, input}) !=
               NULL;
}

static bool bind_steps(Launch *launch)
{
    const size_t count = (size_t)launch->plan->operand_count;
    Interval few[FEW_OPERANDS];
    Writes writes = {.spans = count <= FEW_OPERANDS ? few : shim_alloc(count * sizeof *few)};
    if (!writes.spans)
        return false;
    int end = 0;
    for (const Step *step = launch->plan->first_step; step; step = step->next) {
        const int first = end;
        for (int i = 0; i < step->operand_count; i++)
            bind_operand(launch, &writes, end++, step, &step->operands[i]);
        for (int i = first; i < end; i++)
            if (launch->bound[i].access && launch->bound[i].operand->mode == ACCESS_READ &&
                !launch->tensors[i].is_output && is_clobbered(launch, &writes, i))
                stage(launch, &launch->bound[i], COPIED_FIRST);
    }
    if (writes.spans != few)
        shim_free(writes.spans);
    return true;
}

/* Returns whether the steps can use the caller's workspace. */
static bool bind_workspace(Launch *launch, void *workspace)
{
    if (launch->plan->workspace_size == 0)
        return true;
    if (launch->plan->owner->owns_workspace)
        return false;
    Access *access = &launch->task.accesses[launch->task.access_count++];
    *access = (Access){.name = "workspace", .mode = ACCESS_WRITE, .base = workspace};
    launch->task.workspace = access;
    footprint_of_range(&access->bytes, workspace, launch->plan->workspace_size);
    for (const Access *operand = launch->task.accesses; operand < access; operand++)
        if (footprints_overlap(&operand->bytes, &access->bytes) != OVERLAP_NO)
            return false;
    return (uintptr_t)workspace % WORKSPACE_ALIGNMENT == 0;
}

static size_t private_size(const Bound *bound)
{
    const Tensor distinct = distinct_elements(bound);
    return round_up((size_t)(tensor_count(&distinct) * dtype_size(distinct.dtype)),
                    PRIVATE_ALIGNMENT);
}

static void move_to_private(const Bound *bound, Tensor *tensor, char *memory)
{
    Tensor copy = distinct_elements(bound);
    copy.data = memory;
    tensor_make_dense(&copy);
    tensor_broadcast(&copy, &tensor->shape);
    *tensor = copy;
}

static bool place_scratch(Launch *launch, char *workspace)
{
    if (launch->plan->workspace_size == 0 && !launch->is_staged)
        return true;
    const int count = launch->plan->operand_count;
    const size_t own_workspace = bind_workspace(launch, workspace)
                                     ? 0
                                     : round_up(launch->plan->workspace_size, PRIVATE_ALIGNMENT);
    size_t size = own_workspace;
    for (int i = 0; i < count; i++)
        if (launch->bound[i].staging != USED_IN_PLACE)
            size += private_size(&launch->bound[i]);
    launch->private_memory = size > 0 ? shim_alloc(size) : NULL;
    if (size > 0 && !launch->private_memory)
        return false;

    if (own_workspace > 0)
        workspace = launch->private_memory;
    size_t used = own_workspace;
    for (int i = 0; i < count; i++) {
        Tensor *tensor = &launch->tensors[i];
        if (tensor->buffer == BUFFER_WORKSPACE)
            tensor->data = (char *)((uintptr_t)workspace + (uintptr_t)tensor->offset);
        if (launch->bound[i].staging != USED_IN_PLACE) {
            const size_t piece = private_size(&launch->bound[i]);
            move_to_private(&launch->bound[i], tensor, (char *)launch->private_memory + used);
            used += piece;
        }
    }
    return true;
}

/* A step that is not elementwise, and has an index or a mask among its inputs, may gather. */
static bool may_skip_bytes(const Launch *launch)
{
    int inputs = 0;
    bool selects = false;
    for (int i = 0; i < launch->plan->binding_count; i++)
        inputs += (launch->plan->bindings[i].mode & ACCESS_READ) != 0;
    bool is_elementwise = true;
    for (int i = 0; i < launch->plan->operand_count; i++) {
        const Access *access = launch->bound[i].access;
        is_elementwise &= launch->bound[i].step->is_safe_in_place;
        selects |= access && access_is_input(access) && dtype_kind(access->dtype) < KIND_FLOAT;
    }
    return inputs > 1 && selects && !is_elementwise;
}

/* Copied, because GCC would clear it with a string instruction that takes long to start. */
static Launch blank_launch = {.task = {.run = run_launch, .destroy = destroy_launch}};

bool launch_as_job(const Task *task, Kernel *kernel, Job *job)
{
    const Launch *launch = (const Launch *)task;
    const Step *step = launch->plan->first_step;
    if (!step || step->next || step->kernel != kernel || launch->private_memory ||
        launch->bound[0].repeats)
        return false;
    *job = (Job){.operands = launch->tensors, .params = step->params, .threads = launch->threads};
    return true;
}

Task *launch_new(Plan *plan, void *workspace)
{
    const size_t count = (size_t)plan->operand_count;
    const size_t accesses = count + (plan->workspace_size > 0);
    Launch *launch =
        shim_alloc(sizeof *launch + count * (sizeof(Tensor) + sizeof(Bound)) +
                   accesses * sizeof(Access) + (size_t)plan->trim_count * sizeof(Trim));
    if (!launch)
        return NULL;
    const Settings *settings = shim_settings_now();
    *launch = blank_launch;
    launch->task.bindings = plan->bindings;
    launch->task.binding_count = plan->binding_count;
    launch->task.must_stay_finite = plan->must_stay_finite && settings->nonfinite;
    launch->task.watches_values =
        plan->must_stay_finite && (settings->nonfinite || shim_float_status_is_watched());
    launch->task.only_moves = plan->only_moves;
    launch->task.may_wait = plan->may_wait;
    launch->task.has_user_kernel = plan->has_user_kernel;
    launch->task.given_workspace = workspace;
    launch->task.workspace_asked = workspace ? plan->workspace_asked : 0;
    launch->task.communicator = plan->communicator;
    launch->task.fusion = plan->first_step ? plan->first_step->fusion : NULL;
    launch->plan = plan;
    launch->threads = settings->threads;
    launch->bound = (Bound *)(launch->tensors + count);
    launch->task.accesses = (Access *)(launch->bound + count);
    launch->trims = (Trim *)(launch->task.accesses + accesses);
    for (int i = 0; i < plan->trim_count; i++)
        launch->trims[i] = plan->trims[i];
    plan->references++;
    if (bind_steps(launch) && place_scratch(launch, workspace)) {
        launch->task.may_skip_bytes = settings->checks == CHECKS_STRICT && may_skip_bytes(launch);
        return &launch->task;
    }
    destroy_launch(&launch->task);
    return NULL;
}
