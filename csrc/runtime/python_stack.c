/* Python frames, if the process has an interpreter. This library is not linked with one. */
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/types.h>
#include <time.h>

#include "runtime/stack.h"
#include "runtime/threads.h"

enum { MOST_EXAMINED = 64, LONGEST_DETOUR = 4, PATIENCE_SECONDS = 1, MOST_TIMEOUTS = 3 };

#define WEAK __attribute__((weak))
WEAK int Py_IsInitialized(void);
WEAK void Py_DecRef(void *object);
WEAK void *PyGILState_GetThisThreadState(void);
WEAK int PyGILState_Ensure(void);
WEAK void PyGILState_Release(int state);
WEAK void *PyThreadState_GetUnchecked(void);
WEAK void *get_unchecked_before_3_13(void) __asm__("_PyThreadState_UncheckedGet");
WEAK void *PyThreadState_GetFrame(void *thread);
WEAK void *PyFrame_GetBack(void *frame);
WEAK void *PyFrame_GetCode(void *frame);
WEAK int PyFrame_GetLineNumber(void *frame);
WEAK void *PyObject_GetAttrString(void *object, const char *name);
WEAK const char *PyUnicode_AsUTF8AndSize(void *text, ssize_t *size);
WEAK void PyErr_Fetch(void **type, void **value, void **traceback);
WEAK void PyErr_Restore(void *type, void *value, void *traceback);
WEAK int PyGC_Disable(void);
WEAK int PyGC_Enable(void);

bool process_has_python(void)
{
    return PyGILState_GetThisThreadState;
}

bool thread_runs_python(void)
{
    return process_has_python() && PyGILState_GetThisThreadState();
}

bool thread_holds_gil(void)
{
    void *(*holder)(void) =
        PyThreadState_GetUnchecked ? PyThreadState_GetUnchecked : get_unchecked_before_3_13;
    return holder && thread_runs_python() && holder() == PyGILState_GetThisThreadState();
}

static bool can_read(void)
{
    return thread_runs_python() && PyFrame_GetBack && Py_IsInitialized();
}

/* The frame keeps its code alive, and that its name. */
static const char *file_of(void *frame)
{
    void *code = PyFrame_GetCode(frame);
    void *name = PyObject_GetAttrString(code, "co_filename");
    const char *file = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    Py_DecRef(name);
    Py_DecRef(code);
    return file ? file : "?";
}

static bool is_ours(const char *file)
{
    return strstr(file, "/aclnn_py/") || strstr(file, "/site-packages/acl/");
}

static bool is_installed(const char *file)
{
    return strstr(file, "-packages/") || strstr(file, "/python3.") ||
           strncmp(file, "<frozen", strlen("<frozen")) == 0;
}

/* Installed code is kept only until a frame of the user's own turns up. */
static void walk_frames(void *thread, Stack *stack)
{
    void *frame = PyThreadState_GetFrame(thread);
    bool has_own = false;
    for (int examined = 0, detour = 0; frame && examined < MOST_EXAMINED; examined++) {
        const char *file = file_of(frame);
        const bool is_own = !is_ours(file) && !is_installed(file);
        if (is_own && !has_own) {
            memset(stack->python, 0, sizeof stack->python);
            stack->python_count = 0;
        }
        has_own |= is_own;
        detour = is_own ? 0 : detour + 1;
        if (is_own == has_own && !is_ours(file) && stack->python_count < MAX_PYTHON_FRAMES)
            stack->python[stack->python_count++] =
                (PythonFrame){file, PyFrame_GetLineNumber(frame)};
        if (has_own && (stack->python_count == MAX_PYTHON_FRAMES || detour == LONGEST_DETOUR))
            break;
        void *outer = PyFrame_GetBack(frame);
        Py_DecRef(frame);
        frame = outer;
    }
    Py_DecRef(frame);
}

/* A collection would run finalizers, which may call the API. */
static void read_with_gil(void *thread, Stack *stack)
{
    void *error[3];
    PyErr_Fetch(&error[0], &error[1], &error[2]);
    const bool was_collecting = PyGC_Disable();
    walk_frames(thread, stack);
    if (was_collecting)
        PyGC_Enable();
    PyErr_Restore(error[0], error[1], error[2]);
}

void python_stack_read(Stack *stack)
{
    if (!can_read())
        return;
    const int state = PyGILState_Ensure();
    read_with_gil(PyGILState_GetThisThreadState(), stack);
    PyGILState_Release(state);
}

typedef struct {
    void *thread;
    Stack *stack;
    atomic_bool is_claimed; /* by the reader, or by an asker who has given up and left it that */
} Errand;

static void *read_for_other_thread(void *argument)
{
    Errand *errand = argument;
    const int state = PyGILState_Ensure();
    if (atomic_exchange(&errand->is_claimed, true))
        free(errand);
    else
        read_with_gil(errand->thread, errand->stack);
    PyGILState_Release(state);
    return NULL;
}

/* Whoever has the GIL may be waiting for a lock that this thread holds, ours or a framework's. So
 * another thread waits for the GIL, and this one only for a while. */
void python_stack_try(Stack *stack)
{
    static int timeouts;
    if (thread_holds_gil()) {
        python_stack_read(stack);
        return;
    }
    Errand *errand = can_read() && timeouts < MOST_TIMEOUTS ? malloc(sizeof *errand) : NULL;
    if (!errand)
        return;
    *errand = (Errand){PyGILState_GetThisThreadState(), stack, false};
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += PATIENCE_SECONDS;
    pthread_t reader;
    if (shim_thread_start(&reader, read_for_other_thread, errand) &&
        pthread_timedjoin_np(reader, NULL, &until) != 0) {
        if (!atomic_exchange(&errand->is_claimed, true)) {
            timeouts++;
            pthread_detach(reader);
            return;
        }
        pthread_join(reader, NULL);
    }
    free(errand);
}
