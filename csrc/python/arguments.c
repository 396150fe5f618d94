/* Python values as the arguments of a phase 1. */
#include "python/binding.h"

#include <float.h>
#include <math.h>

enum { USUAL_LENGTH = 64 };

bool call_need_device(Call *call)
{
    call->has_device = call->has_device || current_device(&call->device);
    return call->has_device;
}

bool operand_borrow(Call *call, Operand *operand, PyObject *array)
{
    operand->memory = array;
    const Extent extent = extent_of((PyArrayObject *)array);
    if (!call_need_device(call) ||
        (extent.size > 0 && !succeeds(aclshimBorrowMemory(extent.begin, extent.size))))
        return false;
    operand->loan = extent;
    return true;
}

static Operand *add_operand(Call *call, const Param *param)
{
    if (call->operand_count == call->operand_capacity) {
        Operand *grown = PyMem_Malloc(2 * (size_t)call->operand_count * sizeof *grown);
        if (!grown)
            return (Operand *)PyErr_NoMemory();
        memcpy(grown, call->operands, (size_t)call->operand_count * sizeof *grown);
        if (call->operands != call->first_operands)
            PyMem_Free(call->operands);
        call->operands = grown;
        call->operand_capacity *= 2;
    }
    Operand *operand = &call->operands[call->operand_count++];
    *operand = (Operand){.param = param};
    return operand;
}

/* Gives the operand the memory of anything but a Tensor. */
static bool take_array(Call *call, Operand *operand, PyObject *value)
{
    operand->given = PyArray_Check(value) ? Py_NewRef(value) : NULL;
    const char *helper = operand->param->direction == DIRECTION_IN ? "as_array" : "shared_array";
    PyObject *array =
        PyArray_CheckExact(value) ? Py_NewRef(value) : CALL_HELPER(helper, "(O)", value);
    if (array && !code_of(PyArray_DESCR((PyArrayObject *)array), &(aclDataType){0}))
        Py_CLEAR(array);
    if (array && !is_usable_in_place((PyArrayObject *)array)) {
        operand->copied_from = array;
        array = CALL_HELPER("usable_copy", "(O)", array);
    }
    if (!array)
        return false;
    if (call->returns_arrays || operand->param->direction == DIRECTION_IN)
        return operand_borrow(call, operand, array);
    operand->memory = PyObject_CallFunction(python.borrow, "(N)", array); /* outlives the call */
    return operand->memory != NULL;
}

static bool describe_operand(Operand *operand)
{
    PyArrayObject *view = operand_view(operand);
    if (!view)
        return false;
    PyArrayObject *target = operand->copied_from ? (PyArrayObject *)operand->copied_from : view;
    if (operand->param->direction != DIRECTION_IN && !PyArray_ISWRITEABLE(target))
        PyErr_SetString(PyExc_ValueError, "It is read-only, and the operator writes to it.");
    else
        operand->handle = describe(view);
    Py_DECREF(view);
    return operand->handle != NULL;
}

static bool convert_tensor(Call *call, const Param *param, PyObject *value, void **handle)
{
    if (value == Py_None && param->direction != DIRECTION_OUT)
        return true;
    Operand *operand = add_operand(call, param);
    if (!operand)
        return false;
    if (value == Py_None) {
        *handle = operand->handle = aclshimCreateOutputTensor();
        return is_created(*handle);
    }
    if (is_tensor(value))
        operand->memory = Py_NewRef(value);
    else if (!take_array(call, operand, value))
        return false;
    const bool is_described = describe_operand(operand);
    *handle = operand->handle;
    return is_described;
}

static bool is_int64(PyObject *value, int64_t *integer)
{
    int overflows = 1;
    if (PyLong_CheckExact(value))
        *integer = PyLong_AsLongLongAndOverflow(value, &overflows);
    return !overflows;
}

