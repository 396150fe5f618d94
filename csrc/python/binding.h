/* The extension module behind aclnn_py.ops. It is a client of the public C API like any other.
 *
 * It reads the usual values itself, and has aclnn_py._arguments turn any other into a usual one.
 * A function that returns false or null has set a Python exception. The GIL is let go around each
 * call that can wait or run a kernel. */
#pragma once

#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL aclnn_numpy_api
#ifndef IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "aclnn_shim/shim.h"
#include "aclnn_shim/tensor.h"
#include "python/operators.h"

/* module.c */

typedef struct {
    PyObject *helpers;                                 /* aclnn_py._arguments */
    PyObject *tensor, *storage, *borrow;               /* of aclnn_py._tensor */
    PyObject *contents, *writer, *workspace, *address; /* names of attributes */
} Python;
extern Python python;

/* The arguments are as for Py_BuildValue. */
#define CALL_HELPER(name, ...) PyObject_CallMethod(python.helpers, name, __VA_ARGS__)
/* Takes the reference over, and passes a failure to make the number on. */
bool take_integer(PyObject *number, int64_t *integer);
/* Raises the AclError for a status other than 0. `phase` is 0 for a call that is neither. */
bool raise_status(int status, int phase);

static inline bool succeeds(int status)
{
    return status == 0 || raise_status(status, 0);
}

/* For a constructor of descriptors. */
static inline bool is_created(const void *handle)
{
    return handle || raise_status(aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL), 0);
}

static inline bool is_tensor(PyObject *value)
{
    return !PyArray_CheckExact(value) && PyObject_TypeCheck(value, (PyTypeObject *)python.tensor);
}

/* arrays.c */

typedef struct {
    char *begin;
    size_t size;
} Extent;

Extent extent_of(PyArrayObject *array);
bool is_usable_in_place(PyArrayObject *array);
bool code_of(PyArray_Descr *dtype, aclDataType *code);
/* Borrowed. */
PyArray_Descr *dtype_of(aclDataType code);
aclTensor *describe(PyArrayObject *array);

typedef struct {
    PyArray_Descr *dtype; /* borrowed */
    int rank;
    npy_intp dims[NPY_MAXDIMS];
} Layout;

bool layout_of(const aclTensor *tensor, Layout *layout);
/* The part of an array that the descriptor covers, now that phase 2 has trimmed it. */
PyObject *trimmed_view(PyArrayObject *array, const aclTensor *tensor);
/* A view of memory that `owner` keeps alive. It takes that reference over. */
PyObject *view_of(PyObject *owner, void *data, const Layout *layout, const npy_intp *steps);

/* owners.c */

typedef struct {
    /* Releasing one of the first three may wait. */
    enum { OWNS_MEMORY, OWNS_LOAN, OWNS_STREAM, OWNS_EVENT, OWNS_DESCRIPTOR, OWNS_PLAN } kind;
    void *pointer;
    size_t size;      /* of a loan */
    PyObject *lender; /* of a loan: a reference that keeps its memory alive */
} Resource;

/* Takes the resource over, even if it fails. */
PyObject *owner_new(Resource resource);
void *owner_pointer(PyObject *capsule);
/* May be repeated. */
bool owner_release(PyObject *capsule);
/* Uses no Python. */
void owners_release_all(void);

/* Gives a thread that has no device the first one. */
bool current_device(int32_t *device);
/* A dense array in `size` bytes of new memory of the current device, which are freed with it. */
PyObject *device_array(size_t size, const Layout *layout);
PyObject *device_bytes(size_t size);

/* arguments.c and call.c */

/* One tensor of a call. */
typedef struct {
    const Param *param;
    aclTensor *handle;
    PyObject *memory;      /* an array or a Tensor; null for an output not yet allocated */
    PyObject *given;       /* if that is an array */
    PyObject *copied_from; /* if the array could not be used in place */
    Extent loan;
    bool is_unwanted; /* an output that was left out, and that phase 1 did not ask for */
} Operand;

typedef struct {
    const Operator *op;
    bool returns_arrays; /* and waits for them; or else it returns Tensors */
    bool has_device;
    int32_t device;
    bool is_repeatable;
    bool owns_executor;
    aclOpExecutor *executor;
    uint64_t workspace_size;
    int value_count; /* how many are converted and not yet destroyed */
    Py_ssize_t operand_count;
    Py_ssize_t operand_capacity;
    Operand *operands;
    Operand first_operands[8];
    Value values[MAX_PARAMS];
} Call;

static inline Operand *operands_end(const Call *call)
{
    return call->operands + call->operand_count;
}

bool arguments_convert(Call *call, PyObject *values);
void arguments_destroy(Call *call);
bool call_need_device(Call *call);
/* Makes the array, of which it takes the reference over, the operand's memory. */
bool operand_borrow(Call *call, Operand *operand, PyObject *array);
PyArrayObject *operand_view(const Operand *operand);

/* Phase 1. Whether or not it succeeds, call_end must follow. */
bool call_plan(Call *call, const Operator *op, PyObject *values, bool returns_arrays);
PyObject *call_output_layouts(const Call *call);
/* Brings the copies of arrays that could not be used in place up to date. */
bool call_copy_in(const Call *call);
PyObject *call_run(Call *call, PyObject *stream);
/* Destroys the executor and the descriptors, and may be repeated. */
void call_close(Call *call);
/* Also lets go of the memory. */
void call_end(Call *call);
