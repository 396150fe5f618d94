/* What Python sees of the extension, as calls.pyi describes it, and what it sees of Python. */
#define IMPORTS_NUMPY
#include "python/binding.h"

Python python;

static PyObject *connect_helpers(PyObject *module, PyObject *arguments)
{
    (void)module;
    if (!PyArg_ParseTuple(arguments, "OOOO", &python.helpers, &python.tensor, &python.storage,
                          &python.borrow))
        return NULL;
    Py_INCREF(arguments); /* and so all four, for good */
    Py_RETURN_NONE;
}

bool raise_status(int status, int phase)
{
    PyObject *library = PyImport_ImportModule("aclnn_py._library");
    if (library)
        Py_XDECREF(PyObject_CallMethod(library, "check", phase ? "ii" : "(i)", status, phase));
    Py_XDECREF(library);
    return false;
}

bool take_integer(PyObject *number, int64_t *integer)
{
    if (!number)
        return false;
    *integer = (int64_t)PyLong_AsUnsignedLongLongMask(number);
    Py_DECREF(number);
    return !PyErr_Occurred();
}

static const Operator *operator_at(PyObject *index)
{
    const long at = PyLong_AsLong(index);
    if (at >= 0 && at < OPERATOR_COUNT)
        return &OPERATORS[at];
    PyErr_SetString(PyExc_IndexError, "There is no such operator.");
    return NULL;
}

static bool is_led_by_tensor(const Operator *op, PyObject *values)
{
    PyObject *leader = op->leader < 0 ? Py_None : PyTuple_GetItem(values, op->leader);
    if (leader && PyList_Check(leader) && PyList_Size(leader) > 0)
        leader = PyList_GetItem(leader, 0);
    else if (leader && PyTuple_Check(leader) && PyTuple_Size(leader) > 0)
        leader = PyTuple_GetItem(leader, 0);
    return leader && is_tensor(leader);
}

static PyObject *both_phases(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (count != 3)
        return PyErr_Format(PyExc_TypeError, "It takes an operator, its values and a stream.");
    const Operator *op = operator_at(arguments[0]);
    if (!op)
        return NULL;
    Call call;
    const bool is_planned = call_plan(&call, op, arguments[1], !is_led_by_tensor(op, arguments[1]));
    PyObject *result = is_planned ? call_run(&call, arguments[2]) : NULL;
    call_end(&call);
    return result;
}

static PyObject *plan(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *index = NULL;
    PyObject *values = NULL;
    const Operator *op =
        PyArg_ParseTuple(arguments, "OO", &index, &values) ? operator_at(index) : NULL;
    if (!op)
        return NULL;
    Call *call = malloc(sizeof *call);
    if (!call)
        return PyErr_NoMemory();
    if (!call_plan(call, op, values, false)) {
        call_end(call);
        free(call);
        return NULL;
    }
    const unsigned long long size = call->workspace_size;
    return Py_BuildValue("NK", owner_new((Resource){.kind = OWNS_PLAN, .pointer = call}), size);
}

static int call_of(PyObject *capsule, Call **call)
{
    *call = owner_pointer(capsule);
    return *call != NULL;
}

static PyObject *output_layouts(PyObject *module, PyObject *capsule)
{
    (void)module;
    Call *call = NULL;
    return call_of(capsule, &call) ? call_output_layouts(call) : NULL;
}

static PyObject *make_repeatable(PyObject *module, PyObject *capsule)
{
    (void)module;
    Call *call = NULL;
    if (!call_of(capsule, &call) || !succeeds(aclSetAclOpExecutorRepeatable(call->executor)))
        return NULL;
    call->is_repeatable = true;
    Py_RETURN_NONE;
}

static PyObject *run(PyObject *module, PyObject *arguments)
{
    (void)module;
    Call *call = NULL;
    PyObject *stream = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O", call_of, &call, &stream))
        return NULL;
    call->has_device = false; /* phase 1 may have run on another thread, or before a reset */
    return call_copy_in(call) ? call_run(call, stream) : NULL;
}