static bool convert_scalar(PyObject *value, void **handle)
{
    int64_t integer = 0;
    if (PyFloat_CheckExact(value)) {
        *handle = aclCreateScalar(&(double){PyFloat_AsDouble(value)}, ACL_DOUBLE);
    } else if (is_int64(value, &integer)) {
        *handle = aclCreateScalar(&integer, ACL_INT64);
    } else if (PyBool_Check(value)) {
        *handle = aclCreateScalar(&(bool){value == Py_True}, ACL_BOOL);
    } else {
        PyArrayObject *array = (PyArrayObject *)CALL_HELPER("scalar_array", "(O)", value);
        aclDataType code = ACL_DT_UNDEFINED;
        const bool is_number = array && code_of(PyArray_DESCR(array), &code);
        *handle = is_number ? aclCreateScalar(PyArray_DATA(array), code) : NULL;
        Py_XDECREF((PyObject *)array);
        if (!is_number)
            return false;
    }
    return is_created(*handle);
}

static bool convert_list(Call *call, const Param *param, PyObject *value, void **handle)
{
    PyObject *given = PySequence_Tuple(value);
    if (!given)
        return false;
    const bool of_tensors = param->kind == KIND_TENSOR_LIST;
    const Py_ssize_t length = PyTuple_Size(given);
    void **members = (void **)PyMem_Calloc((size_t)length, sizeof *members);
    bool is_good = members || PyErr_NoMemory();
    for (Py_ssize_t i = 0; is_good && i < length; i++)
        is_good = of_tensors ? convert_tensor(call, param, PyTuple_GetItem(given, i), &members[i])
                             : convert_scalar(PyTuple_GetItem(given, i), &members[i]);
    if (is_good && of_tensors)
        *handle = aclCreateTensorList((const aclTensor *const *)members, (uint64_t)length);
    else if (is_good)
        *handle = aclCreateScalarList((const aclScalar *const *)members, (uint64_t)length);
    is_good = is_good && is_created(*handle);
    for (Py_ssize_t i = 0; !is_good && members && i < length; i++) /* or else the list owns them */
        if (members[i])
            of_tensors ? aclDestroyTensor(members[i]) : aclDestroyScalar(members[i]);
    PyMem_Free((void *)members);
    Py_DECREF(given);
    return is_good;
}

/* Returns the length of a short list or tuple of ints, or of bools, and else -1. */
static Py_ssize_t read_usual_items(Kind kind, PyObject *value, void *items)
{
    const bool is_list = PyList_CheckExact(value);
    if ((!is_list && !PyTuple_CheckExact(value)) || Py_SIZE(value) > USUAL_LENGTH)
        return -1;
    for (Py_ssize_t i = 0; i < Py_SIZE(value); i++) {
        PyObject *item = is_list ? PyList_GetItem(value, i) : PyTuple_GetItem(value, i);
        if (kind == KIND_BOOL_ARRAY && PyBool_Check(item))
            ((bool *)items)[i] = item == Py_True;
        else if (kind != KIND_INT_ARRAY || !is_int64(item, (int64_t *)items + i))
            return -1;
    }
    return Py_SIZE(value);
}

static bool convert_array(Kind kind, PyObject *value, void **handle)
{
    int64_t usual[USUAL_LENGTH];
    const void *items = usual;
    Py_ssize_t length = read_usual_items(kind, value, usual);
    PyArrayObject *array = NULL;
    if (length < 0) {
        const char *ctype = kind == KIND_INT_ARRAY     ? "int64_t"
                            : kind == KIND_FLOAT_ARRAY ? "float"
                                                       : "bool";
        array = (PyArrayObject *)CALL_HELPER("item_array", "(Os)", value, ctype);
        if (!array)
            return false;
        items = PyArray_DATA(array);
        length = PyArray_DIM(array, 0);
    }
    *handle = kind == KIND_INT_ARRAY     ? (void *)aclCreateIntArray(items, (uint64_t)length)
              : kind == KIND_FLOAT_ARRAY ? (void *)aclCreateFloatArray(items, (uint64_t)length)
                                         : (void *)aclCreateBoolArray(items, (uint64_t)length);
    Py_XDECREF((PyObject *)array);
    return is_created(*handle);
}

