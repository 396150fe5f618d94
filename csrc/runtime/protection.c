#include "runtime/protection.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "runtime/host_io.h"
#include "runtime/listener.h"
#include "runtime/origin.h"

static int key = -1;
/* All pages that were ever restricted lie between these. The handler reads them without the lock.
 */
static _Atomic uintptr_t restricted_begin = UINTPTR_MAX;
static _Atomic uintptr_t restricted_end;
static uint64_t change_count;

/* Before any thread of ours exists, so that each can be given it. To all other threads, older ones
 * too, and to every signal handler the kernel denies a key. */
__attribute__((constructor)) static void allocate_key(void)
{
    const int error = errno;
    key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    errno = error;
}

bool protection_has_key(void)
{
    return key >= 0;
}

bool keyed_pages_open(void)
{
    return key >= 0 && pkey_get(key) != 0 && pkey_set(key, 0) == 0;
}

void keyed_pages_close(void)
{
    pkey_set(key, PKEY_DISABLE_ACCESS);
}

size_t page_size(void)
{
    return (size_t)getpagesize();
}

/* A key of -1 leaves the pages theirs. */
static bool protect(uintptr_t begin, uintptr_t end, int allowed, int new_key)
{
    begin -= begin % page_size();
    change_count++;
    return pkey_mprotect((void *)begin, round_up(end - begin, page_size()), allowed, new_key) == 0;
}

void pages_set_keyed(uintptr_t begin, uintptr_t end, bool is_keyed)
{
    protect(begin, end, PROT_READ | PROT_WRITE, is_keyed ? key : 0);
}

void pages_restrict(uintptr_t begin, uintptr_t end, int allowed)
{
    if (begin - begin % page_size() < restricted_begin)
        restricted_begin = begin - begin % page_size();
    if (round_up(end, page_size()) > restricted_end)
        restricted_end = round_up(end, page_size());
    protect(begin, end, allowed, -1);
}

void pages_unrestrict(uintptr_t begin, uintptr_t end)
{
    if (begin < restricted_end && restricted_begin < end)
        protect(begin, end, PROT_READ | PROT_WRITE, -1);
}

static const char *verb_of(const ucontext_t *context)
{
#ifdef __x86_64__
    enum { PAGE_FAULT_WRITE = 2 };
    return context->uc_mcontext.gregs[REG_ERR] & PAGE_FAULT_WRITE ? "writes" : "reads";
#else
    (void)context;
    return "touches";
#endif
}

static void *announce(void *trap)
{
    ANNOUNCE(host_trapped, trap);
    return NULL;
}

/* Another thread may have opened the page just now, so an access that nothing here explains is
 * tried once more before it counts as the host's own affair. */
static bool may_go_on(uintptr_t address, bool is_keyed)
{
    static _Thread_local struct {
        uintptr_t address;
        uint64_t change_count;
    } retried;
    if (is_keyed)
        return protect(address, address + 1, PROT_READ | PROT_WRITE, 0);
    const bool is_new = retried.address != address || retried.change_count != change_count;
    retried.address = is_new ? address : 0;
    retried.change_count = change_count;
    return is_new;
}

/* The lock is this thread's already if the API was given a device pointer to read. */
static bool take_trap(const siginfo_t *signal, const ucontext_t *context)
{
    const uintptr_t address = (uintptr_t)signal->si_addr;
    const bool is_keyed = signal->si_code == SEGV_PKUERR && (int)signal->si_pkey == key;
    if (!is_keyed && !(signal->si_code == SEGV_ACCERR && restricted_begin <= address &&
                       address < restricted_end))
        return false;
    GUARD_IO;
    const bool had_lock = lock_is_mine();
    if (!had_lock)
        shim_lock();
    Trap trap = {address, verb_of(context), origin_of_interrupted(HOST_CODE)};
    run_on_large_stack(&call_thread()->stack, announce, &trap);
    const bool goes_on = may_go_on(address, is_keyed);
    if (!had_lock)
        shim_unlock();
    return goes_on;
}

static void pass_on(struct sigaction *host, siginfo_t *signal, void *context)
{
    const struct sigaction action = *host;
    const bool was_sent = signal->si_code <= 0;
    if (action.sa_handler == SIG_IGN && was_sent)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (was_sent) /* a fault comes again by itself */
            (void)raise(SIGSEGV);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        host->sa_handler = SIG_DFL;
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(SIGSEGV, signal, context);
    else
        action.sa_handler(SIGSEGV);
}

/* A later handler of the host's may pass signals back to the one of ours that it replaced. So each
 * time we step in front with another, which knows what lies behind it: no chain is a circle. */
enum { MAX_HANDLERS = 4 };
static struct sigaction displaced[MAX_HANDLERS];
static int handler_count;

static void handle(int which, siginfo_t *signal, void *context)
{
    const int error = errno;
    const bool is_taken = signal && take_trap(signal, context);
    errno = error;
    if (!is_taken)
        pass_on(&displaced[which], signal ? signal : &(siginfo_t){0}, context);
}

#define HANDLER(which)                                                                             \
    static void handler_##which(int number, siginfo_t *signal, void *context)                      \
    {                                                                                              \
        (void)number;                                                                              \
        handle(which, signal, context);                                                            \
    }
HANDLER(0)
HANDLER(1)
HANDLER(2)
HANDLER(3)

static bool is_debugged(void)
{
    static const char FIELD[] = "TracerPid:";
    GUARD_IO;
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return false;
    char line[256];
    bool has_tracer = false;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, FIELD, strlen(FIELD)) == 0)
            has_tracer = strtol(line + strlen(FIELD), NULL, 10) != 0;
    (void)fclose(status);
    return has_tracer;
}

bool protection_is_armed(bool insists)
{
    static void (*const HANDLERS[MAX_HANDLERS])(int, siginfo_t *, void *) = {handler_0, handler_1,
                                                                             handler_2, handler_3};
    static bool was_debugged;
    struct sigaction action;
    if (sigaction(SIGSEGV, NULL, &action) != 0)
        return false;
    for (int i = 0; i < handler_count; i++)
        if (action.sa_sigaction == HANDLERS[i])
            return true;
    if (handler_count == MAX_HANDLERS || (!insists && action.sa_handler != SIG_DFL))
        return false;
    was_debugged = was_debugged || is_debugged();
    if (!insists && was_debugged)
        return false;
    displaced[handler_count] = action; /* ours keeps its mask and its stack */
    action.sa_sigaction = HANDLERS[handler_count++];
    action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~(int)SA_RESETHAND;
    return sigaction(SIGSEGV, &action, NULL) == 0;
}
