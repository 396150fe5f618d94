/* The two phases, and the outputs that come of them. */
#include "python/binding.h"

#include "aclnn/opdev/op_errno.h"

static bool is_result(const Operand *operand)
{
    return operand->param->direction != DIRECTION_IN && !operand->is_unwanted;
}

/* A Tensor's view or its storage. */
enum { VIEW, STORAGE };
static PyObject *part_of(PyObject *tensor, int part)
{
    PyObject *contents = PyObject_GetAttr(tensor, python.contents);
    if (contents == Py_None) {
        Py_DECREF(contents);
        contents = PyObject_CallMethod(tensor, "_open", NULL); /* raises */
    }
    PyObject *found = contents ? Py_XNewRef(PyTuple_GetItem(contents, part)) : NULL;
    Py_XDECREF(contents);
    return found;
}

PyArrayObject *operand_view(const Operand *operand)
{
    PyObject *memory = operand->memory;
    return (PyArrayObject *)(is_tensor(memory) ? part_of(memory, VIEW) : Py_NewRef(memory));
}

/* Takes both references over, and passes a failure to make either on. */
static PyObject *new_tensor(PyObject *view, PyObject *storage)
{
    PyObject *tensor =
        view && storage ? PyObject_CallFunctionObjArgs(python.tensor, view, storage, NULL) : NULL;
    Py_XDECREF(view);
    Py_XDECREF(storage);
    return tensor;
}

bool call_plan(Call *call, const Operator *op, PyObject *values, bool returns_arrays)
{
    memset(call, 0, offsetof(Call, first_operands));
    call->op = op;
    call->returns_arrays = returns_arrays;
    call->operands = call->first_operands;
    call->operand_capacity = COUNT_OF(call->first_operands);
    if (!arguments_convert(call, values))
        return false;
    const int status = op->plan(call->values, &call->workspace_size, &call->executor);
    if (status != 0)
        return raise_status(status, 1);
    call->owns_executor = true;
    for (Operand *operand = call->operands; operand < operands_end(call); operand++) {
        aclDataType code = ACL_FLOAT;
        if (!operand->memory && !succeeds(aclGetDataType(operand->handle, &code)))
            return false;
        operand->is_unwanted = code == ACL_DT_UNDEFINED;
    }
    return true;
}

/* Takes the item's reference over. On failure it drops the list. */
static void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *shape_and_dtype(const Operand *operand)
{
    Layout layout;
    if (!layout_of(operand->handle, &layout))
        return NULL;
    return Py_BuildValue("NO", PyArray_IntTupleFromIntp(layout.rank, layout.dims), layout.dtype);
}

PyObject *call_output_layouts(const Call *call)
{
    PyObject *layouts = PyList_New(0);
    for (Operand *operand = call->operands; layouts && operand < operands_end(call); operand++)
        if (operand->param->direction != DIRECTION_IN)
            append(&layouts, operand->is_unwanted ? Py_NewRef(Py_None) : shape_and_dtype(operand));
    return layouts;
}

static bool allocate(Call *call, Operand *operand)
{
    Layout layout;
    if (!layout_of(operand->handle, &layout) || !call_need_device(call))
        return false;
    const npy_intp count = PyArray_MultiplyList(layout.dims, layout.rank);
    PyObject *array =
        call->returns_arrays
            ? PyArray_SimpleNewFromDescr(layout.rank, layout.dims,
                                         (PyArray_Descr *)Py_NewRef((PyObject *)layout.dtype))
            : device_array((size_t)(count * PyDataType_ELSIZE(layout.dtype)), &layout);
    if (!array)
        return false;
    void *data = PyArray_DATA((PyArrayObject *)array);
    PyObject *memory =
        call->returns_arrays ? array : new_tensor(array, PyObject_CallNoArgs(python.storage));
    /* Meanwhile another thread may have run the same plan. From here on no Python runs. */
    if (!memory || operand->memory) {
        Py_XDECREF(memory);
        return memory != NULL;
    }
    const size_t index = (size_t)(operand - call->operands);
    if (!succeeds(aclSetTensorAddr(call->executor, index, operand->handle, data))) {
        Py_DECREF(memory);
        return false;
    }
    if (call->returns_arrays)
        return operand_borrow(call, operand, memory);
    operand->memory = memory;
    return true;
}

