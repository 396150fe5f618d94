/* What Python objects own of the library's: memory, loans, streams, events, descriptors and plans.
 *
 * An owner is a capsule, which releases its resource when it is collected. Those that never are
 * release it after the interpreter has ended, so that they are no leaks. Not earlier: exit handlers
 * and finalizers may still use them. */
#include "python/binding.h"

typedef struct Owner {
    struct Owner *next;
    struct Owner **link; /* what points here; null once it is released */
    Resource resource;
} Owner;

static Owner *live;

bool current_device(int32_t *device)
{
    *device = 0;
    return aclrtGetDevice(device) == ACL_SUCCESS || succeeds(aclrtSetDevice(0));
}

static void unlink_owner(Owner *owner)
{
    *owner->link = owner->next;
    if (owner->next)
        owner->next->link = owner->link;
    owner->link = NULL;
}

static void release(const Resource *resource)
{
    switch (resource->kind) {
    case OWNS_MEMORY: aclrtFree(resource->pointer); break;
    case OWNS_LOAN: aclshimReturnMemory(resource->pointer, resource->size); break;
    case OWNS_STREAM: aclrtDestroyStream(resource->pointer); break;
    case OWNS_EVENT: aclrtDestroyEvent(resource->pointer); break;
    case OWNS_DESCRIPTOR: aclDestroyTensor(resource->pointer); break;
    case OWNS_PLAN: call_close(resource->pointer); break;
    }
}

static void release_once(Owner *owner)
{
    if (!owner->link)
        return;
    unlink_owner(owner);
    PyThreadState *thread = owner->resource.kind <= OWNS_STREAM ? PyEval_SaveThread() : NULL;
    release(&owner->resource);
    if (thread)
        PyEval_RestoreThread(thread);
}

void owners_release_all(void)
{
    while (live) {
        Owner *owner = live;
        unlink_owner(owner);
        release(&owner->resource);
    }
}

static void dispose(Resource resource)
{
    Py_XDECREF(resource.lender);
    if (resource.kind == OWNS_PLAN) {
        call_end(resource.pointer);
        free(resource.pointer);
    }
}

static const char CAPSULE_NAME[] = "aclnn_py.Owner";

static void on_collected(PyObject *capsule)
{
    Owner *owner = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    release_once(owner);
    dispose(owner->resource);
    free(owner);
}

PyObject *owner_new(Resource resource)
{
    Owner *owner = malloc(sizeof *owner); /* it may outlive Python's allocator */
    PyObject *capsule = owner ? PyCapsule_New(owner, CAPSULE_NAME, on_collected) : PyErr_NoMemory();
    if (!owner || !capsule) {
        release(&resource);
        dispose(resource);
        free(owner);
        return NULL;
    }
    *owner = (Owner){live, &live, resource};
    if (live)
        live->link = &owner->next;
    live = owner;
    return capsule;
}

void *owner_pointer(PyObject *capsule)
{
    const Owner *owner = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    return owner ? owner->resource.pointer : NULL;
}

bool owner_release(PyObject *capsule)
{
    Owner *owner = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (owner)
        release_once(owner);
    return owner != NULL;
}

PyObject *device_array(size_t size, const Layout *layout)
{
    void *memory = NULL;
    if (!succeeds(aclrtMalloc(&memory, size ? size : 1, ACLSHIM_MEM_MALLOC_OPEN_TO_HOST)))
        return NULL;
    PyObject *owner = owner_new((Resource){.kind = OWNS_MEMORY, .pointer = memory});
    return owner ? view_of(owner, memory, layout, NULL) : NULL;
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