static bool convert_string(PyObject *value, void **copy)
{
    PyObject *encoded = CALL_HELPER("string_bytes", "(O)", value);
    if (!encoded)
        return false;
    *copy = strdup(PyBytes_AsString(encoded));
    Py_DECREF(encoded);
    return *copy || PyErr_NoMemory();
}

static bool convert_boolean(PyObject *value, int64_t *truth)
{
    *truth = value == Py_True;
    return PyBool_Check(value) || take_integer(CALL_HELPER("boolean", "(O)", value), truth);
}

static bool convert_integer(const Param *param, PyObject *value, int64_t *integer)
{
    if (is_int64(value, integer) && param->lowest <= *integer && *integer <= param->highest)
        return true;
    return take_integer(CALL_HELPER("integer", "(Os)", value, param->ctype), integer);
}

static bool convert_real(const Param *param, PyObject *value, double *real)
{
    const bool is_usual = PyFloat_CheckExact(value) && fabs(PyFloat_AsDouble(value)) <= FLT_MAX;
    PyObject *number =
        is_usual ? Py_NewRef(value) : CALL_HELPER("real", "(Os)", value, param->ctype);
    if (!number)
        return false;
    *real = PyFloat_AsDouble(number);
    Py_DECREF(number);
    return true;
}

static bool convert(Call *call, const Param *param, PyObject *value, Value *result)
{
    result->pointer = NULL;
    if (value == Py_None && param->kind > KIND_TENSOR && param->kind <= KIND_STRING)
        return true;
    switch (param->kind) {
    case KIND_TENSOR: return convert_tensor(call, param, value, &result->pointer);
    case KIND_SCALAR: return convert_scalar(value, &result->pointer);
    case KIND_TENSOR_LIST:
    case KIND_SCALAR_LIST: return convert_list(call, param, value, &result->pointer);
    case KIND_INT_ARRAY:
    case KIND_FLOAT_ARRAY:
    case KIND_BOOL_ARRAY: return convert_array(param->kind, value, &result->pointer);
    case KIND_STRING: return convert_string(value, &result->pointer);
    case KIND_DTYPE: return take_integer(CALL_HELPER("code_of", "(O)", value), &result->integer);
    case KIND_BOOLEAN: return convert_boolean(value, &result->integer);
    case KIND_REAL: return convert_real(param, value, &result->real);
    default: return convert_integer(param, value, &result->integer);
    }
}

static void name_argument_in_error(const Operator *op, const Param *param)
{
    PyObject *type = NULL;
    PyObject *error = NULL;
    PyObject *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    Py_XDECREF(CALL_HELPER("name_argument", "(Oss)", error, param->name, op->symbol));
    PyErr_Restore(type, error, traceback);
}

bool arguments_convert(Call *call, PyObject *values)
{
    for (int at = 0; at < call->op->param_count; at++) {
        PyObject *value = PyTuple_GetItem(values, at);
        if (!value || !convert(call, &call->op->params[at], value, &call->values[at])) {
            name_argument_in_error(call->op, &call->op->params[at]);
            return false;
        }
        call->value_count++;
    }
    return true;
}

static void destroy(Kind kind, void *pointer)
{
    switch (kind) {
    case KIND_TENSOR: aclDestroyTensor(pointer); break;
    case KIND_SCALAR: aclDestroyScalar(pointer); break;
    case KIND_TENSOR_LIST: aclDestroyTensorList(pointer); break;
    case KIND_SCALAR_LIST: aclDestroyScalarList(pointer); break;
    case KIND_INT_ARRAY: aclDestroyIntArray(pointer); break;
    case KIND_FLOAT_ARRAY: aclDestroyFloatArray(pointer); break;
    case KIND_BOOL_ARRAY: aclDestroyBoolArray(pointer); break;
    default: free(pointer);
    }
}

void arguments_destroy(Call *call)
{
    for (int at = 0; at < call->value_count; at++)
        if (call->op->params[at].kind <= KIND_STRING && call->values[at].pointer)
            destroy(call->op->params[at].kind, call->values[at].pointer);
    call->value_count = 0;
}