static PyObject *release(PyObject *module, PyObject *capsule)
{
    (void)module;
    return owner_release(capsule) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *owner_and_handle(Resource resource)
{
    return Py_BuildValue("NN", owner_new(resource), PyLong_FromVoidPtr(resource.pointer));
}

static PyObject *create_stream(PyObject *module, PyObject *nothing)
{
    (void)module, (void)nothing;
    aclrtStream stream = NULL;
    if (!current_device(&(int32_t){0}) || !succeeds(aclrtCreateStream(&stream)))
        return NULL;
    return owner_and_handle((Resource){.kind = OWNS_STREAM, .pointer = stream});
}

static PyObject *create_event(PyObject *module, PyObject *nothing)
{
    (void)module, (void)nothing;
    aclrtEvent event = NULL;
    if (!current_device(&(int32_t){0}) || !succeeds(aclrtCreateEvent(&event)))
        return NULL;
    return owner_and_handle((Resource){.kind = OWNS_EVENT, .pointer = event});
}

static PyObject *lend(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *array = NULL;
    if (!PyArg_ParseTuple(arguments, "O!", &PyArray_Type, &array))
        return NULL;
    const Extent extent = extent_of((PyArrayObject *)array);
    if (extent.size == 0)
        Py_RETURN_NONE;
    if (!current_device(&(int32_t){0}) || !succeeds(aclshimBorrowMemory(extent.begin, extent.size)))
        return NULL;
    return owner_new((Resource){OWNS_LOAN, extent.begin, extent.size, Py_NewRef(array)});
}

static PyObject *describe_array(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyArrayObject *array = NULL;
    aclTensor *tensor =
        PyArg_ParseTuple(arguments, "O!", &PyArray_Type, &array) ? describe(array) : NULL;
    return tensor ? owner_and_handle((Resource){.kind = OWNS_DESCRIPTOR, .pointer = tensor}) : NULL;
}

static PyObject *can_use_in_place(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyArrayObject *array = NULL;
    if (!PyArg_ParseTuple(arguments, "O!", &PyArray_Type, &array))
        return NULL;
    return PyBool_FromLong(is_usable_in_place(array));
}

static PyObject *get_current_device(PyObject *module, PyObject *nothing)
{
    (void)module, (void)nothing;
    int32_t device = 0;
    return current_device(&device) ? PyLong_FromLong(device) : NULL;
}

static PyObject *allocate_bytes(PyObject *module, PyObject *size)
{
    (void)module;
    const size_t bytes = PyLong_AsSize_t(size);
    return !PyErr_Occurred() && current_device(&(int32_t){0}) ? device_bytes(bytes) : NULL;
}

static PyObject *report_leaks(PyObject *module, PyObject *nothing)
{
    (void)module, (void)nothing;
    return succeeds(aclshimReportOthersLeaks()) ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"connect", connect_helpers, METH_VARARGS, NULL},
    {"both_phases", (PyCFunction)(void (*)(void))both_phases, METH_FASTCALL, NULL},
    {"plan", plan, METH_VARARGS, NULL},
    {"output_layouts", output_layouts, METH_O, NULL},
    {"make_repeatable", make_repeatable, METH_O, NULL},
    {"run", run, METH_VARARGS, NULL},
    {"release", release, METH_O, NULL},
    {"create_stream", create_stream, METH_NOARGS, NULL},
    {"create_event", create_event, METH_NOARGS, NULL},
    {"lend", lend, METH_VARARGS, NULL},
    {"describe", describe_array, METH_VARARGS, NULL},
    {"is_usable_in_place", can_use_in_place, METH_VARARGS, NULL},
    {"current_device", get_current_device, METH_NOARGS, NULL},
    {"device_bytes", allocate_bytes, METH_O, NULL},
    {"report_leaks", report_leaks, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static bool intern(PyObject **name, const char *text)
{
    *name = PyUnicode_InternFromString(text);
    return *name != NULL;
}

PyMODINIT_FUNC PyInit_calls(void)
{
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_aclnn_native.calls",
                                 .m_size = -1, .m_methods = functions};
    const bool is_ready = PyArray_ImportNumPyAPI() == 0 && intern(&python.contents, "_contents") &&
                          intern(&python.writer, "writer") &&
                          intern(&python.workspace, "workspace") &&
                          intern(&python.address, "_address");
    Py_AtExit(owners_release_all); /* if its table is full, strict reports what is left */
    return is_ready ? PyModule_Create(&module) : NULL;
}