static bool replace_writer(PyObject *storage, PyObject *writer)
{
    PyObject *earlier = PyObject_GetAttr(storage, python.writer);
    if (earlier && earlier != Py_None && earlier != writer) {
        Py_DECREF(earlier);
        earlier = PyObject_CallMethod(storage, "remember_writer", NULL);
    }
    Py_XDECREF(earlier);
    return earlier && PyObject_SetAttr(storage, python.writer, writer) == 0;
}

/* Reading a Tensor waits for its writers. Freeing a workspace would wait too, so it is kept. */
static bool note_writer(const Call *call, PyObject *stream, PyObject *workspace)
{
    PyObject *writer = stream == Py_None ? PyLong_FromLong(call->device) : Py_NewRef(stream);
    bool is_noted = writer != NULL;
    for (Operand *operand = call->operands; is_noted && operand < operands_end(call); operand++) {
        if (!is_result(operand) || !is_tensor(operand->memory))
            continue;
        PyObject *storage = part_of(operand->memory, STORAGE);
        is_noted = storage && replace_writer(storage, writer) &&
                   PyObject_SetAttr(storage, python.workspace, workspace) == 0;
        Py_XDECREF(storage);
    }
    Py_XDECREF(writer);
    return is_noted;
}

/* A fault or a replayed defect comes after the executor has been used up. */
static bool leaves_executor(int status)
{
    return status == ACLNN_ERR_PARAM_NULLPTR || status == ACLNN_ERR_PARAM_INVALID ||
           status == ACL_ERROR_RT_CONTEXT_NULL || status == ACL_ERROR_RT_MEMORY_ALLOCATION ||
           (status >= ACLNN_ERR_INNER && strcmp(aclshimGetRecentRule(), "fault-injected") == 0);
}

/* In one function, so that all findings have one site. `fault` is null if it is not to wait. */
__attribute__((noinline)) static int phase_2(const Call *call, void *workspace, aclrtStream stream,
                                             int *fault)
{
    PyThreadState *thread = PyEval_SaveThread();
    const int status = call->op->launch(workspace, call->workspace_size, call->executor, stream);
    if (status == 0 && fault)
        *fault = aclrtSynchronizeStream(stream);
    PyEval_RestoreThread(thread);
    return status;
}

/* The stream and the workspace may be None. */
static bool launch(Call *call, PyObject *stream, PyObject *workspace, bool waits)
{
    const bool is_null = stream == Py_None;
    int64_t handle = 0;
    if (!is_null && !take_integer(PyObject_GetAttr(stream, python.address), &handle))
        return false;
    void *memory = workspace == Py_None ? NULL : PyArray_DATA((PyArrayObject *)workspace);
    int fault = 0;
    const int status = phase_2(call, memory, (aclrtStream)handle, waits && is_null ? &fault : NULL);
    call->owns_executor &= call->is_repeatable || leaves_executor(status);
    if (status != 0)
        return raise_status(status, 2);
    if (!note_writer(call, stream, is_null && !waits ? workspace : Py_None) || !succeeds(fault))
        return false;
    if (!waits || is_null)
        return true;
    PyObject *done = PyObject_CallMethod(stream, "synchronize", NULL);
    Py_XDECREF(done);
    return done != NULL;
}

