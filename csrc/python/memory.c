/* Device memory as NumPy arrays. */
#include "python/binding.h"

typedef struct Allocation {
    struct Allocation *next;
    struct Allocation **link; /* what points here; null once it is freed */
    void *pointer;
} Allocation;

static Allocation *live;

bool current_device(int32_t *device)
{
    *device = 0;
    return aclrtGetDevice(device) == ACL_SUCCESS || succeeds(aclrtSetDevice(0));
}

static void free_memory(Allocation *allocation)
{
    if (!allocation->link)
        return;
    *allocation->link = allocation->next;
    if (allocation->next)
        allocation->next->link = allocation->link;
    allocation->link = NULL;
    void *pointer = allocation->pointer;
    PyThreadState *thread = PyEval_SaveThread();
    aclrtFree(pointer);
    PyEval_RestoreThread(thread);
}

void free_device_arrays(void)
{
    while (live)
        free_memory(live);
}

static void on_collected(PyObject *owner)
{
    Allocation *allocation = PyCapsule_GetPointer(owner, NULL);
    free_memory(allocation);
    PyMem_Free(allocation);
}

PyObject *device_array(size_t size, const Layout *layout)
{
    Allocation *allocation = PyMem_Calloc(1, sizeof *allocation);
    PyObject *owner = allocation ? PyCapsule_New(allocation, NULL, on_collected) : PyErr_NoMemory();
    if (!owner) {
        PyMem_Free(allocation);
        return NULL;
    }
    if (!succeeds(aclrtMalloc(&allocation->pointer, size ? size : 1, ACL_MEM_MALLOC_HUGE_FIRST))) {
        Py_DECREF(owner);
        return NULL;
    }
    allocation->next = live;
    allocation->link = &live;
    if (live)
        live->link = &allocation->next;
    live = allocation;
    return view_of(owner, allocation->pointer, layout, NULL);
}

PyObject *device_bytes(size_t size)
{
    Layout layout;
    layout.rank = 1;
    layout.dims[0] = (npy_intp)size; /* aclrtMalloc refuses a size that this cannot hold */
    layout.dtype = PyArray_DescrFromType(NPY_UINT8);
    PyObject *bytes = device_array(size, &layout);
    Py_DECREF(layout.dtype);
    return bytes;
}
