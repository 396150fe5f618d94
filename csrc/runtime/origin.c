#include "runtime/origin.h"

#include "runtime/host_io.h"
#include "runtime/settings.h"
#include "runtime/stack.h"
#include "runtime/symbols.h"

/* Once the table is full, a site is only a return address. Findings have room of their own. */
enum { MAX_STACKS = 1 << 14, ROOM_FOR_FINDINGS = 1 << 10, ROLE_BITS = 10, MOST_SHOWN = 6 };

static Stack stacks[MAX_STACKS];
static int stack_count;

static bool is_recorded(const void *site)
{
    return (uintptr_t)site - (uintptr_t)stacks < sizeof stacks;
}

static Stack stack_of(Origin origin)
{
    return is_recorded(origin.site) ? *(const Stack *)origin.site : (Stack){.caller = origin.site};
}

static ModuleRole role_of_caller(const void *caller)
{
    static struct {
        const void *caller;
        ModuleRole role;
    } known[1 << ROLE_BITS];
    const size_t at = (uintptr_t)caller * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ROLE_BITS);
    if (known[at].caller != caller) {
        known[at].caller = caller;
        known[at].role = module_of((uintptr_t)caller - 1).role;
    }
    return known[at].role;
}

/* An interpreter takes other paths through itself once a line is hot. */
static void drop_interpreter(Stack *stack)
{
    int kept = 0;
    while (kept < stack->native_count &&
           role_of_caller((const void *)(stack->native[kept] + 1)) == MODULE_USER)
        kept++;
    while (stack->native_count > kept)
        stack->native[--stack->native_count] = 0;
}

static const void *intern(Stack *stack, int limit)
{
    static uint16_t table[2 * MAX_STACKS]; /* an index plus one */
    if (stack->python_count > 0)
        drop_interpreter(stack);
    uint64_t hash = (uintptr_t)stack->caller;
    for (int i = 0; i < stack->native_count; i++)
        hash = hash * 31 + stack->native[i];
    for (PythonFrame *frame = stack->python; frame < stack->python + stack->python_count; frame++) {
        frame->file = text_intern(frame->file, strlen(frame->file));
        if (!frame->file)
            return stack->caller;
        hash = (hash * 31 + (uintptr_t)frame->file) * 1021 + (uint64_t)frame->line;
    }
    size_t at = (hash * UINT64_C(0x9e3779b97f4a7c15) >> 32) % COUNT_OF(table);
    for (; table[at]; at = (at + 1) % COUNT_OF(table))
        if (memcmp(&stacks[table[at] - 1], stack, sizeof *stack) == 0)
            return &stacks[table[at] - 1];
    if (stack_count >= limit)
        return stack->caller;
    stacks[stack_count] = *stack;
    table[at] = (uint16_t)++stack_count;
    return &stacks[stack_count - 1];
}

__attribute__((noinline)) static void record(Call *call, bool is_from_python, bool is_strict)
{
    Stack stack = {.caller = call->origin.site};
    if (is_from_python || (is_strict && thread_holds_gil())) {
        shim_unlock();
        python_stack_read(&stack);
        shim_lock();
    }
    if (!is_from_python)
        native_stack_recall(&stack);
    call->origin.site = intern(&stack, MAX_STACKS - ROOM_FOR_FINDINGS);
}

/* A call through an FFI is slow anyway, and its return address says nothing. One of our extension
 * is quick, and what is wrong with it is found while it lasts, unless its work is deferred. */
static bool is_worth_recording(ModuleRole role, unsigned traits)
{
    switch (role) {
    case MODULE_FFI: return true;
    case MODULE_BINDING: return shim_settings_now()->deferred && (traits & API_SUBMITS);
    default: return traits & API_ALLOCATES;
    }
}

void origin_record(Call *call)
{
    const CheckLevel level = shim_settings_now()->checks;
    if (level == CHECKS_OFF || !call->origin.site)
        return;
    const ModuleRole role = process_has_python() ? role_of_caller(call->origin.site) : MODULE_USER;
    if (level == CHECKS_STRICT || is_worth_recording(role, call->function->traits))
        record(call, role == MODULE_FFI || role == MODULE_BINDING, level == CHECKS_STRICT);
}

