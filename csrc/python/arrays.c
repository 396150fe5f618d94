/* NumPy arrays as tensor descriptors, and back. */
#include "python/binding.h"

enum { KNOWN_TYPE_NUMBERS = 512, KNOWN_CODES = 64 };

/* operator delete[], if the process has a C++ library. */
extern void cxx_delete_array(void *array) __asm__("_ZdaPv") __attribute__((weak));

Extent extent_of(PyArrayObject *array)
{
    Extent extent = {PyArray_BYTES(array), (size_t)PyArray_ITEMSIZE(array)};
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        if (PyArray_DIM(array, axis) == 0)
            return (Extent){PyArray_BYTES(array), 0};
        const npy_intp reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
        extent.begin += reach < 0 ? reach : 0;
        extent.size += (size_t)imaxabs(reach);
    }
    return extent;
}

/* The size of every dtype that aclnn has is a power of two. */
static bool is_whole_step(PyArrayObject *array, int axis)
{
    return (PyArray_STRIDE(array, axis) & (PyArray_ITEMSIZE(array) - 1)) == 0;
}

bool is_usable_in_place(PyArrayObject *array)
{
    bool is_usable = PyArray_ISBEHAVED_RO(array);
    for (int axis = 0; axis < PyArray_NDIM(array); axis++)
        is_usable &= is_whole_step(array, axis);
    return is_usable;
}

bool code_of(PyArray_Descr *dtype, aclDataType *code)
{
    static uint8_t successors[KNOWN_TYPE_NUMBERS]; /* 0 if not known yet */
    const bool is_listed = dtype->type_num >= 0 && dtype->type_num < KNOWN_TYPE_NUMBERS;
    if (is_listed && successors[dtype->type_num]) {
        *code = (aclDataType)(successors[dtype->type_num] - 1);
        return true;
    }
    int64_t found = 0;
    if (!take_integer(CALL_HELPER("code_of", "(O)", dtype), &found))
        return false;
    if (is_listed)
        successors[dtype->type_num] = (uint8_t)(found + 1);
    *code = (aclDataType)found;
    return true;
}

PyArray_Descr *dtype_of(aclDataType code)
{
    static PyObject *dtypes[KNOWN_CODES];
    if ((unsigned)code >= KNOWN_CODES)
        return (PyArray_Descr *)PyErr_Format(PyExc_TypeError, "%d is no aclDataType.", (int)code);
    if (!dtypes[code])
        dtypes[code] = CALL_HELPER("dtype_of_code", "(i)", (int)code);
    return (PyArray_Descr *)dtypes[code];
}

/* As torch_npu tags its tensors: convolutions and some pools refuse ND. */
static aclFormat format_of_rank(int rank)
{
    return rank == 3   ? ACL_FORMAT_NCL
           : rank == 4 ? ACL_FORMAT_NCHW
           : rank == 5 ? ACL_FORMAT_NCDHW
                       : ACL_FORMAT_ND;
}

aclTensor *describe(PyArrayObject *array)
{
    aclDataType code = ACL_DT_UNDEFINED;
    if (!code_of(PyArray_DESCR(array), &code))
        return NULL;
    const int rank = PyArray_NDIM(array);
    const int shift = __builtin_ctzll((uint64_t)PyArray_ITEMSIZE(array));
    const Extent extent = extent_of(array);
    int64_t strides[NPY_MAXDIMS];
    for (int axis = 0; axis < rank; axis++) {
        strides[axis] = PyArray_STRIDE(array, axis) >> shift;
        if (!is_whole_step(array, axis) && PyArray_DIM(array, axis) > 1 && extent.size > 0) {
            PyErr_SetString(PyExc_ValueError, "Its strides are no whole number of elements.");
            return NULL;
        }
    }
    const int64_t offset = (PyArray_BYTES(array) - extent.begin) >> shift;
    const int64_t storage = (int64_t)(extent.size >> shift);
    aclTensor *tensor = aclCreateTensor(PyArray_DIMS(array), (uint64_t)rank, code, strides, offset,
                                        format_of_rank(rank), &storage, 1, extent.begin);
    return is_created(tensor) ? tensor : NULL;
}

typedef aclnnStatus AxesGetter(const aclTensor *tensor, int64_t **values, uint64_t *count);

static bool read_axes(AxesGetter *getter, const aclTensor *tensor, npy_intp *values, int *rank)
{
    int64_t *copy = NULL;
    uint64_t count = 0;
    if (!succeeds(getter(tensor, &copy, &count)))
        return false;
    for (*rank = 0; *rank < (int)count; ++*rank)
        values[*rank] = copy[*rank];
    (cxx_delete_array ? cxx_delete_array : free)(copy);
    return true;
}

bool layout_of(const aclTensor *tensor, Layout *layout)
{
    aclDataType code = ACL_DT_UNDEFINED;
    if (!read_axes(aclGetViewShape, tensor, layout->dims, &layout->rank) ||
        !succeeds(aclGetDataType(tensor, &code)))
        return false;
    layout->dtype = dtype_of(code);
    return layout->dtype != NULL;
}

PyObject *view_of(PyObject *owner, void *data, const Layout *layout, const npy_intp *steps)
{
    Py_INCREF((PyObject *)layout->dtype);
    PyObject *view = PyArray_NewFromDescr(&PyArray_Type, layout->dtype, layout->rank, layout->dims,
                                          steps, data, NPY_ARRAY_WRITEABLE, NULL);
    if (!view)
        Py_DECREF(owner);
    else if (PyArray_SetBaseObject((PyArrayObject *)view, owner) < 0)
        Py_CLEAR(view);
    return view;
}

PyObject *trimmed_view(PyArrayObject *array, const aclTensor *tensor)
{
    Layout layout;
    npy_intp steps[NPY_MAXDIMS];
    if (!read_axes(aclGetViewShape, tensor, layout.dims, &layout.rank) ||
        !read_axes(aclGetViewStrides, tensor, steps, &layout.rank))
        return NULL;
    layout.dtype = PyArray_DESCR(array);
    for (int axis = 0; axis < layout.rank; axis++)
        steps[axis] *= PyArray_ITEMSIZE(array);
    return view_of(Py_NewRef((PyObject *)array), PyArray_DATA(array), &layout, steps);
}