static PyObject *finished(const Call *call, const Operand *operand)
{
    if (!call->returns_arrays && !operand->copied_from && !operand->param->is_data_dependent)
        return Py_NewRef(operand->memory);
    PyArrayObject *view = operand_view(operand);
    PyObject *result = NULL;
    if (!view || (operand->copied_from && PyArray_CopyInto((void *)operand->copied_from, view) < 0))
        result = NULL;
    else if (operand->param->is_data_dependent)
        result = trimmed_view(view, operand->handle);
    else if (call->returns_arrays)
        result = Py_NewRef(operand->given ? operand->given : (PyObject *)view);
    else
        result = Py_NewRef(operand->memory);
    Py_XDECREF((PyObject *)view);
    if (result && operand->param->is_data_dependent && !call->returns_arrays)
        return new_tensor(result, part_of(operand->memory, STORAGE));
    return result;
}

static PyObject *result_of(const Call *call, const Param *param)
{
    const bool is_list = param->kind == KIND_TENSOR_LIST;
    PyObject *result = is_list ? PyList_New(0) : Py_None;
    for (Operand *operand = call->operands; result && operand < operands_end(call); operand++) {
        if (operand->param != param || !is_result(operand))
            continue;
        if (!is_list)
            return finished(call, operand);
        append(&result, finished(call, operand));
    }
    return is_list ? result : Py_NewRef(Py_None);
}

/* The output, or a tuple of several. */
static PyObject *results_of(const Call *call)
{
    const Param *written[MAX_PARAMS];
    int count = 0;
    for (int at = 0; at < call->op->param_count; at++)
        if (call->op->params[at].direction != DIRECTION_IN)
            written[count++] = &call->op->params[at];
    if (count == 1)
        return result_of(call, written[0]);
    PyObject *results = PyTuple_New(count);
    for (int i = 0; results && i < count; i++) {
        PyObject *result = result_of(call, written[i]);
        if (!result || PyTuple_SetItem(results, i, result) < 0)
            Py_CLEAR(results);
    }
    return results;
}

bool call_copy_in(const Call *call)
{
    bool is_copied = true;
    for (Operand *operand = call->operands; is_copied && operand < operands_end(call); operand++) {
        if (!operand->copied_from)
            continue;
        PyArrayObject *copy = operand_view(operand);
        is_copied = copy && PyArray_CopyInto(copy, (PyArrayObject *)operand->copied_from) == 0;
        Py_XDECREF((PyObject *)copy);
    }
    return is_copied;
}

PyObject *call_run(Call *call, PyObject *stream)
{
    if (stream == Py_None && !call_need_device(call))
        return NULL;
    bool waits = call->returns_arrays;
    for (Operand *operand = call->operands; operand < operands_end(call); operand++) {
        if (is_result(operand) && !operand->memory && !allocate(call, operand))
            return NULL;
        waits |= operand->copied_from != NULL;
    }
    const unsigned long long size = call->workspace_size;
    PyObject *workspace = size == 0 ? Py_NewRef(Py_None)
                          : stream == Py_None
                              ? device_bytes(size)
                              : PyObject_CallMethod(stream, "_workspace_of", "K", size);
    const bool has_run = workspace && launch(call, stream, workspace, waits);
    Py_XDECREF(workspace);
    return has_run ? results_of(call) : NULL;
}

void call_close(Call *call)
{
    if (call->owns_executor)
        aclDestroyAclOpExecutor(call->executor);
    call->owns_executor = false;
    arguments_destroy(call);
}

void call_end(Call *call)
{
    call_close(call);
    PyThreadState *thread = NULL;
    for (Operand *operand = call->operands; operand < operands_end(call); operand++) {
        if (operand->loan.size == 0)
            continue;
        thread = thread ? thread : PyEval_SaveThread();
        aclshimReturnMemory(operand->loan.begin, operand->loan.size);
    }
    if (thread)
        PyEval_RestoreThread(thread);
    for (Operand *operand = call->operands; operand < operands_end(call); operand++) {
        Py_XDECREF(operand->memory);
        Py_XDECREF(operand->given);
        Py_XDECREF(operand->copied_from);
    }
    if (call->operands != call->first_operands)
        PyMem_Free(call->operands);
}
