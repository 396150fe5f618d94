/* Where a thread is in the program: its C frames, and its Python frames. Innermost first. */
#pragma once

#include "common/support.h"

enum { MAX_NATIVE_FRAMES = 8, MAX_PYTHON_FRAMES = 6 };

typedef struct {
    const char *file;
    int64_t line;
} PythonFrame;

/* It has no padding, and what is unused is zero, so that two compare as bytes. */
typedef struct {
    const void *caller; /* the return address of the API call */
    int native_count;
    int python_count;
    uintptr_t native[MAX_NATIVE_FRAMES]; /* each inside an instruction */
    PythonFrame python[MAX_PYTHON_FRAMES];
} Stack;

/* Fills in the C frames from `caller` outwards. The second is for the start of a call, and is quick
 * for a place that it has seen. */
void native_stack_read(Stack *stack);
void native_stack_recall(Stack *stack);
/* In a signal handler: the same from the program's code that was interrupted, and `caller` too. */
void native_stack_read_interrupted(Stack *stack);

bool process_has_python(void);
bool thread_runs_python(void);
bool thread_holds_gil(void);
/* These fill in the Python frames, whose names are valid until the thread is back in Python. The
 * first waits for the GIL, so its thread must hold no lock. The second is slow, and never hangs. */
void python_stack_read(Stack *stack);
void python_stack_try(Stack *stack);
