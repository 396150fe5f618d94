/* C frames, from the compiler's unwinder. */
#include <unwind.h>

#include "runtime/stack.h"
#include "runtime/symbols.h"

enum { SET_BITS = 9, WAYS = 8, LARGEST_FRAME = 1 << 20 };

#define READS_OTHER_FRAMES __attribute__((no_sanitize("address", "thread")))

/* Unwinding takes microseconds. But if a call comes from the same place at the same depth, and the
 * return addresses still lie where they did, its stack is the same. */
typedef struct {
    const void *caller;
    const void *frame;
    int count;
    uintptr_t returns[MAX_NATIVE_FRAMES];
    const uintptr_t *slots[MAX_NATIVE_FRAMES]; /* null where none was found */
} Unwound;

typedef struct {
    Unwound *found;
    uintptr_t inner_end; /* of the frame before this one */
} Walk;

static struct {
    Unwound ways[WAYS];
    unsigned next;
} sets[1 << SET_BITS];

READS_OTHER_FRAMES static const uintptr_t *find_slot(uintptr_t value, uintptr_t low, uintptr_t high)
{
    for (uintptr_t at = high; high - low < LARGEST_FRAME && at > low; at -= sizeof value)
        if (((const uintptr_t *)at)[-1] == value)
            return (const uintptr_t *)at - 1;
    return NULL;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument)
{
    Walk *walk = argument;
    Unwound *found = walk->found;
    int was_interrupted = 0;
    const uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    const uintptr_t low = walk->inner_end;
    walk->inner_end = _Unwind_GetCFA(context);
    if (found->count == 0 && address != (uintptr_t)found->caller)
        return _URC_NO_REASON;
    if (address == 0)
        return _URC_END_OF_STACK;
    found->slots[found->count] = was_interrupted ? NULL : find_slot(address, low, walk->inner_end);
    found->returns[found->count++] = address;
    return found->count == MAX_NATIVE_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void unwind(Unwound *found, const void *caller, const void *frame)
{
    *found = (Unwound){.caller = caller, .frame = frame};
    _Unwind_Backtrace(visit_frame, &(Walk){found, 0});
}

/* One byte back from a return address is inside the call. */
static void take_frames(Stack *stack, const Unwound *found)
{
    stack->native_count = found->count;
    for (int i = 0; i < found->count; i++)
        stack->native[i] = found->returns[i] - 1;
}

void native_stack_read(Stack *stack)
{
    Unwound found;
    unwind(&found, stack->caller, NULL);
    take_frames(stack, &found);
}

READS_OTHER_FRAMES static bool still_holds(const Unwound *known)
{
    for (int i = 0; i < known->count; i++)
        if (!known->slots[i] || *known->slots[i] != known->returns[i])
            return false;
    return true;
}

void native_stack_recall(Stack *stack)
{
    const void *frame = __builtin_frame_address(0);
    const uint64_t key = (uintptr_t)stack->caller + 3 * (uintptr_t)frame;
    const uint64_t set = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SET_BITS);
    for (const Unwound *known = sets[set].ways; known < sets[set].ways + WAYS; known++) {
        if (known->caller == stack->caller && known->frame == frame && still_holds(known)) {
            take_frames(stack, known);
            return;
        }
    }
    Unwound *found = &sets[set].ways[sets[set].next++ % WAYS];
    unwind(found, stack->caller, frame);
    take_frames(stack, found);
}

static _Unwind_Reason_Code visit_interrupted(struct _Unwind_Context *context, void *argument)
{
    Stack *stack = argument;
    int was_interrupted = 0;
    const uintptr_t next = _Unwind_GetIPInfo(context, &was_interrupted);
    const uintptr_t address = next - !was_interrupted;
    if (!stack->caller && !was_interrupted)
        return _URC_NO_REASON;
    if (next == 0)
        return _URC_END_OF_STACK;
    const bool is_passed_over = stack->native_count == 0 && module_of(address).role != MODULE_USER;
    if (!stack->caller || (stack->native_count == 0 && !is_passed_over))
        stack->caller = (const void *)(address + 1);
    if (!is_passed_over)
        stack->native[stack->native_count++] = address;
    return stack->native_count == MAX_NATIVE_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

void native_stack_read_interrupted(Stack *stack)
{
    _Unwind_Backtrace(visit_interrupted, stack);
}
