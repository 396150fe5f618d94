/* Usage: hosts CASE. Programs that use signals, threads or sanitizers, and touch device memory. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../c/support.h"
#include "aclnn_shim/operator.h"

static volatile float *device;
static volatile char *closed_page;
static struct sigaction earlier;
static sigjmp_buf escape;
static volatile int signal_count;

/* Stands in for the C library's, to act a CPU without keys. */
int pkey_alloc(unsigned flags, unsigned rights)
{
    errno = ENOSPC;
    return getenv("NO_KEYS") ? -1 : (int)syscall(SYS_pkey_alloc, flags, rights);
}

static void allocate(void)
{
    device = upload((float[]){1, 2}, 2 * sizeof(float));
}

static void touch_and_free(void)
{
    device[1] += 5;
    float values[2];
    download(values, (void *)device, sizeof values);
    CHECK(values[0] == 1 && values[1] == 7);
    CHECK_OK(aclrtFree((void *)device));
}

void plain(void)
{
    allocate();
    touch_and_free();
}

void right(void)
{
    allocate();
    CHECK_OK(aclrtFree((void *)device));
}

/* As a garbage collector does: it takes the faults of its own page, and passes others on. */
static void on_fault(int number, siginfo_t *info, void *context)
{
    stack_t stack;
    sigset_t blocked;
    sigaltstack(NULL, &stack);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    CHECK(stack.ss_flags == SS_ONSTACK && sigismember(&blocked, SIGUSR1));
    if (info->si_addr == closed_page) {
        signal_count++;
        siglongjmp(escape, 1);
    }
    if (earlier.sa_handler == SIG_DFL)
        _exit(77);
    earlier.sa_sigaction(number, info, context);
}

static void install_handler(void)
{
    const size_t page = (size_t)getpagesize();
    const size_t size = (size_t)SIGSTKSZ;
    closed_page = mmap(NULL, page + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *stack = (char *)closed_page + page;
    CHECK_OK(mprotect(stack, size, PROT_READ | PROT_WRITE));
    CHECK_OK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = size}, NULL));
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaddset(&action.sa_mask, SIGUSR1);
    CHECK_OK(sigaction(SIGSEGV, &action, &earlier));
}

static void take_own_faults(void)
{
    for (signal_count = 0; signal_count < 2;)
        if (!sigsetjmp(escape, 1))
            CHECK(*closed_page + 1000 == 0);
}

void handler_first(void)
{
    install_handler();
    allocate();
    take_own_faults();
    touch_and_free();
    take_own_faults();
}

void handler_later(void)
{
    right();
    install_handler();
    take_own_faults();
    allocate();
    touch_and_free();
    take_own_faults();
}

void crash(void)
{
    allocate();
    *closed_page = 1;
}

void crash_behind_a_handler(void)
{
    right();
    install_handler();
    allocate();
    *(volatile char *)(uintptr_t)(signal_count + 8) = 1;
}

void sent_signal(void)
{
    allocate();
    raise(SIGSEGV);
}

void wrong_free(void)
{
    allocate();
    free((void *)device); /* HERE */
}

void prints_it(void)
{
    allocate();
    fprintf(stderr, "[%.3s]\n", (const char *)device); /* HERE */
    CHECK_OK(aclrtFree((void *)device));
}

static void count_signal(int number)
{
    signal_count += number == SIGCHLD;
}

void has_no_children(void)
{
    signal(SIGCHLD, count_signal);
    CHECK(aclrtFree(&earlier) != 0); /* HERE */
    CHECK(signal_count == 0 && waitpid(-1, NULL, __WALL) == -1 && errno == ECHILD);
}

void forks(void)
{
    allocate();
    const pid_t child = fork();
    if (child == 0) {
        touch_and_free();
        _exit(0);
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK_OK(aclrtFree((void *)device));
}

void three_blocks(void)
{
    volatile float *blocks[3];
    for (int i = 0; i < 3; i++)
        blocks[i] = upload(&(float){1}, sizeof(float));
    *blocks[0] = 2; /* HERE */
    *blocks[1] = 2; /* HERE */
    *blocks[2] = 2; /* HERE */
    CHECK_OK(aclrtSynchronizeDevice());
    *blocks[0] = 3; /* HERE */
    for (int i = 0; i < 3; i++)
        CHECK_OK(aclrtFree((void *)blocks[i]));
}

static void leak(void)
{
    vector_over(NULL, 1, ACL_FLOAT);
}

void leaks_twice(void)
{
    for (int i = 0; i < 3; i++) {
        leak();
        if (i > 0)
            leak();
    }
}

static sem_t turns[2];

static void *serve(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    sem_wait(&turns[0]);
    device[0] = -device[0];
    sem_post(&turns[1]);
    return unused;
}

static aclshimOutcome hand_to_own_thread(aclshimJob *job)
{
    CHECK(job->operands[0].data == device);
    sem_post(&turns[0]);
    sem_wait(&turns[1]);
    return ACLSHIM_DONE;
}

static aclnnStatus plan_negation(aclshimPlan *plan, const aclshimArgument *arguments)
{
    const aclshimUse use = {arguments[0].operand, ACLSHIM_UPDATE};
    return aclshimPlanStep(
        plan, &(aclshimStep){.kernel = hand_to_own_thread, .uses = &use, .useCount = 1});
}

/* The kernel's thread is older than the memory, and would die of any signal. */
void own_thread_pool(void)
{
    static const aclshimParam SELF = {.name = "self",
                                      .kind = ACLSHIM_TENSOR,
                                      .access = ACLSHIM_UPDATE,
                                      .dtypes = ACLSHIM_DTYPE_BIT(ACL_FLOAT)};
    static const aclshimOperator NEGATE = {.version = ACLSHIM_OPERATOR_VERSION,
                                           .name = "Negate",
                                           .params = &SELF,
                                           .paramCount = 1,
                                           .plan = plan_negation};
    pthread_t thread;
    CHECK_OK(sem_init(&turns[0], 0, 0) | sem_init(&turns[1], 0, 0));
    CHECK_OK(pthread_create(&thread, NULL, serve, NULL));
    allocate();
    void *workspace = upload((char[32]){0}, 32);
    aclTensor *self = vector_over((void *)device, 2, ACL_FLOAT);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    CHECK_OK(aclshimPlanOperator(&NEGATE, &(aclshimValue){.pointer = self}, &size, &executor));
    CHECK_OK(aclshimLaunchOperator(&NEGATE, workspace, size, executor, NULL, NULL));
    CHECK_OK(aclrtSynchronizeStream(NULL) | pthread_join(thread, NULL));
    CHECK(aclshimGetFindingCount() == 0);
    const float result = device[0]; /* HERE */
    CHECK(result == -1);
    CHECK_OK(aclDestroyTensor(self) | aclrtFree(workspace) | aclrtFree((void *)device));
}

int main(int count, char **words)
{
    void (*run)(void) = count == 2 ? (void (*)(void))dlsym(RTLD_DEFAULT, words[1]) : NULL;
    CHECK(run && aclrtSetDevice(0) == 0);
    run();
    return 0;
}