void shim_origin_record_python(void)
{
    Call *call = call_thread()->call;
    if (thread_runs_python() && !origin_has_python(call->origin)) {
        call->origin.site = origin_caller(call->origin);
        record(call, true, false);
    }
}

static const void *with_python(Stack *stack)
{
    GUARD_IO;
    python_stack_try(stack);
    return intern(stack, MAX_STACKS);
}

Origin origin_completed(Origin origin)
{
    const Origin current = shim_call_origin();
    if (!origin.site || origin.site != current.site || origin.name != current.name ||
        origin_has_python(origin))
        return origin;
    Stack stack = stack_of(origin);
    if (stack.native_count == 0)
        native_stack_read(&stack);
    return (Origin){origin.name, with_python(&stack)};
}

Origin origin_of_interrupted(const char *name)
{
    Stack stack = {0};
    native_stack_read_interrupted(&stack);
    return (Origin){name, with_python(&stack)};
}

const void *origin_caller(Origin origin)
{
    return is_recorded(origin.site) ? ((const Stack *)origin.site)->caller : origin.site;
}

const char *origin_library(Origin origin)
{
    const char *path = module_of((uintptr_t)origin_caller(origin) - 1).path;
    return path ? path : "";
}

bool origin_has_python(Origin origin)
{
    return is_recorded(origin.site) && ((const Stack *)origin.site)->python_count > 0;
}

static void add_offset(Text *text, uintptr_t address, const char *end)
{
    const Module module = module_of(address);
    if (module.path)
        text_add(text, "%.100s+0x%" PRIxPTR "%s", module.name, module.offset, end);
}

static void add_python_frame(Text *text, const PythonFrame *frame, const char *end)
{
    text_add(text, "%s:%" PRId64 "%s", frame->file, frame->line, end);
}

Text origin_site(Origin origin)
{
    const Stack stack = stack_of(origin);
    Text text = {""};
    if (stack.python_count > 0)
        add_python_frame(&text, &stack.python[0], "");
    else if (stack.caller)
        add_offset(&text, (uintptr_t)stack.caller - 1, "");
    return text;
}

/* The frames before the first of the system's. Bare offsets are shown if nothing better is. */
static void add_native_frames(Text *text, const Stack *stack)
{
    const uintptr_t caller = (uintptr_t)stack->caller - 1;
    const uintptr_t *frames = stack->native_count > 0 ? stack->native : &caller;
    int count = 0;
    while (count < max_i64(stack->native_count, 1) && module_of(frames[count]).role == MODULE_USER)
        count++;
    const char *lines[MAX_NATIVE_FRAMES];
    source_lines_find(frames, count, lines);
    for (int i = 0; i < count; i++)
        text_add(text, "%s", lines[i]);
    if (*text->chars || stack->python_count > 0 || module_of(caller).role == MODULE_BINDING)
        return;
    for (int i = 0; i < max_i64(count, 1); i++)
        add_offset(text, frames[i], "\n");
}

Text origin_stack(Origin origin)
{
    const Stack stack = stack_of(origin);
    Text text = {""};
    add_native_frames(&text, &stack);
    for (int i = 0; i < stack.python_count; i++)
        add_python_frame(&text, &stack.python[i], "\n");
    char *end = text.chars;
    for (int shown = 0; shown < MOST_SHOWN && strchr(end, '\n'); shown++)
        end = strchr(end, '\n') + 1;
    *(end > text.chars ? end - 1 : end) = '\0';
    return text;
}

Text origin_text(Origin origin)
{
    const Text stack = origin_stack(origin);
    Text text = {""};
    text_add(&text, "%s%s%.*s", origin.name, *stack.chars ? " at " : "",
             (int)strcspn(stack.chars, "\n"), stack.chars);
    return text;
}
